package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/manifest"
)

func packed(g Gomega, name string, files ...manifest.File) manifest.File {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for _, file := range append(files, manifest.File{Name: "Chart.yaml", Data: []byte(chartYAML)}) {
		g.Expect(archive.WriteHeader(&tar.Header{Name: "shop/" + file.Name, Size: int64(len(file.Data))})).To(Succeed())
		g.Expect(archive.Write(file.Data)).Error().NotTo(HaveOccurred())
	}
	g.Expect(archive.Close()).To(Succeed())
	g.Expect(zipped.Close()).To(Succeed())
	return manifest.File{Name: name, Data: data.Bytes()}
}

func TestAChartCannotExpandPastTheLimits(t *testing.T) {
	g := NewWithT(t)
	half := packed(g, "charts/half.tgz", manifest.File{Name: "zeros", Data: make([]byte, manifest.MaxSize/2)})
	aliases := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 400) + "]\n"
	objects := "{{ range %d }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a{{ . }}}{{ end }}"
	for want, j := range map[string]job{
		"the subchart charts/sub/charts/b.tgz: the subchart charts/half.tgz: unpacking it takes the chart past the limit of 32 MiB": chartWith("",
			packed(g, "charts/a.tgz", half), packed(g, "charts/sub/charts/b.tgz", half)),
		"the subchart charts/a.tgz: expanding the YAML aliases in values.yaml takes the chart past": chartWith("",
			packed(g, "charts/a.tgz", manifest.File{Name: "values.yaml", Data: []byte(aliases)})),
		"expanding the YAML aliases takes what the chart renders past the limit of 32 MiB": chartWith(aliases),
		"what the chart renders is past the limit of 32 MiB":                               chartWith(`# {{ repeat 34000000 "x" }}`),
		"renders 2001 objects, and the limit is 2000":                                      chartWith(fmt.Sprintf(objects, 2000)),
		"renders 200001 objects, and the limit is 2000":                                    chartWith(fmt.Sprintf(objects, 200_000)),
	} {
		g.Expect(failureOf(t.Context(), renders, j, nil)).To(MatchError(ContainSubstring(want)))
	}
	g.Expect(failureOf(t.Context(), renders, chartWith(fmt.Sprintf(objects, 1999), packed(g, "charts/a.tgz", half)), nil)).To(Succeed())
}

func TestEmptyFilesCountTowardsTheSizeOfAnArchive(t *testing.T) {
	g := NewWithT(t)
	files := make([]manifest.File, manifest.MaxSize/entrySize)
	for i := range files {
		files[i].Name = "empty"
	}
	g.Expect(fromArchive(packed(g, "", files...).Data)).Error().To(MatchError(ContainSubstring("past the limit of 32 MiB")))
}
