package guard

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file says in CEL what filter says in Go. All text enters through
// strconv.Quote, whose escapes CEL shares.

const labelsExpression = "has(object.metadata.labels) ? object.metadata.labels : {}"

// deniedExpression is true for a new object that would block in scope.
func deniedExpression(scope Scope) string {
	var guarded, exempt []string
	for _, name := range slices.Sorted(slices.Values(scope.CRDs)) {
		crd := schema.ParseGroupResource(name)
		guarded = append(guarded, allOf(equal("request.resource.group", crd.Group), equal("request.resource.resource", crd.Resource)))
	}
	for _, m := range scope.Kinds {
		guarded = append(guarded, m.expression())
	}
	for _, m := range scope.Exempt {
		exempt = append(exempt, m.expression())
	}
	return allOf(anyOf(guarded...), "!"+anyOf(exempt...))
}

func (m Match) expression() string {
	var terms []string
	if !m.anyKind() {
		terms = append(terms, equal("request.kind.group", m.Group))
	}
	if m.Kind != "" {
		terms = append(terms, equal("request.kind.kind", m.Kind))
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
