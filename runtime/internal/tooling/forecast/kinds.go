package forecast

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

type definition = apiextensionsv1.CustomResourceDefinition

// VersionLoss is a kind that stays, and loses API versions.
type VersionLoss struct {
	Kind string
	// Gone are the versions that are no longer served.
	Gone []string
	// MovedTo is the version that its resources are migrated to, if they are. Stranded is set if they cannot be.
	MovedTo  string
	Stranded bool
}

// FieldLoss lists the fields that an upgrade removes from one API version.
type FieldLoss struct {
	Kind, Version string
	// Paths have [*] for any item, and * for any key.
	Paths []string
	// Blocks is set if the upgrade waits while a resource sets one of the fields.
	Blocks bool
}

func kindOf(crd *definition) string { return crd.Spec.Names.Kind + "." + crd.Spec.Group }

// compareCRDs reports the versions and fields that a change to a CRD removes.
func (r *Report) compareCRDs(old, next objects.Object) {
	c := crds.Change{Live: kube.Typed[definition](old.Content), Wanted: kube.Typed[definition](next.Content)}
	stored, _ := apihelpers.GetCRDStorageVersion(c.Live) // The API server refuses a CRD with none.
	c.Live.Status.StoredVersions = []string{stored}

	loss := VersionLoss{Kind: kindOf(c.Live)}
	if to, moves := c.Destination(); moves {
		loss.MovedTo, loss.Stranded = to, to == ""
	}
	for _, version := range c.Live.Spec.Versions {
		if version.Served && !apihelpers.HasServedCRDVersion(c.Wanted, version.Name) {
			loss.Gone = append(loss.Gone, version.Name)
		}
	}
	if len(loss.Gone) > 0 || loss.MovedTo != "" || loss.Stranded {
		r.Versions = append(r.Versions, loss)
	}
	if !loss.Stranded {
		r.findLostFields(c)
	}
}

// findLostFields reports each removed field once. A field blocks the upgrade if the runtime checks its version, and it
// is not under status.
func (r *Report) findLostFields(c crds.Change) {
	trials, noted := c.Trials(), map[string]bool{}
	for _, blocks := range []bool{true, false} {
		for _, version := range c.Live.Spec.Versions {
			against := trials[version.Name]
			if !blocks && version.Served && apihelpers.HasServedCRDVersion(c.Wanted, version.Name) {
				against = append(slices.Clip(against), version.Name)
			}
			loss := FieldLoss{Kind: kindOf(c.Live), Version: version.Name, Blocks: blocks}
			for _, path := range lost(version, c.Wanted, against...) {
				if inStatus := strings.HasPrefix(path+".", "status."); !noted[path] && (!blocks || !inStatus) {
					loss.Paths, noted[path] = append(loss.Paths, path), true
				}
			}
			if len(loss.Paths) > 0 {
				r.Fields = append(r.Fields, loss)
			}
		}
	}
}

// lost prunes a resource that has every field of from, as the API server would in these versions of crd.
func lost(from apiextensionsv1.CustomResourceDefinitionVersion, crd *definition, versions ...string) []string {
	resource, _ := specimen(crds.Structure(&from)).(map[string]any)
	paths := crds.Pruned(resource, nil, structures(crd, versions...)...)
	for i := range paths {
		paths[i] = strings.ReplaceAll(paths[i], "[0]", "[*]")
	}
	return paths
}

func structures(crd *definition, versions ...string) (found []*structural.Structural) {
	for _, version := range crd.Spec.Versions {
		if slices.Contains(versions, version.Name) {
			found = append(found, crds.Structure(&version))
		}
	}
	return found
}

// specimen returns a value that has every field of the schema. The key * represents any additional property.
func specimen(s *structural.Structural) any {
	switch {
	case s == nil:
		return true
	case s.Type == "array":
		return []any{specimen(s.Items)}
	case s.Type != "object" && (s.Type != "" || s.XIntOrString):
		return true
	}
	object := map[string]any{}
	if s.AdditionalProperties != nil {
		object["*"] = specimen(s.AdditionalProperties.Structural)
	} else if s.XPreserveUnknownFields {
		object["*"] = map[string]any{"*": true}
	}
	if s.XEmbeddedResource {
		object["apiVersion"], object["kind"], object["metadata"] = true, true, true
	}
	for name, property := range s.Properties {
		object[name] = specimen(&property)
	}
	return object
}

// Misfit says why the CRDs among objs would reject or prune a resource, or returns "". All objects must be unstructured.
func Misfit(resource client.Object, objs []client.Object) string {
	content := resource.(*unstructured.Unstructured)
	kind := content.GroupVersionKind()
	if objects.NewObject(api.LocationControlPlane, content).Wave != objects.WaveCustom {
		return ""
	}
	for _, obj := range objs {
		if obj.GetObjectKind().GroupVersionKind().GroupKind() != objects.CRD("").GroupKind() {
			continue
		}
		crd := kube.Typed[definition](obj.(*unstructured.Unstructured))
		if kindOf(crd) != kind.GroupKind().String() || !apihelpers.HasServedCRDVersion(crd, kind.Version) {
			continue
		}
		if paths := crds.Pruned(content.Object, nil, structures(crd, kind.Version)...); len(paths) > 0 {
			return fmt.Sprintf("has no %s in a %s", text.List(paths, 3), kind.Kind)
		}
		return ""
	}
	return fmt.Sprintf("has no %s in %s", kind.Kind, kind.GroupVersion())
}
