// Package install is the installer for a provider with a Plan: it checks a change, puts
// the plan's objects on record, applies and prunes them, and removes them stage by stage.
package install

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/stored"
)

// Installer installs and removes the service of one service object.
type Installer struct {
	Planner planning.Planner
	Records *inventory.Store
	Stored  stored.Objects
	Owner   inventory.Owner
	// Exempt is what the service makes for itself.
	Exempt []guard.Match
	// HideNames keeps those of user resources out of messages.
	HideNames bool
	// TakeOver is set if tenants need not ask for one.
	TakeOver bool
	// Settle is the time for a write to reach all API servers of a ControlPlane.
	Settle time.Duration
	// Patch patches the service object.
	Patch func(context.Context, client.Patch) error
	Notes *report.Notes
}

// Apply brings the service to its plan, but for the waves in except, and halts unless all
// of that is ready. While it cannot, it keeps the service in repair as it is.
func (i Installer) Apply(ctx context.Context, record *inventory.Record, on access.Clusters, except ...inventory.Wave) error {
	plan, err := i.Planner.Make(ctx, on, record)
	if err == nil {
		err = rollout{i, record, on, plan, except}.run(ctx)
	}
	if running(record) && len(record.Entries) > 0 && record.Handover == nil && waitsForChange(err) {
		return upkeep{i, record, on, except}.run(ctx, err)
	}
	return err
}

// copyStored keeps a copy of the stored objects beside the data on the workload cluster.
func (i Installer) copyStored(ctx context.Context, on access.Clusters, outcomes []inventory.Outcome) error {
	for _, o := range inventory.InPhase(outcomes, api.ResourceReady, api.ResourceProgressing) {
		if o.Location == api.LocationWorkload && !o.Unapplied && (o.IsClaim() || o.IsStatefulSet()) {
			return i.Stored.CopyTo(ctx, on.Workload.Client)
		}
	}
	return nil
}

// Rebuild fills in a lost record from the marks and the plan. With no ControlPlane
// to plan against, it finds the pods, all of which are in one namespace. Where a take-over
// has begun, it makes the marks match the record.
func (i Installer) Rebuild(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	if !record.Lost {
		return i.handOver(ctx, record, on)
	}
	if on.ControlPlane == nil {
		namespace := inventory.NewNamespace(api.LocationWorkload, i.Planner.Tenant.WorkloadNamespace()).Entry
		pods, err := on.For(i.Owner).MarkedPods(ctx, namespace.Name)
		namespace.Keep = slices.ContainsFunc(pods, func(e inventory.Entry) bool { return e.Keep })
		if err == nil {
			record.Add(append([]inventory.Entry{namespace}, pods...)...)
		}
		return err
	}
	plan, err := i.Planner.Make(ctx, on, record)
	if h := report.Explain(err, api.ReasonCheckFailed); h != nil && h.Reason == api.ReasonReferenceMissing {
		i.Planner.References.Lenient = true // Only the names of the objects count, and a tenant's Secret often goes first.
		if guessed, failure := i.Planner.Make(ctx, on, record); failure == nil {
			plan, err = guessed, nil
		}
	}
	if err == nil {
		record.Applied.DeleteHooks = len(deleteHooksOf(plan.All())) > 0
		err = i.announce(ctx, record, on, plan.All())
	}
	if h := report.Explain(err, api.ReasonCheckFailed); h != nil && !h.Raced {
		return report.Failing(api.ReasonCheckFailed, "The record of what is installed was lost, and cannot be rebuilt yet: %s", h.Message)
	}
	return err
}

// Installed reports whether the plan's objects are in the clusters with our mark, whatever the record says.
func (i Installer) Installed(ctx context.Context, record *inventory.Record, on access.Clusters) (bool, error) {
	plan, err := i.Planner.Make(ctx, on, record)
	if err != nil {
		return false, err
	}
	return planning.Installed(ctx, on.For(i.Owner), plan.Objects)
}

// UsesWorkload reports whether anything of the service may be on the workload cluster.
func (i Installer) UsesWorkload(record *inventory.Record) bool {
	return record.OnWorkload() || record.Lost && i.Planner.Workload
}

// announce records objs before any of them is applied.
func (i Installer) announce(ctx context.Context, record *inventory.Record, on access.Clusters, objs []inventory.Object) error {
	if !record.Started || record.Lost {
		// The record replaces a lost one, or adopts an orphaned service.
		marked, err := on.For(i.Owner).MarkedCRDs(ctx)
		if err != nil {
			return err
		}
		record.Add(marked...)
	}
	if err := record.Announce(objs); err != nil {
		return planning.Refuse(err)
	}
	record.Started, record.Lost = true, false
	return i.Records.Save(ctx, record)
}
