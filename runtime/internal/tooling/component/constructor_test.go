package component

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"

	"github.com/spr/spr/runtime/internal/plan/artifact"
)

var digest = "@sha256:" + strings.Repeat("a", 64)

// added returns the resources that an empty component gains.
func added(g Gomega, list artifact.List) []resource {
	completed, _, err := Complete([]byte("name: shop"), "", list)
	g.Expect(err).NotTo(HaveOccurred())
	var component struct{ Resources []resource }
	g.Expect(yaml.Unmarshal(completed, &component)).To(Succeed())
	return component.Resources
}

func TestAnImageGetsANameAndAVersionThatOCMTakes(t *testing.T) {
	g := NewWithT(t)
	for image, want := range map[string]string{
		"docker.io/library/nginx":          "image-nginx <componentversion> docker.io/library/nginx:latest",
		"localhost:5000/my_app.v2":         "image-my-app-v2 <componentversion> localhost:5000/my_app.v2:latest",
		"quay.io/a/shop:1.10":              "image-shop 1.10 quay.io/a/shop:1.10",
		"quay.io/a/shop:24.04":             "image-shop <componentversion> quay.io/a/shop:24.04",
		"quay.io/a/shop:v1.2.3-a" + digest: "image-shop v1.2.3-a quay.io/a/shop:v1.2.3-a" + digest,
		"registry.example.com/sh" + digest: "image-sh <componentversion> registry.example.com/sh" + digest,
	} {
		r := added(g, artifact.List{Images: []string{image}})[0]
		g.Expect(r.Name + " " + r.Version + " " + r.Access.ImageReference).To(Equal(want))
		g.Expect(r.Options.SkipDigest).To(BeTrue(), "the release would have to reach the image")
	}
}

func TestAChartGetsTheAccessOfItsKindOfRepository(t *testing.T) {
	g := NewWithT(t)
	for chart, want := range map[artifact.Chart]access{
		{URL: "oci://r.io/charts/shop/", Version: "1.0.0+b"}:       {Type: "ociArtifact", ImageReference: "r.io/charts/shop:1.0.0_b"},
		{URL: "oci://r.io/shop", Version: "1.0.0" + digest}:        {Type: "ociArtifact", ImageReference: "r.io/shop:1.0.0" + digest},
		{URL: "https://r.io/stable/Shop", Version: "1.0" + digest}: {Type: "helm", HelmRepository: "https://r.io/stable", HelmChart: "Shop:1.0"},
	} {
		g.Expect(added(g, artifact.List{Charts: []artifact.Chart{chart}})).
			To(ConsistOf(And(HaveField("Name", "chart-shop"), HaveField("Type", "helmChart"), HaveField("Access", want))))
	}
}

func TestIdentitiesAreUniqueAndDoNotDependOnEachOther(t *testing.T) {
	g := NewWithT(t)
	all := added(g, artifact.List{Images: []string{"a.io/shop", "a.io/shop:latest", "b.io/shop:latest"}})
	g.Expect(all).To(HaveLen(2))
	g.Expect(all[0].ExtraIdentity).NotTo(Equal(all[1].ExtraIdentity))
	g.Expect(added(g, artifact.List{Images: []string{"b.io/shop:latest"}})).To(Equal(all[1:]))
}

func TestTheAuthorsEditsAreKept(t *testing.T) {
	g := NewWithT(t)
	const before = `components:
  - {name: other, version: 1.10, resources: [{name: web, access: {type: ociArtifact, imageReference: "nginx:1"}}]}
  - name: shop
    labels: [{name: team, value: "${TEAM}"}]
    resources:
      - {name: mine, access: {type: helm, helmRepository: "oci://r.io/charts", helmChart: shop, version: 1.0.0}}
      - {name: copy, extraIdentity: {reference: "r.io/moved:1"}, access: {type: ociArtifact, imageReference: "mine.io/moved:1"}}
      - {name: shop-image, access: {type: ociArtifact, imageReference: "${IMAGE}"}}
`
	completed, leftOut, err := Complete([]byte(strings.ReplaceAll(before+"---\nname: last\n---\n", "\n", "\r\n")), "", artifact.List{
		Images: []string{"docker.io/library/nginx:1", "example.com/notes:v1", "r.io/moved:1", "r.io/new:1"},
		Charts: []artifact.Chart{{URL: "oci://r.io/charts/shop", Version: "1.0.0"}},
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(leftOut).To(ConsistOf("example.com/notes:v1"))
	first, second, _ := strings.Cut(string(completed), "---\n")
	g.Expect(first).To(MatchYAML(before + `      - {name: image-new, extraIdentity: {reference: "r.io/new:1"}, type: ociImage, version: "1",
         access: {type: ociArtifact, imageReference: "r.io/new:1"}, options: {skipDigestGeneration: true}}`))
	g.Expect(first).To(ContainSubstring("version: 1.10,"))
	g.Expect(second).To(Equal("name: last\n"))
}

func TestASourceThatIsNotLikeGitHubsIsReachedWithGit(t *testing.T) {
	g := NewWithT(t)
	const gitHub = `sources: [{name: shop, access: {type: gitHub, repoUrl: "${SOURCE}", commit: "${COMMIT}"}}]`
	const git = `sources: [{name: shop, access: {type: git, repository: "${SOURCE}", ref: HEAD, commit: "${COMMIT}"}}]`
	for source, want := range map[string]string{
		"https://github.com/acme/shop/": gitHub, "git.example.com/acme/shop": gitHub,
		"https://example.com/shop": git, "https://git.example.com/acme/team/shop": git,
	} {
		completed, _, err := Complete([]byte(gitHub), source, artifact.List{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(completed).To(MatchYAML(want), source)
	}
}

func TestBadInputIsExplained(t *testing.T) {
	g := NewWithT(t)
	for constructor, want := range map[string]string{
		"":                   "there is no component",
		"components: []":     "there is no component",
		"components: [text]": "this is not a component",
		"{version: ${V}}":    "put those in quotes",
		"name: shop":         `image "r.io/${NAME}" is not a valid name`,
	} {
		_, _, err := Complete([]byte(constructor), "", artifact.List{Images: []string{"r.io/${NAME}"}})
		g.Expect(err).To(MatchError(ContainSubstring(want)), constructor)
	}
}
