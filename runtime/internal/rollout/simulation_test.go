package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

// simulation runs decide and advance on a fleet, with a clock that moves in steps.
type simulation struct {
	services int
	spec     api.RolloutSpec
	// failing is the share of services that never become Ready. The others take upgradeTime.
	failing     float64
	upgradeTime time.Duration
	step        time.Duration
}

type simulated struct {
	phase                     api.RolloutPhase
	took                      time.Duration
	reached, broken, mostBusy int
}

func (s simulation) run(seed uint64) (result simulated) {
	type turn struct {
		record.Turn
		fails bool
	}
	random, r, began := rand.New(rand.NewPCG(seed, 0)), Rollout{ID: "r", Policy: policyOf(&s.spec)}, time.Unix(0, 0)
	fleet, turns := make([]member, s.services), map[int]*turn{}
	for i := range fleet {
		fleet[i] = member{key: types.NamespacedName{Namespace: fmt.Sprintf("%06d", i), Name: "dev"}, standing: waiting}
	}
	for now := began; ; now = now.Add(s.step) {
		for i, t := range turns {
			t.Turn = advance(t.Turn, r, observation{change: Taken, ready: !t.fails && now.Sub(t.Started.Time) >= s.upgradeTime}, now)
			if fleet[i].standing = recordedPlace(&record.Record{Rollout: t.Turn}).standing; fleet[i].standing != upgrading {
				delete(turns, i)
			}
		}
		d := decide(r.Policy, fleet)
		if d.phase != api.RolloutProgressing && len(turns) == 0 {
			result.phase, result.took = d.phase, now.Sub(began)
			return result
		}
		for _, key := range d.start {
			i, _ := strconv.Atoi(key.Namespace)
			turns[i] = &turn{record.Turn{Rollout: r.ID, State: record.TurnUpgrading, Started: metav1.NewMicroTime(now)}, random.Float64() < s.failing}
			fleet[i].standing = upgrading
			if result.reached++; turns[i].fails {
				result.broken++
			}
		}
		result.mostBusy = max(result.mostBusy, len(turns))
	}
}

func TestRandomFailuresNeverExceedTheSlots(t *testing.T) {
	for seed := range uint64(40) {
		g := NewWithT(t)
		s := simulation{services: 500, failing: []float64{0, 0.01, 0.1, 0.5, 1}[seed%5], step: time.Minute}
		result := s.run(seed)
		g.Expect(result.mostBusy).To(BeNumerically("<=", 100), "seed %d", seed)
		g.Expect(result.broken).To(BeNumerically("<=", min(firstSlots+result.reached-result.broken, 100)), "each broken service has a slot, seed %d", seed)
		halted := result.phase == api.RolloutHalted
		g.Expect(halted).To(Equal(result.broken >= 25 || result.reached < s.services), "seed %d", seed)
		if s.failing == 1 {
			g.Expect(result.reached).To(Equal(2))
		}
	}
}

func TestAHundredThousandServices(t *testing.T) {
	g := NewWithT(t)
	s := simulation{services: 100_000, spec: api.RolloutSpec{MaxConcurrent: new(intstr.FromString("20%"))}, step: 5 * time.Minute}
	for failing, phase := range map[float64]api.RolloutPhase{0.001: api.RolloutComplete, 0.3: api.RolloutHalted} {
		s.failing = failing
		result := s.run(1)
		g.Expect(result.phase).To(Equal(phase))
		reachedAll := result.reached == s.services
		g.Expect(reachedAll).To(Equal(phase == api.RolloutComplete))
		g.Expect(result.broken).To(BeNumerically("<", 5000+result.mostBusy))
	}
}

// BenchmarkSimulation reports simulated time, with the default settings and services that take 30 seconds to become Ready.
func BenchmarkSimulation(b *testing.B) {
	for _, services := range []int{100, 1000, 10_000, 100_000} {
		for _, failing := range []float64{0, 0.0005, 0.01, 0.2, 1} {
			b.Run(fmt.Sprintf("%d/failing=%v", services, failing), func(b *testing.B) {
				var result simulated
				for b.Loop() {
					result = simulation{services: services, failing: failing, upgradeTime: 30 * time.Second, step: 30 * time.Second}.run(1)
				}
				b.ReportMetric(result.took.Minutes(), "minutes")
				b.ReportMetric(float64(result.reached), "reached")
				b.ReportMetric(float64(result.broken), "broken")
				b.ReportMetric(float64(slices.Index([]api.RolloutPhase{api.RolloutComplete, api.RolloutHalted}, result.phase)), "halted")
			})
		}
	}
}
