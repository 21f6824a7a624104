package guard

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FenceName is the name of the ValidatingAdmissionPolicy, and of its binding,
// that make up the fence of owner.
func FenceName(owner string) string { return "spr-fence-" + digest(owner) }

func digest(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }

// RaiseFence makes the cluster refuse the creation of whatever would block in
// scope. owner is any text that tells this service from the others in the
// cluster, and is shown to those who are refused.
//
// An API server takes a moment to enforce a new policy, so RaiseFence tries the
// fence and reports whether it held; call it again until it does. That proves one
// API server, so give any others a moment too, and then Check. Record that a
// fence may be up before the first call: nothing but LiftFence removes it.
func (g *Guard) RaiseFence(ctx context.Context, owner string, scope Scope) (proved bool, err error) {
	if err := scope.Validate(); err != nil {
		return false, err
	}
	name, denied := FenceName(owner), deniedExpression(scope)
	// A canary of its own keeps the fence for an earlier scope from passing for this one.
	canary := name + "-" + digest(denied)
	// The policy must exist as well as refuse: a lifted fence goes on refusing for a moment.
	if up, err := g.hasFence(ctx, name, canary); err != nil {
		return false, fmt.Errorf("reading the fence: %w", err)
	} else if up {
		return g.tryFence(ctx, name, canary)
	}

	options := metav1.ApplyOptions{FieldManager: "spr-guard", Force: true}
	if _, err := g.admission.ValidatingAdmissionPolicies().Apply(ctx, fencePolicy(owner, scope, canary, denied), options); err != nil {
		return false, fmt.Errorf("raising the fence: %w", err)
	}
	binding := admissionac.ValidatingAdmissionPolicyBinding(name).WithSpec(
		admissionac.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(name).WithValidationActions(admissionv1.Deny))
	if _, err := g.admission.ValidatingAdmissionPolicyBindings().Apply(ctx, binding, options); err != nil {
		return false, fmt.Errorf("raising the fence: %w", err)
	}
	return false, nil
}

func (g *Guard) hasFence(ctx context.Context, name, canary string) (bool, error) {
	if _, err := g.admission.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{}); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	policy, err := g.admission.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return slices.ContainsFunc(policy.Spec.Validations, func(v admissionv1.Validation) bool { return strings.Contains(v.Expression, canary) }), nil
}

// tryFence makes a dry run with a ConfigMap, because an empty object of a guarded
// kind would fail schema validation before it reached admission.
func (g *Guard) tryFence(ctx context.Context, name, canary string) (bool, error) {
	_, err := g.core.ConfigMaps(metav1.NamespaceDefault).Create(ctx,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: canary}},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return false, nil
	case strings.Contains(err.Error(), "'"+name+"'"): // A denial names its policy in the message alone.
		return true, nil
	default:
		return false, fmt.Errorf("trying the fence: %w", err)
	}
}

// LiftFence removes the fence of owner, if there is one.
func (g *Guard) LiftFence(ctx context.Context, owner string) error {
	name := FenceName(owner)
	err := client.IgnoreNotFound(g.admission.ValidatingAdmissionPolicyBindings().Delete(ctx, name, metav1.DeleteOptions{}))
	if err == nil {
		err = client.IgnoreNotFound(g.admission.ValidatingAdmissionPolicies().Delete(ctx, name, metav1.DeleteOptions{}))
	}
	if err != nil {
		return fmt.Errorf("lifting the fence: %w", err)
	}
	return nil
}

func fencePolicy(owner string, scope Scope, canary, denied string) *admissionac.ValidatingAdmissionPolicyApplyConfiguration {
	create := func(group, resource string) *admissionac.NamedRuleWithOperationsApplyConfiguration {
		return admissionac.NamedRuleWithOperations().WithOperations(admissionv1.Create).
			WithAPIGroups(group).WithAPIVersions("*").WithResources(resource)
	}
	rules := admissionac.MatchResources().WithResourceRules(create("", "configmaps").WithResourceNames(canary))
	for _, name := range scope.CRDs {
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
