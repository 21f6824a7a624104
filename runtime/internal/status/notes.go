package status

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Notes take what the steps of one pass see. Steps only write here, so none can
// depend on what another noted. [Reporter.Notes] makes them.
type Notes struct {
	// Metrics count what the steps do.
	Metrics Metrics

	ready    string
	outcomes []objects.Outcome
	found    guard.Result
	finder   *guard.Guard
	// upgrade is nil if the reconcile stopped before the check.
	upgrade  *UpgradeBlock
	warnings []event
	send     func(event)
	due      time.Time
	// observed is nil if the pass did not get to the author's Status.
	observed *Observation
	// secrets and settings are what the plan has read of the tenant's.
	secrets, settings text.Concealer
	known             *known
}

// Observation is the author's part of status.
type Observation struct {
	// Fill, if set, gives an object the author's fields. It erases the runtime's.
	Fill       func(api.Service)
	Conditions []Condition
	// Failure is why there are none.
	Failure string
}

// Observed notes the author's part of status.
func (n *Notes) Observed(o Observation) { n.observed = &o }

type event struct {
	kind, reason, message string
	// about is set for an Event that concerns one object of the service.
	about *objects.ID
}

// Ready gives the message of a pass that ends with no Halt.
func (n *Notes) Ready(message string) { n.ready = message }

// Saw notes the state of objects. The last word on each counts.
func (n *Notes) Saw(outcomes ...objects.Outcome) { n.outcomes = append(n.outcomes, outcomes...) }

// Found notes the result of a check for user resources. The last one counts.
func (n *Notes) Found(result guard.Result, by *guard.Guard) { n.found, n.finder = result, by }

// Warn notes something amiss that does not stop the pass. Status shows it for as
// long as passes note it, and the first of them sends an Event.
func (n *Notes) Warn(reason, message string) {
	n.warnings = append(n.warnings, event{kind: corev1.EventTypeWarning, reason: reason, message: message})
}

// Event sends a normal Event at once. Call it before the write after which no pass would.
func (n *Notes) Event(reason, message string) {
	n.send(event{kind: corev1.EventTypeNormal, reason: reason, message: message})
}

// EventAbout is Event for something that was done to one object. Such Events are not
// taken for repeats of each other.
func (n *Notes) EventAbout(id objects.ID, reason, message string) {
	n.send(event{kind: corev1.EventTypeNormal, reason: reason, message: message, about: &id})
}

// WarningEvent is Event for a warning.
func (n *Notes) WarningEvent(reason, message string) {
	n.send(event{kind: corev1.EventTypeWarning, reason: reason, message: message})
}

// DueAt asks for a pass at that time, whatever the poll. The earliest counts.
func (n *Notes) DueAt(t time.Time) {
	if n.due.IsZero() || t.Before(n.due) {
		n.due = t
	}
}

// FollowUp is what the notes of a finished pass mean for the next.
type FollowUp struct {
	// Due is zero if no step asked for a pass.
	Due time.Time
	// Found is the last check, whose blockers Finder can watch.
	Found  guard.Result
	Finder *guard.Guard
	// Unblocked is the Wait of a blocked upgrade, or nil.
	Unblocked func(context.Context) error
}

// FollowUp is for whoever plans the next pass.
func (n *Notes) FollowUp() FollowUp {
	return FollowUp{n.due, n.found, n.finder, cmp.Or(n.upgrade, &UpgradeBlock{}).Wait}
}

// UpgradeBlock is the content of the condition UpgradeBlocked. The zero value means that nothing blocks.
type UpgradeBlock struct {
	Cause
	Message  string
	Blockers []api.Blocker
	// Wait, if set, returns nil when it is worth checking again.
	Wait func(context.Context) error
}

// UpgradeBlocked notes what blocks the upgrade. The last call of this or UpgradeNotBlocked counts.
func (n *Notes) UpgradeBlocked(block UpgradeBlock) { n.upgrade = &block }

// UpgradeNotBlocked removes the condition UpgradeBlocked.
func (n *Notes) UpgradeNotBlocked() { n.upgrade = &UpgradeBlock{} }

// Repaired notes the result of repairing a service while stop holds its upgrade or its deletion.
// held is set if the repair worked, and result only says why an upgrade waits.
// It returns stop, with a backoff if the repair needs another try.
func (n *Notes) Repaired(stop *Stop, result error, held bool) *Stop {
	repair := Explain(result, ReconcileError)
	if repair == nil {
		return stop
	}
	// A failed check already names the fault. A missing Secret would look like the reason for the wait.
	quiet := stop.Cause == CheckFailed || repair.IsConflict() || repair.Cause == ReferenceMissing
	switch {
	case quiet:
	case held:
		n.Warn("NotChanged", "The service stays as it is: "+repair.Message)
	case repair.IsFailure() || repair.Cause == WaitingForConfig:
		n.Warn("NotRepaired", "The service cannot be kept in repair: "+repair.Message)
	}
	if repair.Retry == RetryOnChange {
		return stop
	}
	return stop.WithBackoff()
}
