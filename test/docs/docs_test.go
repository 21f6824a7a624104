// Package docs checks the manual against the code.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spr/spr/docs"
)

// read joins the files that the patterns match, from the root of the repository.
func read(t *testing.T, patterns ...string) string {
	t.Helper()
	var all strings.Builder
	for _, pattern := range patterns {
		names, _ := filepath.Glob(filepath.Join("../..", pattern))
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			all.Write(data)
		}
	}
	return all.String()
}

// find returns the first group of each match, of which there must be some.
func find(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func TestTheGuidesCodeIsCodeThatCompiles(t *testing.T) {
	for page, sources := range map[string][]string{
		"docs/deletion.md": {"runtime/provider/example_test.go"},
		"docs/plan.md":     {"examples/archive/*.go", "examples/archive/api/*/types.go"},
	} {
		compiled := strings.ReplaceAll(read(t, sources...), "\t", "")
		for _, code := range find(t, "(?s)```go\n(.*?)```", read(t, page)) {
			if !strings.Contains(compiled, strings.ReplaceAll(code, "\t", "")) {
				t.Errorf("%s has code that is not in %s:\n%s", page, sources, code)
			}
		}
	}
}

func TestEveryNameThatUsersSeeIsExplained(t *testing.T) {
	for _, names := range []struct{ pattern, source, prefix, page string }{
		{`(?:\t|const )Reason\w+ += "(\w+)"`, "runtime/api/names.go", "", "docs/troubleshooting.md"},
		{`string\(g\) \+ "/([\w-]+)"`, "runtime/api/names.go", "G/", "docs/reference.md"},
		{`Annotation += "([\w./-]+)"`, "runtime/api/names.go", "", "docs/reference.md"},
		{`(?:Warn\(|Event\(|event\{[\w.]+, )"(\w+)"`, "runtime/internal/*/*.go", "", "docs/reference.md"},
		{`(?:Warn\(|Event\()"(\w+)"`, "runtime/internal/*/*/*.go", "", "docs/reference.md"},
		{`\t\w+ +Phase = "(\w+)"`, "runtime/internal/upgrade/upgrade.go", "", "docs/architecture.md"},
		{`Name: "(spr_\w+)"`, "runtime/internal/status/*.go", "", "docs/reference.md"},
		{`gauge\("(spr_\w+)"`, "runtime/internal/rollout/*.go", "", "docs/reference.md"},
		{`alert: (\w+)`, "templates/project/config/alerts.yaml.tmpl", "", "docs/troubleshooting.md"},
		{`Var\(&[\w.]+, "([\w-]{2,})"`, "runtime/internal/controller/*.go", "--", "docs/reference.md"},
		{`Var\(&[\w.]+, "([\w-]+)"`, "cmd/spr/*.go", "--", "docs/reference.md"},
		{`(?m)^([a-z-]+):.*##`, "templates/project/Makefile.tmpl", "", "docs/reference.md"},
	} {
		page := read(t, names.page)
		for _, name := range find(t, names.pattern, read(t, names.source)) {
			if !strings.Contains(page, "`"+names.prefix+name+"`") {
				t.Errorf("%s does not explain %s%s", names.page, names.prefix, name)
			}
		}
	}
}

func TestEveryLinkResolves(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob(filepath.Join("../..", pattern))
		for _, page := range pages {
			page, _ = filepath.Rel("../..", page)
			prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
			for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(prose, -1) {
				target := page
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(filepath.Join("../..", target)); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if link[2] != "" && !slices.Contains(anchors(t, target), link[2]) {
					t.Errorf("%s: %s has no heading %s", page, target, link[2])
				} else if filepath.Dir(page) == "docs" && filepath.Dir(target) != "docs" {
					t.Errorf("%s: the guide cannot follow a link to %s", page, target)
				}
			}
		}
	}
}

func anchors(t *testing.T, page string) (found []string) {
	for _, heading := range find(t, `(?m)^#+ (.*)`, read(t, page)) {
		found = append(found, "#"+strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return found
}

func TestEveryTopicThatIsPointedAtExistsAndIsInTheReadme(t *testing.T) {
	sources := read(t, "cmd/spr/*.go", "runtime/compat/*.go", "runtime/conformance/*.go", "templates/*/*.tmpl", "templates/project/.github/*/*.tmpl", "templates/project/config/*/*.tmpl")
	for _, topic := range find(t, "spr guide ([a-z][a-z-]+)", sources) {
		if read(t, "docs/"+topic+".md") == "" {
			t.Errorf("there is no topic %s", topic)
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	var grouped []string
	for _, group := range docs.Groups {
		grouped = append(grouped, group.Topics...)
	}
	if listed := find(t, `(?m)^\|.*\(docs/([\w-]+)\.md\)`, read(t, "README.md")); !slices.Equal(listed, grouped) {
		t.Errorf("the README lists %v, and the guide %v", listed, grouped)
	}
	for _, page := range pages {
		if !slices.Contains(grouped, strings.TrimSuffix(filepath.Base(page), ".md")) {
			t.Errorf("no group has %s", page)
		}
	}
}

func TestEveryAlertPointsAtItsAdvice(t *testing.T) {
	rules := read(t, "templates/project/config/alerts.yaml.tmpl")
	if alerts, runbooks := find(t, `alert: (\w+)`, rules), find(t, `runbook: spr guide troubleshooting --search (\w+)`, rules); !slices.Equal(alerts, runbooks) {
		t.Errorf("the alerts are %v, and their runbooks %v", alerts, runbooks)
	}
}
