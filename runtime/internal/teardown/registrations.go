package teardown

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/record"
)

var (
	serviceKind       = schema.GroupKind{Kind: "Service"}
	registrationKinds = []schema.GroupVersionKind{
		admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
		admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	}
)

// unregister deletes and returns the webhook configurations and APIServices that call only Services which the teardown
// deletes. It does not wait until they are gone, because a running controller may keep recreating them.
func unregister(ctx context.Context, clusters objects.Clusters, permit objects.Permit, rec *record.Record) ([]objects.ID, error) {
	found, err := registrations(ctx, clusters, rec)
	if err != nil {
		return nil, err
	}
	var removed []objects.ID
	for _, r := range found {
		if r.stays || r.live.GetDeletionTimestamp() != nil {
			continue
		}
		// The preconditions protect a registration that was changed to call another Service.
		err := permit.Delete(ctx, objects.Entry{ID: r.id}, r.live, client.Preconditions{UID: new(r.live.GetUID()), ResourceVersion: new(r.live.GetResourceVersion())})
		switch {
		case err == nil:
			removed = append(removed, r.id)
		case apierrors.IsConflict(err) && !record.StageRemainder.After(rec.Teardown.Stage), !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			// Before StageRemainder, conflicts are ignored: a controller that keeps writing the object must not delay its
			// own removal.
			return removed, fmt.Errorf("removing %s: %w", r.id, err)
		}
	}
	return removed, nil
}

// registration is a webhook configuration or APIService that calls a Service which the teardown deletes.
type registration struct {
	id   objects.ID
	live *unstructured.Unstructured
	// stays is set if it also calls something else, is kept, or belongs to another provider.
	stays bool
}

func registrations(ctx context.Context, clusters objects.Clusters, rec *record.Record) ([]registration, error) {
	if clusters.ControlPlane == nil || !slices.ContainsFunc(rec.Inventory.Entries, func(e objects.Entry) bool {
		return e.GroupKind() == serviceKind
	}) {
		return nil, nil
	}
	services := backends{clusters, rec.Inventory.Index(), map[objects.ID]bool{}, rec.Inventory.WorkloadNamespace()}
	var found []registration
	for _, kind := range registrationKinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err := clusters.ControlPlane.List(ctx, list); err != nil {
			return nil, fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		for i := range list.Items {
			live := &list.Items[i]
			ours, others, err := services.calledBy(ctx, live)
			if err != nil {
				return nil, err
			}
			if id := objects.InControlPlane(kind.GroupKind(), "", live.GetName()); ours {
				kept := services.entries[id] != nil && services.entries[id].Keep || objects.AskedToKeep(live)
				found = append(found, registration{id, live, others || kept || clusters.Owner.WhyForeign(live, true) != "" || clusters.Owner.Shared(live)})
			}
		}
	}
	return found, nil
}

// backends finds out which Services the teardown deletes.
type backends struct {
	clusters objects.Clusters
	entries  map[objects.ID]*objects.Entry
	deleted  map[objects.ID]bool
	// namespace is the tenant's on the workload cluster, if the service has one.
	namespace string
}

// calls has the fields of a webhook configuration or APIService that say what it calls.
type calls struct {
	Spec     target `json:"spec"`
	Webhooks []struct {
		ClientConfig target `json:"clientConfig"`
	} `json:"webhooks"`
}

// target has no Service if it is a URL, or the API server itself.
type target struct {
	Service *metav1.ObjectMeta `json:"service"`
	URL     string             `json:"url"`
}

func (b backends) calledBy(ctx context.Context, obj *unstructured.Unstructured) (ours, others bool, _ error) {
	var c calls
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &c); err != nil {
		return false, false, fmt.Errorf("reading %s %s: %w", obj.GetKind(), obj.GetName(), err)
	}
	var targets []target
	for _, webhook := range c.Webhooks {
		targets = append(targets, webhook.ClientConfig)
	}
	if c.Spec.Service != nil {
		targets = append(targets, c.Spec)
	}
	for _, t := range targets {
		deleted, err := b.isDeleted(ctx, t)
		if err != nil {
			return false, false, err
		}
		ours, others = ours || deleted, others || !deleted
	}
	return ours, others, nil
}

// isDeleted reports whether the teardown deletes the target's Service, or has already done so.
func (b backends) isDeleted(ctx context.Context, t target) (bool, error) {
	if t.Service == nil {
		address, err := url.Parse(t.URL)
		return err == nil && b.namespace != "" && pods.IsHostOf(b.namespace, address.Hostname()), nil
	}
	e := b.entries[objects.InControlPlane(serviceKind, t.Service.Namespace, t.Service.Name)]
	if e == nil || e.Keep {
		return false, nil
	}
	if _, known := b.deleted[e.ID]; !known {
		live, err := b.clusters.Metadata(ctx, *e)
		if err != nil {
			return false, err
		}
		b.deleted[e.ID] = live == nil || b.clusters.Owner.Removes(*e, live)
	}
	return b.deleted[e.ID], nil
}
