// Package impact answers what a write would destroy. It checks an upgrade against the tenant's
// resources, and traces owner references to tell the service's own objects from its users'.
// It reads live, writes nothing, and returns its findings as data.
package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// Check checks one upgrade.
type Check struct {
	On     platform.Clusters
	Owner  objects.Owner
	Record *record.Record
	// Plan has the target's objects, which need not be in the inventory yet.
	Plan []objects.Object
	// Exempt matches the objects that the service creates for itself.
	Exempt []guard.Match
	// Allowed is set if the tenant accepts that resources lose their controller or some fields.
	Allowed bool
}

// Findings are the result of a check. The upgrade may go ahead unless Blocks is true.
type Findings struct {
	// Foreign objects belong to someone else, and Refused ones cannot be written.
	Foreign, Refused []objects.Outcome
	// Stranded are the resources whose new CRD serves none of the API versions that the live CRD serves.
	Stranded guard.Result
	// InUse are the user resources of the kinds that the upgrade drops.
	InUse  guard.Result
	Losses []Loss

	// CRDs can be migrated and applied.
	CRDs []crds.Change
	// Unjudged are the CRDs whose resources cannot be read while the service's conversion webhook is down. The upgrade may
	// fix it.
	Unjudged []Unjudged
}

// Loss describes the fields that the resources of one kind would lose.
type Loss struct {
	crds.Change
	crds.Loss
}

// Unjudged is a CRD that cannot be checked yet.
type Unjudged struct {
	Name  string
	Cause error
}

// Run checks the upgrade. Without dryRun it looks only for harm to the tenant's resources. An error means that the result is
// unknown.
func (c Check) Run(ctx context.Context, dryRun bool) (Findings, error) {
	review, err := apply.Applier{Clusters: c.Owner.In(c.On), Inventory: &c.Record.Inventory, TakenOver: c.Record.TakeOver.EverFinished(), Plan: c.Plan, Mode: apply.Change}.Review(ctx, dryRun)
	if err != nil {
		return Findings{}, err
	}
	found, entries := Findings{Foreign: review.Foreign, Refused: review.Refused}, c.Record.Inventory.Index()
	var unshared []string
	for _, crd := range review.CRDs {
		stranded, err := crd.Stranded(ctx, c.On.ControlPlane.Client)
		var loss crds.Loss
		// Resources are checked before and after their migration, but not for every page of it.
		if migrating := migrating(entries[objects.CRD(crd.Live.Name)]); err == nil && !stranded && !c.Allowed && (dryRun || !migrating) {
			tracer := NewTracer(c.Owner.In(c.On), c.Record)
			loss, err = crd.Loss(ctx, c.On.ControlPlane.Client, c.ours(ctx, crd, entries, tracer))
			err = cmp.Or(err, tracer.Err())
		}
		switch {
		case apierror.Conversion(err):
			found.Unjudged = append(found.Unjudged, Unjudged{crd.Live.Name, err})
		case err != nil:
			return found, err
		case stranded:
			unshared = append(unshared, crd.Live.Name)
		case loss.Count > 0:
			found.Losses = append(found.Losses, Loss{crd, loss})
		default:
			found.CRDs = append(found.CRDs, crd)
		}
	}

	if len(unshared) > 0 {
		found.Stranded = c.On.ControlPlane.Guard.Check(ctx, guard.Scope{CRDs: unshared})
		if len(found.Stranded.Blockers) == 0 {
			return found, fmt.Errorf("the resources of %s cannot be migrated, nor counted: %s", unshared[0], found.Stranded.Message())
		}
	}

	found.InUse = c.InUse(ctx)
	// A kind that cannot be read without the conversion webhook is checked again before pruning.
	if i := slices.IndexFunc(found.InUse.Failures, func(f guard.Failure) bool { return !apierror.Conversion(f) }); i >= 0 {
		return found, found.InUse.Failures[i]
	}
	found.InUse.Failures = nil
	return found, nil
}

func migrating(entry *objects.Entry) bool {
	return entry != nil && entry.Migration != nil && entry.Migration.Generation != 0 && !entry.Migration.Done
}

// ours matches the resources that are the service's own. The tracer keeps any error.
func (c Check) ours(ctx context.Context, crd crds.Change, entries map[objects.ID]*objects.Entry, tracer *Tracer) func(metav1.Object) bool {
	kind, scope := crd.Kind(), guard.Scope{Exempt: c.Exempt}
	return func(obj metav1.Object) bool {
		entry := entries[objects.InControlPlane(kind, obj.GetNamespace(), obj.GetName())]
		if entry != nil && c.Owner.Owns(obj) && !entry.Keep || scope.Exempts(kind, obj) {
			return true
		}
		dependent, _ := tracer.Dependent(ctx, kind, obj)
		return dependent
	}
}

// Abandoned returns the scope of the resources that would have no controller once leaving is deleted. These are the
// resources of a dropped kind, if they have finalizers or if a workload is dropped too.
func Abandoned(leaving []objects.Entry) guard.Scope {
	scope := guard.Scope{WithFinalizers: true}
	for _, e := range leaving {
		if e.Wave == objects.WaveCRD {
			scope.CRDs = append(scope.CRDs, e.Name)
		} else if e.Wave == objects.WaveWorkload && !e.IsJob() && !e.Keep {
			scope.WithFinalizers = false
		}
	}
	return scope
}

// InUse looks for the user resources that the upgrade would leave without a controller.
func (c Check) InUse(ctx context.Context) guard.Result {
	scope := Abandoned(c.Record.Inventory.Leaving(c.Plan))
	scope.Exempt = c.Exempt
	if c.Allowed || len(scope.CRDs) == 0 {
		return guard.Result{}
	}
	owned, err := c.Owner.In(c.On).Owned(ctx, c.Record.Inventory.Select(objects.WaveCustom))
	if err != nil {
		return guard.Result{Failures: []guard.Failure{{What: "the service's own resources", Err: err}}}
	}
	for _, own := range owned {
		scope.Own = append(scope.Own, guard.Object{Kind: own.GroupKind(), UID: own.UID})
	}
	scope.Dependent = NewTracer(c.Owner.In(c.On), c.Record).Dependent
	return c.On.ControlPlane.Guard.Check(ctx, scope)
}
