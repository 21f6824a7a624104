package migrate

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// slice is the statements of the old main function that some expressions depend on.
type slice struct {
	*wiring
	// copied is the path of the copied runtime, if there is one.
	copied string
	// given are variables that the new code has in any case.
	given []*object

	needed     []*object
	statements []ast.Stmt
}

func (s *slice) needs(obj *object) bool { return obj != nil && slices.Contains(s.needed, obj) }

// take adds the statements that n depends on. It returns the first identifier that cannot be supplied.
func (s *slice) take(n ast.Node) *ast.Ident {
	for id := range references(n) {
		decl := declarationOf(id.Obj)
		switch {
		case decl == nil, s.needs(id.Obj):
			continue
		case within(decl, n) && id.Name != "err": // n declares it.
			continue
		case id.Obj.Kind != ast.Var && id.Obj == s.file.syntax.Scope.Lookup(id.Name): // It stays in the file.
			continue
		}
		global := id.Obj == s.file.syntax.Scope.Lookup(id.Name)
		home := slices.IndexFunc(s.entry.Body.List, func(stmt ast.Stmt) bool { return slices.Contains(defines(stmt), id.Obj) })
		if home < 0 && id.Name == "err" {
			continue
		}
		s.needed = append(s.needed, id.Obj)
		if slices.Contains(s.given, id.Obj) || id.Name == "err" {
			continue
		}
		if !global && (home < 0 || s.isPlumbing(s.entry.Body.List[home])) {
			return id
		}
		for i, stmt := range s.entry.Body.List {
			if i == home || s.changes(stmt, id.Obj) && !s.isPlumbing(stmt) {
				if bad := s.takeStatement(i); bad != nil {
					return bad
				}
			}
		}
	}
	return nil
}

func declarationOf(obj *object) ast.Node {
	if obj == nil {
		return nil
	}
	decl, _ := obj.Decl.(ast.Node)
	return decl
}

// takeStatement adds a statement, and the check of any error that it assigns.
func (s *slice) takeStatement(i int) *ast.Ident {
	list := s.entry.Body.List
	if slices.Contains(s.statements, list[i]) {
		return nil
	}
	s.statements = append(s.statements, list[i])
	if spec := uninitialized(list[i]); spec != nil {
		return s.take(spec.Type)
	}
	if bad := s.take(list[i]); bad != nil {
		return bad
	}
	if assignment, ok := list[i].(*ast.AssignStmt); ok && i+1 < len(list) && lastName(assignment.Lhs[len(assignment.Lhs)-1]) == "err" {
		if check, ok := list[i+1].(*ast.IfStmt); ok && check.Init == nil && strings.HasPrefix(s.file.source(check.Cond), "err ") {
			return s.takeStatement(i + 1)
		}
	}
	return nil
}

// uninitialized returns the spec of `var a, b T`.
func uninitialized(stmt ast.Stmt) *ast.ValueSpec {
	if decl, ok := stmt.(*ast.DeclStmt); ok {
		if specs := decl.Decl.(*ast.GenDecl).Specs; len(specs) == 1 {
			if spec, ok := specs[0].(*ast.ValueSpec); ok && len(spec.Values) == 0 {
				return spec
			}
		}
	}
	return nil
}

// defines returns what a statement declares in the block that it is in.
func defines(stmt ast.Stmt) []*object {
	var objs []*object
	switch stmt := stmt.(type) {
	case *ast.AssignStmt:
		for _, target := range stmt.Lhs {
			if id, ok := target.(*ast.Ident); ok && id.Obj != nil && id.Obj.Decl == stmt {
				objs = append(objs, id.Obj)
			}
		}
	case *ast.DeclStmt:
		for _, spec := range stmt.Decl.(*ast.GenDecl).Specs {
			for id := range references(spec) {
				if id.Obj != nil && id.Obj.Decl == spec {
					objs = append(objs, id.Obj)
				}
			}
		}
	}
	return objs
}

// changes reports whether a statement may change a variable: it assigns to it, calls one of its methods, takes its
// address, or passes it to a call whose result is unused.
func (s *slice) changes(stmt ast.Stmt, obj *object) bool {
	_, isCall := stmt.(*ast.ExprStmt)
	is := func(e ast.Expr) bool { return rootOf(e) == obj }
	found := false
	ast.Inspect(stmt, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.AssignStmt:
			found = found || slices.ContainsFunc(n.Lhs, is)
		case *ast.IncDecStmt:
			found = found || is(n.X)
		case *ast.UnaryExpr:
			found = found || n.Op == token.AND && is(n.X)
		case *ast.CallExpr:
			if slices.Contains([]string{"Info", "Error", "SetLogger"}, callee(n)) {
				return false
			}
			found = found || is(n.Fun) && len(defines(stmt)) == 0 || isCall && slices.ContainsFunc(n.Args, is)
		}
		return !found
	})
	return found
}

// isPlumbing reports whether n is part of what the runtime replaces: it uses the old
// runtime or the platform's access library, directly or through a variable.
func (s *slice) isPlumbing(n ast.Node) bool {
	for _, u := range s.file.uses(n) {
		if u.name != "StableRequestNameFromLocalName" && (under(u.pkg, accessPkg) || under(u.pkg, runtimeModule)) ||
			u.pkg == s.copied && strings.HasPrefix(u.name, "New") || u.name == "GenericEvent" {
			return true
		}
	}
	for id := range references(n) {
		supplied := []*object{s.platformCluster, s.onboardingCluster, s.manager}
		if stmt, ok := declarationOf(id.Obj).(*ast.AssignStmt); ok && id.Name != "err" && stmt.End() <= n.Pos() && !slices.Contains(supplied, id.Obj) && s.isPlumbing(stmt) {
			return true
		}
	}
	return false
}

// code returns the statements in their original order, each with its comment.
func (s *slice) code() []string {
	var lines []string
	if i := slices.IndexFunc(s.needed, func(obj *object) bool { return obj.Name == "err" }); i >= 0 &&
		!slices.ContainsFunc(s.statements, func(stmt ast.Stmt) bool { return slices.Contains(defines(stmt), s.needed[i]) }) {
		lines = append(lines, "var err error")
	}
	comments := ast.NewCommentMap(s.file.fset, s.entry, s.file.syntax.Comments)
	for _, stmt := range s.entry.Body.List {
		if !slices.Contains(s.statements, stmt) {
			continue
		}
		for _, comment := range comments[stmt] {
			if comment.End() < stmt.Pos() && s.file.offset(stmt.Pos())-s.file.offset(comment.End()) <= len("\n\t") {
				lines = append(lines, s.file.source(comment))
			}
		}
		spec := uninitialized(stmt)
		if spec == nil {
			lines = append(lines, s.file.source(stmt))
		}
		for _, obj := range defines(stmt) {
			if spec != nil && s.needs(obj) && !slices.Contains(s.given, obj) {
				lines = append(lines, "var "+obj.Name+" "+s.file.source(spec.Type))
			} else if spec == nil && obj.Kind == ast.Var && obj.Name != "_" && obj.Name != "err" && !s.needs(obj) {
				lines = append(lines, "_ = "+obj.Name)
			}
		}
	}
	return lines
}
