package provider

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// exit is a row of the table in docs/deletion.md. It is written down here independently of the runtime's own
// table.
type exit struct {
	name string
	// untouched allows no write to the ControlPlane except to lift a fence.
	untouched bool
	// deletesPods and deletesCRDs allow those to be deleted.
	deletesPods, deletesCRDs bool
	hooks                    int
}

var (
	allHooks = []string{"Blockers", "BeforeTeardown", "Teardown", "AfterTeardown"}

	notDeleted    = exit{name: "not deleted"}
	unmanaged     = exit{name: "unmanaged", untouched: true}
	invalidPolicy = exit{name: "invalid policy"}
	deleteExit    = exit{name: "delete", deletesPods: true, deletesCRDs: true, hooks: 4}
	forceExit     = exit{name: "force", deletesPods: true, hooks: 2}
	orphanExit    = exit{name: "orphan", untouched: true}
	byHandExit    = exit{name: "by hand", untouched: true, deletesPods: true}
)

// lastHooks returns the hooks that the exit runs.
func (e exit) lastHooks() []string { return allHooks[len(allHooks)-e.hooks:] }

// history is what the tenant and the provider have done in a sequence.
type history struct {
	deleted, unmanaged, byHand bool
	policy                     string
	lostRecord, tampered       bool
	// notes are the user resources that have not been deleted. finalizing are the deleted ones that wait for the
	// service to finalize them.
	notes, finalizing []client.Object
	made              int
	claim             client.Object

	// during is the exit that the tenant had asked for when the current reconcile began. ended is the exit of the last
	// reconcile that had more to do than to release access.
	during, ended exit
	// forced is set once a reconcile has run under force, which cannot always be undone.
	forced, installed bool
	hooksDone         []string
	firstPassword     string
}

func (s *sequence) asked() exit {
	orphan := s.policy == api.PolicyOrphan || s.unmanaged
	switch {
	case s.byHand:
		return byHandExit
	case !s.deleted && s.unmanaged:
		return unmanaged
	case !s.deleted:
		return notDeleted
	case s.policy == "typo" || s.provider.Workload && orphan && s.policy != api.PolicyForce:
		return invalidPolicy
	case s.policy == api.PolicyForce:
		return forceExit
	case orphan:
		return orphanExit
	default:
		return deleteExit
	}
}

func (s *sequence) hasRequest() bool {
	request := s.accessRequest()
	Expect(client.IgnoreNotFound(s.platform.Get(ctx, client.ObjectKeyFromObject(request), request))).To(Succeed())
	return slices.Contains(request.Finalizers, platform.AccessFinalizer)
}

// undecided reports whether the provider has more to do than to release access.
func (s *sequence) undecided() bool {
	if presenceOf(s.platform, s.record()) == absent {
		return s.hasRequest()
	}
	var rec record.Record
	Expect(json.Unmarshal([]byte(read(s.platform, s.record()).Data["record.json"]), &rec)).To(Succeed())
	return !rec.Teardown.Stage.Final()
}

// checkedStep runs a step and checks that no data was lost. A reconcile reads the service object before its first
// write, so an interruption cannot change its exit.
func (s *sequence) checkedStep() {
	s.during = s.asked()
	if s.undecided() {
		s.ended = s.during
		s.forced = s.forced || s.during == forceExit
	}
	s.step()
	expectAll(present, s.cluster, s.notes...)
	expectAll(terminating, s.cluster, s.finalizing...)
	if presenceOf(s.cluster, &corev1.Secret{ObjectMeta: s.meta("password")}) == present {
		s.firstPassword = cmp.Or(s.firstPassword, s.password())
		// If the record is lost after the deletion has finished, the provider starts over.
		Expect(s.password() == s.firstPassword || s.lostRecord && s.deleted).To(BeTrue(), "%s changed the password", s.id)
	}
}

func (s *sequence) checkHook(name string) {
	Expect(s.during.lastHooks()).To(ContainElement(name), "%s ran a hook under %s", s.id, s.during.name)
}

func (s *sequence) checkWrite(r request) {
	if r.to(land.Platform) || r.to(land.Onboarding) {
		return
	}
	deletes := func(resource string) bool {
		return r.method == http.MethodDelete && strings.Contains(r.path, "/"+resource+"/")
	}
	s.installed = s.installed || r.method == http.MethodPatch
	allowed := true
	switch {
	case deletes("validatingadmissionpolicies"), deletes("validatingadmissionpolicybindings"):
	case strings.Contains(r.path, "/serviceaccounts"): // Tokens are renewed for as long as pods run.
	case toControlPlane(r) && s.during.untouched, deletes("persistentvolumeclaims"):
		allowed = false
	case deletes("customresourcedefinitions"):
		allowed = s.during.deletesCRDs
	case deletes("notes"):
		allowed = s.during != forceExit
	case deletes("deployments"):
		allowed = s.during.deletesPods && (s.during != deleteExit || len(s.notes)+len(s.finalizing) == 0)
	}
	Expect(allowed).To(BeTrue(), "%s sent %s under %s, with %d Notes", s.id, r, s.during.name, len(s.notes)+len(s.finalizing))
}

// checkNotes checks that no Note has outlived the service. It runs just before the tenant removes what still
// blocks.
func (s *sequence) checkNotes() {
	if s.ended == deleteExit && !s.forced && !s.tampered && !s.undecided() {
		Expect(slices.Concat(s.notes, s.finalizing)).To(BeEmpty(), "%s stranded a Note", s.id)
	}
}

func (s *sequence) checkEnd() (ending string) {
	sent := func(reason string) bool { return slices.Contains(s.sent, reason) }
	if sent("FenceLeft") {
		for _, obj := range s.fence() {
			Expect(client.IgnoreNotFound(s.cluster.Delete(ctx, obj))).To(Succeed())
		}
	}
	s.expectNoLeak()
	awaitGone(s.platform, &platform.AccessRequest{ObjectMeta: s.onPlatform("wl")})
	if s.provider.Workload && s.claim != nil {
		expectAll(present, s.platform, s.workloadRequest())
	} else {
		awaitGone(s.platform, s.workloadRequest())
	}
	if !s.installed {
		return "nothing installed"
	}

	Expect(s.hooksDone).To(ContainElements(s.ended.lastHooks()[max(0, s.ended.hooks-2):]), s.id)
	cleaned, whole := !s.ended.untouched && !sent("ControlPlaneUnreachable"), s.ended == deleteExit && !s.forced && !s.tampered
	if cleaned {
		expectAll(absent, s.cluster, s.deployment(), s.webhook(), s.configMap("settings"), s.configMap("old"))
	}
	if whole {
		Expect(s.hooksDone).To(ContainElements(allHooks), s.id)
		expectAll(absent, s.cluster, s.noteCRD(), s.boardCRD())
	}

	cluster, deployment := s.pods()
	if s.claim != nil {
		expectAll(present, cluster, s.claim)
	}
	if s.provider.Workload {
		expectAll(absent, cluster, deployment)
		if s.claim == nil {
			Expect(presenceOf(cluster, s.workloadNamespace())).NotTo(Equal(present), s.id)
		} else {
			Expect(read(cluster, s.workloadNamespace()).Labels).To(HaveKey(s.group.Retained()), s.id)
			Expect(s.sent).To(ContainElement("VolumeClaimsKept"), s.id)
		}
	}
	switch stored := presenceOf(s.platform, s.storedObjects()); {
	case s.claim != nil || !cleaned && !s.lostRecord:
		Expect(stored).To(Equal(present), "%s lost the stored objects", s.id)
	case whole:
		Expect(stored).To(Equal(absent), "%s leaked the stored objects", s.id)
	}
	return s.ended.name
}
