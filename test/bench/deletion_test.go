package bench

import (
	"io"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/manifest"
)

// block installs a version, uses it, and deletes the service object.
func (w *world) block(name, version string, blocker client.Object) {
	must(w.B, w.order(name, version))
	w.await(name, ready)
	w.use(blocker)
	must(w.B, w.cancel(name))
	w.await(name, blocked)
}

// BenchmarkLastBlocker deletes the GitRepository that blocks Flux. The moments are spread
// evenly over a time: for the baseline, over one of its polls.
func BenchmarkLastBlocker(b *testing.B) {
	requireFlux(b)
	measure := func(w *world, rounds int, spread time.Duration) {
		var noticed, finished []time.Duration
		for round := range rounds {
			repository := object(schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: "GitRepository"},
				"default", "shop", "spec", map[string]any{"interval": "1m", "url": "https://example.com/shop.git"})
			w.block(tenant(0), "flux", repository)
			time.Sleep(spread * time.Duration(2*round+1) / time.Duration(2*rounds))
			must(w.B, w.ControlPlane.Client.Delete(w.ctx, repository))
			notice := w.await(tenant(0), unblocked)
			noticed, finished = append(noticed, notice), append(finished, notice+w.await(tenant(0), gone))
		}
		w.ReportMetric(milliseconds(percentile(noticed, 95)), "noticed-p95-ms")
		w.ReportMetric(percentile(finished, 50).Seconds(), "gone-median-s")
	}
	b.Run("spr", func(b *testing.B) { measure(newWorld(b, 1).start().world, 20, time.Second) })
	b.Run("baseline", func(b *testing.B) {
		w := newWorld(b, 1)
		w.startBaseline()
		measure(w, 3, baselinePoll)
	})
}

// BenchmarkManyBlockers has one tenant with 1,000 and then 10,000 user resources of 2 KB.
func BenchmarkManyBlockers(b *testing.B) {
	p, name := newWorld(b, 1).start(), tenant(0)
	p.block(name, name, note(name, tenant(0)))
	for _, size := range []struct {
		count int
		unit  string
	}{{1000, "resident-1k-MB"}, {10_000, "resident-10k-MB"}} {
		p.each(size.count, func(n string) error {
			return client.IgnoreAlreadyExists(p.ControlPlane.Client.Create(p.ctx, note(name, n)))
		})
		p.await(name, func(s state) bool { return s.Status.Blockers[0].Count == int64(size.count) })
		b.ReportMetric(p.metric(resident)/megabyte, size.unit)
	}

	var bytes counter
	cfg := rest.CopyConfig(p.ControlPlane.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next, &bytes} })
	g, err := guard.New(cfg)
	must(b, err)
	if result := g.Check(p.ctx, guard.Scope{CRDs: []string{"notes." + name + ".example.com"}}); result.Verdict() != guard.Blocked {
		b.Fatal(result.Message())
	}
	b.ReportMetric(float64(bytes), "check-bytes")
	c, err := client.New(cfg, client.Options{})
	must(b, err)
	objs, err := manifest.Load(os.DirFS(p.project), name)
	must(b, err)
	bytes = 0
	_, err = inUse(p.ctx, c, objs[len(objs)-1])
	must(b, err)
	b.ReportMetric(float64(bytes), "baseline-check-bytes")

	// One stays, so that the writes of the teardown are not counted.
	start, before := time.Now(), p.services.of(name).Writes
	p.each(9999, func(n string) error { return p.ControlPlane.Client.Delete(p.ctx, note(name, n)) })
	b.ReportMetric(float64(p.services.of(name).Writes-before), "status-writes")
	b.ReportMetric(time.Since(start).Seconds(), "deleting-s")
}

// counter counts the bytes of response bodies, after any decompression.
type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

type counting struct {
	next  http.RoundTripper
	bytes *counter
}

func (c counting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, c.bytes), resp.Body}
	}
	return resp, err
}

// BenchmarkFailover stops the leader once it has begun to raise the fence.
func BenchmarkFailover(b *testing.B) {
	w := newWorld(b, 2)
	leader := w.start("--leader-elect")
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		name := tenant(i)
		w.block(name, name, note(name, "mine"))
		second := w.start("--leader-elect")
		must(b, w.ControlPlane.Client.Delete(w.ctx, note(name, "mine")))
		w.await(name, unblocked)
		start := time.Now()
		leader.stop(signal)
		if gone(w.services.of(name)) {
			b.Fatal("the leader finished before it was stopped")
		}
		w.await(name, gone)
		b.ReportMetric(time.Since(start).Seconds(), signal.String()+"-to-gone-s")
		leader = second
	}
}
