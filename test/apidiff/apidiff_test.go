// Package apidiff checks that the Go names which users are shown keep working after each release.
package apidiff

import (
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/spr/spr/test/fixture"
)

const (
	checkout = "../.."
	runtime  = "github.com/spr/spr/runtime"
)

func TestTheDocumentedAPIOfEachReleaseIsKept(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the runtime of each release")
	}
	releases, err := fixture.Releases(checkout)
	if err != nil {
		t.Fatal(err)
	}
	current := load(t, checkout)
	for _, release := range releases {
		t.Run(release.Version(), func(t *testing.T) {
			// Only a project with a chart has the checksums for all of the runtime.
			project := t.TempDir()
			if err := release.Unpack("chart", project); err != nil {
				t.Fatal(err)
			}
			released := load(t, project)
			shown := shownNames(t, release)
			for path, pkg := range released {
				if path == runtime || strings.Contains(path, "/internal/") || pkg.Name() == "main" {
					continue
				}
				t.Run(strings.TrimPrefix(path, runtime+"/"), func(t *testing.T) {
					if current[path] == nil {
						t.Fatal("the package was removed")
					}
					for _, change := range apidiff.Changes(released.seenFrom(path), current.seenFrom(path)).Changes {
						if !change.Compatible && shown[changedName(change)] {
							t.Error(change.Message)
						}
					}
				})
			}
		})
	}
}

// changedName returns the last name in the subject of a change, such as Cede in "(*Plan).Cede: removed".
func changedName(change apidiff.Change) string {
	subject, _, _ := strings.Cut(change.Message, ": ")
	subject, _, _ = strings.Cut(subject, ", method set")
	return subject[strings.LastIndex(subject, ".")+1:]
}

var (
	markdownCode = regexp.MustCompile("(?s)```go\n.*?```|`[^`\n]+`")
	goComment    = regexp.MustCompile(`//.*`)
	// A name that is followed by .yaml or .lock is a file, such as Helm's Chart.yaml.
	exportedName = regexp.MustCompile(`\b[A-Z]\w*(\.yaml|\.lock)?`)
)

// shownNames returns the exported names in the code of the user docs, the examples, and the projects that a release generated.
func shownNames(t *testing.T, release fixture.Release) map[string]bool {
	t.Helper()
	projects := t.TempDir()
	for _, kind := range []string{"plain", "chart", "workload", "migrated"} {
		if err := release.Unpack(kind, filepath.Join(projects, kind)); err != nil {
			t.Fatal(err)
		}
	}
	shown := map[string]bool{}
	for _, root := range []string{checkout + "/docs", checkout + "/examples", projects} {
		err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == fixture.RuntimeDir {
				return fs.SkipDir
			} else if err != nil || entry.IsDir() || entry.Name() == "architecture.md" {
				return err
			}
			data, err := os.ReadFile(name)
			var code string
			switch filepath.Ext(name) {
			case ".go":
				code = goComment.ReplaceAllString(string(data), "")
			case ".md":
				code = strings.Join(markdownCode.FindAllString(string(data), -1), " ")
			}
			for _, word := range exportedName.FindAllString(code, -1) {
				shown[word] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !shown["Cede"] || !shown["TenantSecret"] {
		t.Fatal("names that the guide shows were not found, so this test would pass whatever changed")
	}
	return shown
}

func TestNoInternalTypeIsExposedToAuthors(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the runtime")
	}
	current := load(t, checkout)
	for _, name := range []string{"provider", "providertest", "chart", "manifest", "guard", "api"} {
		scope := current[runtime+"/"+name].Scope()
		for _, name := range scope.Names() {
			exposed := []types.Object{scope.Lookup(name)}
			if named, ok := exposed[0].Type().(*types.Named); ok && exposed[0].Exported() {
				exposed = append(exposed, membersOf(named)...)
			}
			for _, obj := range exposed {
				if obj.Exported() && strings.Contains(obj.Type().String(), runtime+"/internal/") {
					t.Errorf("%s exposes an internal type", obj)
				}
			}
		}
	}
}

func membersOf(named *types.Named) (members []types.Object) {
	for method := range named.Methods() {
		members = append(members, method)
	}
	if fields, ok := named.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			members = append(members, field)
		}
	}
	return members
}

// tree is the packages of one runtime, by their paths.
type tree map[string]*types.Package

func load(t *testing.T, module string) tree {
	t.Helper()
	config := &packages.Config{Context: t.Context(), Dir: module, Env: append(os.Environ(), "GOWORK=off"), Mode: packages.NeedName | packages.NeedTypes}
	pkgs, err := packages.Load(config, runtime+"/...")
	if err != nil || len(pkgs) == 0 || packages.PrintErrors(pkgs) > 0 {
		t.Fatalf("the runtime does not load in %s: %v", module, err)
	}
	loaded := tree{}
	for _, pkg := range pkgs {
		loaded[pkg.PkgPath] = pkg.Types
	}
	return loaded
}

// seenFrom returns a package that passes for the home of every type in the tree.
// apidiff compares the types of other packages by name alone. It would miss a change
// to an internal type behind an alias, and object to a type that moves behind one.
func (t tree) seenFrom(path string) *types.Package {
	for _, pkg := range t {
		for _, name := range pkg.Scope().Names() {
			if obj, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok {
				*obj = *types.NewTypeName(obj.Pos(), t[path], name, obj.Type())
			}
		}
	}
	return t[path]
}
