package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/manifest"
)

type service struct {
	api.Service
	name, version string
}

func (s service) GetName() string                  { return s.name }
func (service) GetNamespace() string               { return "a" }
func (service) GetDeletionTimestamp() *metav1.Time { return nil }
func (service) GetCreationTimestamp() metav1.Time  { return metav1.NewTime(time.Now().Add(-time.Hour)) }
func (s service) GetServiceSpec() api.ServiceSpec  { return api.ServiceSpec{Version: s.version} }

type config struct {
	api.Config `json:"-"`
	Spec       api.ConfigSpec `json:"spec"`
}

func (config) GetUID() types.UID               { return "uid" }
func (config) GetGeneration() int64            { return 1 }
func (c config) GetConfigSpec() api.ConfigSpec { return c.Spec }

// reconciled returns a reconcile of tenant n, whose service runs version. An empty version means that none is applied yet.
func reconciled(n int, version string, stop *status.Stop) Reconciled {
	rec := &record.Record{Upgrade: record.Upgrade{Applied: record.Applied{Version: version, Digest: version, Spec: json.RawMessage(`{}`)}}}
	if version != "" {
		rec.Inventory.MarkInstalled()
	}
	return Reconciled{service{name: fmt.Sprintf("t%05d", n), version: "typed"}, status.Outcome{Record: rec, Stop: stop}, time.Now(), nil}
}

func surveyOf(c *Census, try Try) *Survey {
	return &Survey{
		Census: c, Try: try, Clock: clock.RealClock{}, Config: func(context.Context) (api.Config, error) { return config{}, nil },
		StartTurns: func([]types.NamespacedName) {}, WakeAll: func() {},
	}
}

func offering(versions ...string) Try {
	return func(_ context.Context, _ api.Config, _ json.RawMessage, version string) error {
		if slices.Contains(versions, version) || version == "latest" {
			return nil
		}
		return &manifest.UnknownVersionError{Version: version, Offered: versions}
	}
}

func TestTheNumberOfVersionAndReasonLabelsIsBounded(t *testing.T) {
	g, c := NewWithT(t), NewCensus()
	for n := range 1000 {
		c.Count(reconciled(n, fmt.Sprint("any-", n), status.Waiting(status.Cause{Reason: fmt.Sprint("MadeUp", n)}, "")), &Clock{})
	}
	c.Count(reconciled(1000, "v1", nil), &Clock{})
	c.Count(reconciled(1001, "v1", nil), &Clock{})

	summary := surveyOf(c, func(context.Context, api.Config, json.RawMessage, string) error { return nil }).take(t.Context(), &offer{}).summary
	g.Expect(summary.Versions).To(And(HaveLen(maxUnlisted+1), ContainElements(api.VersionStatus{Version: "v1", Services: 2}, api.VersionStatus{Version: otherVersions, Services: 981})))
	g.Expect(summary.Generation).To(BeZero(), "a plan that takes any version withdraws none")
	g.Expect(c.tally(nil).services).To(HaveLen(maxUnlisted + 1))
	g.Expect(c.tally(nil).since).To(And(HaveLen(2), HaveKey(state{api.PhaseProgressing, reasonOther})))
}

func TestEveryReasonOfTheRuntimeKeepsItsName(t *testing.T) {
	g := NewWithT(t)
	source, err := os.ReadFile("../../api/names.go")
	g.Expect(err).NotTo(HaveOccurred())
	notOfReady := []string{api.ReasonNothingBlocks, api.ReasonDependentsPresent, api.ReasonNoDependents, api.ReasonNameMismatch, api.ReasonVersionInUse, api.ReasonVersionsOffered,
		api.ReasonNotObserved, api.ReasonViolationsTolerated, api.ReasonInvalidVersion, api.ReasonWaitingForTurn, api.ReasonWaitingForWindow, api.ReasonRolloutPaused, api.ReasonRolloutHalted, api.ReasonPreviewPassed}
	var declared []string
	for _, match := range regexp.MustCompile(`(?:\t|const )Reason\w+ += "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, string(match[1]))
	}
	g.Expect(slices.Concat(reasons, notOfReady)).To(ConsistOf(declared), "add a new reason of Ready to the causes in the package status")
}

func TestThePlanIsAskedOnceAndWithASpecThatItAccepts(t *testing.T) {
	g, c, calls := NewWithT(t), NewCensus(), 0
	s := surveyOf(c, func(ctx context.Context, cfg api.Config, spec json.RawMessage, version string) error {
		calls++
		if spec == nil {
			return errors.New("spec.size is required")
		}
		return offering("v10", "v2")(ctx, cfg, spec, version)
	})
	var known offer
	g.Expect(s.take(t.Context(), &known).summary.Versions).To(BeEmpty())
	for n := 8; n > 0; n-- {
		c.Count(reconciled(n, "v1", nil), &Clock{})
	}
	c.Count(reconciled(0, "latest", nil), &Clock{})

	summary := s.take(t.Context(), &known).summary
	g.Expect(summary.Versions).To(Equal([]api.VersionStatus{
		{Version: "latest", Services: 1, Offered: new(true)}, {Version: "v1", Services: 8, Offered: new(false)},
		{Version: "v2", Offered: new(true)}, {Version: "v10", Offered: new(true)},
	}))
	_, message := summary.Withdrawal()
	g.Expect(message).To(HavePrefix("8 services still run what is no longer on offer (v1): a/t00001, a/t00002, a/t00003, a/t00004, a/t00005 and 3 more."))
	calls = 0
	g.Expect(s.take(t.Context(), &known).summary).To(Equal(summary))
	g.Expect(calls).To(BeZero())
}

func TestAVersionThatMigratedCodeServesIsNeverWithdrawn(t *testing.T) {
	g, c := NewWithT(t), NewCensus()
	unmoved := reconciled(0, "", nil)
	unmoved.Outcome.Record = &record.Record{Inventory: objects.Inventory{State: objects.Installed}}
	c.Count(unmoved, &Clock{})
	c.Count(reconciled(1, "v1", nil), &Clock{})

	s := surveyOf(c, offering("v2"))
	withdrawn, _ := s.take(t.Context(), &offer{}).summary.Withdrawn()
	g.Expect(withdrawn).To(ConsistOf("typed", "v1"), "a record of the first release has no version either")
	s.OwnCode = true
	g.Expect(s.take(t.Context(), &offer{}).summary.Versions).To(ConsistOf(
		api.VersionStatus{Version: "typed", Services: 1}, api.VersionStatus{Version: "v1", Services: 1, Offered: new(false)}, api.VersionStatus{Version: "v2", Offered: new(true)}))
}

func TestTheReadyCountMovesOnlyAsFarAsIsCertain(t *testing.T) {
	g, s := NewWithT(t), Summary{Services: 100, Ready: 30, Unobserved: 60}
	g.Expect(s.ReadyServices(nil)).To(BeNil())
	for previous, shown := range map[int64]int64{10: 30, 80: 80, 100: 90} {
		g.Expect(s.ReadyServices(&previous)).To(HaveValue(Equal(shown)))
	}
}

func TestAWaitIsTimedOnlyIfThisProcessSawItBegin(t *testing.T) {
	g, c, clock := NewWithT(t), NewCensus(), &Clock{}
	c.Begin(nil)
	waiting := status.Waiting(status.WaitingForResources, "")
	for i, step := range []struct {
		version string
		stop    *status.Stop
		ends    status.WaitCause
	}{
		{"v1", waiting, ""}, {"v1", nil, ""}, // The process has just started.
		{"v1", nil, ""},
		{"v2", nil, status.Upgrade},
		{"v2", waiting, ""}, {"v3", waiting, ""}, {"v3", nil, status.Upgrade},
		{"v3", waiting, ""}, {"v3", nil, status.Recovery},
		{"v3", status.Waiting(status.Retrying, "write conflict"), ""}, {"v3", nil, ""},
	} {
		wait, over := c.Count(reconciled(0, step.version, step.stop), clock)
		g.Expect(wait.Cause).To(Equal(step.ends), "step %d", i)
		g.Expect(over).To(Equal(step.ends != ""))
	}

	c.start, clock = time.Now().Add(-time.Minute), &Clock{}
	c.Count(reconciled(1, "", waiting), clock)
	wait, _ := c.Count(reconciled(1, "v1", nil), clock)
	g.Expect(wait).To(And(HaveField("Cause", status.Install), HaveField("Took", BeNumerically("~", time.Minute, 20*time.Second))))
}

type noRecords struct{ client.Client }

func (noRecords) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestAFleetThatKeepsChangingIsAnnouncedAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, c := NewWithT(t), NewCensus()
		var announced atomic.Int64
		s := surveyOf(c, offering("v1"))
		s.Platform, s.Announce = noRecords{}, func() { announced.Add(1) }
		c.Begin(nil)
		go func() { _ = s.Start(t.Context()) }()
		for n := range 600 {
			c.Count(reconciled(n, "v1", nil), &Clock{})
			time.Sleep(100 * time.Millisecond)
		}
		g.Expect(announced.Load()).To(BeNumerically("~", burst+time.Minute/interval, 2))

		time.Sleep(2 * interval)
		summary, _ := s.Summary()
		g.Expect(summary.Ready).To(BeEquivalentTo(600), "the last change is not lost")
		announced.Store(0)
		c.Count(reconciled(0, "v1", nil), &Clock{})
		s.Wake()
		time.Sleep(time.Hour)
		g.Expect(announced.Load()).To(BeZero())
	})
}

func BenchmarkTenThousand(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	const tenants = 10_000
	before, c := heap(), NewCensus()
	for n := range tenants {
		c.Count(reconciled(n, fmt.Sprint("v", n%3), nil), &Clock{})
	}
	each := (heap() - before) / tenants
	b.Run("reconcile", func(b *testing.B) {
		p, clock := reconciled(0, "v0", nil), &Clock{}
		for b.Loop() {
			c.Count(p, clock)
		}
		b.ReportMetric(each, "B/tenant")
	})
	b.Run("summary", func(b *testing.B) {
		s, known := surveyOf(c, offering("v1", "v2")), &offer{}
		for b.Loop() {
			s.take(b.Context(), known)
		}
	})
}
