package migrate

import (
	"fmt"
	"go/ast"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

// maxSource bounds the Go files of a project. Public providers have under 1 MiB.
const maxSource = 32 << 20

// module is the Go code of the provider.
type module struct {
	dir, path string
	goMod     edit.File
	mod       *modfile.File
	// packages are keyed by import path.
	packages map[string]*pkg
}

// pkg is a folder of Go files, tests included.
type pkg struct {
	project *module
	path    string
	files   []*file
}

func load(dir string) (*module, error) {
	goMod, err := edit.Read(dir, "go.mod")
	if err != nil {
		return nil, err
	} else if !goMod.Exists {
		return nil, unrecognised("%s has no go.mod", dir)
	}
	m := &module{dir: dir, goMod: goMod, packages: map[string]*pkg{}}
	m.mod, err = modfile.Parse("go.mod", goMod.Text, nil)
	if err != nil {
		return nil, err
	}
	m.path = modfile.ModulePath(goMod.Text)
	size := 0
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (ignored(entry.Name()) || m.has(name+"/go.mod")):
			return fs.SkipDir
		case entry.IsDir() || ignored(entry.Name()) || path.Ext(name) != ".go":
			return nil
		}
		original, err := edit.Read(dir, name)
		size += len(original.Text)
		if err == nil && size > maxSource {
			err = fmt.Errorf("the project's Go files are past the limit of %d MiB", maxSource>>20)
		}
		if err == nil {
			err = m.add(original, original.Text)
		}
		return err
	})
	for _, f := range m.files() {
		f.used = f.usedImports()
	}
	return m, err
}

// ignored reports whether the go command ignores a file or folder with this name.
func ignored(name string) bool {
	return name == "vendor" || name == "testdata" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
}

func (m *module) has(name string) bool {
	_, err := fs.Stat(os.DirFS(m.dir), name)
	return err == nil
}

func (m *module) add(original edit.File, text []byte) error {
	importPath := path.Join(m.path, path.Dir(original.Path))
	if m.packages[importPath] == nil {
		m.packages[importPath] = &pkg{project: m, path: importPath}
	}
	f := &file{original: original, pkg: m.packages[importPath]}
	if err := f.parse(text); err != nil {
		return err
	}
	f.pkg.files = append(f.pkg.files, f)
	return nil
}

// files returns the files that have not been removed, in a fixed order.
func (m *module) files() []*file {
	var files []*file
	for _, importPath := range slices.Sorted(maps.Keys(m.packages)) {
		files = append(files, m.packages[importPath].files...)
	}
	return slices.DeleteFunc(files, func(f *file) bool { return f.removed })
}

func (m *module) commit() error {
	for _, f := range m.files() {
		if err := f.commit(); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) isTest() bool { return strings.HasSuffix(f.path(), "_test.go") }

// isEndToEnd reports whether the file is a test that runs against the real platform, using its libraries.
func (f *file) isEndToEnd() bool { return slices.Contains(strings.Split(dirOf(f), "/"), "e2e") }

func (p *pkg) sources() []*file {
	return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return f.removed || f.isTest() })
}

func (p *pkg) name() string {
	if sources := p.sources(); len(sources) > 0 {
		return sources[0].syntax.Name.Name
	}
	return path.Base(p.path)
}

// function finds a function or a method.
func (p *pkg) function(receiver, name string) (*file, *ast.FuncDecl) {
	for _, f := range p.sources() {
		if fn := f.function(receiver, name); fn != nil {
			return f, fn
		}
	}
	return nil, nil
}

// structure finds a struct type.
func (p *pkg) structure(name string) (*file, *ast.StructType) {
	for _, f := range p.sources() {
		if obj := f.syntax.Scope.Lookup(name); obj != nil {
			if spec, ok := obj.Decl.(*ast.TypeSpec); ok {
				if structure, ok := spec.Type.(*ast.StructType); ok {
					return f, structure
				}
			}
		}
	}
	return nil, nil
}
