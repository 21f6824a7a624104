package bench

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// BenchmarkRollout takes 1,000 tenants through a good change, a paused one and a broken one. With SPR_BENCH_RELEASE, it
// first times the good change under the checkout of an earlier release, whose tenants the current build then takes over.
func BenchmarkRollout(b *testing.B) {
	const probes = 3
	current, first := generate(b), ""
	if release := os.Getenv("SPR_BENCH_RELEASE"); release != "" {
		first = generateWith(b, buildCheckout(b, release))
	}
	w := newWorldFor(b, cmp.Or(first, current), manyTenants+probes)
	p := w.start()
	p.each(manyTenants, func(name string) error { return p.order(name, "a") })
	p.awaitAll(manyTenants, ready)
	p.poolBindings()
	if first != "" {
		p.settle()
		b.ReportMetric(p.mirrorAll("release.example.com").Seconds(), "release-good-s")
		p = p.restart()
		b.ReportMetric(p.idleMemory(), "release-idle-MB")
		p.stop(syscall.SIGTERM)
		w.project = current
		must(b, os.WriteFile(current+"/kubeconfig", w.Platform.Kubeconfig, 0o600))
		must(b, w.command("init").Run())
		p = w.start()
	}
	p.awaitRollout("Complete")
	p = p.restart()
	b.ReportMetric(p.idleMemory(), "idle-MB")
	b.ReportMetric(p.metric(writes), "restart-writes")

	p.configure(`{"rollout":{"soak":"0s"}}`)
	p.settle()
	b.ReportMetric(p.mirrorAll("good.example.com").Seconds(), "good-s")
	p.awaitRollout("Complete")
	p.settle()

	p.probe("calm", probes)
	p.mirror("busy.example.com")
	time.Sleep(time.Second)
	p.probe("rollout", probes)
	b.ReportMetric(float64(manyTenants-p.running("busy.example.com")), "left-after-probes")

	p.configure(`{"rollout":{"paused":true,"soak":null}}`)
	p.settle()
	before := p.controlPlaneWrites()
	p.mirror("typo.invalid")
	b.ReportMetric(p.until(time.Second, func() bool { return p.rolloutReason("PreviewPassed") == manyTenants }).Seconds(), "preview-s")
	b.ReportMetric(p.controlPlaneWrites()-before, "preview-writes")

	// Only the deadline differs from the defaults, so that this does not take ten minutes.
	p.configure(`{"rollout":{"paused":false,"deadline":"45s"}}`)
	p.until(time.Second, func() bool { return p.running("typo.invalid") > 0 })
	p.stop(syscall.SIGKILL)
	p = w.start()
	p.awaitRollout("Halted")
	p.settle()
	b.ReportMetric(float64(p.running("typo.invalid")), "broken-reached")
}

// BenchmarkOwnServers measures what the provider needs for a tenant with an API server of their own.
func BenchmarkOwnServers(b *testing.B) {
	const shared, own = 20, 12
	p := newWorld(b, shared).start()
	p.each(shared, func(name string) error { return p.order(name, "a") })
	p.awaitAll(shared, ready)
	levels := func() (heap, files, goroutines float64) {
		p.settle()
		heap = p.metric("go_memstats_heap_alloc_bytes")
		for range 260 { // The runtime collects garbage at least every two minutes.
			time.Sleep(500 * time.Millisecond)
			heap = min(heap, p.metric("go_memstats_heap_alloc_bytes"))
		}
		return heap + p.metric("go_memstats_stack_inuse_bytes"), p.metric("process_open_fds"), p.metric("go_goroutines")
	}
	heap, files, goroutines := levels()
	for i := shared; i < shared+own; i++ {
		_, err := p.StartControlPlane(p.ctx, types.NamespacedName{Namespace: "default", Name: tenant(i)})
		must(b, err)
		must(b, p.order(tenant(i), "a"))
	}
	p.awaitAll(shared+own, ready)
	heapAfter, filesAfter, goroutinesAfter := levels()
	b.ReportMetric((heapAfter-heap)/own/1000, "heap-KB/tenant")
	b.ReportMetric((filesAfter-files)/own, "connections/tenant")
	b.ReportMetric((goroutinesAfter-goroutines)/own, "goroutines/tenant")
}

func (p *process) restart() *process {
	p.stop(syscall.SIGTERM)
	return p.world.start()
}

// idleMemory returns the resident memory, in MB, once a new process has reconciled every service.
func (p *process) idleMemory() float64 {
	p.until(time.Second, func() bool { return p.metric(reconciles) >= manyTenants })
	p.settle()
	return p.metric(resident) / megabyte
}

// probe times the order and the deletion of further tenants, one after the other.
func (p *process) probe(phase string, n int) {
	var ordered, deleted []time.Duration
	for i := range n {
		name := tenant(manyTenants + i)
		must(p.B, p.order(name, "a"))
		ordered = append(ordered, p.await(name, ready))
		time.Sleep(time.Second) // A rollout takes up its full pace again.
		must(p.B, p.cancel(name))
		deleted = append(deleted, p.await(name, gone))
		time.Sleep(time.Second)
	}
	p.ReportMetric(percentile(ordered, 50).Seconds(), phase+"-order-s")
	p.ReportMetric(percentile(deleted, 50).Seconds(), phase+"-deletion-s")
}

func (w *world) mirror(registry string) {
	w.configure(fmt.Sprintf(`{"imageMirrors":[{"from":"example.com","to":%q}]}`, registry))
}

// mirrorAll returns how long it takes until every tenant is Ready with its image from the registry.
func (w *world) mirrorAll(registry string) time.Duration {
	start := time.Now()
	w.mirror(registry)
	w.until(2*time.Second, func() bool { return w.running(registry) == manyTenants })
	w.awaitAll(manyTenants, ready)
	return time.Since(start)
}

func (w *world) running(registry string) (n int) {
	list := &appsv1.DeploymentList{}
	must(w.B, w.ControlPlane.Client.List(w.ctx, list))
	for _, d := range list.Items {
		if strings.HasPrefix(d.Spec.Template.Spec.Containers[0].Image, registry+"/") {
			n++
		}
	}
	return n
}

func (w *world) rollout() api.RolloutStatus {
	config := object(serviceKind.GroupVersion().WithKind("ProviderConfig"), "", "bench", "spec", "")
	must(w.B, w.Platform.Client.Get(w.ctx, client.ObjectKeyFromObject(config), config))
	content, _, _ := unstructured.NestedMap(config.Object, "status", "rollout")
	var status api.RolloutStatus
	must(w.B, runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status))
	return status
}

func (w *world) awaitRollout(phase api.RolloutPhase) {
	w.until(time.Second, func() bool { return w.rollout().Phase == phase })
}

func (w *world) rolloutReason(reason string) int64 {
	for _, r := range w.rollout().Reasons {
		if r.Reason == reason {
			return r.Count
		}
	}
	return 0
}

// controlPlaneWrites leaves out dry runs.
func (w *world) controlPlaneWrites() float64 {
	return w.sum(w.metricsOf(w.ControlPlane), `apiserver_request_total\{.*dry_run="".*resource="(?:deployments|configmaps|secrets|serviceaccounts|namespaces)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\}`)
}
