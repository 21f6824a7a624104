package config

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/fleet"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/report"
)

// Fleet is where the counts in a config's status come from.
type Fleet interface {
	// Summary returns false while there is none yet.
	Summary() (fleet.Summary, bool)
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
func (r *Reconciler) showFleet(config api.Config, status *api.ConfigStatus) (announce func()) {
	previous, announce := config.GetConfigStatus(), func() {}
	if r.fleet == nil || config.GetName() != r.Name {
		return announce
	}
	summary, counted := r.fleet.Summary()
	if !counted {
		status.Services, status.ReadyServices, status.Versions = previous.Services, previous.ReadyServices, previous.Versions
		if last := meta.FindStatusCondition(previous.Conditions, api.ConditionVersionWithdrawn); last != nil {
			status.Conditions = append(status.Conditions, *last)
		}
		return announce
	}
	status.Services, status.ReadyServices, status.Versions = &summary.Services, summary.ReadyServices(previous.ReadyServices), summary.Versions
	if summary.Generation == 0 {
		return announce
	}

	withdrawn, services := summary.Withdrawn()
	reason, message := summary.Withdrawal()
	c := report.Conditions{Generation: summary.Generation, Previous: previous.Conditions}
	changed := c.Set(api.ConditionVersionWithdrawn, services > 0, reason, message)
	status.Conditions = append(status.Conditions, c.List...)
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

// patchStatus does not keep sending counts that the server drops, as the CRD of an earlier release has it do.
func (r *Reconciler) patchStatus(ctx context.Context, config api.Config, status api.ConfigStatus) error {
	with := func(status api.ConfigStatus) api.Config {
		after := config.DeepCopyObject().(api.Config)
		after.SetConfigStatus(status)
		return after
	}
	after, rest := with(status), status
	rest.Services, rest.ReadyServices, rest.Versions = nil, nil, nil
	onlyCounts := !equality.Semantic.DeepEqual(config, after) && equality.Semantic.DeepEqual(config, with(rest))
	if onlyCounts && r.oldCRD {
		return nil
	}
	err := kube.PatchStatus(ctx, r.Platform.Client, config, after)
	if config.GetConfigStatus().Services != nil {
		r.oldCRD = false
	} else if err == nil && onlyCounts {
		r.oldCRD = after.GetResourceVersion() == config.GetResourceVersion()
	}
	return err
}
