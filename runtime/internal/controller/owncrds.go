package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

const establishTimeout = 30 * time.Second

// rightsToInstall returns what `init` needs on the onboarding cluster.
func (p *Process) rightsToInstall(own []*apiextensionsv1.CustomResourceDefinition) []platform.Permission {
	rules := []rbacv1.PolicyRule{{APIGroups: []string{apiextensionsv1.GroupName}, Resources: []string{"customresourcedefinitions"}, Verbs: []string{"get", "create", "update"}}}
	for _, crd := range own {
		if crd.Labels[clusterLabel] == onboardingCluster {
			rules = append(rules,
				// The check reads the resources, and has them stored again before a default changes.
				rbacv1.PolicyRule{APIGroups: []string{crd.Spec.Group}, Resources: []string{crd.Spec.Names.Plural}, Verbs: []string{"get", "list", "patch"}},
				rbacv1.PolicyRule{
					APIGroups: []string{admissionv1.GroupName}, Resources: []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"},
					ResourceNames: []string{p.fenceFor(crd, nil).Name(crd.Name)}, Verbs: []string{"get", "create", "patch", "delete"},
				})
		}
	}
	// A fence is tested with a dry run of a ConfigMap.
	canary := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}}
	return []platform.Permission{{Rules: rules}, {Namespace: metav1.NamespaceDefault, Rules: []rbacv1.PolicyRule{canary}}}
}

// fenceFor returns the fence for one of the provider's CRDs. Nothing records it, so it may always be left from a run that crashed.
func (p *Process) fenceFor(crd *apiextensionsv1.CustomResourceDefinition, cluster *platform.Cluster) *impact.Fences {
	fences := &impact.Fences{Cluster: cluster, Owner: objects.Owner{Group: p.Group}, Settle: defaultFenceSettle, Save: func(context.Context) error { return nil }}
	fences.Record = &record.Record{Fences: []record.UpgradeFence{{Name: fences.Name(crd.Name)}}}
	return fences
}

// installCRDs writes the provider's own CRDs, unless that would harm a service object or the ProviderConfig. It checks all of
// them before it writes any. annotations are the ServiceProvider's, and may have the operator's consent.
func (p *Process) installCRDs(ctx context.Context, own []*apiextensionsv1.CustomResourceDefinition, onboarding client.Client, annotations map[string]string) error {
	// A build has no version of its own, so a token is for these CRDs.
	specs, _ := json.Marshal(own)
	found := impact.Findings{Consent: impact.Consent{Target: fmt.Sprintf("%x", sha256.Sum256(specs)), Token: annotations[p.Group.AllowUpgrade()]}}
	checkOf := func(crd *apiextensionsv1.CustomResourceDefinition) impact.Check {
		cluster := &platform.Cluster{Client: p.platform.Client}
		if crd.Labels[clusterLabel] == onboardingCluster {
			cluster.Client = onboarding
		}
		return impact.Check{On: platform.Clusters{ControlPlane: cluster}, Record: &record.Record{}, Consent: found.Consent}
	}
	for _, crd := range own {
		more, err := checkCRD(ctx, checkOf(crd), crd)
		if err == nil {
			err = p.fenceFor(crd, checkOf(crd).On.ControlPlane).LiftAll(ctx)
		}
		if err != nil {
			return fmt.Errorf("checking the CRD %s on the %s cluster: %w", crd.Name, crd.Labels[clusterLabel], err)
		}
		found.Losses = slices.Concat(found.Losses, more.Losses, more.Unread)
	}
	if found.Blocks() {
		return errors.New(found.Message("nothing is changed, because this build", false, 4*text.MaxMessage) +
			". Run a build whose API has those fields" + found.Advice(p.Group.AllowUpgrade(), "of the ServiceProvider "+p.name+": "))
	}
	if accepted := found.Accepted(); accepted != "" {
		log.FromContext(ctx).Info("Changing the CRDs at a loss, as the ServiceProvider's annotation allows", "annotation", p.Group.AllowUpgrade(), "losses", accepted)
	}
	for _, crd := range own {
		check := checkOf(crd)
		fence := p.fenceFor(crd, check.On.ControlPlane)
		fence.Optional = annotations[p.Group.AllowUnfenced()] == "true"
		if err := errors.Join(installCRD(ctx, check, fence, crd), liftAfterSettling(context.WithoutCancel(ctx), fence)); err != nil {
			return fmt.Errorf("installing the CRD %s on the %s cluster: %w", crd.Name, crd.Labels[clusterLabel], err)
		}
	}
	return nil
}

// liftAfterSettling gives all API servers time to take up the new schema.
func liftAfterSettling(ctx context.Context, fence *impact.Fences) error {
	if fence.Record.Fences[0].State == record.UpgradeFenceProved {
		time.Sleep(fence.Settle)
	}
	return fence.LiftAll(ctx)
}

// keepTrying calls step until it is done. Newly granted permissions, or a fence, may not be in effect yet.
func keepTrying(ctx context.Context, step func(context.Context) (done bool, _ error)) error {
	deadline := time.Now().Add(establishTimeout)
	return wait.PollUntilContextCancel(ctx, impact.FencePoll, true, func(ctx context.Context) (bool, error) {
		done, err := step(ctx)
		switch {
		case done && err == nil, err != nil && !apierrors.IsForbidden(err) && !apierrors.IsConflict(err) && !errors.Is(err, objects.ErrFencePending):
			return true, err
		case time.Now().After(deadline):
			return true, cmp.Or(err, context.DeadlineExceeded)
		default:
			return false, nil
		}
	})
}

func checkCRD(ctx context.Context, check impact.Check, want *apiextensionsv1.CustomResourceDefinition) (found impact.Findings, _ error) {
	err := keepTrying(ctx, func(ctx context.Context) (_ bool, err error) {
		live := &apiextensionsv1.CustomResourceDefinition{}
		if err := check.On.ControlPlane.Client.Get(ctx, client.ObjectKey{Name: want.Name}, live); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		found, err = check.Judge(ctx, impact.Writes{CRDs: []crds.Change{{Live: live, Wanted: want}}})
		return true, err
	})
	return found, err
}

// installCRD creates or updates a CRD and waits until it is served. The permit checks an update once more, behind a fence.
func installCRD(ctx context.Context, check impact.Check, fence *impact.Fences, want *apiextensionsv1.CustomResourceDefinition) error {
	cluster := objects.Restricted(check.On.ControlPlane.Client)
	return keepTrying(ctx, func(ctx context.Context) (bool, error) {
		live := &apiextensionsv1.CustomResourceDefinition{}
		if err := cluster.Get(ctx, client.ObjectKey{Name: want.Name}, live); apierrors.IsNotFound(err) {
			return false, client.IgnoreAlreadyExists(cluster.Create(ctx, want.DeepCopy()))
		} else if err != nil {
			return false, err
		}
		next := live.DeepCopy()
		next.Spec = *want.Spec.DeepCopy()
		apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&next.Spec)
		next.Labels, next.Annotations = labels.Merge(live.Labels, want.Labels), labels.Merge(live.Annotations, want.Annotations)
		if !equality.Semantic.DeepEqual(live, next) {
			if err := check.Permit(impact.PermitOptions{Fences: fence}).ChangeCRD(ctx, live, next, func(permitted client.Client) error { return permitted.Update(ctx, next) }); err != nil {
				return false, err
			}
		}
		if names := apihelpers.FindCRDCondition(next, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
			return false, fmt.Errorf("its names were not accepted: %s", names.Message)
		}
		return apihelpers.IsCRDConditionTrue(next, apiextensionsv1.Established), nil
	})
}
