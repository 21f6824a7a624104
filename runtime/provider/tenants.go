package provider

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/platform"
)

// memory is what the process keeps about one tenant between passes. Losing it
// costs time and nothing else. Only the tenant's current pass touches it.
type memory struct {
	uid                    types.UID
	controlPlane, workload connection
	stopWatch              context.CancelFunc

	// lastWait and delay make a wait that does not change back off.
	lastWait string
	delay    time.Duration
	// warned holds the last warning of each reason, so that each is an Event once.
	warned map[string]string

	fenceTried, fenceProved, unreachable stopwatch
}

// connection reaches a cluster for as long as its credentials last.
type connection struct {
	credentials platform.Credentials
	config      *rest.Config
	http        *http.Client
	mappings    *stableMappings
	guard       *guard.Guard
}

// stopwatch starts when it is first read.
type stopwatch struct{ start time.Time }

func (s *stopwatch) elapsed() time.Duration {
	if s.start.IsZero() {
		s.start = time.Now()
	}
	return time.Since(s.start)
}

func (s *stopwatch) reset() { *s = stopwatch{} }

// tenants holds the memory of every tenant, and runs the watches of blocked ones.
type tenants struct {
	// ctx ends every watch.
	ctx     context.Context
	cancel  context.CancelFunc
	watches sync.WaitGroup
	gauges  gauges
	queue   *queue

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

func newTenants(ctx context.Context, provider string, workers int) *tenants {
	t := &tenants{memories: map[types.NamespacedName]*memory{}, gauges: gauges{provider}, queue: newQueue(workers)}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// resume ends the tenant's watch, and returns what is known about that very object.
func (t *tenants) resume(key types.NamespacedName, uid types.UID) *memory {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.memories[key]
	if m != nil {
		m.stopWatch()
	}
	if m == nil || m.uid != uid {
		m = &memory{uid: uid, stopWatch: func() {}, warned: map[string]string{}}
		t.memories[key] = m
	}
	return m
}

func (t *tenants) forget(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.memories[key]; m != nil {
		m.stopWatch()
	}
	delete(t.memories, key)
	t.gauges.clear(key)
}

// watch asks for a pass when the blockers in result have changed.
func (t *tenants) watch(key types.NamespacedName, m *memory, result guard.Result) {
	ctx, cancel := context.WithCancel(t.ctx)
	m.stopWatch = cancel
	g := m.controlPlane.guard
	t.watches.Go(func() {
		defer cancel()
		if err := g.Wait(ctx, result); ctx.Err() != nil {
			return
		} else if err != nil {
			log.FromContext(ctx).Error(err, "Cannot watch the blockers; they are checked on each poll", "service", key)
			return
		}
		t.queue.wake(key)
	})
}

func (t *tenants) close() {
	t.cancel()
	t.watches.Wait()
	t.gauges.clearAll()
}
