package helm

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/spr/spr/runtime/manifest"
)

func TestAnEmbeddedChartIsReadAsHelmReadsAFolder(t *testing.T) {
	g := NewWithT(t)
	files := fstest.MapFS{
		"charts/1/Chart.yaml":             {Data: []byte("\ufeffapiVersion: v2\r\nname: shop\r\nversion: 1.0.0\r\n")},
		"charts/1/.helmignore":            {Data: []byte("*.bak\r\ndrafts/\r\n")},
		"charts/1/templates/a.yaml":       {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")},
		"charts/1/templates/a.bak":        {Data: []byte("{{ broken")},
		"charts/1/templates/.a.yaml.swp":  {Data: []byte("{{ broken")},
		"charts/1/templates/drafts/b.yml": {Data: []byte("{{ broken")},
	}
	chart, err := ReadEmbedded(files, "1")
	g.Expect(err).NotTo(HaveOccurred())
	objs, err := chart.Render(t.Context(), Release{Name: "shop", Namespace: "default"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objs).To(ConsistOf(HaveField("GetName()", "a")))

	_, err = ReadEmbedded(files, "2")
	g.Expect(err).To(MatchError(ContainSubstring("neither charts/2/Chart.yaml nor charts/2.tgz")))
}

// The digest is among the inputs of Plan.Once, so another one would change every password.
func TestAnEmbeddedArchiveHasTheDigestOfTheFilesThatHelmLoads(t *testing.T) {
	g := NewWithT(t)
	loaded, err := loader.LoadDir("../../../test/e2e/testdata/shop")
	g.Expect(err).NotTo(HaveOccurred())
	name, err := chartutil.Save(loaded, t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	loaded, err = loader.Load(name)
	g.Expect(err).NotTo(HaveOccurred())
	var want Chart
	for _, file := range loaded.Raw {
		want.Files = append(want.Files, manifest.File{Name: file.Name, Data: file.Data})
	}
	slices.SortFunc(want.Files, func(a, b manifest.File) int { return strings.Compare(a.Name, b.Name) })

	data, err := os.ReadFile(name)
	g.Expect(err).NotTo(HaveOccurred())
	chart, err := ReadEmbedded(fstest.MapFS{"charts/1.tgz": {Data: data}}, "1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(chart.Digest()).To(Equal(want.Digest()))
}
