// Package generated keeps the values that a chart or an author's code generates, such as passwords, when the objects are
// built again. With new values, the application would be locked out of its own data.
//
// A string counts as generated if it differs between two builds from the same inputs. Installs, upgrades and take-overs
// all use [Keep].
package generated

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// minLength is the length from which a generated value is also looked for inside other strings.
const minLength = 8

// Source has the old values.
type Source struct {
	// Find returns the existing object that corresponds to a built one, or nil.
	Find func(*unstructured.Unstructured) (*unstructured.Unstructured, error)
	// Untrusted is set if a tenant can write the objects, and must not be able to inject a command into a pod.
	Untrusted bool
}

// Among returns a Source for the objects of an earlier build.
func Among(objs []*unstructured.Unstructured) Source {
	return Source{Find: func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if i := slices.IndexFunc(objs, sameAs(obj)); i >= 0 {
			return objs[i], nil
		}
		return nil, nil
	}}
}

// Occasion says why the objects are built again.
type Occasion int

const (
	// SameInputs keeps all that is generated, so that nothing changes in the cluster.
	SameInputs Occasion = iota
	// NewInputs renews certificates, and restarts the pods that ask for it. See renewed.go.
	NewInputs
)

// Keep changes objs so that each generated string has its old value, from the first source that has one. again is a second
// build from the same inputs. A copy of a generated value in another string follows it, so that a new webhook gets the old CA,
// and a new URL the old password.
func Keep(objs, again []*unstructured.Unstructured, occasion Occasion, sources ...Source) error {
	values, err := find(objs, again, sources)
	if err != nil {
		return err
	}
	values = withoutNames(values)
	triggers := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return !v.restartsPods() })
	if occasion == NewInputs {
		values = withoutRenewed(values)
	}
	for i, v := range values {
		if v.restartsPods() {
			values[i].old = "" // It still follows a value of which it is a copy.
		}
	}
	restore(values)
	if occasion == NewInputs || len(triggers) == 0 {
		return nil
	}
	// A checksum of a Secret is random if the Secret is. It must still change when the Secret does.
	for _, obj := range objs {
		if kind := obj.GetKind(); kind != "Secret" && kind != "ConfigMap" {
			continue
		}
		for _, source := range sources {
			if old, err := source.Find(obj); err != nil || old != nil && Differs(obj, old) {
				return err
			} else if old != nil {
				break
			}
		}
	}
	restore(triggers)
	return nil
}

func restore(values []value) {
	// known maps each generated text to its old one. A value that stands alone is the most reliable, so those come first.
	known := map[string]string{}
	for _, alone := range []bool{true, false} {
		for _, v := range values {
			if v.standsAlone() == alone {
				for _, part := range v.parts() {
					known[part.built] = cmp.Or(known[part.built], part.old)
				}
			}
		}
	}
	var pairs []string
	for _, built := range slices.SortedFunc(maps.Keys(known), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		if len(built) >= minLength {
			pairs = append(pairs, built, known[built], encode(built), encode(known[built]))
		}
	}
	copies := strings.NewReplacer(pairs...)
	for _, v := range values {
		if kept := v.kept(known, copies); kept != v.built {
			v.set(kept)
		}
	}
}

// kept returns the string with its generated parts replaced.
func (v value) kept(known map[string]string, copies *strings.Replacer) string {
	if v.old != "" && v.standsAlone() {
		return v.old
	}
	result, parts := copies.Replace(v.built), v.parts()
	for _, part := range parts {
		if len(part.built) < minLength {
			result = strings.Replace(result, part.built, part.old, 1)
		}
	}
	// A token such as a JWT may look like several generated words, and half of it would be of no use.
	partial := !strings.ContainsAny(v.built, ` "`) && slices.ContainsFunc(v.spans(), func(s span) bool { return strings.Contains(result, v.built[s.start:s.end]) })
	if v.old != "" && !strings.Contains(v.built, "\n") && (result == v.built || partial) {
		return v.old // The generated part cannot be told from the rest.
	}
	return cmp.Or(known[v.built], result)
}
