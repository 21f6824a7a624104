package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/spr/spr/test/fixture"
)

// projectKinds name the projects that are kept of each release.
var projectKinds = []string{"plain", "chart", "workload", "migrated"}

// releases returns those in test/releases, and none while one is being recorded.
func releases() []fixture.Release {
	if *recordFrom != "" {
		return nil
	}
	all, err := fixture.Releases(checkout)
	Expect(err).NotTo(HaveOccurred())
	return all
}

// makeProject has a spr binary write one of projectKinds.
func makeProject(binary, kind, chart string) folder {
	GinkgoHelper()
	project := folder(GinkgoT().TempDir())
	switch kind {
	case "plain":
		project.run(binary, "init", "notes", "--dir", ".")
	case "chart":
		project.run(binary, "init", "depot", "--dir", ".", "--chart", chart)
	case "workload":
		project.run(binary, "init", "remote", "--dir", ".", "--workload")
	case "migrated":
		Expect(fixture.Upstream(string(project), "v1")).To(Succeed())
		project.run(binary, "migrate", "--guard", "tea.example.com")
	}
	return project
}

func unpack(release fixture.Release, kind string) folder {
	GinkgoHelper()
	project := GinkgoT().TempDir()
	Expect(release.Unpack(kind, project)).To(Succeed())
	return folder(project)
}

var _ = Describe("A project", Label("release"), func() {
	for _, release := range releases() {
		for _, kind := range projectKinds {
			It("of "+release.Version()+" is upgraded to what spr makes today: "+kind, func() {
				project := unpack(release, kind)
				fresh := makeProject(spr, kind, project.path("charts/1.0.0"))
				project.run(spr, "upgrade")
				project.run(spr, "upgrade", "--check")
				if kind != "migrated" {
					// An upgrade adds no TestPlan, which could clash with a test of the author's.
					if !strings.Contains(project.read(".spr/project.yaml"), "tested:") {
						fresh.edit(".spr/project.yaml", "  tested: Deployment\n", "")
						fresh.run(spr, "upgrade")
					}
					project.run("diff", "-ru", ".", string(fresh))
					return
				}
				// The rest is its author's, as the release's migration left it.
				for _, generated := range []string{fixture.RuntimeDir, "internal/sprcompat", ".spr/project.yaml"} {
					project.run("diff", "-ru", generated, fresh.path(generated))
				}
				project.run("go", "build", "./...")
			})
		}
	}
})
