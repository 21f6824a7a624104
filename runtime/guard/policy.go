package guard

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
)

// fence is the policy and the binding. They include the API server's defaults, so that they can be compared with the live
// objects.
type fence struct {
	name string
	// canary names the ConfigMap whose refusal proves the fence. Each scope has its own, so that an older fence cannot pass
	// the test.
	canary  string
	policy  *admissionac.ValidatingAdmissionPolicyApplyConfiguration
	binding *admissionac.ValidatingAdmissionPolicyBindingApplyConfiguration
}

// fenceFor lists the CRDs that scope selects now in the policy, because a policy cannot read a CRD.
func (g *Guard) fenceFor(ctx context.Context, owner string, scope Scope) (fence, error) {
	var selected []definition
	if slices.ContainsFunc(scope.Kinds, Match.byCRD) {
		installed, err := g.installedCRDs(ctx)
		if err != nil {
			return fence{}, fmt.Errorf("listing the CRDs to fence: %w", err)
		}
		var failures []Failure
		selected, failures = g.selected(ctx, scope.Kinds, installed, scope.CRDs)
		if len(failures) > 0 {
			return fence{}, fmt.Errorf("reading the CRDs to fence: %w", failures[0])
		}
	}
	name, denied := FenceName(owner), deniedExpression(scope, selected)
	canary := name + "-" + digest(denied)
	return fence{name, canary, fencePolicy(owner, scope, selected, canary, denied), admissionac.ValidatingAdmissionPolicyBinding(name).WithSpec(
		admissionac.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(name).WithValidationActions(admissionv1.Deny))}, nil
}

func fencePolicy(owner string, scope Scope, selected []definition, canary, denied string) *admissionac.ValidatingAdmissionPolicyApplyConfiguration {
	create := func(group, resource string) *admissionac.NamedRuleWithOperationsApplyConfiguration {
		return admissionac.NamedRuleWithOperations().WithOperations(admissionv1.Create).
			WithAPIGroups(group).WithAPIVersions("*").WithResources(resource).WithScope(admissionv1.AllScopes)
	}
	rules := admissionac.MatchResources().WithResourceRules(create("", "configmaps").WithResourceNames(canary)).
		WithMatchPolicy(admissionv1.Equivalent).WithNamespaceSelector(metaac.LabelSelector()).WithObjectSelector(metaac.LabelSelector())
	for _, name := range slices.Sorted(slices.Values(scope.CRDs)) {
		crd := schema.ParseGroupResource(name)
		rules.WithResourceRules(create(crd.Group, crd.Resource))
	}
	for _, def := range selected {
		rules.WithResourceRules(create(def.resource.Group, def.resource.Resource))
	}
	for _, group := range groups(scope.Kinds) {
		rules.WithResourceRules(create(group, "*"))
	}
	return admissionac.ValidatingAdmissionPolicy(FenceName(owner)).WithSpec(admissionac.ValidatingAdmissionPolicySpec().
		WithFailurePolicy(admissionv1.Fail).
		WithMatchConstraints(rules).
		WithVariables(admissionac.Variable().WithName("labels").WithExpression(labelsExpression)).
		WithValidations(admissionac.Validation().
			WithExpression("!" + anyOf(equal("request.name", canary), denied)).
			WithReason(metav1.StatusReasonForbidden).
			WithMessage(fmt.Sprintf("the service %q is being removed, and takes no new resources", owner))))
}
