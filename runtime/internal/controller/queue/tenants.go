package queue

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Tenants keeps a Memory for each service object between reconciles, and runs the object's watch on its blockers, if it has
// one. Only the object's current reconcile uses its Memory.
type Tenants[Memory any] struct {
	queue   *Queue
	ctx     context.Context
	cancel  context.CancelFunc
	watches sync.WaitGroup

	mu    sync.Mutex
	known map[types.NamespacedName]*tenant[Memory]
}

type tenant[Memory any] struct {
	uid       types.UID
	memory    Memory
	stopWatch context.CancelFunc
}

// NewTenants returns Tenants whose watches add to queue, and end with ctx.
func NewTenants[Memory any](ctx context.Context, queue *Queue) *Tenants[Memory] {
	t := &Tenants[Memory]{queue: queue, known: map[types.NamespacedName]*tenant[Memory]{}}
	t.ctx, t.cancel = context.WithCancel(ctx)
	return t
}

// Resume stops the object's watch and returns its Memory, which is new if the UID has changed.
func (t *Tenants[Memory]) Resume(key types.NamespacedName, uid types.UID) *Memory {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.known[key]
	if known != nil {
		known.stopWatch()
	}
	if known == nil || known.uid != uid {
		known = &tenant[Memory]{uid: uid, stopWatch: func() {}}
		t.known[key] = known
	}
	return &known.memory
}

// Watch enqueues the object when wait returns nil. Call it at the end of a reconcile that began with Resume.
func (t *Tenants[Memory]) Watch(key types.NamespacedName, wait func(context.Context) error) {
	ctx, cancel := context.WithCancel(t.ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known[key].stopWatch = cancel
	t.watches.Go(func() {
		defer cancel()
		switch err := wait(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			log.FromContext(ctx).Error(err, "Cannot watch the blockers; they are checked on each poll", "service", key)
		default:
			t.queue.wake(key)
		}
	})
}

// Forget drops the object's Memory. Call it at the end of the object's last reconcile.
func (t *Tenants[Memory]) Forget(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.known, key)
}

func (t *Tenants[Memory]) Close() {
	t.cancel()
	t.watches.Wait()
}
