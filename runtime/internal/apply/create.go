package apply

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/internal/inventory"
)

// together returns the first of objs that do not depend on each other: those of one wave. Custom
// resources may, and so does the token of a ServiceAccount.
func together(objs []inventory.Object) []inventory.Object {
	for i := 1; i < len(objs); i++ {
		if next := objs[i]; next.Wave != objs[0].Wave || next.Wave == inventory.WaveCustom || next.Content.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			return objs[:i]
		}
	}
	return objs
}

// create makes side by side those of objs that were never applied and are missing. It changes no entry.
// Whatever fails is not among its results, and has its turn in order.
func (a Applier) create(ctx context.Context, objs []inventory.Object, entries map[inventory.ID]*inventory.Entry) map[inventory.ID]sighting {
	var fresh []inventory.Object
	for _, obj := range objs {
		if entry := entries[obj.ID]; a.Mode == Change && entry.Fingerprint == "" && entry.Replicas == nil {
			fresh = append(fresh, obj)
		}
	}
	if len(fresh) <= inventory.Few && !slices.ContainsFunc(fresh, func(obj inventory.Object) bool { return a.empty[obj.Home()] }) {
		return nil
	}
	results, _ := inventory.Abreast(fresh, func(obj inventory.Object) (*sighting, error) {
		seen, err := a.look(ctx, obj, entries[obj.ID], nil)
		if err == nil && seen.stale && seen.live.GetUID() == "" {
			seen.written, err = writer{a, seen.obj, seen.live}.write(ctx)
		}
		if err != nil {
			return nil, err
		}
		return &seen, nil
	})
	made := map[inventory.ID]sighting{}
	for i, seen := range results {
		if seen != nil {
			made[fresh[i].ID] = *seen
		}
	}
	return made
}
