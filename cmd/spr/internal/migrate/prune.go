package migrate

import (
	"go/ast"
	"go/token"
	"slices"
)

// declaration is a top-level declaration, or one spec of a var or type group.
type declaration struct {
	file *file
	node ast.Node
	doc  *ast.CommentGroup
	// A reference to any of names keeps the declaration. A method is kept with its receiver.
	names []string
	// group is the declaration around a spec.
	group *ast.GenDecl
}

func (f *file) declarations() []declaration {
	var found []declaration
	for _, decl := range f.syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			name := receiverOf(decl)
			if name == "" {
				name = decl.Name.Name
			}
			found = append(found, declaration{file: f, node: decl, doc: decl.Doc, names: []string{name}})
		case *ast.GenDecl:
			whole := declaration{file: f, node: decl, doc: decl.Doc}
			for _, spec := range decl.Specs {
				d := declaration{file: f, node: spec, group: decl}
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					d.doc, d.names = spec.Doc, []string{spec.Name.Name}
				case *ast.ValueSpec:
					d.doc = spec.Doc
					for _, id := range spec.Names {
						d.names = append(d.names, id.Name)
					}
				}
				whole.names = append(whole.names, d.names...)
				if decl.Tok == token.VAR || decl.Tok == token.TYPE {
					found = append(found, d)
				}
			}
			if decl.Tok == token.CONST { // One constant may take its value from the next.
				found = append(found, whole)
			}
		}
	}
	return found
}

// globals returns the names in root that may refer to top-level declarations.
func (f *file) globals(root ast.Node) []string {
	var names []string
	for id := range references(root) {
		if id.Obj == nil || id.Obj == f.syntax.Scope.Lookup(id.Name) {
			names = append(names, id.Name)
		}
	}
	return names
}

// unreachable returns the declarations in files that roots do not lead to.
func unreachable(files []*file, roots []string) []declaration {
	var left []declaration
	for _, f := range files {
		left = append(left, f.declarations()...)
	}
	for i := 0; i < len(roots); i++ {
		name := roots[i]
		left = slices.DeleteFunc(left, func(d declaration) bool {
			reached := slices.Contains(d.names, name)
			if reached {
				roots = append(roots, d.file.globals(d.node)...)
			}
			return reached
		})
	}
	return left
}

func removeDeclarations(decls []declaration) {
	removed := map[*ast.GenDecl]int{}
	for _, d := range decls {
		d.file.remove(d.node, d.doc)
		removed[d.group]++
		if d.group != nil && removed[d.group] == len(d.group.Specs) {
			d.file.remove(d.group, d.group.Doc)
		}
	}
}
