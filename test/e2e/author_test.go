package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// commandsIn returns the shell blocks of a page.
func commandsIn(markdown string) (blocks []string) {
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

var _ = Describe("A new author", func() {
	It("gets a spr that needs no checkout, from a git URL and from an archive", func() {
		origin, home := folder(GinkgoT().TempDir()), folder(GinkgoT().TempDir())
		origin.run("bash", "-ec", `git -C "$0" ls-files --cached --others --exclude-standard | while read -r f; do [ ! -e "$0/$f" ] || echo "$f"; done | tar -cC "$0" -T - | tar -x`, checkout)
		origin.commit()

		// A module cache of its own keeps this commit out of the real one, which serves the rest.
		env := strings.Fields(home.run("go", "env", "GOMODCACHE", "GOPROXY"))
		home.run("env", "SPR_URL=file://"+string(origin), "GOBIN="+home.path("installed"), "GOMODCACHE="+home.path("modules"), "GOFLAGS="+os.Getenv("GOFLAGS")+" -modcacherw",
			"GOPROXY=file://"+env[0]+"/cache/download,"+env[1], "GOSUMDB=off", "bash", "-ec", commandsIn(home.run(spr, "guide", "installing"))[1])

		Expect(origin.fail("make", "dist", "VERSION=main")).To(ContainSubstring("must be like v1.2.3"))
		origin.run("make", "dist", "VERSION=v9.8.7", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		origin.run("bash", "-ec", `cd dist; sha256sum --check checksums.txt; mkdir "$0"; tar -xzf spr_v9.8.7_*.tar.gz -C "$0"`, home.path("unpacked"))
		Expect(os.RemoveAll(string(origin))).To(Succeed())
		home.run("rm", "-r", "modules")

		Expect(home.run("unpacked/spr", "version")).To(HavePrefix("spr v9.8.7 "))
		reference := generate("notes")
		for _, bin := range []string{"installed", "unpacked"} {
			project := folder(home.path(bin + "/notes"))
			home.run(bin+"/spr", "init", "notes", "--dir", string(project))
			home.run("diff", "-r", "-I", "^version: v", "-I", "^const runtimeVersion", "-I", "controller/build.go: ", string(reference), string(project))
			project.run("make", "build")
			Expect(project.run("bin/provider", "version")).To(ContainSubstring("\nruntime " + strings.Fields(home.run(bin+"/spr", "version"))[1] + "\n"))
			Expect(home.run(bin+"/spr", "guide", "deletion")).To(HavePrefix("# Deletion"))
		}
	})

	It("can run the commands for getting started as they are written", func() {
		home := folder(GinkgoT().TempDir())
		shell := func(in folder, script string) string {
			GinkgoHelper()
			return in.run("env", "PATH="+filepath.Dir(spr)+":"+os.Getenv("PATH"), "KUBECACHEDIR="+home.path("cache"), "bash", "-ec", script)
		}
		blocks, project := commandsIn(home.run(spr, "guide", "getting-started")), folder(home.path("my-provider"))
		Expect(blocks).To(HaveLen(5))
		Expect(shell(home, blocks[0])).To(MatchRegexp(conformant))
		Expect(blocks[1]).To(Equal("make dev\n"))
		project.startDev()
		Expect(shell(project, blocks[2]+blocks[3])).To(MatchRegexp(`(?s)Terminating .*1 Note \(default/shopping\).*"shopping" deleted`))
		home.write("install.yaml", shelf)
		Expect(shell(home, blocks[4])).To(ContainSubstring("stock.example.com: Shelf"))
		Expect(home.read("flux/README.md")).To(And(ContainSubstring("- `Shelf.stock.example.com`"), ContainSubstring("Met, for the kinds above")))
	})
})
