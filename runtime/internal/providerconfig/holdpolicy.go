package providerconfig

import (
	"context"
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// InstallPolicy makes the cluster refuse to delete held objects. The policy
// belongs to owner, and goes when that does.
func (h Holds) InstallPolicy(ctx context.Context, owner client.Object) error {
	name := "spr-in-use." + string(h.Group)
	apiVersion, kind := owner.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	ownerRef := metaac.OwnerReference().WithAPIVersion(apiVersion).WithKind(kind).WithName(owner.GetName()).WithUID(owner.GetUID())

	deletion := func(group string, resources ...string) *admissionac.NamedRuleWithOperationsApplyConfiguration {
		return admissionac.NamedRuleWithOperations().WithOperations(admissionv1.Delete).
			WithAPIGroups(group).WithAPIVersions("*").WithResources(resources...)
	}
	held := metaac.LabelSelector().WithMatchExpressions(
		metaac.LabelSelectorRequirement().WithKey(h.Group.InUse()).WithOperator(metav1.LabelSelectorOpExists))
	policy := admissionac.ValidatingAdmissionPolicy(name).WithOwnerReferences(ownerRef).WithSpec(
		admissionac.ValidatingAdmissionPolicySpec().
			WithFailurePolicy(admissionv1.Fail).
			WithMatchConstraints(admissionac.MatchResources().WithObjectSelector(held).
				WithResourceRules(deletion("", "secrets", "configmaps"), deletion(string(h.Group), "*"))).
			WithValidations(admissionac.Validation().
				WithExpression(h.allowedExpression()).
				WithReason(metav1.StatusReasonForbidden).
				WithMessage("service objects depend on it").
				WithMessageExpression(h.refusalExpression())))
	binding := admissionac.ValidatingAdmissionPolicyBinding(name).WithOwnerReferences(ownerRef).WithSpec(
		admissionac.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(name).WithValidationActions(admissionv1.Deny))

	err := h.Client.Apply(ctx, policy, client.FieldOwner("spr"), client.ForceOwnership)
	if err == nil {
		err = h.Client.Apply(ctx, binding, client.FieldOwner("spr"), client.ForceOwnership)
	}
	if err != nil {
		return fmt.Errorf("installing the admission policy %s: %w", name, err)
	}
	return nil
}

// allowedExpression lets a terminating namespace through, because its controller
// would otherwise fail for ever. The finalizer still keeps the object.
func (h Holds) allowedExpression() string {
	return annotation(h.Group.ReleaseHold()) + ` == "true" || ` +
		`(namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp))`
}

func (h Holds) refusalExpression() string {
	return `"it is in use by " + ` + annotation(h.dependentsKey()) +
		` + ". Delete those service objects first, or release the hold with: kubectl annotate " + request.resource.resource` +
		` + (request.resource.group == "" ? "" : "." + request.resource.group) + " " + oldObject.metadata.name` +
		` + (has(oldObject.metadata.namespace) ? " -n " + oldObject.metadata.namespace : "")` +
		` + ` + strconv.Quote(" "+h.Group.ReleaseHold()+"=true")
}

func annotation(key string) string {
	return `oldObject.metadata.?annotations[?` + strconv.Quote(key) + `].orValue("")`
}
