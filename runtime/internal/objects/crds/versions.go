package crds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type schemaProps = apiextensionsv1.JSONSchemaProps

// RequireConvertible returns an error if the versions of a CRD have different schemas and there is no conversion
// webhook. A version that is not served counts too, because resources may still be stored in it.
func RequireConvertible(crd *definition) error {
	if Converts(crd) || len(crd.Spec.Versions) < 2 {
		return nil
	}
	first := crd.Spec.Versions[0]
	for _, other := range crd.Spec.Versions[1:] {
		if found := (versionPair{first.Name, other.Name}).difference("", rootOf(first), rootOf(other)); found != "" {
			return fmt.Errorf("the versions of the CRD %s differ, and nothing converts between them: %s. "+
				"The API server would only change an object's apiVersion, and drop or refuse what does not fit. "+
				"Give all versions the same schema, or declare a conversion webhook of your own in the CRD", crd.Name, found)
		}
	}
	return nil
}

func rootOf(v apiextensionsv1.CustomResourceDefinitionVersion) *schemaProps {
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
		return &schemaProps{}
	}
	return v.Schema.OpenAPIV3Schema
}

// versionPair names the two versions that are being compared.
type versionPair struct{ a, b string }

// difference describes the first field at or below path in which two schemas differ, or is "".
func (p versionPair) difference(path string, a, b *schemaProps) string {
	field := cmp.Or(strings.TrimPrefix(path, "."), "the object")
	switch {
	case b == nil:
		return fmt.Sprintf("%s is in %s and not in %s", field, p.a, p.b)
	case a == nil:
		return fmt.Sprintf("%s is in %s and not in %s", field, p.b, p.a)
	case a.Type != b.Type:
		return fmt.Sprintf("%s has the type %q in %s and %q in %s", field, a.Type, p.a, b.Type, p.b)
	}
	belowA, belowB := children(a), children(b)
	for _, step := range keysOfEither(belowA, belowB) {
		if found := p.difference(path+step, belowA[step], belowB[step]); found != "" {
			return found
		}
	}
	rulesA, rulesB := keywords(*a), keywords(*b)
	for _, keyword := range keysOfEither(rulesA, rulesB) {
		if !bytes.Equal(rulesA[keyword], rulesB[keyword]) {
			return fmt.Sprintf("`%s` of %s is not the same in %s and %s", keyword, field, p.a, p.b)
		}
	}
	return ""
}

// children returns the schemas directly below s, keyed by their path segment.
func children(s *schemaProps) map[string]*schemaProps {
	below := map[string]*schemaProps{}
	for name, property := range s.Properties {
		below["."+name] = &property
	}
	if s.Items != nil && s.Items.Schema != nil {
		below["[*]"] = s.Items.Schema
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		below[".*"] = s.AdditionalProperties.Schema
	}
	return below
}

// keywords returns the schema's own validation keywords. It leaves out documentation and child schemas, and sorts the sets.
func keywords(s schemaProps) map[string]json.RawMessage {
	s.Description, s.Title, s.Example, s.ExternalDocs = "", "", nil, nil
	s.Properties, s.Items = nil, nil
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		s.AdditionalProperties = nil
	}
	s.Required = slices.Sorted(slices.Values(s.Required))
	s.Enum = slices.SortedFunc(slices.Values(s.Enum), func(a, b apiextensionsv1.JSON) int { return bytes.Compare(a.Raw, b.Raw) })

	var found map[string]json.RawMessage
	data, _ := json.Marshal(s) // It was read from JSON.
	_ = json.Unmarshal(data, &found)
	return found
}

func keysOfEither[V any](a, b map[string]V) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}
