package helm

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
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
	objs, _, err := chart.Render(t.Context(), "shop", "default", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objs).To(ConsistOf(HaveField("GetName()", "a")))

	_, err = ReadEmbedded(files, "2")
	g.Expect(err).To(MatchError(ContainSubstring("neither charts/2/Chart.yaml nor charts/2.tgz")))
}
