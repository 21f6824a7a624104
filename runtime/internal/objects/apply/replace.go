package apply

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// replacementObstacle says why an object with an immutable field may not be made anew, if it may not.
func replacementObstacle(owner objects.Owner, seen observation) string {
	switch obj, live := seen.obj, seen.live; {
	case obj.Wave == objects.WaveCRD || obj.Wave == objects.WaveCustom || obj.IsNamespace() || obj.IsVolume():
		return "it may hold data"
	case obj.Keep || objects.AskedToKeep(live):
		return "it is marked as kept"
	case !owner.Owns(live) || owner.Shared(live):
		return "it is not this provider's alone"
	case filledByOthers(seen, owner.Manager()):
		return "it holds data that others wrote"
	default:
		return ""
	}
}

// trySuccessor returns the error that creating the new object would give once the old has gone.
func trySuccessor(ctx context.Context, cluster client.Client, seen observation) error {
	// The server looks for an object of that name last, and counts the old one's ports and quota.
	err := cluster.Create(ctx, seen.obj.Content.DeepCopy(), client.DryRunAll)
	if apierrors.IsAlreadyExists(err) || apierror.OverQuota(err) || apierror.Allocated(err) && share(typed[corev1.Service](seen.live), typed[corev1.Service](seen.obj.Content)) {
		return nil
	}
	return err
}

// filledByOthers reports whether a Secret or ConfigMap has a value that the plan would not bring back.
func filledByOthers(seen observation, manager string) bool {
	owners := fields.Of(seen.live, manager)
	for _, field := range []string{"data", "binaryData"} {
		values, _ := seen.live.Object[field].(map[string]any)
		for key, value := range values {
			if value != "" && (!owners.Ours(field, key) || len(seen.obj.Ceded) > 0) {
				return true
			}
		}
	}
	return false
}

// removeForReplacement deletes the live object, so that the next pass makes the new one.
func removeForReplacement(ctx context.Context, clusters objects.Clusters, seen observation) error {
	cluster := clusters.At(seen.obj.ID)
	live, propagation := seen.live, metav1.DeletePropagationBackground
	preconditions := client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	switch {
	case seen.obj.IsStatefulSet() && AddsClaim(typed[appsv1.StatefulSet](live), typed[appsv1.StatefulSet](seen.obj.Content)):
		// A running pod cannot be given a volume, and its controller would not get past trying.
		propagation, preconditions.ResourceVersion = metav1.DeletePropagationForeground, nil
		if err := clusters.DisownClaims(ctx, seen.obj.Entry); err != nil {
			return err
		}
	case seen.obj.IsStatefulSet():
		// Its pods and claims stay, and the new one adopts them.
		propagation = metav1.DeletePropagationOrphan
		if err := relabelPods(ctx, cluster, typed[appsv1.StatefulSet](live), typed[appsv1.StatefulSet](seen.obj.Content)); err != nil {
			return err
		}
		preconditions.ResourceVersion = nil // Its controller answers the new labels with a new status.
	case seen.obj.Wave == objects.WaveWorkload:
		// The old pods must not run beside the new, nor hold their ports and volumes.
		propagation = metav1.DeletePropagationForeground
	}
	return client.IgnoreNotFound(cluster.Delete(ctx, live, client.PropagationPolicy(propagation), preconditions))
}

// AddsClaim reports whether next has a claim template that old lacks.
func AddsClaim(old, next *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(next.Spec.VolumeClaimTemplates, func(wanted corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(old.Spec.VolumeClaimTemplates, func(had corev1.PersistentVolumeClaim) bool { return had.Name == wanted.Name })
	})
}

// relabelPods makes the pods of a StatefulSet match its successor, which could neither
// adopt them otherwise nor make others of their names.
func relabelPods(ctx context.Context, cluster client.Client, old, next *appsv1.StatefulSet) error {
	selector, err := metav1.LabelSelectorAsSelector(next.Spec.Selector)
	if err != nil {
		return err
	}
	kind := corev1.SchemeGroupVersion.WithKind("Pod")
	pods := kube.MetadataList(kind)
	if err := cluster.List(ctx, pods, client.InNamespace(old.Namespace)); err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !metav1.IsControlledBy(pod, old) || selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		pod.SetGroupVersionKind(kind)
		if err := kube.PatchMetadata(ctx, cluster, pod, func() { maps.Copy(pod.Labels, next.Spec.Template.Labels) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
