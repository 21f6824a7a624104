package objects

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// Fingerprints on record were made from what JSON gives, so any other result would rewrite running services.
func TestConvertGivesWhatJSONWouldAndSharesNothing(t *testing.T) {
	for _, value := range []any{
		nil, true, int64(1), 1, 1.0, 1.5, "text", "\xff", []byte("text"), []string{"a"}, []any(nil), []any{}, []any{"a", 1},
		map[string]any(nil), map[string]any{}, map[string]any{"\xff": "a"}, map[string]string{"a": "b"},
	} {
		spec := map[string]any{"items": []any{value}}
		given := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Thing", "metadata": map[string]any{"name": "a"}, "spec": spec}}
		var want map[string]any
		if data, err := json.Marshal(given); err != nil || json.Unmarshal(data, &want) != nil {
			t.Fatalf("%#v is no JSON", value)
		}
		got, err := Convert(given, runtime.NewScheme())
		spec["later"] = true
		if err != nil || !reflect.DeepEqual(got.Object, want) {
			t.Errorf("%#v became %#v, %v", value, got, err)
		}
	}
}
