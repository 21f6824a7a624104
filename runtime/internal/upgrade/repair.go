package upgrade

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// repair applies the last applied plan again. If Plan can no longer produce it, repair applies a copy of the live objects
// that was taken when the upgrade was first held.
func (r *run) repair(ctx context.Context, heldBy Verdict) error {
	u, rec, on, except := r.u, r.rec, r.on, r.except
	if rec.Upgrade.HoldID == "" {
		rec.Upgrade.HoldID = string(uuid.NewUUID())
		if err := u.Records.Save(ctx, rec); err != nil {
			return err
		}
	}
	applier := u.applier(rec, on, u.repairPermit(rec, on, r.fences), nil, apply.Repair)
	applied, err := r.appliedPlan(ctx, heldBy)
	if err != nil {
		return err
	}
	switch rec.Upgrade.State {
	case record.UpgradeIdle:
		applier.Plan = applied.Objects
	case record.UpgradePreparing:
		// The CRDs may be the new ones already, and only a checked upgrade may revert them.
		applier.Plan = withoutWaves(applied.Objects, objects.WaveCRD)
	case record.UpgradeApplying:
		// No plan describes a service that is partly upgraded.
	}
	var missing []objects.Outcome
	entries := rec.Inventory.Index()
	if applier.Plan == nil || slices.ContainsFunc(applier.Plan, func(obj objects.Object) bool { return entries[obj.ID] == nil }) {
		copies, err := u.copyOfLiveObjects(ctx, rec, on)
		if err != nil {
			return err
		}
		applier.Mode = apply.RepairFromCopy
		applier.Plan, missing = apply.Copies(&rec.Inventory, copies)
		// A renewed object is no longer what the applied plan has.
		rec.Inventory.Distrust(applied.Renew(ctx, applier.Plan)...)
	}
	results, err := applier.Apply(ctx, withoutWaves(applier.Plan, except...))
	if len(except) == 0 {
		results = append(results, missing...)
	}
	noteResults(u.Notes, results)
	if err := errors.Join(err, u.Records.Save(ctx, rec)); err != nil {
		return err
	}
	if stop := notReady(results); stop != nil {
		return stop
	}
	if (heldBy == Blocked || r.tenantsVerdict == Blocked) && slices.ContainsFunc(results, func(o objects.Outcome) bool { return o.Repaired != "" }) {
		return status.Waiting(status.Retrying, "The drift that was repaired may be what blocked the upgrade")
	}
	return nil
}

func (r *run) appliedPlan(ctx context.Context, heldBy Verdict) (plan.Reproduction, error) {
	if r.target.Digest != "" && !r.upgrading() {
		return plan.Reproduction{Objects: r.target.Objects}, nil
	}
	return r.latest.MakeApplied(ctx, r.on, r.rec, heldBy == NoPlan)
}

// copyOfLiveObjects reads and stores the live objects once for each HoldID.
func (u Upgrader) copyOfLiveObjects(ctx context.Context, rec *record.Record, on platform.Clusters) ([]client.Object, error) {
	slot, err := u.Stored.FindCopy(ctx, rec.Upgrade.HoldID)
	if err != nil || slot.Objects != nil {
		return slot.Objects, err
	}
	copies, err := apply.Copy(ctx, u.Owner.In(on), &rec.Inventory)
	if err != nil {
		return nil, err
	}
	return slot.Store(ctx, copies)
}
