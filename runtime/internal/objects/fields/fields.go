// Package fields reads and edits the managed fields of live objects. It needs no schema.
package fields

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Owners are the managed fields of one object, by field manager.
type Owners struct {
	ours   *fieldpath.Set
	others map[string]*fieldpath.Set
}

// Of splits the managed fields of obj into the fields that manager has applied and the fields of all other managers.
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

// Applied reports whether manager has made a server-side apply to obj.
func Applied(obj metav1.Object, manager string) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply
	})
}

// setOf returns an empty set for an entry that cannot be parsed.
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

// Ours reports whether the manager owns the field at the path, such as ("data", "password").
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

// Taken is a drifted field that an apply restored.
type Taken struct {
	Path string
	// From is the manager that had changed the field. It is empty if the field was removed.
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

// Relabel sets the apiVersion of each managed fields entry to the version to, unless kept accepts it. The API server
// cannot apply to an object that has an entry for a version that its CRD lacks.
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

func get(node any, path fieldpath.Path) (any, bool) {
	for _, element := range path {
		child, ok := step(node, element)
		if !ok {
			return nil, false
		}
		node = child
	}
	return node, true
}

func step(node any, element fieldpath.PathElement) (any, bool) {
	if element.FieldName != nil {
		fields, _ := node.(map[string]any)
		child, ok := fields[*element.FieldName]
		return child, ok
	}
	items, _ := node.([]any)
	i := slices.IndexFunc(items, func(item any) bool { return selects(element, item) })
	if i < 0 {
		return nil, false
	}
	return items[i], true
}

// selects reports whether a path element refers to this list item. The item may omit a key that has a default, such as
// a port's protocol.
func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	return ok && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		have, set := fields[key.Name]
		return set && !value.Equals(key.Value, value.NewValueInterface(have))
	})
}

// Cede changes content so that applying it keeps the live values of the fields that match patterns. A field that live
// lacks is still set. A pattern is a path in the syntax of [Taken], such as "spec.containers[*].image", and also
// matches every field below that path.
func (o Owners) Cede(content, live *unstructured.Unstructured, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(pattern, ".")), `\[\*\]`, `\[[^\]]*\]`)
	}
	ceded := regexp.MustCompile(`^\.(` + strings.Join(quoted, "|") + `)($|[.\[])`)

	for path := range o.all().Leaves().All() {
		last := len(path) - 1
		parent, _ := get(content.Object, path[:last])
		fields, ok := parent.(map[string]any)
		if !ok || path[last].FieldName == nil || isKey(path) || !ceded.MatchString(path.String()) {
			continue
		}
		// The API server would delete a field that only we own if the apply left it out.
		if current, set := get(live.Object, path); set && o.ours.Has(path) {
			fields[*path[last].FieldName] = runtime.DeepCopyJSONValue(current)
		} else if set {
			delete(fields, *path[last].FieldName)
		}
	}
}

// isKey reports whether path ends in a field that identifies its item.
func isKey(path fieldpath.Path) bool {
	last := len(path) - 1
	return last > 0 && path[last-1].Key != nil &&
		slices.ContainsFunc(*path[last-1].Key, func(key value.Field) bool { return key.Name == *path[last].FieldName })
}

// Transition is the manager of the writes that an apply cannot make. The next apply removes it.
const Transition = "spr-transition"

// Fold transfers the fields of the managers in from to the manager to, whose next apply then removes the fields that it
// leaves out. Fields whose path matches loose get no owner, so they stay. Paths have the syntax of [Taken].
func Fold(obj metav1.Object, from []string, to string, loose *regexp.Regexp) error {
	owners, entries := Of(obj, to), obj.GetManagedFields()
	folded := func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "" && slices.Contains(from, e.Manager) }
	ours := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == to && e.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(entries, folded) {
		return nil
	}
	var merged metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if ours(entry) || folded(entry) && !ours(merged) {
			merged = entry
		}
		if !folded(entry) {
			continue
		}
		for path := range setOf(entry).All() {
			if !loose.MatchString(path.String()) {
				owners.ours.Insert(path)
			}
		}
	}
	data, err := owners.ours.ToJSON()
	if err != nil {
		return err
	}
	merged.Manager, merged.Operation, merged.FieldsV1 = to, metav1.ManagedFieldsOperationApply, metav1.NewFieldsV1(string(data))
	obj.SetManagedFields(append(slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return folded(e) || ours(e) }), merged))
	return nil
}

// Managers returns the other managers that own the field at the path.
func (o Owners) Managers(names ...string) []string {
	var managers []string
	for manager, set := range o.others {
		if set.Has(pathOf(names)) {
			managers = append(managers, manager)
		}
	}
	return managers
}

func pathOf(names []string) fieldpath.Path {
	var path fieldpath.Path
	for _, name := range names {
		path = append(path, fieldpath.FieldNameElement(name))
	}
	return path
}
