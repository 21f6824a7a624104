package objects

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func TestDuplicateItemsAreMergedAndKeepTheirMeaning(t *testing.T) {
	for given, want := range map[string]string{
		`env: [{name: A, value: a}, {name: B, value: "$(A) $$(A)"}, {name: A, value: "$(A):b"}]`: `env: [{name: B, value: "a $$(A)"}, {name: A, value: "a:b"}]`,
		`env: [{name: A, valueFrom: {}}, {name: A, value: "$(A)"}]`:                              `env: [{name: A, valueFrom: {}}, {name: A, value: "$(A)"}]`,
		`ports: [{containerPort: 1, name: a}, {containerPort: 1, protocol: TCP}]`:                `ports: [{containerPort: 1, name: a, protocol: TCP}]`,
		`ports: [{containerPort: 1}, {containerPort: 1, protocol: UDP}]`:                         `ports: [{containerPort: 1}, {containerPort: 1, protocol: UDP}]`,
		`hostAliases: [{ip: x, hostnames: [a]}, {ip: x, hostnames: [b]}]`:                        `hostAliases: [{ip: x, hostnames: [a, b]}]`,
		`env: []`: `env: []`,
	} {
		var got, wanted map[string]any
		if yaml.Unmarshal([]byte(given), &got) != nil || yaml.Unmarshal([]byte(want), &wanted) != nil {
			t.Fatal(given)
		}
		mergeDuplicates(got)
		if !reflect.DeepEqual(got, wanted) {
			t.Errorf("%s became %v", given, got)
		}
	}
}

// Recorded fingerprints were computed after a JSON round trip, so any other result would rewrite running services.
func TestConvertEqualsAJSONRoundTripAndCopiesDeeply(t *testing.T) {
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
