package teardown

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// check returns an interruption that starts the deletion over, unless no user resource exists.
func (r run) check(ctx context.Context) error {
	if r.rec.Teardown.Forced {
		return nil
	}
	return startOverOn(r.Check.Clear(ctx, r.rec, r.on))
}

func (r run) checkWithAuthor(ctx context.Context) error {
	if err := r.check(ctx); err != nil {
		return err
	}
	return startOverOn(r.runHook(ctx, r.row, Blockers, r.rec, r.on))
}

func (r run) checkBehindFence(ctx context.Context) error {
	if err := r.holdFence(ctx); err != nil {
		return err
	}
	return r.check(ctx)
}

// holdFence returns a Stop until the fence is enforced, or the teardown may continue without one.
func (r run) holdFence(ctx context.Context) error {
	state, optional := &r.rec.Teardown, !r.Traits.NeedsFence || r.req.AllowUnfenced
	switch {
	case state.Forced || state.Fence.Unavailable() && optional:
		return nil
	case state.Fence == record.FenceIneffective:
		state.Fence = record.FenceUnproved
	case state.Fence == record.FenceSkipped:
		state.Fence = record.FenceDown
	}
	impossible, err := r.Fence.Hold(ctx, r.rec, r.on)
	switch {
	case impossible == "":
		return err
	case !optional:
		return status.Failing(status.FenceUnavailable, "New user resources cannot be refused, and removing the service may destroy one: %s. "+
			"To go on in spite of that, set the annotation %s=true", text.Truncate(impossible, 600), r.req.Group.AllowUnfenced())
	case r.Traits.NeedsFence:
		r.Notes.WarningEvent(api.ReasonFenceUnavailable, "New user resources cannot be refused, so one that is created from now on may be lost: "+impossible)
	default:
		r.Notes.WarningEvent(api.ReasonFenceUnavailable, "New user resources cannot be refused, so the service is removed and its CRDs are kept: "+impossible)
	}
	if state.Fence.MayExist() {
		state.Fence = record.FenceIneffective
	} else {
		state.Fence = record.FenceSkipped
	}
	return r.Records.Save(ctx, r.rec)
}

// once returns a gate that runs step before the first delete. A reconcile that only waits therefore makes no check, which
// might need the stopping service.
func once(ctx context.Context, step func(context.Context) error) objects.Gate {
	result := sync.OnceValue(func() error { return step(ctx) })
	return func(context.Context, objects.Entry) error { return result() }
}

// shared lets concurrent callers share one run of step, as long as that run starts after their call. The first error is
// final.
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
