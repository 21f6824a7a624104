// Package guarding puts the package guard to work for one service: it checks for the
// user resources of what is on record, and keeps the fence.
package guarding

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/refusal"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/selfmade"
	"github.com/spr/spr/runtime/internal/text"
)

// Check looks for the user resources of one service.
type Check struct {
	// Scope is what the author added to the CRDs on record.
	Scope     guard.Scope
	HideNames bool
	Owner     inventory.Owner
	Records   *inventory.Store
	Notes     *report.Notes
}

// Clear halts unless a live read finds no user resource. It puts on record the owners of
// what the service has made, which later checks may find gone.
func (c Check) Clear(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	tracer := selfmade.NewTracer(on.For(c.Owner), record)
	switch found := c.find(ctx, record, on, tracer); found.Verdict() {
	case guard.Clear:
		if record.Stage == inventory.StageServing {
			record.Lineage = inventory.Lineage{} // Pods may come and go here for weeks.
		}
		record.Lineage = tracer.Extend(record.Lineage)
		return c.Records.Save(ctx, record)
	case guard.Blocked:
		return report.Waiting(api.ReasonUserResourcesPresent, "%s", found.Message()).UntilWoken()
	default:
		return report.Failing(api.ReasonCheckFailed, "%s", found.Message())
	}
}

// Preview notes what would block a deletion.
func (c Check) Preview(ctx context.Context, record *inventory.Record, on access.Clusters) {
	if found := c.find(ctx, record, on, selfmade.NewTracer(on.For(c.Owner), record)); len(found.Failures) > 0 {
		c.Notes.Warn("PreviewIncomplete", "The preview of the deletion is incomplete: "+found.Message())
	}
}

// LastLook is the gate before a CRD goes, and takes its objects with it. Any of
// our own that are still there were meant to stay, so they count too.
func (c Check) LastLook(ctx context.Context, record *inventory.Record, on access.Clusters, crd inventory.Entry) error {
	tracer := selfmade.NewTracer(on.For(c.Owner), record)
	result := c.look(ctx, on, guard.Scope{CRDs: []string{crd.Name}, Exempt: c.Scope.Exempt, Dependent: tracer.Dependent})
	switch result.Verdict() {
	case guard.Clear:
		return nil
	case guard.Blocked:
		return inventory.ErrSpare
	}
	if converts, _ := on.For(c.Owner).UsesConversionWebhook(ctx, crd); converts || refusal.Conversion(tracer.Err()) {
		return inventory.ErrSpare // The webhook went with the service, so the list may never work again.
	}
	return report.Failing(api.ReasonCheckFailed, "%s", result.Message())
}

// WarnOfUnknownKinds is for a ready service, which has had time to install the
// CRDs that it brings by itself.
func (c Check) WarnOfUnknownKinds(ctx context.Context, on access.Clusters) error {
	unmatched, err := on.ControlPlane.Guard.Unmatched(ctx, c.Scope)
	if len(unmatched) > 0 {
		names := make([]string, len(unmatched))
		for i, m := range unmatched {
			names[i] = m.String()
		}
		c.Notes.Warn("GuardedKindUnknown", "The provider guards kinds that the ControlPlane does not have, so they block nothing: "+text.List(slices.Compact(names), 5))
	}
	return err
}

func (c Check) find(ctx context.Context, record *inventory.Record, on access.Clusters, tracer *selfmade.Tracer) guard.Result {
	scope := withCRDs(c.Scope, record)
	if len(record.Entries) > 0 { // A migrated provider has none, and no right to read owners.
		scope.Dependent = tracer.Dependent
	}
	candidates := slices.DeleteFunc(slices.Clone(record.Entries), func(e inventory.Entry) bool {
		return e.Location != api.LocationControlPlane || e.Wave != inventory.WaveCustom && !slices.ContainsFunc(scope.Kinds, func(m guard.Match) bool {
			return m.Category == "" && m.CRDSelector == nil && m.Covers(e.GroupKind())
		})
	})
	owned, err := on.For(c.Owner).Owned(ctx, candidates)
	if err != nil {
		c.Notes.Metrics.CountCheck(guard.Unknown)
		return guard.Result{Failures: []guard.Failure{{What: "for user resources", Err: err}}}
	}
	for _, own := range owned {
		scope.Own = append(scope.Own, guard.Object{Kind: own.GroupKind(), UID: own.UID})
	}
	found := c.look(ctx, on, scope)
	c.Notes.Found(found, on.ControlPlane.Guard)
	return found
}

func (c Check) look(ctx context.Context, on access.Clusters, scope guard.Scope) guard.Result {
	result := on.ControlPlane.Guard.Check(ctx, scope)
	c.Notes.Metrics.CountCheck(result.Verdict())
	if c.HideNames {
		return result.WithoutNames()
	}
	return result
}

// withCRDs adds every CRD on record to a scope.
func withCRDs(scope guard.Scope, record *inventory.Record) guard.Scope {
	for _, crd := range record.Select(inventory.WaveCRD) {
		scope.CRDs = append(scope.CRDs, crd.Name)
	}
	return scope
}
