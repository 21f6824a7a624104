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

// sharedCases returns the folders of these cases in SPR_SHARED, which also has cases of behaviour that is not built yet.
func sharedCases(names ...string) (dirs []string) {
	GinkgoHelper()
	shared := os.Getenv("SPR_SHARED")
	if shared == "" {
		Skip("needs SPR_SHARED")
	}
	for _, name := range names {
		dirs = append(dirs, filepath.Join(shared, "cases", name))
		Expect(filepath.Join(shared, "cases", name, "v1")).To(BeADirectory())
	}
	return dirs
}

var _ = It("Each small service from a public report is upgraded through its versions and downgraded again, and is idle after each change", Label("change"), func() {
	dirs := sharedCases(
		"added-field-drift", "crd-added", "downgrade-fields", "dropped-kind", "duplicate-env", "failure-policy", "hpa-replicas",
		"job-template", "job-ttl", "nodeport-rename", "null-in-cr", "old-managed-fields", "pvc-first-consumer", "pvc-live-keep",
		"pvc-renamed", "secret-placeholder", "selector", "stored-version", "strategy-recreate", "sts-claim-template",
	)
	base := newSeparateWorld().initialize()
	concurrently(len(dirs), func(i int) {
		dir := dirs[i]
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
