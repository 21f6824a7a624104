package provider

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var (
	sequences = flag.Int("sequences", 18, "how many random sequences to run")
	firstSeed = flag.Int("first-seed", 1, "seed of the first sequence; the others count up from it")
)

var _ = It("No random sequence of actions, restarts and faults departs from the exit table, destroys a user resource or leaks", Label("random"), func() {
	base := newSeparateWorld().initialize()
	var mu sync.Mutex
	endings, staleReads := map[string]int{}, 0
	concurrently(*sequences, func(i int) {
		seed := *firstSeed + i
		s := &sequence{driver: newDriver(base, fmt.Sprint("seed", seed)).withLaggingCache(seed), random: rand.New(rand.NewPCG(uint64(seed), 0)), heal: func() {}}
		ending := s.run()
		mu.Lock()
		defer mu.Unlock()
		endings[ending]++
		staleReads += s.cache.staleReads
	})
	AddReportEntry("endings", fmt.Sprint(endings))
	AddReportEntry("stale reads", staleReads)
})

// sequence is one seeded run. The seed fixes the choices, though not how fast the
// API servers answer, so each action is also logged.
type sequence struct {
	*driver
	history
	random *rand.Rand
	heal   func()
	// stalled is the hook that waits, if any.
	stalled string
	// interruption is an action that runs just before one of the provider's writes. interruptAfter counts the writes
	// down to it.
	interruption   func()
	interruptAfter int
	interrupting   bool
}

func (s *sequence) run() (ending string) {
	defer s.cleanUp()
	s.define()
	s.net.inject(request.writes, s.onWrite)
	s.order()
	if s.random.IntN(5) > 0 {
		s.stepUntil(api.ReasonReconcileSuccess)
	}
	deleteAt := s.random.IntN(8)
	for turn := 0; turn < 25 && !s.over(); turn++ {
		if turn == deleteAt {
			s.requestDeletion()
		}
		if s.random.IntN(3) == 0 {
			s.interruption, s.interruptAfter = s.act, s.random.IntN(12)
		} else {
			s.act()
		}
		s.advance()
	}

	s.log("end the faults and the blockers")
	s.interruption, s.stalled = nil, ""
	s.heal()
	s.checkNotes()
	s.removeBlockers()
	Eventually(func() bool {
		s.checkedStep()
		return s.over()
	}).WithPolling(100*time.Millisecond).WithTimeout(3*time.Minute).Should(BeTrue(), s.id)
	return s.checkEnd()
}

// define gives the provider a plan for three versions, a password and all hooks. One
// in three has a workload cluster.
func (s *sequence) define() {
	s.provider.Workload = s.random.IntN(3) == 0
	s.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
		target := p.ControlPlane(s.id)
		if s.provider.Workload {
			target = p.Workload(s.id)
			p.SkipWebhooks("*")
		}
		target.Add(s.standardObjects()...)
		target.Add(map[string][]client.Object{"1": {s.configMap("old")}, "2": {s.boardCRD()}, "3": {s.ownNote()}}[obj.Spec.Version]...)
		return nil
	}
	hook := func(name string) testHook {
		return func(context.Context, *widget, *settings, Clusters) error {
			s.checkHook(name)
			if s.stalled == name {
				return Wait("stalled")
			}
			s.hooksDone = append(s.hooksDone, name)
			return nil
		}
	}
	s.provider.Hooks = Hooks[*widget, *settings]{hook(allHooks[0]), hook(allHooks[1]), hook(allHooks[2]), hook(allHooks[3])}
	s.withPassword()
}

func (s *sequence) ownNote() client.Object { return s.custom("Note", s.id, "default") }

// pods returns the service's workload, and its cluster.
func (s *sequence) pods() (client.Client, client.Object) {
	if s.provider.Workload {
		return land.Workload.Client, s.remoteDeployment()
	}
	return s.cluster, s.deployment()
}

func (s *sequence) exists() bool { return presenceOf(s.onboarding, s.service()) != absent }

func (s *sequence) over() bool {
	return !s.exists() && presenceOf(s.platform, s.record()) == absent && !s.hasRequest()
}

// advance runs a step. Sometimes it continues until the fence has been raised, which takes a second.
func (s *sequence) advance() {
	s.checkedStep()
	if s.random.IntN(2) == 0 {
		Eventually(func() bool {
			if !s.exists() || s.condition(api.ConditionReady).Reason != api.ReasonRaisingFence {
				return true
			}
			s.heal() // A fault could keep that status from ever changing.
			s.checkedStep()
			return false
		}).WithPolling(200*time.Millisecond).Should(BeTrue(), s.id)
	}
	s.finalizeNotes()
}

// onWrite runs the interruption if it is due, and checks that the write is allowed.
func (s *sequence) onWrite(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	s.interruptAfter--
	if interruption := s.interruption; interruption != nil && s.interruptAfter < 0 {
		s.log("before " + req.Method + " " + req.URL.Path + ":")
		s.interruption, s.interrupting = nil, true
		interruption()
		s.interrupting = false
		if s.crashed.Load() && s.random.IntN(2) == 0 {
			return refuse(req, send)
		}
	}
	s.checkWrite(request{host: req.URL.Host, method: req.Method, path: req.URL.Path})
	if s.crashed.Load() {
		return s.crash(true)(req, send)
	}
	return send()
}

func (s *sequence) log(action string) { GinkgoWriter.Println(s.id, action) }
