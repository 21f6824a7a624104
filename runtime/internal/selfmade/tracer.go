// Package selfmade finds what a running service has made for itself in the ControlPlane,
// and is on no record: the dependents of its objects, its registrations, and what comes back.
package selfmade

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

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
)

// maxLineage is how many owners a record and a fence have room for.
const maxLineage = 1000

// descent is where the owners of an object lead. The greatest among them counts.
type descent int

const (
	// released is to objects that were ours, and are gone.
	released descent = iota
	// bound is to objects that we will remove.
	bound
	// foreign is anywhere else, or nowhere.
	foreign
)

// owner is an object as a reference names it.
type owner struct {
	namespace string
	uid       types.UID
}

// Tracer follows owner references as the garbage collector would. It reads live, and
// remembers what it has read, so it serves one check. It is safe for concurrent use.
type Tracer struct {
	mark    inventory.Owner
	entries map[inventory.ID]*inventory.Entry
	// former are the owners on record.
	former sets.Set[owner]

	mu     sync.Mutex
	reader reader
	traced map[reference]descent
	// roots are the owners that we remove, and proved all that lead to no foreign object.
	roots, proved sets.Set[owner]
	// kinds are those of the dependents.
	kinds sets.Set[metav1.GroupKind]
	// err ends all reading: a cluster that hangs would do so for each owner.
	err error
}

type reference struct {
	inventory.ID
	uid types.UID
}

// NewTracer returns a tracer for the objects on record.
func NewTracer(clusters inventory.Clusters, record *inventory.Record) *Tracer {
	t := &Tracer{
		mark: clusters.Owner, entries: record.Index(), former: owners(record.Lineage),
		traced: map[reference]descent{}, roots: sets.New[owner](), proved: sets.New[owner](), kinds: sets.New[metav1.GroupKind](),
	}
	t.reader = reader{cluster: clusters.ControlPlane, kinds: map[schema.GroupKind]*ownerKind{}, digest: t.digest}
	return t
}

func owners(l inventory.Lineage) sets.Set[owner] {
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
	d, err := t.trace(ctx, kind, obj)
	return d != foreign, err
}

// Err is why an owner could not be read, if one could not.
func (t *Tracer) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Extend returns l with what the tracer has proved, as far as there is room.
func (t *Tracer) Extend(l inventory.Lineage) inventory.Lineage {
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
	next := inventory.Lineage{Owners: map[string][]types.UID{}}
	maps.Copy(next.Owners, l.Owners)
	for _, o := range added[:min(len(added), max(0, maxLineage-len(known)))] {
		next.Owners[o.namespace] = append(slices.Clip(next.Owners[o.namespace]), o.uid)
	}
	next.Kinds = slices.SortedFunc(maps.Keys(t.kinds.Union(sets.New(l.Kinds...))), func(a, b metav1.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	return next
}

func (t *Tracer) trace(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (descent, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.digest(kind, obj)
	d := t.follow(ctx, obj.GetNamespace(), n.owners)
	if d != foreign {
		t.kinds.Insert(metav1.GroupKind(kind))
		return d, nil
	}
	return foreign, t.err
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
	id := idOf(kind, obj.GetNamespace(), obj.GetName())
	n := node{uid: obj.GetUID(), owners: obj.GetOwnerReferences()}
	// Controllers copy annotations to the objects that they own, so a mark alone says nothing.
	if e := t.entries[id]; e != nil && t.mark.Marked(obj) {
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

func idOf(kind schema.GroupKind, namespace, name string) inventory.ID {
	return inventory.ID{Location: api.LocationControlPlane, Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// follow takes the owner references of an object in that namespace.
func (t *Tracer) follow(ctx context.Context, namespace string, refs []metav1.OwnerReference) descent {
	if len(refs) == 0 {
		return foreign
	}
	result := released
	for _, ref := range refs {
		result = max(result, t.followOne(ctx, namespace, ref))
		if result == foreign {
			break
		}
	}
	return result
}

func (t *Tracer) followOne(ctx context.Context, namespace string, ref metav1.OwnerReference) descent {
	gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	key := reference{idOf(gvk.GroupKind(), namespace, ref.Name), ref.UID}
	if d, ok := t.traced[key]; ok {
		return d
	}
	if t.err != nil || key.IsNamespace() || key.GroupKind() == inventory.CRD("").GroupKind() {
		return foreign
	}
	t.traced[key] = foreign // For a cycle, which nothing ever collects.

	var live node
	var home string
	live, home, t.err = t.reader.read(ctx, gvk, namespace, ref.Name)
	d := foreign
	switch {
	case t.err != nil:
	case live.uid == ref.UID && live.root:
		d = bound
		t.roots.Insert(owner{home, ref.UID})
	case live.uid == ref.UID:
		d = t.follow(ctx, home, live.owners)
	case t.former.Has(owner{namespace, ref.UID}):
		d, home = released, namespace
	case t.former.Has(owner{"", ref.UID}):
		d, home = released, ""
	}
	if d != foreign {
		t.proved.Insert(owner{home, ref.UID})
	}
	t.traced[key] = d
	return d
}
