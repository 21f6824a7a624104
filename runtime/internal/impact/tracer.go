package impact

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// maxLineage is how many owners fit into a record and a fence.
const maxLineage = 1000

// Descent says where the owner references of an object lead. With several owners, the highest value counts.
type Descent int

const (
	// OwnersDeleted means that they lead to objects that were ours and are deleted.
	OwnersDeleted Descent = iota
	// OwnedByUs means that they lead to objects that a teardown will delete.
	OwnedByUs
	// Foreign means that they lead anywhere else, or that the object has no owner.
	Foreign
)

type owner struct {
	namespace string
	uid       types.UID
}

// Tracer follows owner references as the garbage collector would. It caches its live reads, so use a new Tracer for each
// check. It is safe for concurrent use.
type Tracer struct {
	ours    objects.Owner
	entries map[objects.ID]*objects.Entry
	// former are the owners in the record's Lineage.
	former sets.Set[owner]

	mu     sync.Mutex
	reader reader
	traced map[reference]Descent
	// roots are the owners that a teardown deletes. proved are all owners that lead to no foreign object.
	roots, proved sets.Set[owner]
	kinds         sets.Set[metav1.GroupKind]
	// err stops all further reads, because a cluster that hangs would hang again for each owner.
	err error
}

type reference struct {
	objects.ID
	uid types.UID
}

func NewTracer(clusters objects.Clusters, rec *record.Record) *Tracer {
	t := &Tracer{
		ours: clusters.Owner, entries: rec.Inventory.Index(), former: owners(rec.Teardown.Lineage),
		traced: map[reference]Descent{}, roots: sets.New[owner](), proved: sets.New[owner](), kinds: sets.New[metav1.GroupKind](),
	}
	t.reader = reader{cluster: clusters.ControlPlane, kinds: map[schema.GroupKind]*ownerKind{}, digest: t.digest}
	return t
}

func owners(l record.Lineage) sets.Set[owner] {
	all := sets.New[owner]()
	for namespace, uids := range l.Owners {
		for _, uid := range uids {
			all.Insert(owner{namespace, uid})
		}
	}
	return all
}

// Dependent reports whether obj has owners, and all of them lead to objects that a teardown deletes or has deleted.
// It is false for an object that was adopted, which shows in that nobody who wrote its content also wrote its owners.
func (t *Tracer) Dependent(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (bool, error) {
	if len(obj.GetOwnerReferences()) == 0 {
		return false, nil
	}
	if ofOwners, ofContent := fields.Writers(obj); len(ofContent) > 0 && len(ofOwners.Intersection(ofContent)) == 0 && kind != objects.CRD("").GroupKind() {
		return false, nil
	}
	d, err := t.Trace(ctx, kind, obj)
	return d != Foreign, err
}

// OwnedCRDs returns the CRDs that the garbage collector would delete with the objects that a teardown deletes.
func (t *Tracer) OwnedCRDs(ctx context.Context) (names []string, _ error) {
	kind := objects.CRD("").GroupKind()
	_, err := kube.EachItem(ctx, t.reader.cluster, kube.MetadataList(kind.WithVersion("v1")), pageSize, func(crd *metav1.PartialObjectMetadata) error {
		dependent, err := t.Dependent(ctx, kind, crd)
		if dependent {
			names = append(names, crd.Name)
		}
		return err
	})
	return names, err
}

func (t *Tracer) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Extend returns l with the owners that the tracer has proved, up to maxLineage.
func (t *Tracer) Extend(l record.Lineage) record.Lineage {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.proved) == 0 {
		return l
	}
	known := owners(l)
	sorted := func(s sets.Set[owner]) []owner {
		return slices.SortedFunc(maps.Keys(s.Difference(known)), func(a, b owner) int { return cmp.Compare(a.uid, b.uid) })
	}
	added := slices.Concat(sorted(t.roots), sorted(t.proved.Difference(t.roots))) // Roots come first, because they are deleted first.
	next := record.Lineage{Owners: map[string][]types.UID{}}
	maps.Copy(next.Owners, l.Owners)
	for _, o := range added[:min(len(added), max(0, maxLineage-len(known)))] {
		next.Owners[o.namespace] = append(slices.Clip(next.Owners[o.namespace]), o.uid)
	}
	next.Kinds = slices.SortedFunc(maps.Keys(t.kinds.Union(sets.New(l.Kinds...))), func(a, b metav1.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	return next
}

func (t *Tracer) Trace(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (Descent, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.digest(kind, obj)
	d := t.follow(ctx, obj.GetNamespace(), n.owners)
	if d != Foreign {
		if kind != objects.CRD("").GroupKind() {
			t.kinds.Insert(metav1.GroupKind(kind))
		}
		return d, nil
	}
	return Foreign, t.err
}

// node is what the tracer needs from a live object.
type node struct {
	uid types.UID
	// root is set if a teardown removes it.
	root bool
	// terminating is set only for the collector.
	terminating bool
	// owners is empty for an object of ours that stays, because its dependents stay too.
	owners []metav1.OwnerReference
}

// digest returns a node with no UID for an object that cannot lead to ours.
func (t *Tracer) digest(kind schema.GroupKind, obj metav1.Object) node {
	id := objects.InControlPlane(kind, obj.GetNamespace(), obj.GetName())
	n := node{uid: obj.GetUID(), owners: obj.GetOwnerReferences()}
	// Controllers copy annotations to the objects that they own, so the owner annotation counts only for an object in the
	// inventory.
	if e := t.entries[id]; e != nil && t.ours.Owns(obj) {
		n.root = t.ours.Removes(*e, obj)
		if !n.root {
			n.owners = nil
		}
	}
	if !n.root && len(n.owners) == 0 && !t.former.Has(owner{id.Namespace, n.uid}) {
		return node{}
	}
	return n
}

// follow traces refs, which are the owner references of an object in namespace.
func (t *Tracer) follow(ctx context.Context, namespace string, refs []metav1.OwnerReference) Descent {
	if len(refs) == 0 {
		return Foreign
	}
	result := OwnersDeleted
	for _, ref := range refs {
		result = max(result, t.followOne(ctx, namespace, ref))
		if result == Foreign {
			break
		}
	}
	return result
}

func (t *Tracer) followOne(ctx context.Context, namespace string, ref metav1.OwnerReference) Descent {
	gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	key := reference{objects.InControlPlane(gvk.GroupKind(), namespace, ref.Name), ref.UID}
	if d, ok := t.traced[key]; ok {
		return d
	}
	if t.err != nil || key.IsNamespace() || key.IsCRD() {
		return Foreign
	}
	t.traced[key] = Foreign // This ends a cycle, which the garbage collector never deletes.

	var live node
	var home string
	live, home, t.err = t.reader.read(ctx, gvk, namespace, ref.Name)
	d := Foreign
	switch {
	case t.err != nil:
	case live.uid == ref.UID && live.root:
		d = OwnedByUs
		t.roots.Insert(owner{home, ref.UID})
	case live.uid == ref.UID:
		d = t.follow(ctx, home, live.owners)
	case t.former.Has(owner{namespace, ref.UID}):
		d, home = OwnersDeleted, namespace
	case t.former.Has(owner{"", ref.UID}):
		d, home = OwnersDeleted, ""
	}
	if d != Foreign {
		t.proved.Insert(owner{home, ref.UID})
	}
	t.traced[key] = d
	return d
}
