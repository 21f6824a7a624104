package plan

import (
	"context"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
)

// This file chooses what a plan is made from: the tenant's current or applied spec, and the operator's latest or an earlier config.

// Latest returns the planner for the current spec and the operator's latest revision, which p.Config belongs to.
func (p Planner) Latest(rec *record.Record, latest record.Revision) Planner {
	p.Source = record.Source{Revision: latest, Ordered: p.Service.GetServiceSpec().Version, Generation: p.Service.GetGeneration(), Spec: digestOf(p.Service)}
	return p.resolved(rec)
}

// Ordering returns the planner for a spec that orders another version.
func (p Planner) Ordering(rec *record.Record, version string) Planner {
	p.Service = withVersion(p.Service, version)
	return p.Latest(rec, p.Source.Revision)
}

func (p Planner) resolved(rec *record.Record) Planner {
	p.Source.Version = p.Source.Ordered
	if p.Config.Object != nil {
		p.Source.Version = rollout.Resolve(p.Config.Object.GetConfigSpec(), p.Source.Ordered, rec.Upgrade, p.Now)
	}
	return p
}

// At returns the planner for the config of an earlier source. An order that has not changed keeps that source's version.
// At returns false, and uses the latest config, if the earlier one is not stored.
func (p Planner) At(ctx context.Context, rec *record.Record, earlier record.Source) (_ Planner, found bool, err error) {
	found = earlier.Config == p.Source.Config
	if !found && earlier.Config != "" {
		if p.Config, found, err = p.Config.At(ctx, earlier.Config); found {
			p.Source.Config = earlier.Config
		}
	}
	if p = p.resolved(rec); earlier.Ordered == p.Source.Ordered && earlier.Version != "" {
		p.Source.Version = earlier.Version
	}
	return p, found, err
}

// WithAppliedSpec returns the planner for the applied spec in place of the current one. It returns false if none is recorded.
func (p Planner) WithAppliedSpec(rec *record.Record) (Planner, bool) {
	if rec.Upgrade.Applied.Spec == nil {
		return p, false
	}
	applied, err := withSpec(p.Service, rec.Upgrade.Applied.Spec)
	if err != nil {
		return p, false
	}
	p.Source.InsteadOf, p.Source.Generation, p.Source.Spec = p.Service.GetGeneration(), rec.Upgrade.AppliedSource.Generation, rec.Upgrade.AppliedSource.Spec
	p.Service, p.Undecodable, p.Source.Ordered = applied, nil, applied.GetServiceSpec().Version
	return p.resolved(rec), true
}

// SpecChanged reports whether the tenant has changed the spec since the plan that the service runs, or is being upgraded to.
// A default that a new build's CRD fills in is not the tenant's change, and nor is the maintenance window.
func (p Planner) SpecChanged(rec *record.Record) bool {
	switch before := rec.Upgrade.Source(); {
	case p.Undecodable != nil && before.Generation != p.Service.GetGeneration():
		return true
	case before.Spec != "":
		return before.Generation != p.Service.GetGeneration() && before.Spec != digestOf(p.Service)
	default:
		// With no source, a field that was added counts as a default.
		current, _ := specOf(p.Service)
		return p.Service.GetServiceSpec().Version != rec.Upgrade.Applied.Version ||
			!equality.Semantic.DeepDerivative(plannedFields(rec.Upgrade.Applied.Spec), plannedFields(current))
	}
}

// plannedFields returns the fields of a spec, except those that say only whether and when it is applied.
func plannedFields(spec json.RawMessage) (fields map[string]any) {
	_ = json.Unmarshal(spec, &fields) // No spec has no fields.
	delete(fields, "managed")
	delete(fields, "maintenanceWindow")
	return fields
}

func digestOf(service api.Service) string {
	spec, _ := specOf(service) // It was decoded from JSON.
	data, _ := json.Marshal(plannedFields(spec))
	return rollout.Digest(data)
}

// withVersion returns a service object whose spec.version is version. It does not change its argument.
func withVersion(service api.Service, version string) api.Service {
	if service.GetServiceSpec().Version == version {
		return service
	}
	var change struct {
		Spec api.ServiceSpec `json:"spec"`
	}
	change.Spec.Version = version
	data, _ := json.Marshal(change)
	service = service.DeepCopyObject().(api.Service)
	_ = json.Unmarshal(data, service) // Every service type has that field.
	return service
}

// document is a service object without its status.
type document struct {
	Metadata json.RawMessage `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
}

func specOf(service api.Service) (json.RawMessage, error) {
	doc, err := documentOf(service)
	return doc.Spec, err
}

func documentOf(service api.Service) (doc document, err error) {
	data, err := json.Marshal(service)
	if err == nil {
		err = json.Unmarshal(data, &doc)
	}
	return doc, err
}

func withSpec(service api.Service, spec json.RawMessage) (api.Service, error) {
	doc, err := documentOf(service)
	if err != nil {
		return nil, err
	}
	doc.Spec = spec
	data, _ := json.Marshal(doc)
	other := reflect.New(reflect.TypeOf(service).Elem()).Interface().(api.Service)
	other.GetObjectKind().SetGroupVersionKind(service.GetObjectKind().GroupVersionKind())
	other.SetServiceStatus(service.GetServiceStatus())
	return other, json.Unmarshal(data, other)
}
