package provider

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/status"
)

// Status gives [Provider.Status] the clusters to read, and collects its conditions.
type Status struct {
	Clusters
	conditions []controller.Condition
}

// Set reports a condition. Its type and its reason are CamelCase words. A condition that a later run of Status does not set
// is removed.
func (s *Status) Set(conditionType string, ok bool, reason, message string) {
	s.add(status.Condition{Type: conditionType, True: ok, Reason: reason, Message: message}, false)
}

// Require is Set for a condition that must be true before the service is Ready. It never delays a deletion or an upgrade.
func (s *Status) Require(conditionType string, ok bool, reason, message string) {
	s.add(status.Condition{Type: conditionType, True: ok, Reason: reason, Message: message}, true)
}

func (s *Status) add(c status.Condition, required bool) {
	s.conditions = slices.DeleteFunc(s.conditions, func(other controller.Condition) bool { return other.Type == c.Type })
	s.conditions = append(s.conditions, controller.Condition{Condition: c, Required: required})
}

func (p Provider[S, C]) eraseStatus() controller.StatusFunc {
	if p.Status == nil {
		return nil
	}
	return func(ctx context.Context, obj api.Service, cfg api.Config, tenant platform.Tenant, on platform.Clusters) ([]controller.Condition, error) {
		s := &Status{Clusters: clustersOf(tenant, on)}
		err := p.Status(ctx, obj.(S), cfg.(C), s)
		return s.conditions, err
	}
}
