package provider

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

var _ = It("Each small service from a public report is upgraded through its versions and downgraded again, and is idle after each change", Label("change"), func() {
	shared := os.Getenv("SPR_SHARED")
	if shared == "" {
		Skip("needs SPR_SHARED")
	}
	firsts, err := filepath.Glob(filepath.Join(shared, "cases", "*", "v1", "all.yaml"))
	Expect(err).NotTo(HaveOccurred())
	Expect(firsts).NotTo(BeEmpty())
	base := newSeparateWorld().initialize()
	concurrently(len(firsts), func(i int) {
		dir := filepath.Dir(filepath.Dir(firsts[i]))
		d := newDriver(base, filepath.Base(dir))
		defer d.cleanUp()
		files, _ := filepath.Glob(filepath.Join(dir, "v*", "all.yaml"))
		var versions []objectList
		var up []string
		for n, file := range files {
			data, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			objs, err := manifest.Parse(manifest.File{Name: file, Data: data})
			Expect(err).NotTo(HaveOccurred())
			versions, up = append(versions, objs), append(up, strconv.Itoa(n+1))
		}
		down := slices.Clone(up[:len(up)-1])
		slices.Reverse(down)
		d.offers(versions...).order()
		for _, version := range slices.Concat(up, down) {
			d.setVersion(version)
			d.stepUntil(api.ReasonReconcileSuccess)
			d.awaitApplied(version)
			d.net.forget()
			d.step()
			Expect(d.net.seen(controlPlaneWrites)).To(BeEmpty(), d.id)
		}
	})
})
