package rollout

import (
	"cmp"
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// previewLifetime is how long a preview that has passed is trusted. Repeating it in every poll would render every
// tenant's chart. One that has not passed is repeated, because its tenant may be removing the cause.
const previewLifetime = 5 * time.Minute

// Memory is what the process keeps about one service's part in the rollout. The zero value is ready to use.
type Memory struct {
	// announced is the rollout for which the service has begun to wait.
	announced string
	previewed struct {
		rollout           string
		generation, until int64
	}
}

// Ticket connects one reconcile with the rollout. The reconcile asks it whether the operator's change may start, and tells
// it what it has found. [Census.Count] takes it back.
type Ticket struct {
	Rollout

	census  *Census
	service api.Service
	memory  *Memory
	// latest is the latest decision, whose phase is empty if that was about another rollout.
	latest  decision
	granted standing
	// untilWindow is 0 while the service's maintenance window is open.
	untilWindow time.Duration
	now         func() time.Time

	seen     observation
	violates bool
	// subject names the change for the tenant. why is set if the change is, or would be, blocked or refused.
	subject string
	why     *status.Stop
	// place and repeated are set by Close. repeated means that the reconcile has shown nothing, and runs again.
	place    place
	repeated bool
}

func (t *Ticket) stopped() bool { return t.Policy.Paused || t.latest.phase == api.RolloutHalted }

// Fallback returns the earlier config that a new order starts with while the rollout is paused or halted, or else "".
func (t *Ticket) Fallback() string {
	if !t.stopped() {
		return ""
	}
	return t.census.mostUsedConfig(t.Rollout)
}

func (t *Ticket) ownTurn(rec *record.Record) record.Turn {
	if rec == nil || rec.Rollout.Rollout != t.ID {
		return record.Turn{}
	}
	return rec.Rollout
}

// MayStart reports whether it is the service's turn to take the operator's change.
func (t *Ticket) MayStart(rec *record.Record) bool {
	if turn := t.ownTurn(rec); holdsSlot(turn) {
		return turn.Counts != record.CountsIfPassed || !t.stopped()
	}
	return t.granted != unseen && !t.Policy.Paused && (t.untilWindow == 0 || goesFirst(rec.Rollout))
}

// Start begins the service's turn, unless it has begun. The record must be saved before the change is written.
func (t *Ticket) Start(rec *record.Record, generation int64) {
	if holdsSlot(t.ownTurn(rec)) {
		return
	}
	rec.Rollout = record.Turn{Rollout: t.ID, State: record.TurnUpgrading, Started: metav1.NewMicroTime(t.now()), Generation: generation}
	if t.granted == upgradingBroken {
		rec.Rollout.Counts = record.CountsIfPassed
	}
}

// InTurn reports whether an unfinished upgrade is one that a rollout has started.
func InTurn(rec *record.Record) bool { return holdsSlot(rec.Rollout) }

// WasBlocked reports whether the service has had its turn, and its tenant's resources blocked the change.
func (t *Ticket) WasBlocked(rec *record.Record) bool {
	return t.ownTurn(rec).State == record.TurnBlocked
}

// NeedsPreview reports whether a waiting change should be checked in this reconcile.
func (t *Ticket) NeedsPreview() bool { return t.Policy.Paused && !t.previewPassed() }

func (t *Ticket) previewPassed() bool {
	p := t.memory.previewed
	return p.rollout == t.ID && p.generation == t.service.GetGeneration() && t.now().Unix() < p.until
}

// PreviewPassed notes that the waiting change would go ahead.
func (t *Ticket) PreviewPassed() {
	p := &t.memory.previewed
	p.rollout, p.generation, p.until = t.ID, t.service.GetGeneration(), t.now().Add(previewLifetime).Unix()
}

// Found notes the state of the operator's change. why may be nil. The last call counts.
func (t *Ticket) Found(change Change, why *status.Stop) { t.seen.change, t.why = change, why }

// Waits notes that a change from one version to another, or within one version, waits for the service's turn.
func (t *Ticket) Waits(from, to string) {
	t.Found(Waiting, nil)
	t.subject = "The platform operator's change to version " + to
	if from != to {
		t.subject = "The move to version " + to
	}
}

// Violates notes that the service breaks a rule of isolation, which the ProviderConfig reports.
func (t *Ticket) Violates() { t.violates = true }

// SetReady notes whether the service is Ready on the plan that it runs. The last call counts.
func (t *Ticket) SetReady(ready bool) { t.seen.ready = ready }

// Close ends a reconcile. It advances the service's turn, saves it, and notes what status should show and when to look again.
func (t *Ticket) Close(ctx context.Context, outcome status.Outcome, records *record.Store, notes *status.Notes) error {
	rec, now := outcome.Record, t.now()
	if rec == nil || t.ID == "" {
		t.place = place{rollout: t.ID, standing: skipped, reason: reasonOf(outcome)}
		return nil
	}
	var err error
	t.repeated = outcome.Stop.IsConflict() || outcome.Stop != nil && outcome.Stop.Cause == status.Retrying
	if before := rec.Rollout; !outcome.Unmanaged && !t.repeated {
		t.seen.generation, t.seen.mostlyWorks = rec.Upgrade.Source().Generation, t.latest.mostlyWorks
		if t.latest.phase == "" {
			t.seen.mostlyWorks = before.Isolated
		}
		if next := advance(before, t.Rollout, t.seen, now); next != before {
			rec.Rollout = next
			if err = records.Save(ctx, rec); err != nil {
				rec.Rollout = before
			}
		}
	}
	t.place = t.placeOf(outcome)
	if why := cmp.Or(t.why, outcome.Stop); why != nil && (t.place.standing == failed || t.place.standing == blocked) {
		t.place.reason, t.place.message = why.Reason, text.Abridge(notes.Concealed(why), 300)
	}
	if turn := t.ownTurn(rec); !outcome.Unmanaged && !nextLook(turn, t.Policy, now).IsZero() {
		notes.DueAt(nextLook(turn, t.Policy, now))
	}
	t.tellTenant(notes, now)
	return err
}

// Concerns reports whether the service is waiting for the rollout, or has its turn. Call it after Close.
func (t *Ticket) Concerns() bool {
	return t.place.standing != skipped && t.place.standing != updated && t.place.standing != passed
}

func (t *Ticket) placeOf(outcome status.Outcome) place {
	rec, deleted := outcome.Record, t.service.GetDeletionTimestamp() != nil
	turn, source := t.ownTurn(rec), rec.Upgrade.Source()
	p := recordedPlace(rec)
	p.rollout, p.standing, p.reason, p.retry = t.ID, updated, "", p.unfinished && rec.Rollout.Rollout != t.ID
	counted := holdsSlot(turn) && turn.Counts != record.CountsIfPassed && !deleted
	switch change := t.seen.change; {
	case outcome.Unmanaged && turn.State != record.TurnPassed:
		p.standing, p.reason = skipped, api.ReasonUnmanaged
	case counted && turn.State == record.TurnFailed:
		p.standing, p.reason = failed, reasonSoaking
	case counted:
		p.standing, p.reason = upgrading, reasonUpgrading
	case change == Blocked || change == Refused:
		p.standing, p.previewed = blocked, t.Policy.Paused && !t.WasBlocked(rec)
	case change == Unknown && p.retry && !deleted:
		// If an outage freed its slot in a new rollout, one more service would get the same fault.
		p.standing, p.reason = upgrading, reasonUpgrading
		if rec.Rollout.State == record.TurnFailed || t.now().Sub(rec.Rollout.Started.Time) >= t.Policy.Deadline {
			p.standing, p.reason = failed, reasonOf(outcome)
		}
	case change == Waiting && t.untilWindow > 0 && !p.retry:
		p.standing, p.reason = waitingForWindow, api.ReasonWaitingForWindow
	case change == Waiting && !holdsSlot(turn) && !deleted && (t.seen.ready || p.retry):
		p.standing, p.reason = waiting, api.ReasonWaitingForTurn
	case change == Waiting:
		p.standing, p.reason = waitingBroken, reasonAlreadyBroken
	case turn.State == record.TurnUpgrading:
		p.standing, p.reason = upgradingBroken, reasonAlreadyBroken
	case turn.State == record.TurnFailed && !deleted:
		p.standing, p.reason = failedBroken, reasonNotReady
	case turn.State == record.TurnPassed:
		p.standing = passed
	case source.Revision != t.Revision:
		p.standing, p.reason = skipped, reasonOf(outcome)
	case !t.seen.ready && !deleted:
		p.reason = reasonNotReady
	}
	if t.seen.change == Waiting && t.Policy.Paused && t.previewPassed() {
		p.reason = api.ReasonPreviewPassed
	}
	return p
}

func reasonOf(outcome status.Outcome) string {
	phase, reason, _ := outcome.State(false)
	return stateOf(phase, reason).reason
}

// tellTenant notes the condition UpgradePending, and warns a tenant who has got a change that is known to fail.
func (t *Ticket) tellTenant(notes *status.Notes, now time.Time) {
	halted := t.latest.phase == api.RolloutHalted
	if halted && t.seen.change == Taken && !t.seen.ready {
		notes.Warn(api.ReasonRolloutHalted, "The platform operator's latest change has failed for some services, and may be the cause. This service gets the fix without any action of yours")
	}
	if t.subject == "" {
		return
	}
	pending := func(reason, format string, args ...any) {
		notes.UpgradePending(reason, t.subject+" "+fmt.Sprintf(format, args...))
	}
	isNew := t.memory.announced != t.ID
	t.memory.announced = t.ID
	switch {
	case t.Policy.Paused:
		pending(api.ReasonRolloutPaused, "waits until the operator resumes the rollout")
	case halted:
		pending(api.ReasonRolloutHalted, "is held back, because it has failed for other services")
	case t.place.standing == blocked:
	case t.place.standing == waitingForWindow:
		pending(api.ReasonWaitingForWindow, "waits for the maintenance window, which begins at %s UTC", t.service.GetServiceSpec().MaintenanceWindow.Begin)
		notes.DueAt(now.Add(t.untilWindow))
	case isNew && (t.latest.phase == "" || t.latest.free > 0):
		notes.DueAt(now) // The turn is likely to come at once, which saves a write of status.
	default:
		pending(api.ReasonWaitingForTurn, "waits for this service's turn in the rollout")
	}
}
