package crds

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestVersionsNeedAWebhookOnlyIfTheirSchemasDiffer(t *testing.T) {
	const schema = `{type: object, description: One, properties: {spec: {type: object, required: [size, tags], properties: {
		size: {type: string, default: S, enum: [S, L], title: One},
		tags: {type: object, additionalProperties: {type: string, description: One, maxLength: 9}},
		ports: {type: array, items: {type: object, description: One, properties: {description: {type: integer, example: One}}}}}}}}`
	for name, c := range map[string]struct{ old, new, want string }{
		"documentation":      {"One", "Two", ""},
		"order of required":  {"[size, tags]", "[tags, size]", ""},
		"order of an enum":   {"[S, L]", "[L, S]", ""},
		"a removed field":    {"ports:", "sockets:", "spec.ports is in v1 and not in v3"},
		"a field that comes": {"size: {", "colour: {type: string}, size: {", "spec.colour is in v3 and not in v1"},
		"a field's own name": {"{description: {", "{text: {", "spec.ports[*].description is in v1 and not in v3"},
		"a type":             {"integer", "string", `spec.ports[*].description has the type "integer" in v1 and "string" in v3`},
		"a default":          {"default: S", "default: L", "`default` of spec.size is not the same in v1 and v3"},
		"a bound in a map":   {"maxLength: 9", "maxLength: 8", "`maxLength` of spec.tags.* is"},
		"unknown fields":     {"description: One, properties: {spec", "x-kubernetes-preserve-unknown-fields: true, properties: {spec", "fields` of the object is"},
	} {
		t.Run(name, func(t *testing.T) {
			g, crd := NewWithT(t), &definition{}
			g.Expect(schema).To(ContainSubstring(c.old))
			g.Expect(yaml.UnmarshalStrict([]byte(`spec: {versions: [
				{name: v1, served: true, storage: true, schema: {openAPIV3Schema: `+schema+`}},
				{name: v2, served: true, schema: {openAPIV3Schema: `+schema+`}},
				{name: v3, served: false, schema: {openAPIV3Schema: `+strings.ReplaceAll(schema, c.old, c.new)+`}}]}`), crd)).To(Succeed())
			if c.want == "" {
				g.Expect(RequireConvertible(crd)).To(Succeed())
				return
			}
			g.Expect(RequireConvertible(crd)).To(MatchError(ContainSubstring(c.want)))
			g.Expect(yaml.Unmarshal([]byte("spec: {conversion: {strategy: Webhook}}"), crd)).To(Succeed())
			g.Expect(RequireConvertible(crd)).To(Succeed())
		})
	}
}
