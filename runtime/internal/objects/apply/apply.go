// Package apply writes the objects of a plan with server-side apply, reports their readiness, and prunes the objects
// that the plan has dropped. It returns an Outcome for each object. The caller turns those into status and Events.
package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Mode says why objects are being applied.
type Mode int

const (
	// Repair undoes drift from the plan that is already applied. It deletes none of the plan's objects.
	Repair Mode = iota
	// RepairFromCopy is like Repair, for the objects that [Copy] returned.
	RepairFromCopy
	// Change applies a new plan. It may replace an object, or delete a dropped object that blocks a new one.
	Change
)

// Applier applies the objects of one plan.
type Applier struct {
	Clusters objects.Clusters
	// Permit may be nil for Review.
	Permit    objects.Permit
	Inventory *objects.Inventory
	// TakenOver is set after a take-over. An object that the previous tool has claimed again is then left alone.
	TakenOver bool
	// Plan is the whole plan. A call to Apply may be given only a part of it.
	Plan []objects.Object
	Mode Mode
	// CheckStamps makes Apply and Review return an objects.UnrecordedError for an object that another of our plans has applied.
	CheckStamps bool
	// HookMayDelete is set for a Review before a pre-upgrade hook, which may delete an object that cannot be updated.
	HookMayDelete bool
	// HideOutput keeps text that the service or its pods wrote out of the Outcomes. It may quote a tenant's Secret.
	HideOutput bool
	// empty are the namespaces that were just created. Objects in them are written without being read first.
	empty map[objects.ID]bool
}

// Apply writes those of objs that are missing, have changed in the plan or have drifted, and saves their fingerprints
// in the inventory, which must already list them. A problem with one object is reported in its Outcome. An error means
// that a cluster cannot be read. Only a namespace can have the phase Terminating.
func (a Applier) Apply(ctx context.Context, objs []objects.Object) ([]objects.Outcome, error) {
	entries, terminating := a.Inventory.Index(), map[objects.ID]bool{}
	creator := a
	creator.empty = map[objects.ID]bool{}
	known, err := a.list(ctx, objs, entries)
	if err != nil {
		return nil, err
	}
	outcomes := make([]objects.Outcome, 0, len(objs))
	var justWritten []int
	for _, batch := range objects.Batches(objs) {
		created := creator.create(ctx, slices.DeleteFunc(slices.Clone(batch), func(obj objects.Object) bool { return terminating[obj.NamespaceID()] }), entries)
		for _, obj := range batch {
			if terminating[obj.NamespaceID()] {
				outcomes = append(outcomes, unapplied(obj.ID, api.ResourceProgressing, "its namespace is being deleted"))
				continue
			}
			seen, observed := created[obj.ID]
			if !observed {
				seen, err = a.observe(ctx, obj, entries[obj.ID], known[obj.ID])
			}
			outcome := seen.outcome
			if awaited := firstAwaited(obj, outcomes); err == nil && seen.stale && awaited != "" {
				outcome = unapplied(obj.ID, api.ResourceProgressing, "waits for "+awaited)
				outcome.Awaiting = true
			} else if err == nil && seen.live != nil {
				outcome, err = a.apply(ctx, obj, entries[obj.ID], seen)
				creator.empty[obj.ID] = obj.IsNamespace() && seen.live.GetUID() == "" && !outcome.Unapplied
			}
			if err != nil {
				return outcomes, err
			}
			terminating[obj.ID] = outcome.Phase == api.ResourceTerminating
			if a.Mode == Change && seen.stale && outcome.Phase == api.ResourceProgressing && !outcome.Unapplied && !obj.RunsToCompletion() {
				justWritten = append(justWritten, len(outcomes))
			}
			outcomes = append(outcomes, outcome)
		}
	}
	// The answer to a write shows no status yet. CRDs are established by now, which often saves a reconcile.
	_, err = objects.InParallel(justWritten, func(i int) (bool, error) {
		ready := a.hasBecomeReady(ctx, objs[i])
		if ready {
			outcomes[i].Phase, outcomes[i].Message, entries[objs[i].ID].Established = api.ResourceReady, "", objs[i].IsCRD()
		}
		return ready, nil
	})
	return outcomes, err
}

// firstAwaited names an object that obj awaits and that is not ready, if there is one.
func firstAwaited(obj objects.Object, earlier []objects.Outcome) string {
	for _, id := range obj.Awaits {
		if slices.ContainsFunc(earlier, func(o objects.Outcome) bool { return o.ID == id && o.Phase != api.ResourceReady }) {
			return id.String()
		}
	}
	return ""
}

func (a Applier) hasBecomeReady(ctx context.Context, obj objects.Object) bool {
	live, cluster := kube.Untyped(obj.Content.GroupVersionKind()), a.Clusters.At(obj.ID)
	if cluster.Get(ctx, client.ObjectKeyFromObject(obj.Content), live) != nil || a.Clusters.Owner.StampOn(live) != obj.Stamp {
		return false
	}
	phase, _ := a.readiness(ctx, cluster, live, obj.Wave == objects.WaveCustom)
	return phase == api.ResourceReady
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
		if a.Mode != Change && obj.IsStatefulSet() {
			err = writer{a, seen.obj, seen.live}.refuseToScaleDown(ctx)
		}
		if live == nil && err == nil {
			live, err = writer{a, seen.obj, seen.live}.write(ctx)
		}
		switch {
		case errors.Is(err, objects.ErrWouldLose) && a.Mode != Change:
			return objects.Outcome{ID: obj.ID, Phase: api.ResourceReady, Message: "is not repaired: " + err.Error(), Unrepaired: err.Error()}, nil
		case errors.Is(err, objects.ErrWouldLose):
			return objects.Outcome{}, err
		case err != nil:
			outcome, failure := a.refused(ctx, seen, err)
			_, outcome.WebhookDown = apierror.Webhook(err)
			return outcome, failure
		}
		entry.Replicas = nil
		// An existing Job is written only to add the TTL that withoutTTL left out, which is not drift.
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
		outcome.Phase, outcome.Message = a.jobReadiness(obj, entry, live)
	case obj.Hook && obj.RunsToCompletion():
		outcome.Phase, outcome.Message = podReadiness(live)
	default:
		outcome.Phase, outcome.Message = a.readiness(ctx, a.Clusters.At(obj.ID), live, obj.Wave == objects.WaveCustom)
	}
	// A workload that was just written has no pods yet.
	if obj.Wave == objects.WaveWorkload && outcome.Phase != api.ResourceReady && !seen.stale {
		if reason := a.whyPodsFail(ctx, a.Clusters.At(obj.ID), live, obj.Location == api.LocationControlPlane); reason != "" {
			outcome.Message, outcome.Stuck = outcome.Message+": "+reason, true
		}
		if obj.IsStatefulSet() {
			outcome.Message += a.replaceStalePod(ctx, obj.ID, live)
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

// refused returns the Outcome of a failed write. In Change mode it may delete an object, so that the next reconcile can
// succeed.
func (a Applier) refused(ctx context.Context, seen observation, cause error) (objects.Outcome, error) {
	id := seen.obj.ID
	switch {
	case len(objects.ProviderConflicts(cause)) > 0:
		return unapplied(id, api.ResourceConflict, "another provider wants a different value for "+text.List(objects.ProviderConflicts(cause), 3)), nil
	case errors.Is(cause, objects.ErrFencePending), apierror.Fenced(cause):
		return unapplied(id, api.ResourceProgressing, "waits for a fence"), nil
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
			// The replica count must be recorded before the object is deleted.
			entry.Replicas = &replicas
			return unapplied(id, api.ResourceProgressing, "is about to be replaced"), nil
		}
	}
	return remedy.carryOut(ctx, a.Clusters, a.Permit)
}

// drift describes the fields that a write restored, if any.
func drift(before, after *unstructured.Unstructured, manager string) string {
	if before.GetUID() == "" {
		return "it was missing"
	}
	var parts []string
	for _, field := range fields.TakenBack(before, after, manager) {
		if strings.HasSuffix(field.Path, objects.StampSuffix) {
			continue
		}
		how := " was removed"
		if field.From != "" {
			how = " was changed by " + field.From
		}
		parts = append(parts, strings.TrimPrefix(field.Path, ".")+how)
	}
	return text.List(parts, 5)
}

// create creates, in parallel, the missing objects that were never applied. It changes no inventory entry. An object
// that fails is left out of the result, and Apply then tries it on its own.
func (a Applier) create(ctx context.Context, objs []objects.Object, entries map[objects.ID]*objects.Entry) map[objects.ID]observation {
	var fresh []objects.Object
	for _, obj := range objs {
		if entry := entries[obj.ID]; a.Mode == Change && entry.Fingerprint == "" && entry.Replicas == nil && obj.Awaits == nil {
			fresh = append(fresh, obj)
		}
	}
	if len(fresh) <= objects.MaxSequential && !slices.ContainsFunc(fresh, func(obj objects.Object) bool { return a.empty[obj.NamespaceID()] }) {
		return nil
	}
	results, _ := objects.InParallel(fresh, func(obj objects.Object) (*observation, error) {
		seen, err := a.observe(ctx, obj, entries[obj.ID], nil)
		if err == nil && seen.stale && seen.live.GetUID() == "" {
			seen.written, err = writer{a, seen.obj, seen.live}.write(ctx)
		}
		if err != nil {
			return nil, err
		}
		return &seen, nil
	})
	created := map[objects.ID]observation{}
	for i, seen := range results {
		if seen != nil {
			created[fresh[i].ID] = *seen
		}
	}
	return created
}
