// Package apidiff compares the runtime's exported API with that of each release.
package apidiff

import (
	"go/token"
	"go/types"
	"os"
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

func TestTheAPIOfEachReleaseIsKept(t *testing.T) {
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
			released.hideAdapter()
			for path, pkg := range released {
				if path == runtime || strings.Contains(path, "/internal/") || pkg.Name() == "main" {
					continue
				}
				t.Run(strings.TrimPrefix(path, runtime+"/"), func(t *testing.T) {
					if current[path] == nil {
						t.Fatal("the package was removed")
					}
					for _, change := range apidiff.Changes(released.seenFrom(path), current.seenFrom(path)).Changes {
						if !change.Compatible {
							t.Error(change.Message)
						}
					}
				})
			}
		})
	}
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

// hideAdapter takes the fields off the type of Provider.Compat, which only the package compat sets.
func (t tree) hideAdapter() {
	provider := t[runtime+"/provider"]
	field, _, _ := types.LookupFieldOrMethod(provider.Scope().Lookup("Provider").Type(), false, provider, "Compat")
	incomparable := types.NewField(token.NoPos, provider, "_", types.NewSlice(types.Typ[types.Int]), false)
	field.Type().(*types.Pointer).Elem().(*types.Named).SetUnderlying(types.NewStruct([]*types.Var{incomparable}, nil))
}
