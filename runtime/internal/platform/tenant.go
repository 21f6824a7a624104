package platform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Tenant is a provider's standing with one ControlPlane.
type Tenant struct {
	Platform
	// Controller is the name under which the provider makes requests for tenants.
	Controller string
	// Key is the namespace and name of the service object and its ControlPlane.
	Key types.NamespacedName
	Roles
}

// Namespace is the tenant's namespace on the platform cluster.
func (t Tenant) Namespace() string { return TenantNamespace(t.Key) }

// HasCluster reports whether the ControlPlane has a cluster that is not being
// deleted. A deleted ControlPlane keeps it until its services are gone.
func (t Tenant) HasCluster(ctx context.Context) (bool, error) {
	request := &ClusterRequest{}
	err := t.Client.Get(ctx, client.ObjectKey{Namespace: t.Namespace(), Name: t.Key.Name}, request)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the ControlPlane's ClusterRequest: %w", err)
	}
	return err == nil && request.DeletionTimestamp == nil, nil
}

// Role is one of the clusters that a provider uses for a tenant.
type Role struct {
	// Suffix ends the names of the requests, and ID their purpose label.
	Suffix, ID string
	// Purpose is that of the cluster to request. It is empty for the ControlPlane's own.
	Purpose string
	Token   Token

	// name is set for requests that were found under another than the computed one.
	name string
}

// Roles are all of them.
type Roles struct{ ControlPlane, Workload Role }

// ClusterAdmin is the role that may do anything.
var ClusterAdmin = RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}

// DefaultRoles ask for cluster-admin: a service's manifests grant rights of their
// own, and RBAC lets nobody grant more than they hold.
func DefaultRoles() Roles {
	admin := Token{RoleRefs: []RoleRef{ClusterAdmin}}
	return Roles{Role{Suffix: "mcp", ID: "mcp", Token: admin}, Role{Suffix: "wl", ID: "workload", Purpose: "workload", Token: admin}}
}

// FindRenamed looks by their labels for requests whose names are long enough to have been
// shortened. Earlier versions of the platform's libraries did that in other ways.
func (t *Tenant) FindRenamed(ctx context.Context) error {
	for _, role := range []*Role{&t.ControlPlane, &t.Workload} {
		if len(t.Controller+"--"+t.Key.Name+"--"+role.Suffix) <= maxName {
			continue
		}
		for _, kind := range []string{"ClusterRequestList", "AccessRequestList"} {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(ClustersVersion.WithKind(kind))
			want := t.meta(*role).Labels
			err := t.Client.List(ctx, list, client.InNamespace(t.Namespace()), client.MatchingLabels{ManagedByLabel: want[ManagedByLabel], purposeLabel: want[purposeLabel]})
			if err != nil {
				return fmt.Errorf("listing the tenant's requests: %w", err)
			}
			if len(list.Items) > 0 {
				role.name = list.Items[0].Name
			}
		}
	}
	return nil
}

// Access requests access to a cluster, anew if it was lost, and returns the
// current credentials. Until there are some, the error wraps ErrPending.
func (t Tenant) Access(ctx context.Context, role Role) (Credentials, error) {
	request := &AccessRequest{ObjectMeta: t.meta(role), Spec: AccessRequestSpec{
		RequestRef: &Reference{Namespace: t.Namespace(), Name: t.Key.Name},
		Token:      &role.Token,
	}}
	if role.Purpose != "" {
		if err := t.cluster(ctx, t.meta(role), role.Purpose); err != nil {
			return Credentials{}, err
		}
		request.Spec.RequestRef.Name = request.Name
	}
	return t.access(ctx, request)
}

// HasRequest reports whether access was requested and has not been released.
func (t Tenant) HasRequest(ctx context.Context) (bool, error) {
	request := &AccessRequest{}
	found, err := t.find(ctx, t.ControlPlane, request)
	return found && (request.DeletionTimestamp == nil || slices.Contains(request.Finalizers, AccessFinalizer)), err
}

// Replace deletes a granted request whose credentials no longer work, unless it was created
// after createdBy, so that Access makes a new one. It reports whether it did.
func (t Tenant) Replace(ctx context.Context, role Role, createdBy time.Time) (bool, error) {
	request := &AccessRequest{}
	found, err := t.find(ctx, role, request)
	if !found || request.CreationTimestamp.After(createdBy) {
		return false, err
	}
	if err := t.Client.Delete(ctx, request, client.Preconditions{UID: &request.UID}); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("deleting the request %s: %w", request.Name, err)
	}
	return true, nil
}

// find reads the tenant's request into request, and reports whether there is one that is ours.
func (t Tenant) find(ctx context.Context, role Role, request client.Object) (bool, error) {
	want := t.meta(role)
	err := t.Client.Get(ctx, client.ObjectKey{Namespace: want.Namespace, Name: want.Name}, request)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the request %s: %w", want.Name, err)
	}
	return err == nil && hasLabels(request, want.Labels), nil
}

func (t Tenant) meta(role Role) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:  t.Namespace(),
		Name:       cmp.Or(role.name, RequestName(t.Controller, t.Key.Name, role.Suffix)),
		Labels:     requestLabels(t.Controller, t.Key, role.ID),
		Finalizers: []string{AccessFinalizer},
	}
}

// WorkloadNamespace is this provider's namespace for the tenant on the workload cluster.
func (t Tenant) WorkloadNamespace() string {
	return "spr-" + Hash(t.Controller) + strings.TrimPrefix(t.Namespace(), "mcp-")
}
