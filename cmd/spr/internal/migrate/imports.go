package migrate

import (
	"go/ast"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// symbol is a name in an imported package.
type symbol struct{ pkg, name string }

var majorVersion = regexp.MustCompile(`^v\d+$`)

// importNames returns the names that an import may have. For another module's package, the name is guessed from the path.
func (f *file) importNames(spec *ast.ImportSpec) []string {
	importPath := literal(spec.Path)
	last := path.Base(importPath)
	switch own := f.pkg.project.packages[importPath]; {
	case spec.Name != nil:
		return []string{spec.Name.Name}
	case own != nil:
		return []string{own.name()}
	case majorVersion.MatchString(last):
		return []string{last, path.Base(path.Dir(importPath))}
	default:
		name, _, _ := strings.Cut(strings.TrimPrefix(last, "go-"), ".")
		return []string{name}
	}
}

// symbolOf resolves pkg.Name. It is the zero value for anything else, such as the
// field of a variable that shadows a package.
func (f *file) symbolOf(e ast.Expr) symbol {
	if selector, ok := bare(e).(*ast.SelectorExpr); ok {
		if id, ok := selector.X.(*ast.Ident); ok && id.Obj == nil {
			for _, spec := range f.syntax.Imports {
				if slices.Contains(f.importNames(spec), id.Name) {
					return symbol{literal(spec.Path), selector.Sel.Name}
				}
			}
		}
	}
	return symbol{}
}

// use is one occurrence of a symbol.
type use struct {
	symbol
	node *ast.SelectorExpr
}

func (f *file) uses(root ast.Node) []use {
	var found []use
	for selector := range all[*ast.SelectorExpr](root) {
		if s := f.symbolOf(selector); s.pkg != "" {
			found = append(found, use{s, selector})
		}
	}
	return found
}

func (f *file) usedImports() []string {
	var paths []string
	for _, u := range f.uses(f.syntax) {
		paths = append(paths, u.pkg)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// freeName returns name, or a variant of it, that no scope of the file uses.
func (f *file) freeName(name string) string {
	taken := slices.Collect(maps.Values(f.added))
	for id := range references(f.syntax) {
		if id.Obj != nil {
			taken = append(taken, id.Name)
		}
	}
	for _, spec := range f.syntax.Imports {
		taken = append(taken, f.importNames(spec)...)
	}
	for _, sibling := range f.pkg.files {
		taken = slices.AppendSeq(taken, maps.Keys(sibling.syntax.Scope.Objects))
	}
	for slices.Contains(taken, name) {
		name = "spr" + name
	}
	return name
}

// qualifier returns the name by which the file refers to a package after the next commit.
func (f *file) qualifier(importPath string) string {
	for _, spec := range f.syntax.Imports {
		if name := f.importNames(spec)[0]; literal(spec.Path) == importPath && name != "_" && name != "." {
			return name
		}
	}
	if f.added[importPath] == "" {
		f.added[importPath] = f.freeName(path.Base(importPath))
	}
	return f.added[importPath]
}

// spliceImports adds each new import to the end of the matching import group.
func (f *file) spliceImports() {
	for _, importPath := range slices.Sorted(maps.Keys(f.added)) {
		line := strconv.Quote(importPath)
		if name := f.added[importPath]; name != path.Base(importPath) {
			line = name + " " + line
		}
		standard := func(p string) bool { return !strings.Contains(strings.Split(p, "/")[0], ".") }
		pos, text := f.syntax.Name.End(), "\n\nimport "+line
		for decl := range all[*ast.GenDecl](f.syntax) {
			if decl.Tok != token.IMPORT || !decl.Lparen.IsValid() {
				continue
			}
			pos, text = decl.Rparen, line+"\n"
			if standard(importPath) {
				pos, text = decl.Lparen+1, "\n"+line
			}
		}
		f.insert(pos, text)
		f.used = append(f.used, importPath)
	}
}

// dropUnusedImports removes the imports that the migration has made unused.
func (f *file) dropUnusedImports() error {
	used := f.usedImports()
	for decl := range all[*ast.GenDecl](f.syntax) {
		left := len(decl.Specs)
		for _, spec := range decl.Specs {
			if spec, ok := spec.(*ast.ImportSpec); ok && slices.Contains(f.used, literal(spec.Path)) && !slices.Contains(used, literal(spec.Path)) {
				f.remove(spec, spec.Doc)
				left--
			}
		}
		if left == 0 && len(decl.Specs) > 0 {
			f.remove(decl, decl.Doc)
		}
	}
	return f.commit()
}
