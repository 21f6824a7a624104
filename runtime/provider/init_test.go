package provider

import (
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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
