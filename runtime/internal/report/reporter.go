package report

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/text"
)

const (
	maxBlockerKinds = 64
	// quietRaces is how many passes in a row may lose a race before the tenant hears of it.
	quietRaces = 5
)

// Outcome is how a pass ended.
type Outcome struct {
	// Halt is nil if the pass got to its end.
	Halt *Halt
	// Record is nil if there is none, or it could not be read.
	Record *inventory.Record
	// Block is the zero value unless Halt holds a deletion.
	Block inventory.Block
	// Unmanaged is set for a service that is left as it is.
	Unmanaged bool
	// Over is set if the service object is no longer ours, and so gets no status.
	Over bool
}

// Memory is what was last reported about one service object. The zero value is ready to use.
type Memory struct {
	// said holds the last message of each reason, so that each is an Event once.
	said  map[string]string
	races int
}

// Reporter reports on one service object.
type Reporter struct {
	Client  client.Client
	Events  events.EventRecorder
	Metrics Metrics
	Memory  *Memory
	// Service is the object as the pass read it.
	Service api.Service
}

// Notes returns those for a new pass.
func (r Reporter) Notes(ctx context.Context) *Notes {
	return &Notes{send: func(e event) {
		r.send(e)
		if r.Service.GetDeletionTimestamp() != nil || r.Service.GetUID() == "" {
			// The object's namespace may be going, and then takes no Event.
			log.FromContext(ctx).Info(e.message, "reason", e.reason)
		}
	}}
}

// Report sets the metrics, and writes status once, if it has changed. withStatus returns
// a copy of the object with a status. The result is the Halt by which to plan the next pass.
func (r Reporter) Report(ctx context.Context, outcome Outcome, notes *Notes, withStatus func(api.ServiceStatus) api.Service) (*Halt, error) {
	if r.racesQuietly(outcome.Halt) {
		return Waiting("", "%s", outcome.Halt), nil
	}
	key := client.ObjectKeyFromObject(r.Service)
	if outcome.Over {
		r.Metrics.update(key, inventory.Block{}, nil)
		return outcome.Halt, nil
	}
	r.Metrics.update(key, outcome.Block, notes.found.Blockers)
	if err := kube.PatchStatus(ctx, r.Client, r.Service, withStatus(r.status(outcome, notes))); err != nil {
		return nil, fmt.Errorf("writing status: %w", err)
	}
	return outcome.Halt, nil
}

// racesQuietly counts lost races. One that is lost again and again is no race.
func (r Reporter) racesQuietly(h *Halt) bool {
	if h == nil || !h.Raced {
		r.Memory.races = 0
		return false
	}
	r.Memory.races++
	return r.Memory.races <= quietRaces
}

// status builds the whole status from this pass, and sends the Events for what is new in it.
func (r Reporter) status(outcome Outcome, notes *Notes) api.ServiceStatus {
	all := resources(outcome.Record, notes.outcomes)
	status := api.ServiceStatus{
		ObservedGeneration: r.Service.GetGeneration(),
		Blockers:           notes.found.Blockers[:min(len(notes.found.Blockers), maxBlockerKinds)],
		Resources:          bounded(all),
	}
	warnings := slices.Clone(notes.warnings)
	if len(status.Resources) < len(all) {
		warnings = append(warnings, event{corev1.EventTypeWarning, "ResourcesOmitted", fmt.Sprintf("status.resources has no room for all %d objects", len(all))})
	}

	h, deleted := outcome.Halt, r.Service.GetDeletionTimestamp() != nil
	var reason, message string
	switch {
	case h != nil && deleted:
		status.Phase, reason, message = api.PhaseTerminating, h.Reason, h.Message
	case outcome.Unmanaged:
		status.Phase, reason, message = api.PhaseUnmanaged, api.ReasonUnmanaged, "The service is left as it is until spec.managed is true"
	case h != nil:
		status.Phase, reason, message = api.PhaseProgressing, h.Reason, h.Message
	default:
		status.Phase, reason, message = api.PhaseReady, api.ReasonReconcileSuccess, notes.ready
	}
	ready := status.Phase == api.PhaseReady || status.Phase == api.PhaseUnmanaged

	full := message
	for _, w := range warnings {
		full += ". " + w.message
	}
	c := Conditions{Generation: r.Service.GetGeneration(), Previous: r.Service.GetServiceStatus().Conditions}
	changed := c.Set(api.ConditionReady, ready, reason, full)
	if outcome.Block.Reason != "" {
		c.Set(api.ConditionDeletionBlocked, true, reason, message)
		c.List[len(c.List)-1].LastTransitionTime = outcome.Block.Since
	} else if deleted {
		c.Set(api.ConditionDeletionBlocked, false, api.ReasonNothingBlocks, "Nothing blocks the deletion")
	}
	status.Conditions = c.List

	headline := event{corev1.EventTypeNormal, reason, message}
	if !ready && (h.Failure || h.Blocks()) {
		headline.kind = corev1.EventTypeWarning
		// The count of blockers may change every second, and is not news each time.
		changed = changed || h.Failure && r.Memory.said[reason] != message
	}
	if changed {
		r.send(headline)
	}
	r.sendWarnings(headline, warnings)
	return status
}

// sendWarnings sends those that the last pass did not have.
func (r Reporter) sendWarnings(headline event, warnings []event) {
	said := map[string]string{headline.reason: headline.message}
	for _, w := range warnings {
		said[w.reason] = w.message
		if r.Memory.said[w.reason] != w.message {
			r.send(w)
		}
	}
	r.Memory.said = said
}

func (r Reporter) send(e event) {
	r.Events.Eventf(r.Service, nil, e.kind, e.reason, "Reconcile", "%s", text.Truncate(e.message, text.MaxMessage))
}
