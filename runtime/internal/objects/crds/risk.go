package crds

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
)

// maxExpression is well below the size at which an API server refuses a CEL expression.
const maxExpression = 20_000

// Risk describes the resources that a change would harm, so that a fence can refuse them.
type Risk struct {
	// Versions are the API versions in which Expression expects a resource.
	Versions []string
	// Expression is CEL over the variable object. It is empty if no resource can be harmed, and it errs towards true.
	Expression string
}

// Risk compares the schemas. It reads no resource.
func (c Change) Risk() Risk {
	var risk Risk
	var terms []string
	for _, t := range c.Prepare() {
		for _, after := range t.after {
			term := "true"
			if !c.Live.Spec.PreserveUnknownFields && !addsRootRules(t.before.structure, after.structure) {
				term = atRisk("object", t.before.structure, after.structure, 0)
			}
			if term != "" && !slices.Contains(risk.Versions, t.Version) {
				risk.Versions = append(risk.Versions, t.Version)
			}
			terms = append(terms, term)
		}
	}
	if risk.Expression = anyOf(terms); len(risk.Expression) > maxExpression {
		risk.Expression = "true"
	}
	return risk
}

// addsRootRules reports whether the whole resource gets a new rule. Every update changes the root, so ratcheting never
// forgives such a rule.
func addsRootRules(before, after *structural.Structural) bool {
	if before == nil || after == nil {
		return after != nil
	}
	return after.ValueValidation != nil && !equality.Semantic.DeepEqual(after.ValueValidation, &structural.ValueValidation{}) && !equality.Semantic.DeepEqual(before.ValueValidation, after.ValueValidation) ||
		slices.ContainsFunc(after.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return !hasRule(before.XValidations, rule) })
}

func hasRule(rules apiextensionsv1.ValidationRules, rule apiextensionsv1.ValidationRule) bool {
	return slices.ContainsFunc(rules, func(other apiextensionsv1.ValidationRule) bool { return other.Rule == rule.Rule })
}

// atRisk returns CEL that is true if value fits before, and would be pruned by after or have the wrong type. It returns "" if
// that cannot happen.
func atRisk(value string, before, after *structural.Structural, depth int) string {
	if before == nil || after == nil {
		return ""
	}
	if after.Type != "" && after.Type != before.Type && (before.Type != "integer" || after.Type != "number") {
		return "true"
	}
	item := fmt.Sprint("item", depth)
	var terms []string
	if inItems := atRisk(item, before.Items, after.Items, depth+1); inItems != "" {
		terms = append(terms, fmt.Sprintf("%s.exists(%s, %s)", value, item, inItems))
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		if depth == 0 && slices.Contains(rootFields, name) {
			continue
		}
		key, was := strconv.Quote(name), before.Properties[name]
		child, term := value+"["+key+"]", ""
		switch is := propertyOf(after, name); {
		case is != nil:
			term = atRisk(child, &was, is, depth+1)
		case keepsUnknown(after):
		case was.Default.Object != nil:
			filled := runtime.DeepCopyJSONValue(was.Default.Object)
			defaulting.Default(filled, &was)
			term = child + " != " + literal(filled)
		default:
			term = "true"
		}
		if term != "" {
			terms = append(terms, fmt.Sprintf("(%s in %s && %s)", key, value, term))
		}
	}
	if keepsUnknown(before) && !keepsUnknown(after) {
		known := slices.Sorted(maps.Keys(after.Properties))
		if depth == 0 {
			known = append(known, rootFields...)
		}
		terms = append(terms, fmt.Sprintf("%s.exists(%s, !(%[2]s in %s))", value, item, literal(known)))
		for _, name := range known {
			// Nothing is known about what such a field holds now.
			if is, named := after.Properties[name]; named && propertyOf(before, name) == nil && (depth > 0 || !slices.Contains(rootFields, name)) && !is.XPreserveUnknownFields {
				terms = append(terms, fmt.Sprintf("(%s in %s)", strconv.Quote(name), value))
			}
		}
	} else if inValues := atRisk(value+"["+item+"]", valuesOf(before), valuesOf(after), depth+1); inValues != "" {
		terms = append(terms, fmt.Sprintf("%s.exists(%s, %s)", value, item, inValues))
	}
	if len(terms) == 0 {
		return ""
	}
	return "(" + value + " != null && " + anyOf(terms) + ")"
}

// rootFields are never the user's data.
var rootFields = []string{"apiVersion", "kind", "metadata", "status"}

func keepsUnknown(s *structural.Structural) bool {
	return s.XPreserveUnknownFields || s.AdditionalProperties != nil
}

func anyOf(terms []string) string {
	terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" })
	if len(terms) == 0 {
		return ""
	}
	return "(" + strings.Join(terms, " || ") + ")"
}

// literal writes a JSON value as CEL. Kubernetes wants the items of a literal to have one type, so they are all dyn.
func literal(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, strconv.Quote(key)+": dyn("+literal(value[key])+")")
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, "dyn("+literal(item)+")")
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case []string:
		for _, item := range value {
			parts = append(parts, strconv.Quote(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case string:
		return strconv.Quote(value)
	case nil:
		return "null"
	default:
		return fmt.Sprint(value)
	}
}
