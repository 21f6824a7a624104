package lifecycle

import (
	"cmp"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/teardown"
)

const accessTimeout = 10 * time.Minute

var (
	withPlan = teardown.Traits{LastReversible: record.StageWorkloads}
	migrated = teardown.Traits{LastReversible: record.StageFence, NeedsFence: true, MayPredateRecord: true}

	errDown = errors.New("no route to host")
	slow    = status.Waiting(status.RemovingResources, "slow")
	typo    = status.Failing(status.InvalidDeletionPolicy, "typo")
)

type fail = map[string]error

// A story lists the actions in order. "-x" removes the objects of the stage x, "!X" is an Event or a warning, a capitalized
// word is a hook, "forget" deletes the stored objects, and "free" removes the finalizer.
func TestTransitions(t *testing.T) {
	const (
		serving    = record.StageServing
		upToFence  = "check Blockers BeforeTeardown check -ownresources fence "
		afterFence = "check Blockers fence check Teardown fence check -teardown fence check -workloads fence -remainder fence -crd AfterTeardown lift "
		noRecord   = record.Stage("no record")
	)
	remove, force, orphan := deletedWith(api.PolicyDelete), deletedWith(api.PolicyForce), deletedWith(api.PolicyOrphan)
	for _, c := range []struct {
		why    string
		obj    Object
		world  world
		traits teardown.Traits
		// after is how long ago an earlier reconcile ran, if one did.
		after time.Duration

		story, reason string
		stage         record.Stage
	}{
		{why: "a new service waits for its config before it has a record", world: world{fail: fail{"config": typo}}, reason: typo.Reason, stage: noRecord},
		{why: "a new service with a record waits for the hold", world: world{fail: fail{"hold": slow}}, reason: slow.Reason},
		{why: "a new service is installed once the config is held", story: "apply"},
		{why: "an unmanaged service is only observed", obj: Object{Preview: true, Request: teardown.Request{Unmanaged: true}}, world: world{rec: at(serving)}, story: "preview"},
		{why: "a new object inherits the service but not its deletion", obj: Object{UID: "new"}, world: world{rec: at(record.StageWorkloads)}, story: "lift apply"},
		{why: "a failed token renewal is reported if nothing else failed", world: world{fail: fail{"tokens": errDown}}, story: "apply", reason: api.ReasonReconcileError},
		{why: "an object that is not deleted cleans up after a lost cluster, and runs no hook", world: world{rec: at(serving), noCluster: true, workload: true},
			story: "-workloads@workload-but-claims -remainder@workload-but-claims release forget", reason: api.ReasonWaitingForControlPlane, stage: noRecord},
		{why: "a ClusterRequest that is only missing is waited for", world: world{rec: at(serving), noCluster: true, restoring: true, workload: true}, reason: api.ReasonWaitingForControlPlane},
		{why: "a deletion waits for it too", obj: remove, world: world{rec: at(serving), noCluster: true, restoring: true, workload: true}, reason: api.ReasonWaitingForControlPlane},
		{why: "force does not", obj: force, world: world{rec: at(serving), noCluster: true, restoring: true}, story: "Teardown AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "an object that was restored from before its deletion ends the teardown", world: world{rec: at(record.StageRemainder)}, story: "lift apply"},
		{why: "nothing is removed until the clusters have been searched", obj: remove, world: world{rec: at(serving), fail: fail{"search": errDown}}, reason: api.ReasonCheckFailed},
		{why: "that cleanup finishes before a new cluster is served", world: world{rec: at(record.StageLeft)}, story: "release apply"},

		{why: "the policy delete runs every stage", obj: remove, world: world{rec: at(serving)}, story: upToFence + afterFence + "release forget free", stage: noRecord},
		{why: "data that stays keeps the stored objects", obj: remove, world: world{rec: at(record.StageAfterTeardown), claims: true}, story: "AfterTeardown lift release free", stage: noRecord},
		{why: "a blocked service is still repaired", obj: remove, world: world{rec: at(serving), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "a service is still repaired while its Blockers hook waits", obj: remove, world: world{rec: at(serving), fail: fail{"Blockers": slow}}, story: "check Blockers apply", reason: slow.Reason},
		{why: "terminating own resources are not recreated", obj: remove, world: world{rec: at(record.StageOwnResources), fail: fail{"-ownresources": slow}},
			story: "check -ownresources repair", reason: slow.Reason, stage: record.StageOwnResources},
		{why: "a late blocker brings the service back while it has pods", obj: remove, world: world{rec: at(record.StageWorkloads), fail: fail{"check 1": blocked}},
			story: "fence check lift apply", reason: blocked.Reason},
		{why: "nothing is removed until the fence is enforced again", obj: remove, world: world{rec: at(record.StageRemainder), fail: fail{"fence": slow}},
			story: "fence", reason: slow.Reason, stage: record.StageRemainder},
		{why: "with no fence the CRDs stay", obj: remove, world: world{rec: at(record.StageRemainder), impossible: "forbidden"},
			story: "fence !FenceUnavailable -remainder AfterTeardown release forget free", stage: noRecord},
		{why: "the check fails without access", obj: remove, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, reason: api.ReasonCheckFailed},
		{why: "the check fails if the record cannot be read", obj: remove, world: world{fail: fail{"load": errDown}}, reason: api.ReasonCheckFailed, stage: noRecord},
		{why: "a request with no record means that the record was lost", obj: remove, world: world{requested: true, fail: fail{"rebuild": slow}}, story: "rebuild", reason: slow.Reason},
		{why: "an invalid policy restarts the deletion", obj: Object{State: Deleted, Request: teardown.Request{InvalidPolicy: typo}}, world: world{rec: at(record.StageTeardown)}, story: "lift apply", reason: typo.Reason},
		{why: "an invalid policy does not restart a deletion that cannot be undone", obj: Object{State: Deleted, Request: teardown.Request{InvalidPolicy: typo}}, world: world{rec: at(record.StageRemainder)}, reason: typo.Reason, stage: record.StageRemainder},
		{why: "the finalizer outlasts the access", obj: remove, world: world{rec: at(record.StageDone), fail: fail{"release": slow}}, story: "release", reason: slow.Reason, stage: record.StageDone},

		{why: "force checks nothing and keeps the CRDs", obj: force, world: world{rec: at(serving), claims: true},
			story: "Teardown -teardown -workloads -remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force that is withdrawn in time starts over", obj: remove, world: world{rec: forcedAt(record.StageWorkloads), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "force that is withdrawn too late still applies", obj: remove, world: world{rec: forcedAt(record.StageRemainder), claims: true},
			story: "-remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force tries a cluster for a while", obj: force, world: world{rec: at(serving), fail: fail{"access": errDown}}, after: teardown.UnreachableGrace / 2, reason: api.ReasonWaitingForAccess},
		{why: "force then continues without the cluster", obj: force, world: world{rec: at(record.StageFence), workload: true, fail: fail{"access": errDown}}, after: teardown.UnreachableGrace,
			story: "Teardown -workloads@workload -remainder@workload AfterTeardown !FenceLeft !ControlPlaneUnreachable release free", stage: noRecord},
		{why: "force waits longer for pending access", obj: force, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout / 2, reason: api.ReasonWaitingForAccess},
		{why: "force gives up on pending access after the timeout", obj: force, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout,
			story: "Teardown AfterTeardown !ControlPlaneUnreachable release free", stage: noRecord},

		{why: "orphan needs no ControlPlane", obj: orphan, world: world{rec: at(serving), fail: fail{"access": errDown}}, story: "!Orphaned release free", stage: noRecord},
		{why: "orphan lifts a fence", obj: orphan, world: world{rec: at(record.StageWorkloads)}, story: "lift !Orphaned release free", stage: noRecord},
		{why: "orphan names a fence that it cannot lift", obj: orphan, world: world{rec: at(record.StageWorkloads), fail: fail{"access": errDown}}, after: teardown.UnreachableGrace, story: "!FenceLeft !Orphaned release free", stage: noRecord},
		{why: "the pods are removed after the finalizer is removed by hand", obj: Object{State: Gone, Request: teardown.Request{Abandoned: true}}, world: world{rec: at(record.StageFence), workload: true},
			story: "lift -workloads@workload-but-claims -remainder@workload-but-claims !Orphaned release", stage: noRecord},
		{why: "no access is requested while access is being released", obj: Object{State: Gone, Request: teardown.Request{Abandoned: true}}, world: world{rec: &record.Record{UID: "old", Inventory: objects.Inventory{State: objects.Installed}, Teardown: record.Teardown{Stage: record.StageLeft}}, workload: true}, story: "release", stage: noRecord},
		{why: "with the cluster gone, the last hooks still run and the pods are removed", obj: remove, world: world{requested: true, noCluster: true, workload: true},
			story: "Teardown rebuild -workloads@workload -remainder@workload AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "pods that cannot be removed are reported", obj: remove, world: world{rec: at(serving), noCluster: true, workload: true, fail: fail{"workload": platform.ErrAccessClosed}},
			story: "!WorkloadLeft Teardown AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "no hook runs if nothing was installed", obj: remove, world: world{rec: &record.Record{}}, story: "release forget free", stage: noRecord},

		{why: "a service that predates its record is treated as running", obj: remove, traits: migrated, world: world{fail: fail{"check 1": blocked}}, story: "rebuild check lift apply", reason: blocked.Reason},
		{why: "a migrated provider's record outlasts the finalizer", obj: remove, traits: migrated, world: world{rec: at(record.StageDone), fail: fail{"free": errDown}},
			story: "release forget free", reason: api.ReasonReconcileError, stage: record.StageDone},
		{why: "a removal that cannot be undone waits for a late blocker", obj: remove, traits: migrated, world: world{rec: at(record.StageTeardown), fail: fail{"check 1": blocked}},
			story: "fence check !NotRepaired", reason: blocked.Reason, stage: record.StageTeardown},
		{why: "an installer that needs a fence waits for one", obj: remove, traits: migrated, world: world{rec: at(record.StageFence), impossible: "forbidden"},
			story: "fence repair", reason: api.ReasonFenceUnavailable, stage: record.StageFence},
		{why: "it waits for a fence even if an earlier reconcile skipped it", obj: remove, traits: migrated, world: world{rec: installed(record.Teardown{Stage: record.StageTeardown, Fence: record.FenceSkipped}), impossible: "forbidden"},
			story: "fence", reason: api.ReasonFenceUnavailable, stage: record.StageTeardown},
		{why: "it skips the fence if the tenant allows that", obj: Object{State: Deleted, Request: teardown.Request{Policy: api.PolicyDelete, AllowUnfenced: true}}, traits: migrated, world: world{rec: at(record.StageTeardown), impossible: "forbidden", fail: fail{"-teardown": slow}},
			story: "fence !FenceUnavailable check Teardown check -teardown", reason: slow.Reason, stage: record.StageTeardown},
	} {
		t.Run(c.why, func(t *testing.T) {
			// The clock is synctest's, so the sleep takes no time.
			synctest.Test(t, func(t *testing.T) {
				g, w := NewWithT(t), &c.world
				machine := w.machine(cmp.Or(c.traits, withPlan), &teardown.Memory{})
				if c.after > 0 {
					machine.Run(t.Context(), c.obj)
					time.Sleep(c.after)
				}
				outcome := machine.Run(t.Context(), c.obj)
				g.Expect(w.story()).To(Equal(c.story))
				g.Expect(cmp.Or(outcome.Stop, &status.Stop{}).Reason).To(Equal(c.reason))
				g.Expect(cmp.Or(w.rec, at(noRecord)).Teardown.Stage).To(Equal(c.stage))
			})
		})
	}
}

// installed returns the record of an installed service whose deletion is in that state.
func installed(state record.Teardown) *record.Record {
	return &record.Record{Inventory: objects.Inventory{State: objects.Installed}, Teardown: state}
}

func at(stage record.Stage) *record.Record {
	if stage.After(record.StageOwnResources) && !stage.Final() {
		return installed(record.Teardown{Stage: stage, Fence: record.FenceUp})
	}
	return installed(record.Teardown{Stage: stage})
}

func forcedAt(stage record.Stage) *record.Record {
	return installed(record.Teardown{Stage: stage, Forced: true})
}

func deletedWith(policy string) Object {
	return Object{State: Deleted, Request: teardown.Request{Policy: policy}}
}
