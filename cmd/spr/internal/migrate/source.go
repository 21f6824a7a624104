package migrate

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"path"
	"slices"
	"strconv"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

// object is what an identifier refers to within its file. The parser's own resolution is
// used because type checking would need the project's dependencies, and so the network.
type object = ast.Object //nolint:staticcheck // See above.

// file is a Go file. It is changed by splicing its text, which keeps comments where
// they are, and is parsed again after each round.
type file struct {
	original edit.File
	pkg      *pkg
	text     []byte
	syntax   *ast.File
	fset     *token.FileSet
	removed  bool

	// used are the imports that the original file refers to. Only those can become unused.
	used    []string
	splices []splice
	// added are the names of imports that the next commit adds, by path.
	added map[string]string
}

type splice struct {
	from, to int
	text     string
}

func (f *file) path() string { return f.original.Path }

func (f *file) parse(text []byte) (err error) {
	f.text, f.fset, f.splices, f.added = text, token.NewFileSet(), nil, map[string]string{}
	f.syntax, err = parser.ParseFile(f.fset, f.path(), text, parser.ParseComments)
	return err
}

func (f *file) offset(pos token.Pos) int { return f.fset.Position(pos).Offset }
func (f *file) source(n ast.Node) string { return string(f.text[f.offset(n.Pos()):f.offset(n.End())]) }
func (f *file) at(n ast.Node) string {
	return fmt.Sprintf("%s:%d", f.path(), f.fset.PositionFor(n.Pos(), false).Line)
}

func (f *file) replace(n ast.Node, text string) {
	f.splices = append(f.splices, splice{f.offset(n.Pos()), f.offset(n.End()), text})
}

func (f *file) insert(pos token.Pos, text string) {
	f.splices = append(f.splices, splice{f.offset(pos), f.offset(pos), text})
}

// remove deletes n and its comment, and also its lines if nothing else is on them.
func (f *file) remove(n ast.Node, doc *ast.CommentGroup) {
	from, to := f.offset(n.Pos()), f.offset(n.End())
	if doc != nil {
		from = f.offset(doc.Pos())
	}
	start := bytes.LastIndexByte(f.text[:from], '\n') + 1
	rest, _, _ := bytes.Cut(f.text[to:], []byte("\n"))
	if tail := bytes.TrimSpace(rest); len(bytes.TrimSpace(f.text[start:from])) == 0 && (len(tail) == 0 || bytes.HasPrefix(tail, []byte("//"))) {
		from, to = start, min(to+len(rest)+1, len(f.text))
	}
	f.splices = append(f.splices, splice{from, to, ""})
}

// commit applies the splices. A splice that lies within another is dropped.
func (f *file) commit() error {
	f.spliceImports()
	if len(f.splices) == 0 {
		return nil
	}
	slices.SortStableFunc(f.splices, func(a, b splice) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(min(a.to-a.from, 1), min(b.to-b.from, 1)), cmp.Compare(b.to, a.to))
	})
	var text []byte
	done := 0
	for _, s := range f.splices {
		if s.from >= done {
			text, done = append(append(text, f.text[done:s.from]...), s.text...), s.to
		}
	}
	if err := f.parse(append(text, f.text[done:]...)); err != nil {
		return fmt.Errorf("rewriting gave code that does not parse, which is a fault in spr: %w", err)
	}
	return nil
}

// function returns the function of that name, or the method if there is a receiver.
func (f *file) function(receiver, name string) *ast.FuncDecl {
	for fn := range all[*ast.FuncDecl](f.syntax) {
		if fn.Name.Name == name && receiverOf(fn) == receiver && fn.Body != nil {
			return fn
		}
	}
	return nil
}

// all yields the nodes of one type, in the order of the source.
func all[N ast.Node](root ast.Node) iter.Seq[N] {
	return func(yield func(N) bool) {
		for node := range ast.Preorder(root) {
			if n, ok := node.(N); ok && !yield(n) {
				return
			}
		}
	}
}

// calls returns the calls of functions and methods with one of those names.
func calls(root ast.Node, names ...string) []*ast.CallExpr {
	return slices.DeleteFunc(slices.Collect(all[*ast.CallExpr](root)), func(call *ast.CallExpr) bool { return !slices.Contains(names, callee(call)) })
}

func callee(call *ast.CallExpr) string { return lastName(call.Fun) }

// lastName is the T of T, *T, &T{}, x.T and x.T[U].
func lastName(e ast.Expr) string {
	switch e := bare(e).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	default:
		return ""
	}
}

func bare(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return bare(e.X)
	case *ast.StarExpr:
		return bare(e.X)
	case *ast.UnaryExpr:
		return bare(e.X)
	case *ast.IndexExpr:
		return bare(e.X)
	case *ast.IndexListExpr:
		return bare(e.X)
	case *ast.CompositeLit:
		return bare(e.Type)
	default:
		return e
	}
}

// rootOf returns what x refers to in an expression such as x.a().b[0], or nil.
func rootOf(e ast.Expr) *object {
	switch e := bare(e).(type) {
	case *ast.Ident:
		return e.Obj
	case *ast.SelectorExpr:
		return rootOf(e.X)
	case *ast.CallExpr:
		return rootOf(e.Fun)
	default:
		return nil
	}
}

// references yields the identifiers that are not the right side of a selector.
func references(root ast.Node) iter.Seq[*ast.Ident] {
	return func(yield func(*ast.Ident) bool) {
		selected := map[*ast.Ident]bool{}
		for node := range ast.Preorder(root) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				selected[selector.Sel] = true
			} else if id, ok := node.(*ast.Ident); ok && !selected[id] && !yield(id) {
				return
			}
		}
	}
}

func receiverOf(fn *ast.FuncDecl) string {
	if fn.Recv == nil || len(fn.Recv.List) == 0 {
		return ""
	}
	return lastName(fn.Recv.List[0].Type)
}

// parameters returns the type of each parameter.
func parameters(fn *ast.FuncDecl) []ast.Expr {
	var types []ast.Expr
	for _, field := range fn.Type.Params.List {
		types = append(types, slices.Repeat([]ast.Expr{field.Type}, max(len(field.Names), 1))...)
	}
	return types
}

// literal is the value of a string literal, or empty.
func literal(e ast.Expr) string {
	if lit, ok := e.(*ast.BasicLit); ok {
		value, _ := strconv.Unquote(lit.Value)
		return value
	}
	return ""
}

// keyed returns the value for a key in the first composite literal that has it.
func keyed(root ast.Node, key string) ast.Expr {
	for pair := range all[*ast.KeyValueExpr](root) {
		if lastName(pair.Key) == key {
			return pair.Value
		}
	}
	return nil
}

func within(inner, outer ast.Node) bool {
	return outer.Pos() <= inner.Pos() && inner.End() <= outer.End()
}

func dirOf(f *file) string { return path.Dir(f.path()) }
