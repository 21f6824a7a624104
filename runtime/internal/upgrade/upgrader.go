package upgrade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
)

// Upgrader installs and upgrades the service of one service object.
type Upgrader struct {
	// Planner is for the current spec and the latest config. choose.go says when another is used.
	Planner plan.Planner
	Ticket  *rollout.Ticket
	Records *record.Store
	Stored  record.StoredObjects
	Owner   objects.Owner
	// Scope is what the author guards in addition to the CRDs in the inventory, and what the author exempts.
	Scope guard.Scope
	// HideNames keeps the names of user resources out of messages.
	HideNames bool
	// TakeOver is set if tenants need not ask for a take-over.
	TakeOver bool
	// Settle is how long a write takes to reach all API servers of a ControlPlane.
	Settle time.Duration
	Patch  func(context.Context, client.Patch) error
	Notes  *status.Notes
}

// TakesOver reports whether objects that another tool has installed should become ours.
func (u Upgrader) TakesOver() bool {
	value, annotated := u.Planner.Service.GetAnnotations()[u.Owner.Group.TakeOver()]
	return value == "true" || value == api.TakeOverForce || !annotated && u.TakeOver
}

// Installed reports whether the plan's objects exist with our owner annotation, whatever the record says.
func (u Upgrader) Installed(ctx context.Context, rec *record.Record, on platform.Clusters) (bool, error) {
	target, err := u.latest(rec).Make(ctx, on, rec)
	if err != nil {
		return false, err
	}
	return plan.Installed(ctx, u.Owner.In(on), target.Objects)
}

func (u Upgrader) latest(rec *record.Record) plan.Planner {
	return u.Planner.Latest(rec, u.Ticket.Revision)
}

// ranBefore reports whether the service was running before any plan was recorded. That decides between
// install hooks and upgrade hooks, so the clusters are asked only for a plan with hooks or stored results.
func (u Upgrader) ranBefore(ctx context.Context, rec *record.Record, on platform.Clusters, target plan.Plan) (bool, error) {
	if rec.Inventory.State == objects.Lost && len(target.Hooks)+len(target.Pending) > 0 {
		return plan.Installed(ctx, u.Owner.In(on), target.Objects)
	}
	return rec.RunsUnrecordedPlan(), nil
}

// track lists the target's objects in the inventory. It does not save the record.
func (u Upgrader) track(ctx context.Context, rec *record.Record, on platform.Clusters, target plan.Plan) error {
	if rec.Inventory.State == objects.NotInstalled {
		// An earlier service object may have left CRDs that the plan has since dropped.
		owned, err := u.Owner.In(on).SearchCRDs(ctx)
		if err != nil {
			return err
		}
		rec.Inventory.Add(owned...)
	}
	return plan.ExplainInvalid(rec.Inventory.Track(target.All()))
}

func (u Upgrader) applier(rec *record.Record, on platform.Clusters, permit objects.Permit, objs []objects.Object, mode apply.Mode) apply.Applier {
	return apply.Applier{
		Clusters: u.Owner.In(on), Permit: permit, Inventory: &rec.Inventory, TakenOver: rec.TakeOver.EverFinished(), Plan: objs, Mode: mode,
		CheckStamps: true, HideOutput: u.Planner.References.ReadsSecrets(),
	}
}

func (u Upgrader) annotation(key string) string { return u.Planner.Service.GetAnnotations()[key] }

func (u Upgrader) removeAllowUpgrade(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, u.Owner.Group.AllowUpgrade())
	if err := u.Patch(ctx, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("removing the annotation %s: %w", u.Owner.Group.AllowUpgrade(), err)
	}
	return nil
}

func withoutWaves(objs []objects.Object, waves ...objects.Wave) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool { return slices.Contains(waves, obj.Wave) })
}

func withoutObjects(objs []objects.Object, unwanted []objects.Outcome) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return slices.ContainsFunc(unwanted, func(o objects.Outcome) bool { return o.ID == obj.ID })
	})
}

func withoutCRDs(objs []objects.Object, changes []crds.Change) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return slices.ContainsFunc(changes, func(change crds.Change) bool { return objects.CRD(change.Live.Name) == obj.ID })
	})
}
