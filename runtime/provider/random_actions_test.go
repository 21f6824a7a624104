package provider

import (
	"fmt"
	"net/http"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

func (s *sequence) act() {
	actions := []func(){
		s.createNote, s.createNote, s.createNote, s.deleteNote, s.deleteNote, s.deleteNote, s.deleteNote, s.deleteNote,
		s.restart, s.restart, s.injectFault, s.injectFault, s.endFaults, s.endFaults, s.stallHook,
		s.changePolicy, s.changePolicy, s.changeVersion, s.changeVersion, s.damage, s.losePlatformState,
		s.makeClaim, s.makeClaim, s.deleteFence, s.removeFinalizer,
	}
	actions[s.random.IntN(len(actions))]()
}

func (s *sequence) requestDeletion() {
	if !s.deleted {
		s.log("delete the service")
		s.deleteService()
		s.deleted = true
	}
}

// createNote tries to create a Note. The fence may refuse it, or its CRD may be missing.
func (s *sequence) createNote() {
	// Without a service object, a Note is not a user resource. Also, the provider cannot protect a Note if the tenant
	// deletes the fence and creates the Note between two of the provider's requests.
	if !s.exists() || presenceOf(s.cluster, s.noteCRD()) != present || s.tampered && s.interrupting {
		return
	}
	s.made++
	note := s.note(fmt.Sprint("note-", s.made))
	if s.random.IntN(2) == 0 {
		note.SetFinalizers([]string{"example.com/the-service"})
	}
	err := s.cluster.Create(ctx, clone(note))
	s.log(fmt.Sprint("create ", note.GetName(), note.GetFinalizers(), ": ", err))
	if err == nil {
		s.notes = append(s.notes, note)
	}
}

func (s *sequence) deleteNote() {
	if len(s.notes) == 0 {
		return
	}
	note := s.notes[0]
	s.log("delete " + note.GetName())
	remove(s.cluster, note)
	s.notes = s.notes[1:]
	if len(note.GetFinalizers()) > 0 {
		s.finalizing = append(s.finalizing, note)
	}
}

// finalizeNotes acts as the service's controller, which is slow and works only while its Deployment exists.
func (s *sequence) finalizeNotes() {
	if len(s.finalizing) > 0 && s.random.IntN(2) == 0 && presenceOf(s.pods()) == present {
		s.log("finalize " + s.finalizing[0].GetName())
		removeFinalizers(s.cluster, s.finalizing[0])
		s.finalizing = s.finalizing[1:]
	}
}

// removeBlockers acts as a tenant who wants the deletion to finish.
func (s *sequence) removeBlockers() {
	for len(s.notes) > 0 {
		s.deleteNote()
	}
	for _, note := range s.finalizing {
		removeFinalizers(s.cluster, note)
	}
	s.finalizing = nil
	if s.asked() == invalidPolicy {
		s.choosePolicy(api.PolicyDelete)
	}
}

func (s *sequence) restart() {
	s.log("restart")
	s.crashed.Store(true)
}

func (s *sequence) injectFault() {
	lostAnswer := func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if resp, err := send(); err == nil {
			_ = resp.Body.Close()
		}
		return refuse(req, send)
	}
	targets := []match{
		listsNotes, toControlPlane, controlPlaneWrites, call(http.MethodGet, "/customresourcedefinitions"),
		func(r request) bool { return r.to(land.Platform) && r.writes() },
		func(r request) bool { return r.to(land.Onboarding) && r.writes() },
		func(r request) bool { return r.to(land.Workload) },
	}
	faults := []fault{answer(http.StatusInternalServerError), answer(http.StatusTooManyRequests), refuse, lostAnswer}
	i, j := s.random.IntN(len(targets)), s.random.IntN(len(faults))
	s.log(fmt.Sprint("fault ", j, " on target ", i))
	s.heal()
	s.heal = s.net.inject(targets[i], faults[j])
}

func (s *sequence) endFaults() {
	s.log("end the faults, and let the hooks succeed")
	s.heal()
	s.stalled = ""
}

func (s *sequence) stallHook() {
	s.stalled = allHooks[s.random.IntN(len(allHooks))]
	s.log("stall " + s.stalled)
}

func (s *sequence) changePolicy() {
	policies := []string{api.PolicyDelete, api.PolicyDelete, "typo", api.PolicyForce, api.PolicyForce, api.PolicyOrphan, "unmanage"}
	s.choosePolicy(policies[s.random.IntN(len(policies))])
}

func (s *sequence) choosePolicy(policy string) {
	if !s.exists() {
		return
	}
	s.log("policy " + policy)
	s.unmanaged = policy == "unmanage"
	s.setManaged(!s.unmanaged)
	if !s.unmanaged {
		s.policy = policy
		s.setPolicy(policy)
	}
}

func (s *sequence) changeVersion() {
	if version := fmt.Sprint(1 + s.random.IntN(3)); s.exists() {
		s.log("version " + version)
		s.setVersion(version)
	}
}

func (s *sequence) damage() {
	s.log("delete the workload by hand")
	cluster, deployment := s.pods()
	Expect(client.IgnoreNotFound(cluster.Delete(ctx, deployment))).To(Succeed())
}

// losePlatformState deletes the record or the request, but never both: with
// neither, the provider rightly concludes that nothing is installed.
func (s *sequence) losePlatformState() {
	if presenceOf(s.platform, s.record()) != present || presenceOf(s.platform, s.accessRequest()) != present {
		return
	}
	lost := []client.Object{s.record(), s.accessRequest()}[s.random.IntN(2)]
	s.log("lose " + lost.GetName())
	remove(s.platform, lost)
	s.lostRecord = s.lostRecord || lost.GetName() == s.record().Name
}

// makeClaim creates a volume claim beside the pods, as the StatefulSet controller would.
func (s *sequence) makeClaim() {
	if cluster, deployment := s.pods(); s.claim == nil && presenceOf(cluster, deployment) == present {
		s.log("make a volume claim")
		s.claim = claim(deployment.GetNamespace(), "data")
		create(cluster, s.claim)
	}
}

func (s *sequence) deleteFence() {
	if binding := s.fence()[1]; presenceOf(s.cluster, binding) == present {
		s.log("delete the fence")
		remove(s.cluster, binding)
		s.tampered = true
	}
}

func (s *sequence) removeFinalizer() {
	if s.deleted && s.exists() {
		s.log("remove the finalizer by hand")
		removeFinalizers(s.onboarding, s.service())
		s.byHand = true
	}
}
