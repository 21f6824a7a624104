package landscape

import (
	"fmt"
	"os"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/manifest"
)

// The names of clusters, in a CRD's label and in the purpose of a ClusterRequest.
const (
	platformRole     = "platform"
	onboardingRole   = "onboarding"
	controlPlaneRole = "mcp"
	workloadRole     = "workload"
)

// platformCRDs returns the platform's CRDs by cluster: those in dir, or if that
// is empty, ones with the same names and no schema.
func platformCRDs(dir string) (map[string][]*apiextensionsv1.CustomResourceDefinition, error) {
	if dir == "" {
		return map[string][]*apiextensionsv1.CustomResourceDefinition{
			platformRole: {
				schemaless(platform.ServiceProviderKind, apiextensionsv1.ClusterScoped),
				schemaless(clusterKind, apiextensionsv1.NamespaceScoped),
				schemaless(platform.ClustersVersion.WithKind("ClusterRequest"), apiextensionsv1.NamespaceScoped),
				schemaless(platform.ClustersVersion.WithKind("AccessRequest"), apiextensionsv1.NamespaceScoped),
			},
			onboardingRole: {schemaless(platform.ControlPlaneKind, apiextensionsv1.NamespaceScoped)},
		}, nil
	}

	files, err := manifest.Files(os.DirFS(dir), ".")
	if err != nil {
		return nil, fmt.Errorf("reading the platform's CRDs in %s: %w", dir, err)
	}
	objs, err := manifest.Parse(files...)
	if err != nil {
		return nil, err
	}
	scheme, crds := newScheme(), map[string][]*apiextensionsv1.CustomResourceDefinition{}
	for _, obj := range objs {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := scheme.Convert(obj, crd, nil); err != nil {
			return nil, fmt.Errorf("%s is not a CRD: %w", obj.GetName(), err)
		}
		role := crd.Labels["openmcp.cloud/cluster"]
		crds[role] = append(crds[role], crd)
	}
	return crds, nil
}

func schemaless(kind schema.GroupVersionKind, scope apiextensionsv1.ResourceScope) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind.Kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group,
			Scope: scope,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
				AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{{Name: "Phase", Type: "string", JSONPath: ".status.phase"}},
			}},
		},
	}
}
