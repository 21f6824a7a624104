package takeover

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/origin"
)

// addSurplus adds what only the release has.
func (s Survey) addSurplus(ctx context.Context, found *Installation, release Release, plan []inventory.Object) error {
	planned := map[inventory.ID]bool{}
	for _, obj := range plan {
		planned[obj.ID] = true
	}
	var shared, surplus []inventory.Entry
	for _, e := range release.objects {
		if e.IsNamespace() {
			continue
		} else if planned[e.ID] {
			shared = append(shared, e)
			continue
		}
		live, err := s.Clusters.Metadata(ctx, e)
		if err != nil {
			return err
		}
		if live == nil || !s.Clusters.Owner.Free(live) && !s.Clusters.Owner.Marked(live) {
			continue
		}
		// It may have moved to another release. A CRD from crds/ names none.
		if from := origin.Of(live); from.Release != release.NamespacedName && (e.Wave != inventory.WaveCRD || !from.Helm || from.Release.Name != "") {
			continue
		}
		mapping, err := s.Clusters.ControlPlane.RESTMapper().RESTMapping(e.GroupKind())
		if err != nil {
			return err
		}
		// Charts let tenants write such resources in their values, as Velero's does its Schedules.
		if crd := inventory.CRD(mapping.Resource.GroupResource().String()); planned[crd] || release.has(crd) {
			found.Left = append(found.Left, e.ID)
		} else {
			surplus = append(surplus, e)
		}
	}
	found.Foreign = append(found.Foreign, surplus...)
	if lost := doubtful(release, shared, surplus); len(lost) > 0 {
		found.Doubted, found.AtStake = append(found.Doubted, release), append(found.AtStake, lost...)
	}
	return nil
}

// doubtful returns what is at stake if the release may be more than the service. One that shares
// a CRD with the plan may be a monitoring stack, and one with subcharts the tenant's application.
// A resource of another operator may be a database.
func doubtful(release Release, shared, surplus []inventory.Entry) []inventory.Entry {
	workloads := func(entries []inventory.Entry) []inventory.Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e inventory.Entry) bool { return e.Wave != inventory.WaveWorkload || e.RunsToEnd() })
	}
	onlyCRDs := func(entries []inventory.Entry) bool {
		return !slices.ContainsFunc(entries, func(e inventory.Entry) bool { return e.Wave != inventory.WaveCRD })
	}
	custom := slices.DeleteFunc(slices.Clone(surplus), func(e inventory.Entry) bool { return e.Wave != inventory.WaveCustom || e.Keep })
	switch going, staying := workloads(surplus), workloads(shared); {
	case len(going) > 0 && (release.composite || len(staying) == 0):
		return append(going, custom...)
	case len(staying) == 0 && len(surplus) > len(shared), onlyCRDs(shared) && !onlyCRDs(surplus):
		return surplus
	default:
		return custom
	}
}
