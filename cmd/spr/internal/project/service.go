package project

import (
	"cmp"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spr "github.com/spr/spr/runtime"
	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/templates"
)

// Service is what a provider installs.
type Service struct {
	// Files are manifests or a chart to embed, named as they will be in their folder.
	Files []manifest.File
	// Archive replaces Files for a chart that cannot be embedded as a folder.
	Archive []byte
	Objects []client.Object
	// Chart is nil for manifests.
	Chart *spr.Chart
	// Fetched are the subcharts that the chart lacked.
	Fetched []string
}

// SampleService returns the service of a project that is given no manifests.
func SampleService() (Service, error) {
	data, err := templates.Files.ReadFile("sample/notes.yaml")
	if err != nil {
		return Service{}, err
	}
	var service Service // The sample's files are templates, so that an upgrade updates them.
	service.Objects, err = manifest.Parse(manifest.File{Name: "notes.yaml", Data: data})
	return service, err
}

// MainKind returns a kind that the service's plan is sure to have.
func (s Service) MainKind() string {
	var kinds []string
	for _, obj := range s.Objects {
		if obj.GetAnnotations()["helm.sh/hook"] == "" {
			kinds = append(kinds, obj.GetObjectKind().GroupVersionKind().Kind)
		}
	}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "CustomResourceDefinition"} {
		if slices.Contains(kinds, kind) {
			return kind
		}
	}
	return cmp.Or(kinds...)
}

// Kinds returns the kinds that the service's CRDs define, sorted.
func (s Service) Kinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, obj := range s.Objects {
		if crd := obj.(*unstructured.Unstructured); crd.GetKind() == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return kinds
}

// Namespace guesses the namespace that the manifests expect: the most common namespace of their objects, or else of the
// ServiceAccounts in their role bindings.
func (s Service) Namespace() string {
	placed, bound := map[string]int{}, map[string]int{}
	for _, obj := range s.Objects {
		placed[obj.GetNamespace()]++
		switch content := obj.(*unstructured.Unstructured); content.GetKind() {
		case "Namespace":
			placed[obj.GetName()]++
		case "RoleBinding", "ClusterRoleBinding":
			var binding rbacv1.RoleBinding
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, &binding) // A broken one gives no hint.
			for _, subject := range binding.Subjects {
				bound[subject.Namespace]++
			}
		}
	}
	return cmp.Or(mostUsed(placed), mostUsed(bound))
}

func mostUsed(counts map[string]int) string {
	delete(counts, "")
	var best string
	for _, namespace := range slices.Sorted(maps.Keys(counts)) {
		if counts[namespace] > counts[best] {
			best = namespace
		}
	}
	return best
}
