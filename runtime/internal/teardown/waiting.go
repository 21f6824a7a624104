package teardown

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// response is what a teardown does when a stage cannot finish.
type response int

const (
	// keepStage waits in the stage, and repairs as much of the service as the table of stages says.
	keepStage response = iota
	// leaveAlone waits in the stage, and repairs nothing.
	leaveAlone
	// startOver goes back to the first stage, and repairs the whole service.
	startOver
)

// interruption is a Stop with a response other than keepStage. It is an error because it passes through an objects.Gate.
type interruption struct {
	response response
	*status.Stop
}

func (i interruption) Unwrap() error { return i.Stop }

func responseTo(err error) response {
	i := interruption{response: keepStage}
	errors.As(err, &i)
	return i.response
}

func startOverOn(err error) error {
	if err == nil {
		return nil
	}
	return interruption{startOver, status.Explain(err, status.CheckFailed)}
}

type repair int

const (
	noRepair repair = iota
	repairExceptOwnResources
	repairAll
)

// startOver takes the deletion back to its first stage and restores the service. If it is too late for that, the deletion waits where it is.
func (r run) startOver(ctx context.Context, stop *status.Stop) error {
	if r.rec.Teardown.Stage.After(r.Traits.LastReversible) {
		r.Notes.Warn("NotRepaired", "The service is not kept in repair, because its removal has begun")
		return stop
	}
	if stop.IsFailure() {
		restartAfterFailure(&r.rec.Teardown, time.Now())
	} else {
		restart(&r.rec.Teardown)
	}
	if err := r.Records.Save(ctx, r.rec); err != nil {
		return err
	}
	if err := r.Fence.Lift(ctx, r.rec, r.on); err != nil {
		r.Notes.Warn("FenceStillUp", "New resources may still be refused: "+text.Cause(err))
		stop = stop.WithBackoff()
	}
	return r.repairWhileWaiting(ctx, stop, repairAll)
}

// repairWhileWaiting repairs and upgrades the service while err holds its deletion. The tenant
// needs a running service to finalize the resources that block.
func (r run) repairWhileWaiting(ctx context.Context, err error, extent repair) error {
	stop := status.Explain(err, status.CheckFailed)
	if extent == noRepair || r.req.Unmanaged || stop.IsConflict() {
		return err
	}
	var except []objects.Wave
	if extent == repairExceptOwnResources {
		except = append(except, objects.WaveCustom)
	}
	outcome := r.Repair(ctx, r.rec, r.on, except...)
	return r.Notes.Repaired(stop, outcome.Err, outcome.Held())
}

// restart takes a deletion back to its first stage, as a new attempt.
func restart(state *record.Teardown) {
	if state.Stage != record.StageServing || !state.Interrupted.IsZero() {
		state.Attempt, state.Interrupted = uuid.NewUUID(), metav1.Time{}
	}
	state.Stage, state.Forced, state.DeleteHooks = record.StageServing, false, objects.HookProgress{}
	if state.Fence.MayExist() {
		state.Fence = record.FenceUp
	} else {
		state.Fence = record.FenceDown
	}
}

// attemptGrace is how long failures may hold a deletion before the work of its hooks counts as out of date.
const attemptGrace = 10 * time.Minute

// restartAfterFailure is restart, but the hooks keep their progress. A hook that stops the service
// may be the reason that a check failed, and running it again would cause the same failure.
func restartAfterFailure(state *record.Teardown, now time.Time) {
	before := *state
	if state.Stage != record.StageServing {
		before.Interrupted = metav1.NewTime(now)
	}
	restart(state)
	state.DeleteHooks = before.DeleteHooks
	if now.Sub(before.Interrupted.Time) < attemptGrace {
		state.Attempt, state.Interrupted = before.Attempt, before.Interrupted
	}
}

// Reassign gives a record to a service object that it was not written for: a new one of the same name, or one that was
// restored from before its deletion. The object inherits the service, but not the deletion.
func Reassign(rec *record.Record, uid types.UID) {
	restart(&rec.Teardown)
	rec.UID, rec.Teardown.Block, rec.Teardown.Attempt = uid, record.Block{}, ""
}

// Blocked returns since when stop has blocked the deletion, and records the time so that it survives a restart. stop may be
// nil.
func (m Machine) Blocked(ctx context.Context, rec *record.Record, stop *status.Stop) record.Block {
	var block record.Block
	switch {
	case stop == nil || !stop.Has(status.BlocksDeletion):
	case rec != nil && rec.Teardown.Block.Reason == stop.Reason:
		block = rec.Teardown.Block
	case m.Memory.block.Reason == stop.Reason:
		block = m.Memory.block
	default:
		block = record.Block{Reason: stop.Reason, Since: metav1.Now().Rfc3339Copy()}
	}
	if stop.IsConflict() {
		return block
	}
	m.Memory.block = block
	if rec != nil && !rec.Teardown.Stage.Final() && rec.Teardown.Block.Reason != block.Reason {
		rec.Teardown.Block = block
		_ = m.Records.Save(ctx, rec) // The next reconcile tries again. Until then, Memory has the time.
	}
	return block
}
