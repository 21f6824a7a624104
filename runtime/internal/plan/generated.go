package plan

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Find returns the object that runs in the place of a built one, or nil.
type Find func(*unstructured.Unstructured) (*unstructured.Unstructured, error)

// findAmong finds the objects of an earlier build.
func findAmong(objs []*unstructured.Unstructured) Find {
	return func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if i := slices.IndexFunc(objs, sameAs(obj)); i >= 0 {
			return objs[i], nil
		}
		return nil, nil
	}
}

func sameAs(obj *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	return func(other *unstructured.Unstructured) bool {
		return other.GroupVersionKind() == obj.GroupVersionKind() && other.GetNamespace() == obj.GetNamespace() && other.GetName() == obj.GetName()
	}
}

// withLiveValues returns secret with the values that its keys have in live, which may be nil.
func withLiveValues(secret, live *unstructured.Unstructured) *unstructured.Unstructured {
	secret, content := secret.DeepCopy(), withStringData(live)
	for _, field := range []string{"data", "stringData"} {
		values, _ := secret.Object[field].(map[string]any)
		for key := range values {
			if value, found, _ := unstructured.NestedString(content, field, key); found {
				values[key] = value
			}
		}
	}
	return secret
}

// keepGenerated gives each text in objs that is another in again the value that it has in the cluster.
// A text with no live counterpart follows the others of its value, so that a new webhook gets the
// old certificate authority too.
func keepGenerated(objs, again []*unstructured.Unstructured, find Find) error {
	var all []value
	for i, obj := range objs {
		twin := twinOf(i, objs, again)
		if twin == nil || len(differences(obj.Object, twin.Object, nil, nil)) == 0 {
			continue
		}
		live, err := find(obj)
		if err != nil {
			return err
		}
		twin.SetName(obj.GetName()) // A random name is a new object.
		all = append(all, differences(obj.Object, twin.Object, withStringData(live), nil)...)
	}
	for _, v := range all {
		if v.live != "" {
			v.set(v.live)
		} else if i := slices.IndexFunc(all, func(other value) bool { return other.built == v.built && other.live != "" }); i >= 0 {
			v.set(all[i].live)
		}
	}
	return nil
}

// twinOf goes by the position only where the name is generated.
func twinOf(i int, objs, again []*unstructured.Unstructured) *unstructured.Unstructured {
	obj, same := objs[i], sameAs(objs[i])
	if n := slices.IndexFunc(again, same); n >= 0 && (i >= len(again) || !same(again[i])) {
		return again[n]
	} else if i < len(again) && again[i].GetKind() == obj.GetKind() {
		return again[i]
	}
	return nil
}

// value is a generated text. live is empty if the cluster has none in its place.
type value struct {
	built, live string
	set         func(string)
}

func differences(node, twin, live any, set func(string)) []value {
	var all []value
	switch node := node.(type) {
	case string:
		if other, ok := twin.(string); ok && other != node {
			was, _ := live.(string)
			return []value{{node, was, set}}
		}
	case map[string]any:
		twins, _ := twin.(map[string]any)
		lives, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(all, differences(node[key], twins[key], lives[key], func(s string) { node[key] = s })...)
		}
	case []any:
		twins, _ := twin.([]any)
		lives, _ := live.([]any)
		for i, item := range node[:min(len(node), len(twins))] {
			all = append(all, differences(item, twins[i], counterpart(node, i, lives), func(s string) { node[i] = s })...)
		}
	}
	return all
}

// counterpart finds an item by its name. One with none has a counterpart only in a list of equal length.
func counterpart(items []any, i int, lives []any) any {
	name := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	if name(items[i]) != "" {
		i = slices.IndexFunc(lives, func(live any) bool { return name(live) == name(items[i]) })
	} else if len(lives) != len(items) {
		return nil
	}
	if i < 0 {
		return nil
	}
	return lives[i]
}

// withStringData returns the content of live, with that of a Secret in both of its spellings.
func withStringData(live *unstructured.Unstructured) map[string]any {
	if live == nil {
		return nil
	}
	if data, _, _ := unstructured.NestedStringMap(live.Object, "data"); live.GetKind() == "Secret" {
		for key, encoded := range data {
			plain, _ := base64.StdEncoding.DecodeString(encoded) // The server wrote it.
			_ = unstructured.SetNestedField(live.Object, string(plain), "stringData", key)
		}
	}
	return live.Object
}
