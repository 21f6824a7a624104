package migrate

import (
	"go/ast"
	"slices"
	"strings"

	"github.com/spr/spr/runtime/guard"
)

// mainData is what templates/migration/main.go.tmpl sees. Its strings are Go code.
type mainData struct {
	// These are names in the file.
	Compat, Guard, Shim, Context, Definition, Env string

	Service, Config, CRDs                              string
	Guarded                                            []guard.Match
	OnboardingController, TenantController, ConfigName string
	Platform, Onboarding, ControlPlane, Workload       *accessData
	// Flags is the name of the flag package, if the provider has flags of its own.
	Flags  string
	PFlags bool

	// Setup are the statements before the definition. Build are those before the reconciler is constructed.
	Setup, Build []string
	Ctx          string
	Reconciler   string
	Single       bool
}

type accessData struct{ Scheme, Token, ID, Suffix, Purpose string }

// templateFlags are the template's own flags, which the runtime either defines or does not need.
var templateFlags = strings.Fields(`environment provider-name metrics-bind-address health-probe-bind-address leader-elect metrics-secure
	webhook-cert-path webhook-cert-name webhook-cert-key metrics-cert-path metrics-cert-name metrics-cert-key enable-http2`)

// mainWriter builds the new main function out of parts of the old.
type mainWriter struct {
	*migration
	*wiring
	// setup runs before the flags are parsed, and build after.
	setup, build *slice
	carried      []ast.Node
	unfilled     []string
	err          error
}

// rewriteMain replaces the main function, and removes what only the old one used.
// It returns the fields of the reconciler that are no longer filled in.
func (g *migration) rewriteMain(w *wiring) (unfilled []string, err error) {
	m := &mainWriter{migration: g, wiring: w, setup: &slice{wiring: w, given: []*object{w.providerName}}, build: &slice{wiring: w}}
	if g.copied != nil {
		m.setup.copied, m.build.copied = g.copied.path, g.copied.path
	}
	data := m.data()
	if m.err != nil {
		return nil, m.err
	}
	code, err := render("main.go.tmpl", data)
	if err != nil {
		return nil, err
	}

	f, old := w.file, *w.file
	main := f.function("", "main")
	f.remove(main, main.Doc)
	f.insert(f.syntax.FileEnd, "\n"+string(code))
	if err := f.commit(); err != nil {
		return nil, err
	}
	roots := []string{"main", "init", "_"}
	for _, sibling := range f.pkg.files {
		if sibling != f {
			roots = append(roots, sibling.globals(sibling.syntax)...)
		}
	}
	unused := unreachable([]*file{f}, roots)
	dropped := []string{"main"}
	for _, d := range unused {
		dropped = append(dropped, d.names...)
	}
	m.listDropped(&old, dropped)
	removeDeclarations(unused)
	return m.unfilled, f.commit()
}

func (m *mainWriter) data() mainData {
	f, r := m.file, m.migration.reconciler
	qualified := func(s symbol) string { return f.qualifier(s.pkg) + "." + s.name }
	d := mainData{
		Compat: f.qualifier(compatPkg), Guard: f.qualifier(guardPkg), Shim: f.qualifier(m.shim()), Context: f.qualifier("context"),
		Definition: f.freeName("definition"), Env: f.freeName("env"),
		Service: qualified(r.service), Config: qualified(r.config), CRDs: qualified(m.crds), Guarded: m.guarded, Single: r.single,
		OnboardingController: m.fixed(m.onboardingController), TenantController: m.fixed(m.tenantController), ConfigName: m.fixed(m.configName),
		Platform: m.access(&m.platform), Onboarding: m.access(&m.onboarding), ControlPlane: m.access(&m.controlPlane), Workload: m.access(m.workload),
	}

	m.build.given = []*object{m.providerName, m.environment, m.platformCluster, m.onboardingCluster, m.manager, m.signalContext}
	var own []flagDefinition
	for _, definition := range m.flags() {
		switch {
		case m.setup.needs(definition.variable) && definition.variable != m.providerName:
			m.err = m.unreadable(definition.stmt, "a name or a right depends on the flag --%s", definition.name)
		case !slices.Contains(templateFlags, definition.name):
			own = append(own, definition)
			m.build.given = append(m.build.given, definition.variable)
		}
	}
	d.Reconciler = m.construction()
	for _, definition := range own {
		if !m.build.needs(definition.variable) {
			m.drop(f.at(definition.stmt), "the flag --%s does not reach the reconciler, and is gone", definition.name)
			continue
		}
		d.Flags, d.PFlags = f.qualifier(definition.pkg), definition.pkg != "flag"
		m.check(m.setup.takeStatement(slices.Index(m.entry.Body.List, definition.stmt)))
		m.setup.needed = append(m.setup.needed, definition.variable)
	}

	if m.setup.needs(m.providerName) {
		d.Setup = []string{m.providerName.Name + " := " + d.Compat + ".ProviderName // the value of --provider-name"}
	}
	d.Setup, d.Ctx = append(d.Setup, m.setup.code()...), "_"
	if m.build.needs(m.signalContext) {
		d.Ctx = m.signalContext.Name
	}
	for _, supplied := range []struct {
		variable *object
		value    string
	}{
		{m.providerName, "ProviderName"}, {m.environment, "Environment"},
		{m.platformCluster, "Platform"}, {m.onboardingCluster, "Onboarding"}, {m.manager, "Onboarding.Cluster()"},
	} {
		if m.build.needs(supplied.variable) {
			d.Build = append(d.Build, supplied.variable.Name+" := "+d.Env+"."+supplied.value)
		}
	}
	d.Build = append(d.Build, m.build.code()...)
	return d
}

func (m *mainWriter) check(bad *ast.Ident) {
	if bad != nil && m.err == nil {
		m.err = unrecognised("%s: the value of %s cannot be followed; give it in the function %s, from nothing of the old runtime", m.file.at(bad), bad.Name, m.entry.Name.Name)
	}
}

// fixed returns the code for an expression whose value is known before the provider starts.
func (m *mainWriter) fixed(e ast.Expr) string {
	if e == nil {
		return ""
	}
	m.check(m.setup.take(e))
	m.carried = append(m.carried, e)
	return m.file.source(e)
}

func (m *mainWriter) access(a *access) *accessData {
	if a == nil {
		return nil
	}
	token, rights := m.fixed(a.token), ""
	if a.permissions != nil {
		rights += "\nPermissions: " + m.fixed(a.permissions) + ",\n"
	}
	if a.roleRefs != nil {
		rights = strings.TrimSuffix(rights, "\n") + "\nRoleRefs: " + m.fixed(a.roleRefs) + ",\n"
	}
	if rights != "" {
		token = "&" + m.file.qualifier(openmcpPkg) + ".TokenConfig{" + rights + "}"
	}
	return &accessData{m.fixed(a.scheme), token, m.fixed(a.id), m.fixed(a.suffix), m.fixed(a.purpose)}
}

// construction returns the expression that builds the reconciler, without the fields that were set to parts of the old runtime.
func (m *mainWriter) construction() string {
	e, f := m.wiring.reconciler, m.file
	var lit *ast.CompositeLit
	if pointer, ok := e.(*ast.UnaryExpr); ok {
		lit, _ = pointer.X.(*ast.CompositeLit)
	}
	if lit == nil || !m.build.isPlumbing(lit) {
		m.check(m.build.take(e))
		m.carried = append(m.carried, e)
		return f.source(e)
	}
	code := "&" + f.source(lit.Type) + "{\n"
	m.carried = append(m.carried, lit.Type)
	for _, element := range lit.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && m.build.isPlumbing(pair.Value) {
			m.unfilled = append(m.unfilled, lastName(pair.Key))
			m.drop(f.at(pair), "the reconciler's field %s was part of the old runtime, and is no longer set", lastName(pair.Key))
			continue
		}
		m.check(m.build.take(element))
		m.carried = append(m.carried, element)
		code += f.source(element) + ",\n"
	}
	return code + "}"
}
