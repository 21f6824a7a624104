package provider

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
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second

	// slowRequest is how long a pass may wait for a tenant's cluster in its turn.
	slowRequest = 200 * time.Millisecond
	// spareWorkers is how many passes may go on waiting out of turn.
	spareWorkers = 500
)

func retries() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, lastRetry)
}

// queue lets a fixed number of passes have a turn at once. One that waits for a slow
// cluster gives up its turn and carries on, so clusters that hang hold up nobody else.
// A worker takes an item only when there is a turn for it, which keeps priorities in force.
type queue struct {
	// PriorityQueue is set when the controller starts, before any pass.
	priorityqueue.PriorityQueue[reconcile.Request]
	turns chan struct{}

	mu      sync.Mutex
	holders map[types.NamespacedName]bool
}

func newQueue(turns int) *queue {
	return &queue{turns: make(chan struct{}, turns), holders: map[types.NamespacedName]bool{}}
}

func (q *queue) controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: cap(q.turns) + spareWorkers,
		RateLimiter:             retries(),
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			q.PriorityQueue = priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
			return q
		},
	}
}

func (q *queue) GetWithPriority() (req reconcile.Request, priority int, shutdown bool) {
	q.turns <- struct{}{}
	if req, priority, shutdown = q.PriorityQueue.GetWithPriority(); shutdown {
		<-q.turns
		return req, priority, true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.holders[req.NamespacedName] = true
	return req, priority, false
}

func (q *queue) Done(req reconcile.Request) {
	q.giveWay(req.NamespacedName)
	q.PriorityQueue.Done(req)
}

// giveWay ends the turn of a tenant's pass, if it has one.
func (q *queue) giveWay(key types.NamespacedName) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.holders[key] {
		delete(q.holders, key)
		<-q.turns
	}
}

func (q *queue) wake(key types.NamespacedName) {
	if q.PriorityQueue != nil {
		q.Add(reconcile.Request{NamespacedName: key})
	}
}

// giveWayIfSlow wraps the requests to one of a tenant's clusters. After a slow
// one, the next gives way at once.
func (q *queue) giveWayIfSlow(key types.NamespacedName) transport.WrapperFunc {
	var slow atomic.Bool
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if slow.Load() {
				q.giveWay(key)
			}
			timer := time.AfterFunc(slowRequest, func() { q.giveWay(key) })
			defer func() { slow.Store(!timer.Stop()) }()
			return next.RoundTrip(req)
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
