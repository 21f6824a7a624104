package platform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Tenant manages a provider's ClusterRequests and AccessRequests for one ControlPlane.
type Tenant struct {
	Platform
	// Controller is the name under which the provider makes requests for tenants.
	Controller string
	// Key is the namespace and name of the service object and its ControlPlane.
	Key types.NamespacedName
	Roles
	// RetainedLabel marks a ClusterRequest that stays for a deleted service's volume claims.
	RetainedLabel string
	// OnWorkload is set once the service has objects on the workload cluster. The request then loses that label.
	OnWorkload bool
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

// Deleting reports whether the platform is deleting the ControlPlane's cluster, or has done so. It deletes the
// ClusterRequest first, and then the tenant's namespace.
func (t Tenant) Deleting(ctx context.Context) (bool, error) {
	request, namespace := &ClusterRequest{}, kube.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	err := t.Client.Get(ctx, client.ObjectKey{Namespace: t.Namespace(), Name: t.Key.Name}, request)
	if !apierrors.IsNotFound(err) {
		return request.DeletionTimestamp != nil, err
	}
	err = t.Client.Get(ctx, client.ObjectKey{Name: t.Namespace()}, namespace)
	return apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// Role is one of the clusters that a provider uses for a tenant.
type Role struct {
	// Suffix ends the names of the requests. ID ends the value of their purpose label.
	Suffix, ID string
	// Purpose is the purpose of the cluster to request. It is empty for the ControlPlane, which already has a cluster.
	Purpose string
	Token   Token

	// name is set if the requests exist under a name other than the computed one.
	name string
}

// Roles has a Role for each of a tenant's clusters.
type Roles struct{ ControlPlane, Workload Role }

// ClusterAdmin is the role that may do anything.
var ClusterAdmin = RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}

// DefaultRoles ask for cluster-admin: a service's manifests grant rights of their
// own, and RBAC lets nobody grant more than they hold.
func DefaultRoles() Roles {
	admin := Token{RoleRefs: []RoleRef{ClusterAdmin}}
	return Roles{Role{Suffix: "mcp", ID: "mcp", Token: admin}, Role{Suffix: "wl", ID: "workload", Purpose: "workload", Token: admin}}
}

// FindRenamed finds requests with shortened names by their labels. Earlier versions of the platform's libraries
// shortened long names differently.
func (t *Tenant) FindRenamed(ctx context.Context) error {
	for _, role := range []*Role{&t.ControlPlane, &t.Workload} {
		if len(t.Controller+"--"+t.Key.Name+"--"+role.Suffix) <= maxName {
			continue
		}
		for _, kind := range []string{"ClusterRequest", "AccessRequest"} {
			list := kube.MetadataList(ClustersVersion.WithKind(kind))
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

// Access creates any missing requests for a cluster, and returns the current credentials. Until the platform grants
// them, the error wraps ErrPending.
func (t Tenant) Access(ctx context.Context, role Role) (Credentials, error) {
	request := &AccessRequest{ObjectMeta: t.meta(role), Spec: AccessRequestSpec{
		RequestRef: &Reference{Namespace: t.Namespace(), Name: t.Key.Name},
		Token:      &role.Token,
	}}
	if role.Purpose != "" {
		cluster, err := t.cluster(ctx, t.meta(role), role.Purpose)
		if err == nil && t.OnWorkload && cluster.Labels[t.RetainedLabel] != "" {
			err = t.setRetained(ctx, cluster, false)
		}
		if err != nil {
			return Credentials{}, err
		}
		request.Spec.RequestRef.Name = request.Name
	}
	return t.access(ctx, request)
}

// RequestKey names the tenant's AccessRequest for a cluster.
func (t Tenant) RequestKey(role Role) client.ObjectKey {
	return client.ObjectKey{Namespace: t.Namespace(), Name: t.meta(role).Name}
}

// HasRequest reports whether access was requested and has not been released.
func (t Tenant) HasRequest(ctx context.Context) (bool, error) {
	request := &AccessRequest{}
	found, err := t.find(ctx, t.ControlPlane, request)
	return found && (request.DeletionTimestamp == nil || slices.Contains(request.Finalizers, AccessFinalizer)), err
}

// HasWorkloadRequest reports whether either request exists that ties the tenant to its workload cluster.
func (t Tenant) HasWorkloadRequest(ctx context.Context) (bool, error) {
	if found, err := t.find(ctx, t.Workload, &ClusterRequest{}); found || err != nil {
		return found, err
	}
	return t.find(ctx, t.Workload, &AccessRequest{})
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

// find reads the tenant's request into request, and reports whether it exists and is ours.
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

// RetainCluster says whether the workload cluster has volume claims that must outlast the service. If so, Release leaves the
// ClusterRequest, because the platform may delete a cluster with its last request.
func (t Tenant) RetainCluster(ctx context.Context, retain bool) error {
	request := &ClusterRequest{}
	if found, err := t.find(ctx, t.Workload, request); !found || request.DeletionTimestamp != nil {
		return err
	}
	return t.setRetained(ctx, request, retain)
}

func (t Tenant) setRetained(ctx context.Context, request *ClusterRequest, retain bool) error {
	return kube.PatchMetadata(ctx, t.Client, request, func() {
		if retain {
			metav1.SetMetaDataLabel(&request.ObjectMeta, t.RetainedLabel, "true")
		} else if request.Labels[t.RetainedLabel] != "" {
			delete(request.Labels, t.RetainedLabel)
			controllerutil.AddFinalizer(request, AccessFinalizer)
		}
	})
}

// WorkloadNamespace is the usual name of this provider's namespace for the tenant on the workload cluster.
func (t Tenant) WorkloadNamespace() string {
	return "spr-" + Hash(t.Controller) + strings.TrimPrefix(t.Namespace(), "mcp-")
}

// Release deletes the tenant's requests, except a retained one. The ControlPlane's AccessRequest is last, because HasRequest looks for it.
//
// The platform cannot finalize a request once its cluster is gone, and the cluster may be deleted right after the
// service object. Release therefore returns ErrPending until the platform has revoked each request, or the request has
// been terminating for longer than patience. It returns the requests that it stopped waiting for.
func (t Tenant) Release(ctx context.Context, patience time.Duration) (unrevoked []string, err error) {
	hasCluster, err := t.HasCluster(ctx)
	if err != nil {
		return nil, err
	}
	controlPlanePatience := patience
	if !hasCluster {
		controlPlanePatience = 0
	}
	for _, next := range []struct {
		role     Role
		request  client.Object
		patience time.Duration
	}{
		{t.Workload, &AccessRequest{}, patience},
		{t.Workload, &ClusterRequest{}, patience},
		{t.ControlPlane, &AccessRequest{}, controlPlanePatience},
	} {
		left, err := t.release(ctx, next.role, next.request, next.patience)
		if err != nil {
			return nil, err
		}
		if left {
			unrevoked = append(unrevoked, client.ObjectKeyFromObject(next.request).String())
		}
	}
	return unrevoked, nil
}

func (t Tenant) release(ctx context.Context, role Role, request client.Object, patience time.Duration) (left bool, err error) {
	found, err := t.find(ctx, role, request)
	if found && request.GetDeletionTimestamp() == nil && request.GetLabels()[t.RetainedLabel] != "" {
		return false, t.dropFinalizer(ctx, request) // It would keep the tenant's namespace from being deleted.
	}
	if found && request.GetDeletionTimestamp() == nil {
		if err := t.Client.Delete(ctx, request); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("deleting the request %s: %w", request.GetName(), err)
		}
		found, err = t.find(ctx, role, request)
	}
	if !found {
		return false, err
	}
	pending := fmt.Errorf("%w to revoke the request %s", ErrPending, client.ObjectKeyFromObject(request))
	left = slices.ContainsFunc(request.GetFinalizers(), func(f string) bool { return f != AccessFinalizer })
	if deleted := request.GetDeletionTimestamp(); deleted == nil || left && patience > 0 && time.Since(deleted.Time) < patience {
		return false, pending
	}
	err = t.dropFinalizer(ctx, request)
	if apierrors.IsConflict(err) {
		return false, pending
	} else if err != nil {
		return false, fmt.Errorf("releasing the request %s: %w", request.GetName(), err)
	}
	return left, nil
}
