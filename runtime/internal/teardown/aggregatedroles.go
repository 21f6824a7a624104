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

// aggregator is the field manager of the controller that fills in aggregated ClusterRoles.
// It works from a cache and writes with an apply, which makes a deleted role anew.
const aggregator = "clusterrole-aggregation-controller"

// aggregatedRoles returns those of entries that are aggregated ClusterRoles which a teardown has yet to delete.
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

// removeRecreatedRoles deletes those of the named ClusterRoles that the aggregator has made anew.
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

// wasRecreated reports whether a role has nothing but rules from the aggregator. An apply of no rules leaves no manager.
func wasRecreated(role *rbacv1.ClusterRole) bool {
	return role.AggregationRule == nil && len(role.Labels)+len(role.Annotations)+len(role.OwnerReferences)+len(role.Finalizers) == 0 &&
		(len(role.Rules) == 0 || len(role.ManagedFields) > 0) &&
		!slices.ContainsFunc(role.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != aggregator })
}
