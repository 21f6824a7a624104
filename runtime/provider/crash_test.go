package provider

import (
	"context"
	"flag"
	"fmt"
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

// write is the nth request of its kind in a lifecycle, in terms that hold for every run.
type write struct {
	request string
	nth     int
}

// noteWrites calls onWrite for each write from now on, and collects them.
func (d *driver) noteWrites(onWrite func(write) fault) *[]write {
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

// wholeLife installs a service, upgrades it, and deletes it while a Note blocks. It
// calls onWrite for each write, and returns the writes.
func wholeLife(d *driver, onWrite func(write) fault) []write {
	defer d.retire()
	writes := d.noteWrites(onWrite)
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
	d.stepUntil(gone)

	d.expectNoLeak()
	expectAll(absent, d.cluster, append(d.standardObjects(), d.configMap("new"))...)
	Expect(read(d.platform, secret).Finalizers).To(BeEmpty(), d.id)
	Expect(hooksRun[0].Load() && hooksRun[1].Load()).To(BeTrue(), "%s skipped a hook", d.id)
	return *writes
}

// wholeChange goes through a change that waits, and once allowed does all that a change can:
// it migrates, replaces, clears a port, runs a Job, retains a claim and prunes.
func wholeChange(d *driver, port int32, onWrite func(write) fault) []write {
	defer d.retire()
	job := func(version int) client.Object {
		return with(d.job(version), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(3600)) })
	}
	db := func(strategy appsv1.StatefulSetUpdateStrategyType) *appsv1.StatefulSet {
		return with(d.statefulSet(), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = strategy })
	}
	d.withPasswordPerVersion().offers(
		objects{d.notesWith(textOnly, "v1alpha1", "v1"), d.boardCRD(), d.reselected(1), job(1), db(""), d.nodePort("old", port), claim(d.id, "old"), d.webhook()},
		objects{d.notesWith(textOnly, "v1"), d.reselected(2), job(2), db(appsv1.OnDeleteStatefulSetStrategyType), d.nodePort("new", port)},
	)
	d.order()
	d.stepUntil(api.ReasonReconcileSuccess)
	board, password := d.custom("Board", "", "mine"), d.password()
	board.SetFinalizers([]string{"example.com/the-service"})
	create(d.cluster, board)
	Eventually(applyAs).WithArguments(d.cluster, "gitops", d.noteIn("v1alpha1", "mine", "text")).Should(Succeed())

	writes := d.noteWrites(onWrite)
	d.setVersion("2")
	d.stepUntil(api.ReasonUserResourcesPresent)
	Expect([]string{d.image(), d.password()}).To(HaveExactElements(HaveSuffix(":1"), password), d.id)
	d.allowUpgrade()
	d.stepUntil(api.ReasonReconcileSuccess)
	password = d.password()
	d.dead.Store(true)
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
	unpin(d.cluster, board)
	remove(d.cluster, d.nodePort("new", port))
	return reached
}

// To die after a write leaves the clusters as to die before the next does.
var bothSides = flag.Bool("both-sides", false, "have the crash sweep die before each write too, and at every write of status")

// sweep runs a story once to learn its writes, and then with a crash after each.
// How often a write in waits repeats depends on how long a wait takes, so a run may not get to the nth.
func sweep(least int, waits []string, story func(d *driver, run int, onWrite func(write) fault) []write) {
	sides := []bool{true}
	if *bothSides {
		sides = append(sides, false)
	}
	base := newSeparateWorld().initialize()
	writes := story(newDriver(base, "count"), 0, func(write) fault { return nil })
	total := len(writes)
	if !*bothSides {
		// Status steers nothing, so to die after writing it is to die after the write before.
		writes = slices.DeleteFunc(writes, func(w write) bool { return strings.HasSuffix(w.request, "/widgets/dev/status") && w.nth > 1 })
	}
	var crashes atomic.Int64
	concurrently(len(sides)*len(writes), func(i int) {
		d, fatal, after := newDriver(base, fmt.Sprint(i)), writes[i/len(sides)], sides[i%len(sides)]
		GinkgoWriter.Printf("%s dies at %v, after it: %t\n", d.id, fatal, after)
		reached := story(d, i+1, func(w write) fault {
			if w != fatal {
				return nil
			}
			crashes.Add(1)
			return d.die(after)
		})
		if fatal.nth == 1 || !slices.ContainsFunc(waits, func(s string) bool { return strings.Contains(fatal.request, s) }) {
			Expect(reached).To(ContainElement(fatal))
		}
	})
	AddReportEntry("sweep", fmt.Sprintf("%d writes, %d crashes", total, crashes.Load()))
	Expect(total).To(BeNumerically(">", least))
}

var _ = Describe("A provider that dies at any one of its writes", Label("crash"), func() {
	It("reaches the same end", func() {
		sweep(40, []string{"/status", "-record", "/notes/default", "/deployments/"}, func(d *driver, _ int, onWrite func(write) fault) []write { return wholeLife(d, onWrite) })
	})

	It("neither skips nor repeats a hook", func() {
		sweep(40, []string{"/status", "-record", "/jobs/"}, func(d *driver, _ int, onWrite func(write) fault) []write { return wholeHookedLife(d, onWrite) })
	})

	It("ends a take-over in the same way", Label("takeover"), func() {
		sweep(15, []string{"/status", "-record"}, func(d *driver, _ int, onWrite func(write) fault) []write { return wholeTakeOver(d, onWrite) })
	})

	It("ends a change in the same way, and loses nothing of the tenant's", func() {
		sweep(25, []string{"/status", "-record", "/deployments/", "/statefulsets/", "/jobs/"}, func(d *driver, run int, onWrite func(write) fault) []write {
			return wholeChange(d, int32(31000+run), onWrite)
		})
	})
})
