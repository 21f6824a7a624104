package lifecycle

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// stages are those of a teardown. Each is put on record before it runs, and runs on
// every pass until it returns nil. None needs the config or the plan.
var stages = []struct {
	name inventory.Stage
	run  func(teardown, context.Context) error
	// meanwhile is what becomes of the service while the stage waits.
	meanwhile upkeep
}{
	{inventory.StageServing, teardown.awaitClearance, repairAll},
	{inventory.StageBeforeTeardown, teardown.prepare, repairAll},
	{inventory.StageOwnResources, teardown.removeOwnResources, repairButOwnResources},
	{inventory.StageFence, teardown.fenceOff, repairButOwnResources},
	{inventory.StageTeardown, teardown.disconnect, noRepair},
	{inventory.StageWorkloads, teardown.removeWorkloads, noRepair},
	{inventory.StageRemainder, teardown.removeRemainder, noRepair},
	{inventory.StageAfterTeardown, teardown.conclude, noRepair},
}

type upkeep int

const (
	noRepair upkeep = iota
	repairButOwnResources
	repairAll
)

// teardown is one pass of an exit that enters the ControlPlane. Of its fields, only the
// record changes.
type teardown struct {
	Machine
	row    row
	obj    Object
	record *inventory.Record
	on     access.Clusters
}

// notClear is the error of a check that takes the deletion back to its start.
type notClear struct{ *report.Halt }

func (e notClear) Unwrap() error { return e.Halt }

// undisturbed is the wait for a hook that a repair could undo, such as one that stops the pods.
type undisturbed struct{ *report.Halt }

func (e undisturbed) Unwrap() error { return e.Halt }

// tearDown returns the clusters that it has cleaned.
func tearDown(ctx context.Context, m Machine, r row, obj Object, record *inventory.Record) (access.Clusters, error) {
	on, err := m.connect(ctx, record)
	if errors.Is(err, platform.ErrPending) && r.controlPlane == removed {
		return on, report.Waiting(api.ReasonCheckFailed, "Cannot check for user resources without access: %s", err)
	}
	if err == nil && record.Lost {
		record.Attempt = uuid.NewUUID() // Any earlier one was lost with it.
		err = m.Installer.Rebuild(ctx, record, on)
	} else if err == nil && record.Handover != nil && r.controlPlane == removed {
		err = m.Installer.Rebuild(ctx, record, on) // Half of a service cannot be removed safely.
	}
	if err != nil {
		return on, err
	}
	return on, teardown{m, r, obj, record, on}.run(ctx)
}

// run goes through the stages, from the one on record.
func (t teardown) run(ctx context.Context) error {
	switch {
	case t.row.controlPlane == removedUnchecked:
		t.record.Forced = true
		if inventory.StageTeardown.After(t.record.Stage) {
			t.record.Stage = inventory.StageTeardown
		}
	case t.record.Forced:
		t.record.Restart() // Force was withdrawn, so what it skipped is due after all.
	case t.record.Stage.After(inventory.StageFence) && inventory.StageAfterTeardown.After(t.record.Stage):
		// A pass that only waits keeps the fence up too.
		if err := t.holdFence(ctx); err != nil {
			return err
		}
	}
	for _, stage := range stages {
		if t.record.Stage.After(stage.name) {
			continue
		}
		t.record.Stage = stage.name
		if err := t.Records.Save(ctx, t.record); err != nil {
			return err
		}
		err := stage.run(t, ctx)
		if errors.As(err, new(notClear)) {
			return t.retreat(ctx, report.Explain(err, api.ReasonCheckFailed))
		} else if err != nil {
			return t.keepServing(ctx, err, stage.meanwhile)
		}
	}
	return nil
}

func (t teardown) awaitClearance(ctx context.Context) error {
	if err := t.checkAndAsk(ctx); err != nil {
		return err
	}
	return t.Fence.Lift(ctx, t.record, t.on) // One may be left from an earlier attempt.
}

// prepare checks after the hooks, which may make and delete user resources. The service's own
// may destroy them, so none of those starts on an old check.
func (t teardown) prepare(ctx context.Context) error {
	if !t.hasHook(t.row, BeforeTeardown) && !t.record.Applied.DeleteHooks {
		return nil
	}
	if t.record.DeleteHooks.Attempt.Key == "" {
		if err := t.runHook(ctx, t.row, BeforeTeardown, t.record, t.on); err != nil {
			return err
		}
	}
	err := t.Installer.RunHooks(ctx, t.record, t.on, inventory.PreDelete, func(ctx context.Context, _ inventory.Entry) error { return t.checkAndAsk(ctx) })
	if h := report.Explain(err, api.ReasonHookPending); h != nil && !h.Failure && !errors.As(err, new(notClear)) {
		return undisturbed{h}
	} else if err != nil {
		return err
	}
	return t.check(ctx)
}

// removeOwnResources checks again: a deletion that paused here must not act on its old check.
func (t teardown) removeOwnResources(ctx context.Context) error {
	return t.remove(ctx, once(ctx, t.check))
}

func (t teardown) fenceOff(ctx context.Context) error {
	if err := t.holdFence(ctx); err != nil {
		return err
	}
	return t.checkAndAsk(ctx)
}

func (t teardown) disconnect(ctx context.Context) error {
	if t.hasHook(t.row, Teardown) {
		if err := t.checkBehindFence(ctx); err != nil {
			return err
		}
		if err := t.Hooks.Run(ctx, Teardown, t.record, t.on); err != nil {
			return err
		}
	}
	return t.remove(ctx, once(ctx, t.checkBehindFence))
}

func (t teardown) removeWorkloads(ctx context.Context) error {
	return t.remove(ctx, once(ctx, t.checkBehindFence))
}

// removeRemainder is past the point of no return: a user resource that turns up
// now keeps its CRD, but does not bring the service back.
func (t teardown) removeRemainder(ctx context.Context) error {
	fenced := once(ctx, t.holdFence)
	stillFenced := shared(func() error {
		err := t.holdFence(ctx)
		if err == nil && (t.record.Forced || t.record.Unfenced) {
			return inventory.ErrSpare
		}
		return err
	})
	return t.remove(ctx, func(ctx context.Context, e inventory.Entry) error {
		if e.Wave != inventory.WaveCRD {
			return fenced(ctx, e)
		}
		if err := stillFenced(); err != nil {
			return err
		}
		return t.Check.LastLook(ctx, t.record, t.on, e)
	})
}

func (t teardown) conclude(ctx context.Context) error {
	if err := t.Installer.RunHooks(ctx, t.record, t.on, inventory.PostDelete, nil); err != nil {
		return err
	}
	if err := t.runHook(ctx, t.row, AfterTeardown, t.record, t.on); err != nil {
		return err
	}
	return t.Fence.Lift(ctx, t.record, t.on)
}

func (t teardown) remove(ctx context.Context, gate inventory.Gate) error {
	return t.Installer.Remove(ctx, t.record, t.on, inventory.Removal{Stage: t.record.Stage, Gate: gate})
}

// once is a gate that runs step before the first delete. A pass that only waits
// thus makes no check, which the stopping service might be needed for.
func once(ctx context.Context, step func(context.Context) error) inventory.Gate {
	result := sync.OnceValue(func() error { return step(ctx) })
	return func(context.Context, inventory.Entry) error { return result() }
}

// shared runs step for one caller at a time. A run serves all who had asked before it began,
// and an error is the answer from then on.
func shared(step func() error) func() error {
	var mu sync.Mutex
	var runs atomic.Int64
	var err error
	return func() error {
		asked := runs.Load()
		mu.Lock()
		defer mu.Unlock()
		if err == nil && runs.CompareAndSwap(asked, asked+1) {
			err = step()
		}
		return err
	}
}

func (t teardown) check(ctx context.Context) error {
	if t.record.Forced {
		return nil
	}
	return unlessClear(t.Check.Clear(ctx, t.record, t.on))
}

// checkAndAsk is check followed by the author's own.
func (t teardown) checkAndAsk(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	return unlessClear(t.runHook(ctx, t.row, Blockers, t.record, t.on))
}

func (t teardown) checkBehindFence(ctx context.Context) error {
	if err := t.holdFence(ctx); err != nil {
		return err
	}
	return t.check(ctx)
}

func unlessClear(err error) error {
	if err == nil {
		return nil
	}
	return notClear{report.Explain(err, api.ReasonCheckFailed)}
}

// holdFence halts until the fence holds, or the teardown may go on without one.
func (t teardown) holdFence(ctx context.Context) error {
	dispensable := !t.Traits.NeedsFence || t.obj.AllowUnfenced
	if t.record.Forced || t.record.Unfenced && dispensable {
		return nil
	}
	if t.record.Unfenced {
		t.record.Unfenced, t.record.Unproved = false, true
	}
	impossible, err := t.Fence.Hold(ctx, t.record, t.on)
	switch {
	case impossible == "":
		return err
	case !dispensable:
		return report.Failing(api.ReasonFenceUnavailable, "New user resources cannot be refused, and removing the service may destroy one: %s. "+
			"To go on in spite of that, set the annotation %s=true", text.Truncate(impossible, 600), t.obj.Group.AllowUnfenced())
	case t.Traits.NeedsFence:
		t.Notes.WarningEvent(api.ReasonFenceUnavailable, "New user resources cannot be refused, so one that is created from now on may be lost: "+impossible)
	default:
		t.Notes.WarningEvent(api.ReasonFenceUnavailable, "New user resources cannot be refused, so the service is removed and its CRDs are kept: "+impossible)
	}
	t.record.Unfenced = true
	return t.Records.Save(ctx, t.record)
}

// retreat takes the deletion back to its start because of cause, and puts the service
// back in order. Where it is too late for that, the deletion waits where it is.
func (t teardown) retreat(ctx context.Context, cause *report.Halt) error {
	if t.record.Stage.After(t.Traits.LastReversible) {
		t.Notes.Warn("NotRepaired", "The service is not kept in repair, because its removal has begun")
		return cause
	}
	if cause.Failure {
		t.record.Interrupt(time.Now())
	} else {
		t.record.Restart()
	}
	if err := t.Records.Save(ctx, t.record); err != nil {
		return err
	}
	if err := t.Fence.Lift(ctx, t.record, t.on); err != nil {
		t.Notes.Warn("FenceStillUp", "New resources may still be refused: "+text.Cause(err))
		cause = cause.RetrySoon()
	}
	return t.keepServing(ctx, cause, repairAll)
}

// keepServing repairs and upgrades the service while cause holds its deletion. A
// tenant needs it running to get rid of what blocks. It returns cause.
func (t teardown) keepServing(ctx context.Context, cause error, extent upkeep) error {
	h := report.Explain(cause, api.ReasonCheckFailed)
	if extent == noRepair || t.obj.Unmanaged || h.Raced || h.Reason == api.ReasonRaisingFence || errors.As(cause, new(undisturbed)) {
		return cause
	}
	var except []inventory.Wave
	if extent == repairButOwnResources {
		except = append(except, inventory.WaveCustom)
	}
	trouble := report.Explain(t.Installer.Apply(ctx, t.record, t.on, except...), api.ReasonReconcileError)
	_ = t.Observer.Observe(ctx, t.record, t.on) // It decides nothing but Ready.
	if trouble == nil {
		return h
	}
	switch {
	case h.Reason == api.ReasonCheckFailed || trouble.Raced:
	case trouble.Reason == api.ReasonReferenceMissing: // The tenant would think that the deletion needs it.
	case trouble.Repaired:
		t.Notes.Warn("NotChanged", "The service stays as it is: "+trouble.Message)
	case trouble.Failure || trouble.Reason == api.ReasonWaitingForConfig:
		t.Notes.Warn("NotRepaired", "The service cannot be kept in repair: "+trouble.Message)
	}
	if !trouble.Idle {
		return h.RetrySoon()
	}
	return h
}
