package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
)

// An apply cannot remove a field that it does not own, so a valid object can be rejected for what the live one has besides:
//
//   - `kubectl set env` has put a value where the plan has a valueFrom.
//   - A CRD drops its conversion webhook, but an injected caBundle is still there.
//   - A Deployment changes to the Recreate strategy, and still has the defaulted rollingUpdate.
//
// This file finds the fewest such fields that have to go, with dry runs.

const (
	// maxDistance is how many levels above a rejected field the cause may be.
	maxDistance = 3
	// maxSpared is how many fields get a dry run of their own to see whether they can stay.
	maxSpared = 24
)

// findTransition returns the live object with content applied, and without the fields that made the API server reject that.
// It returns nil if no such fields are the cause. It never removes one from an object in which it may be a tenant's data.
func (w writer) findTransition(ctx context.Context, content *unstructured.Unstructured, cause error) *unstructured.Unstructured {
	causes, manager := apierror.Causes(cause), w.Clusters.Owner.Manager()
	if len(causes) == 0 || len(apierror.Immutable(cause)) > 0 || w.live.GetUID() == "" || w.obj.Wave == objects.WaveCustom || w.obj.IsVolume() || w.obj.HoldsKeys() {
		return nil
	}
	merged, err := fields.Merge(w.live, content, manager)
	if err != nil {
		return nil
	}
	surplus := fields.Surplus(merged, manager)
	merged.SetManagedFields(w.live.GetManagedFields())
	accepted := func(removed []fields.Position) bool {
		return w.Clusters.At(w.obj.ID).Update(ctx, fields.Without(merged, removed), client.DryRunAll) == nil
	}

	var removed []fields.Position
	for distance := range maxDistance + 1 {
		near := slices.DeleteFunc(slices.Clone(surplus), func(p fields.Position) bool {
			return !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return within(p, fields.ParsePosition(c.Field), distance) })
		})
		if len(near) == len(removed) {
			continue
		}
		if removed = near; !accepted(removed) {
			continue
		}
		for _, spared := range near[:min(len(near), maxSpared)] {
			fewer := slices.DeleteFunc(slices.Clone(removed), func(p fields.Position) bool { return slices.Equal(p, spared) })
			if len(fewer) > 0 && accepted(fewer) {
				removed = fewer
			}
		}
		return fields.Without(merged, removed)
	}
	return nil
}

// within reports whether p contains, or is inside, the field that is distance levels above rejected.
func within(p, rejected fields.Position, distance int) bool {
	n := min(len(p), max(len(rejected)-distance, 1), len(rejected))
	return n > 0 && slices.Equal(p[:n], rejected[:n])
}
