package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// ownerGraph has the objects that may be data and that have owners. It reads each cluster once, when it is first needed.
type ownerGraph map[api.Location]*ownedObjects

type ownedObjects struct {
	data, crds []resource
	// unread are the kinds whose conversion webhook is down.
	unread []guard.Failure
	owners reader
}

// WithCRDs adds every CRD in the inventory to a scope.
func WithCRDs(scope guard.Scope, rec *record.Record) guard.Scope {
	scope.CRDs = slices.Clone(scope.CRDs)
	for _, crd := range rec.Inventory.Select(objects.WaveCRD) {
		scope.CRDs = append(scope.CRDs, crd.Name)
	}
	return scope
}

// scan reads the cluster that the object near is in. On a workload cluster, it reads only that object's namespace.
func (g ownerGraph) scan(ctx context.Context, r *review, near objects.ID) (*ownedObjects, error) {
	if owned := g[near.Location]; owned != nil {
		return owned, nil
	}
	cluster, owned := r.clusters.At(near), &ownedObjects{}
	owned.owners = reader{cluster: cluster, kinds: map[schema.GroupKind]*ownerKind{}, digest: func(_ schema.GroupKind, obj metav1.Object) node {
		return node{uid: obj.GetUID(), owners: obj.GetOwnerReferences(), terminating: obj.GetDeletionTimestamp() != nil}
	}}
	var mu sync.Mutex
	add := func(obj resource) {
		if len(obj.GetOwnerReferences()) == 0 || obj.GetDeletionTimestamp() != nil || !obj.id().IsCRD() && !r.holdsData(obj) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		obj.Object = &metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), Generation: obj.GetGeneration(), OwnerReferences: obj.GetOwnerReferences(), Finalizers: obj.GetFinalizers()}
		if obj.id().IsCRD() {
			owned.crds = append(owned.crds, obj)
		} else {
			owned.data = append(owned.data, obj)
		}
	}

	builtIn := []schema.GroupKind{{Kind: "PersistentVolumeClaim"}, {Kind: "Secret"}, {Kind: "ConfigMap"}}
	if near.Location == api.LocationWorkload {
		owned.owners.namespace = near.Namespace
	} else {
		builtIn = append(builtIn, schema.GroupKind{Kind: "PersistentVolume"}, objects.CRD("").GroupKind())
		scope := WithCRDs(r.Scope, r.Record)
		scope.Dependent = func(_ context.Context, kind schema.GroupKind, obj metav1.Object) (bool, error) {
			if !slices.Contains(builtIn, kind) {
				add(resource{obj, kind.WithVersion(""), near.Location})
			}
			return true, nil
		}
		owned.unread = r.On.ControlPlane.Guard.Check(ctx, scope).Failures
		if i := slices.IndexFunc(owned.unread, func(f guard.Failure) bool { return !apierror.Conversion(f) }); i >= 0 {
			return nil, owned.unread[i]
		}
	}
	for _, kind := range builtIn {
		_, err := kube.EachItem(ctx, cluster, kube.MetadataList(kind.WithVersion("v1")), pageSize, func(obj *metav1.PartialObjectMetadata) error {
			if !r.Scope.Exempts(kind, obj) {
				add(resource{obj, kind.WithVersion("v1"), near.Location})
			}
			return nil
		}, client.InNamespace(owned.owners.namespace))
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind, err)
		}
	}
	// The guard reads kinds in parallel, and messages must not change between checks.
	slices.SortStableFunc(owned.data, func(a, b resource) int { return cmp.Compare(a.kind.String(), b.kind.String()) })
	g[near.Location] = owned
	return owned, nil
}

// collector predicts the garbage collector, which deletes an object once all of its owners are gone.
type collector struct {
	owners reader
	// deleted has the objects that we delete. kinds has, for each CRD that is deleted, the one of those that causes it.
	deleted map[types.UID]*objects.ID
	kinds   map[schema.GroupKind]*objects.ID
	fates   map[types.UID]fate
	err     error
}

// fate says whether an object stays, and if not, which of the objects that we delete takes it along. An object that is
// terminating, or that has lost its owners and is not collected yet, goes with none of them, and protects no dependent.
type fate struct {
	stays bool
	by    *objects.ID
}

func newCollector(owners reader, deletions []deletion) *collector {
	c := &collector{owners: owners, deleted: map[types.UID]*objects.ID{}, kinds: map[schema.GroupKind]*objects.ID{}, fates: map[types.UID]fate{}}
	for _, d := range deletions {
		c.deleted[d.live.UID] = &d.ID
	}
	return c
}

func (c *collector) addKind(kind schema.GroupKind, by *objects.ID) {
	c.kinds[kind] = by
	clear(c.fates)
}

// takes returns the deleted object with which an object that has these owners would be deleted, or nil if it would stay or is
// collected anyway.
func (c *collector) takes(ctx context.Context, namespace string, refs []metav1.OwnerReference) *objects.ID {
	return c.follow(ctx, namespace, refs).by
}

// follow returns the fate of an object that has these owners.
func (c *collector) follow(ctx context.Context, namespace string, refs []metav1.OwnerReference) fate {
	result := fate{stays: len(refs) == 0}
	for _, ref := range refs {
		owner, known := c.fates[ref.UID]
		if !known && c.err == nil {
			owner = c.followOwner(ctx, namespace, ref)
		}
		if owner.stays || c.err != nil {
			return fate{stays: true}
		}
		result.by = cmp.Or(result.by, owner.by)
	}
	return result
}

func (c *collector) followOwner(ctx context.Context, namespace string, ref metav1.OwnerReference) fate {
	if by := c.deleted[ref.UID]; by != nil {
		return fate{by: by}
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	live, home, err := c.owners.read(ctx, kind, namespace, ref.Name)
	if c.err = err; live.uid != ref.UID {
		return fate{}
	}
	c.fates[ref.UID] = fate{stays: true} // This ends a cycle, which the garbage collector never deletes.
	result := fate{by: c.kinds[kind.GroupKind()]}
	if result.by == nil {
		result = c.follow(ctx, home, live.owners)
	}
	result.stays = result.stays && !live.terminating
	c.fates[ref.UID] = result
	return result
}
