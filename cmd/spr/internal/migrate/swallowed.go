package migrate

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// warnOfSwallowedErrors finds where Delete can return an empty result and no error,
// which means "removed", without having removed anything.
func warnOfSwallowedErrors(rec reconciler, plan *Plan) {
	f, fn := rec.pkg.function(rec.name, "Delete")
	warn := func(n ast.Node, how string) { plan.Swallowed = append(plan.Swallowed, Note{f.at(n), how}) }
	if !slices.ContainsFunc(slices.Collect(all[*ast.CallExpr](fn.Body)), func(call *ast.CallExpr) bool { return !reportsOnly(call) }) {
		warn(fn, "it deletes nothing")
	}
	ast.PreorderStack(fn.Body, nil, func(n ast.Node, stack []ast.Node) bool {
		ret, ok := n.(*ast.ReturnStmt)
		if !ok || len(ret.Results) != 2 {
			_, closure := n.(*ast.FuncLit)
			return !closure
		}
		if result, ok := ret.Results[0].(*ast.CompositeLit); !ok || len(result.Elts) > 0 {
			return false
		}
		if filter := errorFilter(f.pkg, ret.Results[1], true); filter != "" {
			warn(ret, filter+" may turn an error into nil")
		} else if lastName(ret.Results[1]) == "nil" && afterFailure(stack) {
			warn(ret, "it returns nil after a failure")
		}
		return false
	})
}

func reportsOnly(call *ast.CallExpr) bool {
	return strings.HasPrefix(callee(call), "Status") || slices.Contains([]string{"FromContext", "Info"}, callee(call))
}

// errorFilter names the function through which e ignores errors, if any. Ignoring NotFound does not count.
func errorFilter(p *pkg, e ast.Expr, follow bool) string {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return ""
	}
	if name := callee(call); strings.HasPrefix(name, "Ignore") && name != "IgnoreNotFound" {
		return name
	}
	if _, helper := p.function("", callee(call)); helper != nil && follow {
		for ret := range all[*ast.ReturnStmt](helper) {
			if len(ret.Results) == 1 && errorFilter(p, ret.Results[0], false) != "" {
				return callee(call)
			}
		}
	}
	return ""
}

// afterFailure reports whether the innermost block around a statement handles an
// error other than "not found", or reports a problem in status.
func afterFailure(stack []ast.Node) bool {
	if len(stack) < 2 {
		return false
	}
	branch, ok := stack[len(stack)-2].(*ast.IfStmt)
	if !ok || stack[len(stack)-1] != branch.Body || len(calls(branch.Cond, "IsNotFound", "IsNoMatchError")) > 0 {
		return false
	}
	for comparison := range all[*ast.BinaryExpr](branch.Cond) {
		if comparison.Op == token.NEQ && lastName(comparison.Y) == "nil" && strings.HasSuffix(strings.ToLower(lastName(comparison.X)), "err") {
			return true
		}
	}
	return len(calls(branch.Body, "StatusProgressing", "StatusFailed")) > 0
}
