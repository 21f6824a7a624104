// Package apply brings the objects of a plan to their wanted state, and prunes those that
// it has dropped. It reports what happened to each, and leaves status and Events to its caller.
package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/status/text"
)

// createOnly is a resourceVersion that no object has. An apply that carries it
// creates a missing object, and conflicts with one that has appeared meanwhile.
const createOnly = "1"

// Mode says what objects are applied for.
type Mode int

const (
	// Repair is for the plan that is applied already. It deletes nothing.
	Repair Mode = iota
	// RepairFromCopy is Repair for the objects that [Copy] returned.
	RepairFromCopy
	// Change may replace an object, and remove a dropped one that is in another's way.
	Change
)

// Applier applies the objects of one plan.
type Applier struct {
	Clusters  objects.Clusters
	Inventory *objects.Inventory
	// TakenOver is set after a take-over. An object that the previous tool has claimed again is then left alone.
	TakenOver bool
	// Plan is the whole plan, of which a call may be given a part.
	Plan []objects.Object
	Mode Mode
	// empty are namespaces that have just been made. The write of an object there needs no read before it.
	empty map[objects.ID]bool
}

// Apply brings objs, which must be announced in the record, to their wanted state,
// and notes their fingerprints there. It writes only what is missing, changed in
// the plan, or changed in the cluster. A fault of one object is its outcome; the
// error is for a cluster that cannot be read. Only a namespace can be Terminating.
func (a Applier) Apply(ctx context.Context, objs []objects.Object) ([]objects.Outcome, error) {
	entries, closed := a.Inventory.Index(), map[objects.ID]bool{}
	creator := a
	creator.empty = map[objects.ID]bool{}
	known, err := a.list(ctx, objs, entries)
	if err != nil {
		return nil, err
	}
	outcomes := make([]objects.Outcome, 0, len(objs))
	for _, batch := range objects.Batches(objs) {
		made := creator.create(ctx, slices.DeleteFunc(slices.Clone(batch), func(obj objects.Object) bool { return closed[obj.Home()] }), entries)
		for _, obj := range batch {
			if closed[obj.Home()] {
				outcomes = append(outcomes, unapplied(obj.ID, api.ResourceProgressing, "its namespace is being deleted"))
				continue
			}
			seen, looked := made[obj.ID]
			if !looked {
				seen, err = a.look(ctx, obj, entries[obj.ID], known[obj.ID])
			}
			outcome := seen.outcome
			if err == nil && seen.live != nil {
				outcome, err = a.apply(ctx, obj, entries[obj.ID], seen)
				creator.empty[obj.ID] = obj.IsNamespace() && seen.live.GetUID() == "" && !outcome.Unapplied
			}
			if err != nil {
				return outcomes, err
			}
			closed[obj.ID] = outcome.Phase == api.ResourceTerminating
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes, nil
}

func unapplied(id objects.ID, phase api.ResourcePhase, message string) objects.Outcome {
	return objects.Outcome{ID: id, Phase: phase, Message: message, Unapplied: phase != api.ResourceReady}
}

func (a Applier) apply(ctx context.Context, obj objects.Object, entry *objects.Entry, seen observation) (objects.Outcome, error) {
	entry.Established = false
	if entry.Replicas != nil && seen.live.GetUID() == "" {
		content := seen.obj.Content.DeepCopy()
		_ = unstructured.SetNestedField(content.Object, *entry.Replicas, "spec", "replicas") // A dry run has accepted that spec.
		seen.obj = seen.obj.With(content)
	}
	live, outcome := seen.live, objects.Outcome{ID: obj.ID}
	if seen.stale {
		var err error
		live = seen.written
		if live == nil {
			live, err = writer{a, seen.obj, seen.live}.write(ctx)
		}
		if err != nil {
			outcome, failure := a.refused(ctx, seen, err)
			_, outcome.WebhookDown = apierror.Webhook(err)
			return outcome, failure
		}
		entry.Replicas = nil
		// All that a Job can lack is the TTL that was held back.
		if a.Mode != Change && (!obj.IsJob() || seen.live.GetUID() == "") {
			outcome.Repaired = drift(seen.live, live, a.Clusters.Owner.Manager())
		}
		*a.fingerprint(entry) = seen.obj.FingerprintOn(live, a.Clusters.Owner)
	}
	if err := a.restoreCABundle(ctx, obj, entry, live); err != nil {
		return unapplied(obj.ID, api.ResourceProgressing, "waits for its caBundle to be put back: "+text.Cause(err)), nil
	}
	switch {
	case obj.IsJob():
		outcome.Phase, outcome.Message = followJob(obj, entry, live)
	case obj.Hook && obj.RunsToEnd():
		outcome.Phase, outcome.Message = followPod(live)
	default:
		outcome.Phase, outcome.Message = readiness(ctx, a.Clusters.At(obj.ID), live)
	}
	// What has just been written has no pods yet.
	if obj.Wave == objects.WaveWorkload && outcome.Phase != api.ResourceReady && !seen.stale {
		if reason := whyPodsFail(ctx, a.Clusters.At(obj.ID), live, obj.Location == api.LocationControlPlane); reason != "" {
			outcome.Message, outcome.Stuck = outcome.Message+": "+reason, true
		}
	}
	if obj.IsJob() && !obj.Hook && outcome.Phase == api.ResourceFailed {
		outcome.Message += "; delete it to have it run again"
	}
	entry.Established = obj.Wave == objects.WaveCRD && outcome.Phase == api.ResourceReady
	return outcome, nil
}

func (a Applier) fingerprint(entry *objects.Entry) *string {
	if a.Mode == RepairFromCopy {
		return &entry.Copied
	}
	return &entry.Fingerprint
}

// refused is the outcome of a write that failed. A change may clear the way for the next pass.
func (a Applier) refused(ctx context.Context, seen observation, cause error) (objects.Outcome, error) {
	id := seen.obj.ID
	switch {
	case len(objects.ProviderConflicts(cause)) > 0:
		return unapplied(id, api.ResourceConflict, "another provider wants a different value for "+text.List(objects.ProviderConflicts(cause), 3)), nil
	case apierrors.IsConflict(cause):
		return unapplied(id, api.ResourceProgressing, "changed while it was being applied"), nil
	case apierrors.IsNotFound(cause):
		return unapplied(id, api.ResourceProgressing, text.Cause(cause)), nil // Its CRD or namespace is not there yet.
	case a.Mode != Change:
		return unapplied(id, api.ResourceFailed, apierror.Text(id.GroupKind(), cause)), nil
	}
	remedy, err := a.remedyFor(ctx, seen, cause)
	if err != nil {
		return objects.Outcome{}, err
	}
	replicas, scalable, _ := unstructured.NestedInt64(seen.live.Object, "spec", "replicas")
	if entry := a.Inventory.Index()[id]; len(remedy.immutable) > 0 && scalable && entry.Replicas == nil {
		ceded, err := writer{a, seen.obj, seen.live}.ceded(ctx)
		if err != nil {
			return objects.Outcome{}, err
		}
		if slices.Contains(ceded, replicasField) {
			// The number must be on record before the only other place that has it is deleted.
			entry.Replicas = &replicas
			return unapplied(id, api.ResourceProgressing, "is about to be replaced"), nil
		}
	}
	return remedy.take(ctx, a.Clusters)
}

// drift says what a write has put back, if anything.
func drift(before, after *unstructured.Unstructured, manager string) string {
	if before.GetUID() == "" {
		return "it was missing"
	}
	var parts []string
	for _, field := range fields.TakenBack(before, after, manager) {
		how := " was removed"
		if field.From != "" {
			how = " was changed by " + field.From
		}
		parts = append(parts, strings.TrimPrefix(field.Path, ".")+how)
	}
	return text.List(parts, 5)
}
