package e2e

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/mod/modfile"
)

// expectUnchangedBy asserts that a command leaves every file of the project as it is.
func (f folder) expectUnchangedBy(name string, args ...string) {
	GinkgoHelper()
	snapshot := func() map[string]string {
		files := map[string]string{}
		Expect(fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = f.read(name)
			}
			return err
		})).To(Succeed())
		return files
	}
	before := snapshot()
	f.run(name, args...)
	after := snapshot()
	Expect(slices.Collect(maps.Keys(after))).To(ConsistOf(slices.Collect(maps.Keys(before))), "%s %v added or deleted a file", name, args)
	for file, content := range after {
		Expect(content).To(Equal(before[file]), "%s %v changed %s; `make generate` in the checkout refreshes the templates", name, args, file)
	}
}

var _ = DescribeTable("expectUnchangedBy fails", func(script, message string) {
	project := folder(GinkgoT().TempDir())
	project.write("file", "content")
	Expect(InterceptGomegaFailure(func() { project.expectUnchangedBy("sh", "-c", script) })).To(MatchError(ContainSubstring(message)))
},
	Entry("for a changed file", "echo more >>file", "changed file"),
	Entry("for a deleted file", "rm file", "added or deleted a file"),
	Entry("for a new, empty file", "touch other", "added or deleted a file"),
)

const conformant = `SUCCESS! -- [1-9]\d* Passed \| 0 Failed \| 0 Pending \| 0 Skipped`

func (f folder) expectConformance() {
	GinkgoHelper()
	Expect(f.run("make", "test")).To(MatchRegexp(conformant))
}

var _ = Describe("A generated project", Label("project"), func() {
	It("is finished, in a path with spaces, inside another module and a workspace", slow, func() {
		outer := folder(GinkgoT().TempDir())
		outer.write("go.mod", "module example.com/outer\n\ngo 1.26.0\n")
		outer.write("go.work", "go 1.26.0\n\nuse .\n")
		outer.run(spr, "init", "my-provider", "--dir", "my providers/one", "--module", "github.com/Acme/My-Provider.git/v2")
		project := folder(outer.path("my providers/one"))

		project.expectUnchangedBy("go", "mod", "tidy")
		project.expectUnchangedBy("make", "generate")
		Expect(project.run("make", "help")).To(MatchRegexp(`(?s)build.*test.*lint.*generate.*dev.*image`))

		By("passing its own CI in a fresh clone")
		clone := project.freshClone(outer.path("my providers/clone"))
		clone.expectCIPasses()
		clone.spareOtherArchitectures()
		clone.expectRelease()

		By("leaving its author at most 200 lines of Go")
		owned := project.readAll("*.go") + project.readAll("api/*/[^z]*.go")
		AddReportEntry("author's lines of Go", strings.Count(owned, "\n"))
		Expect(strings.Count(owned, "\n")).To(BeNumerically("~", 150, 50))

		By("linking no test code, no Helm and no image builder into its binary")
		Expect(project.run("env", "GOWORK=off", "go", "list", "-deps", ".")).NotTo(MatchRegexp(`(?m)ginkgo|gomega|envtest|landscape|helm\.sh|internal/helm$|internal/tooling|containerregistry|^testing$`))

		Expect(project.read("go.mod")).NotTo(MatchRegexp("containerregistry|docker|x509roots"))
		Expect(project.glob("third_party/spr/runtime/internal/tooling/*")).NotTo(ContainElement(HaveSuffix("forecast")))
		Expect(clone.run("git", "check-attr", "linguist-generated", "third_party/spr/go.mod", "plan.go")).To(MatchRegexp(`: set\n.*: unspecified`))

		By("pinning the versions that spr is tested with")
		tested := map[string]string{}
		for _, require := range requirements(folder(checkout)) {
			tested[require.Mod.Path] = require.Mod.Version
		}
		for _, require := range requirements(project) {
			if version, ok := tested[require.Mod.Path]; ok {
				Expect(require.Mod.Version).To(Equal(version), require.Mod.Path)
			}
		}
	})

	// `make lint` in the checkout gives the same code, in examples/, to every linter of the template. This spec leaves out those
	// that would analyse Kubernetes' libraries a second time.
	It("passes the lint step of its own CI, in a path with spaces and inside a workspace", slow, func() {
		if _, err := exec.LookPath("golangci-lint"); err != nil {
			Skip("golangci-lint is not on the PATH")
		}
		outer := folder(GinkgoT().TempDir())
		outer.write("go.mod", "module example.com/outer\n\ngo 1.26.0\n")
		outer.write("go.work", "go 1.26.0\n\nuse .\n")
		outer.run(spr, "init", "my-provider", "--dir", "my providers/one", "--module", "github.com/Acme/My-Provider.git/v2")
		project := folder(outer.path("my providers/one"))
		Expect(project.workflowCommands("ci.yml")).To(ContainElement("make lint"))
		enabled, ours := regexp.MustCompile(`(?m)^ +(- \w+|default: \w+)$`), folder(checkout).read(".golangci.yml")
		Expect(enabled.FindAllString(ours, -1)).To(ContainElements(enabled.FindAllString(project.read(".golangci.yml"), -1)))
		outer.write("lint", `golangci-lint "$@" --enable-only errcheck,ineffassign,misspell`)
		Expect(project.run("make", "lint", "GOLANGCI_LINT=sh ../../lint")).To(ContainSubstring("0 issues"))
	})

	It("has under 50 lines of code for a chart, beyond its API types", func() {
		project := generate("shop", "--chart", testChart(), "--workload")
		project.expectUnchangedBy("go", "mod", "tidy")
		project.expectUnchangedBy("make", "generate")
		code := regexp.MustCompile(`(?m)^\s*([^/\s]|//go:)`).FindAllString(project.read("main.go")+project.read("plan.go"), -1)
		AddReportEntry("lines of code", len(code))
		Expect(len(code)).To(BeNumerically("~", 40, 9))
	})

	DescribeTable("passes its tests unedited", func(name, file, version string) {
		generate(name, "--manifests", realService(file), "--service-version", version).expectConformance()
	},
		Entry("for MetalLB", "metallb", "metallb.yaml", "v1"),
		Entry("for CloudNativePG", "cnpg", "cnpg-1.30.0.yaml", "1.30.0"),
	)

	It("is tested through its versions, and reports a change that rightly waits", func() {
		project := generate("versioned")
		first := project.readAll("manifests/v1/*")
		project.write("manifests/v2/all.yaml", strings.ReplaceAll(first, "notes:v1", "notes:v2"))
		project.write("manifests/v10/all.yaml", strings.NewReplacer("[text]", "[body]", " text:", " body:").Replace(first))
		Expect(project.run("make", "test")).To(And(MatchRegexp(conformant), Not(ContainSubstring("From v1 to v2")),
			MatchRegexp(`(?s)From v2 to v10, the change waits.*FieldsWouldBeLost.*spec.text.*From v10 to v2, the change waits.*spec.body`)))
	})
})

var _ = Describe("The examples", func() {
	example := func(name string) folder { return folder(filepath.Join(checkout, "examples", name)) }

	It("have not drifted from the templates; `make generate` refreshes them", func() {
		folder(checkout).run("hack/refresh-examples.sh", "--check")
		Expect(example("scaffold").run("go", "mod", "tidy", "-diff")).NotTo(ContainSubstring("diff"))
	})

	// The scaffold is what `spr init` writes, whose suite the commands for getting started run.
	It("pass their tests with no API server: scaffold", func() {
		Expect(example("scaffold").run("env", "GOWORK=off", "KUBEBUILDER_ASSETS=/nowhere", "go", "test", "-short", "-count=1", "-v", ".")).
			To(And(ContainSubstring("--- PASS: TestPlan"), ContainSubstring("--- SKIP: TestConformance")))
	})

	It("pass their tests: archive", func() {
		Expect(example("archive").run("make", "--no-print-directory", "images")).To(HaveSuffix("example.com/archive:v1\nexample.com/archive:v2\n"))
		Expect(example("archive").run("make", "test")).To(And(MatchRegexp(conformant),
			MatchRegexp(`(?s)From v2 to v1, the plan refuses.*InvalidSpec.*Status held back Ready.*StorageAvailable`)))
	})

	It("pass their tests: guestbook, on the oldest supported Kubernetes", func() {
		if _, err := exec.LookPath("micromamba"); err == nil {
			GinkgoT().Setenv("SPR_KUBERNETES", "1.30.3")
		}
		// It has a workload cluster, and so no policy orphan.
		Expect(example("guestbook").run("make", "test")).To(MatchRegexp(`SUCCESS! -- [1-9]\d* Passed \| 0 Failed \| 0 Pending \| 1 Skipped`))
		Expect(example("guestbook").run("make", "plan")).To(MatchRegexp(`(?s)# Cluster: Workload\napiVersion: apps/v1\n.*--title=Guests of dev`))
	})
})

func requirements(module folder) []*modfile.Require {
	file, err := modfile.Parse("go.mod", []byte(module.read("go.mod")), nil)
	Expect(err).NotTo(HaveOccurred())
	return file.Require
}
