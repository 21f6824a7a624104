// Package upgrade takes one service from its applied plan to the target, which is the plan that the author's code returns
// now. A first install is an upgrade from nothing. If the two plans are the same, the package repairs drift.
//
// Read this file first. It has the table of phases, and then each phase in the order of that table.
package upgrade

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// Phase is one step of an upgrade.
type Phase string

const (
	Planning         Phase = "Planning"
	CheckingTakeOver Phase = "CheckingTakeOver"
	HandingOver      Phase = "HandingOver"
	Checking         Phase = "Checking"
	Listing          Phase = "Listing"
	Starting         Phase = "Starting"
	RemovingWebhooks Phase = "RemovingWebhooks"
	Migrating        Phase = "Migrating"
	PreHooks         Phase = "PreHooks"
	Applying         Phase = "Applying"
	Pruning          Phase = "Pruning"
	PostHooks        Phase = "PostHooks"
	Committing       Phase = "Committing"
	Saving           Phase = "Saving"
	Verifying        Phase = "Verifying"
)

type phase struct {
	name Phase
	// due reports whether the phase runs in this reconcile.
	due func(*run) bool
	// transition, if set, changes the record. The record is saved before the phase runs.
	transition func(*run)
	run        func(*run, context.Context) Outcome
}

// phases is the order of an upgrade. Every reconcile starts at the top, so each phase must be safe to repeat. The first
// phase whose Verdict is not Proceed ends the reconcile. transitions.go has the two middle columns.
//
// Up to and including Checking, only a take-over writes to the tenant's clusters. A new phase that delays an upgrade
// therefore belongs right after Checking, and should return an Outcome that is Held.
var phases = []phase{
	{Planning, always, nil, (*run).makePlan},
	{CheckingTakeOver, (*run).takeOverNeedsCheck, nil, (*run).checkTakeOver},
	{HandingOver, (*run).takingOver, nil, (*run).handOver},
	{Checking, (*run).upgrading, nil, (*run).check},
	{Listing, always, nil, (*run).listObjects},
	{Starting, (*run).upgrading, (*run).toPreparing, (*run).cancelOldHooks},
	// Dropped webhooks are removed first, unless a pre-hook may still fail and leave the old version running.
	{RemovingWebhooks, (*run).upgradingWithoutPreHooks, nil, (*run).removeWebhooks},
	{Migrating, (*run).upgrading, nil, (*run).migrate},
	{PreHooks, (*run).hasPreHooks, nil, (*run).runPreHooks},
	{RemovingWebhooks, (*run).hasPreHooks, nil, (*run).removeWebhooks},
	{Applying, always, (*run).toApplying, (*run).apply},
	{Pruning, (*run).allApplied, nil, (*run).prune},
	{PostHooks, (*run).readyForPostHooks, nil, (*run).runPostHooks},
	{Committing, (*run).complete, nil, (*run).commit},
	{Saving, always, (*run).toIdle, (*run).copyStoredObjects},
	// Drift repair may have found another tool's object in the place of ours.
	{CheckingTakeOver, (*run).displaced, nil, (*run).checkTakeOver},
	{HandingOver, (*run).takingOver, nil, (*run).handOver},
	{Verifying, always, nil, (*run).verify},
}

// run is the state of one reconcile. In the second group of fields, each comment names the phases that set the field.
type run struct {
	u   Upgrader
	rec *record.Record
	on  platform.Clusters
	// except lists the waves that must not be applied, because a teardown is removing them.
	except        []objects.Wave
	wantsTakeOver bool
	save          func(context.Context) error

	entered     []Phase           // all phases
	target      plan.Plan         // Planning, CheckingTakeOver
	findings    impact.Findings   // Checking
	preHooksDue bool              // Starting
	postponed   []objects.Outcome // Migrating: the CRDs that cannot be applied yet
	results     []objects.Outcome // Applying, Pruning
	postHook    *helmhooks.Wait   // PostHooks: the hook that has not finished
	applied     record.Applied    // Committing
}

// Apply brings the service to its plan, except for the given waves. The outcome has no error only if the
// service is ready. While an upgrade is held, Apply repairs the service as it was last applied.
func (u Upgrader) Apply(ctx context.Context, rec *record.Record, on platform.Clusters, except ...objects.Wave) Outcome {
	r := &run{
		u: u, rec: rec, on: on, except: except,
		// A service is never taken over only to be removed.
		wantsTakeOver: u.TakesOver() && u.Planner.Service.GetDeletionTimestamp() == nil,
		save:          func(ctx context.Context) error { return u.Records.Save(ctx, rec) },
	}
	outcome := r.advance(ctx, phases)
	if outcome.Held() {
		outcome.Err = u.repairWhileHeld(ctx, rec, on, except, outcome)
	}
	return outcome
}

// advance runs the phases that are due, until one does not proceed.
func (r *run) advance(ctx context.Context, table []phase) Outcome {
	for _, p := range table {
		if !p.due(r) {
			continue
		}
		if p.transition != nil {
			p.transition(r)
			if err := r.save(ctx); err != nil {
				return Outcome{Stopped, err}
			}
		}
		r.entered = append(r.entered, p.name)
		outcome := p.run(r, ctx)
		if outcome.Verdict == Proceed {
			continue
		}
		if slices.Contains(r.entered, Applying) && !slices.Contains(r.entered, Saving) {
			outcome.Err = errors.Join(outcome.Err, r.save(ctx)) // Keep the fingerprints of what was applied.
		}
		// Holding an upgrade means repairing the service, which is possible only if it is installed and entirely ours.
		if r.rec.Inventory.State != objects.Installed || len(r.rec.Inventory.Entries) == 0 || r.rec.TakeOver.InProgress() {
			outcome.Verdict = Stopped
		}
		return outcome
	}
	return Outcome{}
}

func (r *run) makePlan(ctx context.Context) Outcome {
	var err error
	r.target, err = r.u.Planner.Make(ctx, r.on, r.rec)
	return outcomeOf(err)
}

// checkTakeOver may replace the target with one that has the installation's generated values.
func (r *run) checkTakeOver(ctx context.Context) (outcome Outcome) {
	r.target, outcome = takeOver{r.u, r.rec, r.on}.begin(ctx, r.target)
	return outcome
}

func (r *run) handOver(ctx context.Context) Outcome {
	return outcomeOf(takeOver{r.u, r.rec, r.on}.handOver(ctx))
}

// check asks the package impact what the upgrade would destroy.
func (r *run) check(ctx context.Context) Outcome {
	c := r.u.checkOf(r.rec, r.on, r.target)
	if r.retargeted() {
		c.impact.Record = r.rec.Clone() // The record itself changes only if the upgrade goes ahead.
		c.impact.Record.Inventory.DistrustFingerprints()
	}
	// Dry runs protect a running service, so they are made only before the first write for this target.
	dryRun := r.rec.Inventory.State == objects.Installed && r.rec.Upgrade.Target != r.target.Digest
	found, err := c.impact.Run(ctx, dryRun)
	r.findings = found
	return c.judge(found, err)
}

// listObjects adds the target's objects to the inventory, which is saved before any of them is written.
func (r *run) listObjects(ctx context.Context) Outcome {
	if r.upgrading() {
		preexisting, err := r.u.ranBefore(ctx, r.rec, r.on, r.target)
		if err != nil {
			return outcomeOf(err)
		}
		r.rec.Upgrade.Preexisting = preexisting
	}
	return outcomeOf(r.u.track(ctx, r.rec, r.on, r.target))
}

// cancelOldHooks stops the hooks of an earlier target, and finds out whether the new target has pre-hooks left to run.
func (r *run) cancelOldHooks(ctx context.Context) Outcome {
	pre, post := hookSteps(r.rec.Upgrade, r.target)
	err := r.hookRunner().Forget(ctx, pre, post)
	r.preHooksDue = !r.hookRunner().Over(pre)
	if r.preHooksDue && err == nil {
		r.u.Notes.UpgradeNotBlocked()
	}
	return outcomeOf(err)
}

func (r *run) removeWebhooks(ctx context.Context) Outcome {
	return outcomeOf(apply.PruneAdmission(ctx, r.u.Owner.In(r.on), &r.rec.Inventory))
}

func (r *run) migrate(ctx context.Context) (outcome Outcome) {
	r.postponed, outcome = r.migration().run(ctx, r.findings)
	return outcome
}

func (r *run) runPreHooks(ctx context.Context) Outcome {
	pre, _ := hookSteps(r.rec.Upgrade, r.target)
	wait, err := r.hookRunner().RunAfter(ctx, neededByPreHooks(r.rec.Inventory, withoutObjects(r.target.Objects, r.postponed), pre), pre)
	if wait != nil {
		r.u.Notes.Saw(wait.Outcome)
	}
	if err != nil || wait == nil {
		return outcomeOf(err)
	}
	return waitForPreHook(wait)
}

func (r *run) apply(ctx context.Context) Outcome {
	r.u.Notes.UpgradeNotBlocked()
	mode := apply.Repair
	if r.upgrading() {
		mode = apply.Change
	}
	before := slices.Clone(r.rec.Inventory.Entries)
	results, err := r.u.applier(r.rec, r.on, r.target.Objects, mode).Apply(ctx, withoutObjects(withoutWaves(r.target.Objects, r.except...), r.postponed))
	if err == nil {
		results = slices.Concat(results, r.postponed, r.migration().finish(ctx, before, r.postponed))
	}
	r.results = results
	noteResults(r.u.Notes, results)
	return outcomeOf(err)
}

// prune checks for user resources again before it deletes the first object, because applying took time.
func (r *run) prune(ctx context.Context) Outcome {
	var rechecked Outcome
	recheck := sync.OnceValue(func() error {
		rechecked = r.u.checkOf(r.rec, r.on, r.target).beforePruning(ctx)
		return rechecked.Err
	})
	pruned, err := apply.Prune(ctx, r.u.Owner.In(r.on), &r.rec.Inventory, func(context.Context, objects.Entry) error { return recheck() })
	r.results = append(r.results, pruned...)
	noteResults(r.u.Notes, pruned)
	if err != nil && errors.Is(err, rechecked.Err) {
		return rechecked
	}
	return outcomeOf(err)
}

// runPostHooks proceeds while a hook runs, so that status also reports the other objects.
func (r *run) runPostHooks(ctx context.Context) Outcome {
	_, post := hookSteps(r.rec.Upgrade, r.target)
	wait, err := r.hookRunner().Run(ctx, post)
	if wait != nil && err == nil {
		r.postHook = wait
		r.u.Notes.Saw(wait.Outcome)
	}
	return outcomeOf(err)
}

// commit stores what later reconciles need from the target. toIdle records the target as applied only afterwards, so a crash
// repeats the whole phase.
func (r *run) commit(ctx context.Context) Outcome {
	state, deleteHooks := r.rec.Upgrade, r.target.DeleteHooks()
	r.applied = withRevisions(state, r.target)
	r.applied.DeleteHooks = len(deleteHooks) > 0
	if r.applied.DeleteHooks && r.upgrading() {
		if err := r.u.Stored.PutDeleteHooks(ctx, deleteHooks); err != nil {
			return outcomeOf(err)
		}
	}
	r.rec.Inventory.EndUpgrade()
	held := state.HoldID != ""
	if r.upgrading() && state.Applied.Digest != "" || held || len(r.target.Pending) > 0 {
		if err := r.u.Stored.Commit(ctx, r.target.Pending); err != nil {
			return outcomeOf(err)
		}
	}
	if idle := !r.upgrading() && !held; idle || !r.u.lossAllowed() {
		return Outcome{}
	}
	// The annotation allow-upgrade applies to one upgrade. Save first, so that the dropped objects are not checked again
	// without it.
	if err := r.save(ctx); err != nil {
		return outcomeOf(err)
	}
	return outcomeOf(r.u.removeAllowUpgrade(ctx))
}

// copyStoredObjects copies the generated passwords to the volume claims' namespace on the workload cluster. The claims
// outlast the tenant's namespace on the platform cluster, which can be deleted without warning.
func (r *run) copyStoredObjects(ctx context.Context) Outcome {
	for _, o := range objects.InPhase(r.results, api.ResourceReady, api.ResourceProgressing) {
		if o.Location == api.LocationWorkload && !o.Unapplied && (o.IsClaim() || o.IsStatefulSet()) {
			return outcomeOf(r.u.Stored.CopyTo(ctx, r.on.Workload.Client))
		}
	}
	return Outcome{}
}

func (r *run) verify(context.Context) Outcome {
	r.u.Notes.Ready("Version " + r.target.Version + " is installed")
	if r.postHook != nil {
		r.results = slices.Insert(r.results, 0, r.postHook.Outcome)
	}
	if stop := notReady(r.results); stop != nil {
		return Outcome{Stopped, stop.RetryAfter(r.postHook.RetryIn())}
	}
	return Outcome{}
}

func (r *run) migration() migration {
	return migration{
		migrator:  crds.Migrator{Client: r.on.ControlPlane.Client, Config: r.on.ControlPlane.Config, Settle: r.u.Settle},
		inventory: &r.rec.Inventory, save: r.save, check: r.u.checkOf(r.rec, r.on, r.target),
	}
}

func (r *run) hookRunner() helmhooks.Runner {
	return helmhooks.Runner{
		Applier:  r.u.applier(r.rec, r.on, r.target.All(), apply.Change),
		Progress: &r.rec.Upgrade.Hooks, Save: r.save, Failed: r.u.Notes.Metrics.CountHookFailure,
	}
}
