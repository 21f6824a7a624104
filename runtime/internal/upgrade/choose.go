package upgrade

import (
	"cmp"
	"context"
	"errors"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
)

// This file is the phase Planning. The record names the build and the config that the service was last planned with. Until
// the service's turn in a rollout, it goes on being planned with that config, so that the tenant's own changes and renewed
// credentials arrive without the operator's change. An earlier build cannot be run again. A service whose plan a new build
// changes therefore keeps its objects as they are, unless its tenant makes a change.

// purpose says what the target of a run is for.
type purpose int

const (
	// ordinary means that no change of the operator's is outstanding.
	ordinary purpose = iota
	// forTenant is a change of the spec. If it is held, a second run looks at the operator's change.
	forTenant
	// forTurn is the operator's change.
	forTurn
	// whileWaiting is what the service runs until its turn.
	whileWaiting
)

var errKept = errors.New("the service keeps its applied plan")

func (r *run) choosePlan(ctx context.Context) Outcome {
	outcome := r.chooseAndPlan(ctx)
	if outcome.Verdict == Proceed && r.insteadOfTenants() && !r.upgrading() {
		// The later phases would end the hold on the tenant's upgrade.
		r.toSameSource()
		return Outcome{Kept, errKept}
	}
	return outcome
}

func (r *run) chooseAndPlan(ctx context.Context) Outcome {
	state, latest, ticket := r.rec.Upgrade, r.latest, r.u.Ticket
	source := state.Source()
	switch {
	case latest.Config.Object != nil && state.Applied.Digest == "" && r.notInstalled():
		return r.planPreferring(ctx, record.Source{Revision: record.Revision{Build: latest.Source.Build, Config: ticket.Fallback()}})
	case !r.canWait():
		return r.planWith(ctx, latest)
	case r.purpose == forTenant:
		return r.planPreferring(ctx, source)
	case source.Revision == latest.Source.Revision && (source.Version == latest.Source.Version || source.Ordered != latest.Source.Ordered):
		return r.planWith(ctx, latest)
	case ticket.MayStart(r.rec):
		return r.takeTurn(ctx)
	}

	next, nextErr := latest.Compare(ctx, r.on, r.rec)
	withdrawn := causeOf(nextErr) == status.UnknownVersion && latest.Source.Version == cmp.Or(source.Version, state.Applied.Version)
	if nextErr == nil && next.Digest == r.runningDigest() || withdrawn {
		return r.planWith(ctx, latest) // There is nothing to roll out.
	}
	earlier, usable, err := r.earlierPlanner(ctx)
	byTenant := !r.insteadOfTenants() && latest.SpecChanged(r.rec) || references.Changed(source.References, next.Source.References)
	switch {
	case err != nil:
		return outcomeOf(err)
	case usable:
		outcome := r.planWith(ctx, earlier)
		if cause := causeOf(outcome.Err); outcome.Err == nil && (nextErr != nil || next.Digest != r.target.Digest) {
			r.wait()
			return outcome
		} else if cause == status.ReconcileError || outcome.Err != nil && !byTenant && cause == causeOf(nextErr) {
			return outcome // Another try with the latest config might succeed after an outage, and would skip the rollout.
		} else if outcome.Err == nil || byTenant {
			return r.planWith(ctx, latest) // The operator's change makes no difference, or the tenant needs it.
		}
	case byTenant, state.State != record.UpgradeIdle && !rollout.InTurn(r.rec):
		return r.planWith(ctx, latest)
	}
	r.wait()
	r.toKnownSpec()
	return Outcome{Kept, errKept}
}

// canWait reports whether the service runs a known plan, or is on its way to one, and so can be kept as it is.
func (r *run) canWait() bool {
	state := r.rec.Upgrade
	return r.latest.Config.Object != nil && r.rec.Inventory.State == objects.Installed && len(r.rec.Inventory.Entries) > 0 && !r.takingOver() &&
		(state.Applied.Digest != "" || state.TargetSource.Build != "")
}

// insteadOfTenants reports whether the run is for the applied spec, because the tenant's is refused or blocked.
func (r *run) insteadOfTenants() bool { return r.latest.Source.InsteadOf != 0 }

// usesConsent reports whether the annotation allow-upgrade can have been meant for this run's upgrade.
func (r *run) usesConsent() bool { return r.purpose != whileWaiting && !r.insteadOfTenants() }

func (r *run) runningDigest() string {
	if r.rec.Upgrade.State == record.UpgradeIdle {
		return r.rec.Upgrade.Applied.Digest
	}
	return r.rec.Upgrade.Target
}

func (r *run) planWith(ctx context.Context, planner plan.Planner) Outcome {
	var err error
	r.u.Planner = planner
	r.target, err = planner.Make(ctx, r.on, r.rec)
	if planner.Source.Revision == r.latest.Source.Revision && planner.Source.Version == r.latest.Source.Version {
		r.u.Ticket.Found(rollout.Taken, nil)
	}
	return outcomeOf(err)
}

// planPreferring plans with the config of an earlier source of this build. If that gives no plan, as for a version that has
// been added since, it plans with the latest.
func (r *run) planPreferring(ctx context.Context, source record.Source) Outcome {
	earlier, found, err := r.latest.At(ctx, r.rec, source)
	if err != nil {
		return outcomeOf(err)
	}
	if differs := earlier.Source.Config != r.latest.Source.Config || earlier.Source.Version != r.latest.Source.Version; differs && found && source.Build == r.latest.Source.Build {
		r.purpose = forTenant
		outcome := r.planWith(ctx, earlier)
		if cause := causeOf(outcome.Err); cause == status.PlanPending || outcome.Verdict != NoPlan && cause != status.WaitingForConfig {
			return outcome
		}
	}
	return r.planWith(ctx, r.latest)
}

// earlierPlanner returns the planner for the config that the service was last planned with. That is usable unless the
// config is no longer stored, or a new build makes something else of it.
func (r *run) earlierPlanner(ctx context.Context) (_ plan.Planner, usable bool, _ error) {
	source := r.rec.Upgrade.Source()
	earlier, found, err := r.latest.At(ctx, r.rec, source)
	if !found || source.Build == earlier.Source.Build {
		return earlier, found, err
	}
	same, err := earlier.Compare(ctx, r.on, r.rec)
	return earlier, err == nil && same.Digest == r.runningDigest(), nil
}

// takeTurn plans the operator's change. The turn is saved with the transition to Preparing, before anything is written.
func (r *run) takeTurn(ctx context.Context) Outcome {
	outcome := r.planWith(ctx, r.latest)
	if outcome.Verdict != Proceed || r.upgrading() {
		r.purpose = forTurn
		r.toKnownSpec()
		r.u.Ticket.Start(r.rec, r.rec.Upgrade.Source().Generation)
	}
	return outcome
}

func (r *run) wait() {
	r.purpose = whileWaiting
	r.u.Ticket.Waits(r.rec.Upgrade.Applied.Version, r.latest.Source.Version)
}

// toKnownSpec notes the current generation of a spec that has not changed, so that the tenant's next edit is recognized.
func (r *run) toKnownSpec() {
	if source, now := &r.rec.Upgrade.AppliedSource, r.latest.Source; r.rec.Upgrade.State == record.UpgradeIdle && !r.insteadOfTenants() && !r.latest.SpecChanged(r.rec) {
		source.Generation, source.Spec, source.Ordered, source.Version = now.Generation, now.Spec, now.Ordered, r.rec.Upgrade.Applied.Version
	}
}

// causeOf returns the zero value for no error, and for a plan that only differs.
func causeOf(err error) status.Cause {
	if err == nil || errors.Is(err, plan.ErrOtherInputs) {
		return status.Cause{}
	}
	return status.Explain(err, status.ReconcileError).Cause
}
