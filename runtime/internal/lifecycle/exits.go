package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// exits says what each way out does. In every one, a fence is lifted or named, what is
// kept stays, so does a workload namespace with a volume claim, the stored objects stay
// while anything may need them, and the platform gets a bounded time to revoke access.
var exits = [...]row{
	//                ControlPlane, workload cluster, hooks, Event
	deleted:          {removed, removed, allHooks, event{}},
	forced:           {removedUnchecked, removed, lastHooks, event{warning, "Forced", "The service was removed by force. Its CRDs and their resources stay, and nothing runs their finalizers now"}},
	orphaned:         {untouched, podsGo, nil, event{normal, "Orphaned", "The service is left in the ControlPlane as it is. A new service object of this name will adopt it"}},
	abandoned:        {untouched, podsGo, nil, event{warning, "Orphaned", "The finalizer was removed by hand, so the service is left in the ControlPlane. Any pods on a workload cluster are removed"}},
	unreachable:      {untouched, removed, lastHooks, event{warning, "ControlPlaneUnreachable", "The service stays in the ControlPlane, which could not be reached"}},
	clusterGone:      {empty, removed, lastHooks, event{warning, "ControlPlaneGone", "The ControlPlane has no cluster, so there is nothing to remove from it"}},
	clusterLost:      {empty, podsGo, nil, event{}},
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

type row struct {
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
	// podsGo is removed, but every volume claim stays: nobody asked for the data to go.
	// The pods cannot, since nothing would renew their tokens.
	podsGo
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

// unreachableGrace is how long orphan and force try a ControlPlane, so that one
// dropped request does not decide what stays there.
const unreachableGrace = 10 * time.Second

// way is an exit, and what was found while choosing it.
type way struct {
	exit       exit
	hasCluster bool
	// cause is why the ControlPlane cannot be entered, if that was tried.
	cause error
}

// chooseExit halts while it cannot tell yet.
func (m Machine) chooseExit(ctx context.Context, obj Object, record *inventory.Record) (way, error) {
	if obj.State == Gone && record == nil {
		return way{exit: nothingInstalled}, nil
	}
	if obj.State != Gone && obj.Policy != api.PolicyOrphan && obj.Policy != api.PolicyForce {
		m.Memory.unreachable.Reset()
		m.Memory.ungranted.Reset()
	}
	if obj.Mistake != nil {
		return way{}, m.holdForMistake(ctx, obj, record)
	}
	hasCluster, err := m.Access.HasCluster(ctx)
	w := way{hasCluster: hasCluster}
	switch {
	case err != nil:
	case !hasCluster && obj.State == Deleted && obj.Policy != api.PolicyOrphan:
		w.exit = clusterGone // Even with no record, which goes with the cluster's tenant namespace.
	case record == nil || !record.Started && !record.Lost && !record.Fence:
		w.exit = nothingInstalled
	case obj.State == Gone:
		w.exit = abandoned
	case obj.Policy == api.PolicyOrphan:
		w.exit = orphaned
	case obj.Policy == api.PolicyForce:
		w.exit = forced
		w.cause, err = m.try(ctx, record, m.Access.Reach)
		if w.cause != nil {
			w.exit = unreachable
		}
	case record.Forced && record.Stage.After(m.Traits.LastReversible):
		w.exit = forced // It was withdrawn too late.
	default:
		w.exit = deleted
	}
	return w, err
}

// holdForMistake keeps the service in order while nobody knows what the tenant wants.
func (m Machine) holdForMistake(ctx context.Context, obj Object, record *inventory.Record) error {
	if record == nil || !record.Started || record.Stage.After(m.Traits.LastReversible) {
		return obj.Mistake
	}
	if hasCluster, _ := m.Access.HasCluster(ctx); !hasCluster {
		return obj.Mistake.RetrySoon()
	}
	on, err := m.connect(ctx, record)
	if err != nil {
		return obj.Mistake.RetrySoon()
	}
	return teardown{Machine: m, obj: obj, record: record, on: on}.retreat(ctx, obj.Mistake)
}

// try runs something in the ControlPlane. It halts while a failure is worth another
// try, and then returns it as the cause for giving up. Access that the platform has yet
// to grant says nothing about the cluster, and gets longer.
func (m Machine) try(ctx context.Context, record *inventory.Record, step func(context.Context) error) (cause, err error) {
	if err := m.Records.Save(ctx, record); err != nil {
		return nil, err
	}
	cause = step(ctx)
	running, other, limit := &m.Memory.unreachable, &m.Memory.ungranted, unreachableGrace
	if errors.Is(cause, platform.ErrPending) {
		running, other, limit = other, running, m.AccessTimeout
	}
	other.Reset()
	switch {
	case cause == nil:
		running.Reset()
		return nil, nil
	case running.Elapsed(m.Clock) < limit:
		return nil, report.Waiting(api.ReasonWaitingForAccess, "Trying the ControlPlane for %s before going on without it: %s", limit, text.Cause(cause)).RetryAfter(time.Second)
	}
	return cause, nil
}

// take does what the row of an exit says, and puts on record that only access is left.
func (m Machine) take(ctx context.Context, w way, obj Object, record *inventory.Record) error {
	r := exits[w.exit]
	var on access.Clusters
	var err error
	if r.controlPlane == removed || r.controlPlane == removedUnchecked {
		on, err = tearDown(ctx, m, r, obj, record)
	} else {
		on, err = withdrawal{m, r, record}.run(ctx, w)
	}
	if err != nil {
		return err
	}
	if w.cause != nil {
		r.event.message += ": " + text.Cause(w.cause)
	}
	if r.event.warning {
		m.Notes.WarningEvent(r.event.reason, r.event.message)
	} else if r.event.reason != "" {
		m.Notes.Event(r.event.reason, r.event.message)
	}
	if record == nil {
		return nil
	}
	needed, err := m.Installer.Conclude(ctx, record, on)
	if err != nil {
		return err
	}
	record.Stage = inventory.StageDone
	if needed || r.controlPlane == untouched && w.hasCluster {
		record.Stage = inventory.StageLeft
	}
	err = m.Records.Save(ctx, record)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // A namespace that is going takes no record, and no request either.
	}
	return err
}

func (m Machine) hasHook(r row, hook Hook) bool {
	return slices.Contains(r.hooks, hook) && m.Hooks.Has(hook)
}

func (m Machine) runHook(ctx context.Context, r row, hook Hook, record *inventory.Record, on access.Clusters) error {
	if !m.hasHook(r, hook) {
		return nil
	}
	return m.Hooks.Run(ctx, hook, record, on)
}
