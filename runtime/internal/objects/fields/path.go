package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

func get(node any, path fieldpath.Path) (any, bool) {
	for _, element := range path {
		child, ok := step(node, element)
		if !ok {
			return nil, false
		}
		node = child
	}
	return node, true
}

func step(node any, element fieldpath.PathElement) (any, bool) {
	if element.FieldName != nil {
		fields, _ := node.(map[string]any)
		child, ok := fields[*element.FieldName]
		return child, ok
	}
	items, _ := node.([]any)
	i := slices.IndexFunc(items, func(item any) bool { return selects(element, item) })
	if i < 0 {
		return nil, false
	}
	return items[i], true
}

// selects reports whether element means that item of a list. An item may leave a key,
// such as a port's protocol, to its default.
func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	return ok && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		have, set := fields[key.Name]
		return set && !value.Equals(key.Value, value.NewValueInterface(have))
	})
}
