package teardown

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// UserResources looks for the user resources of one service.
type UserResources struct {
	// Scope is what the author guards in addition to the CRDs in the inventory.
	Scope     guard.Scope
	HideNames bool
	Owner     objects.Owner
	Records   *record.Store
	Notes     *status.Notes
}

// Clear returns a Stop unless a live read finds no user resource. It records the owners of the objects that the service
// created, so that later checks recognize those objects after the owners are deleted.
func (c UserResources) Clear(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	tracer := impact.NewTracer(c.Owner.In(on), rec)
	switch found := c.find(ctx, rec, on, tracer); found.Verdict() {
	case guard.Clear:
		if rec.Teardown.Stage == record.StageServing {
			rec.Teardown.Lineage = record.Lineage{} // This stage may last for weeks, so old owners must not pile up.
		}
		rec.Teardown.Lineage = tracer.Extend(rec.Teardown.Lineage)
		return c.Records.Save(ctx, rec)
	case guard.Blocked:
		return status.Waiting(status.UserResourcesPresent, "%s", found.Message()).UntilChange()
	default:
		return status.Failing(status.CheckFailed, "%s", found.Message())
	}
}

// Preview notes what would block a deletion.
func (c UserResources) Preview(ctx context.Context, rec *record.Record, on platform.Clusters) {
	if found := c.find(ctx, rec, on, impact.NewTracer(c.Owner.In(on), rec)); len(found.Failures) > 0 {
		c.Notes.Warn("PreviewIncomplete", "The preview of the deletion is incomplete: "+found.Message())
	}
}

// WarnOfUnknownKinds warns of guarded kinds that do not exist. Call it once the service is ready and has installed its own
// CRDs. A category or a label may well select nothing, and a service that installs CRDs has other ones for each tenant and version.
func (c UserResources) WarnOfUnknownKinds(ctx context.Context, on platform.Clusters) error {
	named := slices.DeleteFunc(slices.Clone(c.Scope.Kinds), func(m guard.Match) bool { return m.Category != "" || m.CRDSelector != nil })
	if len(named) == 0 || c.Notes.KindsVary {
		return nil
	}
	unmatched, err := on.ControlPlane.Guard.Unmatched(ctx, guard.Scope{Kinds: named})
	if len(unmatched) > 0 {
		c.Notes.Warn("GuardedKindUnknown", "The provider guards kinds that the ControlPlane does not have, so they block nothing: "+text.List(slices.Compact(text.Strings(unmatched)), 5))
	}
	return err
}

func (c UserResources) find(ctx context.Context, rec *record.Record, on platform.Clusters, tracer *impact.Tracer) guard.Result {
	scope := impact.WithCRDs(c.Scope, rec)
	if len(rec.Inventory.Entries) > 0 { // A migrated provider has no inventory, and no right to read owners.
		scope.Dependent = tracer.Dependent
	}
	candidates := slices.DeleteFunc(slices.Clone(rec.Inventory.Entries), func(e objects.Entry) bool {
		return e.Location != api.LocationControlPlane || e.Wave != objects.WaveCustom && !slices.ContainsFunc(scope.Kinds, func(m guard.Match) bool {
			return m.Category == "" && m.CRDSelector == nil && m.Covers(e.GroupKind())
		})
	})
	owned, err := c.Owner.In(on).Owned(ctx, candidates)
	if err == nil && slices.ContainsFunc(owned, func(own objects.Owned) bool { return own.Wave == objects.WaveCustom }) {
		// One of the plan's custom resources may own CRDs, as a Crossplane Provider does.
		var more []string
		more, err = tracer.OwnedCRDs(ctx)
		scope.CRDs = append(scope.CRDs, more...)
	}
	if err != nil {
		c.Notes.Metrics.CountCheck(guard.Unknown)
		return guard.Result{Failures: []guard.Failure{{What: "for user resources", Err: err}}}
	}
	for _, own := range owned {
		scope.Own = append(scope.Own, guard.Object{Kind: own.GroupKind(), UID: own.UID})
	}
	found := on.ControlPlane.Guard.Check(ctx, scope)
	c.Notes.Metrics.CountCheck(found.Verdict())
	if c.HideNames {
		found = found.WithoutNames()
	}
	c.Notes.Found(found, on.ControlPlane.Guard)
	return found
}
