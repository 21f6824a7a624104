package fields

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Transition is the manager of the patches that an apply cannot make. The next apply removes it.
const Transition = "spr-transition"

// Fold gives the fields of the managers in from to the manager to, as if that had applied them.
// Its next apply thus removes those that it leaves out. The fields that loose matches, as [Taken]
// spells them, go to nobody, and so stay.
func Fold(obj metav1.Object, from []string, to string, loose *regexp.Regexp) error {
	owners, entries := Of(obj, to), obj.GetManagedFields()
	folded := func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "" && slices.Contains(from, e.Manager) }
	ours := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == to && e.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(entries, folded) {
		return nil
	}
	var heir metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if ours(entry) || folded(entry) && !ours(heir) {
			heir = entry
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
	heir.Manager, heir.Operation, heir.FieldsV1 = to, metav1.ManagedFieldsOperationApply, metav1.NewFieldsV1(string(data))
	obj.SetManagedFields(append(slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return folded(e) || ours(e) }), heir))
	return nil
}

// Managers returns the others who own the field with that path of plain names.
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
