package e2e

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The conformance suite", Label("project"), func() {
	It("fails for a chart with one version that refuses its upgrade, or loses a password in it", func() {
		project := generate("vault", "--chart", testdata("vault"))
		project.run("go", "test", "-c", "-o", "bin/suite", ".")
		const file = "config/samples/providerconfig.yaml"
		sample := project.read(file)
		failWith := func(fault string) string {
			project.write(file, strings.Replace(sample, "helmValues: {}", "helmValues: {fault: "+fault+"}", 1))
			return project.fail(project.path("bin/suite"), "-test.run=TestConformance", "-ginkgo.focus=installs the service|upgrades the service")
		}
		Expect(failWith("refuses")).To(And(
			MatchRegexp(`The service says PlanFailed: .*provide your current password\s+The service installs, but`), Not(ContainSubstring("Timed out"))))
		Expect(failWith("forgets")).To(And(
			ContainSubstring("Secret vault-system/vault, key password"), Not(MatchRegexp(`key (token|revision|tls)`))))
	})

	It("says what it needs for a service that installs its own CRDs, and passes with that", slow, func() {
		project := generate("plugins")
		project.write("manifests/v1/notes.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n---\n{apiVersion: stock.example.com/v1, kind: Shelf, metadata: {name: default}}")
		Expect(os.Remove(project.path("config/samples/user-resource.yaml"))).To(Succeed())
		project.write("plan.go", strings.Replace(project.read("plan.go"), "\tp.ControlPlane(", "\tp.ReadyWhen(\"Shelf\", \"Healthy\")\n\tp.ControlPlane(", 1))
		project.write("main.go", strings.NewReplacer("\tHooks: ", "\tGuard: []guard.Match{{Category: \"stock\"}},\n\tHooks: ",
			"\t\"embed\"\n", "\t\"embed\"\n\t\"github.com/spr/spr/runtime/guard\"\n").Replace(project.read("main.go")))
		project.run("go", "test", "-c", "-o", "bin/suite", ".")
		Expect(project.fail(project.path("bin/suite"), "-test.run=TestConformance")).To(And(ContainSubstring("config/samples/crds/"), Not(ContainSubstring("Timed out"))))

		project.write("config/samples/crds/shelf.yaml", strings.NewReplacer("plural: shelves", "plural: shelves, categories: [stock]", "type: object", "type: object, x-kubernetes-preserve-unknown-fields: true").Replace(shelf))
		Expect(project.run(project.path("bin/suite"), "-test.run=TestConformance")).To(MatchRegexp(conformant))
	})
})
