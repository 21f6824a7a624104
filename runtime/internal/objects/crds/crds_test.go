package crds

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestDroppingAConversionWebhookNeedsAMigrationOnlyBetweenSchemas(t *testing.T) {
	shaped := func(name, field string) apiextensionsv1.CustomResourceDefinitionVersion {
		return apiextensionsv1.CustomResourceDefinitionVersion{Name: name, Served: true, Storage: name == "v2", Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{field: {Type: "string"}}},
		}}
	}
	for old, want := range map[string]bool{"colour": false, "color": true} {
		wanted := &definition{}
		wanted.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{shaped("v1", old), shaped("v2", "colour")}
		live := wanted.DeepCopy()
		live.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
		live.Status.StoredVersions = []string{"v1", "v2"}
		NewWithT(t).Expect(Change{Live: live, Wanted: wanted}.NeedsMigration()).To(Equal(want), old)
	}
}
