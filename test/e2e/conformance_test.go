package e2e

import (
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
})
