// Package teardown removes one service once no user resource depends on it. It needs neither the ProviderConfig nor the
// plan.
//
// Read this file first. [Machine.Run] is the whole deletion. It chooses an exit from the table in exits.go, and an exit that
// removes the service runs the table of stages below. Both files do I/O only through the interfaces in machine.go.
package teardown

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Run takes a deletion as far as it can without waiting. It returns nil once the record and the finalizer are gone.
// rec is nil if nothing can have been installed.
func (m Machine) Run(ctx context.Context, req Request, rec *record.Record) error {
	if rec == nil || !rec.Teardown.Stage.Final() {
		chosen, err := m.chooseExit(ctx, req, rec)
		if err != nil {
			return err
		}
		if err := m.takeExit(ctx, chosen, req, rec); err != nil {
			return err
		}
	}
	if err := m.releaseAccess(ctx, rec); err != nil {
		return err
	}
	if req.Abandoned {
		return m.Records.Delete(ctx)
	}
	// The record is deleted first, so that it cannot outlast the service object. A migrated provider deletes it last,
	// because such a provider takes a finalizer without a record for a running service.
	first, last := m.Records.Delete, m.Finalizer.Remove
	if m.Traits.MayPredateRecord {
		first, last = last, first
	}
	if err := first(ctx); err != nil {
		return err
	}
	return last(ctx)
}

// takeExit carries out the exit's row of the table, and then records that only access is left to release.
func (m Machine) takeExit(ctx context.Context, chosen choice, req Request, rec *record.Record) (err error) {
	row := exits[chosen.exit]
	var on platform.Clusters
	if row.controlPlane == removed || row.controlPlane == removedUnchecked {
		on, err = m.removeService(ctx, row, req, rec)
	} else {
		on, err = m.leaveControlPlane(ctx, row, chosen, rec)
	}
	if err != nil {
		return err
	}
	if chosen.unreachable != nil {
		row.event.message += ": " + text.Cause(chosen.unreachable)
	}
	if row.event.warning {
		m.Notes.WarningEvent(row.event.reason, row.event.message)
	} else if row.event != (event{}) {
		m.Notes.Event(row.event.reason, row.event.message)
	}
	if rec == nil {
		return nil
	}
	needsStored, err := m.Remover.ReportLeftovers(ctx, rec, on)
	if err != nil {
		return err
	}
	rec.Teardown.Stage = record.StageDone
	if needsStored || row.controlPlane == untouched && chosen.hasCluster {
		rec.Teardown.Stage = record.StageLeft
	}
	err = m.Records.Save(ctx, rec)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // A terminating namespace accepts no record, and no new request either.
	}
	return err
}

// stages is the order of a teardown. Each stage is recorded before it runs, and runs on every reconcile until it returns nil.
var stages = []struct {
	name record.Stage
	run  func(run, context.Context) error
	// whileWaiting says how much of the service is repaired while the stage waits.
	whileWaiting repair
}{
	{record.StageServing, run.waitUntilUnused, repairAll},
	{record.StageBeforeTeardown, run.runFirstHooks, repairAll},
	{record.StageOwnResources, run.removeOwnResources, repairExceptOwnResources},
	{record.StageFence, run.raiseFence, repairExceptOwnResources},
	{record.StageTeardown, run.removeWebhooks, noRepair},
	{record.StageWorkloads, run.removeWorkloads, noRepair},
	{record.StageRemainder, run.removeRemainder, noRepair},
	{record.StageAfterTeardown, run.runLastHooks, noRepair},
}

// run is one reconcile of an exit that removes the service from the ControlPlane. Of its fields, only the record changes.
type run struct {
	Machine
	row exitRow
	req Request
	rec *record.Record
	on  platform.Clusters
}

// removeService runs the stages, and returns the clusters from which it has removed the service.
func (m Machine) removeService(ctx context.Context, row exitRow, req Request, rec *record.Record) (platform.Clusters, error) {
	on, err := m.Connect(ctx, rec)
	switch {
	case errors.Is(err, platform.ErrPending) && row.controlPlane == removed:
		err = status.Waiting(status.CheckFailed, "Cannot check for user resources without access: %s", err)
	case err != nil:
	case rec.Inventory.State == objects.Lost:
		rec.Teardown.Attempt = uuid.NewUUID() // Any earlier attempt was lost with the record.
		err = m.Rebuild(ctx, rec, on)
	case rec.TakeOver.InProgress() && row.controlPlane == removed:
		err = m.Rebuild(ctx, rec, on) // A service that is only half ours cannot be removed safely.
	default:
		err = m.searchOnce(ctx, rec, on)
	}
	if err != nil {
		return on, err
	}
	return on, run{m, row, req, rec, on}.runStages(ctx)
}

// searchOnce finds the objects that the record lacks, because it may have been restored from a backup. A deletion can
// wait for weeks, so the search is repeated only when the inventory lists other objects, and after a restart.
func (m Machine) searchOnce(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if rec.Teardown.Stage.After(record.StageFence) || m.Memory.searched == rec.Inventory.Checksum() {
		return nil
	}
	if err := m.FindUnrecorded(ctx, rec, on); err != nil {
		return err
	}
	m.Memory.searched = rec.Inventory.Checksum()
	return nil
}

// runStages resumes at the recorded stage. waiting.go has the responses to a stage that cannot finish.
func (r run) runStages(ctx context.Context) error {
	state := &r.rec.Teardown
	switch {
	case r.row.controlPlane == removedUnchecked:
		state.Forced = true
		if record.StageTeardown.After(state.Stage) {
			state.Stage = record.StageTeardown
		}
	case state.Forced:
		restart(state) // The policy force was removed, so the stages that it skipped must run after all.
	case state.Stage.After(record.StageFence) && record.StageAfterTeardown.After(state.Stage):
		// The stage may delete nothing in this reconcile, but the fence must still be restored if someone removed it.
		if err := r.holdFence(ctx); err != nil {
			return err
		}
	}
	for _, stage := range stages {
		if state.Stage.After(stage.name) {
			continue
		}
		state.Stage = stage.name
		if err := r.Records.Save(ctx, r.rec); err != nil {
			return err
		}
		switch err := stage.run(r, ctx); {
		case err == nil:
		case responseTo(err) == startOver:
			return r.startOver(ctx, status.Explain(err, status.CheckFailed))
		case responseTo(err) == leaveAlone:
			return err
		default:
			return r.repairWhileWaiting(ctx, err, stage.whileWaiting)
		}
	}
	return nil
}

func (r run) waitUntilUnused(ctx context.Context) error {
	if err := r.checkWithAuthor(ctx); err != nil {
		return err
	}
	return r.Fence.Lift(ctx, r.rec, r.on) // An earlier attempt may have left one.
}

// runFirstHooks checks for user resources again after the hooks, which may have created some. A pre-delete Helm hook may
// destroy user resources, so the check also runs before each Helm hook starts.
func (r run) runFirstHooks(ctx context.Context) error {
	if !r.hasHook(r.row, BeforeTeardown) && !r.rec.Upgrade.Applied.DeleteHooks {
		return nil
	}
	if helmHookStarted := r.rec.Teardown.DeleteHooks.Attempt.Key != ""; !helmHookStarted {
		if err := r.runHook(ctx, r.row, BeforeTeardown, r.rec, r.on); err != nil {
			return err
		}
	}
	err := r.Remover.RunHooks(ctx, r.rec, r.on, objects.PreDelete, func(ctx context.Context, _ objects.Entry) error { return r.checkWithAuthor(ctx) })
	if stop := status.Explain(err, status.HookPending); stop != nil && !stop.IsFailure() && responseTo(err) != startOver {
		return interruption{leaveAlone, stop} // A repair could undo the hook's work, such as stopping the pods.
	} else if err != nil {
		return err
	}
	return r.check(ctx)
}

// removeOwnResources checks again, because the deletion may have paused here since the last check.
func (r run) removeOwnResources(ctx context.Context) error { return r.remove(ctx, once(ctx, r.check)) }

func (r run) raiseFence(ctx context.Context) error {
	if err := r.holdFence(ctx); err != nil {
		return err
	}
	return r.checkWithAuthor(ctx)
}

func (r run) removeWebhooks(ctx context.Context) error {
	if r.hasHook(r.row, Teardown) {
		if err := r.checkBehindFence(ctx); err != nil {
			return err
		}
		if err := r.Hooks.Run(ctx, Teardown, r.rec, r.on); err != nil {
			return err
		}
	}
	return r.remove(ctx, once(ctx, r.checkBehindFence))
}

func (r run) removeWorkloads(ctx context.Context) error {
	return r.remove(ctx, once(ctx, r.checkBehindFence))
}

// removeRemainder cannot be undone. A user resource that appears now keeps its CRD, but does not bring the service back.
func (r run) removeRemainder(ctx context.Context) error {
	// Every delete needs the fence. A CRD also needs a fresh check of the fence, and is spared without one. The permit
	// then checks its resources.
	fenced := once(ctx, r.holdFence)
	stillFenced := shared(func() error {
		err := r.holdFence(ctx)
		if err == nil && (r.rec.Teardown.Forced || r.rec.Teardown.Fence.Unavailable()) {
			return objects.ErrSkipObject
		}
		return err
	})
	return r.remove(ctx, func(ctx context.Context, e objects.Entry) error {
		if e.Wave != objects.WaveCRD {
			return fenced(ctx, e)
		}
		return stillFenced()
	})
}

func (r run) runLastHooks(ctx context.Context) error {
	if err := r.Remover.RunHooks(ctx, r.rec, r.on, objects.PostDelete, nil); err != nil {
		return err
	}
	if err := r.runHook(ctx, r.row, AfterTeardown, r.rec, r.on); err != nil {
		return err
	}
	return r.liftAllFences(ctx, r.rec, r.on)
}

func (m Machine) liftAllFences(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	return errors.Join(m.Fence.Lift(ctx, rec, on), m.Fence.LiftUpgradeFences(ctx, rec, on))
}

func (r run) remove(ctx context.Context, gate objects.Gate) error {
	return r.Remover.Remove(ctx, r.rec, r.on, Part{Stage: r.rec.Teardown.Stage, Gate: gate})
}

// releaseAccess deletes our requests on the platform cluster, and the stored objects unless something that stays needs them.
func (m Machine) releaseAccess(ctx context.Context, rec *record.Record) error {
	if rec == nil {
		return nil
	}
	unrevoked, err := m.Access.Release(ctx)
	if errors.Is(err, platform.ErrPending) {
		// No watch triggers a reconcile for a service object that is gone, so this wait polls.
		return status.Waiting(status.ReleasingAccess, "Done with the ControlPlane, and %s", err).RetryAfter(2 * time.Second)
	}
	if len(unrevoked) > 0 {
		m.Notes.WarningEvent("AccessNotRevoked", "The platform has not finalized these requests, and the ControlPlane cannot be deleted until it does: "+text.List(unrevoked, 3))
	}
	if err == nil && rec.Teardown.Stage == record.StageDone {
		return m.Remover.DeleteStored(ctx)
	}
	return err
}
