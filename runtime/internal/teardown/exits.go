package teardown

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// exits lists the ways in which a deletion can end. In every exit, the fence is lifted or named in an Event, and the
// platform gets a limited time to revoke access. Kept objects stay, as does a workload namespace with a volume claim. The
// stored objects stay while anything may need them.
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

type exit int

const (
	deleted exit = iota
	forced
	// orphaned is the policy orphan, or an unmanaged service.
	orphaned
	// abandoned is an object whose finalizer was removed by hand.
	abandoned
	// unreachable is the policy force with a ControlPlane that does not answer.
	unreachable
	// clusterGone is a deleted object whose ControlPlane has no cluster.
	clusterGone
	// clusterLost is clusterGone for an object that is not deleted, so its hooks do not run yet.
	clusterLost
	nothingInstalled
)

type exitRow struct {
	controlPlane, workload fate
	hooks                  []Hook
	event                  event
}

// fate is what happens to the service on one cluster.
type fate int

const (
	// empty means that the cluster has nothing of the service.
	empty fate = iota
	untouched
	// podsRemoved removes the service but keeps every volume claim. The pods cannot stay, because nothing would renew their
	// tokens.
	podsRemoved
	removed
	// removedUnchecked removes the service with no check and no fence, so CRDs and custom resources stay.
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

// UnreachableGrace is how long the policies orphan and force retry a ControlPlane, so that one dropped request does not
// decide.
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
	if err == nil && req.Policy == api.PolicyDelete {
		err = m.ConfirmCluster(ctx, rec, hasCluster)
	}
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

// tryControlPlane runs step, and returns a Stop while a failure is worth another try. After that it returns the failure as
// gaveUp. Pending access says nothing about the cluster, so it gets the longer AccessTimeout.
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

// ConfirmCluster returns a Stop if an installed service's ControlPlane has no cluster, unless the platform is known to have
// deleted it. During a restore of the platform cluster, the ClusterRequest may just not be back yet.
func (m Machine) ConfirmCluster(ctx context.Context, rec *record.Record, hasCluster bool) error {
	if rec == nil || rec.Inventory.State == objects.NotInstalled || rec.Teardown.Stage.Final() {
		return nil
	}
	if hasCluster || rec.Teardown.ClusterDeleted {
		rec.Teardown.ClusterDeleted = !hasCluster
		return nil
	}
	switch deleting, err := m.Access.Deleting(ctx); {
	case err != nil:
		return err
	case deleting:
		rec.Teardown.ClusterDeleted = true
		_ = m.Records.Save(ctx, rec) // A terminating namespace accepts no record, and is itself the proof.
		return nil
	default:
		return status.Waiting(status.WaitingForControlPlane, "The ControlPlane's ClusterRequest is missing, and nothing shows that it was deleted. "+
			"The service is left as it is until the platform operator has restored it. If the cluster is gone for good, delete this object with the deletion policy force or orphan")
	}
}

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
	fenced, unreachable := chosen.hasCluster && rec != nil && (rec.Teardown.Fence.MayExist() || len(rec.Fences) > 0), chosen.unreachable
	if fenced && unreachable == nil {
		unreachable, err = m.tryControlPlane(ctx, rec, func(ctx context.Context) error { return m.liftFence(ctx, rec) })
		if err != nil {
			return on, err
		}
	}
	if row.workload != empty && rec != nil && m.Remover.UsesWorkload(rec) {
		if err := m.removeRoutedWebhooks(ctx, chosen, rec); err != nil {
			return on, err
		}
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
		names := []string{m.Fence.Name()}
		for _, fence := range rec.Fences {
			names = append(names, fence.Name)
		}
		m.Notes.WarningEvent("FenceLeft", "A fence may still refuse new resources in the ControlPlane. Remove it there with: "+
			"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy "+strings.Join(names, " "))
	}
	return on, nil
}

// removeRoutedWebhooks deletes the webhooks of a service that stays in the ControlPlane while its pods are removed. With no
// pods, they would fail every request that they match.
func (m Machine) removeRoutedWebhooks(ctx context.Context, chosen choice, rec *record.Record) error {
	if !chosen.hasCluster || !slices.ContainsFunc(rec.Inventory.Entries, func(e objects.Entry) bool { return e.Location == api.LocationWorkload && e.IsRoute() }) {
		return nil
	}
	var err error
	var controlPlane *platform.Cluster
	unreachable := chosen.unreachable
	if unreachable == nil {
		unreachable, err = m.tryControlPlane(ctx, rec, m.Access.Reach)
	}
	if unreachable != nil {
		m.Notes.WarningEvent("RegistrationsLeft", "The service's webhooks stay in the ControlPlane without their pods, so the requests that they match may fail. Delete them there")
		return nil //nolint:nilerr // An unreachable cluster must not hold this exit.
	}
	if err == nil {
		controlPlane, err = m.Access.ControlPlane(ctx)
	}
	if err != nil {
		return err
	}
	return m.Remover.Remove(ctx, rec, platform.Clusters{ControlPlane: controlPlane}, Part{Stage: record.StageTeardown, Unregister: true})
}

func (m Machine) liftFence(ctx context.Context, rec *record.Record) error {
	if err := m.Access.Reach(ctx); err != nil {
		return err
	}
	controlPlane, err := m.Access.ControlPlane(ctx)
	if err != nil {
		return err
	}
	return m.liftAllFences(ctx, rec, platform.Clusters{ControlPlane: controlPlane})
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
