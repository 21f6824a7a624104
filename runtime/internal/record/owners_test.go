package record

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// owners has the folder that may assign to each part of a Record.
var owners = map[string]string{
	"Inventory": "objects", "Upgrade": "upgrade", "Rollout": "rollout", "Fences": "impact", "TakeOver": "upgrade/takeover", "Teardown": "teardown", "Status": "controller", "Migrated": "controller/migrated",
}

// By convention, a variable or field that holds a *Record has one of these names.
var recordNames = []string{"rec", "Record", "next"}

func TestOnlyItsOwnerChangesAPartOfTheRecord(t *testing.T) {
	changed := map[string]bool{}
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		folder := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(name)), "../")
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || folder == "record" {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			for _, target := range writtenBy(node) {
				part := partIn(target)
				changed[part] = true
				// Passing the inventory on is fine: its functions are in the package objects.
				_, passedOn := node.(*ast.UnaryExpr)
				if owner := owners[part]; part != "" && folder != owner && (part != "Inventory" || !passedOn && !strings.HasPrefix(folder, "objects/")) {
					t.Errorf("%s changes the part %s, which belongs to %s", files.Position(target.Pos()), part, owner)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for part := range owners {
		if !changed[part] {
			t.Errorf("nothing was seen to change the part %s, so this test no longer finds such changes", part)
		}
	}
}

// writtenBy returns what a statement assigns to, or takes the address of.
func writtenBy(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.AssignStmt:
		return node.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{node.X}
	case *ast.UnaryExpr:
		if node.Op == token.AND {
			return []ast.Expr{node.X}
		}
	}
	return nil
}

// partIn returns the part that an expression such as r.rec.Teardown.Stage is in, or "".
func partIn(expr ast.Expr) string {
	if _, literal := expr.(*ast.CompositeLit); literal {
		return ""
	}
	steps := strings.FieldsFunc(types.ExprString(expr), func(r rune) bool { return r == '.' || r == '[' })
	for i := 1; i < len(steps); i++ {
		if owners[steps[i]] != "" && slices.Contains(recordNames, steps[i-1]) {
			return steps[i]
		}
	}
	return ""
}
