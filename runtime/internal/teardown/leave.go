package teardown

import (
	"context"
	"errors"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// LeaveLostCluster cleans up after a ControlPlane whose cluster is gone although the service object is not deleted.
// Our requests would otherwise keep the tenant's namespace from being deleted. It ends by deleting the record.
func (m Machine) LeaveLostCluster(ctx context.Context, rec *record.Record) error {
	if !rec.Teardown.Stage.Final() {
		if err := m.takeExit(ctx, choice{exit: clusterLost}, Request{}, rec); err != nil {
			return err
		}
	}
	if err := m.releaseAccess(ctx, rec); err != nil {
		return err
	}
	return m.Records.Delete(ctx)
}

// leaveControlPlane takes an exit that removes nothing from the ControlPlane except a fence.
// It returns the clusters from which it has removed the service. rec may be nil.
func (m Machine) leaveControlPlane(ctx context.Context, row exitRow, chosen choice, rec *record.Record) (on platform.Clusters, err error) {
	fenced, unreachable := chosen.hasCluster && rec != nil && rec.Teardown.Fence.MayExist(), chosen.unreachable
	if fenced && unreachable == nil {
		unreachable, err = m.tryControlPlane(ctx, rec, func(ctx context.Context) error { return m.liftFence(ctx, rec) })
		if err != nil {
			return on, err
		}
	}
	if row.workload != empty && rec != nil && m.Remover.UsesWorkload(rec) {
		on.Workload, err = m.Access.Workload(ctx)
		if errors.Is(err, platform.ErrAccessClosed) {
			m.Notes.WarningEvent("WorkloadLeft", "The pods cannot be removed: "+err.Error())
		} else if err != nil {
			return on, err
		}
	}
	if err := m.runHook(ctx, row, Teardown, rec, on); err != nil {
		return on, err
	}
	if on.Workload != nil {
		if err := m.clearWorkloadCluster(ctx, row, rec, on); err != nil {
			return on, err
		}
	}
	if err := m.runHook(ctx, row, AfterTeardown, rec, on); err != nil {
		return on, err
	}
	if fenced && unreachable != nil {
		m.Notes.WarningEvent("FenceLeft", "A fence may still refuse new resources in the ControlPlane. Remove it there with: "+
			"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy "+m.Fence.Name())
	}
	return on, nil
}

func (m Machine) liftFence(ctx context.Context, rec *record.Record) error {
	if err := m.Access.Reach(ctx); err != nil {
		return err
	}
	controlPlane, err := m.Access.ControlPlane(ctx)
	if err != nil {
		return err
	}
	return m.Fence.Lift(ctx, rec, platform.Clusters{ControlPlane: controlPlane})
}

func (m Machine) clearWorkloadCluster(ctx context.Context, row exitRow, rec *record.Record, on platform.Clusters) error {
	if rec.Inventory.State == objects.Lost {
		if err := m.Rebuild(ctx, rec, on); err != nil {
			return err
		}
	}
	for _, stage := range []record.Stage{record.StageWorkloads, record.StageRemainder} {
		if err := m.Remover.Remove(ctx, rec, on, Part{Stage: stage, SpareClaims: row.workload == podsRemoved}); err != nil {
			return err
		}
	}
	return nil
}
