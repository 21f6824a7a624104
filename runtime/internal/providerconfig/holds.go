package providerconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// holdFormat is the value of the label on a held object.
const holdFormat = "v1"

// Holds places and releases the holds of one provider. Each provider has its own label, finalizer and annotation, so several
// providers can hold one object.
type Holds struct {
	Client client.Client
	Group  api.Group
}

func (h Holds) dependentsKey() string { return string(h.Group) + "/dependents" }

// Held reports whether obj has the label or the finalizer of a hold.
func (h Holds) Held(obj metav1.Object) bool {
	return obj.GetLabels()[h.Group.InUse()] != "" || slices.Contains(obj.GetFinalizers(), h.Group.InUse())
}

// OnlyHoldChanged reports whether an update placed, changed or released the hold of any provider.
func OnlyHoldChanged(before, after metav1.Object) bool {
	return !maps.Equal(holdsOn(before), holdsOn(after))
}

// holdsOn returns the dependents that each provider's hold on obj shows.
func holdsOn(obj metav1.Object) map[api.Group]string {
	holds := map[api.Group]string{}
	for key, dependents := range obj.GetAnnotations() {
		group, _, _ := strings.Cut(key, "/")
		if h := (Holds{Group: api.Group(group)}); key == h.dependentsKey() && h.Held(obj) {
			holds[h.Group] = dependents
		}
	}
	return holds
}

// Waived reports whether someone has released the hold on obj by hand.
func (h Holds) Waived(obj metav1.Object) bool {
	return obj.GetAnnotations()[h.Group.ReleaseHold()] == "true"
}

func describeDependents(dependents []string) string {
	return text.List(slices.Sorted(slices.Values(dependents)), 5)
}

// Set holds obj for dependents, or releases it if there are none or the hold is waived. It writes only if that changes obj.
func (h Holds) Set(ctx context.Context, obj client.Object, dependents []string) error {
	err := kube.PatchMetadata(ctx, h.Client, obj, func() { h.edit(obj, dependents) })
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing the hold on %s: %w", text.Name(obj.GetNamespace(), obj.GetName()), err)
	}
	return nil
}

func (h Holds) edit(obj client.Object, dependents []string) {
	meta := metav1.ObjectMeta{Labels: obj.GetLabels(), Annotations: obj.GetAnnotations()}
	if len(dependents) == 0 || h.Waived(obj) {
		delete(meta.Labels, h.Group.InUse())
		delete(meta.Annotations, h.dependentsKey())
		controllerutil.RemoveFinalizer(obj, h.Group.InUse())
	} else {
		metav1.SetMetaDataLabel(&meta, h.Group.InUse(), holdFormat)
		metav1.SetMetaDataAnnotation(&meta, h.dependentsKey(), describeDependents(dependents))
		if obj.GetDeletionTimestamp() == nil {
			controllerutil.AddFinalizer(obj, h.Group.InUse())
		}
	}
	obj.SetLabels(meta.Labels)
	obj.SetAnnotations(meta.Annotations)
}

// InstallPolicy makes the cluster refuse to delete held objects. The policy is garbage-collected with owner.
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

// allowedExpression allows deletes in a terminating namespace, whose controller would otherwise fail for ever. The finalizer
// still keeps the object.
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
