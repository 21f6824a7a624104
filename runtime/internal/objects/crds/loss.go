package crds

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/objects/fields"
)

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
		if c.rewrites() && !Converts(c.Live) {
			try(stored, c.target())
		}
	}
	// carry handles data that will be stored in another version. Without a conversion webhook its fields stay the same.
	carry := func(to string, converted bool) {
		switch {
		case Converts(c.Live) && apihelpers.HasServedCRDVersion(c.Live, to):
			try(to, to)
		case !converted:
			try(Readable(c.Live), to)
		}
	}
	if c.rewrites() {
		carry(c.target(), Converts(c.Live))
	}
	if to := storage(c.Wanted); to != storage(c.Live) || to != Readable(c.Live) {
		carry(to, Converts(c.Wanted) && to != storage(c.Live))
	}
	return trials
}

// Trial judges the resources that are read in one API version, as the API server would after the change.
type Trial struct {
	// Version is the version in which to read them.
	Version string
	// statusIsSubresource is set if only a controller can have written status.
	statusIsSubresource bool
	before              *versionSchema
	after               []*versionSchema
}

// Prepare returns the Trials. There is none if no schema changes.
func (c Change) Prepare() (prepared []Trial) {
	trials := c.Trials()
	for _, read := range slices.Sorted(maps.Keys(trials)) {
		from := version(c.Live, read)
		t := Trial{Version: read, statusIsSubresource: from.Subresources != nil && from.Subresources.Status != nil, before: schemaOf(from)}
		for _, name := range trials[read] {
			t.after = append(t.after, schemaOf(version(c.Wanted, name)))
		}
		prepared = append(prepared, t)
	}
	return prepared
}

// Content returns the fields of a resource that its user may have set. Status belongs to the controller, unless the user
// wrote it together with the spec.
func (t Trial) Content(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	if _, found := content["status"]; found && (t.statusIsSubresource || !fields.SameWriter(obj, "spec", "status")) {
		delete(content, "status")
	}
	delete(content, "metadata")
	return content
}

// Dropped returns the paths in content that the change would prune.
func (t Trial) Dropped(content map[string]any) []string {
	after := make([]*structural.Structural, len(t.after))
	for i, s := range t.after {
		after[i] = s.structure
	}
	return Pruned(content, t.before.structure, after...)
}

// ChangesDefaults reports whether a field that stays loses its default, or gets another. The API server fills in a default
// when it reads a resource, so a value that was never stored would change with it.
func (c Change) ChangesDefaults() bool {
	return slices.ContainsFunc(c.Prepare(), func(t Trial) bool {
		return slices.ContainsFunc(t.after, func(after *versionSchema) bool { return defaultsDiffer(t.before.structure, after.structure, true) })
	})
}

func defaultsDiffer(before, after *structural.Structural, root bool) bool {
	if before == nil || after == nil {
		return false
	}
	if before.Default.Object != nil && !equality.Semantic.DeepEqual(before.Default.Object, after.Default.Object) {
		return true
	}
	for name, was := range before.Properties {
		is := propertyOf(after, name)
		if is == nil && after.XPreserveUnknownFields {
			is = &structural.Structural{Extensions: structural.Extensions{XPreserveUnknownFields: true}}
		}
		if (!root || name != "status") && defaultsDiffer(&was, is, false) {
			return true
		}
	}
	return defaultsDiffer(before.Items, after.Items, false) || defaultsDiffer(valuesOf(before), valuesOf(after), false)
}

// valuesOf returns the schema of a map's values, or nil.
func valuesOf(s *structural.Structural) *structural.Structural {
	return ptr.Deref(s.AdditionalProperties, structural.StructuralOrBool{}).Structural
}

// Structure returns the structural schema of a version, or nil if the schema is invalid.
func Structure(v *apiextensionsv1.CustomResourceDefinitionVersion) *structural.Structural {
	return schemaOf(v).structure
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

// RemoveDefaults removes the fields of a resource that have their default value, except within lists.
func RemoveDefaults(resource *unstructured.Unstructured, crd *definition) {
	if v := version(crd, resource.GroupVersionKind().Version); v != nil {
		removeDefaults(resource.Object, Structure(v))
	}
}

func removeDefaults(object map[string]any, s *structural.Structural) {
	for name, value := range object {
		if isDefault(value, propertyOf(s, name)) {
			delete(object, name)
		} else if child, isMap := value.(map[string]any); isMap {
			removeDefaults(child, propertyOf(s, name))
		}
	}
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
	return valuesOf(s)
}
