package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// This file is for objects whose managed fields were cleared, for example by a backup tool. An apply removes a field only if
// its manager was the field's sole owner, so such an object would keep every setting that a later plan drops.

// placeholder is the manager to which the API server gives all fields of such an object at its first apply.
const placeholder = "before-first-apply"

// Untracked reports whether obj has fields whose writer is not known.
func Untracked(obj metav1.Object) bool {
	return len(obj.GetManagedFields()) == 0 || slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == placeholder })
}

// Attribute gives the fields of manifest to manager, which is known to have written them.
func Attribute(obj metav1.Object, manifest *unstructured.Unstructured, manager string) error {
	applied, err := Merge(kube.Untyped(manifest.GroupVersionKind()), manifest, manager)
	if err != nil {
		return err
	}
	for _, entry := range applied.GetManagedFields() {
		if entry.Manager == manager {
			entry.Operation = metav1.ManagedFieldsOperationUpdate
			obj.SetManagedFields(append(obj.GetManagedFields(), entry))
			takeFromPlaceholder(obj, setOf(entry))
		}
	}
	return nil
}

// Tidy removes from obj the claims that would keep the next apply of manager from removing its own fields.
func Tidy(obj metav1.Object, manager string) {
	if entries := obj.GetManagedFields(); len(entries) > 1 {
		obj.SetManagedFields(slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == Transition }))
	}
	if Untracked(obj) {
		takeFromPlaceholder(obj, Of(obj, manager).ours)
	}
}

func takeFromPlaceholder(obj metav1.Object, taken *fieldpath.Set) {
	entries := obj.GetManagedFields()
	for i, entry := range entries {
		if set := setOf(entry); entry.Manager == placeholder && !set.Intersection(taken).Empty() {
			data, _ := set.Difference(taken).ToJSON() // It was read from JSON.
			entries[i].FieldsV1 = metav1.NewFieldsV1(string(data))
		}
	}
	obj.SetManagedFields(entries)
}
