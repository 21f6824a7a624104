package takeover

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/internal/objects"
)

// addSurplus adds what only the release has.
func (s Survey) addSurplus(ctx context.Context, found *Installation, release Release, plan []objects.Object) error {
	planned := map[objects.ID]bool{}
	for _, obj := range plan {
		planned[obj.ID] = true
	}
	var shared, surplus []objects.Entry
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
		if live == nil || !s.Clusters.Owner.Unowned(live) && !s.Clusters.Owner.Owns(live) {
			continue
		}
		// It may have moved to another release. A CRD from crds/ names none.
		if from := objects.OriginOf(live); from.Release != release.NamespacedName && (e.Wave != objects.WaveCRD || !from.Helm || from.Release.Name != "") {
			continue
		}
		mapping, err := s.Clusters.ControlPlane.RESTMapper().RESTMapping(e.GroupKind())
		if err != nil {
			return err
		}
		// Charts let tenants write such resources in their values, as Velero's does its Schedules.
		if crd := objects.CRD(mapping.Resource.GroupResource().String()); planned[crd] || release.has(crd) {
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
func doubtful(release Release, shared, surplus []objects.Entry) []objects.Entry {
	workloads := func(entries []objects.Entry) []objects.Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e objects.Entry) bool { return e.Wave != objects.WaveWorkload || e.RunsToEnd() })
	}
	onlyCRDs := func(entries []objects.Entry) bool {
		return !slices.ContainsFunc(entries, func(e objects.Entry) bool { return e.Wave != objects.WaveCRD })
	}
	custom := slices.DeleteFunc(slices.Clone(surplus), func(e objects.Entry) bool { return e.Wave != objects.WaveCustom || e.Keep })
	switch going, staying := workloads(surplus), workloads(shared); {
	case len(going) > 0 && (release.composite || len(staying) == 0):
		return append(going, custom...)
	case len(staying) == 0 && len(surplus) > len(shared), onlyCRDs(shared) && !onlyCRDs(surplus):
		return surplus
	default:
		return custom
	}
}
