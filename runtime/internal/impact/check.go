// Package impact answers what a write would destroy. It checks an upgrade against the tenant's
// resources, and traces owner references to tell the service's own objects from its users'.
// It reads live, writes nothing, and returns its findings as data.
package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

type Check struct {
	On     platform.Clusters
	Owner  objects.Owner
	Record *record.Record
	// Plan has the target's objects, which need not be in the inventory yet.
	Plan   []objects.Object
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

type Loss struct {
	crds.Change
	crds.Loss
}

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

// maxLosses is how many bytes of a message may describe the losses.
const maxLosses = 400

func (f Findings) Blocks() bool { return f.Cause() != status.Cause{} }

// Cause returns why the upgrade is blocked. A cause that the tenant cannot waive comes first.
func (f Findings) Cause() status.Cause {
	switch {
	case len(f.Foreign)+len(f.Refused)+len(f.Stranded.Blockers) > 0:
		return status.ChangeRefused
	case len(f.InUse.Blockers) > 0:
		return status.UserResourcesPresent
	case len(f.Losses) > 0:
		return status.FieldsWouldBeLost
	default:
		return status.Cause{}
	}
}

func (f Findings) Blockers(hideNames bool) []api.Blocker {
	blockers := slices.Concat(f.Stranded.Blockers, f.InUse.Blockers)
	for _, loss := range f.Losses {
		blocker := api.Blocker{Group: loss.Kind().Group, Kind: loss.Kind().Kind, Count: loss.Count}
		for _, victim := range loss.Examples {
			blocker.Examples = append(blocker.Examples, api.Example{Namespace: victim.Namespace, Name: victim.Name})
		}
		blockers = append(blockers, blocker)
	}
	for i := range blockers {
		if hideNames {
			blockers[i].Examples = nil
		}
	}
	return blockers
}

// Message says what blocks subject, such as "Version 2". It names both dropped kinds and dropped fields, because one
// annotation accepts both losses.
func (f Findings) Message(subject string, hideNames bool) string {
	if stranded := len(f.Stranded.Blockers); stranded > 0 {
		return subject + " serves none of the API versions that these have now, so they cannot be migrated: " + text.Blockers(f.Blockers(hideNames)[:stranded], maxLosses) +
			". Change to a version in between first, which serves an old and a new one"
	}
	if len(f.Foreign)+len(f.Refused) > 0 {
		return subject + " cannot be applied: " + status.Describe(slices.Concat(f.Foreign, f.Refused))
	}
	var parts []string
	if inUse := f.InUse; len(inUse.Blockers) > 0 {
		if hideNames {
			inUse = inUse.WithoutNames()
		}
		parts = append(parts, subject+" drops kinds that are in use. "+inUse.Message())
	}
	if len(f.Losses) > 0 {
		parts = append(parts, subject+" drops fields that are in use. Remove them in the ControlPlane first: "+describe(f.Losses, hideNames))
	}
	if len(parts) > 1 {
		parts[0] = text.Truncate(parts[0], 320)
	}
	return strings.Join(parts, ". ")
}

// describe leaves out examples until the text fits maxLosses.
func describe(losses []Loss, hideNames bool) string {
	kinds := make([]string, len(losses))
	for shown := 5; shown > 0; shown-- {
		for i, loss := range losses {
			var examples, all []string
			for _, victim := range loss.Examples[:min(shown, len(loss.Examples))] {
				examples = append(examples, text.Name(victim.Namespace, victim.Name)+" ["+text.List(victim.Fields, 3)+"]")
				all = append(all, victim.Fields...)
			}
			detail := text.Sample(examples, loss.Count)
			if hideNames {
				detail = text.List(slices.Compact(slices.Sorted(slices.Values(all))), 3)
			}
			kinds[i] = fmt.Sprintf("%d %s (%s)", loss.Count, loss.Kind().Kind, detail)
		}
		if all := strings.Join(kinds, ", "); len(all) <= maxLosses {
			return all
		}
	}
	return text.Truncate(text.List(kinds, 3), maxLosses)
}

// Wait returns a function that returns when the check is worth repeating. It returns nil if there is nothing to watch.
func (f Findings) Wait(cluster *platform.Cluster) func(context.Context) error {
	if len(f.Stranded.Blockers) > 0 {
		return func(ctx context.Context) error { return cluster.Guard.Wait(ctx, f.Stranded) }
	}
	switch f.Cause() {
	case status.UserResourcesPresent:
		return func(ctx context.Context) error { return cluster.Guard.Wait(ctx, f.InUse) }
	case status.FieldsWouldBeLost:
		return func(ctx context.Context) error { return awaitEdit(ctx, cluster.Config, f.Losses[0]) }
	default:
		return nil
	}
}

// awaitEdit watches only the first blocking resource, because the upgrade cannot go ahead before that one is edited.
// Watching all of them would repeat the check at every write of their controller.
func awaitEdit(ctx context.Context, config *rest.Config, loss Loss) error {
	config, victim := rest.CopyConfig(config), loss.Examples[0]
	config.Timeout = 0
	cluster, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	w, err := cluster.Resource(loss.Resource).Namespace(victim.Namespace).Watch(ctx, metav1.ListOptions{
		ResourceVersion: loss.ResourceVersion, FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, victim.Name).String(),
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		obj, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return fmt.Errorf("the watch of %s has failed", loss.Live.Name)
		}
		if event.Type == watch.Deleted || obj.Generation != victim.Generation {
			break
		}
	}
	return nil
}
