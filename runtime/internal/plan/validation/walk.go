package validation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/spr/spr/runtime/internal/objects"
)

// walker compares one object with its schema. The library's own validation is not used, because it stops at the first
// unknown field, and its messages quote values, which may be secret.
type walker struct {
	Result
	schema *schema.Schema
	object objects.ID
}

func (w *walker) refuse(path *field.Path, format string, args ...any) {
	w.Refused = append(w.Refused, Finding{w.object, path.String(), fmt.Sprintf(format, args...)})
}

func (w *walker) visit(path *field.Path, ref schema.TypeRef, value any) {
	atom, known := w.schema.Resolve(ref)
	if !known || value == nil {
		return
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch got, want := typeOf(value), wantedBy(atom); {
	case want == aString && got != want && !isMap && !isList:
		w.refuse(path, "is %s, and must be a string; put it in quotes", got)
	case want != anything && got != want:
		w.refuse(path, "is %s; make it %s", got, want)
	case isMap && atom.Map != nil:
		w.visitMap(path, atom.Map, fields)
	case isList && atom.List != nil:
		w.visitList(path, atom.List, items)
	}
}

func (w *walker) visitMap(path *field.Path, of *schema.Map, fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		declared, isDeclared := of.FindField(name)
		switch {
		case isDeclared:
			w.visit(path.Child(name), declared.Type, fields[name])
		case of.ElementType != schema.TypeRef{}:
			w.visit(path.Key(name), of.ElementType, fields[name])
		default:
			w.Unknown = append(w.Unknown, Finding{w.object, path.Child(name).String(), "is not a known field, and only a cluster that has it accepts the object; check its spelling and indentation"})
		}
	}
}

func (w *walker) visitList(path *field.Path, of *schema.List, items []any) {
	first := map[string]int{}
	for i, item := range items {
		w.visit(path.Index(i), of.ElementType, item)
		if of.ElementRelationship != schema.Associative {
			continue
		}
		key := w.keyOf(of, item)
		earlier, repeated := first[key]
		switch {
		case item == nil:
			w.refuse(path.Index(i), "is null; remove the item")
		case key == "" && typeOf(item) == aMap:
			w.refuse(path.Index(i), "has no %s; set that, or remove the item", strings.Join(of.Keys, " or "))
		case key == "": // visit has reported the item's type.
		case repeated:
			w.refuse(path, "has %s twice, in items %d and %d; remove one item, or make them differ in that", key, earlier, i)
		default:
			first[key] = i
		}
	}
}

// keyOf returns what identifies an item of a keyed list or a set, such as `containerPort=80 protocol="TCP"`, or "".
func (w *walker) keyOf(list *schema.List, item any) string {
	if len(list.Keys) == 0 {
		return fmt.Sprintf("%#v", item)
	}
	fields, isMap := item.(map[string]any)
	atom, _ := w.schema.Resolve(list.ElementType)
	if !isMap || atom.Map == nil {
		return ""
	}
	var parts []string
	for _, name := range list.Keys {
		value, set := fields[name]
		if declared, _ := atom.Map.FindField(name); !set {
			value, set = declared.Default, declared.Default != nil
		}
		if set {
			parts = append(parts, fmt.Sprintf("%s=%#v", name, value))
		}
	}
	return strings.Join(parts, " ")
}

// valueType is a JSON type, as a message names it.
type valueType string

const (
	anything valueType = ""
	aString  valueType = "a string"
	aNumber  valueType = "a number"
	aBoolean valueType = "a boolean"
	aList    valueType = "a list"
	aMap     valueType = "a map"
)

func typeOf(value any) valueType {
	switch value.(type) {
	case string:
		return aString
	case bool:
		return aBoolean
	case []any:
		return aList
	case map[string]any:
		return aMap
	default:
		return aNumber
	}
}

// wantedBy returns anything for a field with several forms, such as a quantity. Decoding checks those.
func wantedBy(atom schema.Atom) valueType {
	switch {
	case atom.Scalar != nil && atom.Map == nil && atom.List == nil:
		return map[schema.Scalar]valueType{schema.String: aString, schema.Numeric: aNumber, schema.Boolean: aBoolean}[*atom.Scalar]
	case atom.Scalar == nil && atom.Map == nil:
		return aList
	case atom.Scalar == nil && atom.List == nil:
		return aMap
	default:
		return anything
	}
}
