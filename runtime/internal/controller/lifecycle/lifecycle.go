// Package lifecycle runs one reconcile of one service object, from adding the finalizer to Ready.
//
// Read this file first. It hands installs and upgrades to the package upgrade, and deletions to the package teardown. It
// does I/O only through the interfaces in machine.go, so it is tested with tables.
package lifecycle

import (
	"cmp"
	"context"
	"errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// Run reconciles one service object and returns the outcome for status.
func (m Machine) Run(ctx context.Context, obj Object) status.Outcome {
	rec, err := m.loadRecord(ctx, obj)
	deletion := m.teardown(rec)
	switch {
	case err != nil: // Nothing can be decided without the record.
	case obj.State == Living:
		rec, err = m.serve(ctx, obj, rec)
	default:
		err = deletion.Run(ctx, obj.Request, rec)
	}
	if obj.State == Gone || obj.State == Deleted && err == nil {
		return status.Outcome{Stop: status.Explain(err, status.ReconcileError), Over: true}
	}
	stop := status.Explain(m.renewTokens(ctx, obj, rec, err), fallbackCause(obj, rec))
	outcome := status.Outcome{Stop: stop, Record: rec, Unmanaged: obj.Unmanaged}
	if obj.State == Deleted {
		outcome.Block = deletion.Blocked(ctx, rec, stop)
	}
	return outcome
}

// loadRecord adds the finalizer and reads the record. It returns nil only if nothing can have been installed. The record is
// created before access is requested, and deleted after access is released. An AccessRequest without a record therefore
// means that the record was lost.
func (m Machine) loadRecord(ctx context.Context, obj Object) (*record.Record, error) {
	if obj.State != Gone {
		if err := m.Finalizer.Add(ctx); err != nil {
			return nil, err
		}
	}
	rec, err := m.Records.Load(ctx)
	if err != nil {
		return nil, err
	}
	if rec == nil {
		requested, err := m.Access.HasRequest(ctx)
		mayRunUnrecorded := m.Traits.MayPredateRecord && obj.State == Deleted
		if err != nil || !requested && !mayRunUnrecorded {
			return nil, err
		}
		rec = record.Lost()
	}
	undeleted := obj.State == Living && rec.Teardown.Stage != record.StageServing && !rec.Teardown.Stage.Final()
	if obj.State != Gone && rec.UID != obj.UID || undeleted {
		if obj.State == Living {
			upgrade.Inherit(rec)
		}
		teardown.Reassign(rec, obj.UID)
	}
	return rec, nil
}

// serve reconciles a service object that is not deleted. It returns the record as it is afterwards.
func (m Machine) serve(ctx context.Context, obj Object, rec *record.Record) (*record.Record, error) {
	if obj.InvalidPolicy != nil {
		m.Notes.Warn(api.ReasonInvalidDeletionPolicy, obj.InvalidPolicy.Message)
	}
	if obj.Unmanaged && rec == nil {
		return nil, nil
	}
	rec, err := m.requireCluster(ctx, obj, rec)
	if err == nil && !obj.Unmanaged {
		rec, err = m.requireConfig(ctx, obj, rec)
	}
	if err != nil || rec == nil {
		return rec, err
	}
	return rec, m.install(ctx, obj, rec)
}

// requireCluster returns a Stop unless the ControlPlane has a cluster. If the service's cluster is gone, it cleans up first.
func (m Machine) requireCluster(ctx context.Context, obj Object, rec *record.Record) (*record.Record, error) {
	hasCluster, err := m.Access.HasCluster(ctx)
	if err == nil {
		err = m.teardown(rec).ConfirmCluster(ctx, rec, hasCluster)
	}
	if err != nil {
		return rec, err
	}
	if rec != nil && (!hasCluster || rec.Teardown.Stage.Final()) {
		if err := m.teardown(rec).LeaveLostCluster(ctx, rec); err != nil {
			return rec, err
		}
		rec = nil
	}
	if !hasCluster {
		return nil, status.Waiting(status.WaitingForControlPlane,
			"The ControlPlane %s does not exist, or has no cluster. A service object needs a ControlPlane of the same namespace and name", obj.Key).UntilChange()
	}
	return rec, nil
}

// requireConfig creates the record, which makes the service a dependent of the ProviderConfig. Before the first install, it
// waits until the config has a hold.
func (m Machine) requireConfig(ctx context.Context, obj Object, rec *record.Record) (*record.Record, error) {
	if err := m.Config.Require(); err != nil {
		return rec, err
	}
	if rec == nil {
		if err := m.Config.Admit(ctx); err != nil {
			return nil, err
		}
		rec = &record.Record{UID: obj.UID}
		if err := m.Records.Save(ctx, rec); err != nil {
			return nil, err
		}
	}
	if rec.Inventory.State != objects.NotInstalled {
		return rec, nil
	}
	return rec, m.Config.AwaitHold()
}

// install brings the service to its plan and runs the author's Status. It only observes an unmanaged service.
func (m Machine) install(ctx context.Context, obj Object, rec *record.Record) error {
	on, err := m.connect(ctx, rec)
	if err != nil {
		return err
	}
	// An earlier service object of this name may have left its fence.
	if err := m.Fence.Find(ctx, rec, on); err != nil {
		return err
	}
	if err := m.Fence.Lift(ctx, rec, on); err != nil {
		return err
	}
	if obj.Unmanaged {
		err = m.Fence.LiftUpgradeFences(ctx, rec, on)
	} else {
		err = m.Installer.Apply(ctx, rec, on).Err
	}
	if !obj.Unmanaged && err == nil {
		err = m.Check.WarnOfUnknownKinds(ctx, on)
	}
	// The author's Status runs even after an error, but the earlier error takes precedence.
	if notReady := m.Observer.Observe(ctx, rec, on); !obj.Unmanaged && err == nil {
		err = notReady
	}
	if obj.Preview {
		m.Check.Preview(ctx, rec, on)
	}
	return err
}

// connect gets access to the clusters that the service is on, or should be on.
func (m Machine) connect(ctx context.Context, rec *record.Record) (on platform.Clusters, err error) {
	// No AccessRequest may exist without a record; see loadRecord.
	if err := m.Records.Save(ctx, rec); err != nil {
		return on, err
	}
	on.ControlPlane, err = m.Access.ControlPlane(ctx)
	if err != nil || !m.Workload && !m.Remover.UsesWorkload(rec) {
		return on, err
	}
	if err := m.requireSameWorkloadCluster(ctx, rec); err != nil {
		return on, err
	}
	on.Workload, err = m.Access.Workload(ctx)
	return on, err
}

// requireSameWorkloadCluster returns a Stop rather than let a service with volumes make a new ClusterRequest. The platform could
// assign another cluster, where the service would start with no data.
func (m Machine) requireSameWorkloadCluster(ctx context.Context, rec *record.Record) error {
	if !rec.Inventory.HasVolumesOnWorkload() || rec.Teardown.Stage != record.StageServing {
		return nil
	}
	if requested, err := m.Access.HasWorkloadRequest(ctx); requested || err != nil {
		return err
	}
	return status.Waiting(status.WaitingForAccess, "The requests for the workload cluster, which has the service's volumes, are missing. "+
		"The platform operator has to restore them, or delete the service's record to start again on any cluster")
}

// renewTokens runs even after a failed reconcile, because pods need a token for as long as they run. It returns earlier,
// which is the reconcile's error, or its own error if earlier is nil.
func (m Machine) renewTokens(ctx context.Context, obj Object, rec *record.Record, earlier error) error {
	if rec == nil || !mayHavePods(rec) {
		return earlier
	}
	err := m.requireSameWorkloadCluster(ctx, rec)
	if err == nil {
		err = m.Tokens.Renew(ctx, rec)
	}
	if err != nil && !errors.Is(err, platform.ErrPending) && (earlier != nil || obj.Unmanaged) {
		m.Notes.Warn("TokenNotRenewed", "The pods' token for the ControlPlane cannot be renewed: "+text.Cause(err))
	}
	return cmp.Or(earlier, err)
}

func mayHavePods(rec *record.Record) bool {
	runsPostDeleteHooks := rec.Teardown.Stage == record.StageAfterTeardown && rec.Upgrade.Applied.DeleteHooks
	return !rec.Teardown.Stage.After(record.StageWorkloads) || runsPostDeleteHooks
}

// fallbackCause returns the cause to report for an error that is not a Stop. While a deleted service still has its pods, any
// error means that we cannot know whether user resources depend on it.
func fallbackCause(obj Object, rec *record.Record) status.Cause {
	if obj.State == Deleted && (rec == nil || !rec.Teardown.Stage.After(record.StageWorkloads)) {
		return status.CheckFailed
	}
	return status.ReconcileError
}
