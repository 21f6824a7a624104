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

// In a story, "-x" removes what goes in the stage x, "!X" is an Event or a warning, a
// word with a capital is a hook, and "free" takes the finalizer off.
func TestTransitions(t *testing.T) {
	const (
		serving    = record.StageServing
		upToFence  = "check Blockers BeforeTeardown check -ownresources fence "
		afterFence = "check Blockers fence check Teardown fence check -teardown fence check -workloads fence -remainder fence look -crd AfterTeardown lift "
		noRecord   = record.Stage("no record")
	)
	remove, force, orphan := deletedWith(api.PolicyDelete), deletedWith(api.PolicyForce), deletedWith(api.PolicyOrphan)
	for _, c := range []struct {
		why    string
		obj    Object
		world  world
		traits teardown.Traits
		// after is how long ago an earlier pass ran, if one did.
		after time.Duration

		story, reason string
		stage         record.Stage
	}{
		{why: "a new service waits for its config before it has a record", world: world{fail: fail{"config": typo}}, reason: typo.Reason, stage: noRecord},
		{why: "it waits for the hold once it has one", world: world{fail: fail{"hold": slow}}, reason: slow.Reason},
		{why: "it is then installed", story: "apply"},
		{why: "an unmanaged one is only looked at", obj: Object{Preview: true, Request: teardown.Request{Unmanaged: true}}, world: world{rec: at(serving)}, story: "preview"},
		{why: "a new object takes over the service and not its deletion", obj: Object{UID: "new"}, world: world{rec: at(record.StageWorkloads)}, story: "lift apply"},
		{why: "a token that fails is the outcome of a pass with no other", world: world{fail: fail{"tokens": errDown}}, story: "apply", reason: api.ReasonReconcileError},
		{why: "a living object lets go of a lost cluster, with no hook", world: world{rec: at(serving), noCluster: true, workload: true},
			story: "-workloads@workload-but-claims -remainder@workload-but-claims release forget", reason: api.ReasonWaitingForControlPlane, stage: noRecord},
		{why: "it finishes letting go before it serves a new cluster", world: world{rec: at(record.StageLeft)}, story: "release apply"},

		{why: "delete goes through every stage", obj: remove, world: world{rec: at(serving)}, story: upToFence + afterFence + "release forget free", stage: noRecord},
		{why: "data that stays keeps the stored objects", obj: remove, world: world{rec: at(record.StageAfterTeardown), claims: true}, story: "AfterTeardown lift release free", stage: noRecord},
		{why: "a blocked service stays in repair", obj: remove, world: world{rec: at(serving), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "so does one whose Blockers hook waits", obj: remove, world: world{rec: at(serving), fail: fail{"Blockers": slow}}, story: "check Blockers apply", reason: slow.Reason},
		{why: "own resources that are going are not put back", obj: remove, world: world{rec: at(record.StageOwnResources), fail: fail{"-ownresources": slow}},
			story: "check -ownresources repair", reason: slow.Reason, stage: record.StageOwnResources},
		{why: "a late blocker brings the service back while it has pods", obj: remove, world: world{rec: at(record.StageWorkloads), fail: fail{"check 1": blocked}},
			story: "fence check lift apply", reason: blocked.Reason},
		{why: "nothing is removed until a fence holds again", obj: remove, world: world{rec: at(record.StageRemainder), fail: fail{"fence": slow}},
			story: "fence", reason: slow.Reason, stage: record.StageRemainder},
		{why: "with no fence the CRDs stay", obj: remove, world: world{rec: at(record.StageRemainder), impossible: "forbidden"},
			story: "fence !FenceUnavailable -remainder AfterTeardown release forget free", stage: noRecord},
		{why: "no access is no clear check", obj: remove, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, reason: api.ReasonCheckFailed},
		{why: "nor is a record that cannot be read", obj: remove, world: world{fail: fail{"load": errDown}}, reason: api.ReasonCheckFailed, stage: noRecord},
		{why: "a request with no record means a lost one", obj: remove, world: world{requested: true, fail: fail{"rebuild": slow}}, story: "rebuild", reason: slow.Reason},
		{why: "an invalid policy takes the deletion back", obj: Object{State: Deleted, Request: teardown.Request{InvalidPolicy: typo}}, world: world{rec: at(record.StageTeardown)}, story: "lift apply", reason: typo.Reason},
		{why: "but not past the point of no return", obj: Object{State: Deleted, Request: teardown.Request{InvalidPolicy: typo}}, world: world{rec: at(record.StageRemainder)}, reason: typo.Reason, stage: record.StageRemainder},
		{why: "the finalizer outlasts the access", obj: remove, world: world{rec: at(record.StageDone), fail: fail{"release": slow}}, story: "release", reason: slow.Reason, stage: record.StageDone},

		{why: "force checks nothing and keeps the CRDs", obj: force, world: world{rec: at(serving), claims: true},
			story: "Teardown -teardown -workloads -remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force that is withdrawn in time starts over", obj: remove, world: world{rec: forcedAt(record.StageWorkloads), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "force that is withdrawn too late stands", obj: remove, world: world{rec: forcedAt(record.StageRemainder), claims: true},
			story: "-remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force tries a cluster for a while", obj: force, world: world{rec: at(serving), fail: fail{"access": errDown}}, after: teardown.UnreachableGrace / 2, reason: api.ReasonWaitingForAccess},
		{why: "and then goes on without it", obj: force, world: world{rec: at(record.StageFence), workload: true, fail: fail{"access": errDown}}, after: teardown.UnreachableGrace,
			story: "Teardown -workloads@workload -remainder@workload AfterTeardown !FenceLeft !ControlPlaneUnreachable release free", stage: noRecord},
		{why: "pending access gets longer", obj: force, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout / 2, reason: api.ReasonWaitingForAccess},
		{why: "but not for ever", obj: force, world: world{rec: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout,
			story: "Teardown AfterTeardown !ControlPlaneUnreachable release free", stage: noRecord},

		{why: "orphan needs no ControlPlane", obj: orphan, world: world{rec: at(serving), fail: fail{"access": errDown}}, story: "!Orphaned release free", stage: noRecord},
		{why: "but lifts a fence", obj: orphan, world: world{rec: at(record.StageWorkloads)}, story: "lift !Orphaned release free", stage: noRecord},
		{why: "or names it", obj: orphan, world: world{rec: at(record.StageWorkloads), fail: fail{"access": errDown}}, after: teardown.UnreachableGrace, story: "!FenceLeft !Orphaned release free", stage: noRecord},
		{why: "a finalizer removed by hand takes the pods", obj: Object{State: Gone, Request: teardown.Request{Abandoned: true}}, world: world{rec: at(record.StageFence), workload: true},
			story: "lift -workloads@workload-but-claims -remainder@workload-but-claims !Orphaned release", stage: noRecord},
		{why: "and asks for no access while it releases", obj: Object{State: Gone, Request: teardown.Request{Abandoned: true}}, world: world{rec: &record.Record{UID: "old", Inventory: objects.Inventory{State: objects.Installed}, Teardown: record.Teardown{Stage: record.StageLeft}}, workload: true}, story: "release", stage: noRecord},
		{why: "a cluster that is gone leaves the last hooks and the pods", obj: remove, world: world{requested: true, noCluster: true, workload: true},
			story: "Teardown rebuild -workloads@workload -remainder@workload AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "pods out of reach are named", obj: remove, world: world{rec: at(serving), noCluster: true, workload: true, fail: fail{"workload": platform.ErrAccessClosed}},
			story: "!WorkloadLeft Teardown AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "nothing installed runs no hook", obj: remove, world: world{rec: &record.Record{}}, story: "release forget free", stage: noRecord},

		{why: "a service that predates its record is not taken for absent", obj: remove, traits: migrated, world: world{fail: fail{"check 1": blocked}}, story: "rebuild check lift apply", reason: blocked.Reason},
		{why: "so its record outlasts the finalizer", obj: remove, traits: migrated, world: world{rec: at(record.StageDone), fail: fail{"free": errDown}},
			story: "release forget free", reason: api.ReasonReconcileError, stage: record.StageDone},
		{why: "a removal that cannot be undone waits for a late blocker", obj: remove, traits: migrated, world: world{rec: at(record.StageTeardown), fail: fail{"check 1": blocked}},
			story: "fence check !NotRepaired", reason: blocked.Reason, stage: record.StageTeardown},
		{why: "an installer that needs a fence waits for one", obj: remove, traits: migrated, world: world{rec: at(record.StageFence), impossible: "forbidden"},
			story: "fence repair", reason: api.ReasonFenceUnavailable, stage: record.StageFence},
		{why: "also if an earlier pass went without", obj: remove, traits: migrated, world: world{rec: installed(record.Teardown{Stage: record.StageTeardown, Fence: record.FenceSkipped}), impossible: "forbidden"},
			story: "fence", reason: api.ReasonFenceUnavailable, stage: record.StageTeardown},
		{why: "unless the tenant asks", obj: Object{State: Deleted, Request: teardown.Request{Policy: api.PolicyDelete, AllowUnfenced: true}}, traits: migrated, world: world{rec: at(record.StageTeardown), impossible: "forbidden", fail: fail{"-teardown": slow}},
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
