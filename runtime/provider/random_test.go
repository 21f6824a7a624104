package provider

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var (
	sequences = flag.Int("sequences", 24, "how many random sequences to run")
	firstSeed = flag.Int("first-seed", 1, "seed of the first sequence; the others count up from it")
)

var _ = It("No random sequence of actions, restarts and faults destroys a user resource or leaks", Label("random"), func() {
	base := newSeparateWorld().initialize()
	var mu sync.Mutex
	endings := map[string]int{}
	concurrently(*sequences, func(i int) {
		seed := *firstSeed + i
		s := &sequence{driver: newDriver(base, fmt.Sprint("seed", seed)), random: rand.New(rand.NewPCG(uint64(seed), 0)), heal: func() {}}
		ending := s.run()
		mu.Lock()
		defer mu.Unlock()
		endings[ending]++
	})
	AddReportEntry("endings", fmt.Sprint(endings))
})

// sequence is one seeded run. The seed fixes the choices, though not how fast the
// API servers answer, so each action is also logged.
type sequence struct {
	*driver
	random *rand.Rand
	heal   func()

	// notes are the user resources that exist.
	notes []client.Object
	made  int
	// policy is the annotation. forced and released are set once force, or a way of
	// leaving the service, has been asked for: a pass in flight may have seen it.
	policy           string
	forced, released bool
	deleted          bool
	// ambush happens just before the provider's write of that number, counted down.
	ambush      func()
	ambushAfter int
}

func (s *sequence) run() (ending string) {
	defer s.retire()
	s.net.inject(request.writes, s.onWrite)
	s.order()
	if s.random.IntN(5) > 0 {
		s.stepUntil(api.ReasonReconcileSuccess)
	}
	deleteAt := s.random.IntN(8)
	for turn := 0; turn < 25 && presenceOf(s.onboarding, s.service()) != absent; turn++ {
		if turn == deleteAt {
			s.log("delete the service")
			s.deleteService()
			s.deleted = true
		}
		if s.random.IntN(3) == 0 {
			s.ambush, s.ambushAfter = s.act, s.random.IntN(12)
		} else {
			s.act()
		}
		s.advance()
		expectAll(present, s.cluster, s.notes...)
	}

	s.log("end the faults and the blockers")
	s.ambush = nil
	s.heal()
	expectAll(present, s.cluster, s.notes...)
	late := len(s.notes) > 0 && presenceOf(s.onboarding, s.service()) == absent
	for len(s.notes) > 0 {
		s.deleteNote()
	}
	if s.policy == "typo" {
		s.choosePolicy(api.PolicyDelete)
	}
	s.stepUntil(gone)
	s.expectNoLeak()

	switch {
	case s.released:
		return "may be orphaned"
	case s.forced:
		expectAll(absent, s.cluster, s.deployment(), s.webhook(), s.configMap("settings"))
		return "may be forced"
	default:
		Expect(late).To(BeFalse(), "%s: the service object went while a Note existed", s.id)
		expectAll(absent, s.cluster, append(s.standardObjects(), s.boardCRD())...)
		return "uninstalled"
	}
}

// advance runs a pass, and sometimes sees the fence through, which takes a second.
func (s *sequence) advance() {
	s.step()
	if s.random.IntN(2) == 0 {
		Eventually(func() bool {
			if presenceOf(s.onboarding, s.service()) == absent || s.condition(api.ConditionReady).Reason != api.ReasonRaisingFence {
				return true
			}
			s.heal() // A fault could keep that status from ever changing.
			s.step()
			return false
		}).WithPolling(200 * time.Millisecond).Should(BeTrue())
	}
}

// onWrite springs the ambush, and checks that the service never goes under a user.
func (s *sequence) onWrite(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if s.ambushAfter--; s.ambush != nil && s.ambushAfter < 0 {
		ambush := s.ambush
		s.ambush = nil
		s.log("before " + req.Method + " " + req.URL.Path + ":")
		if ambush(); s.dead.Load() {
			return s.die(s.random.IntN(2) == 0)(req, send)
		}
	}
	if req.Method == http.MethodDelete && strings.HasSuffix(req.URL.Path, "/deployments/controller") {
		Expect(s.deleted).To(BeTrue(), s.id)
		if !s.forced {
			Expect(s.notes).To(BeEmpty(), "%s removed the service under its users", s.id)
		}
	}
	return send()
}

func (s *sequence) act() {
	actions := []func(){
		s.createNote, s.createNote, s.createNote, s.deleteNote, s.deleteNote, s.deleteNote, s.deleteNote,
		s.restart, s.restart, s.injectFault, s.injectFault, func() { s.log("heal"); s.heal() },
		s.changePolicy, s.changeVersion, s.damage, s.losePlatformState,
	}
	actions[s.random.IntN(len(actions))]()
}

func (s *sequence) log(action string) { GinkgoWriter.Println(s.id, action) }

// createNote may be refused: by the fence, or for want of a CRD.
func (s *sequence) createNote() {
	// With no service, a Note would be nobody's user resource.
	if presenceOf(s.onboarding, s.service()) == absent || presenceOf(s.cluster, s.noteCRD()) != present {
		return
	}
	s.made++
	note := s.note(fmt.Sprint("note-", s.made))
	err := s.cluster.Create(ctx, clone(note))
	if s.log(fmt.Sprint("create ", note.GetName(), ": ", err)); err == nil {
		s.notes = append(s.notes, note)
	}
}

func (s *sequence) deleteNote() {
	if len(s.notes) > 0 {
		s.log("delete " + s.notes[0].GetName())
		remove(s.cluster, s.notes[0])
		s.notes = s.notes[1:]
	}
}

func (s *sequence) restart() {
	s.log("restart")
	s.dead.Store(true)
}

func (s *sequence) injectFault() {
	s.heal()
	i, j := s.random.IntN(6), s.random.IntN(4)
	s.log(fmt.Sprint("fault ", j, " on target ", i))
	lostAnswer := func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if resp, err := send(); err == nil {
			_ = resp.Body.Close()
		}
		return refuse(req, send)
	}
	target := []match{
		listsNotes, toControlPlane, controlPlaneWrites, call(http.MethodGet, "/customresourcedefinitions"),
		func(r request) bool { return r.to(land.Platform) && r.writes() },
		func(r request) bool { return r.to(land.Onboarding) && r.writes() },
	}[i]
	s.heal = s.net.inject(target, []fault{answer(http.StatusInternalServerError), answer(http.StatusTooManyRequests), refuse, lostAnswer}[j])
}

func (s *sequence) changePolicy() {
	policies := []string{api.PolicyDelete, api.PolicyDelete, "typo", "typo", api.PolicyForce, api.PolicyOrphan, "unmanage"}
	s.choosePolicy(policies[s.random.IntN(len(policies))])
}

func (s *sequence) choosePolicy(policy string) {
	if presenceOf(s.onboarding, s.service()) == absent {
		return
	}
	s.log("policy " + policy)
	s.forced = s.forced || policy == api.PolicyForce
	s.released = s.released || slices.Contains([]string{api.PolicyOrphan, "unmanage"}, policy)
	if s.setManaged(policy != "unmanage"); policy != "unmanage" {
		s.policy = policy
		s.setPolicy(policy)
	}
}

func (s *sequence) changeVersion() {
	if s.log("change the plan"); s.random.IntN(2) == 0 {
		s.plansAlso()
	} else {
		s.plansAlso(s.boardCRD())
	}
}

func (s *sequence) damage() {
	s.log("delete the workload by hand")
	Expect(client.IgnoreNotFound(s.cluster.Delete(ctx, s.deployment()))).To(Succeed())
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
}
