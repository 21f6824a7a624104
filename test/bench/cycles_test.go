package bench

import (
	"net/http"
	"testing"
	"time"
)

// eventMemory is how long client-go may remember an Event, to fold repeats into it: it
// sweeps every six minutes for those that are six minutes old.
const eventMemory = 12 * time.Minute

// BenchmarkCycles orders and deletes services, and tells memory that is kept for a
// while from memory that is lost.
func BenchmarkCycles(b *testing.B) {
	const tenants, rounds = 50, 8
	w := newWorld(b, tenants)
	profiles := w.freeAddress()
	p := w.start("--pprof-bind-address=" + profiles)
	cycle := func() {
		w.each(tenants, func(name string) error { return w.order(name, "a") })
		w.awaitAll(tenants, ready)
		w.each(tenants, w.cancel)
		w.awaitAll(tenants, gone)
	}
	liveHeap := func() float64 {
		p.settle()
		for range 2 { // The second collection takes what the first moved out of the pools.
			resp, err := http.Get("http://" + profiles + "/debug/pprof/heap?gc=1")
			must(b, err)
			must(b, resp.Body.Close())
		}
		return p.metric("go_gc_heap_live_bytes")
	}

	cycle()
	before := liveHeap()
	for range rounds {
		cycle()
	}
	b.ReportMetric((liveHeap()-before)/tenants/rounds, "at-once-B/cycle")
	time.Sleep(eventMemory)
	b.ReportMetric((liveHeap()-before)/tenants/rounds, "later-B/cycle")
}
