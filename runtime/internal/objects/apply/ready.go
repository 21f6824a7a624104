package apply

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// selectedNode is the annotation with which the scheduler says that a claim has a consumer.
const selectedNode = "volume.kubernetes.io/selected-node"

// readiness judges a live object with kstatus, and corrects the cases that kstatus gets wrong.
func (a Applier) readiness(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured, custom bool) (api.ResourcePhase, string) {
	if live.GetKind() == "TLSRoute" && live.GetLabels()[api.TenantLabel] != "" {
		return routeReadiness(live)
	}
	if custom {
		if message := a.unmetCondition(live); message != "" {
			return api.ResourceProgressing, message
		}
		live = withStandardStatus(live)
	}
	if waits, action := waitsForSomeone(live); waits && action == "" {
		return api.ResourceReady, ""
	} else if waits {
		return api.ResourceProgressing, action
	}
	result, err := status.Compute(live)
	if err != nil {
		return api.ResourceFailed, "its status cannot be read: " + err.Error()
	}
	if result.Status == status.CurrentStatus || isEstablished(live) || awaitsConsumer(ctx, cluster, live) {
		return api.ResourceReady, ""
	}
	message := result.Message
	if custom && a.HideOutput && len(result.Conditions) > 0 {
		message = joinReason("is not ready", result.Conditions[0].Reason)
	}
	if result.Status == status.FailedStatus {
		return api.ResourceFailed, message
	}
	return api.ResourceProgressing, message
}

// unmetCondition describes the first of the conditions that the author has named which is not True for the current spec.
func (a Applier) unmetCondition(live *unstructured.Unstructured) string {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for name := range strings.FieldsFuncSeq(live.GetAnnotations()[objects.ReadyWhenAnnotation], func(r rune) bool { return r == ',' }) {
		var found map[string]any
		for _, item := range conditions {
			if condition, _ := item.(map[string]any); condition["type"] == name {
				found = condition
			}
		}
		observed, _ := found["observedGeneration"].(int64)
		reason, _ := found["reason"].(string)
		message, _ := found["message"].(string)
		switch {
		case found == nil, observed != 0 && observed < live.GetGeneration() && !fields.StatusWrittenWithSpec(live):
			return "has not reported " + name + " yet"
		case found["status"] != "True" && found["status"] != true:
			return fmt.Sprintf("is not %s (%s)", name, a.quote(reason, message))
		}
	}
	return ""
}

// routeReadiness judges a route that the runtime has made for the platform's gateway.
func routeReadiness(live *unstructured.Unstructured) (api.ResourcePhase, string) {
	type route struct {
		Status struct {
			Parents []struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"parents"`
		} `json:"status"`
	}
	message := "is not accepted by the gateway yet"
	for _, parent := range kube.Typed[route](live).Status.Parents {
		switch accepted := meta.FindStatusCondition(parent.Conditions, "Accepted"); {
		case accepted == nil || accepted.ObservedGeneration != 0 && accepted.ObservedGeneration != live.GetGeneration():
		case accepted.Status == metav1.ConditionTrue:
			return api.ResourceReady, ""
		default:
			message = joinReason("is not accepted by the gateway", accepted.Reason)
		}
	}
	return api.ResourceProgressing, message
}

// withStandardStatus returns a custom resource with only those parts of its status that mean what kstatus takes them to mean.
func withStandardStatus(live *unstructured.Unstructured) *unstructured.Unstructured {
	state, _ := live.Object["status"].(map[string]any)
	standard := map[string]any{}
	// Argo Rollouts has a string here. With no status subresource, each write of status raises the generation again.
	observed, err := strconv.ParseInt(fmt.Sprint(state["observedGeneration"]), 10, 64)
	if err == nil && observed <= live.GetGeneration() && !fields.StatusWrittenWithSpec(live) {
		standard["observedGeneration"] = observed
	}
	items, _ := state["conditions"].([]any)
	conditions := []any{}
	for _, item := range items {
		if condition, ok := item.(map[string]any); ok {
			plain := map[string]any{}
			for _, name := range []string{"type", "status", "reason", "message"} {
				plain[name], _ = condition[name].(string)
			}
			if is, boolean := condition["status"].(bool); boolean && is {
				plain["status"] = string(metav1.ConditionTrue)
			} else if boolean {
				plain["status"] = string(metav1.ConditionFalse)
			}
			conditions = append(conditions, plain)
		}
	}
	standard["conditions"] = conditions
	obj := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
	obj.Object["status"] = standard
	return obj
}

// waitsForSomeone reports whether live is a workload that its controller leaves as it is. action says what a person has to do,
// and is empty if the workload is ready all the same.
func waitsForSomeone(live *unstructured.Unstructured) (waits bool, action string) {
	const deletePods = "has the update strategy OnDelete, and %d of its pods still run the old revision. Delete them, one at a time, to finish the update"
	observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if observed != live.GetGeneration() {
		return false, ""
	}
	switch live.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps":
		d := kube.Typed[appsv1.Deployment](live)
		if n := ptr.Deref(d.Spec.Replicas, 1); d.Status.UpdatedReplicas == n && d.Status.Replicas == n {
			return d.Spec.Paused && d.Status.AvailableReplicas == n, ""
		}
		return d.Spec.Paused, "is paused. Run `kubectl rollout resume` on it to finish the update"
	case "StatefulSet.apps":
		s := kube.Typed[appsv1.StatefulSet](live)
		old := s.Status.Replicas - s.Status.UpdatedReplicas
		return s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType && old > 0, fmt.Sprintf(deletePods, old)
	case "DaemonSet.apps":
		d := kube.Typed[appsv1.DaemonSet](live)
		old := d.Status.CurrentNumberScheduled - d.Status.UpdatedNumberScheduled
		return d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType && old > 0, fmt.Sprintf(deletePods, old)
	default:
		return false, ""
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
func (a Applier) jobReadiness(obj objects.Object, entry *objects.Entry, live *unstructured.Unstructured) (api.ResourcePhase, string) {
	job := kube.Typed[batchv1.Job](live)
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobFailed:
			return api.ResourceFailed, "has failed (" + a.quote(condition.Reason, condition.Message) + ")"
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
