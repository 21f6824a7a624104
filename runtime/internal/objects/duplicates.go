package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

type item = map[string]any

// folds say, for the lists of a pod that have a key, how two items with one key
// become one. kubectl accepts such a list, and server-side apply does not.
var folds = map[string]struct {
	key func(item) string
	// fold changes the items after first so that it can go, or reports that it cannot.
	fold func(first item, rest []any, second item) bool
}{
	"env":              {keyOf("name"), foldEnv},
	"imagePullSecrets": {keyOf("name"), func(item, []any, item) bool { return true }},
	"hostAliases":      {keyOf("ip"), foldHosts},
	"ports":            {portKey, foldPort},
}

// foldDuplicates takes the repeated items out of a workload, and keeps what they mean.
func foldDuplicates(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			foldDuplicates(child)
		}
	case item:
		for name, child := range node {
			foldDuplicates(child)
			if list, ok := child.([]any); ok && folds[name].key != nil {
				node[name] = foldList(name, list)
			}
		}
	}
}

func foldList(name string, list []any) []any {
	how, out := folds[name], list[:0:0]
	for i, value := range list {
		first, ok := value.(item)
		next := slices.IndexFunc(list[i+1:], func(other any) bool {
			second, isItem := other.(item)
			return ok && isItem && how.key(second) == how.key(first)
		})
		if next < 0 || !how.fold(first, list[i+1:i+2+next], list[i+1+next].(item)) {
			out = append(out, value)
		}
	}
	return out
}

func keyOf(field string) func(item) string {
	return func(i item) string { return fmt.Sprint(i[field]) }
}

func portKey(port item) string {
	protocol, _ := port["protocol"].(string)
	return fmt.Sprint(port["containerPort"], cmp.Or(protocol, string(corev1.ProtocolTCP)))
}

// foldEnv lets the last value win, as the kubelet does. Until then, references get the first.
func foldEnv(first item, rest []any, _ item) bool {
	reference := fmt.Sprintf("$(%s)", first["name"])
	literal, _ := first["value"].(string)
	for _, value := range rest {
		later, _ := value.(item)
		if text, _ := later["value"].(string); strings.Contains(text, reference) {
			if first["valueFrom"] != nil {
				return false
			}
			later["value"] = strings.NewReplacer("$$", "$$", reference, literal).Replace(text)
		}
	}
	return true
}

func foldHosts(first item, _ []any, second item) bool {
	before, _ := first["hostnames"].([]any)
	after, _ := second["hostnames"].([]any)
	second["hostnames"] = slices.Concat(before, after)
	return true
}

// foldPort cannot keep two names, either of which a Service may use.
func foldPort(first item, _ []any, second item) bool {
	for field, value := range first {
		if other, ok := second[field]; ok && fmt.Sprint(other) != fmt.Sprint(value) {
			return false
		}
		second[field] = value
	}
	return true
}
