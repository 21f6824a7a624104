package fields

import (
	"regexp"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(kube.BuiltIn()) })

// Merge is a local server-side apply, without defaulting and validation. It has no schema for a kind that is not
// built in, and replaces each list of such a kind as a whole.
func Merge(live, wanted *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	kind, types := wanted.GroupVersionKind(), managedfields.NewDeducedTypeConverter()
	if kube.BuiltIn().Recognizes(kind) {
		types = builtInTypes()
	}
	merger, err := managedfields.NewDefaultCRDFieldManager(types, asItIs{}, asItIs{}, asItIs{}, kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := merger.Apply(live.DeepCopy(), wanted.DeepCopy(), manager, true)
	if err != nil {
		return nil, err
	}
	return merged.(*unstructured.Unstructured), nil
}

// asItIs is a scheme that neither converts nor defaults.
type asItIs struct{ runtime.ObjectConvertor }

func (asItIs) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (asItIs) Default(runtime.Object) {}

func (asItIs) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	return kube.Untyped(kind), nil
}

// Position is a place in one object, as the names of fields and the indexes of list items.
type Position []string

var positionStep = regexp.MustCompile(`\[([^\]]*)\]|([^.\[]+)`)

// ParsePosition reads the field of a validation error, such as "spec.containers[0].resources.limits[cpu]".
func ParsePosition(field string) (p Position) {
	for _, match := range positionStep.FindAllStringSubmatch(field, -1) {
		p = append(p, match[1]+match[2])
	}
	return p
}

// Surplus returns the largest parts of obj in which manager has applied nothing. It leaves out metadata and status.
func Surplus(obj *unstructured.Unstructured, manager string) []Position {
	content := obj.DeepCopy().Object
	for _, name := range notContent {
		delete(content, name)
	}
	return surplusIn(content, nil, Of(obj, manager).ours)
}

func surplusIn(node any, at Position, ours *fieldpath.Set) (found []Position) {
	elements := slices.AppendSeq(slices.Collect(ours.Children.All()), ours.Members.All())
	visit := func(name string, child any, matches func(fieldpath.PathElement) bool) {
		here := append(slices.Clip(at), name)
		if i := slices.IndexFunc(elements, matches); i < 0 {
			found = append(found, here)
		} else if below, divided := ours.Children.Get(elements[i]); divided {
			found = append(found, surplusIn(child, here, below)...)
		}
	}
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			visit(name, child, func(e fieldpath.PathElement) bool { return e.FieldName != nil && *e.FieldName == name })
		}
	case []any:
		for i, item := range node {
			visit(strconv.Itoa(i), item, func(e fieldpath.PathElement) bool { return selects(e, item) })
		}
	}
	slices.SortFunc(found, slices.Compare)
	return found
}

// Without returns a copy of obj that lacks the parts at the positions.
func Without(obj *unstructured.Unstructured, positions []Position) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: without(obj.DeepCopy().Object, nil, positions).(map[string]any)}
}

func without(node any, at Position, positions []Position) any {
	listed := func(name string) (Position, bool) {
		here := append(slices.Clip(at), name)
		return here, slices.ContainsFunc(positions, func(p Position) bool { return slices.Equal(p, here) })
	}
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			if here, removed := listed(name); removed {
				delete(node, name)
			} else {
				node[name] = without(child, here, positions)
			}
		}
	case []any:
		kept := []any{}
		for i, item := range node {
			if here, removed := listed(strconv.Itoa(i)); !removed {
				kept = append(kept, without(item, here, positions))
			}
		}
		return kept
	}
	return node
}
