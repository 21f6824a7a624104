package guard

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// This file says in CEL what filter says in Go. All text enters through
// strconv.Quote, whose escapes CEL shares.

const labelsExpression = "has(object.metadata.labels) ? object.metadata.labels : {}"

// deniedExpression is true for a new object that would block in scope. selected are the kinds that scope selects by their
// CRDs.
func deniedExpression(scope Scope, selected []definition) string {
	var guarded, exempt []string
	for _, name := range slices.Sorted(slices.Values(scope.CRDs)) {
		crd := schema.ParseGroupResource(name)
		guarded = append(guarded, allOf(equal("request.resource.group", crd.Group), equal("request.resource.resource", crd.Resource)))
	}
	for _, m := range scope.Kinds {
		if !m.byCRD() {
			guarded = append(guarded, m.expression())
			continue
		}
		var names []string
		for _, def := range selected {
			if m.coversDefinition(def) {
				names = append(names, def.crd)
			}
		}
		guarded = append(guarded, allOf(oneOf(`request.resource.resource + "." + request.resource.group`, names), m.expression()))
	}
	for _, m := range scope.Exempt {
		exempt = append(exempt, m.expression())
	}
	if len(scope.Owners) > 0 {
		exempt = append(exempt, dependentExpression(scope.Owners))
	}
	return allOf(anyOf(guarded...), "!"+anyOf(exempt...))
}

// dependentExpression is true for an object that has owners, all of which are in owners.
func dependentExpression(owners map[string][]types.UID) string {
	const refs = "object.metadata.ownerReferences"
	var known []string
	for _, namespace := range slices.Sorted(maps.Keys(owners)) {
		term := oneOf("owner.uid", owners[namespace])
		if namespace != "" {
			term = allOf(inNamespace(namespace), term)
		}
		known = append(known, term)
	}
	return allOf("has("+refs+")", "size("+refs+") > 0", refs+".all(owner, "+anyOf(known...)+")")
}

func inNamespace(name string) string {
	return allOf("has(object.metadata.namespace)", equal("object.metadata.namespace", name))
}

func oneOf[S ~string](field string, values []S) string {
	var quoted []string
	for _, value := range slices.Sorted(slices.Values(values)) {
		quoted = append(quoted, strconv.Quote(string(value)))
	}
	if len(quoted) == 0 {
		return "false"
	}
	return "(" + field + " in [" + strings.Join(quoted, ", ") + "])"
}

func (m Match) expression() string {
	var terms []string
	if !m.anyKind() {
		terms = append(terms, equal("request.kind.group", m.Group))
	}
	if m.Kind != "" {
		terms = append(terms, equal("request.kind.kind", m.Kind))
	}
	if m.Namespace != "" {
		terms = append(terms, inNamespace(m.Namespace))
	}
	if m.Name != "" {
		terms = append(terms, equal("object.metadata.name", m.Name))
	}
	if m.Selector == nil {
		return allOf(terms...)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Selector.MatchLabels)) {
		terms = append(terms, labelIn(key, m.Selector.MatchLabels[key]))
	}
	for _, r := range m.Selector.MatchExpressions {
		switch r.Operator {
		case metav1.LabelSelectorOpIn:
			terms = append(terms, labelIn(r.Key, r.Values...))
		case metav1.LabelSelectorOpNotIn:
			terms = append(terms, "!"+labelIn(r.Key, r.Values...))
		case metav1.LabelSelectorOpExists:
			terms = append(terms, hasLabel(r.Key))
		case metav1.LabelSelectorOpDoesNotExist:
			terms = append(terms, "!"+hasLabel(r.Key))
		}
	}
	return allOf(terms...)
}

func hasLabel(key string) string { return "(" + strconv.Quote(key) + " in variables.labels)" }

func labelIn(key string, values ...string) string {
	var terms []string
	for _, value := range values {
		terms = append(terms, equal("variables.labels["+strconv.Quote(key)+"]", value))
	}
	return allOf(hasLabel(key), anyOf(terms...))
}

func equal(field, value string) string { return field + " == " + strconv.Quote(value) }

func allOf(terms ...string) string { return join(terms, " && ", "true") }
func anyOf(terms ...string) string { return join(terms, " || ", "false") }

func join(terms []string, operator, empty string) string {
	if len(terms) == 0 {
		return empty
	}
	return "(" + strings.Join(terms, operator) + ")"
}
