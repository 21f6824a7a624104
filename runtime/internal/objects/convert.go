package objects

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Convert returns a copy of obj that names its kind.
func Convert(obj client.Object, scheme *runtime.Scheme) (*unstructured.Unstructured, error) {
	if obj == nil || reflect.ValueOf(obj).IsNil() {
		return nil, errors.New("it has a nil object")
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	if err != nil {
		return nil, err
	}
	if obj.GetName() == "" {
		return nil, fmt.Errorf("it has a %s with no name", gvk.Kind)
	}
	content := &unstructured.Unstructured{}
	if given, ok := obj.(*unstructured.Unstructured); ok && decoded(given.Object) {
		content = given.DeepCopy() // Every poll does this for every CRD, and the way through JSON is far slower.
	} else {
		// This copies too, and accepts a hand-written int.
		data, err := json.Marshal(obj)
		if err == nil {
			err = json.Unmarshal(data, &content.Object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", gvk.Kind, obj.GetName(), err)
		}
	}
	content.SetGroupVersionKind(gvk)
	return content, nil
}

// decoded reports whether the way through JSON would leave a value as it is.
func decoded(value any) bool {
	switch value := value.(type) {
	case nil, bool, int64:
		return true
	case string:
		return utf8.ValidString(value)
	case []any:
		return value != nil && !slices.ContainsFunc(value, func(item any) bool { return !decoded(item) })
	case map[string]any:
		for key, item := range value {
			if !utf8.ValidString(key) || !decoded(item) {
				return false
			}
		}
		return value != nil
	default:
		return false
	}
}
