package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Notes collect what the steps of one reconcile observe. Steps cannot read them, so no step depends on another's notes.
// [Reporter.Notes] creates them.
type Notes struct {
	Metrics Metrics
	// KindsVary is set if the service may install CRDs that are not in its plan.
	KindsVary bool

	ready    string
	outcomes []objects.Outcome
	found    guard.Result
	finder   *guard.Guard
	// upgrade is nil if the reconcile stopped before the check.
	upgrade *UpgradeBlock
	// pending and preview are nil unless the condition UpgradePending or UpgradePreview applies.
	pending, preview *Condition
	warnings         []event
	send             func(event)
	due              time.Time
	// observed is nil if the reconcile did not reach the author's Status.
	observed *Observation
	// secrets and settings hide the values that the plan has read from the tenant's Secrets and ConfigMaps.
	secrets, settings text.Concealer
	known             *known
}

// Observation is the author's part of status.
type Observation struct {
	// Fill, if set, writes the author's fields into an object. It erases the runtime's fields.
	Fill       func(api.Service)
	Conditions []Condition
	// Failure says why there are no fields and no conditions.
	Failure string
}

func (n *Notes) Observed(o Observation) { n.observed = &o }

type event struct {
	kind, reason, message string
	// about is set for an Event that concerns one object of the service.
	about *objects.ID
}

// Ready sets the message for a reconcile that ends without a Stop.
func (n *Notes) Ready(message string) { n.ready = message }

// Saw notes the state of objects. The last call for each object wins.
func (n *Notes) Saw(outcomes ...objects.Outcome) { n.outcomes = append(n.outcomes, outcomes...) }

// Found notes the result of a check for user resources. The last call wins.
func (n *Notes) Found(result guard.Result, by *guard.Guard) { n.found, n.finder = result, by }

// Warn notes a problem that does not stop the reconcile. Status shows it while reconciles keep noting it, and it is sent
// once as an Event.
func (n *Notes) Warn(reason, message string) {
	n.warnings = append(n.warnings, event{kind: corev1.EventTypeWarning, reason: reason, message: message})
}

// Event sends a normal Event at once. Call it before the write that keeps later reconciles from reaching this point.
func (n *Notes) Event(reason, message string) {
	n.send(event{kind: corev1.EventTypeNormal, reason: reason, message: message})
}

// EventAbout is Event for something that was done to one object. Such Events are not merged with each other.
func (n *Notes) EventAbout(id objects.ID, reason, message string) {
	n.send(event{kind: corev1.EventTypeNormal, reason: reason, message: message, about: &id})
}

func (n *Notes) WarningEvent(reason, message string) {
	n.send(event{kind: corev1.EventTypeWarning, reason: reason, message: message})
}

// DueAt asks for a reconcile at that time, regardless of the poll. The earliest time wins.
func (n *Notes) DueAt(t time.Time) {
	if n.due.IsZero() || t.Before(n.due) {
		n.due = t
	}
}

// FollowUp is what the notes of a finished reconcile mean for the next one.
type FollowUp struct {
	// Due is zero if no step called DueAt.
	Due time.Time
	// Found is the last check, whose blockers Finder can watch.
	Found  guard.Result
	Finder *guard.Guard
	// Unblocked is the Wait of a blocked upgrade, or nil.
	Unblocked func(context.Context) error
}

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

// KeepUpgradeBlock returns a function that undoes any later call of UpgradeBlocked or UpgradeNotBlocked.
func (n *Notes) KeepUpgradeBlock() (restore func()) {
	kept := n.upgrade
	return func() { n.upgrade = kept }
}

// UpgradePending notes that an operator's change waits.
func (n *Notes) UpgradePending(reason, message string) {
	n.pending = &Condition{Type: api.ConditionUpgradePending, True: true, Reason: reason, Message: message}
}

// Previewed notes the result of a check that the tenant has asked for. why is nil if the upgrade would go ahead.
func (n *Notes) Previewed(version string, why *Stop) {
	n.preview = &Condition{Type: api.ConditionUpgradePreview, True: true, Reason: api.ReasonPreviewPassed, Message: "Nothing blocks an upgrade to version " + version}
	if why != nil {
		n.preview.True, n.preview.Reason, n.preview.Message = false, why.Reason, n.Concealed(why)
	}
}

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

// Any part of a Secret's or a ConfigMap's value that is at least this long is hidden.
const secretPiece, settingPiece = 8, 20

// maxKnown limits how many bytes of one tenant's Secrets are remembered.
const maxKnown = 8 << 10

// known has the Secret values that earlier reconciles read, oldest first. A service may quote a credential that was since
// replaced.
type known struct {
	mu     sync.Mutex
	values []string
}

// add reports whether the value is new.
func (k *known) add(value string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.Contains(k.values, value) {
		return false
	}
	if len(value) <= maxKnown {
		k.values = append(k.values, value)
	}
	for len(strings.Join(k.values, " ")) > maxKnown {
		k.values = slices.Delete(k.values, 0, 1)
	}
	return true
}

// ConcealSecret hides a value in the messages of this reconcile, and of later reconciles while it fits into maxKnown.
func (n *Notes) ConcealSecret(value string) {
	if n.known.add(value) {
		n.secrets.Add(value)
	}
}

// ConcealSetting hides a value for this reconcile only, and only in longer parts, because it may share words with any
// message.
func (n *Notes) ConcealSetting(value string) { n.settings.Add(value) }

func (n *Notes) hide(message string) string { return n.secrets.Hide(n.settings.Hide(message)) }

// conceal hides the values in all notes, and returns stop without them. Messages that are NamesOnly stay as they are.
func (n *Notes) conceal(stop *Stop) *Stop {
	for i := range n.outcomes {
		n.outcomes[i].Message = n.hide(n.outcomes[i].Message)
	}
	for i := range n.warnings {
		n.warnings[i].message = n.hide(n.warnings[i].message)
	}
	if n.upgrade != nil && !n.upgrade.Has(NamesOnly) {
		n.upgrade.Message = n.hide(n.upgrade.Message)
	}
	if o := n.observed; o != nil {
		o.Failure = n.hide(o.Failure)
		for i := range o.Conditions {
			o.Conditions[i].Message = n.hide(o.Conditions[i].Message)
		}
	}
	if stop == nil {
		return nil
	}
	hidden := *stop
	hidden.Message = n.Concealed(stop)
	return &hidden
}

// Concealed returns the message of a Stop without the values of the tenant's Secrets and ConfigMaps.
func (n *Notes) Concealed(stop *Stop) string {
	if stop.Has(NamesOnly) {
		return stop.Message
	}
	return n.hide(stop.Message)
}
