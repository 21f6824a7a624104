package platform

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// Access requests access to the ControlPlane, anew if it was lost, and returns
// the current credentials. Until there are some, the error wraps ErrPending.
func (t Tenant) Access(ctx context.Context) (Credentials, error) {
	return t.access(ctx, t.request())
}

// HasRequest reports whether access was requested and has not been released.
func (t Tenant) HasRequest(ctx context.Context) (bool, error) {
	request, err := t.current(ctx)
	if request == nil {
		return false, err
	}
	return request.DeletionTimestamp == nil || slices.Contains(request.Finalizers, AccessFinalizer), nil
}

// Release gives up access. If patient, it returns ErrPending until the platform
// has revoked it. If not, it leaves the request for the platform to finalize,
// which the platform cannot do once the cluster is gone.
func (t Tenant) Release(ctx context.Context, patient bool) error {
	request, err := t.current(ctx)
	if request != nil && request.DeletionTimestamp == nil {
		if err := t.Client.Delete(ctx, request); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting AccessRequest %s: %w", request.Name, err)
		}
		request, err = t.current(ctx)
	}
	if request == nil {
		return err
	}
	pending := fmt.Errorf("%w to revoke AccessRequest %s", ErrPending, client.ObjectKeyFromObject(request))
	if patient && slices.ContainsFunc(request.Finalizers, func(f string) bool { return f != AccessFinalizer }) {
		return pending
	}
	if err := t.dropFinalizer(ctx, request); apierrors.IsConflict(err) {
		return pending
	} else if err != nil {
		return fmt.Errorf("releasing AccessRequest %s: %w", request.Name, err)
	}
	return nil
}

// current returns the tenant's request, or nil if there is none that is ours.
func (t Tenant) current(ctx context.Context) (*AccessRequest, error) {
	want, request := t.request(), &AccessRequest{}
	err := t.Client.Get(ctx, client.ObjectKeyFromObject(want), request)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading AccessRequest %s: %w", want.Name, err)
	}
	if err == nil && hasLabels(request, want.Labels) {
		return request, nil
	}
	return nil, nil
}

func (t Tenant) request() *AccessRequest {
	return &AccessRequest{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:  t.Namespace(),
			Name:       RequestName(t.Controller, t.Key.Name, "mcp"),
			Labels:     requestLabels(t.Controller, t.Key, "mcp"),
			Finalizers: []string{AccessFinalizer},
		},
		Spec: AccessRequestSpec{
			RequestRef: &Reference{Namespace: t.Namespace(), Name: t.Key.Name},
			// A service's manifests grant rights of their own, and RBAC lets
			// nobody grant more than they hold.
			Token: &Token{RoleRefs: []RoleRef{{Kind: "ClusterRole", Name: "cluster-admin"}}},
		},
	}
}
