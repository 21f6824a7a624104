package crds

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// withRoot returns a CRD whose one version has that schema, in YAML.
func withRoot(t *testing.T, root string) *definition {
	crd := &definition{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(`{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: `+root+`}}]}, status: {storedVersions: [v1]}}`), crd)).To(Succeed())
	return crd
}

func spec(properties string, more ...string) string {
	return `{type: object, properties: {spec: {type: object, properties: {` + properties + `}}}, ` + strings.Join(more, ",") + `}`
}

func TestWhatAChangeOfSchemaDoesToAResource(t *testing.T) {
	const size, items = `size: {type: integer}`, `list: {type: array, items: {type: object, properties: {%s}}}`
	for _, c := range []struct {
		why, before, after, resource string

		dropped          []string
		refused          string
		fenced, defaults bool
	}{
		{why: "a new field with a default", before: spec(size), after: spec(size + `, mode: {type: string, default: a}`), resource: `{size: 1}`},
		{why: "a bound that ratcheting forgives", before: spec(size), after: spec(`size: {type: integer, minimum: 2}`), resource: `{size: 1}`},
		{why: "a format that ratcheting forgives", before: spec(`at: {type: string}`), after: spec(`at: {type: string, format: date}`), resource: `{at: soon}`},
		{why: "a wider type", before: spec(size), after: spec(`size: {type: number}`), resource: `{size: 1}`},
		{why: "a field in a list", before: spec(fmt.Sprintf(items, size)), after: spec(fmt.Sprintf(items, "")), resource: `{list: [{}, {size: 1}]}`, dropped: []string{"spec.list[1].size"}, fenced: true},
		{why: "a dropped field with its default", before: spec(`size: {type: integer, default: 1}`), after: spec(""), resource: `{size: 1}`, fenced: true},
		{why: "unknown fields that are no longer kept", before: spec(`any: {type: object, x-kubernetes-preserve-unknown-fields: true}`), after: spec(`any: {type: object}`), resource: `{any: {a: 1}}`, dropped: []string{"spec.any.a"}, fenced: true},
		{why: "another type", before: spec(size), after: spec(`size: {type: string}`), resource: `{size: 1}`, refused: "must be of type string", fenced: true},
		{why: "a rule at the root", before: spec(size), after: spec(size, `x-kubernetes-validations: [{rule: "self.spec.size > 1"}]`), resource: `{size: 1}`, refused: "self.spec.size > 1", fenced: true},
		{why: "a rule at the root that a new default meets", before: spec(""), after: spec(`size: {type: integer, default: 2}`, `x-kubernetes-validations: [{rule: "self.spec.size > 1"}]`), resource: `{}`, fenced: true},
		{why: "a required field at the root", before: spec(size), after: spec(size, `required: [data]`), resource: `{size: 1}`, refused: "Required", fenced: true},
		{why: "another default", before: spec(`size: {type: integer, default: 1}`), after: spec(`size: {type: integer, default: 2}`), resource: `{size: 1}`, defaults: true},
		{why: "a default that is removed", before: spec(fmt.Sprintf(items, `size: {type: integer, default: 1}`)), after: spec(fmt.Sprintf(items, size)), resource: `{}`, defaults: true},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, change, obj := NewWithT(t), Change{withRoot(t, c.before), withRoot(t, c.after)}, &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Note, metadata: {name: mine}, spec: `+c.resource+`}`), obj)).To(Succeed())
			trial := change.Prepare()[0]
			g.Expect(trial.Dropped(trial.Content(obj))).To(Equal(c.dropped))
			if refusals := trial.Refusals(t.Context(), obj); c.refused == "" {
				g.Expect(refusals).To(BeEmpty())
			} else {
				g.Expect(refusals.ToAggregate()).To(MatchError(ContainSubstring(c.refused)))
			}
			g.Expect([]bool{change.Risk().Expression != "", change.ChangesDefaults()}).To(Equal([]bool{c.fenced, c.defaults}))

			// Widening is what a pre-hook gets, so it must harm nothing.
			widening := Change{change.Live, change.Widened()}
			g.Expect([]bool{widening.Risk().Expression != "", widening.ChangesDefaults()}).To(HaveEach(BeFalse()))
			g.Expect(Change{widening.Wanted, change.Wanted}.Widened()).To(Equal(widening.Wanted))
		})
	}
}

func TestAWidenedCRDAcceptsWhatEitherAccepts(t *testing.T) {
	change := Change{
		withRoot(t, spec(`old: {type: string}, mode: {type: string, enum: [a, b], default: a}, size: {type: integer, minimum: 1, maximum: 5}`, `required: [spec]`)),
		withRoot(t, spec(`new: {type: string}, mode: {type: string, enum: [b, c], default: c}, size: {type: integer, minimum: 2, maximum: 9}`)),
	}
	want := withRoot(t, spec(`old: {type: string}, new: {type: string}, mode: {type: string, enum: [a, b, c], default: a}, size: {type: integer, minimum: 1, maximum: 9}`))
	NewWithT(t).Expect(equality.Semantic.DeepEqual(change.Widened(), want)).To(BeTrue())
}
