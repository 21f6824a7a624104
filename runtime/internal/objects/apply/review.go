package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Review lists the problems that applying a plan would run into.
type Review struct {
	// Foreign are the objects that are new to the plan and belong to someone else.
	Foreign []objects.Outcome
	// Refused are the objects that the API server would reject.
	Refused []objects.Outcome
	// CRDs are the existing CRDs that would change.
	CRDs []crds.Change
	// Replaced are the objects that would be deleted and recreated.
	Replaced []objects.Entry
	// Updated are the existing Secrets, ConfigMaps, StatefulSets and custom resources that would change.
	Updated []Update
}

// Update is a live object, and what would be applied to it.
type Update struct {
	objects.ID
	Live, Applied *unstructured.Unstructured
}

// Review checks the plan against the clusters, and writes nothing. The inventory need not list the plan's objects yet.
// If dryRun is false, it checks only the CRDs.
func (a Applier) Review(ctx context.Context, dryRun bool) (Review, error) {
	a.Clusters.ControlPlane = client.NewDryRunClient(a.Clusters.ControlPlane)
	if a.Clusters.Workload != nil {
		a.Clusters.Workload = client.NewDryRunClient(a.Clusters.Workload)
	}
	var review Review
	entries, schemaChanges := a.Inventory.Index(), map[schema.GroupKind]bool{}
	known, err := a.list(ctx, slices.DeleteFunc(slices.Clone(a.Plan), func(obj objects.Object) bool { return !dryRun && !obj.IsCRD() }), entries)
	if err != nil {
		return review, err
	}
	observe := func(obj objects.Object) (observation, error) {
		return a.observe(ctx, obj, cmp.Or(entries[obj.ID], &obj.Entry), known[obj.ID])
	}
	definitions, err := objects.InParallel(slices.DeleteFunc(slices.Clone(a.Plan), func(obj objects.Object) bool { return obj.Wave != objects.WaveCRD }), observe)
	if err != nil {
		return review, err
	}
	for _, obj := range a.Plan {
		var seen observation
		switch {
		case obj.Wave == objects.WaveCRD:
			seen, definitions = definitions[0], definitions[1:]
		case !dryRun:
			continue
		default:
			seen, err = observe(obj)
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
		if seen.live.GetUID() != "" && (obj.HoldsKeys() || obj.IsStatefulSet() || obj.Wave == objects.WaveCustom) {
			applied := obj.Content.DeepCopy()
			if err := (writer{a, obj, seen.live}).cede(ctx, applied); err != nil {
				return review, err
			}
			review.Updated = append(review.Updated, Update{obj.ID, seen.live, applied})
		}
		if dryRun && !schemaChanges[obj.GroupKind()] { // A dry run would use the CRD's old schema.
			why, err := a.try(ctx, seen, &review)
			if err != nil {
				return review, err
			}
			if why != "" {
				review.Refused = append(review.Refused, unapplied(obj.ID, api.ResourceFailed, why))
				continue
			}
		}
		if obj.Wave == objects.WaveCRD && seen.live.GetUID() != "" {
			change := changeOf(obj, seen.live)
			review.CRDs = append(review.CRDs, change)
			schemaChanges[change.Kind()] = !equality.Semantic.DeepEqual(change.Live.Spec.Versions, change.Wanted.Spec.Versions)
		}
	}
	return review, nil
}

// try says why the upgrade could not write an object. It ignores a rejection whose cause the upgrade itself may remove.
// If the write would replace the object, try adds that to review.
func (a Applier) try(ctx context.Context, seen observation, review *Review) (string, error) {
	obj, cause := seen.obj, writer{a, seen.obj, seen.live}.try(ctx)
	causes := apierror.Causes(cause)
	switch {
	case len(objects.ProviderConflicts(cause)) > 0:
		outcome, err := a.refused(ctx, seen, cause)
		return outcome.Message, err
	case cause == nil, apierror.Conversion(cause), apierrors.IsNotFound(cause): // Its namespace does not exist yet.
		return "", nil
	case obj.Kind == "Pod" && apierrors.IsForbidden(cause): // Its ServiceAccount may not exist yet.
		return "", nil
	case len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !strings.HasPrefix(c.Field, "status.storedVersions") }):
		return "", nil // The storage migration fixes this.
	case staleVersion(cause), apierror.Fenced(cause):
		return "", nil
	}
	ours, err := OwnAdmission(ctx, a.Clusters.At(obj.ID), a.Inventory, cause)
	if ours || err != nil {
		return "", err
	}
	if webhook, _ := apierror.Webhook(cause); webhook == "" && !apierror.IsRejection(cause) {
		if apierrors.IsConflict(cause) {
			return "", cause
		}
		return "", fmt.Errorf("trying %s: %s", obj.ID, apierror.Text(obj.GroupKind(), cause))
	}
	remedy, err := a.remedyFor(ctx, seen, cause)
	leftToHook := err == nil && remedy.failure != "" && a.HookMayDelete && seen.live.GetUID() != "" && !obj.IsCRD() && !obj.IsNamespace() &&
		tryReplacement(ctx, a.Clusters.At(obj.ID), seen) == nil
	if len(remedy.immutable) > 0 || leftToHook {
		review.Replaced = append(review.Replaced, obj.Entry)
		return "", err
	}
	if remedy.createErr == nil {
		return remedy.failure, err
	}
	ours, err = OwnAdmission(ctx, a.Clusters.At(obj.ID), a.Inventory, remedy.createErr)
	if ours {
		return "", nil
	}
	return remedy.failure, err
}

// OwnAdmission reports whether cause comes from one of the service's own webhooks, admission policies or quotas. The
// upgrade may change those, so their answer to a dry run is not final.
func OwnAdmission(ctx context.Context, cluster client.Reader, inv *objects.Inventory, cause error) (bool, error) {
	inInventory := func(kind, namespace, name string) bool {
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
			// Both kinds have the fields that are read here.
			for _, webhook := range kube.Typed[admissionv1.ValidatingWebhookConfiguration](&list.Items[i]).Webhooks {
				service := webhook.ClientConfig.Service
				if webhook.Name == name && (inInventory(kind, "", list.Items[i].GetName()) || service != nil && inInventory("Service", service.Namespace, service.Name)) {
					return true, nil
				}
			}
		}
	}
	return false, nil
}
