package migrate

import (
	"go/ast"
	"slices"
	"strings"
)

// understood are the functions and methods that any version of the template's main.go calls. Either the runtime does
// their work, or the migration has read their arguments.
var understood = strings.Fields(`append len make Info Error Errorf Exit Getenv ToLower Background
	StringVar BoolVar InitFlags Parse GetLogger SetLogger Logr NewServer
	NewManager SetupSignalHandler Start AddHealthzCheck AddReadyzCheck SetupWithManager
	GetConfigOrDie WithRESTConfig InitializeClient Client Cluster RESTConfig Get ObjectKeyFromObject
	NewClusterAccessManager WithLogger WithInterval WithTimeout CreateAndWaitForCluster StableRequestNameFromLocalName
	NewCRDManager AddCRDLabelToClusterMapping CreateOrUpdateCRDs RegisterGVKsAtServiceProvider
	NewClusterAccessReconciler WithRetryInterval SkipWorkloadCluster WithMCPScheme WithMCPPermissions WithMCPRoleRefs
	WithWorkloadScheme WithWorkloadPermissions WithWorkloadRoleRefs
	ExistingClusterRequest NewClusterRequest StaticClusterRequestSpecGenerator StableMCPNamespace WithNamespaceGenerator
	WithTokenAccess WithScheme Build Register WithManagedLabels DefaultManagedLabelGenerator
	NewLocalAccessReconciler NewLocalAdvancedClusterAccessReconciler MustPatchClusterClient
	NewSPReconciler NewPCReconciler WithPlatformCluster WithOnboardingCluster WithServiceProviderReconciler
	WithDomainServiceReconciler WithClusterAccessReconciler WithWorkloadCluster WithUpdateChannel
	NewAPIReconcilerBuilder NewConfigReconcilerBuilder EmptyObjectProvider EmptyConfigProvider PlatformCluster OnboardingCluster
	WorkloadCluster Reconciler ClusterAccessReconciler AdvancedClusterAccessReconciler ProviderName UpdateChannel MustBuild`)

var managerOptions = strings.Fields("Scheme Metrics WebhookServer HealthProbeBindAddress LeaderElection LeaderElectionID LeaderElectionReleaseOnCancel")

// listDropped lists the code in the removed functions of the old main.go that was neither carried over nor part of the
// template.
func (m *mainWriter) listDropped(old *file, dropped []string) {
	carried := m.carried
	for _, stmt := range slices.Concat(m.setup.statements, m.build.statements) {
		carried = append(carried, stmt)
	}
	r := m.migration.reconciler
	known := []string{r.service.pkg, r.config.pkg, m.crds.pkg, m.setup.copied}
	oldWiring := wiring{file: old, entry: m.entry}
	for _, definition := range oldWiring.flags() {
		carried = append(carried, definition.stmt)
		if definition.name == "metrics-secure" {
			m.drop(old.at(definition.stmt), "metrics have no authentication now, and the flags for certificates, HTTP/2 and logging, --verbosity aside, are gone")
		}
	}

	for fn := range all[*ast.FuncDecl](old.syntax) {
		if !slices.Contains(dropped, fn.Name.Name) && !slices.Contains(dropped, receiverOf(fn)) {
			continue
		}
		ast.Inspect(fn, func(n ast.Node) bool {
			if slices.Contains(carried, n) {
				return false
			}
			switch n := n.(type) {
			case *ast.SelectorExpr:
				if s := old.symbolOf(n); m.packages[s.pkg] != nil && !slices.Contains(known, s.pkg) {
					m.drop(old.at(n), "%s is no longer used here", old.source(n))
				}
			case *ast.CallExpr:
				m.judgeCall(old, n)
			}
			return true
		})
	}
}

func (m *mainWriter) judgeCall(old *file, call *ast.CallExpr) {
	name, pkg := callee(call), old.symbolOf(call.Fun).pkg
	switch {
	case name == "NewManager":
		for options := range all[*ast.CompositeLit](call) {
			for _, element := range options.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && !slices.Contains(managerOptions, lastName(pair.Key)) {
					m.drop(old.at(pair), "the manager's option %s is gone", lastName(pair.Key))
				}
			}
			break
		}
	case name == "Add" && len(call.Args) == 1 && rootOf(call.Args[0]) == m.platformCluster:
	case name == "New" && strings.HasSuffix(pkg, "/pkg/clusters"):
	case strings.HasSuffix(name, "SecretNamespace") || strings.HasSuffix(name, "ConfigMapNamespace"):
		if len(call.Args) == 1 && lastName(call.Args[0]) != "podNamespace" {
			m.drop(old.at(call.Args[0]), "Secrets and ConfigMaps are watched in the provider's own namespace only")
		}
	case name == "" || slices.Contains(understood, name) || m.packages[pkg] != nil:
	case old.function("", name) != nil && pkg == "": // Its body is checked separately, or is kept.
	default:
		m.drop(old.at(&ast.Ident{NamePos: call.Lparen}), "the call of %s is gone", name)
	}
}
