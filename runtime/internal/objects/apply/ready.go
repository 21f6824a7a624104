package apply

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// selectedNode is the annotation with which the scheduler says that a claim has a consumer.
const selectedNode = "volume.kubernetes.io/selected-node"

func readiness(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured) (api.ResourcePhase, string) {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return api.ResourceFailed, "its status cannot be read: " + err.Error()
	case result.Status == status.CurrentStatus || isServed(live) || awaitsConsumer(ctx, cluster, live):
		return api.ResourceReady, ""
	case result.Status == status.FailedStatus:
		return api.ResourceFailed, result.Message
	default:
		return api.ResourceProgressing, result.Message
	}
}

// isServed reports whether live is an established CRD. One stays in use if a new short name of
// its is taken, and the answer to a write has the conditions from before it.
func isServed(live *unstructured.Unstructured) bool {
	state := &unstructured.Unstructured{Object: map[string]any{"status": live.Object["status"]}} // The schema is slow to convert.
	return live.GroupVersionKind().Group == apiextensionsv1.GroupName &&
		apihelpers.IsCRDConditionTrue(typed[apiextensionsv1.CustomResourceDefinition](state), apiextensionsv1.Established)
}

// awaitsConsumer reports whether live is a claim that is not meant to be bound yet.
func awaitsConsumer(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured) bool {
	if live.GroupVersionKind().GroupKind().String() != "PersistentVolumeClaim" {
		return false
	}
	claim, class := typed[corev1.PersistentVolumeClaim](live), &storagev1.StorageClass{}
	return claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] == "" &&
		cluster.Get(ctx, client.ObjectKey{Name: ptr.Deref(claim.Spec.StorageClassName, "")}, class) == nil &&
		ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// namespaceWait says what the namespace controller waits for.
func namespaceWait(live *unstructured.Unstructured) string {
	message := "is being deleted"
	for _, condition := range typed[corev1.Namespace](live).Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			message += "; " + condition.Message
		}
	}
	return message
}

// typed converts as much as fits. What does not is for the API server to refuse.
func typed[T any](obj *unstructured.Unstructured) *T {
	into := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, into)
	return into
}
