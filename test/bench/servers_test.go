package bench

import (
	"syscall"
	"time"

	"k8s.io/client-go/discovery"

	"github.com/spr/spr/runtime/landscape"
)

// served is what the API servers have counted, over all clusters.
type served struct{ requests, writes float64 }

const (
	servedRequests = `apiserver_request_total\{.*verb="(?:GET|LIST|POST|PUT|PATCH|APPLY|DELETE)".*\}`
	servedWrites   = `apiserver_request_total\{.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\}`
	// Each server renews a lease of its own.
	servedLeases = `apiserver_request_total\{.*resource="leases".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\}`
)

func (w *world) served() (total served) {
	for _, cluster := range []landscape.Cluster{w.Platform, w.Onboarding, w.ControlPlane} {
		text := w.metricsOf(cluster)
		total.requests += w.sum(text, servedRequests)
		total.writes += w.sum(text, servedWrites) - w.sum(text, servedLeases)
	}
	return total
}

func (w *world) metricsOf(cluster landscape.Cluster) []byte {
	text, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(w.ctx)
	must(w.B, err)
	return text
}

func (w *world) servedDuring(work func()) served {
	before := w.served()
	work()
	after := w.served()
	return served{after.requests - before.requests, after.writes - before.writes}
}

// perPoll returns the requests for each reconcile in that time, less those that the landscape makes while the provider is paused.
func (p *process) perPoll(window time.Duration) float64 {
	var polls float64
	running := p.servedDuring(func() {
		polls = -p.metric(reconciles)
		time.Sleep(window)
		polls += p.metric(reconciles)
	})
	must(p.B, p.cmd.Process.Signal(syscall.SIGSTOP))
	paused := p.servedDuring(func() { time.Sleep(window) })
	must(p.B, p.cmd.Process.Signal(syscall.SIGCONT))
	return (running.requests - paused.requests) / polls
}
