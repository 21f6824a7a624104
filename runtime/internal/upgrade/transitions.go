package upgrade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// Outcome is how a phase, or a whole call of Apply, ended. Err is nil exactly if Verdict is Proceed.
type Outcome struct {
	Verdict Verdict
	Err     error
}

// Verdict says what follows a phase.
type Verdict int

const (
	// Proceed goes on to the next phase.
	Proceed Verdict = iota
	// Stopped ends the reconcile and leaves the service alone.
	Stopped
	// Blocked holds the upgrade because it would do harm, or cannot be checked. It sets the condition UpgradeBlocked.
	Blocked
	// Stalled holds the upgrade because a pre-hook fails or cannot start.
	Stalled
	// NoPlan holds the upgrade because the author's Plan gave no usable objects.
	NoPlan
	// Kept means that the service keeps its applied plan, although nothing is wrong.
	Kept
)

// Held reports whether the upgrade waits while the service is repaired as it was last applied.
func (o Outcome) Held() bool { return o.Verdict != Proceed && o.Verdict != Stopped }

// outcomeOf returns the outcome of a phase that ended with err, which may be nil.
func outcomeOf(err error) Outcome {
	switch stop := status.Explain(err, status.ReconcileError); {
	case stop == nil:
		return Outcome{}
	case stop.Has(status.NoPlan) && !stop.IsConflict():
		return Outcome{NoPlan, err}
	default:
		return Outcome{Stopped, err}
	}
}

// The following functions fill the column "due" of the table in upgrade.go. They read no cluster.

func always(*run) bool { return true }

func (r *run) upgrading() bool { return r.rec.Upgrade.Needed(r.target.Digest) }

func (r *run) upgradesOnWorkload() bool { return r.target.Remote != nil && r.upgrading() }

func (r *run) notInstalled() bool { return r.rec.Inventory.State == objects.NotInstalled }

func (r *run) recordLost() bool { return r.rec.Inventory.State == objects.Lost }

func (r *run) hasPreHooks() bool { return r.preHooksDue }

func (r *run) takingOver() bool { return r.rec.TakeOver.InProgress() }

// takeOverNeedsCheck stays true while a HelmRelease exists, because Flux may still change the installation.
func (r *run) takeOverNeedsCheck() bool {
	if r.takingOver() {
		return len(r.rec.TakeOver.HelmReleases) > 0
	}
	return r.wantsTakeOver && (!r.rec.TakeOver.EverFinished() || r.upgrading())
}

func (r *run) allApplied() bool {
	return !slices.ContainsFunc(r.results, func(o objects.Outcome) bool { return o.Unapplied })
}

// allTried is like allApplied, but leaves out the objects that await others. What those wait for may need the next phases.
func (r *run) allTried() bool {
	return !slices.ContainsFunc(r.results, func(o objects.Outcome) bool { return o.Unapplied && !o.Awaiting })
}

// rollingOut returns the target's long-running workloads that are not ready.
func (r *run) rollingOut() []objects.Object {
	return slices.DeleteFunc(slices.Clone(r.target.Objects), func(obj objects.Object) bool {
		return !pods.KeepsRunning(obj.Entry) || !slices.ContainsFunc(r.results, func(o objects.Outcome) bool { return o.ID == obj.ID && o.Phase != api.ResourceReady })
	})
}

// readyForPostHooks does not wait for pruning, because a rollout may wait for a post-hook. It also ignores objects
// that wait for a webhook or its pods, because a post-hook may create that webhook's certificate.
func (r *run) readyForPostHooks() bool {
	return r.upgrading() && len(r.except) == 0 && !slices.ContainsFunc(r.results, func(o objects.Outcome) bool { return o.Unapplied && !o.WebhookDown && !o.Awaiting })
}

// complete reports whether the target is fully applied and pruned, and its hooks have finished. It need not be ready.
func (r *run) complete() bool {
	return r.allApplied() && !r.unpruned && len(r.except) == 0 && r.postHook == nil && len(objects.InPhase(r.results, api.ResourceTerminating)) == 0
}

// displaced reports whether drift repair found another tool's object in the place of ours, and no take-over has run yet.
func (r *run) displaced() bool {
	if !r.wantsTakeOver || r.upgrading() || slices.Contains(r.entered, CheckingTakeOver) || slices.Contains(r.entered, HandingOver) {
		return false
	}
	stop := notReady(r.results)
	return stop != nil && stop.Cause == status.ResourceConflict
}

// The following functions fill the column "transition". They change only the record.

// toPreparing starts an upgrade, or gives a started one a new target. A first install has no
// old objects to keep, so it goes straight to Applying, which saves one write.
func (r *run) toPreparing() {
	state := &r.rec.Upgrade
	if state.Target != r.target.Digest {
		r.rec.Inventory.RestartMigrations()
	}
	state.Target, state.TargetSource = r.target.Digest, r.target.Source
	if state.Applied.Digest == "" {
		state.State = record.UpgradeApplying
	} else if state.State == record.UpgradeIdle {
		state.State = record.UpgradePreparing
	}
}

func (r *run) toApplying() {
	if !r.upgrading() {
		return
	}
	state := &r.rec.Upgrade
	// The next write makes any copy of the live objects out of date, so the HoldID that names the copy is cleared.
	state.State, state.HoldID = record.UpgradeApplying, ""
	// A release that changes is now neither old nor new, so going back to the old inputs is an upgrade too.
	for _, release := range r.target.Releases {
		if applied := state.Applied.Release(release.Name); applied != nil && applied.Inputs != release.Inputs {
			applied.Inputs = ""
		}
	}
}

// toHeld keeps the next reconciles from comparing the target's passwords with the live ones again.
func (r *run) toHeld() { r.rec.Upgrade.Compared = r.target.Digest }

// toUnchecked makes the next reconcile check the target as if it were new.
func (r *run) toUnchecked() { r.rec.Upgrade.Target = "" }

// toUnknownPlan records that the service runs a plan of ours that the record does not know.
func (r *run) toUnknownPlan() {
	state := &r.rec.Upgrade
	r.toUnchecked()
	state.HoldID, state.Compared = "", ""
	if state.Applied.Digest == "" || state.State == record.UpgradeApplying {
		return
	}
	state.TargetSource = state.Source()
	state.State, state.Applied.Version = record.UpgradeApplying, ""
	for i := range state.Applied.Releases {
		state.Applied.Releases[i].Inputs = ""
	}
}

func (r *run) toIdle() {
	if !r.complete() {
		return
	}
	// A large spec is left out, so that the record fits into its ConfigMap.
	if r.rec.Inventory.Size()+len(r.applied.Spec) > corev1.MaxSecretSize/2 {
		r.applied.Spec = nil
	}
	r.rec.Upgrade = record.Upgrade{Applied: r.applied}
	r.toSameSource()
}

// toSameSource records that the applied plan is also what the target's source gives.
func (r *run) toSameSource() {
	r.rec.Upgrade.AppliedSource = r.target.Source
	r.rec.Upgrade.AppliedSource.InsteadOf = 0
}
