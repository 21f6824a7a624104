package apply

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// withoutTTL is a Job until its end is on record. One that deleted itself before then
// could not be told from one that never ran, or failed.
func withoutTTL(job objects.Object) objects.Object {
	content := job.Content.DeepCopy()
	unstructured.RemoveNestedField(content.Object, "spec", "ttlSecondsAfterFinished")
	return job.With(content)
}

// Work identifies what a Job does. Its labels, which often hold a version, are no part of that.
func Work(job objects.Object) string {
	return objects.Digest(job.With(&unstructured.Unstructured{Object: map[string]any{"spec": withoutTTL(job).Content.Object["spec"]}}))
}

func hasRun(obj objects.Object, entry *objects.Entry) bool {
	return entry.Ran != "" && entry.Ran == Work(obj)
}

// followJob is readiness for a Job. It notes in entry when the Job has completed.
func followJob(obj objects.Object, entry *objects.Entry, live *unstructured.Unstructured) (api.ResourcePhase, string) {
	job := typed[batchv1.Job](live)
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobFailed:
			return api.ResourceFailed, "has failed (" + condition.Reason + ": " + condition.Message + ")"
		case condition.Type == batchv1.JobComplete:
			news := !hasRun(obj, entry)
			entry.Ran = Work(obj)
			if news && typed[batchv1.Job](obj.Content).Spec.TTLSecondsAfterFinished != nil {
				return api.ResourceProgressing, "has completed" // The next pass gives it its TTL.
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

// followPod is readiness for a Pod that is a hook.
func followPod(live *unstructured.Unstructured) (api.ResourcePhase, string) {
	switch typed[corev1.Pod](live).Status.Phase {
	case corev1.PodSucceeded:
		return api.ResourceReady, ""
	case corev1.PodFailed:
		return api.ResourceFailed, "has failed"
	default:
		return api.ResourceProgressing, "has not completed"
	}
}
