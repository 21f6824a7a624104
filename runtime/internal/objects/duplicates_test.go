package objects

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestRepeatedItemsAreFoldedAndKeepTheirMeaning(t *testing.T) {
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
		foldDuplicates(got)
		if !reflect.DeepEqual(got, wanted) {
			t.Errorf("%s became %v", given, got)
		}
	}
}
