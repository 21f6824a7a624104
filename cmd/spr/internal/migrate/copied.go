package migrate

import (
	"go/ast"
	"slices"
)

// findCopiedRuntime returns the package with the template's reconciler, for the template versions that copied it into
// each provider. For other versions it returns nil.
func findCopiedRuntime(m *module) *pkg {
	for _, f := range m.files() {
		if !f.isTest() && f.syntax.Scope.Lookup("SPReconciler") != nil {
			return f.pkg
		}
	}
	return nil
}

// trimCopiedRuntime keeps what the provider's own code uses, such as status helpers that
// its author has changed, and removes the rest.
func trimCopiedRuntime(m *module, copied *pkg, plan *Plan) error {
	if copied == nil {
		return nil
	}
	if f, structure := copied.structure("ClusterContext"); f != nil {
		for _, field := range structure.Fields.List {
			for _, id := range field.Names {
				if !slices.Contains([]string{"MCPCluster", "MCPAccessSecretKey", "WorkloadCluster", "WorkloadAccessSecretKey"}, id.Name) {
					plan.drop(f.at(id), "ClusterContext no longer has the field %s", id.Name)
				}
			}
		}
		f.replace(structure, "= "+f.qualifier(m.shim())+".ClusterContext")
	}
	var roots []string
	for _, f := range m.files() {
		for _, u := range f.uses(f.syntax) {
			if u.pkg == copied.path && f.pkg != copied {
				roots = append(roots, u.name)
			}
		}
	}

	unused := unreachable(copied.sources(), roots)
	var gone []string
	for _, d := range unused {
		gone = append(gone, d.names...)
		if fn, ok := d.node.(*ast.FuncDecl); ok && fn.Name.Name == "Reconcile" {
			plan.drop(d.file.at(fn), "the runtime replaces the copied %s, with any change that you made to it", receiverOf(fn))
		}
	}
	removeDeclarations(unused)
	if err := m.commit(); err != nil {
		return err
	}
	for _, f := range copied.sources() {
		f.removed = len(f.declarations()) == 0
	}
	removeTestsOf(copied, plan, gone)
	return nil
}

// removeTestsOf removes the copied runtime's tests that depend on removed code, including other removed tests.
func removeTestsOf(copied *pkg, plan *Plan, gone []string) {
	for _, f := range copied.files {
		if !f.isTest() || f.removed {
			continue
		}
		for id := range all[*ast.Ident](f.syntax) {
			if id.Obj != nil || id.Name == "_" || !slices.Contains(gone, id.Name) {
				continue
			}
			f.removed = true
			plan.drop(f.at(id), "this file tests %s, and is removed with it", id.Name)
			for _, d := range f.declarations() {
				gone = append(gone, d.names...)
			}
			removeTestsOf(copied, plan, gone)
			return
		}
	}
}
