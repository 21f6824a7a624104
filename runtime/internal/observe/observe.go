// Package observe runs an author's Status, and notes the fields and conditions that it sets.
package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/author"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// The runtime's own part of status needs most of what etcd stores.
const maxConditions, maxBytes = 16, 64 << 10

// Func is an author's Status without its types. It sets the fields in the object that it is given.
type Func func(context.Context, api.Service, api.Config, access.Clusters) ([]Condition, error)

// Condition is one of the author's.
type Condition struct {
	report.Condition
	// Required is set if it holds back Ready.
	Required bool
}

// Observer observes one service.
type Observer struct {
	// Status is nil if the author has none.
	Status  Func
	Input   author.Input
	Records *inventory.Store
	Notes   *report.Notes
}

// Observe halts if the author's code fails, or holds back Ready.
func (o Observer) Observe(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	if o.Status != nil && (!record.Started || o.Input.Config == nil) {
		return nil
	}
	seen, conditions, err := o.call(ctx, on)
	if err != nil {
		cause := text.Cause(err)
		o.Notes.Observed(report.Observation{Failure: cause})
		if errors.As(err, new(author.Wait)) {
			return report.Waiting(api.ReasonWaitingForService, "The service is not ready yet: %s", cause)
		}
		return report.StatusFailed(cause)
	}

	// The record tells the author's conditions from other controllers', until status is rid of them.
	before, present := record.Conditions, o.Input.Service.GetServiceStatus().Conditions
	types := slices.DeleteFunc(slices.Clone(before), func(t string) bool { return meta.FindStatusCondition(present, t) == nil })
	for _, c := range conditions {
		seen.Conditions, types = append(seen.Conditions, c.Condition), append(types, c.Type)
	}
	slices.Sort(types)
	record.Conditions = slices.Compact(types)
	if !slices.Equal(before, record.Conditions) {
		if err := o.Records.Save(ctx, record); err != nil {
			return err
		}
	}
	o.Notes.Observed(seen)
	for _, c := range conditions {
		if c.Required && !c.True {
			return report.Waiting(api.ReasonWaitingForService, "Waiting for %s: %s", c.Type, cmp.Or(c.Message, c.Reason))
		}
	}
	return nil
}

func (o Observer) call(ctx context.Context, on access.Clusters) (seen report.Observation, conditions []Condition, err error) {
	if o.Status == nil {
		return seen, nil, nil
	}
	var data []byte
	err = o.Input.Call(ctx, author.Timeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		statusOf(obj).SetZero() // A tenant can write it.
		conditions, err = o.Status(ctx, obj, cfg, on)
		if err == nil {
			obj.SetServiceStatus(api.ServiceStatus{})
			data, err = json.Marshal(statusOf(obj).Interface())
		}
		return err
	})
	switch {
	case err != nil:
		return seen, nil, err
	case len(data) > maxBytes:
		return seen, nil, fmt.Errorf("the provider's own fields take %d KiB, and the limit is %d KiB", len(data)>>10, maxBytes>>10)
	}
	// By way of JSON, the fields compare equal to those that the server returns.
	fields := reflect.New(statusOf(o.Input.Service).Type())
	if err := json.Unmarshal(data, fields.Interface()); err != nil {
		return seen, nil, err
	}
	seen.Fill = func(obj api.Service) { statusOf(obj).Set(fields.Elem()) }
	return seen, conditions, validate(conditions)
}

// validate finds what would make the API server refuse all of the status.
func validate(conditions []Condition) error {
	if len(conditions) > maxConditions {
		return fmt.Errorf("the provider sets %d conditions, and the limit is %d", len(conditions), maxConditions)
	}
	for _, c := range conditions {
		if report.IsRuntimes(c.Type) {
			return fmt.Errorf("the provider sets the condition %s, which is the runtime's", c.Type)
		}
		whole := metav1.Condition{Type: c.Type, Status: metav1.ConditionTrue, Reason: c.Reason, LastTransitionTime: metav1.Now()}
		if errs := validation.ValidateCondition(whole, field.NewPath(c.Type)); len(errs) > 0 {
			return fmt.Errorf("the provider sets a condition that is not valid: %w", errs[0])
		}
	}
	return nil
}

func statusOf(obj api.Service) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName("Status")
}

// Supports reports whether the type of obj can be observed.
func Supports(obj api.Service) bool { return statusOf(obj).IsValid() }
