package plan

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestKeepGenerated(t *testing.T) {
	parse := func(list string) (objs []*unstructured.Unstructured) {
		var contents []map[string]any
		if err := yaml.Unmarshal([]byte("["+list+"]"), &contents); err != nil {
			t.Fatal(err)
		}
		for _, content := range contents {
			objs = append(objs, &unstructured.Unstructured{Object: content})
		}
		return objs
	}
	const one, two = "kind: Secret, metadata: {name: one}", "kind: Secret, metadata: {name: two}"
	for name, c := range map[string]struct{ built, again, live, want string }{
		"what differs is kept, and a setting is not": {
			"{" + one + ", data: {key: a, mode: new}}", "{" + one + ", data: {key: b, mode: new}}",
			"{" + one + ", data: {key: old, mode: old}}", "{" + one + ", data: {key: old, mode: new}}",
		},
		"the server has no stringData": {
			"{" + one + ", stringData: {key: a}}", "{" + one + ", stringData: {key: b}}",
			"{" + one + ", data: {key: b2xk}}", "{" + one + ", stringData: {key: old}}",
		},
		"a new object follows an old one, in any order": {
			"{" + two + ", ca: a, own: c}, {" + one + ", ca: a}", "{" + one + ", ca: b}, {" + two + ", ca: b, own: d}",
			"{" + one + ", ca: old}", "{" + two + ", ca: old, own: c}, {" + one + ", ca: old}",
		},
		"an item is found by its name": {
			"{" + one + ", env: [{name: key, value: a}]}", "{" + one + ", env: [{name: key, value: b}]}",
			"{" + one + ", env: [{name: mode, value: fast}, {name: key, value: old}]}", "{" + one + ", env: [{name: key, value: old}]}",
		},
		"a position counts only in a list of equal length": {
			"{" + one + ", args: [a], command: [c]}", "{" + one + ", args: [b], command: [d]}",
			"{" + one + ", args: [old], command: [sh, old]}", "{" + one + ", args: [old], command: [c]}",
		},
		"a random name is a new object": {
			"{" + one + ", key: a}", "{" + two + ", key: b}", "{" + two + ", key: old}", "{" + one + ", key: a}",
		},
	} {
		objs := parse(c.built)
		err := keepGenerated(objs, parse(c.again), findAmong(parse(c.live)))
		if err != nil || !reflect.DeepEqual(objs, parse(c.want)) {
			t.Errorf("%s: got %v, %v, want %s", name, objs, err, c.want)
		}
	}
}
