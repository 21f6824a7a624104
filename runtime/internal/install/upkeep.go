package install

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/apply"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
)

// upkeep is one pass that keeps a service as it is, while it cannot be brought to its plan.
type upkeep struct {
	Installer
	record *inventory.Record
	on     access.Clusters
	except []inventory.Wave
}

// waitsForChange reports whether err leaves a service with a plan that cannot be made or applied.
func waitsForChange(err error) bool {
	h := report.Explain(err, api.ReasonReconcileError)
	return h != nil && !h.Raced && (errors.As(err, new(blocked)) || errors.As(err, new(stalled)) || planning.Unmade(h))
}

// run repairs the service, and returns cause.
func (u upkeep) run(ctx context.Context, cause error) error {
	h := *report.Explain(cause, api.ReasonPlanFailed)
	if !errors.As(cause, new(blocked)) {
		u.Notes.ChangeWaits(report.Change{})
	}
	trouble := report.Explain(u.repair(ctx, planning.Unmade(&h)), api.ReasonReconcileError)
	h.Repaired = true
	if trouble == nil {
		return &h
	}
	if trouble.Failure && !trouble.Raced && h.Reason != api.ReasonCheckFailed {
		u.Notes.Warn("NotRepaired", "The service cannot be kept in repair: "+trouble.Message)
	}
	return h.RetrySoon()
}

func (u upkeep) repair(ctx context.Context, planFailed bool) error {
	if u.record.Waiting == "" {
		u.record.Waiting = string(uuid.NewUUID())
		if err := u.Records.Save(ctx, u.record); err != nil {
			return err
		}
	}
	applier := apply.Applier{Clusters: u.on.For(u.Owner), Record: u.record, Mode: apply.Repair}
	// After a change that was applied in part, no plan describes the service.
	if u.record.Changing == "" || u.record.Intact {
		applier.Plan = u.Planner.Again(ctx, u.on, u.record, planFailed)
	}
	if u.record.Changing != "" {
		applier.Plan = without(applier.Plan, []inventory.Wave{inventory.WaveCRD}) // Only a check may take them back.
	}
	var lacking []inventory.Outcome
	entries := u.record.Index()
	if applier.Plan == nil || slices.ContainsFunc(applier.Plan, func(obj inventory.Object) bool { return entries[obj.ID] == nil }) {
		copies, err := u.Stored.Copy(ctx, u.record.Waiting, func() ([]client.Object, error) { return apply.Copy(ctx, applier.Clusters, u.record) })
		if err != nil {
			return err
		}
		applier.Mode = apply.RepairFromCopy
		applier.Plan, lacking = apply.Copies(u.record, copies)
	}
	outcomes, err := applier.Apply(ctx, without(applier.Plan, u.except))
	if len(u.except) == 0 {
		outcomes = append(outcomes, lacking...)
	}
	tell(u.Notes, outcomes)
	if err := errors.Join(err, u.Records.Save(ctx, u.record)); err != nil {
		return err
	}
	return unready(outcomes)
}
