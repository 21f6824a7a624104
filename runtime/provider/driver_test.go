package provider

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/providerconfig"
)

// driver runs a provider's reconcilers one reconcile at a time, with no manager, so that a test decides what
// happens between any two requests. Many drivers can share an API group and run at once, since none of them
// watches.
type driver struct {
	*world
	services *controller.Reconciler
	configs  *providerconfig.Reconciler
	// crashed makes every request fail until the next step, which starts a new process.
	crashed atomic.Bool
	// restartsAtOnce makes step start a new process after each crash, until one reconciles without crashing.
	restartsAtOnce bool
	// cache is what the reconcilers read in place of the manager's cache. If it is nil, they read live.
	cache *laggingCache
	// sent holds the reasons of all Events.
	sent []string
	// logger gets the log of the reconciles of the service.
	logger logr.Logger
}

func (d *driver) Eventf(_, _ runtime.Object, _, reason, _, _ string, _ ...any) {
	d.sent = append(d.sent, reason)
}

// newDriver returns a driver in the API group of base, which has been initialized.
func newDriver(base *world, id string) *driver {
	d := &driver{world: newWorldIn(base.id+"-"+id, base.group)}
	d.net.serialWrites = true
	d.net.inject(func(request) bool { return d.crashed.Load() }, refuse)
	d.crashed.Store(true)
	create(d.platform, d.config())
	return d
}

// withLaggingCache gives the driver a cache that is stale at times. The seed decides when.
func (d *driver) withLaggingCache(seed int) *driver {
	d.cache = newLaggingCache(d.platform, seed)
	return d
}

// startProcess builds the reconcilers of a new process, with nothing in memory.
func (d *driver) startProcess() {
	d.shutDown()
	def, err := d.provider.define()
	Expect(err).NotTo(HaveOccurred())
	opts, err := controller.ParseOptions([]string{"run", "--provider-name=" + d.id, "--fence-settle=0s"}, def.Adapter, nil)
	Expect(err).NotTo(HaveOccurred())
	proc, err := controller.NewProcess(def, opts, d.environment().internal())
	Expect(err).NotTo(HaveOccurred())
	cfg := rest.CopyConfig(land.Onboarding.Config)
	cfg.Wrap(d.net.wrap)
	onboarding, err := proc.LiveClient(cfg)
	Expect(err).NotTo(HaveOccurred())

	live, err := proc.LiveClient(d.environment().Platform)
	Expect(err).NotTo(HaveOccurred())
	var cache client.Reader = live
	if d.cache != nil {
		cache = d.cache
	}
	d.services, d.configs = proc.NewReconcilers(context.Background(), onboarding, cache, d, d, nil)
	d.crashed.Store(false)
}

func (d *driver) shutDown() {
	if d.services != nil {
		d.services.Close()
	}
}

// step runs each reconciler once. Their errors show in status.
func (d *driver) step() {
	d.reconcileOnce()
	for restarts := 0; d.restartsAtOnce && d.crashed.Load(); restarts++ {
		Expect(restarts).To(BeNumerically("<", 200), "%s repeats its writes after each restart, and makes no progress", d.id)
		d.reconcileOnce()
	}
}

func (d *driver) reconcileOnce() {
	if d.crashed.Load() {
		d.startProcess()
	}
	_, _ = d.services.Reconcile(logr.NewContext(ctx, d.logger), reconcile.Request{NamespacedName: d.key})
	_, _ = d.configs.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: d.id}})
}

// stepUntil runs steps until the condition Ready has that reason, or the service object has been deleted.
func (d *driver) stepUntil(reason string) {
	GinkgoHelper()
	Eventually(func() string {
		d.step()
		if presenceOf(d.onboarding, d.service()) == absent {
			return serviceDeleted
		}
		return d.condition(api.ConditionReady).Reason
	}).WithPolling(100*time.Millisecond).WithTimeout(3*time.Minute).Should(Equal(reason), func() string { return fmt.Sprint(d.id, d.status()) })
}

// serviceDeleted is the reason to give stepUntil for a service object that no longer exists.
const serviceDeleted = "the service object is deleted"

// expectNoLeak asserts that the provider has nothing left outside the ControlPlane, and no fence in it.
func (d *driver) expectNoLeak() {
	GinkgoHelper()
	if d.cache != nil {
		d.cache.catchUp()
	}
	d.step()
	d.step() // The first step may have been cut short by a crash.
	d.awaitReleased()
	config := read(d.platform, d.config())
	Expect(config.Finalizers).To(BeEmpty(), d.id)
	Expect(config.Labels).To(BeEmpty(), d.id)
}

// cleanUp deletes the CRDs of a finished run, which would slow the API servers down.
func (d *driver) cleanUp() {
	d.shutDown()
	for _, obj := range []client.Object{d.noteCRD(), d.boardCRD()} {
		Expect(client.IgnoreNotFound(d.cluster.Delete(ctx, obj))).To(Succeed())
	}
}

// crash returns a fault that ends the process at a request, before or after the request is sent.
func (d *driver) crash(after bool) fault {
	return func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if after {
			if resp, err := send(); err == nil {
				_ = resp.Body.Close()
			}
		}
		d.crashed.Store(true)
		return refuse(req, send)
	}
}

// concurrently runs job for 0 to n-1, a few at a time, because a job mostly waits for the API servers.
func concurrently(n int, job func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range 6 {
		workers.Go(func() {
			defer GinkgoRecover()
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				job(i)
			}
		})
	}
	workers.Wait()
}
