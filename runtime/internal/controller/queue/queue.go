// Package queue decides when a service object is reconciled next. It has the work queue, polls, retries and watches.
package queue

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	// slowRequest is how long a reconcile may wait for a tenant's cluster before it gives up its slot.
	slowRequest = 200 * time.Millisecond
	// spareWorkers is how many reconciles may wait without a slot.
	spareWorkers = 500

	// A tenant's request takes several reconciles. It counts as being served until tenantLull after each.
	tenantLull = 200 * time.Millisecond
	// maxYield is the most that one reconcile of work for the whole fleet waits for tenants' requests, in steps of yieldStep.
	maxYield, yieldStep = 500 * time.Millisecond, 10 * time.Millisecond
)

// Queue starts a reconcile only while one of a fixed number of slots is free, so that priorities take effect. A reconcile
// gives up its slot while a request to its tenant's cluster is overdue, so a cluster that hangs delays no other tenant. The
// response takes the slot back. Otherwise an overloaded cluster would admit ever more reconciles, which would slow it
// further.
//
// While a tenant's request is being served, work for the whole fleet has at most half of the slots, and pauses briefly.
type Queue struct {
	// PriorityQueue is set when the controller starts, before any reconcile.
	priorityqueue.PriorityQueue[reconcile.Request]
	slots int
	// door admits the one idle worker that may take the next item.
	door chan struct{}

	// changed guards the rest, and is signalled when a slot may be free.
	changed *sync.Cond
	running map[types.NamespacedName]*work
	overdue map[types.NamespacedName]int
	// tenantServed is when a reconcile of a tenant's request last ended.
	tenantServed time.Time
}

// work is a running reconcile.
type work struct {
	priority int
	yielded  time.Duration
}

func (w *work) forTenant() bool { return w.priority >= 0 }
func (w *work) forFleet() bool  { return w.priority >= routine && !w.forTenant() }

func NewQueue(slots int) *Queue {
	return &Queue{
		slots: slots, door: make(chan struct{}, 1), changed: sync.NewCond(&sync.Mutex{}),
		running: map[types.NamespacedName]*work{}, overdue: map[types.NamespacedName]int{},
	}
}

func (q *Queue) controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: q.slots + spareWorkers,
		RateLimiter:             kube.Retries(),
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			q.PriorityQueue = priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
			return q
		},
	}
}

// GetWithPriority waits for a free slot, and then for an item.
func (q *Queue) GetWithPriority() (req reconcile.Request, priority int, shutdown bool) {
	q.door <- struct{}{}
	defer func() { <-q.door }()
	for {
		q.awaitSlot()
		req, priority, shutdown = q.PriorityQueue.GetWithPriority()
		if shutdown || q.begin(req.NamespacedName, &work{priority: priority}) {
			return req, priority, shutdown
		}
		q.AddWithOpts(priorityqueue.AddOpts{Priority: new(priority)}, req)
		q.PriorityQueue.Done(req)
		time.Sleep(yieldStep)
	}
}

// begin reports whether the work may start now.
func (q *Queue) begin(key types.NamespacedName, w *work) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	if w.forFleet() && q.servesTenant() && q.slotsTaken() > q.slots/2 {
		return false
	}
	q.running[key] = w
	return true
}

// servesTenant ignores a tenant whose cluster is slow. It must be called with the lock held.
func (q *Queue) servesTenant() bool {
	for key, w := range q.running {
		if w.forTenant() && q.overdue[key] <= 0 {
			return true
		}
	}
	return time.Since(q.tenantServed) < tenantLull
}

// mustYield reports whether a reconcile has to wait for another yieldStep.
func (q *Queue) mustYield(key types.NamespacedName) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	w := q.running[key]
	if w == nil || !w.forFleet() || w.yielded >= maxYield || !q.servesTenant() {
		return false
	}
	w.yielded += yieldStep
	return true
}

func (q *Queue) Done(req reconcile.Request) {
	q.change(func() {
		if w := q.running[req.NamespacedName]; w != nil && w.forTenant() {
			q.tenantServed = time.Now()
		}
		delete(q.running, req.NamespacedName)
	})
	q.PriorityQueue.Done(req)
}

func (q *Queue) awaitSlot() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for q.slotsTaken() >= q.slots {
		q.changed.Wait()
	}
}

func (q *Queue) slotsTaken() (n int) {
	for key := range q.running {
		if q.overdue[key] <= 0 {
			n++
		}
	}
	return n
}

func (q *Queue) change(edit func()) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	edit()
	q.changed.Signal()
}

func (q *Queue) addOverdue(key types.NamespacedName, n int) {
	q.change(func() {
		q.overdue[key] += n
		if q.overdue[key] == 0 {
			delete(q.overdue, key)
		}
	})
}

func (q *Queue) wake(key types.NamespacedName) {
	if q.PriorityQueue != nil {
		q.Add(reconcile.Request{NamespacedName: key})
	}
}

// StartTurns enqueues the service objects whose turn in a rollout has come.
func (q *Queue) StartTurns(keys []types.NamespacedName) { q.add(inTurn, keys) }

// WakeRoutinely enqueues service objects behind the tenants' requests and the turns.
func (q *Queue) WakeRoutinely(keys []types.NamespacedName) { q.add(routine, keys) }

func (q *Queue) add(priority int, keys []types.NamespacedName) {
	for _, key := range keys {
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
	}
}

// GiveWayIfSlow wraps the requests to one of a tenant's clusters, and frees the slot while a request is overdue. If an
// overdue request fails, the next request is overdue at once.
func (q *Queue) GiveWayIfSlow(key types.NamespacedName) transport.WrapperFunc {
	var hangs atomic.Bool
	return func(next http.RoundTripper) http.RoundTripper {
		return kube.RoundTripper(func(req *http.Request) (resp *http.Response, err error) {
			for q.mustYield(key) {
				time.Sleep(yieldStep)
			}
			patience := slowRequest
			if hangs.Load() {
				patience = 0
			}
			timer := time.AfterFunc(patience, func() { q.addOverdue(key, 1) })
			defer func() {
				late := !timer.Stop()
				hangs.Store(late && err != nil)
				if late {
					q.addOverdue(key, -1)
				}
			}()
			return next.RoundTrip(req)
		})
	}
}
