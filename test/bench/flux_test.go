package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func requireFlux(b *testing.B) {
	if os.Getenv("SPR_SHARED") == "" {
		b.Skip("SPR_SHARED is not set, so the manifests of Flux are not at hand")
	}
}

// BenchmarkFlux installs Flux by turns with an order and with kubectl, and then polls it every second.
func BenchmarkFlux(b *testing.B) {
	requireFlux(b)
	p, name := newWorld(b, 2).start(), tenant(0)
	must(b, p.order(tenant(1), "a")) // The first of a fleet also waits for the config's finalizer.
	p.await(tenant(1), ready)
	must(b, os.WriteFile(filepath.Join(p.project, "controlplane"), p.ControlPlane.Kubeconfig, 0o600))
	kubectl := func(args ...string) {
		run(b, p.project, p.Kubectl, append(args, "--kubeconfig=controlplane", "--cache-dir=.kube", "--filename=manifests/flux/flux.yaml")...)
	}
	var ordered, applied []time.Duration
	timed := func(samples *[]time.Duration, work func()) {
		time.Sleep(2 * time.Second) // The controller manager deals with the last round's CRDs.
		start := time.Now()
		work()
		*samples = append(*samples, time.Since(start))
	}
	for range 9 {
		timed(&applied, func() { kubectl("apply", "--server-side") })
		kubectl("delete")
		timed(&ordered, func() {
			must(b, p.order(name, "flux"))
			p.await(name, ready)
		})
		must(b, p.cancel(name))
		p.await(name, gone)
		kubectl("delete", "--ignore-not-found") // The namespace is left.
	}
	b.ReportMetric(percentile(ordered, 50).Seconds(), "ready-median-s")
	b.ReportMetric(percentile(applied, 50).Seconds(), "kubectl-median-s")

	must(b, p.cancel(tenant(1)))
	p.await(tenant(1), gone)
	p.configure(`{"pollInterval":"1s"}`)
	must(b, p.order(name, "flux"))
	p.await(name, ready)
	p.settle()
	cpu, polls := p.cpu().provider, p.metric(passes)
	b.ReportMetric(p.perPoll(30*time.Second), "requests/poll")
	b.ReportMetric(1000*(p.cpu().provider-cpu)/(p.metric(passes)-polls), "cpu-ms/poll")
}
