package plan

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/generated"
)

// This file finds the live counterparts of objects that were just built, and so have no cluster yet and often no namespace.

// liveSources returns the clusters in which to look for generated values. namespace is the default for objects that have none.
func (l *liveEnv) liveSources(ctx context.Context, namespace string) (sources []generated.Source) {
	for _, location := range []api.Location{api.LocationWorkload, api.LocationControlPlane} {
		sources = append(sources, generated.Source{
			Find: func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
				return l.findIn(ctx, location, obj, namespace)
			},
			Untrusted: location == api.LocationControlPlane && l.on.Workload != nil,
		})
	}
	return sources
}

// findLive returns nil for an object that neither cluster has.
func (l *liveEnv) findLive(ctx context.Context, obj *unstructured.Unstructured, namespace string) (*unstructured.Unstructured, error) {
	for _, source := range l.liveSources(ctx, namespace) {
		if live, err := source.Find(obj); live != nil || err != nil {
			return live, err
		}
	}
	return nil, nil
}

// findIn returns only an object of ours, unless another tool's installation is being taken over.
func (l *liveEnv) findIn(ctx context.Context, location api.Location, obj *unstructured.Unstructured, namespace string) (*unstructured.Unstructured, error) {
	id := objects.NewObject(location, obj).ID
	placeIn := func(cluster api.Location) int {
		return slices.IndexFunc(l.places, func(p objects.ID) bool {
			return p.Location == cluster && p.GroupKind() == id.GroupKind() && p.Name == id.Name
		})
	}
	i := placeIn(location)
	switch {
	case location == api.LocationControlPlane && l.on.Workload != nil && (i < 0 || placeIn(api.LocationWorkload) >= 0):
		return nil, nil // The object may reach the workload cluster, and a tenant could have made one of its name.
	case id.IsCRD() && !hasConversionWebhook(obj), location == api.LocationWorkload && (i < 0 || l.on.Workload == nil):
		return nil, nil
	case location == api.LocationWorkload:
		id = l.places[i]
	case i >= 0:
		id.Namespace = cmp.Or(id.Namespace, namespace, l.places[i].Namespace)
	default:
		id.Namespace = cmp.Or(id.Namespace, namespace)
	}
	cluster, live := l.owner.In(l.on).At(id), kube.Untyped(obj.GroupVersionKind())
	namespaced, err := cluster.IsObjectNamespaced(live)
	if err == nil && namespaced && id.Namespace == "" {
		return nil, nil
	} else if err == nil {
		err = cluster.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live)
	}
	switch {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err), apierror.Conversion(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the generated values of %s: %w", id, err)
	case l.from == nil && !l.owner.Owns(live):
		return nil, nil
	}
	return live, nil
}

// hasConversionWebhook tells the only CRDs that may have a generated value, their caBundle. Others are large, and not worth reading.
func hasConversionWebhook(crd *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "conversion", "webhook")
	return found
}

// differsFromLive reports whether applying any of objs would change a string of the live object. It reads only the Secrets
// unless all is set.
func (l *liveEnv) differsFromLive(ctx context.Context, objs []client.Object, namespace string, all bool) (bool, error) {
	candidates := slices.DeleteFunc(contents(objs), func(obj *unstructured.Unstructured) bool { return !all && !isSecret(obj) })
	differs, err := objects.InParallel(candidates, func(obj *unstructured.Unstructured) (bool, error) {
		live, err := l.findLive(ctx, obj, namespace)
		return live != nil && generated.Differs(obj, live), err
	})
	return slices.Contains(differs, true), err
}

// refreshed returns the objects of a release's last render, with live values in the Secrets. The next render may reuse
// such a Secret, and its password may have changed since.
func (l *liveEnv) refreshed(ctx context.Context, rendered []client.Object, namespace string) ([]client.Object, error) {
	return objects.InParallel(rendered, func(obj client.Object) (client.Object, error) {
		secret, ok := obj.(*unstructured.Unstructured)
		if !ok || !isSecret(secret) {
			return obj, nil
		}
		// With a workload cluster, nothing that a tenant wrote may reach the pods unchecked.
		live, err := l.findIn(ctx, l.podLocation(), secret, namespace)
		if live == nil {
			return obj, err
		}
		secret = secret.DeepCopy()
		encoded, _, _ := unstructured.NestedStringMap(live.Object, "data")
		data, _ := secret.Object["data"].(map[string]any)
		plain, _ := secret.Object["stringData"].(map[string]any)
		for key, value := range encoded {
			if _, has := plain[key]; has {
				decoded, _ := base64.StdEncoding.DecodeString(value) // The API server has validated it.
				plain[key] = string(decoded)
			} else if _, has := data[key]; has {
				data[key] = value
			}
		}
		return secret, nil
	})
}

func (l *liveEnv) podLocation() api.Location {
	if l.on.Workload != nil {
		return api.LocationWorkload
	}
	return api.LocationControlPlane
}

func isSecret(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind().String() == "Secret"
}

// contents returns stored or rendered objects in their concrete type.
func contents(objs []client.Object) []*unstructured.Unstructured {
	all := make([]*unstructured.Unstructured, len(objs))
	for i, obj := range objs {
		all[i] = obj.(*unstructured.Unstructured)
	}
	return all
}

func placesOf(objs []objects.Object) (ids []objects.ID) {
	for _, obj := range objs {
		ids = append(ids, obj.ID)
	}
	return ids
}
