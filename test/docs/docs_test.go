// Package docs checks the manual against the code.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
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
	compiled := strings.ReplaceAll(read(t, "runtime/provider/example_test.go"), "\t", "")
	for _, code := range find(t, "(?s)```go\n(.*?)```", read(t, "docs/deletion.md")) {
		if !strings.Contains(compiled, strings.ReplaceAll(code, "\t", "")) {
			t.Errorf("not in runtime/provider/example_test.go:\n%s", code)
		}
	}
}

func TestEveryNameThatUsersSeeIsExplained(t *testing.T) {
	for _, names := range []struct{ pattern, source, prefix, page string }{
		{`\tReason\w+ += "(\w+)"`, "runtime/api/names.go", "", "docs/deletion.md"},
		{`(?:p\.warn\(|Event, |leaveCluster\(ctx, )"(\w+)"`, "runtime/provider/*.go", "", "docs/reference.md"},
		{`Name: "(spr_\w+)"`, "runtime/provider/metrics.go", "", "docs/reference.md"},
		{`Var\(&[\w.]+, "([\w-]+)"`, "runtime/provider/options.go", "--", "docs/reference.md"},
		{`Var\(&[\w.]+, "([\w-]+)"`, "cmd/spr/init.go", "--", "docs/reference.md"},
	} {
		page := read(t, names.page)
		for _, name := range find(t, names.pattern, read(t, names.source)) {
			if !strings.Contains(page, "`"+names.prefix+name+"`") {
				t.Errorf("%s does not explain %s%s", names.page, names.prefix, name)
			}
		}
	}
}
