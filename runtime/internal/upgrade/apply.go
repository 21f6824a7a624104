package upgrade

import (
	"context"
	"errors"
	"time"

	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
)

// Apply brings the service to its plan, except for the given waves. The outcome has no error only if the
// service is ready. While an upgrade is held, Apply repairs the service as it was last applied.
func (u Upgrader) Apply(ctx context.Context, rec *record.Record, on platform.Clusters, except ...objects.Wave) Outcome {
	if u.Planner.Config.Object != nil {
		if err := u.Planner.Config.Keep(ctx); err != nil {
			return Outcome{Stopped, err}
		}
	}
	r := u.newRun(rec, on, except)
	outcome := r.upgradeOrRepair(ctx)
	if unrecorded := (objects.UnrecordedError{}); errors.As(outcome.Err, &unrecorded) {
		if err := r.recoverFrom(ctx, unrecorded.Entry); err != nil {
			return Outcome{Stopped, err}
		}
		r = u.newRun(rec, on, except)
		outcome = r.upgradeOrRepair(ctx)
	}
	outcome = r.liftFences(ctx, outcome)
	r.previewForTenant(ctx)
	return outcome
}

func (u Upgrader) newRun(rec *record.Record, on platform.Clusters, except []objects.Wave) *run {
	r := &run{
		u: u, rec: rec, on: on, except: except, latest: u.latest(rec),
		// A service is never taken over only to be removed.
		wantsTakeOver: u.TakesOver() && u.Planner.Service.GetDeletionTimestamp() == nil,
		save:          func(ctx context.Context) error { return u.Records.Save(ctx, rec) },
	}
	r.fences = &impact.Fences{Cluster: on.ControlPlane, Owner: u.Owner, Record: rec, Save: r.save, Settle: u.Settle, Optional: u.annotation(u.Owner.Group.AllowUnfenced()) == "true"}
	return r
}

// upgradeOrRepair runs the phases for the tenant's spec. If that spec is refused or blocked, it runs them again for the
// applied spec, so that the operator's changes and renewed credentials still reach the service.
func (r *run) upgradeOrRepair(ctx context.Context) Outcome {
	state := r.rec.Upgrade
	applied, canFallBack := r.withAppliedSpec()
	if canFallBack && state.State != record.UpgradeIdle && state.TargetSource.InsteadOf == r.latest.Source.Generation {
		// That second upgrade is under way. It shares the pending results of Once with the first, which therefore waits.
		outcome := applied.finish(ctx, applied.advance(ctx, phases))
		if outcome.Err == nil && r.rec.Upgrade.State == record.UpgradeIdle {
			return Outcome{Stopped, status.Waiting(status.Retrying, "The tenant's spec has yet to be checked again")}
		}
		return outcome
	}

	if canFallBack {
		r.purpose = forTenant
	}
	held := r.advance(ctx, phases)
	if _, stillCan := r.withAppliedSpec(); !canFallBack || !stillCan || held.Verdict != Blocked && held.Verdict != NoPlan {
		return r.finish(ctx, held)
	}
	r.hold(held)
	restore := r.u.Notes.KeepUpgradeBlock()
	defer restore()
	applied.tenantsVerdict = held.Verdict
	second := applied.finish(ctx, applied.advance(ctx, phases))
	if errors.As(second.Err, new(objects.UnrecordedError)) {
		return second
	}
	return Outcome{held.Verdict, r.u.Notes.Repaired(needsAction(held), second.Err, second.Held())}
}

// withAppliedSpec returns a run for the applied spec, if the tenant has changed it. Once an upgrade to the changed spec has
// begun, there is none: going back is the tenant's decision.
func (r *run) withAppliedSpec() (*run, bool) {
	state := r.rec.Upgrade
	if !r.canWait() || !r.latest.SpecChanged(r.rec) || state.State != record.UpgradeIdle && state.TargetSource.InsteadOf == 0 {
		return nil, false
	}
	planner, recorded := r.latest.WithAppliedSpec(r.rec)
	return &run{u: r.u, rec: r.rec, on: r.on, except: r.except, save: r.save, fences: r.fences, latest: planner}, recorded
}

// hold is the first step after the phases have held an upgrade.
func (r *run) hold(held Outcome) {
	r.fences.GiveUpProved()
	if held.Verdict != Kept {
		r.toHeld()
	}
	if held.Verdict != Blocked {
		r.u.Notes.UpgradeNotBlocked()
	}
}

// finish follows the phases. It repairs a service whose upgrade is held, and tells the rollout how the service is.
func (r *run) finish(ctx context.Context, outcome Outcome) Outcome {
	ticket, health := r.u.Ticket, outcome.Err
	if stop := status.Explain(outcome.Err, status.ReconcileError); r.purpose == forTurn || r.purpose == ordinary && r.rec.Upgrade.State != record.UpgradeIdle && rollout.InTurn(r.rec) {
		ticket.Found(r.changeAfter(outcome), stop)
	}
	if outcome.Held() {
		r.hold(outcome)
		health = r.repair(ctx, outcome.Verdict)
		switch {
		case errors.As(health, new(objects.UnrecordedError)), outcome.Verdict == Kept && health != nil:
			outcome = Outcome{Stopped, health}
		case outcome.Verdict == Kept:
			r.noteReady(r.rec.Upgrade.Applied.Version)
			outcome = Outcome{}
		default:
			outcome.Err = r.u.Notes.Repaired(needsAction(outcome), health, false)
		}
	}
	ticket.SetReady(health == nil && r.rec.Upgrade.State == record.UpgradeIdle && (r.purpose != forTurn || !outcome.Held()))
	if r.purpose == whileWaiting && !errors.As(outcome.Err, new(objects.UnrecordedError)) {
		return r.checkWaitingChange(ctx, outcome)
	}
	if r.purpose == forTenant && r.rec.Upgrade.Source().Revision != ticket.Revision {
		r.u.Notes.DueAt(time.Now()) // The next reconcile looks at the operator's change.
	}
	return outcome
}

// changeAfter says what the outcome of an upgrade means for the rollout.
func (r *run) changeAfter(outcome Outcome) rollout.Change {
	change := changeOf(status.Explain(outcome.Err, status.ReconcileError), outcome.Verdict, r.findings)
	if state := r.rec.Upgrade; change == rollout.Blocked && state.State == record.UpgradeApplying && state.Target == r.target.Digest {
		return rollout.Taken // The change has reached the service, which must not give its slot back.
	}
	return change
}

func changeOf(stop *status.Stop, verdict Verdict, found impact.Findings) rollout.Change {
	switch {
	case stop == nil || stop.Cause == status.PlanPending:
		return rollout.Taken
	case verdict == NoPlan, stop.Cause == status.WaitingForConfig:
		return rollout.Refused
	case verdict != Blocked:
		return rollout.Taken
	case stop.Cause == status.ChangeRefused && (len(found.Refused) > 0 || len(found.Foreign) == 0):
		return rollout.Refused
	default:
		return rollout.Blocked
	}
}

// needsAction returns the Stop to report for an upgrade that is held.
func needsAction(held Outcome) *status.Stop {
	stop := *status.Explain(held.Err, status.ReconcileError)
	if stop.Cause != status.PlanPending {
		stop.Severity = max(stop.Severity, status.NeedsAction)
	}
	return &stop
}

func (r *run) noteReady(version string) {
	r.u.Notes.Ready("Version " + version + " is installed")
	r.u.Notes.KindsVary = len(r.u.Scope.Kinds) > 0 && (r.target.Objects == nil || pods.MayCreateCRDs(r.target.Objects))
	if retirement := rollout.RetirementOf(r.latest.Config.Object.GetConfigSpec(), version); retirement != nil {
		r.u.Notes.Warn("VersionDeprecated", "This version is deprecated. After "+retirement.After.UTC().Format(time.RFC3339)+" the service is moved to "+retirement.MoveTo)
	}
}

// preview checks an upgrade to a plan, and writes nothing to the tenant's clusters. It notes nothing either, unless report is set.
func (r *run) preview(ctx context.Context, planner plan.Planner, report bool) (Outcome, rollout.Change) {
	makePlan := planner.Draft
	if report {
		makePlan = planner.Make // The upgrade is due, so its render is worth keeping.
	}
	trial := &run{u: r.u, rec: r.rec.Clone(), on: r.on}
	if !report {
		trial.u.Notes = &status.Notes{}
	}
	target, err := makePlan(ctx, r.on, trial.rec)
	outcome := outcomeOf(err)
	if trial.target = target; err == nil {
		trial.toUnchecked()
		if trial.latest = planner; trial.upgradesOnWorkload() {
			outcome = trial.admit(ctx)
		}
	}
	if outcome.Verdict == Proceed {
		outcome = trial.checkUpgrade(ctx, whenPreviewing)
	}
	return outcome, trial.changeAfter(outcome)
}

// checkWaitingChange checks the operator's change for a service that does not have its turn. That is done while the rollout is
// paused, and for as long as the change is blocked. It returns the outcome to report in place of running.
func (r *run) checkWaitingChange(ctx context.Context, running Outcome) Outcome {
	ticket := r.u.Ticket
	wasBlocked := ticket.WasBlocked(r.rec)
	if !wasBlocked && !ticket.NeedsPreview() {
		return running
	}
	report := wasBlocked && !r.insteadOfTenants()
	outcome, change := r.preview(ctx, r.latest, report)
	stop := status.Explain(outcome.Err, status.ReconcileError)
	switch {
	case stop == nil:
		ticket.PreviewPassed()
	case change == rollout.Taken, change == rollout.Refused && !ticket.Policy.Paused: // Its next turn will tell.
	case report && running.Err == nil:
		ticket.Found(change, stop)
		return Outcome{Blocked, needsAction(outcome)}
	default:
		ticket.Found(change, stop)
	}
	return running
}

// previewForTenant answers the annotation preview-version.
func (r *run) previewForTenant(ctx context.Context) {
	version := r.u.annotation(r.u.Owner.Group.PreviewVersion())
	if version == "" || !r.canWait() {
		return
	}
	planner := r.latest.Ordering(r.rec, version)
	outcome, _ := r.preview(ctx, planner, false)
	r.u.Notes.Previewed(planner.Source.Version, status.Explain(outcome.Err, status.CheckFailed))
}
