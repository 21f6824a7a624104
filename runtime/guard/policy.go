package guard

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
)

// fence is the two objects of a fence. They spell out what the API server would
// default, so that they can be compared with the live ones.
type fence struct {
	name string
	// canary names the ConfigMap whose refusal proves the fence. Each scope has its
	// own, so that the fence for an earlier one cannot pass for it.
	canary  string
	policy  *admissionac.ValidatingAdmissionPolicyApplyConfiguration
	binding *admissionac.ValidatingAdmissionPolicyBindingApplyConfiguration
}

func fenceFor(owner string, scope Scope) fence {
	name, denied := FenceName(owner), deniedExpression(scope)
	canary := name + "-" + digest(denied)
	return fence{name, canary, fencePolicy(owner, scope, canary, denied), admissionac.ValidatingAdmissionPolicyBinding(name).WithSpec(
		admissionac.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(name).WithValidationActions(admissionv1.Deny))}
}

func fencePolicy(owner string, scope Scope, canary, denied string) *admissionac.ValidatingAdmissionPolicyApplyConfiguration {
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
