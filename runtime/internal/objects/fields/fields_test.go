package fields

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFold(t *testing.T) {
	type entries = []metav1.ManagedFieldsEntry
	updated := func(manager string, names ...string) metav1.ManagedFieldsEntry {
		set := metav1.NewFieldsV1(`{"f:` + strings.Join(names, `":{},"f:`) + `":{}}`)
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsV1: set}
	}
	applied := func(manager string, names ...string) metav1.ManagedFieldsEntry {
		entry := updated(manager, names...)
		entry.Operation = metav1.ManagedFieldsOperationApply
		return entry
	}
	status, newer, newerAndMore := updated("helm", "status"), applied("us", "a"), applied("us", "a", "b")
	status.Subresource, newer.APIVersion, newerAndMore.APIVersion = "status", "v2", "v2"
	for name, c := range map[string]struct{ given, want entries }{
		"updates and applies become one apply":   {entries{updated("helm", "a"), applied("helm", "b")}, entries{applied("us", "a", "b")}},
		"our own fields and API version stay":    {entries{newer, updated("helm", "b")}, entries{newerAndMore}},
		"a loose field gets no owner":            {entries{updated("helm", "a", "loose")}, entries{applied("us", "a")}},
		"others and subresources keep theirs":    {entries{updated("helm", "a"), updated("edit", "a"), status}, entries{updated("edit", "a"), status, applied("us", "a")}},
		"with nothing to fold, nothing is added": {entries{updated("edit", "a")}, entries{updated("edit", "a")}},
	} {
		obj := &metav1.ObjectMeta{ManagedFields: c.given}
		for range 2 { // A crash repeats it.
			if err := Fold(obj, []string{"helm"}, "us", regexp.MustCompile(`^\.loose$`)); err != nil || !reflect.DeepEqual(obj.ManagedFields, c.want) {
				t.Errorf("%s: got %v, %v, want %v", name, obj.ManagedFields, err, c.want)
			}
		}
	}
}
