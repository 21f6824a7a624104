package landscape

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/platform"
)

// manageControlPlane gives a ControlPlane its tenant namespace and its cluster,
// and takes them away again in the platform's order.
func (l *Landscape) manageControlPlane(ctx context.Context, controlPlane client.Object) error {
	key := client.ObjectKeyFromObject(controlPlane)
	finalizers := []string{"core.openmcp.cloud/mcp", "request.clusters.openmcp.cloud/" + key.Name}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: platform.TenantNamespace(key), Labels: map[string]string{
		"core.openmcp.cloud/mcp-name":      key.Name,
		"core.openmcp.cloud/mcp-namespace": key.Namespace,
		platform.ManagedByLabel:            "ManagedControlPlane",
	}}}
	cluster := &platform.ClusterRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: key.Name},
		Spec:       platform.ClusterRequestSpec{Purpose: controlPlaneRole},
	}

	if controlPlane.GetDeletionTimestamp() == nil {
		if err := setFinalizers(ctx, l.Onboarding.Client, controlPlane, finalizers...); err != nil {
			return err
		}
		for _, obj := range []client.Object{namespace, cluster} {
			if err := l.Platform.Client.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		return l.setPhase(ctx, controlPlane, "Ready")
	}

	if err := errors.Join(l.setPhase(ctx, controlPlane, "Terminating"), l.deleteServices(ctx, key)); err != nil {
		return err
	}
	if err := awaitGone(ctx, l.Platform.Client, cluster); err != nil {
		return err
	}
	if l.CollectsGarbage {
		if err := awaitGone(ctx, l.Platform.Client, namespace); err != nil {
			return err
		}
	}
	return setFinalizers(ctx, l.Onboarding.Client, controlPlane, finalizers...)
}

func (l *Landscape) setPhase(ctx context.Context, controlPlane client.Object, phase string) error {
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"phase":%q}}`, controlPlane.GetGeneration(), phase)
	return l.Onboarding.Client.Status().Patch(ctx, controlPlane, client.RawPatch(types.MergePatchType, patch))
}

// deleteServices deletes the object of that key in every registered service kind.
func (l *Landscape) deleteServices(ctx context.Context, key types.NamespacedName) error {
	providers := &unstructured.UnstructuredList{}
	providers.SetGroupVersionKind(platform.ServiceProviderKind)
	if err := l.Platform.Client.List(ctx, providers); err != nil {
		return err
	}
	var errs []error
	for _, item := range providers.Items {
		var provider struct {
			Status struct {
				Resources []metav1.GroupVersionKind `json:"resources"`
			} `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &provider); err != nil {
			return err
		}
		for _, kind := range provider.Status.Resources {
			errs = append(errs, awaitGone(ctx, l.Onboarding.Client, object(schema.GroupVersionKind(kind), key)))
		}
	}
	return errors.Join(errs...)
}
