package objects

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

var claimKind = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")

// IsClaim reports whether the object is a volume claim.
func (id ID) IsClaim() bool { return id.GroupKind() == claimKind.GroupKind() }

// IsVolume reports whether the object is a volume or a claim to one.
func (id ID) IsVolume() bool { return id.IsClaim() || id.GroupKind().String() == "PersistentVolume" }

// IsStatefulSet reports whether the object is one, and so may make volume claims.
func (id ID) IsStatefulSet() bool { return id.Group == "apps" && id.Kind == "StatefulSet" }

// Claims returns the names of the volume claims in a namespace that are not being
// deleted. Those that a StatefulSet makes are on no record.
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

// retainForClaims labels a namespace of ours on the workload cluster if it holds
// volume claims, which would go with it, and returns them. The label is among our
// fields, so the next apply of the namespace takes it off.
func (c Clusters) retainForClaims(ctx context.Context, namespace Entry) ([]string, error) {
	live, err := c.Metadata(ctx, namespace)
	if err != nil || live == nil || live.DeletionTimestamp != nil || !c.Owner.Owns(live) {
		return nil, err
	}
	claims, err := c.Claims(ctx, namespace.ID)
	if len(claims) == 0 || metav1.HasLabel(live.ObjectMeta, c.Owner.Group.Retained()) {
		return claims, err
	}
	labelled := NewNamespace(api.LocationWorkload, namespace.Name)
	labelled.Content.SetLabels(map[string]string{c.Owner.Group.Retained(): "true"})
	c.Owner.Annotate(labelled.Content)
	if _, err := c.Write(ctx, labelled.ID, labelled.Content, live); err != nil {
		return nil, fmt.Errorf("labelling %s: %w", namespace, err)
	}
	return claims, nil
}

// DisownClaims keeps the volume claims of one of our StatefulSets from going with it,
// as they do under the retention policy Delete.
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
