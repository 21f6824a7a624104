package crds

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	// lossPage is the page size for lists of whole resources.
	lossPage    = 200
	maxExamples = 5
)

// Loss describes the resources of one CRD from which a change would prune fields.
type Loss struct {
	Count int64
	// Examples are the first few of those resources.
	Examples []AffectedResource
	// Resource and ResourceVersion identify the list that was read.
	Resource        schema.GroupVersionResource
	ResourceVersion string
}

// AffectedResource is a resource that would lose fields.
type AffectedResource struct {
	Namespace, Name string
	Generation      int64
	Fields          []string
}

// Loss prunes copies of the live resources as the API server would after the change, and reports what is lost. It
// ignores resources for which skip is true, and reads none if no schema changes.
func (c Change) Loss(ctx context.Context, cluster client.Reader, skip func(metav1.Object) bool) (Loss, error) {
	trials := c.Trials()
	for _, read := range slices.Sorted(maps.Keys(trials)) {
		loss, err := c.lossIn(ctx, cluster, read, trials[read], skip)
		if err != nil || loss.Count > 0 {
			return loss, err
		}
	}
	return Loss{}, nil
}

// Trials maps each version in which to read the resources to the wanted versions whose schemas will prune that data.
func (c Change) Trials() map[string][]string {
	trials := map[string][]string{}
	try := func(read, against string) {
		before, after := version(c.Live, read), version(c.Wanted, against)
		if apihelpers.HasServedCRDVersion(c.Live, read) && after != nil && !slices.Contains(trials[read], against) &&
			(c.Live.Spec.PreserveUnknownFields || !equality.Semantic.DeepEqual(before.Schema, after.Schema)) {
			trials[read] = append(trials[read], against)
		}
	}
	for _, stored := range c.Live.Status.StoredVersions {
		try(stored, stored)
		if c.rewrites() && !converts(c.Live) {
			try(stored, c.target())
		}
	}
	// carry handles data that will be stored in another version. Without a conversion webhook its fields stay the same.
	carry := func(to string, converted bool) {
		switch {
		case converts(c.Live) && apihelpers.HasServedCRDVersion(c.Live, to):
			try(to, to)
		case !converted:
			try(readable(c.Live), to)
		}
	}
	if c.rewrites() {
		carry(c.target(), converts(c.Live))
	}
	if to := storage(c.Wanted); to != storage(c.Live) || to != readable(c.Live) {
		carry(to, converts(c.Wanted) && to != storage(c.Live))
	}
	return trials
}

func (c Change) lossIn(ctx context.Context, cluster client.Reader, read string, against []string, skip func(metav1.Object) bool) (Loss, error) {
	from := version(c.Live, read)
	before, after := Structure(from), make([]*structural.Structural, len(against))
	for i, name := range against {
		after[i] = Structure(version(c.Wanted, name))
	}
	loss := Loss{Resource: schema.GroupVersionResource{Group: c.Live.Spec.Group, Version: read, Resource: c.Live.Spec.Names.Plural}}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.Kind().WithVersion(read))
	resourceVersion, err := kube.EachItem(ctx, cluster, list, lossPage, func(obj *unstructured.Unstructured) error {
		if skip(obj) {
			return nil
		}
		if from.Subresources != nil && from.Subresources.Status != nil || !fields.SameWriter(obj, "spec", "status") {
			delete(obj.Object, "status") // Status belongs to the controller, and a tenant could not clear it.
		}
		affected := AffectedResource{Namespace: obj.GetNamespace(), Name: obj.GetName(), Generation: obj.GetGeneration()}
		delete(obj.Object, "metadata")
		if affected.Fields = Pruned(obj.Object, before, after...); len(affected.Fields) > 0 {
			if loss.Count++; loss.Count <= maxExamples {
				loss.Examples = append(loss.Examples, affected)
			}
		}
		return nil
	})
	if err != nil {
		return loss, fmt.Errorf("listing %s: %w", c.Live.Name, err)
	}
	loss.ResourceVersion = resourceVersion
	return loss, nil
}

// Structure returns the structural schema of a version, or nil if the schema is invalid.
func Structure(v *apiextensionsv1.CustomResourceDefinitionVersion) *structural.Structural {
	internal := &apiextensions.JSONSchemaProps{}
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil ||
		apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, internal, nil) != nil {
		return nil
	}
	s, _ := structural.NewStructural(internal)
	return s
}

// Pruned returns the fields of a resource that the schemas in after would drop. It ignores a field that has its default
// value from the schema before, because the user may never have set it.
func Pruned(resource map[string]any, before *structural.Structural, after ...*structural.Structural) []string {
	kept := runtime.DeepCopyJSON(resource)
	for _, s := range after {
		if s != nil {
			pruning.Prune(kept, s, true)
		}
	}
	lost := missing(resource, kept, before, "")
	slices.Sort(lost)
	return lost
}

// missing returns the paths at which all has a value and kept has none. s may be nil.
func missing(all, kept any, s *structural.Structural, path string) (paths []string) {
	switch all := all.(type) {
	case []any:
		for i, item := range all {
			paths = append(paths, missing(item, kept.([]any)[i], ptr.Deref(s, structural.Structural{}).Items, fmt.Sprintf("%s[%d]", path, i))...)
		}
	case map[string]any:
		for name, value := range all {
			field := name
			if path != "" {
				field = path + "." + name
			}
			if left, ok := kept.(map[string]any)[name]; ok {
				paths = append(paths, missing(value, left, propertyOf(s, name), field)...)
			} else if !isDefault(value, propertyOf(s, name)) {
				paths = append(paths, field)
			}
		}
	}
	return paths
}

// isDefault reports whether defaulting alone would give value, which includes the defaults within a default.
func isDefault(value any, s *structural.Structural) bool {
	if s == nil || s.Default.Object == nil {
		return false
	}
	children, isMap := value.(map[string]any)
	given, _ := s.Default.Object.(map[string]any)
	if !isMap {
		return equality.Semantic.DeepEqual(value, s.Default.Object)
	}
	for name, field := range children {
		if !equality.Semantic.DeepEqual(field, given[name]) && !isDefault(field, propertyOf(s, name)) {
			return false
		}
	}
	return true
}

func propertyOf(s *structural.Structural, name string) *structural.Structural {
	if s == nil {
		return nil
	}
	if property, ok := s.Properties[name]; ok {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}
