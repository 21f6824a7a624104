package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Scope says what counts as a user resource: any object that CRDs or Kinds covers, in any namespace, unless Exempt, Own or
// Dependent covers it.
type Scope struct {
	// CRDs are names of CustomResourceDefinitions, such as "notes.example.com". A CRD that does not exist has no resources.
	CRDs []string
	// Kinds are further kinds, custom or built in.
	Kinds []Match
	// Exempt matches the objects that the service creates for itself.
	Exempt []Match
	// Own are single objects that the caller created and will remove.
	Own []Object
	// Dependent, if set, is called for each object that would block and has owner references. It reports whether the object
	// is deleted with the service. Check calls it from several goroutines. After an error, the verdict is never Clear.
	Dependent func(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (bool, error)
	// Owners replaces Dependent in the fence, which admits an object if all its owners are listed here. The key is the
	// owners' namespace, which is empty for cluster-scoped owners.
	Owners map[string][]types.UID
	// WithFinalizers narrows the scope to objects that have finalizers.
	WithFinalizers bool
}

// Match selects the objects that meet all of its fields.
type Match struct {
	// Group is the API group, empty for the core group.
	Group string
	// Kind is spelt as in a manifest. Empty means every kind of Group, and with no
	// Group either, every kind at all.
	Kind string
	// Selector narrows the match by label. Nil matches every object.
	Selector *metav1.LabelSelector
	// Namespace and Name narrow the match. Empty means any.
	Namespace, Name string

	// Category and CRDSelector select the kinds whose CRD has that entry in spec.names.categories, or has those labels. Use
	// them for CRDs that a service installs in groups that are not known in advance. An exemption cannot have them.
	Category    string
	CRDSelector *metav1.LabelSelector
}

// Object identifies one object for as long as it exists.
type Object struct {
	Kind schema.GroupKind
	UID  types.UID
}

// String names the kinds: "group/Kind" or whichever of the two is set, and what their CRDs must have.
func (m Match) String() string {
	s := strings.Trim(m.Group+"/"+m.Kind, "/")
	if m.Category != "" {
		s += " in the category " + m.Category
	}
	if m.CRDSelector != nil {
		s += " labelled " + metav1.FormatLabelSelector(m.CRDSelector)
	}
	if m.anyKind() && m.byCRD() {
		return "CRDs" + s
	}
	return s
}

// Validate reports a scope that cannot mean what its author intended. Check
// answers Unknown for such a scope.
func (s Scope) Validate() error {
	for _, name := range s.CRDs {
		if !strings.Contains(name, ".") {
			return fmt.Errorf("the CRD name %q is not of the form plural.group", name)
		}
	}
	for _, m := range s.Kinds {
		if m.anyKind() && m.Category == "" && selectsAll(m.CRDSelector) {
			return errors.New("a guarded kind needs a Group, a Kind, a Category or a CRDSelector")
		}
	}
	for _, m := range s.Exempt {
		if m.byCRD() {
			return fmt.Errorf("the exemption of %q has a Category or a CRDSelector, which only a guarded kind can have", m)
		}
		if m.anyKind() && m.anyObject() {
			return errors.New("an exemption needs a Group, a Kind, a Selector, a Namespace or a Name, or it would exempt everything")
		}
	}
	for _, m := range slices.Concat(s.Kinds, s.Exempt) {
		for _, selector := range []*metav1.LabelSelector{m.Selector, m.CRDSelector} {
			if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
				return fmt.Errorf("the selector for %q: %w", m, err)
			}
		}
		if m.Namespace != "" && len(validation.IsDNS1123Label(m.Namespace)) > 0 || strings.Contains(m.Name, "/") {
			return fmt.Errorf("no object of %q can have the Namespace %q and the Name %q; give each in its own field, with no pattern", m, m.Namespace, m.Name)
		}
	}
	return nil
}

func (m Match) anyKind() bool   { return m.Group == "" && m.Kind == "" }
func (m Match) anyObject() bool { return m.Namespace == "" && m.Name == "" && selectsAll(m.Selector) }
func (m Match) byCRD() bool     { return m.Category != "" || m.CRDSelector != nil }

func selectsAll(s *metav1.LabelSelector) bool {
	return s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0
}

// compile turns nil into a selector that matches everything, and an invalid selector into one that matches nothing.
func compile(s *metav1.LabelSelector) labels.Selector {
	if selectsAll(s) {
		return labels.Everything()
	}
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Covers reports whether the Group and Kind of m allow objects of the given kind.
func (m Match) Covers(kind schema.GroupKind) bool {
	return m.anyKind() || m.Group == kind.Group && (m.Kind == "" || m.Kind == kind.Kind)
}

func (m Match) coversDefinition(def definition) bool {
	return m.Covers(def.kind) && (!m.byCRD() || def.crd != "" &&
		(m.Category == "" || slices.Contains(def.categories, m.Category)) && compile(m.CRDSelector).Matches(def.labels))
}

// Exempts reports whether an entry of Exempt selects obj, which is of the given kind.
func (s Scope) Exempts(kind schema.GroupKind, obj metav1.Object) bool {
	return slices.ContainsFunc(criteria(s.Exempt, definition{kind: kind}), func(c criterion) bool { return c.matches(obj) })
}

// criterion is what a Match asks of the objects of a kind that it covers.
type criterion struct {
	labels          labels.Selector
	namespace, name string
}

func criteria(matches []Match, def definition) []criterion {
	var found []criterion
	for _, m := range matches {
		if m.coversDefinition(def) {
			found = append(found, criterion{compile(m.Selector), m.Namespace, m.Name})
		}
	}
	return found
}

func (c criterion) matches(obj metav1.Object) bool {
	return (c.namespace == "" || c.namespace == obj.GetNamespace()) && (c.name == "" || c.name == obj.GetName()) &&
		c.labels.Matches(labels.Set(obj.GetLabels()))
}

func (c criterion) everything() bool { return c.namespace == "" && c.name == "" && c.labels.Empty() }

// filter decides which objects of one kind block. It does not consider their owners.
type filter struct {
	guarded, exempt []criterion
	own             []types.UID
	// finalizers is set if only objects with finalizers block.
	finalizers bool
}

// filterFor must be given a valid scope.
func (s Scope) filterFor(def definition) filter {
	f := filter{guarded: criteria(s.Kinds, def), exempt: criteria(s.Exempt, def), finalizers: s.WithFinalizers}
	if slices.Contains(s.CRDs, def.crd) || slices.ContainsFunc(f.guarded, criterion.everything) {
		f.guarded = []criterion{{labels: labels.Everything()}}
	}
	for _, own := range s.Own {
		if own.Kind == def.kind {
			f.own = append(f.own, own.UID)
		}
	}
	return f
}

func (f filter) blocks(obj metav1.Object) bool {
	matches := func(c criterion) bool { return c.matches(obj) }
	return slices.ContainsFunc(f.guarded, matches) &&
		!slices.ContainsFunc(f.exempt, matches) &&
		!slices.Contains(f.own, obj.GetUID()) &&
		(!f.finalizers || len(obj.GetFinalizers()) > 0)
}

// none reports whether no object can block, so that there is no need to look.
func (f filter) none() bool {
	return len(f.guarded) == 0 || slices.ContainsFunc(f.exempt, criterion.everything)
}

// all reports whether every object blocks, so that counting them is enough.
func (f filter) all() bool {
	return len(f.guarded) == 1 && f.guarded[0].everything() && len(f.exempt) == 0 && len(f.own) == 0 && !f.finalizers
}

// serverSide is the part of the filter that a label selector can express.
func (f filter) serverSide() string {
	if len(f.guarded) == 1 {
		return f.guarded[0].labels.String()
	}
	return ""
}
