package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Gate is called just before an object is deleted, concurrently for the objects of one wave. Any error but ErrSkipObject
// stops the removal.
type Gate func(ctx context.Context, e Entry) error

// ErrSkipObject is returned by a Gate or a Permit to skip one object and continue with the others.
var ErrSkipObject = errors.New("the object is skipped")

var errKept = errors.New("the live object asks to be kept")

// Remove deletes the objects of entries in reverse order, and in parallel within a wave. It deletes only objects that
// we alone own. From a shared object it removes our owner annotation. An object stays if the plan or its live
// annotation says to keep it. gate may be nil.
//
// It returns the objects that are Terminating, and any workload namespace that is Retained because it has volume
// claims. It does not wait for namespaces to be deleted.
func (c Clusters) Remove(ctx context.Context, permit Permit, entries []Entry, gate Gate) ([]Outcome, error) {
	var pending []Outcome
	holdsKept := map[ID]bool{}
	entries = slices.Clone(entries)
	slices.Reverse(entries)
	for _, batch := range Batches(entries) {
		results, err := InParallel(batch, func(e Entry) (removal, error) { return c.removeEntry(ctx, permit, e, holdsKept[e.ID], gate) })
		for i, result := range results {
			if result.kept {
				holdsKept[batch[i].NamespaceID()] = true
			} else if result.Phase != "" {
				pending = append(pending, result.Outcome)
			}
		}
		if err != nil {
			return pending, err
		}
	}
	return pending, nil
}

// removal is the result of removing one object. It is zero if there is nothing to wait for or to report.
type removal struct {
	Outcome
	// kept is set if the live object is annotated to be kept.
	kept bool
}

func (c Clusters) removeEntry(ctx context.Context, permit Permit, e Entry, holdsKept bool, gate Gate) (removal, error) {
	if e.Wave == WaveNamespace && e.Location == api.LocationWorkload {
		claims, err := c.retain(ctx, e, e.Keep || holdsKept)
		if err != nil {
			return removal{}, err
		}
		if len(claims) > 0 {
			return removal{Outcome: Outcome{ID: e.ID, Phase: api.ResourceRetained, Message: "holds the volume claims " + text.List(claims, 5)}}, nil
		}
	}
	if e.Keep || holdsKept {
		return removal{}, nil
	}
	switch wait, err := c.remove(ctx, permit, e, gate); {
	case errors.Is(err, errKept):
		return removal{kept: true}, nil
	case wait == "" || e.Wave == WaveNamespace:
		return removal{}, err
	default:
		return removal{Outcome: Outcome{ID: e.ID, Phase: api.ResourceTerminating, Message: wait}}, nil
	}
}

// remove deletes one object. It returns why the object still exists, or "" if there is nothing to wait for.
func (c Clusters) remove(ctx context.Context, permit Permit, e Entry, gate Gate) (string, error) {
	const attempts = 3
	for attempt := 0; ; attempt++ {
		live, err := c.Metadata(ctx, e)
		switch {
		case err != nil || live == nil || !c.Owner.Owns(live):
			return "", err
		case AskedToKeep(live) && live.DeletionTimestamp == nil:
			return "", errKept
		case live.DeletionTimestamp != nil && len(live.Finalizers) > 0:
			return "waits for " + strings.Join(live.Finalizers, " "), nil
		case live.DeletionTimestamp != nil:
			return "is terminating", nil
		case attempt == attempts:
			return "keeps changing", nil
		case c.Owner.Shared(live):
			err = c.withdraw(ctx, e, live)
		default:
			if gate != nil {
				if err := gate(ctx, e); errors.Is(err, ErrSkipObject) {
					return "", nil
				} else if err != nil {
					return "", err
				}
			}
			err = deleteUnchanged(ctx, permit, e, live)
		}
		if errors.Is(err, ErrSkipObject) {
			return "", nil
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return "", fmt.Errorf("removing %s: %w", e, err)
		}
	}
}

// deleteUnchanged fails if the object has changed, since it may have gained another owner.
func deleteUnchanged(ctx context.Context, permit Permit, e Entry, live *metav1.PartialObjectMetadata) error {
	propagation := metav1.DeletePropagationBackground
	if e.Wave == WaveWorkload {
		// The workload then exists until its pods have stopped, so their RBAC is not deleted too early.
		propagation = metav1.DeletePropagationForeground
	}
	return permit.Delete(ctx, e, live, client.PropagationPolicy(propagation),
		client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion})
}

// withdraw removes our owner annotation and our managed fields from a shared object, and leaves the values. If two
// owners withdraw at once, the optimistic lock makes one of them see that it is the last.
func (c Clusters) withdraw(ctx context.Context, e Entry, live *metav1.PartialObjectMetadata) error {
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(live.Annotations, c.Owner.annotationKey())
	delete(live.Annotations, c.Owner.stampKey())
	live.ManagedFields = slices.DeleteFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == c.Owner.Manager()
	})
	return c.At(e.ID).Patch(ctx, live, patch)
}

var claimKind = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")

// IsClaim reports whether the object is a PersistentVolumeClaim.
func (id ID) IsClaim() bool { return id.GroupKind() == claimKind.GroupKind() }

// IsVolume reports whether the object is a PersistentVolume or a PersistentVolumeClaim.
func (id ID) IsVolume() bool { return id.IsClaim() || id.GroupKind().String() == "PersistentVolume" }

// IsStatefulSet reports whether the object is a StatefulSet.
func (id ID) IsStatefulSet() bool { return id.Group == "apps" && id.Kind == "StatefulSet" }

// Claims returns the names of the volume claims in a namespace that are not being deleted. It asks the cluster, because
// the claims that a StatefulSet creates are not in the inventory.
func (c Clusters) Claims(ctx context.Context, namespace ID) ([]string, error) {
	list := kube.MetadataList(claimKind)
	if err := c.At(namespace).List(ctx, list, client.InNamespace(namespace.Name)); err != nil {
		return nil, fmt.Errorf("listing the volume claims in %s: %w", namespace, err)
	}
	var names []string
	for _, claim := range list.Items {
		if claim.DeletionTimestamp == nil {
			names = append(names, claim.Name)
		}
	}
	return slices.Sorted(slices.Values(names)), nil
}

// retain returns the volume claims that deleting one of our workload namespaces would destroy. If there are any, or the
// namespace holds a kept object, it labels the namespace as retained. The next apply of the namespace removes that label.
func (c Clusters) retain(ctx context.Context, namespace Entry, holdsKept bool) ([]string, error) {
	live, err := c.Metadata(ctx, namespace)
	if err != nil || live == nil || live.DeletionTimestamp != nil || !c.Owner.Owns(live) {
		return nil, err
	}
	claims, err := c.Claims(ctx, namespace.ID)
	if err != nil || len(claims) == 0 && !holdsKept || metav1.HasLabel(live.ObjectMeta, c.Owner.Group.Retained()) {
		return claims, err
	}
	labelled := NewNamespace(api.LocationWorkload, namespace.Name)
	// The claims stay their ControlPlane's, and any pod that is kept stays under the namespace's rules.
	kept := map[string]string{c.Owner.Group.Retained(): "true"}
	for key, value := range live.Labels {
		if key == api.TenantLabel || strings.HasPrefix(key, "pod-security.kubernetes.io/") {
			kept[key] = value
		}
	}
	labelled.Content.SetLabels(kept)
	if identity := live.Annotations[c.Owner.Group.ControlPlane()]; identity != "" {
		labelled.Content.SetAnnotations(map[string]string{c.Owner.Group.ControlPlane(): identity})
	}
	c.Owner.Annotate(labelled.Content)
	if _, err := c.Write(ctx, labelled.ID, labelled.Content, live); err != nil {
		return nil, fmt.Errorf("labelling %s: %w", namespace, err)
	}
	return claims, nil
}

// DisownClaims keeps the volume claims of one of our StatefulSets from being deleted with it, which would happen under
// the retention policy Delete.
func (c Clusters) DisownClaims(ctx context.Context, statefulSet Entry) error {
	live, err := c.Metadata(ctx, statefulSet)
	if err != nil || live == nil || !c.Owner.Owns(live) {
		return err
	}
	cluster, list := c.At(statefulSet.ID), kube.MetadataList(claimKind)
	retain := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain","whenScaled":"Retain"}}}`))
	if err := cluster.Patch(ctx, live.DeepCopy(), retain); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing the retention policy of %s: %w", statefulSet, err)
	}
	if err := cluster.List(ctx, list, client.InNamespace(statefulSet.Namespace)); err != nil {
		return fmt.Errorf("listing the volume claims of %s: %w", statefulSet, err)
	}
	for i := range list.Items {
		claim := &list.Items[i]
		claim.SetGroupVersionKind(claimKind)
		err := kube.PatchMetadata(ctx, cluster, claim, func() {
			claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == live.UID })
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("detaching the volume claim %s from %s: %w", claim.Name, statefulSet, err)
		}
	}
	return nil
}
