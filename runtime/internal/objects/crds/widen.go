package crds

import (
	"bytes"
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// Widened returns the live CRD with the fields and versions that the wanted one adds. It accepts what either CRD accepts,
// and keeps the live defaults and storage version, so the old pods and the new version's hooks can both work with it.
func (c Change) Widened() *definition {
	wide := c.Live.DeepCopy()
	for _, wanted := range c.Wanted.Spec.Versions {
		if live := version(wide, wanted.Name); live != nil {
			widen(rootOf(*live), rootOf(wanted), nil)
			live.Served = live.Served || wanted.Served && !Converts(c.Live) && !Converts(c.Wanted)
		} else if !Converts(c.Live) && !Converts(c.Wanted) { // No webhook knows the new version yet.
			added := *wanted.DeepCopy()
			added.Storage = false
			widen(rootOf(added), rootOf(*version(c.Live, storage(c.Live))), nil)
			wide.Spec.Versions = append(wide.Spec.Versions, added)
		}
	}
	return wide
}

// widen makes s accept what other accepts too. keys are the fields that identify s as an item of a list.
func widen(s, other *schemaProps, keys []string) {
	if s.Type != other.Type {
		return
	}
	for name, theirs := range other.Properties {
		ours, known := s.Properties[name]
		switch {
		case known:
			widen(&ours, &theirs, nil)
		case s.AdditionalProperties != nil || ptr.Deref(s.XPreserveUnknownFields, false):
			continue // The field is accepted already.
		default:
			ours = *theirs.DeepCopy()
			dropRules(&ours)
		}
		if s.Properties == nil {
			s.Properties = map[string]schemaProps{}
		}
		s.Properties[name] = ours
	}
	for _, step := range []string{"[*]", ".*"} {
		if ours, theirs := children(s)[step], children(other)[step]; ours != nil && theirs != nil {
			widen(ours, theirs, s.XListMapKeys)
		}
	}

	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return !slices.Contains(other.Required, name) && !slices.Contains(keys, name) })
	s.XValidations = slices.DeleteFunc(s.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return !hasRule(other.XValidations, rule) })
	for _, value := range other.Enum {
		if len(s.Enum) > 0 && !slices.ContainsFunc(s.Enum, func(ours apiextensionsv1.JSON) bool { return bytes.Equal(ours.Raw, value.Raw) }) {
			s.Enum = append(s.Enum, value)
		}
	}
	if len(other.Enum) == 0 {
		s.Enum = nil
	}
	if s.Pattern != other.Pattern {
		s.Pattern = ""
	}
	s.Minimum, s.Maximum = looser(s.Minimum, other.Minimum, -1), looser(s.Maximum, other.Maximum, 1)
	s.MinLength, s.MaxLength = looser(s.MinLength, other.MinLength, -1), looser(s.MaxLength, other.MaxLength, 1)
	s.MinItems, s.MaxItems = looser(s.MinItems, other.MinItems, -1), looser(s.MaxItems, other.MaxItems, 1)
}

// looser returns the bound that allows more. direction is 1 for an upper bound, and -1 for a lower one.
func looser[T cmp.Ordered](a, b *T, direction int) *T {
	if a != nil && (b == nil || cmp.Compare(*b, *a) == direction) {
		return b
	}
	return a
}

// dropRules removes the CEL rules of an added field. Their cost may depend on limits that the live schema lacks.
func dropRules(s *schemaProps) {
	s.XValidations = nil
	for step, child := range children(s) {
		dropRules(child)
		if _, isProperty := s.Properties[step[1:]]; isProperty {
			s.Properties[step[1:]] = *child
		}
	}
}
