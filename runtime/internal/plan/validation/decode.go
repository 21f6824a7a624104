package validation

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// decode reports a value that fits the schema but not the kind's Go type, such as a quantity with an unknown unit, or
// Secret data that is not base64. The API server decodes the merged object in the same way.
func (w *walker) decode(content map[string]any, empty func() runtime.Object) {
	try := func(value any) error {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(value.(map[string]any), empty())
	}
	if path, err := locate(nil, content, try); err != nil {
		w.refuse(path, "cannot be decoded (%s); correct the value", err)
	}
}

// locate returns the innermost field of value that fails by itself, because the decoder's errors name no field. try
// decodes an object that has nothing but its argument at path.
func locate(path *field.Path, value any, try func(any) error) (*field.Path, error) {
	failure := try(value)
	if failure == nil {
		return nil, nil
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if inner, err := locate(path.Child(name), value[name], func(v any) error { return try(map[string]any{name: v}) }); err != nil {
				return inner, err
			}
		}
	case []any:
		for i, item := range value {
			if inner, err := locate(path.Index(i), item, func(v any) error { return try([]any{v}) }); err != nil {
				return inner, err
			}
		}
	}
	return path, failure
}
