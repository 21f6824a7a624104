package upgrade

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// unservedAPIs returns the target's objects and hooks whose API version the cluster does not serve, and will not serve once the
// target is applied. An upgrade would stop halfway at such an object.
func (r *run) unservedAPIs() (unserved []objects.Outcome, _ error) {
	all, clusters := r.target.All(), r.u.Owner.In(r.on)
	for _, obj := range all {
		if obj.Wave == objects.WaveCustom && r.mayBecomeServed(obj, all) {
			continue
		}
		_, err := clusters.At(obj.ID).RESTMapper().RESTMapping(obj.GroupKind(), obj.Version)
		if meta.IsNoMatchError(err) {
			unserved = append(unserved, objects.Outcome{
				ID: obj.ID, Phase: api.ResourceFailed, Unapplied: true, Message: "the cluster does not serve this kind in " + obj.Content.GetAPIVersion(),
			})
		} else if err != nil {
			return nil, fmt.Errorf("looking up the kind of %s: %w", obj.ID, err)
		}
	}
	return unserved, nil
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
