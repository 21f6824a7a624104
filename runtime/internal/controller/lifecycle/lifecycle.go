// Package lifecycle is one reconcile of one service object, from the finalizer to Ready.
//
// Read this file first. It hands installs and upgrades to the package upgrade, and deletions to the
// package teardown. It does I/O only through the interfaces in machine.go, so it is tested as a table.
package lifecycle

import (
	"context"
	"errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
)

// Run reconciles one service object, and says how that ended.
func (m Machine) Run(ctx context.Context, obj Object) status.Outcome {
	rec, err := m.loadRecord(ctx, obj)
	deletion := m.teardown(rec)
	switch {
	case err != nil:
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

// loadRecord adds the finalizer and reads the record, which is nil only if nothing can have been
// installed. The record is created before access is requested, and deleted after access is released.
// A request with no record therefore means that the record was lost.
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
		if predates := m.Traits.MayPredateRecord && obj.State == Deleted; err != nil || !requested && !predates {
			return nil, err
		}
		rec = record.Lost()
	}
	if obj.State != Gone && rec.UID != obj.UID {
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

// requireCluster returns a Stop unless the ControlPlane has a cluster. It first cleans up after a cluster that is gone.
func (m Machine) requireCluster(ctx context.Context, obj Object, rec *record.Record) (*record.Record, error) {
	hasCluster, err := m.Access.HasCluster(ctx)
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

// requireConfig creates the record, which makes the service a dependent of the ProviderConfig. It then waits for the hold on the config.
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
	if !obj.Unmanaged {
		err = m.Installer.Apply(ctx, rec, on).Err
	}
	if !obj.Unmanaged && err == nil {
		err = m.Check.WarnOfUnknownKinds(ctx, on)
	}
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
	// No request may exist without a record; see loadRecord.
	if err := m.Records.Save(ctx, rec); err != nil {
		return on, err
	}
	on.ControlPlane, err = m.Access.ControlPlane(ctx)
	if err == nil && (m.Workload || m.Remover.UsesWorkload(rec)) {
		on.Workload, err = m.Access.Workload(ctx)
	}
	return on, err
}

// renewTokens runs however the reconcile ended, because pods need a token for as long as they run.
// It returns the reconcile's error, or its own if there was none.
func (m Machine) renewTokens(ctx context.Context, obj Object, rec *record.Record, earlier error) error {
	// Once the workloads are deleted, only a post-delete hook has pods.
	if rec == nil || rec.Teardown.Stage.After(record.StageWorkloads) && (rec.Teardown.Stage != record.StageAfterTeardown || !rec.Upgrade.Applied.DeleteHooks) {
		return earlier
	}
	err := m.Tokens.Renew(ctx, rec)
	if err != nil && !errors.Is(err, platform.ErrPending) && (earlier != nil || obj.Unmanaged) {
		m.Notes.Warn("TokenNotRenewed", "The pods' token for the ControlPlane cannot be renewed: "+text.Cause(err))
	}
	if earlier != nil {
		return earlier
	}
	return err
}

// fallbackCause is the cause for an error that is no Stop. While a deleted service still runs, any
// error means that we cannot know whether user resources depend on it.
func fallbackCause(obj Object, rec *record.Record) status.Cause {
	if obj.State == Deleted && (rec == nil || !rec.Teardown.Stage.After(record.StageWorkloads)) {
		return status.CheckFailed
	}
	return status.ReconcileError
}
