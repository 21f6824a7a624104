package controller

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
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// The runtime's own part of status needs most of what etcd stores.
const maxConditions, maxBytes = 16, 64 << 10

// StatusFunc is an author's Status without its types. It sets the fields in the object that it is given.
type StatusFunc func(context.Context, api.Service, api.Config, platform.Tenant, platform.Clusters) ([]Condition, error)

// Condition is one of the author's.
type Condition struct {
	status.Condition
	// Required is set if it holds back Ready.
	Required bool
}

// statusObserver observes one service.
type statusObserver struct {
	// Status is nil if the author has none.
	Status  StatusFunc
	Input   plan.AuthorInput
	Tenant  platform.Tenant
	Records *record.Store
	Notes   *status.Notes
}

// Observe halts if the author's code fails, or holds back Ready.
func (o statusObserver) Observe(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if o.Status != nil && (rec.Inventory.State != objects.Installed || o.Input.Config == nil) {
		return nil
	}
	seen, conditions, err := o.call(ctx, on)
	if err != nil {
		cause := text.Cause(err)
		o.Notes.Observed(status.Observation{Failure: cause})
		if errors.As(err, new(plan.Wait)) {
			return status.Waiting(status.WaitingForService, "The service is not ready yet: %s", cause)
		}
		return status.NotObserved(cause)
	}

	// The record tells the author's conditions from other controllers', until status is rid of them.
	before, present := rec.Status.Conditions, o.Input.Service.GetServiceStatus().Conditions
	types := slices.DeleteFunc(slices.Clone(before), func(t string) bool { return meta.FindStatusCondition(present, t) == nil })
	for _, c := range conditions {
		seen.Conditions, types = append(seen.Conditions, c.Condition), append(types, c.Type)
	}
	slices.Sort(types)
	rec.Status.Conditions = slices.Compact(types)
	if !slices.Equal(before, rec.Status.Conditions) {
		if err := o.Records.Save(ctx, rec); err != nil {
			return err
		}
	}
	o.Notes.Observed(seen)
	for _, c := range conditions {
		if c.Required && !c.True {
			return status.Waiting(status.WaitingForService, "Waiting for %s: %s", c.Type, cmp.Or(c.Message, c.Reason))
		}
	}
	return nil
}

func (o statusObserver) call(ctx context.Context, on platform.Clusters) (seen status.Observation, conditions []Condition, err error) {
	if o.Status == nil {
		return seen, nil, nil
	}
	var data []byte
	err = o.Input.Call(ctx, plan.AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		statusOf(obj).SetZero() // A tenant can write it.
		conditions, err = o.Status(ctx, obj, cfg, o.Tenant, on)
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
		if status.IsRuntimes(c.Type) {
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

// HasStatusField reports whether the type of obj can be observed.
func HasStatusField(obj api.Service) bool { return statusOf(obj).IsValid() }
