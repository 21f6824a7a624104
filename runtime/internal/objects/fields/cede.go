package fields

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Cede changes content so that applying it leaves the fields that patterns name as they
// are in live. A field that live lacks is still set. A pattern is a path as [Taken] has
// it, in which [*] is any item, and covers all below it.
func (o Owners) Cede(content, live *unstructured.Unstructured, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(pattern, ".")), `\[\*\]`, `\[[^\]]*\]`)
	}
	ceded := regexp.MustCompile(`^\.(` + strings.Join(quoted, "|") + `)($|[.\[])`)

	for path := range o.all().Leaves().All() {
		last := len(path) - 1
		parent, _ := get(content.Object, path[:last])
		fields, ok := parent.(map[string]any)
		if !ok || path[last].FieldName == nil || isKey(path) || !ceded.MatchString(path.String()) {
			continue
		}
		// A field that is ours alone would go if it were left out.
		if current, set := get(live.Object, path); set && o.ours.Has(path) {
			fields[*path[last].FieldName] = runtime.DeepCopyJSONValue(current)
		} else if set {
			delete(fields, *path[last].FieldName)
		}
	}
}

// isKey reports whether path ends in a field that identifies its item.
func isKey(path fieldpath.Path) bool {
	last := len(path) - 1
	return last > 0 && path[last-1].Key != nil &&
		slices.ContainsFunc(*path[last-1].Key, func(key value.Field) bool { return key.Name == *path[last].FieldName })
}
