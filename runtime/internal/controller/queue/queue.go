// Package queue decides when a service object is reconciled next. It has the work queue, polls, retries and watches.
package queue

import (
	"context"
	"hash/crc64"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status"
)

const (
	// briefDelay is the first delay of a wait for objects. It is enough for a CRD to be established or deleted.
	briefDelay = 20 * time.Millisecond

	// slowRequest is how long a reconcile may wait for a tenant's cluster before it gives up its slot.
	slowRequest = 200 * time.Millisecond
	// spareWorkers is how many reconciles may wait without a slot.
	spareWorkers = 500
)

// Queue starts a reconcile only while one of a fixed number of slots is free, so that priorities take effect. A reconcile
// gives up its slot while a request to its tenant's cluster is overdue, so a cluster that hangs delays no other tenant. The
// response takes the slot back. Otherwise an overloaded cluster would admit ever more reconciles, which would slow it
// further.
type Queue struct {
	// PriorityQueue is set when the controller starts, before any reconcile.
	priorityqueue.PriorityQueue[reconcile.Request]
	slots int
	// door admits the one idle worker that may take the next item.
	door chan struct{}

	// changed guards the two maps, and is signalled when a slot may be free.
	changed *sync.Cond
	running map[types.NamespacedName]bool
	overdue map[types.NamespacedName]int
}

func NewQueue(slots int) *Queue {
	return &Queue{
		slots: slots, door: make(chan struct{}, 1), changed: sync.NewCond(&sync.Mutex{}),
		running: map[types.NamespacedName]bool{}, overdue: map[types.NamespacedName]int{},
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
	q.awaitSlot()
	req, priority, shutdown = q.PriorityQueue.GetWithPriority()
	if !shutdown {
		q.change(func() { q.running[req.NamespacedName] = true })
	}
	return req, priority, shutdown
}

func (q *Queue) Done(req reconcile.Request) {
	q.change(func() { delete(q.running, req.NamespacedName) })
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

// GiveWayIfSlow wraps the requests to one of a tenant's clusters, and frees the slot while a request is overdue. If an
// overdue request fails, the next request is overdue at once.
func (q *Queue) GiveWayIfSlow(key types.NamespacedName) transport.WrapperFunc {
	var hangs atomic.Bool
	return func(next http.RoundTripper) http.RoundTripper {
		return kube.RoundTripper(func(req *http.Request) (resp *http.Response, err error) {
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

// Reconciled describes a finished reconcile, for scheduling the next one.
type Reconciled struct {
	// Name determines the object's offset within the poll interval.
	Name string
	// Stop is nil if the reconcile ran to its end.
	Stop *status.Stop
	// Stage distinguishes two waits that have the same reason.
	Stage string
	Poll  time.Duration
	// Blocked is set for a deletion that waits for user resources.
	Blocked bool
	// Installed is set if the service is installed, in the version that was asked for.
	Installed  bool
	Generation int64
	// Due is when a reconcile is needed regardless of the poll. It may be zero.
	Due time.Time
}

// routine is the priority of work for many tenants at once, such as a config change. It is below tenants' requests and above
// polls.
const routine = handler.LowPriority / 2

// Backoff lengthens the delay while an object keeps waiting for the same thing. The zero value is ready to use.
type Backoff struct {
	state string
	delay time.Duration
	// awaited is true from a tenant's order or edit until a reconcile runs to its end. That includes the wait for pods.
	awaited    bool
	generation int64
}

// Next schedules the reconcile after p. It returns a failure as an error, which controller-runtime logs, counts and retries.
func (b *Backoff) Next(ctx context.Context, p Reconciled) (reconcile.Result, error) {
	// The message is not part of the state, because a message with a counter would never back off.
	stop, state := p.Stop, p.Stage
	if stop != nil {
		state += stop.Reason
	}
	if state != b.state {
		b.state, b.delay = state, 0
		if stop == nil {
			log.FromContext(ctx).Info("Reconciled")
		} else if !stop.IsFailure() || stop.Retry == status.RetryOnChange {
			log.FromContext(ctx).Info("Waiting", "reason", stop.Reason, "message", stop.Message)
		}
	}

	edited := b.generation != 0 && b.generation != p.Generation
	b.awaited, b.generation = stop != nil && (b.awaited || edited || !p.Installed), p.Generation
	priority := new(0)
	if !b.awaited || stop.Retry == status.RetryToReport {
		priority = new(routine)
	}
	switch {
	case stop == nil || stop.Retry == status.RetryOnChange:
		return p.poll(), nil
	case stop.After > 0:
		if stop.IsFailure() {
			// An error would make controller-runtime ignore the delay, so it does not get one to log.
			log.FromContext(ctx).Error(stop, "Failed", "reason", stop.Reason, "retryAfter", stop.After.Round(time.Second).String())
		}
		return reconcile.Result{RequeueAfter: stop.After, Priority: priority}, nil
	case stop.IsFailure():
		return reconcile.Result{Priority: priority}, stop
	case b.delay == 0 && stop.Has(status.OftenBrief):
		b.delay = briefDelay
		return reconcile.Result{RequeueAfter: b.delay, Priority: priority}, nil
	default:
		b.delay = min(max(b.delay*3/2, kube.FirstRetry), kube.LastRetry, p.untilDue(p.Poll))
		return reconcile.Result{RequeueAfter: b.delay, Priority: priority}, nil
	}
}

// poll schedules an object that is idle or waits for a watch. Polls have the lowest priority.
func (p Reconciled) poll() reconcile.Result {
	interval := p.Poll
	if p.Blocked {
		interval *= 2 // Such a reconcile both checks and repairs, which takes about twice the requests.
	}
	result := reconcile.Result{RequeueAfter: untilSlot(p.Name, interval, time.Now()), Priority: new(handler.LowPriority)}
	if due := p.untilDue(result.RequeueAfter); due < result.RequeueAfter {
		result.RequeueAfter, result.Priority = due, new(0)
	}
	return result
}

func (p Reconciled) untilDue(limit time.Duration) time.Duration {
	if p.Due.IsZero() {
		return limit
	}
	return min(limit, max(time.Until(p.Due), time.Second))
}

// untilSlot gives each name a fixed offset within the interval. This spreads out objects that were reconciled together, as
// after a restart.
func untilSlot(name string, interval time.Duration, now time.Time) time.Duration {
	offset := crc64.Checksum([]byte(name), crc64.MakeTable(crc64.ECMA)) % uint64(interval)
	left := interval - time.Duration((uint64(now.UnixNano())+offset)%uint64(interval))
	if left < interval/10 {
		left += interval
	}
	return left
}
