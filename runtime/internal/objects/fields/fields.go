// Package fields works with the managed fields of live objects: who owns what, and
// what stands at such a path. It needs no schema.
package fields

import (
	"bytes"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owners are the field sets of one object.
type Owners struct {
	ours   *fieldpath.Set
	others map[string]*fieldpath.Set
}

// Of sorts the fields of obj into those that manager has applied, and those of others.
func Of(obj metav1.Object, manager string) Owners {
	o := Owners{ours: &fieldpath.Set{}, others: map[string]*fieldpath.Set{}}
	for _, entry := range obj.GetManagedFields() {
		set := setOf(entry)
		switch known := o.others[entry.Manager]; {
		case entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply:
			o.ours = set
		case known != nil:
			o.others[entry.Manager] = known.Union(set)
		default:
			o.others[entry.Manager] = set
		}
	}
	return o
}

// setOf is empty for an entry that cannot be read.
func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return &fieldpath.Set{}
	}
	return set
}

func (o Owners) all() *fieldpath.Set {
	all := o.ours
	for _, set := range o.others {
		all = all.Union(set)
	}
	return all
}

// Ours reports whether the manager owns the field with that path of plain names.
func (o Owners) Ours(names ...string) bool { return o.ours.Has(pathOf(names)) }

// SameWriter reports whether one manager owns something in both of two top-level fields.
func SameWriter(obj metav1.Object, a, b string) bool {
	for _, set := range Of(obj, "").others {
		has := func(name string) bool {
			element := fieldpath.FieldNameElement(name)
			return set.Members.Has(element) || !set.WithPrefix(element).Empty()
		}
		if has(a) && has(b) {
			return true
		}
	}
	return false
}

// Taken is a field that an apply took back.
type Taken struct {
	Path string
	// From is who had changed it. The server does not note who removes a field.
	From string
}

// TakenBack returns the fields that manager owns after an apply and did not before, and
// whose value the apply changed.
func TakenBack(before, after *unstructured.Unstructured, manager string) []Taken {
	was := Of(before, manager)
	var taken []Taken
	for path := range Of(after, manager).ours.Difference(was.ours).Leaves().All() {
		old, _ := get(before.Object, path)
		if now, _ := get(after.Object, path); equality.Semantic.DeepEqual(old, now) {
			continue
		}
		field := Taken{Path: path.String()}
		for _, name := range slices.Sorted(maps.Keys(was.others)) {
			if was.others[name].Has(path) {
				field.From = name
			}
		}
		taken = append(taken, field)
	}
	return taken
}

// Extract returns what manager has applied to live, or nil if that is nothing.
func Extract(live *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	owners := Of(live, manager)
	if owners.ours.Empty() {
		return nil
	}
	applied := &unstructured.Unstructured{Object: extract(live.DeepCopy().Object, owners.ours, owners.all()).(map[string]any)}
	applied.SetGroupVersionKind(live.GroupVersionKind())
	applied.SetNamespace(live.GetNamespace())
	applied.SetName(live.GetName())
	return applied
}

// extract returns the part of node that is in set, which is a subset of all.
func extract(node any, set, all *fieldpath.Set) any {
	part := func(element fieldpath.PathElement, child any) any {
		// We may own no more than an empty map, which others have filled.
		if _, divided := all.Children.Get(element); divided {
			return extract(child, set.WithPrefix(element), all.WithPrefix(element))
		}
		return child
	}
	elements := slices.AppendSeq(slices.Collect(set.Children.All()), set.Members.All())
	switch node := node.(type) {
	case map[string]any:
		out := map[string]any{}
		for _, element := range elements {
			if child, ok := step(node, element); ok {
				out[*element.FieldName] = part(element, child)
			}
		}
		return out
	case []any:
		out := []any{}
		for _, item := range node {
			if i := slices.IndexFunc(elements, func(e fieldpath.PathElement) bool { return selects(e, item) }); i >= 0 {
				out = append(out, part(elements[i], item))
			}
		}
		return out
	default:
		return node
	}
}

// Relabel moves the entries of versions that are not kept to the version to. The server
// cannot apply to an object that has an entry of a version which its CRD lacks.
func Relabel(obj metav1.Object, kept func(apiVersion string) bool, to string) (changed bool) {
	entries := obj.GetManagedFields()
	for i := range entries {
		if !kept(entries[i].APIVersion) {
			entries[i].APIVersion, changed = to, true
		}
	}
	obj.SetManagedFields(entries)
	return changed
}
