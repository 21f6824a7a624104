package migrate

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"
)

// wiring is what was read from the old main.go. An expression is nil if main.go does not set it.
type wiring struct {
	file *file
	// entry is the function that builds the manager.
	entry *ast.FuncDecl

	onboardingController, tenantController, configName ast.Expr
	platform, onboarding, controlPlane                 access
	workload                                           *access
	reconciler                                         ast.Expr
	// crds is the embedded folder with the provider's CRDs.
	crds symbol

	// The runtime supplies the values of these variables.
	providerName, environment, platformCluster, onboardingCluster, manager, signalContext *object
}

// access is how a cluster is requested. The rights are token, or permissions and roleRefs.
type access struct{ scheme, token, permissions, roleRefs, id, suffix, purpose ast.Expr }

func argument(root ast.Node, index int, names ...string) ast.Expr {
	for _, call := range calls(root, names...) {
		if index < len(call.Args) {
			return call.Args[index]
		}
	}
	return nil
}

func readWiring(m *module, rec reconciler) (*wiring, error) {
	w := &wiring{}
	for _, f := range slices.DeleteFunc(m.files(), (*file).isTest) {
		for fn := range all[*ast.FuncDecl](f.syntax) {
			if f.function("", "main") == nil || len(calls(fn, "NewManager")) == 0 || len(calls(f.syntax, "NewClusterAccessManager")) == 0 {
				continue
			}
			if w.file != nil && w.file != f {
				return nil, unrecognised("%s and %s both start a provider", w.file.path(), f.path())
			}
			w.file, w.entry = f, cmp.Or(w.entry, fn)
		}
	}
	if w.file == nil {
		return nil, unrecognised("no main.go requests its clusters and starts a manager as the template's does")
	}
	return w, cmp.Or(w.readNames(), w.readOnboarding(), w.readTenantAccess(), w.readCRDs(), w.readReconciler(rec))
}

func (w *wiring) missing(what string) error {
	return unrecognised("%s does not say %s as the template does", w.file.path(), what)
}

// unreadable returns the error for code that decides the name or namespace of a request and cannot be understood.
func (w *wiring) unreadable(n ast.Node, format string, args ...any) error {
	return unrecognised("%s: %s, so its live requests might not be found", w.file.at(n), fmt.Sprintf(format, args...))
}

func (w *wiring) readNames() error {
	root := w.file.syntax
	w.onboardingController, w.tenantController = argument(root, 1, "NewClusterAccessManager"), argument(root, 1, "NewClusterAccessReconciler")
	if w.onboardingController == nil || w.tenantController == nil {
		return w.missing("its controller names")
	}
	for _, name := range []string{"NewClusterAccessManager", "NewClusterAccessReconciler"} {
		for _, call := range calls(root, name) {
			if len(call.Args) < 2 || w.file.source(call.Args[1]) != w.file.source(argument(root, 1, name)) {
				return w.unreadable(call, "it has a second controller name")
			}
		}
	}
	w.platformCluster = rootOf(argument(root, 0, "NewClusterAccessReconciler"))

	// Since v1 of the upstream runtime, the controller has the same name as the config.
	w.configName = argument(root, 0, "NewPCReconciler", "ProviderName")
	if w.configName == nil && len(calls(root, "EmptyConfigProvider")) > 0 {
		w.configName = argument(root, 1, "SetupWithManager")
	}
	for _, definition := range w.flags() {
		switch definition.name {
		case "provider-name":
			w.providerName = definition.variable
		case "environment":
			w.environment = definition.variable
		}
	}
	return nil
}

func (w *wiring) readOnboarding() error {
	root := w.file.syntax
	for assignment := range all[*ast.AssignStmt](w.entry) {
		switch call, _ := assignment.Rhs[0].(*ast.CallExpr); {
		case call != nil && callee(call) == "NewManager" && len(call.Args) == 2:
			w.manager, w.onboardingCluster, w.onboarding.scheme = rootOf(assignment.Lhs[0]), rootOf(call.Args[0]), keyed(call, "Scheme")
		case call != nil && callee(call) == "SetupSignalHandler":
			w.signalContext = rootOf(assignment.Lhs[0])
		}
	}
	w.onboarding.scheme = cmp.Or(w.onboarding.scheme, argument(root, 3, "CreateAndWaitForCluster"))
	w.platform.scheme = argument(root, 0, "InitializeClient")
	if w.platform.scheme == nil || w.onboarding.scheme == nil {
		return w.missing("its schemes")
	}

	// The request for `run` is made directly, or through a function that completes its name.
	for call := range all[*ast.CallExpr](w.entry) {
		names := func(name string) bool {
			return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return literal(arg) == name })
		}
		helper := w.file.function("", callee(call))
		if callee(call) == "CreateAndWaitForCluster" && names("onboarding-run") {
			w.onboarding.permissions = call.Args[len(call.Args)-1]
		} else if helper != nil && (names("onboarding-run") || names("run") && strings.Contains(w.file.source(helper), `"onboarding-`)) {
			if i := slices.IndexFunc(parameters(helper), func(t ast.Expr) bool { return strings.HasSuffix(w.file.source(t), ".PermissionsRequest") }); i >= 0 && i < len(call.Args) {
				w.onboarding.permissions = call.Args[i]
			} else {
				w.onboarding.permissions = argument(helper, 4, "CreateAndWaitForCluster")
			}
		}
	}
	if w.onboarding.permissions == nil {
		return w.unreadable(w.entry, `it makes no request called "onboarding-run"`)
	}
	return nil
}

func (w *wiring) readTenantAccess() error {
	root := w.file.syntax
	if w.file.symbolOf(calls(root, "NewClusterAccessReconciler")[0].Fun).pkg != accessPkg+"/advanced" {
		simple := func(role string) *access {
			return &access{scheme: argument(root, 0, "With"+role+"Scheme"), permissions: argument(root, 0, "With"+role+"Permissions"), roleRefs: argument(root, 0, "With"+role+"RoleRefs")}
		}
		w.controlPlane = *simple("MCP")
		if len(calls(root, "SkipWorkloadCluster")) == 0 {
			w.workload = simple("Workload")
		}
		return nil
	}

	if labels := argument(root, 0, "WithManagedLabels"); labels != nil && len(calls(root, "DefaultManagedLabelGenerator")) == 0 {
		return w.unreadable(labels, "it labels its requests in its own way")
	}
	var controlPlane *access
	for _, chain := range calls(root, "Build") {
		starts := calls(chain, "ExistingClusterRequest", "NewClusterRequest", "ExistingCluster")
		if len(starts) != 1 || len(starts[0].Args) != 3 {
			continue
		}
		start, target := starts[0], &controlPlane
		if callee(start) == "NewClusterRequest" {
			target = &w.workload
		}
		switch {
		case *target != nil || callee(start) == "ExistingCluster":
			return w.unreadable(start, "it requests a cluster beyond the ControlPlane and one workload cluster")
		case lastName(cmp.Or[ast.Expr](argument(chain, 0, "WithNamespaceGenerator"), &ast.Ident{})) != "DefaultNamespaceGeneratorForMCP":
			return w.unreadable(start, "its requests are not in the tenant's namespace")
		}
		*target = &access{scheme: argument(chain, 0, "WithScheme"), token: argument(chain, 0, "WithTokenAccess"), id: start.Args[0], suffix: start.Args[1], purpose: keyed(start, "Purpose")}
	}
	if controlPlane == nil {
		return w.missing("how it requests the ControlPlane")
	}
	w.controlPlane = *controlPlane
	return nil
}

func (w *wiring) readCRDs() error {
	if source := argument(w.file.syntax, 1, "NewCRDManager"); source != nil {
		w.crds.pkg = w.file.symbolOf(source).pkg
	}
	if p := w.file.pkg.project.packages[w.crds.pkg]; p != nil {
		for _, f := range p.sources() {
			for spec := range all[*ast.ValueSpec](f.syntax) {
				if spec.Type != nil && f.symbolOf(spec.Type) == (symbol{"embed", "FS"}) && spec.Names[0].IsExported() {
					w.crds.name = spec.Names[0].Name
					return nil
				}
			}
		}
	}
	return w.missing("which exported embed.FS has its CRDs")
}

func (w *wiring) readReconciler(r reconciler) error {
	w.reconciler = argument(w.entry, 0, "Reconciler", "WithServiceProviderReconciler", "WithDomainServiceReconciler")
	for pointer := range all[*ast.UnaryExpr](w.entry) {
		if w.reconciler == nil && w.file.symbolOf(pointer) == (symbol{r.pkg.path, r.name}) {
			w.reconciler = pointer
		}
	}
	if w.reconciler == nil {
		return w.missing("how it builds its reconciler")
	}
	return nil
}

// flagDefinition is a statement that defines a flag.
type flagDefinition struct {
	name, pkg string
	variable  *object
	stmt      ast.Stmt
}

func (w *wiring) flags() []flagDefinition {
	var found []flagDefinition
	for _, stmt := range w.entry.Body.List {
		var call *ast.CallExpr
		var variable ast.Expr
		switch stmt := stmt.(type) {
		case *ast.ExprStmt: // flag.StringVar(&v, "name", ...)
			call, _ = stmt.X.(*ast.CallExpr)
			if call != nil && len(call.Args) > 0 {
				variable = call.Args[0]
			}
		case *ast.AssignStmt: // v := flag.String("name", ...)
			call, _ = stmt.Rhs[0].(*ast.CallExpr)
			variable = stmt.Lhs[0]
		}
		if call == nil || len(call.Args) < 3 {
			continue
		}
		if pkg := w.file.symbolOf(call.Fun).pkg; pkg == "flag" || pkg == "github.com/spf13/pflag" {
			found = append(found, flagDefinition{cmp.Or(literal(call.Args[0]), literal(call.Args[1])), pkg, rootOf(variable), stmt})
		}
	}
	return found
}
