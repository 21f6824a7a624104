package providerconfig

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
)

// Fleet is where the counts in a config's status come from.
type Fleet interface {
	// Summary returns false while there is none yet.
	Summary() (rollout.Summary, bool)
	// Wake says that the config may have changed.
	Wake()
}

// Show has the config show a fleet. Call it before Watch, and its result for each new summary.
func (r *Reconciler) Show(f Fleet) (announce func()) {
	r.fleet, r.news = f, make(chan event.GenericEvent, 1)
	return func() {
		select {
		case r.news <- event.GenericEvent{Object: kube.Untyped(r.Kind)}:
		default:
		}
	}
}

// showFleet adds the counts and the condition VersionWithdrawn to status. Until this process has
// its own, those of the last one stay. announce sends the Event for a version that is newly withdrawn.
func (r *Reconciler) showFleet(config api.Config, next *api.ConfigStatus) (announce func()) {
	previous, announce := config.GetConfigStatus(), func() {}
	if r.fleet == nil || config.GetName() != r.Name {
		return announce
	}
	summary, counted := r.fleet.Summary()
	if !counted {
		next.Services, next.ReadyServices, next.Versions = previous.Services, previous.ReadyServices, previous.Versions
		if last := meta.FindStatusCondition(previous.Conditions, api.ConditionVersionWithdrawn); last != nil {
			next.Conditions = append(next.Conditions, *last)
		}
		return announce
	}
	next.Services, next.ReadyServices, next.Versions = &summary.Services, summary.ReadyServices(previous.ReadyServices), summary.Versions
	if summary.Generation == 0 {
		return announce
	}

	withdrawn, services := summary.Withdrawn()
	reason, message := summary.Withdrawal()
	c := status.Conditions{Generation: summary.Generation, Previous: previous.Conditions}
	changed := c.Set(api.ConditionVersionWithdrawn, services > 0, reason, message)
	next.Conditions = append(next.Conditions, c.List...)
	more := slices.ContainsFunc(previous.Versions, func(v api.VersionStatus) bool {
		return v.Offered != nil && *v.Offered && slices.Contains(withdrawn, v.Version)
	})
	if c.List[0].Status == metav1.ConditionTrue && (changed || more) {
		return func() {
			r.Events.Eventf(config, nil, corev1.EventTypeWarning, api.ConditionVersionWithdrawn, "Reconcile", "%s", c.List[0].Message)
		}
	}
	return announce
}
