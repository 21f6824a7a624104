package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fenceManager = "spr-guard"

// FenceName is the name of the ValidatingAdmissionPolicy, and of its binding,
// that make up the fence of owner.
func FenceName(owner string) string { return "spr-fence-" + digest(owner) }

func digest(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }

// RaiseFence makes the cluster refuse to create any object that would block in scope. owner is any text that distinguishes
// this service from the others in the cluster. It appears in the refusal.
//
// An API server needs a short time to enforce a new policy, so RaiseFence tests the fence and reports whether it is
// enforced. Call it again until it is. That proves only one API server, so wait briefly for any others, and then call Check.
// Before the first call, record that a fence may exist, because only LiftFence removes it.
func (g *Guard) RaiseFence(ctx context.Context, owner string, scope Scope) (proved bool, err error) {
	if err := scope.Validate(); err != nil {
		return false, err
	}
	want, err := g.fenceFor(ctx, owner, scope)
	if err != nil {
		return false, err
	}
	// A refusal alone proves nothing, because a deleted policy is still enforced for a short time.
	policy, binding, err := g.readFence(ctx, want)
	if err != nil {
		return false, err
	}
	if policy == intact && binding == intact {
		return g.tryFence(ctx, want.name, want.canary)
	}
	err = restore(ctx, g.admission.ValidatingAdmissionPolicies(), policy, want.name, want.policy, want.policy.Spec)
	if err == nil {
		err = restore(ctx, g.admission.ValidatingAdmissionPolicyBindings(), binding, want.name, want.binding, want.binding.Spec)
	}
	if err != nil {
		return false, fmt.Errorf("raising the fence: %w", err)
	}
	return false, nil
}

// FenceIntact reports whether the fence is as RaiseFence created it for this scope. The cluster's owner can edit or delete
// it, and a Category or CRDSelector may start to select other CRDs. Call FenceIntact before each step that relies on the
// fence, and raise the fence again if it returns false.
func (g *Guard) FenceIntact(ctx context.Context, owner string, scope Scope) (bool, error) {
	want, err := g.fenceFor(ctx, owner, scope)
	if err != nil {
		return false, err
	}
	policy, binding, err := g.readFence(ctx, want)
	return policy == intact && binding == intact, err
}

// state is the state of the fence's policy or of its binding.
type state int

const (
	missing state = iota
	edited
	intact
)

func (g *Guard) readFence(ctx context.Context, want fence) (policy, binding state, err error) {
	livePolicy, policyErr := g.admission.ValidatingAdmissionPolicies().Get(ctx, want.name, metav1.GetOptions{})
	if client.IgnoreNotFound(policyErr) != nil {
		return missing, missing, fmt.Errorf("reading the fence: %w", policyErr)
	}
	liveBinding, bindingErr := g.admission.ValidatingAdmissionPolicyBindings().Get(ctx, want.name, metav1.GetOptions{})
	if client.IgnoreNotFound(bindingErr) != nil {
		return missing, missing, fmt.Errorf("reading the fence: %w", bindingErr)
	}
	if policyErr == nil {
		policy = compare(livePolicy.Spec, want.policy.Spec)
	}
	if bindingErr == nil {
		binding = compare(liveBinding.Spec, want.binding.Spec)
	}
	return policy, binding, nil
}

// compare takes a live spec and its apply configuration, which have the same JSON.
func compare[Spec, Configuration any](live Spec, configuration Configuration) state {
	var want Spec
	data, _ := json.Marshal(configuration)
	if json.Unmarshal(data, &want) != nil || !equality.Semantic.DeepEqual(live, want) {
		return edited
	}
	return intact
}

type writer[Configuration, Object any] interface {
	Apply(context.Context, Configuration, metav1.ApplyOptions) (Object, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (Object, error)
}

// restore replaces the whole spec of an edited object, because an apply would keep the fields that others have added.
func restore[Configuration, Object, Spec any](ctx context.Context, w writer[Configuration, Object], found state, name string, obj Configuration, spec Spec) (err error) {
	switch found {
	case missing:
		_, err = w.Apply(ctx, obj, metav1.ApplyOptions{FieldManager: fenceManager, Force: true})
	case edited:
		data, _ := json.Marshal(spec)
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec","value":%s}]`, data)
		_, err = w.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fenceManager})
	}
	return err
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
