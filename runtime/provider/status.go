package provider

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/observe"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
)

// Status gives [Provider.Status] the clusters to read, and takes its conditions.
type Status struct {
	Clusters
	conditions []observe.Condition
}

// Set reports a condition of the author's own. Its type and its reason are words in
// CamelCase. One that a later call does not set is removed.
func (s *Status) Set(conditionType string, ok bool, reason, message string) {
	s.add(report.Condition{Type: conditionType, True: ok, Reason: reason, Message: message}, false)
}

// Require is Set for a condition that holds back Ready until it is true. It never holds
// a deletion or a change.
func (s *Status) Require(conditionType string, ok bool, reason, message string) {
	s.add(report.Condition{Type: conditionType, True: ok, Reason: reason, Message: message}, true)
}

func (s *Status) add(c report.Condition, required bool) {
	s.conditions = slices.DeleteFunc(s.conditions, func(other observe.Condition) bool { return other.Type == c.Type })
	s.conditions = append(s.conditions, observe.Condition{Condition: c, Required: required})
}

// statusFunc is Provider.Status without its types.
type statusFunc func(context.Context, api.Service, api.Config, *Status) error

func (p Provider[S, C]) eraseStatus() statusFunc {
	if p.Status == nil {
		return nil
	}
	return func(ctx context.Context, obj api.Service, cfg api.Config, s *Status) error {
		return p.Status(ctx, obj.(S), cfg.(C), s)
	}
}

func (f statusFunc) of(tenant platform.Tenant) observe.Func {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, obj api.Service, cfg api.Config, on access.Clusters) ([]observe.Condition, error) {
		s := &Status{Clusters: clustersOf(tenant, on)}
		err := f(ctx, obj, cfg, s)
		return s.conditions, err
	}
}
