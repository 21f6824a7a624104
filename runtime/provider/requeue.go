package provider

import (
	"context"
	"hash/crc64"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/guard"
)

const defaultPoll = time.Minute

// requeue plans the next pass. A failure goes to the controller, which logs and
// counts it and backs off.
func (p *pass) requeue(ctx context.Context, h *halt) (reconcile.Result, error) {
	poll := defaultPoll
	if p.config != nil && p.config.GetConfigSpec().PollInterval != nil {
		poll = max(p.config.GetConfigSpec().PollInterval.Duration, time.Second)
	}
	// The message is no part of this: one with a counter in it would never back off.
	var state string
	if h != nil {
		state = h.reason
	}
	if p.record != nil {
		state += string(p.record.Stage)
	}
	if state != p.memory.lastWait {
		p.memory.lastWait, p.memory.delay = state, 0
		if h == nil {
			log.FromContext(ctx).Info("Reconciled")
		} else if !h.failure || h.idle {
			log.FromContext(ctx).Info("Waiting", "reason", h.reason, "message", h.message)
		}
	}

	switch {
	case h == nil || h.idle:
		return p.poll(poll), nil
	case h.after > 0:
		return reconcile.Result{RequeueAfter: h.after, Priority: new(0)}, nil
	case h.failure:
		return reconcile.Result{}, h
	default:
		p.memory.delay = min(max(p.memory.delay*3/2, firstRetry), lastRetry, p.untilRenewal(poll))
		return reconcile.Result{RequeueAfter: p.memory.delay, Priority: new(0)}, nil
	}
}

// poll plans the pass of an object that waits for nothing, or for a watch. Polls go
// behind all other work.
func (p *pass) poll(interval time.Duration) reconcile.Result {
	if p.deleted() && p.found.Verdict() == guard.Blocked {
		interval *= 2 // Such a pass checks as well as repairs, and so takes about twice the requests.
	}
	result := reconcile.Result{RequeueAfter: untilSlot(p.key.String(), interval, time.Now()), Priority: new(handler.LowPriority)}
	if due := p.untilRenewal(result.RequeueAfter); due < result.RequeueAfter {
		result.RequeueAfter, result.Priority = due, new(0)
	}
	return result
}

func (p *pass) untilRenewal(limit time.Duration) time.Duration {
	if p.renewal.IsZero() {
		return limit
	}
	return min(limit, max(time.Until(p.renewal), time.Second))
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
