package impact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

const (
	// FencePoll is how soon to look at a fence again. An API server reloads its policies once a second.
	FencePoll = 200 * time.Millisecond
	// fencePatience is how long a cluster gets to start or stop enforcing a policy.
	fencePatience = 10 * time.Second
	// forDeletes is the purpose of the fence for CRDs that are deleted. The purpose of any other fence is the name of its CRD.
	forDeletes   = "deletes"
	fenceManager = client.FieldOwner("spr-guard")
)

// Fences raises and lifts the fences of one service during one reconcile. A fence is an admission policy that refuses the
// resources which a write is about to harm, so that none can appear between the last check and that write. Each CRD has its own.
type Fences struct {
	Cluster *platform.Cluster
	Owner   objects.Owner
	Record  *record.Record
	Save    func(context.Context) error
	// Settle is how long a write takes to reach all API servers.
	Settle time.Duration
	// Optional is set if the tenant accepts a write with no fence, in a cluster that cannot have one.
	Optional bool

	// needed has the names of the fences that this reconcile has asked for.
	needed sets.Set[string]
}

// ownerLabel lets Recover find the fences of a service.
func (f *Fences) ownerLabel() map[string]string {
	return map[string]string{string(f.Owner.Group) + "/fence-of": shortDigest(f.Owner.Key.String())}
}

func shortDigest(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }

// Name returns the name of the fence for a CRD.
func (f *Fences) Name(purpose string) string {
	return guard.FenceName(fmt.Sprint(f.Owner.Group, " ", f.Owner.Key, " ", purpose))
}

type fenceRules struct {
	resources []*admissionac.NamedRuleWithOperationsApplyConfiguration
	// refused is CEL.
	refused, message string
}

func matching(resource schema.GroupResource, versions []string, operations ...admissionv1.OperationType) *admissionac.NamedRuleWithOperationsApplyConfiguration {
	return admissionac.NamedRuleWithOperations().WithOperations(operations...).WithAPIGroups(resource.Group).WithAPIVersions(versions...).WithResources(resource.Resource)
}

// refuseAtRisk holds the fence for a change of a CRD. It lets through an update of only metadata, such as of finalizers.
func (f *Fences) refuseAtRisk(ctx context.Context, crd string, risk crds.Risk, checked time.Time) error {
	return f.hold(ctx, crd, checked, fenceRules{
		resources: []*admissionac.NamedRuleWithOperationsApplyConfiguration{matching(schema.ParseGroupResource(crd), risk.Versions, admissionv1.Create, admissionv1.Update)},
		refused:   "(oldObject == null || object.metadata.generation != oldObject.metadata.generation) && " + risk.Expression,
		message:   "the schema of this kind is being changed, and this resource may not fit the new one. Try again in a few seconds",
	})
}

// RefuseCreates holds the fence for CRDs that are about to be deleted. It returns nil if the fence was enforced by the time checked.
func (f *Fences) RefuseCreates(ctx context.Context, names []string, checked time.Time) error {
	if len(names) == 0 {
		return nil
	}
	rules := fenceRules{refused: "true", message: "this kind is being removed, and takes no new resources"}
	for _, crd := range slices.Sorted(slices.Values(names)) {
		rules.resources = append(rules.resources, matching(schema.ParseGroupResource(crd), []string{"*"}, admissionv1.Create))
	}
	return f.hold(ctx, forDeletes, checked, rules)
}

func (f *Fences) keep(purpose string) {
	if f != nil {
		f.needed = f.needed.Union(sets.New(f.Name(purpose)))
	}
}

func (f *Fences) giveUp(purpose string) {
	if f != nil {
		f.needed.Delete(f.Name(purpose))
	}
}

// GiveUpProved lets Lift lift the fences of an upgrade that is held. They may refuse the very edit that would unblock it.
func (f *Fences) GiveUpProved() {
	for _, fence := range f.Record.Fences {
		if fence.State == record.UpgradeFenceProved {
			f.needed.Delete(fence.Name)
		}
	}
}

// hold returns nil if the fence was enforced on all API servers by the time checked, at which the last check began.
func (f *Fences) hold(ctx context.Context, purpose string, checked time.Time, rules fenceRules) error {
	if f == nil || f.Optional {
		return nil
	}
	name := f.Name(purpose)
	f.keep(purpose)
	encoded, _ := json.Marshal(rules.resources)
	i := slices.IndexFunc(f.Record.Fences, func(fence record.UpgradeFence) bool { return fence.Name == name })
	if i < 0 {
		i, f.Record.Fences = len(f.Record.Fences), append(f.Record.Fences, record.UpgradeFence{Name: name})
	}
	fence, digest := &f.Record.Fences[i], shortDigest(string(encoded)+rules.refused)
	intact, err := f.intact(ctx, *fence, rules)
	if err != nil {
		return f.cannotRaise(err)
	}
	if !intact || fence.Rules != digest || fence.State == record.UpgradeFenceLifting {
		// A new canary keeps an earlier policy, which is enforced for a short time after it is deleted, from passing as this one.
		*fence = record.UpgradeFence{Name: name, Rules: digest, Canary: name + "-" + string(uuid.NewUUID()), State: record.UpgradeFenceRaising, Since: metav1.NowMicro()}
		if err := f.Save(ctx); err != nil {
			return err
		}
		return cmp.Or(f.cannotRaise(f.write(ctx, *fence, rules)), objects.ErrFencePending)
	}
	if fence.State == record.UpgradeFenceRaising {
		switch enforced, err := f.enforced(ctx, *fence); {
		case err != nil:
			return f.cannotRaise(err)
		case !enforced && time.Since(fence.Since.Time) > fencePatience:
			return f.cannotRaise(errors.New("the ControlPlane does not enforce the admission policy"))
		case enforced:
			fence.State, fence.Since = record.UpgradeFenceProved, metav1.NowMicro()
			return cmp.Or(f.Save(ctx), objects.ErrFencePending)
		}
		return objects.ErrFencePending
	}
	if checked.Sub(fence.Since.Time) < f.Settle {
		return objects.ErrFencePending
	}
	return nil
}

func (f *Fences) cannotRaise(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("no fence can be raised, which the annotation %s=true would accept: %w", f.Owner.Group.AllowUnfenced(), cause)
}

func validation(fence record.UpgradeFence, rules fenceRules) string {
	return "request.name != " + strconv.Quote(fence.Canary) + " && !(" + rules.refused + ")"
}

func (f *Fences) intact(ctx context.Context, fence record.UpgradeFence, rules fenceRules) (bool, error) {
	policy, binding := &admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}
	for _, obj := range []client.Object{policy, binding} {
		if err := f.Cluster.Client.Get(ctx, client.ObjectKey{Name: fence.Name}, obj); err != nil {
			return false, client.IgnoreNotFound(err)
		}
	}
	return len(policy.Spec.Validations) > 0 && policy.Spec.Validations[0].Expression == validation(fence, rules) &&
		slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny), nil
}

func (f *Fences) write(ctx context.Context, fence record.UpgradeFence, rules fenceRules) error {
	canary := matching(schema.GroupResource{Resource: "configmaps"}, []string{"v1"}, admissionv1.Create).WithResourceNames(fence.Canary)
	policy := admissionac.ValidatingAdmissionPolicy(fence.Name).WithLabels(f.ownerLabel()).WithSpec(admissionac.ValidatingAdmissionPolicySpec().
		WithFailurePolicy(admissionv1.Fail).
		WithMatchConstraints(admissionac.MatchResources().WithResourceRules(canary).WithResourceRules(rules.resources...)).
		WithValidations(admissionac.Validation().WithExpression(validation(fence, rules)).WithReason(metav1.StatusReasonForbidden).WithMessage(rules.message)))
	if err := f.Cluster.Client.Apply(ctx, policy, fenceManager, client.ForceOwnership); err != nil {
		return err
	}
	return f.Cluster.Client.Apply(ctx, admissionac.ValidatingAdmissionPolicyBinding(fence.Name).WithSpec(
		admissionac.ValidatingAdmissionPolicyBindingSpec().WithPolicyName(fence.Name).WithValidationActions(admissionv1.Deny)), fenceManager, client.ForceOwnership)
}

func (f *Fences) enforced(ctx context.Context, fence record.UpgradeFence) (bool, error) {
	err := f.Cluster.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fence.Canary}}, client.DryRunAll)
	if apierror.Fenced(err) {
		return true, nil
	}
	return false, err
}

// Lift lifts the fences that this reconcile has not asked for. A fence first stays for Settle, because an API server may
// still have the old schema. It is forgotten once it is no longer enforced.
func (f *Fences) Lift(ctx context.Context) error {
	var remaining []record.UpgradeFence
	for _, fence := range f.Record.Fences {
		if !f.needed.Has(fence.Name) && fence.State != record.UpgradeFenceLifting {
			fence.State, fence.Since = record.UpgradeFenceLifting, metav1.NowMicro()
		}
		if waited := time.Since(fence.Since.Time).Abs(); fence.State == record.UpgradeFenceLifting && waited >= f.Settle {
			if err := f.remove(ctx, fence); err != nil {
				return err
			}
			if enforced, _ := f.enforced(ctx, fence); !enforced || waited > f.Settle+fencePatience {
				continue
			}
		}
		remaining = append(remaining, fence)
	}
	f.Record.Fences = remaining
	return f.Save(ctx)
}

// Lifting reports whether Lift has more to do.
func (f *Fences) Lifting() bool {
	return slices.ContainsFunc(f.Record.Fences, func(fence record.UpgradeFence) bool { return fence.State == record.UpgradeFenceLifting })
}

// LiftAll removes every fence at once, for a service that is no longer upgraded or repaired.
func (f *Fences) LiftAll(ctx context.Context) error {
	for len(f.Record.Fences) > 0 {
		if err := f.remove(ctx, f.Record.Fences[0]); err != nil {
			return err
		}
		f.Record.Fences = f.Record.Fences[1:]
	}
	return f.Save(ctx)
}

func (f *Fences) remove(ctx context.Context, fence record.UpgradeFence) error {
	name := metav1.ObjectMeta{Name: fence.Name}
	for _, obj := range []client.Object{&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name}, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name}} {
		// A cluster that refused to create the fence may also refuse to read or delete it.
		err := f.Cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if apierrors.IsForbidden(err) {
			continue
		} else if err == nil {
			err = f.Cluster.Client.Delete(ctx, obj)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("lifting the fence %s: %w", fence.Name, err)
		}
	}
	return nil
}

// Recover adds the service's fences to a record that was lost or restored.
func (f *Fences) Recover(ctx context.Context) error {
	list := kube.MetadataList(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"))
	if err := f.Cluster.Client.List(ctx, list, client.MatchingLabels(f.ownerLabel())); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("looking for fences: %w", err)
	}
	for _, policy := range list.Items {
		if !slices.ContainsFunc(f.Record.Fences, func(fence record.UpgradeFence) bool { return fence.Name == policy.Name }) {
			f.Record.Fences = append(f.Record.Fences, record.UpgradeFence{Name: policy.Name, Canary: policy.Name, State: record.UpgradeFenceLifting})
		}
	}
	return nil
}
