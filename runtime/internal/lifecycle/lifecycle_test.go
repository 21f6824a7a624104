package lifecycle

import (
	"cmp"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/report"
)

const accessTimeout = 10 * time.Minute

var (
	withPlan = Traits{LastReversible: inventory.StageWorkloads}
	migrated = Traits{LastReversible: inventory.StageFence, NeedsFence: true, MayPredateRecord: true}

	errDown = errors.New("no route to host")
	slow    = report.Waiting(api.ReasonRemovingResources, "slow")
	typo    = report.Failing(api.ReasonInvalidDeletionPolicy, "typo")
)

type fail = map[string]error

func at(stage inventory.Stage) *inventory.Record {
	return &inventory.Record{Stage: stage, Started: true, Fence: stage.After(inventory.StageOwnResources) && !stage.Final()}
}

func forcedAt(stage inventory.Stage) *inventory.Record {
	return &inventory.Record{Stage: stage, Started: true, Forced: true}
}

func deletedWith(policy string) Object { return Object{State: Deleted, Policy: policy} }

// In a story, "-x" removes what goes in the stage x, "!X" is an Event or a warning, a
// word with a capital is a hook, and "free" takes the finalizer off.
func TestTransitions(t *testing.T) {
	const (
		serving    = inventory.StageServing
		upToFence  = "check Blockers BeforeTeardown check -ownresources fence "
		afterFence = "check Blockers fence check Teardown fence check -teardown fence check -workloads fence -remainder fence look -crd AfterTeardown lift "
		noRecord   = inventory.Stage("no record")
	)
	remove, force, orphan := deletedWith(api.PolicyDelete), deletedWith(api.PolicyForce), deletedWith(api.PolicyOrphan)
	for _, c := range []struct {
		why    string
		obj    Object
		world  world
		traits Traits
		// after is how long ago an earlier pass ran, if one did.
		after time.Duration

		story, reason string
		stage         inventory.Stage
	}{
		{why: "a new service waits for its config before it has a record", world: world{fail: fail{"config": typo}}, reason: typo.Reason, stage: noRecord},
		{why: "it waits for the hold once it has one", world: world{fail: fail{"hold": slow}}, reason: slow.Reason},
		{why: "it is then installed", story: "apply"},
		{why: "an unmanaged one is only looked at", obj: Object{Unmanaged: true, Preview: true}, world: world{record: at(serving)}, story: "preview"},
		{why: "a new object takes over the service and not its deletion", obj: Object{UID: "new"}, world: world{record: at(inventory.StageWorkloads)}, story: "lift apply"},
		{why: "a token that fails is the outcome of a pass with no other", world: world{fail: fail{"tokens": errDown}}, story: "apply", reason: api.ReasonReconcileError},
		{why: "a living object lets go of a lost cluster, with no hook", world: world{record: at(serving), noCluster: true, workload: true},
			story: "-workloads@workload-but-claims -remainder@workload-but-claims release forget", reason: api.ReasonWaitingForControlPlane, stage: noRecord},
		{why: "it finishes letting go before it serves a new cluster", world: world{record: at(inventory.StageLeft)}, story: "release apply"},

		{why: "delete goes through every stage", obj: remove, world: world{record: at(serving)}, story: upToFence + afterFence + "release forget free", stage: noRecord},
		{why: "data that stays keeps the stored objects", obj: remove, world: world{record: at(inventory.StageAfterTeardown), claims: true}, story: "AfterTeardown lift release free", stage: noRecord},
		{why: "a blocked service stays in repair", obj: remove, world: world{record: at(serving), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "so does one whose Blockers hook waits", obj: remove, world: world{record: at(serving), fail: fail{"Blockers": slow}}, story: "check Blockers apply", reason: slow.Reason},
		{why: "own resources that are going are not put back", obj: remove, world: world{record: at(inventory.StageOwnResources), fail: fail{"-ownresources": slow}},
			story: "check -ownresources repair", reason: slow.Reason, stage: inventory.StageOwnResources},
		{why: "a late blocker brings the service back while it has pods", obj: remove, world: world{record: at(inventory.StageWorkloads), fail: fail{"check 1": blocked}},
			story: "fence check lift apply", reason: blocked.Reason},
		{why: "nothing is removed until a fence holds again", obj: remove, world: world{record: at(inventory.StageRemainder), fail: fail{"fence": slow}},
			story: "fence", reason: slow.Reason, stage: inventory.StageRemainder},
		{why: "with no fence the CRDs stay", obj: remove, world: world{record: at(inventory.StageRemainder), impossible: "forbidden"},
			story: "fence !FenceUnavailable -remainder AfterTeardown release forget free", stage: noRecord},
		{why: "no access is no clear check", obj: remove, world: world{record: at(serving), fail: fail{"access": platform.ErrPending}}, reason: api.ReasonCheckFailed},
		{why: "nor is a record that cannot be read", obj: remove, world: world{fail: fail{"load": errDown}}, reason: api.ReasonCheckFailed, stage: noRecord},
		{why: "a request with no record means a lost one", obj: remove, world: world{requested: true, fail: fail{"rebuild": slow}}, story: "rebuild", reason: slow.Reason},
		{why: "an invalid policy takes the deletion back", obj: Object{State: Deleted, Mistake: typo}, world: world{record: at(inventory.StageTeardown)}, story: "lift apply", reason: typo.Reason},
		{why: "but not past the point of no return", obj: Object{State: Deleted, Mistake: typo}, world: world{record: at(inventory.StageRemainder)}, reason: typo.Reason, stage: inventory.StageRemainder},
		{why: "the finalizer outlasts the access", obj: remove, world: world{record: at(inventory.StageDone), fail: fail{"release": slow}}, story: "release", reason: slow.Reason, stage: inventory.StageDone},

		{why: "force checks nothing and keeps the CRDs", obj: force, world: world{record: at(serving), claims: true},
			story: "Teardown -teardown -workloads -remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force that is withdrawn in time starts over", obj: remove, world: world{record: forcedAt(inventory.StageWorkloads), fail: fail{"check 1": blocked}}, story: "check apply", reason: blocked.Reason},
		{why: "force that is withdrawn too late stands", obj: remove, world: world{record: forcedAt(inventory.StageRemainder), claims: true},
			story: "-remainder AfterTeardown !Forced release free", stage: noRecord},
		{why: "force tries a cluster for a while", obj: force, world: world{record: at(serving), fail: fail{"access": errDown}}, after: unreachableGrace / 2, reason: api.ReasonWaitingForAccess},
		{why: "and then goes on without it", obj: force, world: world{record: at(inventory.StageFence), workload: true, fail: fail{"access": errDown}}, after: unreachableGrace,
			story: "Teardown -workloads@workload -remainder@workload AfterTeardown !FenceLeft !ControlPlaneUnreachable release free", stage: noRecord},
		{why: "pending access gets longer", obj: force, world: world{record: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout / 2, reason: api.ReasonWaitingForAccess},
		{why: "but not for ever", obj: force, world: world{record: at(serving), fail: fail{"access": platform.ErrPending}}, after: accessTimeout,
			story: "Teardown AfterTeardown !ControlPlaneUnreachable release free", stage: noRecord},

		{why: "orphan needs no ControlPlane", obj: orphan, world: world{record: at(serving), fail: fail{"access": errDown}}, story: "!Orphaned release free", stage: noRecord},
		{why: "but lifts a fence", obj: orphan, world: world{record: at(inventory.StageWorkloads)}, story: "lift !Orphaned release free", stage: noRecord},
		{why: "or names it", obj: orphan, world: world{record: at(inventory.StageWorkloads), fail: fail{"access": errDown}}, after: unreachableGrace, story: "!FenceLeft !Orphaned release free", stage: noRecord},
		{why: "a finalizer removed by hand takes the pods", obj: Object{State: Gone}, world: world{record: at(inventory.StageFence), workload: true},
			story: "lift -workloads@workload-but-claims -remainder@workload-but-claims !Orphaned release", stage: noRecord},
		{why: "and asks for no access while it releases", obj: Object{State: Gone}, world: world{record: &inventory.Record{UID: "old", Stage: inventory.StageLeft, Started: true}, workload: true}, story: "release", stage: noRecord},
		{why: "a cluster that is gone leaves the last hooks and the pods", obj: remove, world: world{requested: true, noCluster: true, workload: true},
			story: "Teardown rebuild -workloads@workload -remainder@workload AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "pods out of reach are named", obj: remove, world: world{record: at(serving), noCluster: true, workload: true, fail: fail{"workload": access.ErrClosed}},
			story: "!WorkloadLeft Teardown AfterTeardown !ControlPlaneGone release forget free", stage: noRecord},
		{why: "nothing installed runs no hook", obj: remove, world: world{record: &inventory.Record{}}, story: "release forget free", stage: noRecord},

		{why: "a service that predates its record is not taken for absent", obj: remove, traits: migrated, world: world{fail: fail{"check 1": blocked}}, story: "rebuild check lift apply", reason: blocked.Reason},
		{why: "so its record outlasts the finalizer", obj: remove, traits: migrated, world: world{record: at(inventory.StageDone), fail: fail{"free": errDown}},
			story: "release forget free", reason: api.ReasonReconcileError, stage: inventory.StageDone},
		{why: "a removal that cannot be undone waits for a late blocker", obj: remove, traits: migrated, world: world{record: at(inventory.StageTeardown), fail: fail{"check 1": blocked}},
			story: "fence check !NotRepaired", reason: blocked.Reason, stage: inventory.StageTeardown},
		{why: "an installer that needs a fence waits for one", obj: remove, traits: migrated, world: world{record: at(inventory.StageFence), impossible: "forbidden"},
			story: "fence repair", reason: api.ReasonFenceUnavailable, stage: inventory.StageFence},
		{why: "also if an earlier pass went without", obj: remove, traits: migrated, world: world{record: &inventory.Record{Stage: inventory.StageTeardown, Started: true, Unfenced: true}, impossible: "forbidden"},
			story: "fence", reason: api.ReasonFenceUnavailable, stage: inventory.StageTeardown},
		{why: "unless the tenant asks", obj: Object{State: Deleted, Policy: api.PolicyDelete, AllowUnfenced: true}, traits: migrated, world: world{record: at(inventory.StageTeardown), impossible: "forbidden", fail: fail{"-teardown": slow}},
			story: "fence !FenceUnavailable check Teardown check -teardown", reason: slow.Reason, stage: inventory.StageTeardown},
	} {
		t.Run(c.why, func(t *testing.T) {
			// The clock is synctest's, so the sleep takes no time.
			synctest.Test(t, func(t *testing.T) {
				g, w := NewWithT(t), &c.world
				machine := w.machine(cmp.Or(c.traits, withPlan), &Memory{})
				if c.after > 0 {
					machine.Run(t.Context(), c.obj)
					time.Sleep(c.after)
				}
				outcome := machine.Run(t.Context(), c.obj)
				g.Expect(w.story()).To(Equal(c.story))
				g.Expect(cmp.Or(outcome.Halt, &report.Halt{}).Reason).To(Equal(c.reason))
				g.Expect(cmp.Or(w.record, &inventory.Record{Stage: noRecord}).Stage).To(Equal(c.stage))
			})
		})
	}
}
