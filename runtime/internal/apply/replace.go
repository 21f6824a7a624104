package apply

import (
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/fields"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/refusal"
	"github.com/spr/spr/runtime/internal/text"
)

// replacementObstacle says why an object with an immutable field may not be made anew, if it may not.
func replacementObstacle(ctx context.Context, clusters inventory.Clusters, seen sighting, cause error) (string, error) {
	obj, live, owner := seen.obj, seen.live, clusters.Owner
	var why string
	switch {
	case obj.Wave == inventory.WaveCRD || obj.Wave == inventory.WaveCustom || obj.IsNamespace() || obj.IsVolume():
		why = "it may hold data"
	case obj.Keep || inventory.AskedToKeep(live):
		why = "it is marked as kept"
	case !owner.Marked(live) || owner.Shared(live):
		why = "it is not this provider's alone"
	case filledByOthers(seen, owner.Manager()):
		why = "it holds data that others wrote"
	}
	if why != "" {
		return fmt.Sprintf("%s. It is not replaced, because %s", text.Truncate(refusal.Text(obj.GroupKind(), cause), 230), why), nil
	}

	// The server looks for an object of that name last, and counts the old one's ports and quota.
	err := clusters.At(obj.ID).Create(ctx, obj.Content.DeepCopy(), client.DryRunAll)
	switch {
	case err == nil || apierrors.IsAlreadyExists(err) || refusal.OverQuota(err):
		return "", nil
	case refusal.Allocated(err) && share(typed[corev1.Service](live), typed[corev1.Service](obj.Content)):
		return "", nil
	case refusal.Is(err):
		return refusal.Text(obj.GroupKind(), err), nil
	default:
		return "", fmt.Errorf("trying the replacement of %s: %s", obj.ID, refusal.Text(obj.GroupKind(), err))
	}
}

// filledByOthers reports whether a Secret or ConfigMap has a value that the plan would not bring back.
func filledByOthers(seen sighting, manager string) bool {
	owners := fields.Of(seen.live, manager)
	for _, field := range []string{"data", "binaryData"} {
		values, _ := seen.live.Object[field].(map[string]any)
		for key, value := range values {
			if value != "" && !owners.Ours(field, key) {
				return true
			}
		}
	}
	return false
}

// removeForReplacement deletes the live object, so that the next pass makes the new one.
func removeForReplacement(ctx context.Context, cluster client.Client, seen sighting) error {
	live, propagation := seen.live, metav1.DeletePropagationBackground
	preconditions := client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	switch {
	case seen.obj.IsStatefulSet():
		// Its pods and claims stay, and the new one adopts them.
		propagation = metav1.DeletePropagationOrphan
		if err := relabelPods(ctx, cluster, typed[appsv1.StatefulSet](live), typed[appsv1.StatefulSet](seen.obj.Content)); err != nil {
			return err
		}
		preconditions.ResourceVersion = nil // Its controller answers the new labels with a new status.
	case seen.obj.Wave == inventory.WaveWorkload:
		// The old pods must not run beside the new, nor hold their ports and volumes.
		propagation = metav1.DeletePropagationForeground
	}
	return client.IgnoreNotFound(cluster.Delete(ctx, live, client.PropagationPolicy(propagation), preconditions))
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
