package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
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
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
)

// HookFunc is one of the author's deletion hooks without its type parameters.
type HookFunc func(ctx context.Context, obj api.Service, cfg api.Config, tenant platform.Tenant, on platform.Clusters, attempt string) error

type hookRunner struct {
	hooks   map[teardown.Hook]HookFunc
	input   plan.AuthorInput
	tenant  platform.Tenant
	metrics status.Metrics
}

func (r hookRunner) Has(name teardown.Hook) bool { return r.hooks[name] != nil }

func (r hookRunner) Run(ctx context.Context, name teardown.Hook, rec *record.Record, on platform.Clusters) error {
	attempt := r.input.Service.GetUID()
	if rec != nil {
		attempt += rec.Teardown.Attempt
	}
	err := r.input.Readable(rec).Call(ctx, plan.AuthorTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		return r.hooks[name](ctx, obj, cfg, r.tenant, on, fmt.Sprintf("%.6x", sha256.Sum256([]byte(attempt))))
	})
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(plan.Wait)):
		return status.Waiting(status.HookPending, "The %s hook waits: %s", name, err)
	default:
		r.metrics.CountHookFailure(string(name))
		return status.Failing(status.HookPending, "The %s hook failed: %s", name, text.Cause(err))
	}
}

// These limits apply to the author's part of status, because the runtime's part needs most of the size that etcd allows.
const maxConditions, maxBytes = 16, 64 << 10

// StatusFunc is the author's Status without its type parameters. It sets the fields in the object that it is given.
type StatusFunc func(context.Context, api.Service, api.Config, platform.Tenant, platform.Clusters) ([]Condition, error)

type Condition struct {
	status.Condition
	// Required is set if the service is Ready only while the condition is true.
	Required bool
}

type statusObserver struct {
	// Status is nil if the author has none.
	Status  StatusFunc
	Input   plan.AuthorInput
	Tenant  platform.Tenant
	Records *record.Store
	Notes   *status.Notes
	Ticket  *rollout.Ticket
}

// Observe returns a Stop if the author's code fails, or if a required condition is false.
func (o statusObserver) Observe(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	err := o.observe(ctx, rec, on)
	if err != nil {
		o.Ticket.SetReady(false)
	}
	return err
}

func (o statusObserver) observe(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if o.Status != nil && (rec.Inventory.State != objects.Installed || o.Input.Config == nil) {
		return nil
	}
	o.Input = o.Input.Readable(rec)
	seen, conditions, err := o.call(ctx, on)
	if err != nil {
		cause := text.Cause(err)
		o.Notes.Observed(status.Observation{Failure: cause})
		if errors.As(err, new(plan.Wait)) {
			return status.Waiting(status.WaitingForService, "The service is not ready yet: %s", cause)
		}
		return status.NotObserved(cause)
	}

	// The record lists the author's condition types, to tell them from other controllers'. A type stays listed until it has
	// left status.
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
		statusOf(obj).SetZero() // A tenant can write status, so the author must not see it.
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
	// After a round trip through JSON, the fields compare equal to what the API server returns.
	fields := reflect.New(statusOf(o.Input.Service).Type())
	if err := json.Unmarshal(data, fields.Interface()); err != nil {
		return seen, nil, err
	}
	seen.Fill = func(obj api.Service) { statusOf(obj).Set(fields.Elem()) }
	return seen, conditions, validate(conditions)
}

// validate rejects conditions that would make the API server refuse the whole status.
func validate(conditions []Condition) error {
	if len(conditions) > maxConditions {
		return fmt.Errorf("the provider sets %d conditions, and the limit is %d", len(conditions), maxConditions)
	}
	for _, c := range conditions {
		if status.IsRuntimeCondition(c.Type) {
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

func HasStatusField(obj api.Service) bool { return statusOf(obj).IsValid() }
