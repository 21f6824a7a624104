// Package e2e uses spr as an author does: it generates projects, and runs their
// Make targets and kubectl.
package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/spr/spr/test/fixture"
)

var spr, olderSpr, checkout string

func TestEndToEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds projects and starts API servers")
	}
	var err error
	checkout, err = filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(10 * time.Minute)
	// Most polls start kubectl, which takes processor time from what they wait for.
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "End to end")
}

// The first process builds spr for all of them.
var _ = SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
	bin := GinkgoT().TempDir()
	Expect(fixture.Build(ctx, checkout, bin)).To(Succeed())
	return []byte(bin)
}, func(bin []byte) {
	spr, olderSpr = filepath.Join(string(bin), "spr"), filepath.Join(string(bin), "older-spr")
})

// slow starts a spec early, so that no process is still busy with it when the others have finished.
const slow = SpecPriority(1)

func testdata(name string) string { return filepath.Join(checkout, "test/e2e/testdata", name) }

// folder is a place to run commands in.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = string(f)
	return cmd
}

// run returns the output of a command, which must succeed.
func (f folder) run(name string, args ...string) string {
	GinkgoHelper()
	output, err := f.command(name, args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s %v:\n%s", name, args, output)
	return string(output)
}

// fail returns the output of a command, which must fail.
func (f folder) fail(name string, args ...string) string {
	GinkgoHelper()
	output, err := f.command(name, args...).CombinedOutput()
	Expect(err).To(HaveOccurred(), "%s %v:\n%s", name, args, output)
	return string(output)
}

// commit commits all files, and makes the folder a repository if it is none.
func (f folder) commit() {
	GinkgoHelper()
	f.run("git", "init", "--initial-branch=main")
	f.run("git", "add", "--all")
	f.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--message=Begin")
}

func (f folder) read(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(f.path(name))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

// glob returns the names of the files that a pattern matches, relative to the folder.
func (f folder) glob(pattern string) []string {
	GinkgoHelper()
	files, err := fs.Glob(os.DirFS(string(f)), pattern)
	Expect(err).NotTo(HaveOccurred())
	return files
}

// readAll joins the files that a pattern matches.
func (f folder) readAll(pattern string) (all string) {
	GinkgoHelper()
	for _, file := range f.glob(pattern) {
		all += f.read(file)
	}
	return all
}

func (f folder) write(name, content string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(f.path(name)), 0o700)).To(Succeed())
	Expect(os.WriteFile(f.path(name), []byte(content), 0o600)).To(Succeed())
}

func generate(name string, flags ...string) folder {
	GinkgoHelper()
	parent := folder(GinkgoT().TempDir())
	parent.run(spr, append([]string{"init", name}, flags...)...)
	return folder(parent.path(name))
}

// realService returns the path of a public service's manifests.
func realService(name string) string {
	shared := os.Getenv("SPR_SHARED")
	if shared == "" {
		Skip("SPR_SHARED is not set, so the manifests of real services are not at hand")
	}
	path, err := filepath.Abs(filepath.Join(shared, "services", name))
	Expect(err).NotTo(HaveOccurred())
	return path
}
