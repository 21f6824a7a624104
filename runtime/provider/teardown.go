package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

// stage is one part of the teardown. It is recorded before it runs, and runs on
// every pass until it returns nil.
type stage struct {
	name inventory.Stage
	run  step
}

func (p *pass) stages() []stage {
	return []stage{
		{inventory.StageServing, p.awaitClearance},
		{inventory.StageBeforeTeardown, p.prepareTeardown},
		{inventory.StageOwnResources, p.removeOwnResources},
		{inventory.StageFence, p.fenceOff},
		{inventory.StageTeardown, p.disconnectService},
		{inventory.StageWorkloads, p.removeWorkloads},
		{inventory.StageRemainder, p.removeRemainder},
		{inventory.StageAfterTeardown, p.concludeTeardown},
	}
}

func (p *pass) position(name inventory.Stage) int {
	return slices.IndexFunc(p.stages(), func(s stage) bool { return s.name == name })
}

// canRetreat reports whether the service's workloads may still be there.
func (p *pass) canRetreat() bool {
	return p.position(p.record.Stage) <= p.position(inventory.StageWorkloads)
}

// behind reports whether the teardown has finished with a wave.
func (p *pass) behind(wave inventory.Wave) bool {
	at := p.position(p.record.Stage)
	switch wave {
	case inventory.WaveRegistration:
		return at < 0 || at > p.position(inventory.StageTeardown)
	case inventory.WaveWorkload:
		return at < 0 || at > p.position(inventory.StageWorkloads)
	default:
		return at < 0 || at > p.position(inventory.StageRemainder)
	}
}

// tearDown goes through the stages, from the one on record. It needs neither the
// config nor the plan.
func (p *pass) tearDown(ctx context.Context) error {
	switch {
	case p.position(p.record.Stage) < 0:
		return fmt.Errorf("the record has the unknown stage %q", p.record.Stage)
	case p.policy == api.PolicyForce:
		if p.record.Forced = true; p.position(p.record.Stage) < p.position(inventory.StageTeardown) {
			p.record.Stage = inventory.StageTeardown
		}
	case p.record.Forced && p.canRetreat():
		p.restart() // Force was withdrawn, so what it skipped is due after all.
	}
	for _, stage := range p.stages()[p.position(p.record.Stage):] {
		p.record.Stage = stage.name
		if err := runSteps(ctx, p.saveRecord, stage.run); err != nil {
			return err
		}
	}
	return p.finish(ctx, true)
}

// retreat takes the deletion back to its start because of cause, and puts the
// service back in order. It returns cause.
func (p *pass) retreat(ctx context.Context, cause error) error {
	p.restart()
	if err := p.saveRecord(ctx); err != nil {
		return err
	}
	if err := p.liftFence(ctx); err != nil {
		p.warn("FenceStillUp", "New resources may still be refused: "+text.Cause(err))
		cause = asHalt(cause, api.ReasonCheckFailed).retrySoon()
	}
	return p.keepServing(ctx, cause, everything)
}

// keepServing repairs and upgrades the service while cause holds its deletion. A
// tenant needs it running to get rid of what blocks. It returns cause.
func (p *pass) keepServing(ctx context.Context, cause error, include func(inventory.Object) bool) error {
	if p.unmanaged() {
		return cause
	}
	h := asHalt(cause, api.ReasonCheckFailed)
	if trouble := asHalt(p.install(ctx, include), api.ReasonReconcileError); trouble != nil {
		if h.reason != api.ReasonCheckFailed && (trouble.failure || trouble.reason == api.ReasonWaitingForConfig) {
			p.warn("NotRepaired", "The service cannot be kept in repair: "+trouble.message)
		}
		h.idle = h.idle && trouble.idle
	}
	return h
}

// orRetreat runs a check, and retreats unless it finds the way clear.
func (p *pass) orRetreat(ctx context.Context, check step) error {
	if p.record.Forced {
		return nil
	}
	if err := check(ctx); err != nil {
		return p.retreat(ctx, err)
	}
	return nil
}

func (p *pass) awaitClearance(ctx context.Context) error {
	if err := p.orRetreat(ctx, p.checkAndAsk); err != nil {
		return err
	}
	return p.liftFence(ctx) // One may be left from an earlier attempt.
}

// prepareTeardown checks only after the hook, which may make and delete user resources.
func (p *pass) prepareTeardown(ctx context.Context) error {
	if p.beforeTeardown.run == nil {
		return nil
	}
	if err := p.runHook(ctx, p.beforeTeardown); err != nil {
		return p.keepServing(ctx, err, everything)
	}
	return p.orRetreat(ctx, p.check)
}

// removeOwnResources removes the plan's custom resources while their controller
// runs. Shared ones wait for the remainder: without our mark they would block.
func (p *pass) removeOwnResources(ctx context.Context) error {
	owned, err := p.clusters.Owned(ctx, p.record.Select(inventory.WaveCustom))
	if err != nil {
		return p.keepServing(ctx, err, exceptCustom)
	}
	var ours []inventory.Entry
	for _, own := range owned {
		if !own.Shared {
			ours = append(ours, own.Entry)
		}
	}
	// A deletion that paused here for long must not act on its old check.
	if err := p.remove(ctx, ours, p.checkOnce(ctx)); err != nil {
		if p.record.Stage != inventory.StageOwnResources {
			return err
		}
		return p.keepServing(ctx, err, exceptCustom)
	}
	return nil
}

func (p *pass) fenceOff(ctx context.Context) error {
	if err := p.raiseFence(ctx); errors.As(err, new(*halt)) || lostRace(err) {
		return err
	} else if err != nil {
		// What stands in the way may be a webhook of the service itself.
		return p.keepServing(ctx, err, exceptCustom)
	}
	return p.orRetreat(ctx, p.checkAndAsk)
}

// disconnectService removes webhooks and APIServices before the pods behind them,
// since the API server fails requests for a registration with no backend.
func (p *pass) disconnectService(ctx context.Context) error {
	if p.adapter != nil {
		return runSteps(ctx, func(ctx context.Context) error { return p.orRetreat(ctx, p.check) }, p.deleteLegacy)
	}
	if p.teardown.run != nil {
		if err := p.orRetreat(ctx, p.check); err != nil {
			return err
		}
		if err := p.runHook(ctx, p.teardown); err != nil {
			return err
		}
	}
	return p.remove(ctx, p.record.Select(inventory.WaveRegistration), p.checkOnce(ctx))
}

func (p *pass) removeWorkloads(ctx context.Context) error {
	return p.remove(ctx, p.record.Select(inventory.WaveWorkload), p.checkOnce(ctx))
}

// checkOnce is a gate that checks before the first delete of this pass. A pass that
// only waits makes no check, which the stopping service might be needed for.
func (p *pass) checkOnce(ctx context.Context) inventory.Gate {
	check := sync.OnceValue(func() error { return p.orRetreat(ctx, p.check) })
	return func(context.Context, inventory.Entry) error { return check() }
}

func (p *pass) concludeTeardown(ctx context.Context) error {
	if err := p.runHook(ctx, p.afterTeardown); err != nil {
		return err
	}
	return p.liftFence(ctx)
}

// remove halts until entries are gone.
func (p *pass) remove(ctx context.Context, entries []inventory.Entry, gate inventory.Gate) error {
	pending, err := p.clusters.Remove(ctx, entries, gate)
	p.outcomes = append(pending, p.outcomes...)
	switch {
	case errors.As(err, new(*halt)) || lostRace(err):
		return err
	case err != nil:
		return failing(api.ReasonRemovingResources, "%s", text.Cause(err))
	case len(pending) > 0:
		return waiting(api.ReasonRemovingResources, "Waiting for these to go: %s", describe(pending))
	}
	return nil
}
