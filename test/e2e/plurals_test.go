package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// pluralCases are names for which spr, controller-gen and Go could disagree.
var pluralCases = []struct {
	name, plural string
	flags        []string
}{
	{"cert-manager", "certmanagers", nil},
	{"k8s", "k8s", nil},
	{"type", "types", nil},
	{"dns", "dns", nil},
	{"policy", "policies", nil},
	{"postgres", "postgres", nil},
	{"provider", "providers", nil},
	{"no", "noes", []string{"--plural", "noes"}},
	{"aws", "awsclusters", []string{"--kind", "AWSCluster"}},
	{"a123456789b123456789c123456789d123456789e123456789f1234", "long", []string{"--plural", "long"}},
}

var _ = Describe("A generated project builds, and agrees with the tools on one plural:", Label("project"), Ordered, ContinueOnFailure, func() {
	const deepCopy = "v1alpha1/zz_generated.deepcopy.go"
	projects := map[string]folder{}
	// combined has the API types of all the projects, so that controller-gen loads Kubernetes' types only once.
	var combined folder

	BeforeAll(func() {
		combined = generate("combined", "--runtime-dir", checkout)
		for _, c := range pluralCases {
			projects[c.name] = generate(c.name, append(c.flags, "--runtime-dir", checkout)...)
			Expect(os.CopyFS(combined.path("api/"+c.name), os.DirFS(projects[c.name].path("api")))).To(Succeed())
			Expect(os.Remove(combined.path("api/" + c.name + "/" + deepCopy))).To(Succeed())
		}
		combined.run("make", "generate")
	})

	for _, c := range pluralCases {
		It(strings.Join(append([]string{c.name}, c.flags...), " "), func() {
			project := projects[c.name]
			project.run("go", "vet", ".", "./api/...")

			By("having the files that its `make generate` would write")
			dryRun := []string{"--no-print-directory", "--dry-run", "generate"}
			Expect(project.run("make", dryRun...)).To(Equal(combined.run("make", dryRun...)))
			Expect(project.read("api/" + deepCopy)).To(Equal(combined.read("api/" + c.name + "/" + deepCopy)))
			crds := project.glob("config/crd/*_" + c.plural + ".yaml")
			Expect(crds).To(HaveLen(1))
			group, _, _ := strings.Cut(filepath.Base(crds[0]), "_")
			Expect(project.glob("config/crd/*")).To(Equal(combined.glob("config/crd/" + group + "_*")))
			for _, file := range project.glob("config/crd/*") {
				Expect(project.read(file)).To(Equal(combined.read(file)), "%s differs; `make generate` in the checkout refreshes the templates", file)
			}

			kind := regexp.MustCompile(`(?m)^kind: .*\n`).FindString(project.read("config/samples/service.yaml"))
			Expect(project.read(crds[0])).To(And(ContainSubstring("    plural: "+c.plural+"\n"), ContainSubstring("    "+kind)))
		})
	}
})
