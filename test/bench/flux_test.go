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
	const rounds = 9
	p, resident := newWorld(b, rounds+1).start(), tenant(rounds)
	must(b, p.order(resident, "a")) // The first of a fleet also waits for the config's finalizer.
	p.await(resident, ready)
	must(b, os.WriteFile(filepath.Join(p.project, "controlplane"), p.ControlPlane.Kubeconfig, 0o600))
	kubectl := func(args ...string) {
		run(b, p.project, p.Kubectl, append(args, "--kubeconfig=controlplane", "--cache-dir=.kube", "--filename=manifests/flux/flux.yaml")...)
	}
	var ordered, applied, deleted []time.Duration
	timed := func(samples *[]time.Duration, work func()) {
		time.Sleep(2 * time.Second) // The controller manager deals with the last round's CRDs.
		start := time.Now()
		work()
		*samples = append(*samples, time.Since(start))
	}
	for round := range rounds {
		name := tenant(round)
		timed(&applied, func() { kubectl("apply", "--server-side") })
		timed(&deleted, func() { kubectl("delete") })
		timed(&ordered, func() {
			must(b, p.order(name, "flux"))
			p.await(name, ready)
		})
		must(b, p.cancel(name))
		p.await(name, gone)
	}
	b.ReportMetric(percentile(ordered, 50).Seconds(), "ready-median-s")
	b.ReportMetric(percentile(applied, 50).Seconds(), "kubectl-median-s")
	b.ReportMetric(percentile(deleted, 50).Seconds(), "kubectl-delete-median-s")

	p.configure(`{"pollInterval":"1s"}`)
	p.change(resident, "flux")
	p.settle()
	cpu, polls := p.cpu().provider, p.metric(reconciles)
	b.ReportMetric(p.perPoll(30*time.Second), "requests/poll")
	b.ReportMetric(1000*(p.cpu().provider-cpu)/(p.metric(reconciles)-polls), "cpu-ms/poll")
}
