package providerconfig

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Fleet provides the counts of services for a config's status. *rollout.Survey implements it.
type Fleet interface {
	// Summary returns false while there is none yet.
	Summary() (rollout.Summary, bool)
	// Wake says that the config may have changed.
	Wake()
}

// Show makes the config's status show f. Call it before Watch, and call announce for each new summary.
func (r *Reconciler) Show(f Fleet) (announce func()) {
	r.fleet, r.news = f, make(chan event.GenericEvent, 1)
	return func() {
		select {
		case r.news <- event.GenericEvent{Object: kube.Untyped(r.Kind)}:
		default:
		}
	}
}

// showFleet adds the counts and the condition VersionWithdrawn to status. It keeps the previous values until this process
// has counted the services. announce sends the Event for a newly withdrawn version.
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

// showRollout adds status.rollout. announce sends the Event for a rollout that has just halted.
func (r *Reconciler) showRollout(config api.Config, shown *api.ConfigStatus) (announce func()) {
	previous, announce := config.GetConfigStatus().Rollout, func() {}
	if r.fleet == nil || config.GetName() != r.Name {
		return announce
	}
	summary, _ := r.fleet.Summary()
	showViolations(config, summary.Rollout, shown)
	shown.Rollout = summary.Rollout.Show(previous, rollout.Of(r.Build, config, r.Clock.Now()))
	if shown.Rollout.Phase != api.RolloutHalted || previous == nil || previous.Phase == api.RolloutHalted && previous.Revision == shown.Rollout.Revision {
		return announce
	}
	var causes []string
	for _, reason := range shown.Rollout.Reasons {
		if reason.State == api.RolloutStateFailed {
			causes = append(causes, fmt.Sprintf("%s (%s)", text.Sample(reason.Services, reason.Count), reason.Reason))
		}
	}
	message := "The rollout has halted, because it has failed for " + text.Truncate(strings.Join(causes, "; "), 700) + ". Revert or fix the change. status.rollout has the messages"
	return func() {
		r.Events.Eventf(config, nil, corev1.EventTypeWarning, api.ReasonRolloutHalted, "Reconcile", "%s", message)
	}
}

// showViolations adds the condition IsolationViolated. It keeps the previous one until every service has been reconciled.
func showViolations(config api.Config, p rollout.Progress, shown *api.ConfigStatus) {
	c := status.Conditions{Generation: config.GetGeneration(), Previous: config.GetConfigStatus().Conditions}
	if last := meta.FindStatusCondition(c.Previous, api.ConditionIsolationViolated); last != nil && (p.Revision == "" || p.Unseen > 0) {
		c.List = append(c.List, *last)
	} else if p.Violating > 0 {
		c.Set(api.ConditionIsolationViolated, true, api.ReasonViolationsTolerated,
			"These services break a rule of isolation that is newer than they are, as their own messages explain: "+text.Abridge(text.Sample(p.Violators, p.Violating), 700))
	}
	shown.Conditions = append(shown.Conditions, c.List...)
}

// versionProblem returns what is wrong with the versions that the config names. Until they have been looked at after a
// restart, it returns what status already says.
func (r *Reconciler) versionProblem(config api.Config) string {
	if r.fleet == nil {
		return ""
	}
	if summary, counted := r.fleet.Summary(); counted && summary.Inspected == config.GetGeneration() {
		return summary.Problem
	}
	if last := meta.FindStatusCondition(config.GetConfigStatus().Conditions, api.ConditionReady); last != nil && last.Reason == api.ReasonInvalidVersion {
		return last.Message
	}
	return ""
}
