package landscape

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/manifest"
)

// This file stands in for what a service's own pods would do.

func readServiceCRDs(samples fs.FS) (crds []*apiextensionsv1.CustomResourceDefinition, _ error) {
	if samples == nil {
		return nil, nil
	}
	files, err := manifest.Files(samples, "crds")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objs, err := manifest.Parse(files...)
	for _, obj := range objs {
		if obj.GetObjectKind().GroupVersionKind().Kind != "CustomResourceDefinition" {
			return nil, fmt.Errorf("%s is in the samples' folder crds, and is not a CRD", obj.GetName())
		}
		crd := kube.Typed[apiextensionsv1.CustomResourceDefinition](obj.(*unstructured.Unstructured))
		// The file may be from kubectl get. No pod would answer a conversion.
		crd.ObjectMeta, crd.Spec.Conversion = metav1.ObjectMeta{Name: crd.Name, Labels: crd.Labels, Annotations: crd.Annotations}, nil
		crds = append(crds, crd)
	}
	return crds, err
}

// ReportConditions sets the conditions that a plan names in ReadyWhen to True, for the services of one kind. The kind must
// be served already. It does nothing in a ControlPlane with real pods.
func (l *Landscape) ReportConditions(ctx context.Context, serviceKind schema.GroupVersionKind) error {
	if l.ControlPlane.Given {
		return nil
	}
	type service struct {
		Status api.ServiceStatus `json:"status"`
	}
	return l.run(ctx, errorsTo(l.options.Log), l.Onboarding, standIn{"conditions", object(serviceKind, types.NamespacedName{}), func(ctx context.Context, obj client.Object) (err error) {
		cluster := l.ControlPlane
		if own, found := l.separate.Load(platform.TenantNamespace(client.ObjectKeyFromObject(obj))); found {
			cluster = own.(Cluster)
		}
		for _, r := range kube.Typed[service](obj.(*unstructured.Unstructured)).Status.Resources {
			if r.Phase == api.ResourceProgressing && r.Location == api.LocationControlPlane && strings.Contains(r.APIGroup, ".") {
				err = errors.Join(err, reportConditions(ctx, cluster.Client, r))
			}
		}
		return err
	}})
}

func reportConditions(ctx context.Context, cluster client.Client, r api.Resource) error {
	mapping, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: r.APIGroup, Kind: r.Kind})
	if err != nil {
		return nil //nolint:nilerr // The provider reports that the kind is not served.
	}
	live := kube.Untyped(mapping.GroupVersionKind)
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, live); err != nil {
		return client.IgnoreNotFound(err)
	}
	names := live.GetAnnotations()[objects.ReadyWhenAnnotation]
	if names == "" {
		return nil
	}
	var conditions []any
	for name := range strings.SplitSeq(names, ",") {
		conditions = append(conditions, map[string]any{"type": name, "status": "True", "reason": "Landscape", "message": "No pod runs", "lastTransitionTime": time.Now().UTC().Format(time.RFC3339)})
	}
	live.Object["status"] = map[string]any{"conditions": conditions}
	if err := cluster.Status().Update(ctx, live); !apierrors.IsNotFound(err) {
		return err
	}
	return cluster.Update(ctx, live) // The CRD has no status subresource.
}
