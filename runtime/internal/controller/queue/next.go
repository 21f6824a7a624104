package queue

import (
	"context"
	"hash/crc64"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status"
)

// briefDelay is the first delay of a wait for objects. It is enough for a CRD to be established or deleted.
const briefDelay = 20 * time.Millisecond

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
	Installed bool
	// InRollout is set if the service waits for a rollout, or has its turn.
	InRollout  bool
	Generation int64
	// Due is when a reconcile is needed regardless of the poll. It may be zero.
	Due time.Time
}

// These priorities are below the tenants' requests, which have 0, and above polls.
const (
	// inTurn is for a service that holds a slot of a rollout. Other services wait for that slot.
	inTurn = handler.LowPriority / 4
	// routine is for work for many tenants at once, such as finding out whom a config change affects.
	routine = handler.LowPriority / 2
)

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
	if !b.awaited && p.InRollout {
		priority = new(inTurn)
	} else if !b.awaited || stop.Retry == status.RetryToReport {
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
		if p.InRollout {
			result.Priority = new(inTurn)
		}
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
