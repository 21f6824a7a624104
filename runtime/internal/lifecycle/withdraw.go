package lifecycle

import (
	"context"
	"errors"

	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
)

// withdrawal is one pass of an exit that leaves the ControlPlane as it is, but for a fence.
type withdrawal struct {
	Machine
	row row
	// record may be nil.
	record *inventory.Record
}

// run returns the clusters that it has cleaned.
func (w withdrawal) run(ctx context.Context, found way) (on access.Clusters, err error) {
	fenced, obstacle := found.hasCluster && w.record != nil && w.record.Fence, found.cause
	if fenced && obstacle == nil {
		obstacle, err = w.try(ctx, w.record, w.liftFence)
		if err != nil {
			return on, err
		}
	}
	on.Workload, err = w.enterWorkload(ctx)
	if err != nil {
		return on, err
	}
	if err := w.runHook(ctx, w.row, Teardown, w.record, on); err != nil {
		return on, err
	}
	if err := w.clearWorkload(ctx, on); err != nil {
		return on, err
	}
	if err := w.runHook(ctx, w.row, AfterTeardown, w.record, on); err != nil {
		return on, err
	}
	if fenced && obstacle != nil {
		w.Notes.WarningEvent("FenceLeft", "A fence may still refuse new resources in the ControlPlane. Remove it there with: "+
			"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy "+w.Fence.Name())
	}
	return on, nil
}

func (w withdrawal) liftFence(ctx context.Context) error {
	if err := w.Access.Reach(ctx); err != nil {
		return err
	}
	controlPlane, err := w.Access.ControlPlane(ctx)
	if err != nil {
		return err
	}
	return w.Fence.Lift(ctx, w.record, access.Clusters{ControlPlane: controlPlane})
}

// enterWorkload returns nil if there is nothing to do on that cluster, or no way in.
func (w withdrawal) enterWorkload(ctx context.Context) (*access.Cluster, error) {
	if w.row.workload == empty || w.record == nil || !w.Installer.UsesWorkload(w.record) {
		return nil, nil
	}
	cluster, err := w.Access.Workload(ctx)
	if errors.Is(err, access.ErrClosed) {
		w.Notes.WarningEvent("WorkloadLeft", "The pods cannot be removed: "+err.Error())
		return nil, nil
	}
	return cluster, err
}

func (w withdrawal) clearWorkload(ctx context.Context, on access.Clusters) error {
	if on.Workload == nil {
		return nil
	}
	if w.record.Lost {
		if err := w.Installer.Rebuild(ctx, w.record, on); err != nil {
			return err
		}
	}
	for _, stage := range []inventory.Stage{inventory.StageWorkloads, inventory.StageRemainder} {
		if err := w.Installer.Remove(ctx, w.record, on, inventory.Removal{Stage: stage, SpareClaims: w.row.workload == podsGo}); err != nil {
			return err
		}
	}
	return nil
}
