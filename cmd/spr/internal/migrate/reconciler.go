package migrate

import (
	"go/ast"
	"slices"
)

// reconciler is the author's type with the methods CreateOrUpdate and Delete.
type reconciler struct {
	pkg             *pkg
	name            string
	service, config symbol
	// single is set if the methods take one cluster, as in the template's first version.
	single bool
}

func findReconciler(m *module) (reconciler, error) {
	var found []reconciler
	for _, f := range slices.DeleteFunc(m.files(), (*file).isTest) {
		for fn := range all[*ast.FuncDecl](f.syntax) {
			params := parameters(fn)
			if _, deletes := f.pkg.function(receiverOf(fn), "Delete"); fn.Name.Name != "CreateOrUpdate" || fn.Recv == nil || len(params) != 4 || deletes == nil {
				continue
			}
			r := reconciler{f.pkg, receiverOf(fn), f.symbolOf(params[1]), f.symbolOf(params[2]), lastName(params[3]) == "Cluster"}
			if r.service.pkg == "" || r.config.pkg == "" || !r.single && lastName(params[3]) != "ClusterContext" {
				continue
			}
			if m.packages[r.service.pkg] == nil || m.packages[r.config.pkg] == nil {
				return r, unrecognised("%s: its API types are in another module", f.at(fn))
			}
			found = append(found, r)
			if len(found) > 1 {
				return r, unrecognised("%s: this is a second reconciler, and a provider has one kind of service", f.at(fn))
			}
		}
	}
	if len(found) == 0 {
		return reconciler{}, unrecognised("no type has the template's methods CreateOrUpdate and Delete")
	}
	return found[0], nil
}

// detachReconciler removes the reconciler's setup method, and the fields that main no longer sets and nothing else reads.
func detachReconciler(r reconciler, plan *Plan, unfilled []string) error {
	if f, fn := r.pkg.function(r.name, "SetupWithManager"); f != nil && r.single {
		plan.drop(f.at(fn), "the runtime replaces SetupWithManager, with any watch that you added to it; it reads only the ProviderConfig that has the provider's name")
		f.remove(fn, fn.Doc)
		if err := f.commit(); err != nil {
			return err
		}
	}
	f, structure := r.pkg.structure(r.name)
	if f == nil {
		return nil
	}
	for _, field := range structure.Fields.List {
		if len(field.Names) != 1 || !slices.Contains(unfilled, field.Names[0].Name) {
			continue
		}
		mentions := 0
		for _, sibling := range r.pkg.files {
			for id := range all[*ast.Ident](sibling.syntax) {
				if id.Name == field.Names[0].Name {
					mentions++
				}
			}
		}
		if mentions == 1 {
			f.remove(field, field.Doc)
		}
	}
	return f.commit()
}
