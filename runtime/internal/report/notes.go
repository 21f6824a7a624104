package report

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
)

// Notes take what the steps of one pass see. Steps only write here, so none can
// depend on what another noted. [Reporter.Notes] makes them.
type Notes struct {
	ready    string
	outcomes []inventory.Outcome
	found    guard.Result
	finder   *guard.Guard
	warnings []event
	send     func(event)
	due      time.Time
}

type event struct{ kind, reason, message string }

// Ready gives the message of a pass that ends with no Halt.
func (n *Notes) Ready(message string) { n.ready = message }

// Saw notes the state of objects. The last word on each counts.
func (n *Notes) Saw(outcomes ...inventory.Outcome) { n.outcomes = append(n.outcomes, outcomes...) }

// Found notes the result of a check for user resources. The last one counts.
func (n *Notes) Found(result guard.Result, by *guard.Guard) { n.found, n.finder = result, by }

// Warn notes something amiss that does not stop the pass. Status shows it for as
// long as passes note it, and the first of them sends an Event.
func (n *Notes) Warn(reason, message string) {
	n.warnings = append(n.warnings, event{corev1.EventTypeWarning, reason, message})
}

// Event sends a normal Event at once. Call it before the write after which no pass would.
func (n *Notes) Event(reason, message string) {
	n.send(event{corev1.EventTypeNormal, reason, message})
}

// WarningEvent is Event for a warning.
func (n *Notes) WarningEvent(reason, message string) {
	n.send(event{corev1.EventTypeWarning, reason, message})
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
}

// FollowUp is for whoever plans the next pass.
func (n *Notes) FollowUp() FollowUp { return FollowUp{n.due, n.found, n.finder} }
