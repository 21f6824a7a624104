// Package upgrade takes one service from its applied plan to the target, which is the plan that the author's code returns
// now. A first install is an upgrade from nothing. If the two plans are the same, the package repairs drift.
//
// Read this file first. It has the table of phases, and then each phase in the order of that table. apply.go runs the
// table, and choose.go decides which spec and which config the target is made from.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Phase is one step of an upgrade.
type Phase string

const (
	Searching        Phase = "Searching"
	Planning         Phase = "Planning"
	Probing          Phase = "Probing"
	Admitting        Phase = "Admitting"
	CheckingTakeOver Phase = "CheckingTakeOver"
	HandingOver      Phase = "HandingOver"
	Checking         Phase = "Checking"
	Listing          Phase = "Listing"
	Starting         Phase = "Starting"
	Widening         Phase = "Widening"
	PreHooks         Phase = "PreHooks"
	RemovingWebhooks Phase = "RemovingWebhooks"
	Fencing          Phase = "Fencing"
	Migrating        Phase = "Migrating"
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
// Up to and including Checking, only a take-over writes to the tenant's clusters.
var phases = []phase{
	{Searching, (*run).recordLost, nil, (*run).search},
	{Planning, always, nil, (*run).choosePlan},
	{Probing, (*run).notInstalled, nil, (*run).probe},
	{Admitting, (*run).upgradesOnWorkload, nil, (*run).admit},
	{CheckingTakeOver, (*run).takeOverNeedsCheck, nil, (*run).checkTakeOver},
	{HandingOver, (*run).takingOver, nil, (*run).handOver},
	{Checking, (*run).upgrading, nil, (*run).check},
	{Listing, always, nil, (*run).listObjects},
	{Starting, (*run).upgrading, (*run).toPreparing, (*run).cancelOldHooks},
	// Until the pre-hooks have succeeded, nothing is taken away from the old version.
	{Widening, (*run).hasPreHooks, nil, (*run).widen},
	{PreHooks, (*run).hasPreHooks, nil, (*run).runPreHooks},
	{RemovingWebhooks, (*run).upgrading, nil, (*run).removeWebhooks},
	{Fencing, (*run).upgrading, nil, (*run).fence},
	{Migrating, (*run).upgrading, nil, (*run).migrate},
	{Applying, always, (*run).toApplying, (*run).apply},
	{Pruning, (*run).allTried, nil, (*run).prune},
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
	fences        *impact.Fences
	// latest is the planner for the run's spec and the operator's latest revision. u.Planner becomes the target's.
	latest plan.Planner
	// tenantsVerdict is set in a run for the applied spec, to what holds the current one.
	tenantsVerdict Verdict

	entered     []Phase           // all phases
	target      plan.Plan         // Planning, CheckingTakeOver
	purpose     purpose           // Planning
	findings    impact.Findings   // Checking
	preHooksDue bool              // Starting
	permit      *impact.Permit    // Listing
	postponed   []objects.Outcome // Checking, Fencing, Migrating: the CRDs that cannot be applied yet
	unpruned    bool              // Pruning: dropped objects wait for the workloads
	results     []objects.Outcome // Applying, Pruning
	postHook    *helmhooks.Wait   // PostHooks: the hook that has not finished
	applied     record.Applied    // Committing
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
		outcome := r.explainPermit(p.run(r, ctx))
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

// search refills a lost record with the objects and the fences that the clusters have.
func (r *run) search(ctx context.Context) Outcome {
	if err := r.u.FindUnrecorded(ctx, r.rec, r.on); err != nil {
		return outcomeOf(err)
	}
	return outcomeOf(r.fences.Recover(ctx))
}

// probe finds out whether a service with a new record is running all the same, as an orphaned one is. It then needs the whole check.
func (r *run) probe(ctx context.Context) Outcome {
	running, err := plan.Installed(ctx, r.u.Owner.In(r.on), r.target.Objects)
	if !running {
		return outcomeOf(err)
	}
	r.rec.Inventory.MarkLost()
	return r.search(ctx)
}

// checkTakeOver may replace the target with one that has the installation's generated values.
func (r *run) checkTakeOver(ctx context.Context) (outcome Outcome) {
	r.target, outcome = takeOver{r.u, r.rec, r.on}.begin(ctx, r.target)
	return outcome
}

func (r *run) handOver(ctx context.Context) Outcome {
	return outcomeOf(takeOver{r.u, r.rec, r.on}.handOver(ctx, r.target))
}

// check asks the package impact what the upgrade would destroy.
func (r *run) check(ctx context.Context) Outcome { return r.checkUpgrade(ctx, beforeHooks) }

// occasion says when an upgrade is checked.
type occasion int

const (
	beforeHooks occasion = iota
	afterHooks
	whenPreviewing
)

func (r *run) checkUpgrade(ctx context.Context, when occasion) Outcome {
	c := r.u.checkOf(r.rec, r.on, r.target)
	c.unordered = c.unordered || when == whenPreviewing
	// Dry runs protect a running service, so they are made only before the first write for this target.
	first := r.rec.Upgrade.Target != r.target.Digest
	if first {
		if unserved, err := r.unservedAPIs(ctx); err != nil || len(unserved) > 0 {
			return c.judge(impact.Findings{Refused: unserved}, err)
		}
	}
	pre, _ := hookSteps(r.rec.Upgrade, r.target)
	c.impact.HookMayDelete = !r.hookRunner().Over(pre) && slices.ContainsFunc(pre, func(s helmhooks.Step) bool { return s.RunsToCompletion() })
	found, err := c.impact.Upgrade(ctx, r.rec.Inventory.State != objects.NotInstalled && (first || when == afterHooks))
	outcome := c.judge(found, err)
	if outcome.Verdict == Proceed && (first || r.rec.Upgrade.HoldID != "") && when == beforeHooks {
		c.noteAccepted(found)
	}
	r.findings, r.postponed = found, nil
	for _, crd := range found.Postponed {
		r.postpone(crd.CRD, " lets its resources be checked: "+text.Abridge(crd.Cause, 100)+". Or set "+r.u.Owner.Group.AllowUpgrade()+"="+found.TokenUnchecked())
	}
	return outcome
}

// listObjects adds the target's objects to the inventory, which is saved before any of them is written. It also
// gets the permit for the writes of the later phases.
func (r *run) listObjects(ctx context.Context) Outcome {
	if r.upgrading() {
		preexisting, err := r.u.ranBefore(ctx, r.rec, r.on, r.target)
		if err != nil {
			return outcomeOf(err)
		}
		r.rec.Upgrade.Preexisting = preexisting
	}
	err := r.u.track(ctx, r.rec, r.on, r.target)
	if r.upgrading() {
		r.permit = r.u.permit(r.rec, r.on, r.target, r.fences)
	} else {
		r.permit = r.u.repairPermit(r.rec, r.on, r.fences)
	}
	return outcomeOf(err)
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

// widen gives the pre-hooks the fields and versions that the CRDs gain. If the API server refuses the mix of two CRDs,
// the hooks run with the old one, as they would under Helm.
func (r *run) widen(ctx context.Context) Outcome {
	for _, change := range r.findings.CRDs {
		if err := r.migration().migrator.Widen(ctx, change); err != nil && !apierrors.IsInvalid(err) {
			return outcomeOf(fmt.Errorf("adding the new fields to the CRD %s: %w", change.Live.Name, err))
		}
	}
	return Outcome{}
}

func (r *run) runPreHooks(ctx context.Context) Outcome {
	pre, _ := hookSteps(r.rec.Upgrade, r.target)
	wait, err := r.hookRunner().RunAfter(ctx, neededByPreHooks(r.rec.Inventory, withoutCRDs(withoutObjects(r.target.Objects, r.postponed), r.findings.CRDs), pre), pre)
	if wait != nil {
		r.u.Notes.Saw(wait.Outcome)
	}
	switch {
	case err != nil:
		return outcomeOf(err)
	case wait != nil:
		return waitForPreHook(wait)
	}
	// Widening and the hooks may have changed the CRDs and their resources, and should have deleted what cannot be updated.
	outcome := r.checkUpgrade(ctx, afterHooks)
	if outcome.Verdict != Proceed {
		r.toUnchecked()
		if err := r.save(ctx); err != nil {
			return outcomeOf(err)
		}
	}
	return outcome
}

func (r *run) removeWebhooks(ctx context.Context) Outcome {
	return outcomeOf(apply.PruneAdmission(ctx, r.u.Owner.In(r.on), r.permit, &r.rec.Inventory))
}

// fence keeps out the resources that the new CRDs would harm, and then checks the existing ones again.
func (r *run) fence(ctx context.Context) Outcome {
	var pending error
	for _, change := range r.findings.CRDs {
		err := r.permit.ClearCRD(ctx, change)
		switch _, webhookDown := apierror.Webhook(err); {
		case errors.Is(err, objects.ErrFencePending):
			pending = err // Raise the other fences meanwhile.
		case webhookDown:
			r.postpone(change.Live.Name, " lets its fence be tested: "+text.Abridge(text.Cause(err), 200))
		case err != nil:
			return r.cannotCheck(err)
		}
	}
	return outcomeOf(pending)
}

func (r *run) migrate(ctx context.Context) Outcome {
	return r.migration().run(ctx, slices.DeleteFunc(slices.Clone(r.findings.CRDs), func(change crds.Change) bool {
		return slices.ContainsFunc(r.postponed, func(o objects.Outcome) bool { return o.Name == change.Live.Name })
	}))
}

func (r *run) apply(ctx context.Context) Outcome {
	r.u.Notes.UpgradeNotBlocked()
	mode := apply.Repair
	if r.upgrading() {
		mode = apply.Change
	}
	before := slices.Clone(r.rec.Inventory.Entries)
	results, err := r.u.applier(r.rec, r.on, r.permit, r.target.Objects, mode).Apply(ctx, withoutObjects(withoutWaves(r.target.Objects, r.except...), r.postponed))
	if err == nil {
		results = slices.Concat(results, r.postponed, r.migration().finish(ctx, before, r.postponed))
	}
	r.results = results
	noteResults(r.u.Notes, results)
	return outcomeOf(err)
}

// prune waits until the workloads have rolled out, because their old pods may need the dropped objects. It then checks again.
func (r *run) prune(ctx context.Context) Outcome {
	dropped := slices.DeleteFunc(slices.Clone(r.rec.Inventory.Entries), func(e objects.Entry) bool { return !e.Dropped || apply.Retained(e) && !e.Leaving })
	if rolling := r.rollingOut(); !r.allApplied() || len(rolling) > 0 && slices.ContainsFunc(dropped, func(e objects.Entry) bool { return !apply.Retained(e) && !e.Keep }) {
		r.unpruned = true
		return r.cannotCheck(r.pruneCompetitors(ctx, dropped, rolling))
	}
	if len(dropped) > 0 {
		retain, err := r.permit.ClearPruning(ctx, dropped)
		if err != nil {
			return r.cannotCheck(err)
		}
		for _, id := range retain {
			r.rec.Inventory.Retain(id)
		}
		// The stored objects, which may be why a Secret is retained, are about to be replaced.
		if err := r.save(ctx); err != nil {
			return outcomeOf(err)
		}
	}
	pruned, err := apply.Prune(ctx, r.u.Owner.In(r.on), r.permit, &r.rec.Inventory)
	r.results = append(r.results, pruned...)
	noteResults(r.u.Notes, pruned)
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
	if idle := !r.upgrading() && !held && state.Applied.Version == r.target.Version; idle || !r.usesConsent() || r.u.annotation(r.u.Owner.Group.AllowUpgrade()) == "" {
		return Outcome{}
	}
	// The annotation allow-upgrade applies to one upgrade. Save first, so that the dropped objects are not checked again
	// without it.
	if err := r.save(ctx); err != nil {
		return outcomeOf(err)
	}
	return outcomeOf(r.u.removeAllowUpgrade(ctx))
}

// copyStoredObjects copies the generated passwords to the namespace on the workload cluster. Its claims and kept objects
// outlast the tenant's namespace on the platform cluster, which can be deleted without warning. Only a plan knows which
// values are credentials and must be left out, so a teardown cannot make this copy.
func (r *run) copyStoredObjects(ctx context.Context) Outcome {
	if state := r.rec.Upgrade; state.State != record.UpgradeIdle && state.Applied.Digest != "" {
		return Outcome{} // The applied results may still have credentials that the target does not know.
	}
	upgraded := slices.Contains(r.entered, Starting)
	for _, o := range objects.InPhase(r.results, api.ResourceReady, api.ResourceProgressing) {
		if o.Location == api.LocationWorkload && !o.Unapplied && (upgraded || o.IsClaim() || o.IsStatefulSet()) {
			return outcomeOf(r.u.Stored.CopyTo(ctx, r.on.Workload, r.target.Credentials))
		}
	}
	return Outcome{}
}

func (r *run) verify(context.Context) Outcome {
	r.noteReady(r.target.Version)
	if len(r.target.Violations) > 0 {
		r.u.Ticket.Violates()
		r.u.Notes.Warn(api.ConditionIsolationViolated, "The service is older than a rule of the workload cluster, and no change may add to this: "+text.List(text.Strings(r.target.Violations), 2))
	}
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
		migrator:  crds.Migrator{Client: r.u.Owner.In(r.on).ControlPlane, Permit: r.permit, Config: r.on.ControlPlane.Config, Settle: r.u.Settle},
		inventory: &r.rec.Inventory, save: r.save, check: r.u.checkOf(r.rec, r.on, r.target), postpone: r.postpone,
	}
}

func (r *run) hookRunner() helmhooks.Runner {
	return helmhooks.Runner{
		Applier:  r.u.applier(r.rec, r.on, r.permit, r.target.All(), apply.Change),
		Progress: &r.rec.Upgrade.Hooks, Save: r.save, Failed: r.u.Notes.Metrics.CountHookFailure,
	}
}
