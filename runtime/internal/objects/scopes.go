package objects

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// scopes knows which kinds are namespaced.
type scopes struct {
	planned map[schema.GroupKind]bool
	mapper  meta.RESTMapper
}

// plannedScopes says which of the kinds that the plan itself defines are namespaced.
func plannedScopes(objs []Object) map[schema.GroupKind]bool {
	namespaced := map[schema.GroupKind]bool{}
	for _, obj := range objs {
		if obj.Wave == WaveCRD {
			group, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "scope")
			namespaced[schema.GroupKind{Group: group, Kind: kind}] = scope == "Namespaced"
		}
	}
	return namespaced
}

func (s scopes) namespaced(obj *Object) (namespaced, guessed bool, err error) {
	if namespaced, ok := s.planned[obj.GroupKind()]; ok {
		return namespaced, false, nil
	}
	if s.mapper != nil {
		mapping, err := s.mapper.RESTMapping(obj.GroupKind())
		if err == nil {
			return mapping.Scope.Name() == meta.RESTScopeNameNamespace, false, nil
		} else if !meta.IsNoMatchError(err) {
			return false, false, fmt.Errorf("looking up the kind of %s: %w", obj.ID, err)
		}
	}
	if obj.Wave == WaveCustom {
		// A kind that is not served yet is placed anew on each pass until it is.
		return obj.Namespace != "", true, nil
	}
	return kube.IsNamespaced(obj.GroupKind()), false, nil
}

// place gives a namespaced object a namespace, and takes it from any other.
func (s scopes) place(obj *Object, fallback string) error {
	namespaced, guessed, err := s.namespaced(obj)
	if err != nil {
		return err
	}
	obj.Namespace, obj.ScopeUnknown = cmp.Or(obj.Namespace, fallback), guessed
	if !namespaced {
		obj.Namespace = ""
	} else if obj.Namespace == "" {
		return InvalidError{fmt.Errorf("%s has no namespace, and the plan gives no default", obj.ID)}
	}
	obj.Content.SetNamespace(obj.Namespace)
	return nil
}
