package upgrade

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// unservedAPIs returns the target's objects and hooks whose API version the cluster does not serve, and will not serve once the
// target is applied. An upgrade would stop halfway at such an object.
func (r *run) unservedAPIs(ctx context.Context) (unserved []objects.Outcome, _ error) {
	all, clusters := r.target.All(), r.u.Owner.In(r.on)
	if unserved, err := r.needsWorkers(ctx, all); len(unserved) > 0 || err != nil {
		return unserved, err
	}
	for _, obj := range all {
		if obj.Wave == objects.WaveCustom && obj.Location == api.LocationControlPlane && r.mayBecomeServed(obj, all) {
			continue
		}
		_, err := clusters.At(obj.ID).RESTMapper().RESTMapping(obj.GroupKind(), obj.Version)
		if meta.IsNoMatchError(err) {
			unserved = append(unserved, objects.Outcome{
				ID: obj.ID, Phase: api.ResourceFailed, Unapplied: true, Message: objects.NotServed + obj.Content.GetAPIVersion(),
			})
		} else if err != nil {
			return nil, fmt.Errorf("looking up the kind of %s: %w", obj.ID, err)
		}
	}
	return unserved, nil
}

// needsWorkers returns an object that a workerless ControlPlane cannot have. It asks the cluster once for each API group
// that the service does not use there already.
func (r *run) needsWorkers(ctx context.Context, all []objects.Object) ([]objects.Outcome, error) {
	for _, group := range kube.PodGroups {
		inGroup := func(e objects.Entry) bool { return e.Group == group && e.Location == api.LocationControlPlane }
		i := slices.IndexFunc(all, func(obj objects.Object) bool { return inGroup(obj.Entry) })
		if i < 0 || slices.ContainsFunc(r.rec.Inventory.Entries, func(e objects.Entry) bool { return inGroup(e) && e.Fingerprint != "" }) {
			continue
		}
		obj := all[i]
		err := r.on.ControlPlane.Client.List(ctx, kube.MetadataList(obj.Content.GroupVersionKind()), client.InNamespace(obj.Namespace), client.Limit(1))
		if apierrors.IsNotFound(err) {
			return []objects.Outcome{{
				ID: obj.ID, Phase: api.ResourceFailed, Unapplied: true,
				Message: "the ControlPlane is workerless, and does not serve " + obj.Content.GetAPIVersion() + ". The provider has to run its pods on a workload cluster",
			}}, nil
		} else if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing %ss: %w", obj.Kind, err)
		}
	}
	return nil, nil
}

// mayBecomeServed reports whether a custom resource is worth waiting for. A first install waits for any kind, because the tenant
// may have ordered the service that defines it at the same time.
func (r *run) mayBecomeServed(custom objects.Object, plan []objects.Object) bool {
	if r.rec.Upgrade.Applied.Digest == "" {
		return true
	}
	return slices.ContainsFunc(plan, func(obj objects.Object) bool {
		group, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "group")
		if group != custom.Group || !obj.IsCRD() {
			return group == custom.Group && obj.Kind == "APIService"
		}
		crd := kube.Typed[apiextensionsv1.CustomResourceDefinition](obj.Content)
		return crd.Spec.Names.Kind == custom.Kind && apihelpers.HasServedCRDVersion(crd, custom.Version)
	}) || pods.MayCreateCRDs(plan)
}
