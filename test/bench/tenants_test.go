package bench

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

const (
	manyTenants = 1000
	// idleTimeout is how long client-go keeps a connection that it does not use.
	idleTimeout = 90 * time.Second
)

// fill orders the small service for n tenants, and reports how long they take to be ready.
func (w *world) fill(n int) {
	start, before := time.Now(), w.cpu()
	w.each(n, func(name string) error { return w.order(name, "a") })
	w.awaitAll(n, ready)
	after := w.cpu()
	w.ReportMetric(time.Since(start).Seconds(), "ready-s")
	w.ReportMetric(after.provider-before.provider, "provider-cpu-s")
	w.ReportMetric(after.servers-before.servers, "servers-cpu-s")
	w.ReportMetric(after.benchmark-before.benchmark, "benchmark-cpu-s")
}

func BenchmarkCreation(b *testing.B) {
	for _, n := range []int{manyTenants / 10, manyTenants} {
		b.Run(fmt.Sprint("spr-", n), func(b *testing.B) {
			p := newWorld(b, n).start()
			p.fill(n)
			b.ReportMetric(p.metric(requests)/float64(n), "requests/tenant")
			b.ReportMetric(p.metric(writes)/float64(n), "writes/tenant")
		})
	}
	b.Run(fmt.Sprint("baseline-", manyTenants), func(b *testing.B) {
		w := newWorld(b, manyTenants)
		w.startBaseline()
		w.fill(manyTenants)
	})
}

// BenchmarkThousand takes one process through rest, a restart, hanging clusters and blocked deletions.
func BenchmarkThousand(b *testing.B) {
	w := newWorld(b, manyTenants)
	p := w.start()
	w.each(manyTenants, func(name string) error {
		if name < tenant(tenantsWithNotes) {
			return w.order(name, name)
		}
		return w.order(name, "a")
	})
	w.awaitAll(manyTenants, ready)
	w.each(tenantsWithNotes, func(name string) error { return w.ControlPlane.Client.Create(w.ctx, note(name, "mine")) })
	p.settle()
	b.ReportMetric(p.peak(), "creation-peak-MB")
	p.report("rest", p.observe(1))

	p.stop(syscall.SIGTERM)
	p = w.start()
	b.ReportMetric(w.until(100*time.Millisecond, func() bool { return p.metric(reconciles) >= manyTenants }).Seconds(), "restart-round-s")
	p.report("restarted", p.observe(1))
	b.ReportMetric(p.metric(writes), "restarted-all-writes")

	p.reportLevels("before")
	w.each(tenantsWithNotes, w.cancel)
	w.awaitAll(tenantsWithNotes, blocked)
	p.settle()
	p.report("blocked", p.observe(2))
	p.reportLevels("blocked")
	w.each(tenantsWithNotes, func(name string) error { return w.ControlPlane.Client.Delete(w.ctx, note(name, "mine")) })
	w.awaitAll(tenantsWithNotes, gone)
	time.Sleep(idleTimeout + 5*time.Second)
	p.reportLevels("after")

	b.ReportMetric(milliseconds(w.changeOthers("b")), "healthy-p95-ms")
	w.hang(tenantsWithNotes, 50)
	b.ReportMetric(milliseconds(w.changeOthers("a")), "hanging-p95-ms")
}

// settle waits for the Events and holds that trail a burst of work.
func (p *process) settle() {
	last := -1.0
	p.until(3*time.Second, func() bool {
		before := last
		last = p.metric(writes)
		return last == before
	})
}

func (p *process) report(phase string, w window) {
	p.ReportMetric(w.requests, phase+"-requests/min")
	p.ReportMetric(w.writes, phase+"-writes/min")
	p.ReportMetric(w.cpu, phase+"-cpu-s/min")
	p.ReportMetric(w.reconciles/60, phase+"-mean-reconciles/s")
	p.ReportMetric(w.busiest, phase+"-most-reconciles/s")
	p.ReportMetric(w.resident, phase+"-resident-MB")
}

func (p *process) reportLevels(phase string) {
	p.ReportMetric(p.metric("go_goroutines"), phase+"-goroutines")
	p.ReportMetric(p.metric("process_open_fds"), phase+"-files")
}

// changeOthers moves the last 200 tenants to a version, five a second, and returns the p95.
func (w *world) changeOthers(version string) time.Duration {
	took := make(chan time.Duration)
	samples := make([]time.Duration, 200)
	for i := range samples {
		time.AfterFunc(time.Duration(i)*200*time.Millisecond, func() { took <- w.change(tenant(manyTenants-1-i), version) })
	}
	for i := range samples {
		samples[i] = <-took
	}
	return percentile(samples, 95)
}

// hang points the kubeconfigs of some tenants at a server that never answers, and wakes them all.
func (w *world) hang(first, n int) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }))
	w.Cleanup(server.Close)
	for i := first; i < first+n; i++ {
		secret, err := w.kubeconfig(w.ctx, tenant(i))
		must(w.B, err)
		config, err := clientcmd.Load(secret.Data["kubeconfig"])
		must(w.B, err)
		for _, cluster := range config.Clusters {
			cluster.Server, cluster.CertificateAuthorityData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		}
		secret.Data["kubeconfig"], err = clientcmd.Write(*config)
		must(w.B, err)
		must(w.B, w.Platform.Client.Update(w.ctx, secret))
	}
	for i := first; i < first+n; i++ {
		must(w.B, w.setVersion(tenant(i), "b"))
	}
}
