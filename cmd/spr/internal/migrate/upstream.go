package migrate

import (
	"go/ast"
	"slices"
	"strconv"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/project"
)

const (
	runtimeModule  = "github.com/openmcp-project/opencontrolplane-runtime"
	operatorModule = "github.com/openmcp-project/openmcp-operator"

	serviceProviderPkg = runtimeModule + "/pkg/serviceprovider"
	clustersAPIPkg     = operatorModule + "/api/clusters/v1alpha1"
	commonPkg          = operatorModule + "/api/common"
	constantsPkg       = operatorModule + "/api/constants"
	accessPkg          = operatorModule + "/lib/clusteraccess"

	apiPkg     = project.Runtime + "/runtime/api"
	guardPkg   = project.Runtime + "/runtime/guard"
	compatPkg  = project.Runtime + "/runtime/compat"
	openmcpPkg = compatPkg + "/openmcp"
)

func under(importPath, prefix string) bool { return strings.HasPrefix(importPath+"/", prefix+"/") }

func isUpstream(importPath string) bool {
	return under(importPath, runtimeModule) || under(importPath, operatorModule)
}

// shim is the generated package that names the runtime's generic types for controller-utils.
func (m *module) shim() string { return m.path + "/internal/sprcompat" }

// constants are replaced with their values.
var constants = map[symbol]string{
	{serviceProviderPkg, "ServiceProviderConditionReady"}: "Ready",
	{clustersAPIPkg, "PURPOSE_WORKLOAD"}:                  "workload",
	{clustersAPIPkg, "SecretKeyKubeconfig"}:               "kubeconfig",
	{constantsPkg, "OpenMCPGroupName"}:                    "openmcp.cloud",
	{constantsPkg, "ClusterLabel"}:                        "openmcp.cloud/cluster",
	{constantsPkg, "ManagedByLabel"}:                      "openmcp.cloud/managed-by",
	{constantsPkg, "ManagedPurposeLabel"}:                 "openmcp.cloud/managed-purpose",
	{constantsPkg, "OnboardingNameLabel"}:                 "openmcp.cloud/onboarding-name",
	{constantsPkg, "OnboardingNamespaceLabel"}:            "openmcp.cloud/onboarding-namespace",
	{constantsPkg, "OperationAnnotation"}:                 "openmcp.cloud/operation",
	{constantsPkg, "OperationAnnotationValueIgnore"}:      "ignore",
	{constantsPkg, "OperationAnnotationValueReconcile"}:   "reconcile",
	{constantsPkg, "EnvVariablePodName"}:                  "POD_NAME",
	{constantsPkg, "EnvVariablePodNamespace"}:             "POD_NAMESPACE",
}

// successors maps each upstream symbol to the package that now provides it under the same name.
func (m *module) successors() map[symbol]string {
	const phases = " StatusPhaseReady StatusPhaseProgressing StatusPhaseTerminating"
	found := map[symbol]string{}
	for _, move := range []struct{ from, to, names string }{
		{serviceProviderPkg, compatPkg, "API SecretWatcher ConfigMapWatcher StatusReady StatusProgressing StatusTerminating StatusTerminatingWithReason"},
		{serviceProviderPkg, m.shim(), "ClusterContext Reconciler"},
		{serviceProviderPkg + "/clusteraccess", m.shim(), "ClusterContext"},
		{serviceProviderPkg, openmcpPkg, phases},
		{commonPkg, openmcpPkg, "Status RoleRef" + phases},
		{clustersAPIPkg, openmcpPkg, "TokenConfig PermissionsRequest AccessRequest AddToScheme"},
		{operatorModule + "/lib/utils", openmcpPkg, "StableMCPNamespace"},
		{accessPkg, openmcpPkg, "StableRequestNameFromLocalName"},
	} {
		for name := range strings.FieldsSeq(move.names) {
			found[symbol{move.from, name}] = move.to
		}
	}
	return found
}

// replaceUpstream rewrites the uses of the two upstream modules that have a successor.
func replaceUpstream(m *module) error {
	successors := m.successors()
	files := slices.DeleteFunc(m.files(), (*file).isEndToEnd)

	// If other types of a package are still used, the package must still register its types, and a scheme cannot have
	// two types for one kind.
	needed := map[string]bool{}
	for _, f := range files {
		for _, u := range f.uses(f.syntax) {
			needed[u.pkg] = needed[u.pkg] || successors[u.symbol] == "" && constants[u.symbol] == "" && u.name != "AddToScheme"
		}
	}
	if needed[clustersAPIPkg] {
		delete(successors, symbol{clustersAPIPkg, "AccessRequest"})
		delete(successors, symbol{clustersAPIPkg, "AddToScheme"})
	}

	for _, f := range files {
		for _, u := range f.uses(f.syntax) {
			switch {
			case constants[u.symbol] != "":
				f.replace(u.node, strconv.Quote(constants[u.symbol]))
			case successors[u.symbol] != "":
				f.replace(u.node.X, f.qualifier(successors[u.symbol]))
			case isUpstream(u.pkg) && u.name == "AddToScheme" && !needed[u.pkg]:
				for stmt := range all[*ast.ExprStmt](f.syntax) {
					if within(u.node, stmt) && len(f.uses(stmt)) <= 2 { // The function itself, and Must.
						f.remove(stmt, nil)
					}
				}
			}
		}
	}
	return m.commit()
}

// listUpstream names what still needs the upstream modules. It runs on the finished files.
func listUpstream(m *module, plan *Plan) {
	for _, f := range slices.DeleteFunc(m.files(), (*file).isEndToEnd) {
		for _, spec := range f.syntax.Imports {
			if importPath := literal(spec.Path); isUpstream(importPath) && !slices.Contains(f.usedImports(), importPath) {
				plan.Remaining = append(plan.Remaining, Note{f.at(spec), "the import of " + importPath})
			}
		}
		for _, u := range f.uses(f.syntax) {
			if isUpstream(u.pkg) {
				plan.Remaining = append(plan.Remaining, Note{f.at(u.node), f.source(u.node) + ", from " + u.pkg})
			}
		}
	}
}
