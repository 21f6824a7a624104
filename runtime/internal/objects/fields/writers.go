package fields

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// notContent are the top-level fields that say nothing about whose an object's data is.
var notContent = []string{"apiVersion", "kind", "metadata", "status"}

func isContent(path fieldpath.Path) bool {
	return len(path) > 0 && path[0].FieldName != nil && !slices.Contains(notContent, *path[0].FieldName)
}

// Writers returns the managers that wrote the owner references of obj, and those that wrote its content, which is all but
// its metadata and status.
func Writers(obj metav1.Object) (ofOwners, ofContent sets.Set[string]) {
	ofOwners, ofContent = sets.New[string](), sets.New[string]()
	for _, entry := range obj.GetManagedFields() {
		set := setOf(entry)
		if !set.WithPrefix(fieldpath.FieldNameElement("metadata")).WithPrefix(fieldpath.FieldNameElement("ownerReferences")).Empty() {
			ofOwners.Insert(entry.Manager)
		}
		set.Iterate(func(path fieldpath.Path) {
			if isContent(path) {
				ofContent.Insert(entry.Manager)
			}
		})
	}
	return ofOwners, ofContent
}

// WrittenByOthers returns the part of the content of live that none of the managers owns and another manager does, with the
// paths of its values. It leaves out empty values, which a client with Go types writes without meaning to.
func WrittenByOthers(live *unstructured.Unstructured, managers ...string) (content map[string]any, paths []string) {
	owners, ours, theirs := Of(live, ""), &fieldpath.Set{}, &fieldpath.Set{}
	for manager, set := range owners.others {
		if slices.Contains(managers, manager) {
			ours = ours.Union(set)
		}
	}
	for path := range owners.all().Leaves().Difference(ours).All() {
		if value, _ := get(live.Object, path); isContent(path) && !isEmpty(value) {
			theirs.Insert(path)
			paths = append(paths, strings.TrimPrefix(path.String(), "."))
		}
	}
	slices.Sort(paths)
	return extract(live.Object, theirs, owners.all()).(map[string]any), paths
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == ""
	}
}

// ForeignKeys returns the keys of a Secret or ConfigMap that have a value which manager did not apply.
func ForeignKeys(live *unstructured.Unstructured, manager string) (keys []string) {
	owners := Of(live, manager)
	for _, field := range []string{"data", "binaryData"} {
		values, _ := live.Object[field].(map[string]any)
		for key, value := range values {
			if value != "" && !owners.Ours(field, key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// Overwritten returns the paths of the content that another manager has written, and to which applied gives another value.
func Overwritten(live, applied *unstructured.Unstructured, manager string) (paths []string) {
	owners := Of(live, manager)
	for path := range owners.all().Leaves().Difference(owners.ours).All() {
		old, _ := get(live.Object, path)
		if next, set := get(applied.Object, path); set && isContent(path) && !isEmpty(old) && !equality.Semantic.DeepEqual(old, next) {
			paths = append(paths, strings.TrimPrefix(path.String(), "."))
		}
	}
	slices.Sort(paths)
	return paths
}

// LeaveBlanks changes content so that applying it keeps the values that others have filled into its null fields.
//
// What the API server fills in while it admits our write counts as ours. With alsoOurs, such a value stays too, also where
// content has an empty string.
func (o Owners) LeaveBlanks(content, live *unstructured.Unstructured, alsoOurs bool) {
	for path := range o.all().All() {
		for n := range path {
			at := path[:n+1]
			wanted, set := get(content.Object, at)
			if !set || path[n].FieldName == nil || !isContent(at) || wanted != nil && (!alsoOurs || wanted != "") {
				continue
			}
			current, _ := get(live.Object, at)
			parent, _ := get(content.Object, path[:n])
			switch {
			case isEmpty(current):
			case !o.ours.Has(path):
				delete(parent.(map[string]any), *path[n].FieldName)
			case alsoOurs:
				parent.(map[string]any)[*path[n].FieldName] = runtime.DeepCopyJSONValue(current)
			}
		}
	}
}

// StatusWrittenWithSpec reports whether the status of obj was written to the object itself, as it is for a kind with no status
// subresource.
func StatusWrittenWithSpec(obj metav1.Object) bool {
	status := fieldpath.FieldNameElement("status")
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "" && setOf(e).WithPrefix(status).Has(pathOf([]string{"observedGeneration"}))
	})
}
