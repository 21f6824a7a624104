package manifest

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/status/text"
)

// Edit changes one object in place. It calls change with the object whose kind is the name of the Go type T, and whose
// name or "namespace/name" is name. objs must come from [Load] or chart.Render. It is an error if no object or several
// match, or if the object has a field that T lacks.
func Edit[T any](objs []client.Object, name string, change func(*T)) error {
	kind := reflect.TypeFor[T]().Name()
	found := slices.DeleteFunc(slices.Clone(objs), func(obj client.Object) bool {
		raw, ok := obj.(*unstructured.Unstructured)
		return !ok || raw.GetKind() != kind || name != raw.GetName() && name != text.Name(raw.GetNamespace(), raw.GetName())
	})
	if len(found) != 1 {
		return fmt.Errorf("there must be one %s %s to edit, and there are %d", kind, name, len(found))
	}
	raw, typed := found[0].(*unstructured.Unstructured), new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(raw.Object, typed, true); err != nil {
		return fmt.Errorf("editing the %s %s: %w", kind, name, err)
	}
	change(typed)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		raw.Object = content
	}
	return err
}
