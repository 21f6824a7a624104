package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// replaceStalePod deletes a pod that keeps a StatefulSet from rolling out, and returns what to add to its message. The
// StatefulSet controller replaces no pod while one is not ready, even if that pod's revision has been taken back. Kubernetes
// documents this as "forced rollback", and leaves the deletion to a person.
func (a Applier) replaceStalePod(ctx context.Context, id objects.ID, live *unstructured.Unstructured) string {
	set, list := kube.Typed[appsv1.StatefulSet](live), &corev1.PodList{}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil || a.Clusters.At(id).List(ctx, list, client.InNamespace(id.Namespace), client.MatchingLabelsSelector{Selector: selector}) != nil {
		return ""
	}
	pod := a.stalePod(set, list.Items)
	if pod == nil {
		return ""
	}
	entry := objects.Entry{ID: objects.ID{Location: id.Location, Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}, Version: "v1", Wave: objects.WaveWorkload}
	if err := a.Permit.Delete(ctx, entry, pod, client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return fmt.Sprintf(". Delete its pod %s, which runs an outdated revision. The provider cannot: %s", pod.Name, text.Cause(err))
	}
	return fmt.Sprintf(". Its pod %s ran an outdated revision, and is being replaced", pod.Name)
}

// stalePod returns nil unless every pod that is not ready runs an outdated revision. Otherwise the new revision may be the
// broken one, and must reach no further pod.
func (a Applier) stalePod(set *appsv1.StatefulSet, pods []corev1.Pod) *corev1.Pod {
	if set.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType || set.Status.ObservedGeneration != set.Generation || set.Status.UpdateRevision == "" {
		return nil
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !metav1.IsControlledBy(&pod, set) || !unready(pod) && pod.DeletionTimestamp == nil
	})
	revision := func(pod corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || revision(pod) == set.Status.UpdateRevision
	}) {
		return nil
	}
	// With no rollingUpdate, the controller takes the number of current replicas as the partition.
	partitioned := set.Spec.UpdateStrategy.RollingUpdate == nil || ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate.Partition, 0) > 0
	for i, pod := range pods {
		// A pod of the current revision may only be starting, and below a partition it would come back as it is.
		if revision(pod) != set.Status.CurrentRevision || !partitioned && a.fromStatus(&pod.Status) != "" {
			return &pods[i]
		}
	}
	return nil
}

// refuseToScaleDown keeps a repair from undoing a scale-up if the StatefulSet would then delete the new volume claims.
func (w writer) refuseToScaleDown(ctx context.Context) error {
	if w.live.GetUID() == "" {
		return nil
	}
	content := w.obj.Content.DeepCopy()
	if err := w.cede(ctx, content); err != nil {
		return err
	}
	before, after := kube.Typed[appsv1.StatefulSet](w.live).Spec, kube.Typed[appsv1.StatefulSet](content).Spec
	if _, deletes := DeletesClaims(before, after); deletes {
		return fmt.Errorf("%w: with fewer replicas it would delete their volume claims", objects.ErrWouldLose)
	}
	return nil
}

// DeletesClaims reports whether applying after makes a StatefulSet delete the claims of pods, and how many replicas are left.
func DeletesClaims(before, after appsv1.StatefulSetSpec) (replicas int32, deletes bool) {
	replicas = ptr.Deref(cmp.Or(after.Replicas, before.Replicas), 1)
	policy := ptr.Deref(cmp.Or(after.PersistentVolumeClaimRetentionPolicy, before.PersistentVolumeClaimRetentionPolicy), appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	return replicas, policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && replicas < ptr.Deref(before.Replicas, 1) && len(before.VolumeClaimTemplates) > 0
}
