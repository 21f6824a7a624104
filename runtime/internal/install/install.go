// Package install is the installer for a provider with a Plan: it puts the plan's
// objects on record, applies and prunes them, and removes them stage by stage.
package install

import (
	"context"
	"errors"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/stored"
	"github.com/spr/spr/runtime/internal/text"
)

// Installer installs and removes the service of one service object.
type Installer struct {
	Planner planning.Planner
	Records *inventory.Store
	Stored  stored.Objects
	Owner   inventory.Owner
	// Exempt is what the service makes for itself.
	Exempt []guard.Match
	Notes  *report.Notes
}

// Apply records the plan, applies it but for the waves in except, prunes, and halts
// unless all of that is ready.
func (i Installer) Apply(ctx context.Context, record *inventory.Record, on access.Clusters, except ...inventory.Wave) error {
	objs, err := i.Planner.Objects(ctx, on)
	if err != nil {
		return err
	}
	clusters := on.For(i.Owner)
	if !record.Started && !record.Lost {
		obstacles, err := clusters.Obstacles(ctx, objs)
		if err != nil {
			return err
		}
		if len(obstacles) > 0 {
			i.Notes.Saw(obstacles...)
			return unready(obstacles)
		}
	}
	if err := i.announce(ctx, record, clusters, objs); err != nil {
		return err
	}

	objs = slices.DeleteFunc(objs, func(obj inventory.Object) bool { return slices.Contains(except, obj.Wave) })
	outcomes, err := clusters.Apply(ctx, record, objs)
	// The old objects go only once the new ones are all in place.
	if err == nil && !slices.ContainsFunc(outcomes, func(o inventory.Outcome) bool { return o.Unapplied }) {
		var pruned []inventory.Outcome
		pruned, err = clusters.Prune(ctx, record)
		i.warnOfRetained(pruned)
		outcomes = append(outcomes, pruned...)
	}
	i.Notes.Saw(outcomes...)
	i.Notes.Ready("Version " + i.Planner.Service.GetServiceSpec().Version + " is installed")
	if err := errors.Join(err, i.Records.Save(ctx, record)); err != nil {
		return err
	}
	// The tenant's namespace on the platform cluster may go with no warning, and the claims stay.
	if err := i.copyStored(ctx, on, outcomes); err != nil {
		return err
	}
	return unready(outcomes)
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
// to plan against, it finds the pods, all of which are in one namespace.
func (i Installer) Rebuild(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	if on.ControlPlane == nil {
		namespace := inventory.NewNamespace(api.LocationWorkload, i.Planner.Tenant.WorkloadNamespace()).Entry
		pods, err := on.For(i.Owner).MarkedPods(ctx, namespace.Name)
		namespace.Keep = slices.ContainsFunc(pods, func(e inventory.Entry) bool { return e.Keep })
		if err == nil {
			record.Add(append([]inventory.Entry{namespace}, pods...)...)
		}
		return err
	}
	objs, err := i.Planner.Objects(ctx, on)
	if err == nil {
		err = i.announce(ctx, record, on.For(i.Owner), objs)
	}
	if h := report.Explain(err, api.ReasonCheckFailed); h != nil && !h.Raced {
		return report.Failing(api.ReasonCheckFailed, "The record of what is installed was lost, and cannot be rebuilt yet: %s", h.Message)
	}
	return err
}

// UsesWorkload reports whether anything of the service may be on the workload cluster.
func (i Installer) UsesWorkload(record *inventory.Record) bool {
	return record.OnWorkload() || record.Lost && i.Planner.Workload
}

// announce records objs before any of them is applied.
func (i Installer) announce(ctx context.Context, record *inventory.Record, clusters inventory.Clusters, objs []inventory.Object) error {
	if !record.Started || record.Lost {
		// The record replaces a lost one, or adopts an orphaned service.
		marked, err := clusters.MarkedCRDs(ctx)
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

func (i Installer) warnOfRetained(pruned []inventory.Outcome) {
	var crds []string
	for _, outcome := range inventory.InPhase(pruned, api.ResourceRetained) {
		if outcome.IsNamespace() {
			i.Notes.Warn("VolumeClaimsKept", "The namespace "+outcome.Name+" stays on the workload cluster, because it "+outcome.Message)
		} else {
			crds = append(crds, outcome.Name)
		}
	}
	if len(crds) > 0 {
		i.Notes.Warn("CRDRetained", "These CRDs are not part of this version; they stay, and their resources still block deletion: "+text.List(crds, 5))
	}
}

// unready returns the halt for the worst of the outcomes, or nil if all is well.
func unready(outcomes []inventory.Outcome) error {
	for _, o := range inventory.InPhase(outcomes, api.ResourceTerminating) {
		if o.IsNamespace() && o.Location == api.LocationControlPlane {
			return report.Failing(api.ReasonNamespaceTerminating, "The namespace %s is being deleted, so the service cannot run, nor finalize the resources in it. "+
				"Remove their finalizers by hand, and the service comes back. The namespace %s", o.Name, text.Truncate(o.Message, 300))
		}
	}
	if failed := inventory.InPhase(outcomes, api.ResourceFailed); len(failed) > 0 {
		return report.Failing(api.ReasonResourcesFailed, "Failed: %s", report.Describe(failed))
	}
	if foreign := inventory.InPhase(outcomes, api.ResourceConflict); len(foreign) > 0 {
		return report.Failing(api.ReasonResourceConflict, "In the way: %s", report.Describe(foreign))
	}
	if pending := inventory.InPhase(outcomes, api.ResourceProgressing, api.ResourceTerminating); len(pending) > 0 {
		return report.Waiting(api.ReasonWaitingForResources, "Waiting for %s", report.Describe(pending))
	}
	return nil
}
