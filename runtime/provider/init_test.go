package provider

import (
	"io"
	"net/http"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var _ = Describe("A provider's CRD with a second version", func() {
	It("is refused before any write if the schemas differ, and is installed if only the descriptions differ", func() {
		w := newSeparateWorld()
		Expect(land.AddProvider(ctx, w.id)).To(Succeed())
		withSecond := func(properties string) {
			w.provider.CRDs.(fstest.MapFS)["spares.yaml"] = &fstest.MapFile{Data: []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: spares.` + string(w.group) + `, labels: {openmcp.cloud/cluster: onboarding}}
spec:
  group: ` + string(w.group) + `
  scope: Namespaced
  names: {kind: Spare, plural: spares}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {color: {type: string}}}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: ` + properties + `}}}
`)}
		}

		withSecond("{colour: {type: string}}")
		Expect(w.execute(ctx, "init")).To(MatchError(ContainSubstring("spares.%s differ, and nothing converts between them: color is in v1 and not in v2", w.group)))
		Expect(w.net.seen(request.writes)).To(BeEmpty())

		withSecond("{color: {type: string, description: Its colour}}")
		Expect(w.execute(ctx, "init")).To(Succeed())
		expectAll(present, w.onboarding, crd(string(w.group), "Spare", ""))
	})
})

var _ = DescribeTable("A provider's CRD that lacks a status field is refused before any write", func(file, kind, missing string) {
	w, anything := newSeparateWorld(), apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}
	stale, embedded := &apiextensionsv1.CustomResourceDefinition{}, w.provider.CRDs.(fstest.MapFS)[file]
	Expect(yaml.Unmarshal(embedded.Data, stale)).To(Succeed())
	stale.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"] = apiextensionsv1.JSONSchemaProps{
		Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"observedGeneration": anything, "phase": anything, "conditions": anything},
	}
	var err error
	embedded.Data, err = yaml.Marshal(stale)
	Expect(err).NotTo(HaveOccurred())

	Expect(land.AddProvider(ctx, w.id)).To(Succeed())
	Expect(w.execute(ctx, "init")).To(MatchError(MatchRegexp("the CRD %s.* is out of date: it lacks .*%s.* Run `make generate`", kind, missing)))
	Expect(w.net.seen(request.writes)).To(BeEmpty())
},
	Entry("for the service object", "onboarding.yaml", "widgets", "status.appliedVersion"),
	Entry("for the ProviderConfig", "platform.yaml", "providerconfigs", "status.readyServices"))

var _ = It("A platform whose Kubernetes is too old is refused before any write", func() {
	w := newSeparateWorld()
	w.net.inject(func(r request) bool { return r.path == "/version" }, func(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(strings.NewReader(`{"gitVersion":"v1.29.4-gke.1"}`))}, nil
	})
	Expect(w.execute(ctx, "init")).To(MatchError("the platform cluster runs Kubernetes v1.29.4-gke.1, and the provider needs 1.30 or later"))
	Expect(w.net.seen(request.writes)).To(BeEmpty())
})

var _ = It("A field of the spec is renamed in steps, and no tenant's value is erased", func() {
	w := newSeparateWorld()
	initWith := func(fields ...string) error {
		service := &apiextensionsv1.CustomResourceDefinition{}
		embedded := w.provider.CRDs.(fstest.MapFS)["onboarding.yaml"]
		Expect(yaml.Unmarshal(embedded.Data, service)).To(Succeed())
		spec := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for _, field := range append(fields, "version") {
			spec.Properties[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		}
		service.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = spec
		embedded.Data, _ = yaml.Marshal(service)
		return w.execute(ctx, "init")
	}
	Expect(land.AddProvider(ctx, w.id)).To(Succeed())
	Expect(initWith("size")).To(Succeed())
	order := fromYAML(`{apiVersion: %s/v1, kind: Widget, metadata: {namespace: %s, name: dev}, spec: {version: "1", size: large}}`, w.group, w.id).(*unstructured.Unstructured)
	create(w.onboarding, order)

	Expect(initWith("size", "capacity")).To(Succeed())
	Expect(initWith("capacity")).To(MatchError(ContainSubstring(w.key.String() + " [spec.size]")))
	Expect(read(w.onboarding, order).Object["spec"]).To(HaveKeyWithValue("size", "large"))

	patch(w.onboarding, order, `{"spec":{"size":null,"capacity":"large"}}`)
	Expect(initWith("capacity")).To(Succeed())
	Expect(read(w.onboarding, order).Object["spec"]).To(HaveKeyWithValue("capacity", "large"))
})
