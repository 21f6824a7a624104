package provider

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// write is the nth request of its kind in a lifecycle, in terms that hold for every run.
type write struct {
	request string
	nth     int
}

// wholeLife installs a service, upgrades it, and deletes it while a Note blocks. It
// calls onWrite for each write, and returns the writes.
func wholeLife(d *driver, onWrite func(write) fault) []write {
	defer d.retire()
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
	return writes
}

var _ = It("A provider that dies before or after any one of its writes reaches the same end", func() {
	base := newSeparateWorld().initialize()
	writes := wholeLife(newDriver(base, "count"), func(write) fault { return nil })
	// How often these repeat depends on how long a wait takes, so a run may not get to the nth.
	mayNotRecur := func(w write) bool {
		return w.nth > 1 && slices.ContainsFunc([]string{"/status", "-record", "/notes/default", "/deployments/"}, func(s string) bool { return strings.Contains(w.request, s) })
	}

	var crashes atomic.Int64
	concurrently(2*len(writes), func(i int) {
		d, fatal, after := newDriver(base, fmt.Sprint(i)), writes[i/2], i%2 == 1
		GinkgoWriter.Printf("%s dies at %v, after it: %t\n", d.id, fatal, after)
		reached := wholeLife(d, func(w write) fault {
			if w != fatal {
				return nil
			}
			crashes.Add(1)
			return d.die(after)
		})
		if !mayNotRecur(fatal) {
			Expect(reached).To(ContainElement(fatal))
		}
	})
	AddReportEntry("sweep", fmt.Sprintf("%d writes, %d crashes", len(writes), crashes.Load()))
	Expect(len(writes)).To(BeNumerically(">", 40))
})
