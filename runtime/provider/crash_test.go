package provider

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// write identifies a write in the same way in every run of a story: it is the nth request with this method and
// path.
type write struct {
	request string
	nth     int
}

// trackWrites calls onWrite for each write from now on, and collects them.
func (d *driver) trackWrites(onWrite func(write) fault) *[]write {
	var writes []write
	counts := map[string]int{}
	general := strings.NewReplacer(d.fenceName(), "FENCE", platform.TenantNamespace(d.key), "TENANT", d.id, "ID")
	d.net.inject(request.writes, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		name := general.Replace(req.Method + " " + req.URL.Path)
		counts[name]++
		writes = append(writes, write{name, counts[name]})
		if f := onWrite(writes[len(writes)-1]); f != nil {
			return f(req, send)
		}
		return send()
	})
	return &writes
}

// lifecycleStory installs a service, upgrades it, and deletes it while a Note blocks. It
// calls onWrite for each write, and returns the writes.
func lifecycleStory(d *driver, _ int, onWrite func(write) fault) []write {
	defer d.cleanUp()
	writes := d.trackWrites(onWrite)
	var hooksRun [2]atomic.Bool
	ran := func(i int) testHook {
		return func(context.Context, *widget, *settings, Clusters) error { hooksRun[i].Store(true); return nil }
	}
	d.provider.Hooks = Hooks[*widget, *settings]{BeforeTeardown: ran(0), AfterTeardown: ran(1)}
	secret, ours := &corev1.Secret{ObjectMeta: d.meta("pull")}, d.custom("Note", d.id, "default")
	create(d.platform, secret)
	patch(d.platform, d.config(), `{"spec":{"imagePullSecrets":[{"name":"pull"}]}}`)

	d.plansAlso(ours, d.configMap("old"))
	d.order()
	d.stepUntil(api.ReasonReconcileSuccess)
	d.plansAlso(ours, d.configMap("new"))
	d.setVersion("2")
	d.stepUntil(api.ReasonReconcileSuccess)
	expectAll(absent, d.cluster, d.configMap("old"))

	create(d.cluster, d.note("mine"))
	d.deleteService()
	d.stepUntil(api.ReasonUserResourcesPresent)
	d.expectIntact()
	remove(d.cluster, d.note("mine"))
	d.stepUntil(serviceDeleted)

	d.expectNoLeak()
	expectAll(absent, d.cluster, append(d.standardObjects(), d.configMap("new"))...)
	Expect(read(d.platform, secret).Finalizers).To(BeEmpty(), d.id)
	Expect(hooksRun[0].Load() && hooksRun[1].Load()).To(BeTrue(), "%s skipped a hook", d.id)
	return *writes
}

// upgradeStory runs an upgrade that is blocked at first. Once it is allowed, it takes every step that an upgrade
// can: it migrates resources, replaces objects, frees a node port, runs a Job, retains a claim and prunes.
func upgradeStory(d *driver, run int, onWrite func(write) fault) []write {
	defer d.cleanUp()
	port := int32(31000 + run) // Node ports are unique in a cluster, which all runs share.
	job := func(version int) client.Object {
		return with(d.job(version), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(3600)) })
	}
	db := func(strategy appsv1.StatefulSetUpdateStrategyType) *appsv1.StatefulSet {
		return with(d.statefulSet(), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = strategy })
	}
	d.withPasswordPerVersion().offers(
		objectList{d.notesWith(textOnly, "v1alpha1", "v1"), d.boardCRD(), d.reselected(1), job(1), db(""), d.nodePort("old", port), claim(d.id, "old"), d.webhook()},
		objectList{d.notesWith(textOnly, "v1"), d.reselected(2), job(2), db(appsv1.OnDeleteStatefulSetStrategyType), d.nodePort("new", port)},
	)
	d.order()
	d.stepUntil(api.ReasonReconcileSuccess)
	board, password := d.custom("Board", "", "mine"), d.password()
	board.SetFinalizers([]string{"example.com/the-service"})
	create(d.cluster, board)
	Eventually(applyAs).WithArguments(d.cluster, "gitops", d.noteIn("v1alpha1", "mine", "text")).Should(Succeed())

	writes := d.trackWrites(onWrite)
	d.setVersion("2")
	d.stepUntil(api.ReasonUserResourcesPresent)
	Expect([]string{d.image(), d.password()}).To(HaveExactElements(HaveSuffix(":1"), password), d.id)
	d.allowUpgrade()
	d.stepUntil(api.ReasonReconcileSuccess)
	password = d.password()
	d.crashed.Store(true)
	d.step()
	d.stepUntil(api.ReasonReconcileSuccess)
	reached := slices.Clone(*writes)

	d.awaitApplied("2")
	d.expectNotesIn("v1", 1)
	Expect([]string{d.image(), d.password()}).To(HaveExactElements(HaveSuffix(":2"), password), d.id)
	Expect(read(d.onboarding, d.service()).Annotations).To(BeEmpty(), d.id)
	Expect(read(d.cluster, db("")).GetManagedFields()).NotTo(ContainElement(HaveField("Manager", "spr-transition")), d.id)
	Expect(read(d.cluster, d.job(2)).Spec.TTLSecondsAfterFinished).NotTo(BeNil(), d.id)
	expectAll(present, d.cluster, board, claim(d.id, "old"), d.nodePort("new", port))
	expectAll(absent, d.cluster, d.nodePort("old", port), d.webhook())
	expectAll(absent, d.platform, d.pendingObjects())
	removeFinalizers(d.cluster, board)
	remove(d.cluster, d.nodePort("new", port))
	return reached
}

var (
	isolatedCrashes = flag.Bool("isolated-crashes", false, "have the crash sweep run each story again for each write, with that one crash")
	// A crash after one write leaves the clusters in the same state as a crash before the next, so this is off by default.
	bothSides = flag.Bool("both-sides", false, "like -isolated-crashes, but also crash before each write, and at every write of status")
)

// sweep checks that a story ends in the same way wherever the provider crashes.
type sweep struct {
	// story calls onWrite for each write, and returns the writes. Each run has a number of its own.
	story func(d *driver, run int, onWrite func(write) fault) []write
	// minWrites guards against a story that has stopped doing its work.
	minWrites int
	// repeated are parts of paths that are written again while the provider waits.
	// How often depends on timing, so a run is only sure to reach the first such write.
	repeated []string
}

// run first runs the story without a crash, to learn its writes, and then with crashes.
func (s sweep) run() {
	base := newSeparateWorld().initialize()
	writes := s.story(newDriver(base, "count"), 0, func(write) fault { return nil })
	Expect(len(writes)).To(BeNumerically(">", s.minWrites))
	crash := s.crashInTurn
	if *isolatedCrashes || *bothSides {
		crash = s.crashInIsolation
	}
	AddReportEntry("sweep", fmt.Sprintf("%d writes, %d crashes", len(writes), crash(base, writes)))
}

// inEveryRun reports whether every run of the story must reach a write.
func (s sweep) inEveryRun(w write) bool {
	return w.nth == 1 || !slices.ContainsFunc(s.repeated, func(part string) bool { return strings.Contains(w.request, part) })
}

// crashInTurn runs the story once. The provider crashes after its first write, restarts,
// crashes after its next write, and so on. It returns the number of crashes.
func (s sweep) crashInTurn(base *world, writes []write) int {
	d := newDriver(base, "in-turn").withLaggingCache(*firstSeed)
	d.restartsAtOnce = true
	var crashes []write
	counts, sent := map[string]int{}, map[string]bool{}
	s.story(d, 1, func(w write) fault {
		return func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			// A new process may repeat a write exactly. Crashing there again would keep it from ever reaching the next.
			content := w.request + " " + bodyOf(req)
			if sent[content] {
				return send()
			}
			sent[content] = true
			counts[w.request]++
			crashes = append(crashes, write{w.request, counts[w.request]})
			GinkgoWriter.Printf("%s crashes after %v\n", d.id, crashes[len(crashes)-1])
			return d.crash(true)(req, send)
		}
	})
	missed := slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return !s.inEveryRun(w) || slices.Contains(crashes, w) })
	Expect(missed).To(BeEmpty(), "the provider must have crashed after each write of the run without crashes")
	return len(crashes)
}

// crashInIsolation runs the story again for each write, with a single crash at that write, so
// the provider also recovers undisturbed from each. It returns the number of crashes.
func (s sweep) crashInIsolation(base *world, writes []write) int {
	sides := []bool{true, false}
	if !*bothSides {
		sides = sides[:1]
		// The provider never acts on status, so a crash after writing it equals a crash after the previous write.
		writes = slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return strings.HasSuffix(w.request, "/widgets/dev/status") && w.nth > 1 })
	}
	var crashes atomic.Int64
	concurrently(len(sides)*len(writes), func(i int) {
		d, fatal, after := newDriver(base, fmt.Sprint(i)).withLaggingCache(*firstSeed+i), writes[i/len(sides)], sides[i%len(sides)]
		GinkgoWriter.Printf("%s crashes at %v, after it: %t\n", d.id, fatal, after)
		reached := s.story(d, i+1, func(w write) fault {
			if w != fatal {
				return nil
			}
			crashes.Add(1)
			return d.crash(after)
		})
		if s.inEveryRun(fatal) {
			Expect(reached).To(ContainElement(fatal))
		}
	})
	return int(crashes.Load())
}

// bodyOf returns the body of a request without consuming it.
func bodyOf(req *http.Request) string {
	if req.Body == nil {
		return ""
	}
	data, err := io.ReadAll(req.Body)
	Expect(err).NotTo(HaveOccurred())
	req.Body = io.NopCloser(bytes.NewReader(data))
	return string(data)
}

var _ = Describe("A provider that crashes after any of its writes", Label("crash"), func() {
	It("still installs, upgrades and deletes a service", func() {
		sweep{story: lifecycleStory, minWrites: 40, repeated: []string{"/status", "-record", "/notes/default", "/deployments/"}}.run()
	})

	It("neither skips nor repeats a hook", func() {
		sweep{story: hookStory, minWrites: 40, repeated: []string{"/status", "-record", "/jobs/"}}.run()
	})

	It("finishes a take-over in the same way", Label("takeover"), func() {
		sweep{story: takeOverStory, minWrites: 15, repeated: []string{"/status", "-record"}}.run()
	})

	It("finishes a change in the same way, and loses none of the tenant's data", func() {
		sweep{story: upgradeStory, minWrites: 25, repeated: []string{"/status", "-record", "/deployments/", "/statefulsets/", "/jobs/"}}.run()
	})
})

var _ = It("An upgrade that crashed after applying an object is undone when the version is set back", Label("crash"), func() {
	d := newDriver(newSeparateWorld().initialize(), "rollback")
	DeferCleanup(d.cleanUp)
	d.offers(objectList{d.controller(1)}, objectList{d.controller(2)}).order()
	d.stepUntil(api.ReasonReconcileSuccess)

	heal := d.net.inject(func(r request) bool { return r.writes() && call(http.MethodPatch, "/deployments/")(r) }, d.crash(true))
	d.setVersion("2")
	Eventually(func() bool { d.step(); return d.crashed.Load() }).Should(BeTrue())
	Expect(d.image()).To(HaveSuffix(":2"))
	heal()

	d.setVersion("1")
	d.stepUntil(api.ReasonReconcileSuccess)
	Expect(d.image()).To(HaveSuffix(":1"))
})
