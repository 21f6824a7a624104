package apply

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// selectedNode is the annotation with which the scheduler says that a claim has a consumer.
const selectedNode = "volume.kubernetes.io/selected-node"

func readiness(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured) (api.ResourcePhase, string) {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return api.ResourceFailed, "its status cannot be read: " + err.Error()
	case result.Status == status.CurrentStatus || isEstablished(live) || awaitsConsumer(ctx, cluster, live):
		return api.ResourceReady, ""
	case result.Status == status.FailedStatus:
		return api.ResourceFailed, result.Message
	default:
		return api.ResourceProgressing, result.Message
	}
}

// isEstablished reports whether live is an established CRD. kstatus fails a CRD whose new short name is taken, although
// it is still served, and the response to a write still has the old conditions.
func isEstablished(live *unstructured.Unstructured) bool {
	state := &unstructured.Unstructured{Object: map[string]any{"status": live.Object["status"]}} // The schema is slow to convert.
	return live.GroupVersionKind().Group == apiextensionsv1.GroupName &&
		apihelpers.IsCRDConditionTrue(kube.Typed[apiextensionsv1.CustomResourceDefinition](state), apiextensionsv1.Established)
}

// awaitsConsumer reports whether live is a volume claim that will not be bound until a pod uses it.
func awaitsConsumer(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured) bool {
	if live.GroupVersionKind().GroupKind().String() != "PersistentVolumeClaim" {
		return false
	}
	claim, class := kube.Typed[corev1.PersistentVolumeClaim](live), &storagev1.StorageClass{}
	return claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] == "" &&
		cluster.Get(ctx, client.ObjectKey{Name: ptr.Deref(claim.Spec.StorageClassName, "")}, class) == nil &&
		ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// namespaceWait says what the namespace controller waits for.
func namespaceWait(live *unstructured.Unstructured) string {
	message := "is being deleted"
	for _, condition := range kube.Typed[corev1.Namespace](live).Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			message += "; " + condition.Message
		}
	}
	return message
}

// withoutTTL returns the Job as it is applied until its completion is recorded. If a Job deleted itself before that, we
// could not tell whether it had succeeded, failed or never run.
func withoutTTL(job objects.Object) objects.Object {
	content := job.Content.DeepCopy()
	unstructured.RemoveNestedField(content.Object, "spec", "ttlSecondsAfterFinished")
	return job.With(content)
}

// JobDigest returns a digest of a Job's spec. It ignores the Job's own labels, which often contain a version.
func JobDigest(job objects.Object) string {
	return objects.Digest(job.With(&unstructured.Unstructured{Object: map[string]any{"spec": withoutTTL(job).Content.Object["spec"]}}))
}

func hasRun(obj objects.Object, entry *objects.Entry) bool {
	return entry.Ran != "" && entry.Ran == JobDigest(obj)
}

// jobReadiness returns the phase of a Job, and records its completion in entry.
func jobReadiness(obj objects.Object, entry *objects.Entry, live *unstructured.Unstructured) (api.ResourcePhase, string) {
	job := kube.Typed[batchv1.Job](live)
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobFailed:
			return api.ResourceFailed, "has failed (" + condition.Reason + ": " + condition.Message + ")"
		case condition.Type == batchv1.JobComplete:
			justCompleted := !hasRun(obj, entry)
			entry.Ran = JobDigest(obj)
			if justCompleted && kube.Typed[batchv1.Job](obj.Content).Spec.TTLSecondsAfterFinished != nil {
				return api.ResourceProgressing, "has completed" // The next reconcile adds the TTL.
			}
			return api.ResourceReady, ""
		}
	}
	entry.Ran = ""
	if ptr.Deref(job.Spec.Suspend, false) {
		return api.ResourceReady, ""
	}
	return api.ResourceProgressing, "has not completed"
}

// podReadiness returns the phase of a hook that is a Pod.
func podReadiness(live *unstructured.Unstructured) (api.ResourcePhase, string) {
	switch kube.Typed[corev1.Pod](live).Status.Phase {
	case corev1.PodSucceeded:
		return api.ResourceReady, ""
	case corev1.PodFailed:
		return api.ResourceFailed, "has failed"
	default:
		return api.ResourceProgressing, "has not completed"
	}
}
