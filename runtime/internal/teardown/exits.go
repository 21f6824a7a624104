package teardown

import (
	"context"
	"errors"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// exits says what each way out does. In every one, a fence is lifted or named, what is
// kept stays, so does a workload namespace with a volume claim, the stored objects stay
// while anything may need them, and the platform gets a bounded time to revoke access.
var exits = [...]exitRow{
	//                ControlPlane, workload cluster, hooks, Event
	deleted:          {removed, removed, allHooks, event{}},
	forced:           {removedUnchecked, removed, lastHooks, event{warning, "Forced", "The service was removed by force. Its CRDs and their resources stay, and nothing runs their finalizers now"}},
	orphaned:         {untouched, podsRemoved, nil, event{normal, "Orphaned", "The service is left in the ControlPlane as it is. A new service object of this name will adopt it"}},
	abandoned:        {untouched, podsRemoved, nil, event{warning, "Orphaned", "The finalizer was removed by hand, so the service is left in the ControlPlane. Any pods on a workload cluster are removed"}},
	unreachable:      {untouched, removed, lastHooks, event{warning, "ControlPlaneUnreachable", "The service stays in the ControlPlane, which could not be reached"}},
	clusterGone:      {empty, removed, lastHooks, event{warning, "ControlPlaneGone", "The ControlPlane has no cluster, so there is nothing to remove from it"}},
	clusterLost:      {empty, podsRemoved, nil, event{}},
	nothingInstalled: {empty, empty, nil, event{}},
}

// exit is a way out.
type exit int

const (
	// deleted is the policy delete.
	deleted exit = iota
	// forced is the policy force.
	forced
	// orphaned is the policy orphan, or an unmanaged service.
	orphaned
	// abandoned is an object whose finalizer was removed by hand.
	abandoned
	// unreachable is force with a ControlPlane that does not answer.
	unreachable
	// clusterGone is a deleted object whose ControlPlane has no cluster.
	clusterGone
	// clusterLost is clusterGone for a living object, whose hooks wait for its deletion.
	clusterLost
	nothingInstalled
)

type exitRow struct {
	controlPlane, workload fate
	hooks                  []Hook
	event                  event
}

// fate is what becomes of the service on one cluster.
type fate int

const (
	// empty is a cluster that has nothing of the service.
	empty fate = iota
	untouched
	// podsRemoved is removed, but every volume claim stays: nobody asked for the data to go.
	// The pods cannot, since nothing would renew their tokens.
	podsRemoved
	removed
	// removedUnchecked is removed with no check and no fence, so CRDs and custom resources stay.
	removedUnchecked
)

type event struct {
	warning         bool
	reason, message string
}

const normal, warning = false, true

var (
	allHooks  = []Hook{Blockers, BeforeTeardown, Teardown, AfterTeardown}
	lastHooks = []Hook{Teardown, AfterTeardown}
)

// UnreachableGrace is how long orphan and force try a ControlPlane, so that one
// dropped request does not decide what stays there.
const UnreachableGrace = 10 * time.Second

// choice is an exit, with what was learned while choosing it.
type choice struct {
	exit       exit
	hasCluster bool
	// unreachable is why the ControlPlane cannot be reached, if that was tried.
	unreachable error
}

// chooseExit returns a Stop while it cannot decide yet.
func (m Machine) chooseExit(ctx context.Context, req Request, rec *record.Record) (choice, error) {
	if req.Abandoned && rec == nil {
		return choice{exit: nothingInstalled}, nil
	}
	if !req.Abandoned && req.Policy != api.PolicyOrphan && req.Policy != api.PolicyForce {
		m.Memory.unreachable.Reset()
		m.Memory.ungranted.Reset()
	}
	if req.InvalidPolicy != nil {
		return choice{}, m.waitForValidPolicy(ctx, req, rec)
	}
	hasCluster, err := m.Access.HasCluster(ctx)
	c := choice{hasCluster: hasCluster}
	switch {
	case err != nil:
	case !hasCluster && !req.Abandoned && req.Policy != api.PolicyOrphan:
		c.exit = clusterGone // The record may have been deleted with the cluster's tenant namespace.
	case rec == nil || rec.Inventory.State == objects.NotInstalled && !rec.Teardown.Fence.MayExist():
		c.exit = nothingInstalled
	case req.Abandoned:
		c.exit = abandoned
	case req.Policy == api.PolicyOrphan:
		c.exit = orphaned
	case req.Policy == api.PolicyForce:
		c.exit = forced
		c.unreachable, err = m.tryControlPlane(ctx, rec, m.Access.Reach)
		if c.unreachable != nil {
			c.exit = unreachable
		}
	case rec.Teardown.Forced && rec.Teardown.Stage.After(m.Traits.LastReversible):
		c.exit = forced // The policy force was removed too late.
	default:
		c.exit = deleted
	}
	return c, err
}

// waitForValidPolicy keeps the service running until the tenant says what they want.
func (m Machine) waitForValidPolicy(ctx context.Context, req Request, rec *record.Record) error {
	if rec == nil || rec.Inventory.State != objects.Installed || rec.Teardown.Stage.After(m.Traits.LastReversible) {
		return req.InvalidPolicy
	}
	if hasCluster, _ := m.Access.HasCluster(ctx); !hasCluster {
		return req.InvalidPolicy.WithBackoff()
	}
	on, err := m.Connect(ctx, rec)
	if err != nil {
		return req.InvalidPolicy.WithBackoff()
	}
	return run{Machine: m, req: req, rec: rec, on: on}.startOver(ctx, req.InvalidPolicy)
}

// tryControlPlane runs step, and returns a Stop while a failure is worth another try. After that it returns
// the failure as gaveUp. Access that is not granted yet says nothing about the cluster, so it gets more time.
func (m Machine) tryControlPlane(ctx context.Context, rec *record.Record, step func(context.Context) error) (gaveUp, err error) {
	if err := m.Records.Save(ctx, rec); err != nil {
		return nil, err
	}
	failure := step(ctx)
	running, other, limit := &m.Memory.unreachable, &m.Memory.ungranted, UnreachableGrace
	if errors.Is(failure, platform.ErrPending) {
		running, other, limit = other, running, m.AccessTimeout
	}
	other.Reset()
	switch {
	case failure == nil:
		running.Reset()
	case running.Elapsed(m.Clock) < limit:
		return nil, status.Waiting(status.WaitingForAccess, "Trying the ControlPlane for %s before going on without it: %s", limit, text.Cause(failure)).RetryAfter(time.Second)
	}
	return failure, nil
}
