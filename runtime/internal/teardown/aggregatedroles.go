package teardown

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
)

// aggregator is the field manager of the controller that fills in aggregated ClusterRoles. It works from a cache and writes
// with server-side apply, so it can recreate a role that was just deleted.
const aggregator = "clusterrole-aggregation-controller"

// aggregatedRoles returns the entries that are aggregated ClusterRoles and still have to be deleted.
func aggregatedRoles(ctx context.Context, clusters objects.Clusters, entries []objects.Entry) ([]objects.Entry, error) {
	var roles []objects.Entry
	for _, e := range entries {
		if e.Group != rbacv1.GroupName || e.Kind != "ClusterRole" {
			continue
		}
		role := &rbacv1.ClusterRole{}
		if err := clusters.At(e.ID).Get(ctx, client.ObjectKey{Name: e.Name}, role); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s: %w", e, err)
		}
		if role.AggregationRule != nil && role.DeletionTimestamp == nil && clusters.Owner.Removes(e, role) {
			roles = append(roles, e)
		}
	}
	return roles, nil
}

// removeRecreatedRoles deletes each named ClusterRole that the aggregator has recreated.
func removeRecreatedRoles(ctx context.Context, cluster client.Client, names []string) error {
	for _, name := range names {
		role := &rbacv1.ClusterRole{}
		err := cluster.Get(ctx, client.ObjectKey{Name: name}, role)
		if err == nil && wasRecreated(role) {
			err = cluster.Delete(ctx, role, client.Preconditions{UID: &role.UID, ResourceVersion: &role.ResourceVersion})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the ClusterRole %s again: %w", name, err)
		}
	}
	return nil
}

// wasRecreated reports whether a role has nothing but rules from the aggregator. A role with no rules has no field manager.
func wasRecreated(role *rbacv1.ClusterRole) bool {
	return role.AggregationRule == nil && len(role.Labels)+len(role.Annotations)+len(role.OwnerReferences)+len(role.Finalizers) == 0 &&
		(len(role.Rules) == 0 || len(role.ManagedFields) > 0) &&
		!slices.ContainsFunc(role.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != aggregator })
}
