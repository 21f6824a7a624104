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
	"github.com/spr/spr/runtime/internal/record"
)

// maxLineage is how many owners a record and a fence have room for.
const maxLineage = 1000

// Descent is where the owners of an object lead. The greatest among them counts.
type Descent int

const (
	// OwnersDeleted is to objects that were ours, and are gone.
	OwnersDeleted Descent = iota
	// OwnedByUs is to objects that we will remove.
	OwnedByUs
	// Foreign is anywhere else, or nowhere.
	Foreign
)

// owner is an object as a reference names it.
type owner struct {
	namespace string
	uid       types.UID
}

// Tracer follows owner references as the garbage collector would. It reads live, and
// remembers what it has read, so it serves one check. It is safe for concurrent use.
type Tracer struct {
	mark    objects.Owner
	entries map[objects.ID]*objects.Entry
	// former are the owners on record.
	former sets.Set[owner]

	mu     sync.Mutex
	reader reader
	traced map[reference]Descent
	// roots are the owners that we remove, and proved all that lead to no foreign object.
	roots, proved sets.Set[owner]
	// kinds are those of the dependents.
	kinds sets.Set[metav1.GroupKind]
	// err ends all reading: a cluster that hangs would do so for each owner.
	err error
}

type reference struct {
	objects.ID
	uid types.UID
}

// NewTracer returns a tracer for the objects on record.
func NewTracer(clusters objects.Clusters, rec *record.Record) *Tracer {
	t := &Tracer{
		mark: clusters.Owner, entries: rec.Inventory.Index(), former: owners(rec.Teardown.Lineage),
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

// Dependent reports whether obj has owners, and all of them lead up to objects that a
// teardown removes or has removed.
func (t *Tracer) Dependent(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (bool, error) {
	d, err := t.Trace(ctx, kind, obj)
	return d != Foreign, err
}

// Err is why an owner could not be read, if one could not.
func (t *Tracer) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Extend returns l with what the tracer has proved, as far as there is room.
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
	added := slices.Concat(sorted(t.roots), sorted(t.proved.Difference(t.roots))) // The roots go first, and are missed first.
	next := record.Lineage{Owners: map[string][]types.UID{}}
	maps.Copy(next.Owners, l.Owners)
	for _, o := range added[:min(len(added), max(0, maxLineage-len(known)))] {
		next.Owners[o.namespace] = append(slices.Clip(next.Owners[o.namespace]), o.uid)
	}
	next.Kinds = slices.SortedFunc(maps.Keys(t.kinds.Union(sets.New(l.Kinds...))), func(a, b metav1.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	return next
}

// Trace returns where the owner references of obj lead.
func (t *Tracer) Trace(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (Descent, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.digest(kind, obj)
	d := t.follow(ctx, obj.GetNamespace(), n.owners)
	if d != Foreign {
		t.kinds.Insert(metav1.GroupKind(kind))
		return d, nil
	}
	return Foreign, t.err
}

// node is what matters of a live object.
type node struct {
	uid types.UID
	// root is set if a teardown removes it.
	root bool
	// owners are empty for one that proves nothing whoever owns it.
	owners []metav1.OwnerReference
}

// digest returns a node with no UID for an object that cannot matter.
func (t *Tracer) digest(kind schema.GroupKind, obj metav1.Object) node {
	id := objects.InControlPlane(kind, obj.GetNamespace(), obj.GetName())
	n := node{uid: obj.GetUID(), owners: obj.GetOwnerReferences()}
	// Controllers copy annotations to the objects that they own, so a mark alone says nothing.
	if e := t.entries[id]; e != nil && t.mark.Owns(obj) {
		n.root = t.mark.Removes(*e, obj)
		if !n.root {
			n.owners = nil
		}
	}
	if !n.root && len(n.owners) == 0 && !t.former.Has(owner{id.Namespace, n.uid}) {
		return node{}
	}
	return n
}

// follow takes the owner references of an object in that namespace.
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
	if t.err != nil || key.IsNamespace() || key.GroupKind() == objects.CRD("").GroupKind() {
		return Foreign
	}
	t.traced[key] = Foreign // For a cycle, which nothing ever collects.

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
