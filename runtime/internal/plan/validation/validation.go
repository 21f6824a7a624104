// Package validation finds, with no cluster, the fields for which server-side apply refuses an object: two list items
// with the same key, and values of the wrong type. kubectl accepts some of those, so published manifests have them.
//
// It is for an author's tools. A running provider leaves the decision to the API server.
package validation

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconfigurations "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// maxShown is how many findings a message lists.
const maxShown = 10

// Finding is one field of one object.
type Finding struct {
	Object objects.ID
	Field  string
	// Problem is a sentence without its subject, followed by what to do. It quotes no value except a list item's key.
	Problem string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s %s", f.Object, f.Field, f.Problem) }

// Result has the findings in the order of the objects.
type Result struct {
	// Refused are the fields that every API server refuses.
	Refused []Finding
	// Unknown are the fields that our client-go does not have. Only a newer API server may accept them.
	Unknown []Finding
}

// Err lists the refused fields, or is nil if there are none.
func (r Result) Err() error {
	if len(r.Refused) == 0 {
		return nil
	}
	return fmt.Errorf("the provider uses server-side apply, which refuses these fields even where kubectl accepts them:\n  %s", strings.Join(lines(r.Refused), "\n  "))
}

// Warnings describes the unknown fields.
func (r Result) Warnings() []string { return lines(r.Unknown) }

func lines(findings []Finding) (all []string) {
	for i, finding := range findings {
		if i == maxShown {
			return append(all, fmt.Sprintf("and %d more", len(findings)-maxShown))
		}
		all = append(all, finding.String())
	}
	return all
}

// Check compares objects with the schemas of the built-in kinds. Of any other kind it checks only the metadata.
func Check(objs []objects.Object) Result {
	kinds := newBuiltInKinds()
	var result Result
	for _, obj := range objs {
		kind, content := obj.Content.GroupVersionKind(), obj.Content.Object
		empty := kinds.emptyValue(kind)
		if empty == nil {
			kind, content = corev1.SchemeGroupVersion.WithKind("ConfigMap"), map[string]any{"metadata": content["metadata"]}
			empty = kinds.emptyValue(kind)
		}
		w := walker{schema: empty.Schema(), object: obj.ID}
		w.visit(nil, empty.TypeRef(), content)
		if len(w.Refused) == 0 {
			w.decode(content, func() runtime.Object {
				into, _ := kinds.scheme.New(kind) // emptyValue has found the kind.
				return into
			})
		}
		result.Refused, result.Unknown = append(result.Refused, w.Refused...), append(result.Unknown, w.Unknown...)
	}
	return result
}

// builtInKinds has the Go types of the built-in kinds, and the schemas with which server-side apply merges them.
type builtInKinds struct {
	scheme     *runtime.Scheme
	converters []managedfields.TypeConverter
}

func newBuiltInKinds() builtInKinds {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	return builtInKinds{scheme, []managedfields.TypeConverter{applyconfigurations.NewTypeConverter(scheme), crdconfigurations.NewTypeConverter(scheme)}}
}

// emptyValue returns nil for a kind that is not built in. client-go exposes a schema only through such a value.
func (k builtInKinds) emptyValue(kind schema.GroupVersionKind) *typed.TypedValue {
	for _, converter := range k.converters {
		if value, err := converter.ObjectToTyped(kube.Untyped(kind)); err == nil {
			return value
		}
	}
	return nil
}
