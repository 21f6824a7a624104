package apply

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/internal/objects"
)

// create makes side by side those of objs that were never applied and are missing. It changes no entry.
// Whatever fails is not among its results, and has its turn in order.
func (a Applier) create(ctx context.Context, objs []objects.Object, entries map[objects.ID]*objects.Entry) map[objects.ID]observation {
	var fresh []objects.Object
	for _, obj := range objs {
		if entry := entries[obj.ID]; a.Mode == Change && entry.Fingerprint == "" && entry.Replicas == nil {
			fresh = append(fresh, obj)
		}
	}
	if len(fresh) <= objects.MaxSequential && !slices.ContainsFunc(fresh, func(obj objects.Object) bool { return a.empty[obj.Home()] }) {
		return nil
	}
	results, _ := objects.InParallel(fresh, func(obj objects.Object) (*observation, error) {
		seen, err := a.look(ctx, obj, entries[obj.ID], nil)
		if err == nil && seen.stale && seen.live.GetUID() == "" {
			seen.written, err = writer{a, seen.obj, seen.live}.write(ctx)
		}
		if err != nil {
			return nil, err
		}
		return &seen, nil
	})
	made := map[objects.ID]observation{}
	for i, seen := range results {
		if seen != nil {
			made[fresh[i].ID] = *seen
		}
	}
	return made
}
