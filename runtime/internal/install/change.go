package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/apply"
	"github.com/spr/spr/runtime/internal/change"
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// rollout is one pass that brings a service to its plan. Of its fields, only the record changes.
type rollout struct {
	Installer
	record *inventory.Record
	on     access.Clusters
	plan   planning.Plan
	// except are the waves that are left as they are.
	except []inventory.Wave
}

func (r rollout) run(ctx context.Context) (err error) {
	surveyed := takeOver{r}.due()
	if surveyed {
		r.plan, err = takeOver{r}.run(ctx)
	}
	switch {
	case err != nil:
		return err
	case r.record.Differs(r.plan.Digest):
		return r.change(ctx)
	}
	err = r.keep(ctx)
	// Someone has put an object of their own in the place of ours.
	if h := report.Explain(err, api.ReasonReconcileError); h != nil && h.Reason == api.ReasonResourceConflict && !surveyed && (takeOver{r}).wanted() {
		_, failure := takeOver{r}.run(ctx)
		return cmp.Or(failure, err)
	}
	return err
}

// keep is the pass for a plan that is applied already.
func (r rollout) keep(ctx context.Context) error {
	if err := r.announce(ctx, r.record, r.on, r.plan.All()); err != nil {
		return err
	}
	return r.converge(ctx, apply.Repair, nil)
}

// change is the pass for any other plan: the check, the migrations, and then the objects between
// their hooks. All of that runs again until the plan is applied in full.
func (r rollout) change(ctx context.Context) error {
	found, err := r.check(ctx)
	if err != nil {
		return err
	}
	if r.record.Changing != r.plan.Digest {
		for _, e := range r.record.Index() {
			if e.Migration != nil {
				e.Migration = &inventory.Migration{}
			}
		}
	}
	if err := (changeHooks{r}).classify(ctx); err != nil {
		return err
	}
	previous := r.record.Changing
	r.record.Changing, r.record.Intact = r.plan.Digest, (r.record.Intact || previous == "") && r.record.Applied.Digest != ""
	if err := r.announce(ctx, r.record, r.on, r.plan.All()); err != nil {
		r.record.Changing = previous
		return err
	}
	postponed, err := r.prepare(ctx, found)
	if err != nil {
		return err
	}
	changeHooks{r}.touch()
	// What was copied for a wait is out of date from the next write on.
	r.record.Waiting = ""
	if err := r.Records.Save(ctx, r.record); err != nil {
		return err
	}
	return r.converge(ctx, apply.Change, postponed)
}

// prepare does what comes before the objects, and returns the CRDs that have to wait. A dropped
// webhook goes first, unless a hook may yet fail and leave the service as it is.
func (r rollout) prepare(ctx context.Context, found change.Findings) ([]inventory.Outcome, error) {
	due, err := changeHooks{r}.preDue(ctx)
	if err != nil {
		return nil, err
	}
	if !due {
		if err := apply.PruneAdmission(ctx, r.on.For(r.Owner), r.record); err != nil {
			return nil, err
		}
		return migration{r}.run(ctx, found)
	}
	r.Notes.ChangeWaits(report.Change{})
	postponed, err := migration{r}.run(ctx, found)
	if err == nil {
		err = changeHooks{r}.runPre(ctx, postponed)
	}
	if err == nil {
		err = apply.PruneAdmission(ctx, r.on.For(r.Owner), r.record)
	}
	return postponed, err
}

func (r rollout) checker() change.Check {
	return change.Check{On: r.on, Owner: r.Owner, Record: r.record, Plan: r.plan.Objects, Exempt: r.Exempt, Allowed: r.allowed()}
}

func (r rollout) allowed() bool {
	return r.Planner.Service.GetAnnotations()[r.Owner.Group.AllowUpgrade()] == "true"
}

// check halts unless the change may go ahead. Only a running service has anything to lose
// from a write that is refused, and only until the change has begun.
func (r rollout) check(ctx context.Context) (change.Findings, error) {
	found, err := r.checker().Run(ctx, running(r.record) && r.record.Changing != r.plan.Digest)
	switch h := report.Explain(err, api.ReasonCheckFailed); {
	case h != nil && (h.Raced || !running(r.record)):
		return found, err
	case h != nil:
		return found, r.block(report.Failing(api.ReasonCheckFailed, "%s cannot be checked: %s", r.subject(), h.Message), nil, nil)
	case r.record.Lost:
		found.Foreign = nil
	case !r.record.Started && len(found.Foreign) > 0:
		// To install around someone else's CRD would start a second controller for their resources.
		r.Notes.Saw(found.Foreign...)
		return found, unready(found.Foreign)
	}
	return found, r.blockFor(found)
}

func (r rollout) blockFor(found change.Findings) error {
	if found.Reason() == "" {
		return nil
	}
	h := report.Waiting(found.Reason(), "%s", found.Message(r.subject(), r.HideNames)).UntilWoken()
	h.Failure = h.Reason == api.ReasonChangeRefused
	return r.block(h, found.Blockers(r.HideNames), found.Wait(r.on.ControlPlane))
}

// blocked is the halt of a change that waits.
type blocked struct{ *report.Halt }

func (b blocked) Unwrap() error { return b.Halt }

// block adds to h what the tenant can do, and notes it for the condition UpgradeBlocked.
func (r rollout) block(h *report.Halt, blockers []api.Blocker, wait func(context.Context) error) error {
	var advice string
	if applied := r.record.Applied.Version; applied != "" && applied != r.plan.Version {
		advice = ". To end the wait, set the version back to " + applied
	}
	if h.Reason == api.ReasonUserResourcesPresent || h.Reason == api.ReasonFieldsWouldBeLost {
		advice += ". To accept the loss, set the annotation " + r.Owner.Group.AllowUpgrade() + "=true"
	}
	h.Message = text.Truncate(h.Message, text.MaxMessage-len(advice)) + advice
	r.Notes.ChangeWaits(report.Change{Reason: h.Reason, Message: h.Message, Blockers: blockers, Wait: wait})
	return blocked{h}
}

func (r rollout) subject() string {
	if r.plan.Version == r.record.Applied.Version {
		return "The change to version " + r.plan.Version
	}
	return "Version " + r.plan.Version
}

// converge applies all objects but the postponed ones, prunes, runs the last hooks, and halts unless the service is ready.
func (r rollout) converge(ctx context.Context, mode apply.Mode, postponed []inventory.Outcome) error {
	r.Notes.ChangeWaits(report.Change{})
	clusters := r.on.For(r.Owner)
	objs := withoutOutcomes(without(r.plan.Objects, r.except), postponed)
	before := slices.Clone(r.record.Entries)
	outcomes, err := apply.Applier{Clusters: clusters, Record: r.record, Plan: r.plan.Objects, Mode: mode}.Apply(ctx, objs)
	if err == nil {
		outcomes = slices.Concat(outcomes, postponed, migration{r}.finish(ctx, before, postponed))
	}
	// The old objects go only once the new ones are all in place.
	whole := err == nil && !slices.ContainsFunc(outcomes, func(o inventory.Outcome) bool { return o.Unapplied })
	if whole {
		var pruned []inventory.Outcome
		pruned, err = apply.Prune(ctx, clusters, r.record, r.lastLook(ctx))
		outcomes = append(outcomes, pruned...)
		whole = err == nil && len(r.except) == 0 && len(inventory.InPhase(pruned, api.ResourceTerminating)) == 0
	}
	var hook *hooks.Wait
	if err == nil {
		hook, err = changeHooks{r}.runPost(ctx, outcomes)
	}
	if hook != nil && err == nil {
		outcomes = slices.Insert(outcomes, 0, hook.Outcome)
	}
	tell(r.Notes, outcomes)
	r.Notes.Ready("Version " + r.plan.Version + " is installed")
	if whole && hook == nil && err == nil {
		err = r.finish(ctx)
	}
	if err := errors.Join(err, r.Records.Save(ctx, r.record)); err != nil {
		return err
	}
	// The tenant's namespace on the platform cluster may go with no warning, and the claims stay.
	if err := r.copyStored(ctx, r.on, outcomes); err != nil {
		return err
	}
	return withRetry(unready(outcomes), hook)
}

// lastLook is the gate before the first object is pruned: applying took time.
func (r rollout) lastLook(ctx context.Context) inventory.Gate {
	look := sync.OnceValue(func() error {
		inUse := r.checker().InUse(ctx)
		if len(inUse.Blockers) == 0 && len(inUse.Failures) > 0 {
			return report.Failing(api.ReasonCheckFailed, "Nothing is pruned while the kinds that go cannot be checked. %s. To go on regardless, set the annotation %s=true",
				inUse.Message(), r.Owner.Group.AllowUpgrade())
		}
		return r.blockFor(change.Findings{InUse: inUse})
	})
	return func(context.Context, inventory.Entry) error { return look() }
}

// finish makes the plan the applied one. The record says so last, so a crash repeats all of it.
func (r rollout) finish(ctx context.Context) error {
	applied, err := changeHooks{r}.applied(ctx)
	if err != nil {
		return err
	}
	ended := r.record.Changing != "" || r.record.Waiting != ""
	for _, e := range r.record.Index() {
		e.Leaving, e.Copied, e.Replicas = false, "", nil
	}
	if ended && r.record.Applied.Digest != "" || r.record.Waiting != "" || len(r.plan.Pending) > 0 {
		if err := r.Stored.Settle(ctx, r.plan.Pending); err != nil {
			return err
		}
	}
	if ended && r.allowed() {
		// With the annotation gone, what has been dropped must not be checked again.
		if err := r.Records.Save(ctx, r.record); err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, r.Owner.Group.AllowUpgrade())
		if err := r.Patch(ctx, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return fmt.Errorf("removing the annotation %s: %w", r.Owner.Group.AllowUpgrade(), err)
		}
	}
	r.record.Finish(applied)
	return nil
}

func without(objs []inventory.Object, waves []inventory.Wave) []inventory.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj inventory.Object) bool { return slices.Contains(waves, obj.Wave) })
}

func withoutOutcomes(objs []inventory.Object, outcomes []inventory.Outcome) []inventory.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj inventory.Object) bool {
		return slices.ContainsFunc(outcomes, func(o inventory.Outcome) bool { return o.ID == obj.ID })
	})
}

// running reports whether the record describes a service that has been installed.
func running(record *inventory.Record) bool { return record.Started && !record.Lost }
