package teardown

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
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

// unregister deletes the webhook configurations and APIServices that call only Services
// which a teardown removes, and returns them. It does not wait for them to stay away,
// since a running controller may see to it that they do not.
func unregister(ctx context.Context, clusters objects.Clusters, rec *record.Record) ([]objects.ID, error) {
	found, err := registrations(ctx, clusters, rec)
	if err != nil {
		return nil, err
	}
	var removed []objects.ID
	for _, r := range found {
		if r.stays || r.live.GetDeletionTimestamp() != nil {
			continue
		}
		// One that has changed may call others now.
		err := clusters.ControlPlane.Delete(ctx, r.live, client.Preconditions{UID: new(r.live.GetUID()), ResourceVersion: new(r.live.GetResourceVersion())})
		switch {
		case err == nil:
			removed = append(removed, r.id)
		case apierrors.IsConflict(err) && !record.StageRemainder.After(rec.Teardown.Stage), !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			// Until the remainder, a controller that keeps writing it must not hold up its own removal.
			return removed, fmt.Errorf("removing %s: %w", r.id, err)
		}
	}
	return removed, nil
}

// danglingRegistrations names those that still call such a Service.
func danglingRegistrations(ctx context.Context, clusters objects.Clusters, rec *record.Record) ([]string, error) {
	found, err := registrations(ctx, clusters, rec)
	var names []string
	for _, r := range found {
		names = append(names, r.id.String())
	}
	return names, err
}

// registration calls a Service that a teardown removes.
type registration struct {
	id   objects.ID
	live *unstructured.Unstructured
	// stays is set if it also calls something else, or is kept or another provider's.
	stays bool
}

func registrations(ctx context.Context, clusters objects.Clusters, rec *record.Record) ([]registration, error) {
	if clusters.ControlPlane == nil || !slices.ContainsFunc(rec.Inventory.Entries, func(e objects.Entry) bool {
		return e.Location == api.LocationControlPlane && e.GroupKind() == serviceKind
	}) {
		return nil, nil
	}
	services := backends{clusters, rec.Inventory.Index(), map[objects.ID]bool{}}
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

// backends knows which Services go.
type backends struct {
	clusters objects.Clusters
	entries  map[objects.ID]*objects.Entry
	going    map[objects.ID]bool
}

// calls is the part of the three kinds that says what they call.
type calls struct {
	Spec     target `json:"spec"`
	Webhooks []struct {
		ClientConfig target `json:"clientConfig"`
	} `json:"webhooks"`
}

// target has no Service if it is a URL, or the API server itself.
type target struct {
	Service *metav1.ObjectMeta `json:"service"`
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
		goes, err := b.goes(ctx, t)
		if err != nil {
			return false, false, err
		}
		ours, others = ours || goes, others || !goes
	}
	return ours, others, nil
}

// goes is also true for a Service on record that has gone already.
func (b backends) goes(ctx context.Context, t target) (bool, error) {
	if t.Service == nil {
		return false, nil
	}
	e := b.entries[objects.InControlPlane(serviceKind, t.Service.Namespace, t.Service.Name)]
	if e == nil || e.Keep {
		return false, nil
	}
	if _, known := b.going[e.ID]; !known {
		live, err := b.clusters.Metadata(ctx, *e)
		if err != nil {
			return false, err
		}
		b.going[e.ID] = live == nil || b.clusters.Owner.Removes(*e, live)
	}
	return b.going[e.ID], nil
}
