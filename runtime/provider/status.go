package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

const (
	maxBlockerKinds    = 64
	maxResourceMessage = 300

	normalEvent  = corev1.EventTypeNormal
	warningEvent = corev1.EventTypeWarning
)

// warning is something amiss that does not stop the pass.
type warning struct{ reason, message string }

func (p *pass) warn(reason, message string) {
	p.warnings = append(p.warnings, warning{reason, message})
}

// report writes the outcome of the pass to status and Events, and plans the next.
func (p *pass) report(ctx context.Context, err error) (reconcile.Result, error) {
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is not the tenant's failure.
	}
	if lostRace(err) {
		return p.requeue(ctx, waiting("", "%s", err))
	}
	h := asHalt(p.keepTokensFresh(ctx, err), p.unexplained())
	if p.deleted() && p.found.Verdict() == guard.Blocked {
		p.tenants.watch(p.key, p.memory, p.found)
	}

	status := p.status(h)
	p.tenants.gauges.update(p.key, status)
	if after := p.withAuthored(status); !equality.Semantic.DeepEqual(after, p.obj) {
		if err := p.onboarding.Status().Patch(ctx, after, client.MergeFrom(p.obj)); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, fmt.Errorf("writing status: %w", err)
		}
	}
	return p.requeue(ctx, h)
}

// unexplained is the reason for an error that no step explained. While the
// service may still be needed, any error means that we cannot know if it is.
func (p *pass) unexplained() string {
	if p.deleted() && (p.record == nil || p.position(p.record.Stage) >= 0 && p.canRetreat()) {
		return api.ReasonCheckFailed
	}
	return api.ReasonReconcileError
}

// status builds the whole status from this pass, and sends the Events for what is new in it.
func (p *pass) status(h *halt) api.ServiceStatus {
	status := api.ServiceStatus{
		ObservedGeneration: p.obj.GetGeneration(),
		Blockers:           p.found.Blockers[:min(len(p.found.Blockers), maxBlockerKinds)],
		Resources:          p.resources(),
	}
	var reason, message string
	switch {
	case h != nil && p.deleted():
		status.Phase, reason, message = api.PhaseTerminating, h.reason, h.message
	case p.unmanaged():
		status.Phase, reason, message = api.PhaseUnmanaged, api.ReasonUnmanaged, "The service is left as it is until spec.managed is true"
	case h != nil:
		status.Phase, reason, message = api.PhaseProgressing, h.reason, h.message
	case p.adapter != nil:
		status.Phase, reason, message = api.PhaseReady, api.ReasonReconcileSuccess, "The service is ready"
	default:
		status.Phase, reason, message = api.PhaseReady, api.ReasonReconcileSuccess, fmt.Sprintf("Version %s is installed", p.obj.GetServiceSpec().Version)
	}
	ready := status.Phase == api.PhaseReady || status.Phase == api.PhaseUnmanaged

	full := message
	for _, w := range p.warnings {
		full += ". " + w.message
	}
	c := conditions{generation: p.obj.GetGeneration(), previous: p.obj.GetServiceStatus().Conditions}
	changed := c.set(api.ConditionReady, ready, reason, full)
	if p.deleted() && h.blocks() {
		c.set(api.ConditionDeletionBlocked, true, reason, message)
	} else if p.deleted() {
		c.set(api.ConditionDeletionBlocked, false, api.ReasonNothingBlocks, "Nothing blocks the deletion")
	}
	status.Conditions = c.list

	if !ready && (h.failure || h.blocks()) {
		// The count of blockers may change every second, and is not news each time.
		if changed || h.failure && p.memory.warned[reason] != message {
			p.notify(warningEvent, reason, message)
		}
	} else if changed {
		p.notify(normalEvent, reason, message)
	}
	p.sendWarnings(warning{reason, message})
	return status
}

// sendWarnings sends those that the last pass did not have.
func (p *pass) sendWarnings(outcome warning) {
	current := map[string]string{outcome.reason: outcome.message}
	for _, w := range p.warnings {
		if current[w.reason] = w.message; p.memory.warned[w.reason] != w.message {
			p.notify(warningEvent, w.reason, w.message)
		}
	}
	p.memory.warned = current
}

func (p *pass) notify(eventType, reason, message string) {
	if p.obj.GetUID() != "" {
		p.events.Eventf(p.obj, nil, eventType, reason, "Reconcile", "%s", text.Truncate(message, text.MaxMessage))
	}
}

// resources shows the record, with what this pass saw of each object.
func (p *pass) resources() []api.Resource {
	seen := map[inventory.ID]inventory.Outcome{}
	for _, outcome := range slices.Backward(p.outcomes) {
		seen[outcome.ID] = outcome
	}
	var resources []api.Resource
	show := func(id inventory.ID, keep bool) {
		resources = append(resources, api.Resource{
			APIGroup: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Location: id.Location,
			Keep: keep, Phase: cmp.Or(seen[id].Phase, api.ResourceUnknown), Message: text.Truncate(seen[id].Message, maxResourceMessage),
		})
	}
	switch {
	case p.record == nil:
	case len(p.record.Entries) == 0:
		for _, obstacle := range p.outcomes {
			show(obstacle.ID, false)
		}
	default:
		for _, e := range p.record.Entries {
			if _, observed := seen[e.ID]; observed || !p.behind(e.Wave) {
				show(e.ID, e.Keep)
			}
		}
	}
	return resources
}
