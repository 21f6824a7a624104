package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/test/fixture"
)

// upgraded returns the Makefile after an upgrade. It checks that an upgrade that was interrupted before it wrote the
// base gives the same result.
func upgraded(t *testing.T, ours, base, next string) (string, *Plan) {
	g, dir := NewWithT(t), t.TempDir()
	once := func(ours string) (string, *Plan) {
		read := func(name, text string) edit.File {
			g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
			file, err := edit.Read(dir, name)
			g.Expect(err).NotTo(HaveOccurred())
			return file
		}
		plan := &Plan{}
		g.Expect(plan.upgradeFile(t.Context(), read("Makefile", ours), read("base", base), []byte(next), false)).To(Succeed())
		g.Expect(plan.Changes.Apply(dir)).To(Succeed())
		return contents(g, dir)["Makefile"], plan
	}
	merged, plan := once(ours)
	if !plan.Conflicts() {
		again, _ := once(merged)
		g.Expect(again).To(Equal(merged))
	}
	return merged, plan
}

func TestAMakefileIsMergedByStatement(t *testing.T) {
	const (
		base = "A ?= 1\n\n.PHONY: a b\n\na: ## A\n\told\n\nb:\n\tb\n"
		next = "A ?= 1\nB := 2\n\n.PHONY: a b c\n\na: ## Better\n\tnew\n\nb:\n\tb\n\nc:\n\tc\n"
	)
	for name, c := range map[string]struct {
		// edit has pairs of old and new text that turn base into ours. want, if set, turns next into the expected result.
		edit, want []string
		note       string
		conflict   bool
	}{
		"a target at the end, where the template gains one": {
			edit: []string{"\tb\n", "\tb\n\n# Mine\nmine:\n\tb"}, want: []string{"\tc\n", "\tc\n\n# Mine\nmine:\n\tb\n"},
		},
		"targets that touch a rule which changes": {edit: []string{"a: ##", "x:\n\tx\na: ##", "\n\nb:", "\ny:\n\ty\n\nb:"}},
		"names in .PHONY": {
			edit: []string{"a b\n", "x a \\\n\tb y # all\n"}, want: []string{"a b c\n", "x a \\\n\tb y c # all\n"},
		},
		"a .PHONY line of its own":       {edit: []string{".PHONY:", ".PHONY: x\n.PHONY:"}},
		"a prerequisite in a rule":       {edit: []string{"a: ##", "a: x ##"}},
		"a prerequisite on its own line": {edit: []string{"a: ##", "a: x\na: ##"}},
		"a variable where the template gains one": {
			edit: []string{"A ?= 1\n", "A ?= 0\nX = a:b\n"}, want: []string{"A ?= 1\nB := 2\n", "A ?= 0\nB := 2\nX = a:b\n"},
		},
		"a definition that looks like rules": {edit: []string{"a: ##", "define X\nc:\n\tc\nB = 3\nendef\na: ##"}},
		"a conditional that ends a recipe":   {edit: []string{"\tb\n", "\tb\n\n# Why\nifdef X\n\tx\nelse\n\ty\nendif\n"}},
		"a target of the same name": {
			edit: []string{"\tb\n", "\tb\n\nc:\n\tmine\n"}, want: []string{"a b c", "a b", "\tc\n", "\tmine\n"}, note: "your target `c` stays",
		},
		"the same name among others, in a conditional": {
			edit: []string{"\tb\n", "\tb\nifeq ($(X),a:b)\nx c: b\nendif\n"}, want: []string{"a b c", "a b", "\nc:\n\tc\n", "ifeq ($(X),a:b)\nx c: b\nendif\n"}, note: "your target `c` stays",
		},
		"a removed rule that changes": {
			edit: []string{"\na: ## A\n\told\n", ""}, want: []string{"\na: ## Better\n\tnew\n", ""}, note: "you removed `a`",
		},
		"a recipe that both change": {
			edit: []string{"old", "mine"}, want: []string{"a: ## Better\n\tnew\n", "<<<<<<< yours\na: ## A\n\tmine\n=======\na: ## Better\n\tnew\n>>>>>>> new template\n"}, conflict: true,
		},
		"a variable of the same name": {
			edit: []string{"1\n", "1\nB ?= mine\n"}, want: []string{"B := 2\n", "<<<<<<< yours\nB ?= mine\n=======\nB := 2\n>>>>>>> new template\n"}, conflict: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			if c.want == nil {
				c.want = c.edit
			}
			merged, plan := upgraded(t, strings.NewReplacer(c.edit...).Replace(base), base, next)
			g.Expect(merged).To(And(Equal(strings.NewReplacer(c.want...).Replace(next)), Not(Equal(next))))
			g.Expect(plan.Conflicts()).To(Equal(c.conflict))
			g.Expect(plan.Entries[0].Reason).To(HavePrefix(c.note))
		})
	}

	t.Run("what the template drops is removed, unless it was edited", func(t *testing.T) {
		g := NewWithT(t)
		merged, _ := upgraded(t, strings.Replace(next, "a b c", "a b c x", 1)+"x:\n", next, base)
		g.Expect(merged).To(Equal(strings.Replace(base, "a b", "a b x", 1) + "x:\n"))
		merged, _ = upgraded(t, next+"\tmine\n", next, base)
		g.Expect(merged).To(HaveSuffix("<<<<<<< yours\nc:\n\tc\n\tmine\n=======\n>>>>>>> new template\n"))
	})
}

func TestOwnTargetsSurviveAnywhereInAReleasedMakefile(t *testing.T) {
	g := NewWithT(t)
	releases, err := fixture.Releases("../../../..")
	g.Expect(err).NotTo(HaveOccurred())
	for _, release := range releases {
		dir := t.TempDir()
		g.Expect(release.Unpack("plain", dir)).To(Succeed())
		paragraphs, names := strings.Split(strings.TrimSuffix(contents(g, dir)["Makefile"], "\n"), "\n\n"), []string{}
		for i := range paragraphs {
			name := "e2e_" + strings.Repeat("X", i+1)
			paragraphs[i] += "\n" + name + ": ## Mine\n\t@echo ran $@"
			names = append(names, name)
		}
		own := strings.Replace(strings.Join(paragraphs, "\n\n"), " release\n", " release "+strings.Join(names, " ")+"\n", 1)
		g.Expect(os.WriteFile(filepath.Join(dir, "Makefile"), []byte(own), 0o600)).To(Succeed())

		released := contents(g, dir)[".spr/base/Makefile.base"]
		plan, err := Prepare(t.Context(), dir)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(plan.Changes.Apply(dir)).To(Succeed())

		files := contents(g, dir)
		templateChanged := files[".spr/base/Makefile.base"] != released
		g.Expect(slices.Contains(plan.Entries, Entry{Outcome: Merged, Path: "Makefile"})).To(Equal(templateChanged))
		for line := range strings.Lines(files[".spr/base/Makefile.base"]) {
			if strings.HasPrefix(line, ".PHONY:") {
				_, merged, _ := strings.Cut(files["Makefile"], "\n.PHONY:")
				merged, _, _ = strings.Cut(merged, "\n")
				g.Expect(strings.Fields(merged)).To(ConsistOf(append(strings.Fields(line)[1:], names...)))
				continue
			}
			g.Expect(files["Makefile"]).To(ContainSubstring(strings.TrimSuffix(line, "\n")))
		}
		output, err := exec.CommandContext(t.Context(), "make", append([]string{"-C", dir, "help"}, names...)...).CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
		g.Expect(string(output)).NotTo(ContainSubstring("warning"))
		for _, name := range names {
			g.Expect(string(output)).To(MatchRegexp(`(?s)  %[1]s +Mine\n.*ran %[1]s\n`, name))
		}
	}
}
