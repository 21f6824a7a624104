package upgrade

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/test/fixture"
)

func TestAnUpgradeThatIsKilledAfterAnyChangeFinishesOnTheNextRun(t *testing.T) {
	g, bin, old := NewWithT(t), t.TempDir(), t.TempDir()
	checkout, err := filepath.Abs("../../../..")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fixture.Build(t.Context(), checkout, bin)).To(Succeed())
	g.Expect(exec.CommandContext(t.Context(), filepath.Join(bin, "older-spr"), "init", "a", "--dir", old).Run()).To(Succeed())
	for name, edit := range map[string][2]string{
		"Makefile":   {"REGISTRY ?= example.com", "REGISTRY ?= merges"},
		"Dockerfile": {"USER 1000", "USER conflicts"},
		"go.mod":     {"require (\n", "require (\n\texample.com/mine v1.2.3\n"},
	} {
		text := strings.Replace(contents(g, old)[name], edit[0], edit[1], 1)
		g.Expect(os.WriteFile(filepath.Join(old, name), []byte(text), 0o600)).To(Succeed())
	}

	// upgrade makes the first n changes, then runs again as an author would, resolving the conflict.
	upgrade := func(n int) (files map[string]string, changes int) {
		dir := t.TempDir()
		g.Expect(os.CopyFS(dir, os.DirFS(old))).To(Succeed())
		plan, err := Prepare(t.Context(), dir)
		g.Expect(err).NotTo(HaveOccurred())
		changes = len(plan.Changes)
		g.Expect(plan.Changes[:n].Apply(dir)).To(Succeed())
		for range 2 {
			if text := contents(g, dir)["Dockerfile"]; strings.Contains(text, "<<<<<<<") {
				g.Expect(text).To(MatchRegexp("<<<<<<< yours\n(USER conflicts|resolved)\n"))
				g.Expect(os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("resolved\n"), 0o600)).To(Succeed())
			}
			plan, err = Prepare(t.Context(), dir)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(plan.Changes.Apply(dir)).To(Succeed())
		}
		return contents(g, dir), changes
	}
	want, changes := upgrade(0)
	g.Expect(changes).To(BeNumerically(">", 15))
	g.Expect(want["Makefile"] + want["go.mod"] + want["Dockerfile"]).To(MatchRegexp(`(?s)merges.*,20m.*mine.*resolved`))
	for n := 1; n <= changes; n++ {
		got, _ := upgrade(n)
		g.Expect(got).To(HaveLen(len(want)), "after %d changes", n)
		for name, text := range want {
			g.Expect(got[name]).To(Equal(text), "%s, after %d changes", name, n)
		}
	}
}

func contents(g Gomega, dir string) map[string]string {
	files := map[string]string{}
	g.Expect(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	})).To(Succeed())
	return files
}
