package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/crds"
)

// Review is what applying a plan would meet.
type Review struct {
	// Foreign are the objects that are new to the plan and belong to someone else.
	Foreign []objects.Outcome
	// Refused are those that the server would not take.
	Refused []objects.Outcome
	// CRDs are those that exist and would change.
	CRDs []crds.Change
}

// Review looks at the plan, which need not be announced, and writes nothing. Without
// dryRun it looks at the CRDs alone.
func (a Applier) Review(ctx context.Context, dryRun bool) (Review, error) {
	a.Clusters = dry(a.Clusters)
	var review Review
	entries, reshaped := a.Inventory.Index(), map[schema.GroupKind]bool{}
	look := func(obj objects.Object) (observation, error) {
		return a.look(ctx, obj, cmp.Or(entries[obj.ID], &obj.Entry), nil)
	}
	definitions, err := objects.InParallel(slices.DeleteFunc(slices.Clone(a.Plan), func(obj objects.Object) bool { return obj.Wave != objects.WaveCRD }), look)
	if err != nil {
		return review, err
	}
	for _, obj := range a.Plan {
		var seen observation
		switch {
		case obj.Wave == objects.WaveCRD:
			seen, definitions = definitions[0], definitions[1:]
		case !dryRun, reshaped[obj.GroupKind()]: // A resource cannot be tried against a schema that is yet to come.
			continue
		default:
			seen, err = look(obj)
			if err != nil {
				return review, err
			}
		}
		entry, known := entries[obj.ID]
		if seen.outcome.Phase == api.ResourceConflict && (!known || entry.Dropped) {
			review.Foreign = append(review.Foreign, seen.outcome)
		}
		if !seen.stale {
			continue
		}
		if dryRun {
			why, err := a.try(ctx, seen)
			if err != nil {
				return review, err
			}
			if why != "" {
				review.Refused = append(review.Refused, unapplied(obj.ID, api.ResourceFailed, why))
				continue
			}
		}
		if obj.Wave == objects.WaveCRD && seen.live.GetUID() != "" {
			change := crds.Change{Live: typed[apiextensionsv1.CustomResourceDefinition](seen.live), Wanted: typed[apiextensionsv1.CustomResourceDefinition](obj.Content)}
			review.CRDs = append(review.CRDs, change)
			reshaped[change.Kind()] = !equality.Semantic.DeepEqual(change.Live.Spec.Versions, change.Wanted.Spec.Versions)
		}
	}
	return review, nil
}

func dry(clusters objects.Clusters) objects.Clusters {
	clusters.ControlPlane = client.NewDryRunClient(clusters.ControlPlane)
	if clusters.Workload != nil {
		clusters.Workload = client.NewDryRunClient(clusters.Workload)
	}
	return clusters
}

// try says why the change could not write an object. A refusal that the change itself may end does not count.
func (a Applier) try(ctx context.Context, seen observation) (string, error) {
	obj, cause := seen.obj, writer{a, seen.obj, seen.live}.try(ctx)
	causes := apierror.Causes(cause)
	switch {
	case len(objects.ProviderConflicts(cause)) > 0:
		outcome, err := a.refused(ctx, seen, cause)
		return outcome.Message, err
	case cause == nil, apierror.Conversion(cause), apierrors.IsNotFound(cause): // Its namespace is yet to come.
		return "", nil
	case obj.Kind == "Pod" && apierrors.IsForbidden(cause): // So may its account be.
		return "", nil
	case len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !strings.HasPrefix(c.Field, "status.storedVersions") }):
		return "", nil // A migration sees to that.
	case staleVersion(cause):
		return "", nil
	}
	ours, err := OwnAdmission(ctx, a.Clusters.At(obj.ID), a.Inventory, cause)
	if ours || err != nil {
		return "", err
	}
	if webhook, _ := apierror.Webhook(cause); webhook == "" && !apierror.Is(cause) {
		if apierrors.IsConflict(cause) {
			return "", cause
		}
		return "", fmt.Errorf("trying %s: %s", obj.ID, apierror.Text(obj.GroupKind(), cause))
	}
	remedy, err := a.remedyFor(ctx, seen, cause)
	if remedy.veto == nil {
		return remedy.none, err
	}
	ours, err = OwnAdmission(ctx, a.Clusters.At(obj.ID), a.Inventory, remedy.veto)
	if ours {
		return "", nil
	}
	return remedy.none, err
}

// OwnAdmission reports whether cause comes from a webhook, a policy or a quota of the
// service's own, whose next version may well judge otherwise.
func OwnAdmission(ctx context.Context, cluster client.Reader, inv *objects.Inventory, cause error) (bool, error) {
	onRecord := func(kind, namespace, name string) bool {
		return slices.ContainsFunc(inv.Entries, func(e objects.Entry) bool { return e.Kind == kind && e.Namespace == namespace && e.Name == name })
	}
	name, _ := apierror.Webhook(cause)
	if name == "" {
		return slices.ContainsFunc(inv.Entries, func(e objects.Entry) bool {
			return e.Kind == "ValidatingAdmissionPolicy" && strings.Contains(cause.Error(), "ValidatingAdmissionPolicy '"+e.Name+"'") ||
				e.Kind == "ResourceQuota" && strings.Contains(cause.Error(), "exceeded quota: "+e.Name+",")
		}), nil
	}
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := cluster.List(ctx, list); err != nil {
			return false, fmt.Errorf("listing webhooks: %w", err)
		}
		for i := range list.Items {
			// The two kinds agree in all that is read here.
			for _, webhook := range typed[admissionv1.ValidatingWebhookConfiguration](&list.Items[i]).Webhooks {
				service := webhook.ClientConfig.Service
				if webhook.Name == name && (onRecord(kind, "", list.Items[i].GetName()) || service != nil && onRecord("Service", service.Namespace, service.Name)) {
					return true, nil
				}
			}
		}
	}
	return false, nil
}
