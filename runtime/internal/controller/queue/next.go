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

// Reconciled is a finished pass, as far as the next depends on it.
type Reconciled struct {
	// Name gives the object its place among the polls.
	Name string
	// Stop is nil if the pass got to its end.
	Stop *status.Stop
	// Stage tells two waits with one reason apart.
	Stage string
	Poll  time.Duration
	// Blocked is set for a deletion that waits for user resources.
	Blocked bool
	// Installed is set if the service is installed, in the version that was asked for.
	Installed bool
	// Generation is that of the service object.
	Generation int64
	// Due is when a pass is needed whatever the poll, or zero.
	Due time.Time
}

// routine is the priority of work that the operator has caused for many tenants at once. It
// goes behind what a tenant has asked for, and before the polls.
const routine = handler.LowPriority / 2

// Backoff makes a wait that does not change back off. The zero value is ready to use.
type Backoff struct {
	state string
	delay time.Duration
	// awaited lasts from what a tenant asks for until a pass gets to its end, and so includes the wait for pods.
	awaited    bool
	generation int64
}

// follow notes whether a tenant still waits after p.
func (b *Backoff) follow(p Reconciled) {
	edited := b.generation != 0 && b.generation != p.Generation
	b.awaited, b.generation = p.Stop != nil && (b.awaited || edited || !p.Installed), p.Generation
}

func (b *Backoff) priority(p Reconciled) *int {
	if !b.awaited || p.Stop.Retry == status.RetryToReport {
		return new(routine)
	}
	return new(0)
}

// Next plans the pass after p. A failure goes to the controller, which logs and
// counts it and backs off.
func (b *Backoff) Next(ctx context.Context, p Reconciled) (reconcile.Result, error) {
	// The message is no part of this: one with a counter in it would never back off.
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

	b.follow(p)
	switch priority := b.priority(p); {
	case stop == nil || stop.Retry == status.RetryOnChange:
		return p.poll(), nil
	case stop.After > 0:
		return reconcile.Result{RequeueAfter: stop.After, Priority: priority}, nil
	case stop.IsFailure():
		return reconcile.Result{Priority: priority}, stop
	case b.delay == 0 && stop.Has(status.OftenBrief):
		b.delay = glance
		return reconcile.Result{RequeueAfter: b.delay, Priority: priority}, nil
	default:
		b.delay = min(max(b.delay*3/2, kube.FirstRetry), kube.LastRetry, p.untilDue(p.Poll))
		return reconcile.Result{RequeueAfter: b.delay, Priority: priority}, nil
	}
}

// poll plans the pass of an object that waits for nothing, or for a watch. Polls go
// behind all other work.
func (p Reconciled) poll() reconcile.Result {
	interval := p.Poll
	if p.Blocked {
		interval *= 2 // Such a pass checks as well as repairs, and so takes about twice the requests.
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

// untilSlot gives each name a moment of its own in every interval. Objects that had their
// passes together, as after a restart, are thus spread out from the next poll on.
func untilSlot(name string, interval time.Duration, now time.Time) time.Duration {
	offset := crc64.Checksum([]byte(name), crc64.MakeTable(crc64.ECMA)) % uint64(interval)
	left := interval - time.Duration((uint64(now.UnixNano())+offset)%uint64(interval))
	if left < interval/10 {
		left += interval
	}
	return left
}
