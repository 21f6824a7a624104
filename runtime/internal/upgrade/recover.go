package upgrade

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// This file corrects a record that disagrees with the clusters, because it was lost or restored, or the provider crashed.

// FindUnrecorded adds to the inventory the objects that we have applied and that it lacks. It does not save the record.
func (u Upgrader) FindUnrecorded(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	_, err := u.search(ctx, rec, on)
	return err
}

// search is FindUnrecorded, and returns all that it found, whether or not the inventory had it.
func (u Upgrader) search(ctx context.Context, rec *record.Record, on platform.Clusters) ([]objects.Entry, error) {
	found, err := u.Owner.Search(ctx, on)
	index := rec.Inventory.Index()
	// A kept object that no plan names is the tenant's. A kept CRD still guards its resources.
	found = slices.DeleteFunc(found, func(e objects.Entry) bool { return e.Keep && !e.IsCRD() && !e.IsNamespace() && index[e.ID] == nil })
	inUse := map[objects.ID]bool{}
	for _, e := range found {
		inUse[e.NamespaceID()] = true
	}
	found = slices.DeleteFunc(found, func(e objects.Entry) bool {
		return e.IsNamespace() && !inUse[e.ID] && rec.Inventory.State != objects.Lost
	})
	rec.Inventory.Add(found...)
	return found, err
}

// recoverFrom handles an object that was applied from a plan which the record does not know. Nothing says which plan the
// service runs, so reaching the target becomes an upgrade, with its check and its hooks.
func (r *run) recoverFrom(ctx context.Context, unrecorded objects.Entry) error {
	found, err := r.u.search(ctx, r.rec, r.on)
	if err != nil {
		return err
	}
	if err := r.fences.Recover(ctx); err != nil {
		return err
	}
	r.rec.Inventory.DistrustFingerprints()
	r.rec.Inventory.Distrust(append(found, unrecorded)...)
	if state := r.rec.Upgrade; state.Applied.Digest != "" && state.State != record.UpgradeApplying {
		r.u.Notes.WarningEvent("RecordOutdated", unrecorded.String()+" is not as the provider last recorded it, as after a restore from a backup. "+
			"The service is checked and brought to the ordered version")
	}
	r.toUnknownPlan()
	return r.save(ctx)
}

// Rebuild makes the record match the clusters before a teardown. It refills a lost record, or finishes a take-over that has
// started.
func (u Upgrader) Rebuild(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if rec.Inventory.State != objects.Lost {
		return takeOver{u, rec, on}.handOver(ctx, plan.Plan{})
	}
	err := u.FindUnrecorded(ctx, rec, on)
	if on.ControlPlane == nil {
		return err // The record stays lost, because only the workload cluster could be searched.
	}
	if err == nil {
		err = u.addPlan(ctx, rec, on)
	}
	if err == nil {
		err = u.Records.Save(ctx, rec)
	}
	if stop := status.Explain(err, status.CheckFailed); stop != nil && !stop.IsConflict() {
		return status.Failing(status.CheckFailed, "The record of what is installed was lost, and cannot be rebuilt yet: %s", stop.Message)
	}
	return err
}

// addPlan adds what a search cannot tell about objects with no stamp: whether the plan keeps them. A teardown does not
// depend on a plan, so it goes on if there is none.
func (u Upgrader) addPlan(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	hooks, err := u.Stored.DeleteHooks(ctx)
	if err != nil {
		return err
	}
	target, err := u.latest(rec).Make(ctx, on, rec)
	rec.Upgrade.Applied.DeleteHooks = len(hooks)+len(target.DeleteHooks()) > 0
	switch stop := status.Explain(err, status.CheckFailed); {
	case stop == nil:
		return plan.ExplainInvalid(rec.Inventory.Track(target.All()))
	case stop.IsConflict() || !stop.Has(status.NoPlan) && stop.Cause != status.WaitingForConfig:
		return err
	default:
		rec.Inventory.MarkInstalled()
		return nil
	}
}

// Inherit prepares the record of an unfinished teardown for a service object that is not deleted. Call it before the stage is reset.
func Inherit(rec *record.Record) {
	switch stage := rec.Teardown.Stage; {
	case len(rec.Inventory.Entries) == 0 || !stage.After(record.StageWorkloads):
	case stage == record.StageLeft:
		// The service may have been orphaned, or removed but for its data.
		rec.Upgrade = record.Upgrade{}
		rec.Inventory.Uninstalled()
		rec.Inventory.MarkLost()
	default:
		// The pods are gone, so this is a new install, with its hooks and Jobs.
		rec.Upgrade = record.Upgrade{State: record.UpgradeApplying}
		rec.Inventory.Uninstalled()
	}
}
