package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"
)

// component is what a constructor and a descriptor of OCM have in common.
type component struct {
	Name, Version      string
	Sources, Resources []element
}

type element struct {
	Name, Type, Version string
	Access              access
}

type access struct{ Type, ImageReference, RepoURL, Commit string }

// component asks the real ocm for one.
func (r runner) component(project folder, reference string) component {
	GinkgoHelper()
	project.run("env", r.trusting(project, fmt.Sprintf("ocm get componentversions %q --output yaml >%q", reference, r.path("descriptor")))...)
	var descriptor struct{ Component component }
	Expect(yaml.Unmarshal([]byte(r.read("descriptor")), &descriptor)).To(Succeed())
	return descriptor.Component
}

// serveChart starts a classic repository with one chart, and returns its address and the chart's archive.
func serveChart(dir string) (address, archive string) {
	GinkgoHelper()
	chart, err := loader.LoadDir(dir)
	Expect(err).NotTo(HaveOccurred())
	files := folder(GinkgoT().TempDir())
	saved, err := chartutil.Save(chart, string(files))
	Expect(err).NotTo(HaveOccurred())
	files.write("index.yaml", fmt.Sprintf("{apiVersion: v1, entries: {%s: [{apiVersion: v2, name: %[1]s, version: %s, urls: [%[1]s-%[2]s.tgz]}]}}", chart.Name(), chart.Metadata.Version))
	server := httptest.NewTLSServer(http.FileServerFS(os.DirFS(string(files))))
	DeferCleanup(server.Close)
	return server.URL, folder("").read(saved)
}

const (
	mirroredPod = `spec: {restartPolicy: Never, containers: [{name: main, image: "%s"}]}`

	mirroredVersions = `apiVersion: shop.services.open-control-plane.io/v1alpha1
kind: ProviderConfig
metadata: {name: shop}
spec:
  imageMirrors: [{from: "%s", to: "%s"}]
  versions:
    - {version: 1.0.0, chartURL: "%s", chartVersion: 1.0.0+oci}
    - {version: 2.0.0, chartURL: "%s", chartVersion: 2.0.0}
`
)

var _ = Describe("The OCM component", Label("ocm"), func() {
	It("carries every version's images and charts to another registry", func() {
		r := newRunner()
		if !r.realOCM {
			Skip("ocm is not on the PATH, so no transfer was tried")
		}
		public, closed, author := startRegistry(), startRegistry(), folder(GinkgoT().TempDir())
		r.write("config.json", r.registry.login(registryPassword, public, closed))
		as := func(project folder, command string, args ...any) string {
			GinkgoHelper()
			return project.run("env", r.trusting(project, "export HELM_REGISTRY_CONFIG=$DOCKER_CONFIG/config.json; "+fmt.Sprintf(command, args...))...)
		}

		By("publishing a service with a tag, no tag, and a digest")
		images := []string{"/team/shop:1.0.0", "/team/shop:2.0.0", "/tools/shop", "/team/migrate"}
		for _, image := range images {
			index, err := random.Index(64, 1, 2)
			Expect(err).NotTo(HaveOccurred())
			Expect(remote.WriteIndex(reference(public.host+image), index, public.access()...)).To(Succeed())
		}
		images[3] += "@" + public.digest(public.host+images[3])
		job := func(name, annotations, image string) string {
			return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, spec: {template: {"+mirroredPod+"}}}\n", name, annotations, public.host+image)
		}
		author.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 2.0.0}")
		author.write("chart/templates/all.yaml", job("shop", "", "/team/shop:{{ .Chart.Version | trunc 5 }}")+job("tool", "", images[2])+job("migrate", "helm.sh/hook: pre-upgrade", images[3]))
		chartDigest := public.push(author.path("chart"), "1.0.0+oci")
		repository, archive := serveChart(author.path("chart"))

		By("releasing a provider whose author has added a file to component.yaml")
		project := generate("shop", "--module", "example.org/shop", "--chart", author.path("chart"), "--service-version", "1.0.0")
		project.write("config/samples/providerconfig.yaml", fmt.Sprintf(mirroredVersions, "docker.io", "example.org", "oci://"+public.host+"/charts/shop", repository+"/shop"))
		project.write("component.yaml", project.read("component.yaml")+"      - {name: readme, type: plainText, input: {type: file, path: README.md}}\n")
		project.commit()
		as(project, "make release VERSION=v1.0.0 REGISTRY=$HOST/acme")
		Expect(project.run("git", "status", "--porcelain")).To(BeEmpty())

		By("transferring it")
		const version = "//example.org/shop:v1.0.0"
		mirror := closed.host + "/mirror"
		as(project, "ocm transfer componentversions --copy-resources $HOST/acme/components%s %s", version, mirror)
		var names []string
		for _, resource := range r.component(project, mirror+version).Resources {
			names = append(names, resource.Name+" "+resource.Version+" "+resource.Access.Type)
		}
		Expect(names).To(ConsistOf("shop-image v1.0.0 ociArtifact", "readme v1.0.0 localBlob",
			"image-shop 1.0.0 ociArtifact", "image-shop 2.0.0 ociArtifact", "image-shop v1.0.0 ociArtifact", "image-migrate v1.0.0 ociArtifact",
			"chart-shop 1.0.0+oci ociArtifact", "chart-shop 2.0.0 localBlob"))
		for _, image := range images {
			Expect(closed.digest(mirror + image)).To(Equal(public.digest(public.host + image)))
		}
		Expect(closed.digest(mirror + "/charts/shop:1.0.0_oci")).To(Equal(chartDigest))
		closed.expectProviderImage(mirror+"/acme/shop:v1.0.0", "https://example.org/shop")
		public.down.Store(true)
		as(project, "ocm download resources %s chart-shop reference=%s/shop:2.0.0 --outfile %q", mirror+version, repository, author.path("shop.tgz"))
		Expect(author.read("shop.tgz")).To(Equal(archive))

		By("planning from the copies alone")
		author.write("config.yaml", fmt.Sprintf(mirroredVersions, public.host, mirror, "oci://"+mirror+"/charts/shop", repository+"/shop"))
		plan := as(project, "go run . plan --config %q", author.path("config.yaml"))
		Expect(plan).To(And(ContainSubstring(mirror+images[0]), ContainSubstring(mirror+images[3])))
		Expect(strings.Count(plan, public.host)).To(BeZero())
	})
})
