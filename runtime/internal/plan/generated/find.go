package generated

import (
	"cmp"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// value is one string of a built object. The data of a Secret is decoded.
type value struct {
	// built and again are from the two builds. old is empty if no source has the string.
	built, again, old string
	// source is the index of the source that old is from.
	source int
	// path has the names of the fields above the string.
	path   []string
	secret bool
	// siblings are the other values of its Secret.
	siblings []string
	set      func(string)
}

// isFixed is also true for a string whose words only come in another order, as they do from a template that ranges over `keys`.
func (v value) isFixed() bool { return v.again == "" || v.built == v.again || len(v.spans()) == 0 }

// find returns the strings that differ between the builds.
func find(objs, again []*unstructured.Unstructured, sources []Source) ([]value, error) {
	var all []value
	for i, obj := range objs {
		twin := twinOf(i, objs, again)
		if twin == nil || reflect.DeepEqual(obj, twin) {
			continue
		}
		generated := func(old *unstructured.Unstructured) []value {
			return slices.DeleteFunc(withBlocksApart(slices.DeleteFunc(compare(obj, twin, old), value.isFixed)), value.isFixed)
		}
		values := generated(nil)
		for rank, source := range sources {
			if !slices.ContainsFunc(values, func(v value) bool { return v.old == "" }) {
				break
			}
			old, err := source.Find(obj)
			if err != nil {
				return nil, err
			}
			for n, v := range generated(old) {
				if values[n].old == "" && (!source.Untrusted || len(v.parts()) > 0 && !slices.ContainsFunc(v.parts(), part.addsPunctuation)) {
					values[n].old, values[n].source = v.old, rank
				}
			}
		}
		all = append(all, values...)
	}
	// Copies of one value must not come from different sources.
	for i, v := range all {
		if slices.ContainsFunc(all, func(other value) bool { return other.built == v.built && other.old != "" && other.source < v.source }) {
			all[i].old = ""
		}
	}
	return all, nil
}

// Differs reports whether applying obj would change a string of old outside its metadata, or add a key to a Secret.
func Differs(obj, old *unstructured.Unstructured) bool {
	return !reflect.DeepEqual(obj, old) && slices.ContainsFunc(compare(obj, nil, old), func(v value) bool {
		return v.path[0] != "metadata" && v.built != "" && v.built != v.old && (v.old != "" || v.secret)
	})
}

// twinOf returns the object in again that corresponds to objs[i]. It matches by name, or by position if the name is generated.
func twinOf(i int, objs, again []*unstructured.Unstructured) *unstructured.Unstructured {
	obj, same := objs[i], sameAs(objs[i])
	if n := slices.IndexFunc(again, same); n >= 0 && (i >= len(again) || !same(again[i])) {
		return again[n]
	} else if i < len(again) && again[i].GetKind() == obj.GetKind() {
		return again[i]
	}
	return nil
}

func sameAs(obj *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	return func(other *unstructured.Unstructured) bool {
		return other.GroupVersionKind().GroupKind() == obj.GroupVersionKind().GroupKind() && other.GetNamespace() == obj.GetNamespace() && other.GetName() == obj.GetName()
	}
}

// compare returns each string of obj, with its counterparts in twin and old. Either may be nil.
func compare(obj, twin, old *unstructured.Unstructured) []value {
	content := func(obj *unstructured.Unstructured) map[string]any {
		return cmp.Or(obj, &unstructured.Unstructured{}).Object
	}
	if obj.GroupVersionKind().GroupKind().String() != "Secret" {
		return walk(obj.Object, content(twin), content(old), nil, nil)
	}
	values := walk(obj.Object["metadata"], content(twin)["metadata"], content(old)["metadata"], []string{"metadata"}, nil)
	built, again, was := secretData(obj.Object), secretData(content(twin)), secretData(content(old))
	siblings := slices.Collect(maps.Values(built))
	for _, key := range slices.Sorted(maps.Keys(built)) {
		v := value{built: built[key], again: again[key], old: was[key], path: []string{"data", key}, secret: true, siblings: siblings, set: func(s string) {
			if plain, _ := obj.Object["stringData"].(map[string]any); plain[key] != nil {
				plain[key] = s
			} else {
				obj.Object["data"].(map[string]any)[key] = encode(s)
			}
		}}
		if _, existed := was[key]; !existed && twin != nil {
			v.old = renamed(key, built, again, was)
		}
		values = append(values, v)
	}
	return values
}

// renamed returns the old value of a key that has a new name: it is the only new generated key of its length, and only one key
// of that length is gone.
func renamed(key string, built, again, was map[string]string) string {
	var gone []string
	for name, old := range was {
		if _, stays := built[name]; !stays && len(old) == len(built[key]) {
			gone = append(gone, old)
		}
	}
	for name, other := range built {
		if _, existed := was[name]; name != key && !existed && other != again[name] && len(other) == len(built[key]) {
			return ""
		}
	}
	if len(gone) != 1 || built[key] == again[key] {
		return ""
	}
	return gone[0]
}

func secretData(secret map[string]any) map[string]string {
	values := map[string]string{}
	data, _ := secret["data"].(map[string]any)
	for key, value := range data {
		encoded, _ := value.(string)
		values[key] = decode(encoded)
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		values[key], _ = value.(string)
	}
	return values
}

func encode(plain string) string { return base64.StdEncoding.EncodeToString([]byte(plain)) }

// decode returns "" for text that is not base64.
func decode(encoded string) string {
	plain, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	return string(plain)
}

func walk(node, twin, old any, path []string, set func(string)) []value {
	var all []value
	switch node := node.(type) {
	case string:
		again, _ := twin.(string)
		was, _ := old.(string)
		return []value{{built: node, again: again, old: was, path: path, set: set}}
	case map[string]any:
		twins, _ := twin.(map[string]any)
		olds, _ := old.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(all, walk(node[key], twins[key], olds[key], append(slices.Clip(path), key), func(s string) { node[key] = s })...)
		}
	case []any:
		twins, _ := twin.([]any)
		olds, _ := old.([]any)
		for i, item := range node {
			again := counterpart(node, i, twins)
			if slices.ContainsFunc(twins, func(twin any) bool { return reflect.DeepEqual(twin, item) }) {
				again = item // It has only moved.
			} else if again == nil && i < len(twins) {
				again = twins[i] // Its name is generated.
			}
			all = append(all, walk(item, again, counterpart(node, i, olds), path, func(s string) { node[i] = s })...)
		}
	}
	return all
}

// counterpart returns the old item with the same name as items[i], or the argument with the same flag. Other items match by
// position, if the lists have the same length.
func counterpart(items []any, i int, olds []any) any {
	name := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if arg, _ := item.(string); strings.HasPrefix(arg, "-") && strings.Contains(arg, "=") {
			name, _, _ = strings.Cut(arg, "=")
		}
		return name
	}
	if name(items[i]) != "" {
		i = slices.IndexFunc(olds, func(old any) bool { return name(old) == name(items[i]) })
	} else if len(olds) != len(items) {
		return nil
	}
	if i < 0 {
		return nil
	}
	return olds[i]
}
