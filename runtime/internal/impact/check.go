// Package impact answers one question from live state: what would these writes destroy? Every delete of a service's object,
// and every change of a CRD, goes through its [Permit].
//
// Read this file first. rules lists what is checked, and findings.go has the answer as data.
package impact

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// Check is the check for one service.
type Check struct {
	On     platform.Clusters
	Owner  objects.Owner
	Record *record.Record
	// Scope is what the author guards in addition to the CRDs in the inventory, and what the author exempts.
	Scope guard.Scope
	// Plan has the target's objects, which need not be in the inventory yet.
	Plan []objects.Object
	// StoredSecrets, if set, returns the names of the Secrets whose values may have been generated.
	StoredSecrets func(context.Context) ([]string, error)
	Consent       Consent
	// HookMayDelete is set while a pre-upgrade hook has yet to run. An object that cannot be updated then counts as deleted.
	HookMayDelete bool
}

// Writes are the intended writes that may destroy something.
type Writes struct {
	// Dropped are the objects that the plan no longer has. Those that are not retained get deleted.
	Dropped []objects.Entry
	// Deleted are other objects that get deleted, such as one that is to be recreated.
	Deleted []objects.Entry
	Updated []apply.Update
	CRDs    []crds.Change
	// Roles is set if the plan may change the rights of the service's workloads.
	Roles bool
}

// rules are the ways in which a write can destroy something of the tenant's.
var rules = []func(*review, context.Context) error{
	(*review).dataInDeletedObjects,   // deletes.go
	(*review).garbageCollection,      // deletes.go
	(*review).overwrittenData,        // deletes.go
	(*review).scaledDownClaims,       // deletes.go
	(*review).droppedKinds,           // controllers.go
	(*review).lostRights,             // controllers.go
	(*review).lostConversionWebhooks, // controllers.go
	(*review).claimsLeftBehind,       // controllers.go
	(*review).schemaChanges,          // schemas.go
}

// timeLimit ends a check whose resources are too many, or too slow to validate. It is enough for some 100,000.
const timeLimit = 3 * time.Minute

// review is one run of the rules.
type review struct {
	Check
	writes   Writes
	clusters objects.Clusters
	entries  map[objects.ID]*objects.Entry
	tracer   *Tracer
	graph    ownerGraph
	// deleting are the live objects that the writes delete.
	deleting []deletion
	found    Findings
}

// Upgrade checks the whole upgrade to the plan. With dryRun it also asks the API server whether it would accept each object.
// An error means that the result is unknown.
func (c Check) Upgrade(ctx context.Context, dryRun bool) (Findings, error) {
	applier := apply.Applier{
		Clusters: c.Owner.In(c.On), Inventory: &c.Record.Inventory, TakenOver: c.Record.TakeOver.EverFinished(), Plan: c.Plan, Mode: apply.Change,
		CheckStamps: true, HookMayDelete: c.HookMayDelete,
	}
	intended, err := applier.Review(ctx, dryRun)
	if err != nil {
		return Findings{}, err
	}
	// Resources are checked before and after their migration, but not for every page of it.
	writes := Writes{Dropped: c.Record.Inventory.Leaving(c.Plan), Deleted: intended.Replaced, Updated: intended.Updated, Roles: dryRun}
	var migrating []crds.Change
	for _, change := range intended.CRDs {
		if !dryRun && c.migrating(change) {
			migrating = append(migrating, change)
		} else {
			writes.CRDs = append(writes.CRDs, change)
		}
	}
	found, err := c.Judge(ctx, writes)
	found.Foreign, found.Refused, found.CRDs = intended.Foreign, intended.Refused, append(found.CRDs, migrating...)
	return found, err
}

func (c Check) migration(change crds.Change) objects.Migration {
	if entry := c.Record.Inventory.Index()[objects.CRD(change.Live.Name)]; entry != nil && entry.Migration != nil {
		return *entry.Migration
	}
	return objects.Migration{}
}

func (c Check) migrating(change crds.Change) bool {
	progress := c.migration(change)
	return progress.Generation != 0 && !progress.Done
}

// Judge returns what the writes would destroy. It reads live, and writes nothing. An error means that the result is unknown.
func (c Check) Judge(ctx context.Context, writes Writes) (Findings, error) {
	return c.judge(ctx, writes, ownerGraph{})
}

func (c Check) judge(ctx context.Context, writes Writes, graph ownerGraph) (Findings, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	r := &review{
		Check: c, writes: writes, clusters: c.Owner.In(c.On), entries: c.Record.Inventory.Index(),
		tracer: NewTracer(c.Owner.In(c.On), c.Record), graph: graph, found: Findings{Consent: c.Consent},
	}
	if err := r.findDeletions(ctx); err != nil {
		return Findings{}, err
	}
	for _, rule := range rules {
		if err := rule(r, ctx); err != nil {
			return Findings{}, err
		}
	}
	return r.found, nil
}

// resource is one live object that a rule looks at.
type resource struct {
	metav1.Object
	kind     schema.GroupVersionKind
	location api.Location
}

func (r resource) id() objects.ID {
	return objects.ID{Location: r.location, Group: r.kind.Group, Kind: r.kind.Kind, Namespace: r.GetNamespace(), Name: r.GetName()}
}

// isOurs reports whether an object is one of the plan's, or of an earlier plan's.
func (r *review) isOurs(obj resource) bool { return r.entries[obj.id()] != nil && r.Owner.Owns(obj) }

// isUsers reports whether a resource is neither the plan's, nor exempt, nor made by the service for one of the plan's objects.
func (r *review) isUsers(ctx context.Context, obj resource) (bool, error) {
	if r.isOurs(obj) && !r.entries[obj.id()].Keep || r.Scope.Exempts(obj.kind.GroupKind(), obj) {
		return false, nil
	}
	if len(r.entries) == 0 {
		return true, nil // With no objects of ours, there is no need to read any owner.
	}
	dependent, err := r.tracer.Dependent(ctx, obj.kind.GroupKind(), obj)
	return !dependent, err
}

// readCRD returns nil if the CRD does not exist.
func (r *review) readCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := r.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: name}, crd); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the CRD %s: %w", name, err)
	}
	return crd, nil
}

// noteResources notes a loss for each resource of a CRD that harmed returns true for. It reads only metadata.
func (r *review) noteResources(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, loss Loss, harmed func(resource) (bool, error)) error {
	if crd == nil {
		return nil
	}
	kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: crds.Readable(crd), Kind: crd.Spec.Names.Kind}
	if kind.Version == "" {
		r.found.noteUnread(kind.GroupKind(), errors.New("its CRD serves no version"))
		return nil
	}
	_, err := kube.EachItem(ctx, r.clusters.ControlPlane, kube.MetadataList(kind), pageSize, func(item *metav1.PartialObjectMetadata) error {
		obj := resource{item, kind, api.LocationControlPlane}
		is, err := harmed(obj)
		if is && err == nil {
			r.found.note(loss, obj)
		}
		return err
	})
	return r.listed(kind.GroupKind(), err)
}

// listed handles the error of a list. A conversion webhook that is down ends no check, because the upgrade may fix it.
func (r *review) listed(kind schema.GroupKind, err error) error {
	if apierror.Conversion(err) {
		r.found.noteUnread(kind, err)
	} else if err != nil {
		return fmt.Errorf("listing %s: %w", kind, err)
	}
	return nil
}
