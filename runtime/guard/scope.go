package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Scope says what counts as a user resource: anything that CRDs or Kinds covers,
// in any namespace, less what Exempt or Own covers.
type Scope struct {
	// CRDs are names of CustomResourceDefinitions, such as "notes.example.com".
	// One that does not exist has no resources.
	CRDs []string
	// Kinds are further kinds, custom or built in.
	Kinds []Match
	// Exempt is what the service makes for itself.
	Exempt []Match
	// Own are single objects that the caller made and will remove.
	Own []Object
	// WithFinalizers narrows all that to the objects that have finalizers.
	WithFinalizers bool
}

// Match selects objects.
type Match struct {
	// Group is the API group, empty for the core group.
	Group string
	// Kind is spelt as in a manifest. Empty means every kind of Group, and in an
	// exemption that has no Group either, every kind at all.
	Kind string
	// Selector narrows the match by label. Nil matches every object.
	Selector *metav1.LabelSelector
}

// Object identifies one object for as long as it exists.
type Object struct {
	Kind schema.GroupKind
	UID  types.UID
}

// String is "group/Kind", or whichever of the two is set.
func (m Match) String() string { return strings.Trim(m.Group+"/"+m.Kind, "/") }

// Validate reports a scope that cannot mean what its author intended. Check
// answers Unknown for such a scope.
func (s Scope) Validate() error {
	for _, name := range s.CRDs {
		if !strings.Contains(name, ".") {
			return fmt.Errorf("the CRD name %q is not of the form plural.group", name)
		}
	}
	if slices.ContainsFunc(s.Kinds, Match.anyKind) {
		return errors.New("a guarded kind needs a Group or a Kind")
	}
	for _, m := range s.Exempt {
		if m.anyKind() && metav1.FormatLabelSelector(m.Selector) == "<none>" {
			return errors.New("an exemption needs a Group, a Kind or a Selector, or it would exempt everything")
		}
	}
	for _, m := range slices.Concat(s.Kinds, s.Exempt) {
		if _, err := metav1.LabelSelectorAsSelector(m.Selector); err != nil {
			return fmt.Errorf("the selector for %q: %w", m, err)
		}
	}
	return nil
}

func (m Match) anyKind() bool { return m.Group == "" && m.Kind == "" }

// Covers reports whether m applies to objects of the given kind, labels aside.
func (m Match) Covers(kind schema.GroupKind) bool {
	return m.anyKind() || m.Group == kind.Group && (m.Kind == "" || m.Kind == kind.Kind)
}

// filter decides, for the objects of one kind, which of them block.
type filter struct {
	guarded []labels.Selector
	exempt  []labels.Selector
	own     []types.UID
	// finalizers is set if only objects that have some block.
	finalizers bool
}

// filterFor must be given a valid scope.
func (s Scope) filterFor(kind schema.GroupKind, crd string) filter {
	f := filter{guarded: selectors(s.Kinds, kind), exempt: selectors(s.Exempt, kind), finalizers: s.WithFinalizers}
	if slices.Contains(s.CRDs, crd) || slices.ContainsFunc(f.guarded, labels.Selector.Empty) {
		f.guarded = []labels.Selector{labels.Everything()}
	}
	for _, own := range s.Own {
		if own.Kind == kind {
			f.own = append(f.own, own.UID)
		}
	}
	return f
}

func selectors(matches []Match, kind schema.GroupKind) []labels.Selector {
	var found []labels.Selector
	for _, m := range matches {
		if !m.Covers(kind) {
			continue
		}
		selector := labels.Everything()
		if m.Selector != nil {
			selector, _ = metav1.LabelSelectorAsSelector(m.Selector)
		}
		found = append(found, selector)
	}
	return found
}

func (f filter) blocks(obj metav1.Object) bool {
	matches := func(s labels.Selector) bool { return s.Matches(labels.Set(obj.GetLabels())) }
	return slices.ContainsFunc(f.guarded, matches) &&
		!slices.ContainsFunc(f.exempt, matches) &&
		!slices.Contains(f.own, obj.GetUID()) &&
		(!f.finalizers || len(obj.GetFinalizers()) > 0)
}

// none reports whether no object can block, so that there is no need to look.
func (f filter) none() bool {
	return len(f.guarded) == 0 || slices.ContainsFunc(f.exempt, labels.Selector.Empty)
}

// all reports whether every object blocks, so that counting them is enough.
func (f filter) all() bool {
	return len(f.guarded) == 1 && f.guarded[0].Empty() && len(f.exempt) == 0 && len(f.own) == 0 && !f.finalizers
}

// serverSide is the part of the filter that a label selector can express.
func (f filter) serverSide() string {
	if len(f.guarded) == 1 {
		return f.guarded[0].String()
	}
	return ""
}
