package platform

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// ErrAccessClosed is wrapped by the error for a request that can no longer be created, because the tenant's namespace
// on the platform cluster is being deleted.
var ErrAccessClosed = errors.New("access is gone")

// Cluster is the access to one cluster during one reconcile.
type Cluster struct {
	// Client is not cached.
	Client      client.Client
	Config      *rest.Config
	Credentials Credentials
	Guard       *guard.Guard
	// Namespace is set for a workload cluster, to the tenant's namespace there.
	Namespace string

	connection *connection
}

// Identity returns the UID of the namespace kube-system. It tells a cluster from an earlier one of the same name.
func (c *Cluster) Identity(ctx context.Context) (string, error) {
	if known := c.connection.identity.Load(); known != nil {
		return *known, nil
	}
	system := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
	if err := c.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return "", fmt.Errorf("identifying the ControlPlane: %w", err)
	}
	c.connection.identity.Store(new(string(system.UID)))
	return string(system.UID), nil
}

// Clusters are the clusters that a step may use. A cluster that it must not use, or does not need, is nil.
type Clusters struct{ ControlPlane, Workload *Cluster }

// SessionOptions are what a Session needs.
type SessionOptions struct {
	Tenant Tenant
	// Renamed is set if requests may exist under the names of older libraries.
	Renamed bool
	// Unchanged is set if the requests have not changed since a reconcile was last granted access.
	Unchanged bool
	Scheme    *runtime.Scheme
	// Configure returns the config with which to reach one of the tenant's clusters.
	Configure func(*rest.Config) *rest.Config
	// ReleaseTimeout is how long the platform gets to revoke a request.
	ReleaseTimeout time.Duration
	Memory         *Connections
	Clock          clock.PassiveClock
}

// Session is the access to a tenant's clusters during one reconcile. It connects to each cluster on first use.
type Session struct {
	SessionOptions
	opened Clusters
}

// HasCluster reports whether the ControlPlane has a cluster that is not being deleted.
func (s *Session) HasCluster(ctx context.Context) (bool, error) {
	if s.Unchanged {
		return true, nil
	}
	return s.Tenant.HasCluster(ctx)
}

// Deleting reports whether the platform is deleting the ControlPlane's cluster, or has done so.
func (s *Session) Deleting(ctx context.Context) (bool, error) { return s.Tenant.Deleting(ctx) }

// HasWorkloadRequest reports whether a request exists that ties the tenant to its workload cluster.
func (s *Session) HasWorkloadRequest(ctx context.Context) (bool, error) {
	tenant, err := s.requests(ctx)
	if err != nil {
		return false, err
	}
	return tenant.HasWorkloadRequest(ctx)
}

// HasRequest reports whether access was requested and has not been released.
func (s *Session) HasRequest(ctx context.Context) (bool, error) {
	tenant, err := s.requests(ctx)
	if err != nil {
		return false, err
	}
	return tenant.HasRequest(ctx)
}

// ControlPlane requests access to the tenant's cluster. Until it is granted, the
// error wraps platform.ErrPending.
func (s *Session) ControlPlane(ctx context.Context) (*Cluster, error) {
	if s.opened.ControlPlane != nil {
		return s.opened.ControlPlane, nil
	}
	tenant, err := s.requests(ctx)
	if err != nil {
		return nil, err
	}
	s.opened.ControlPlane, err = s.Memory.controlPlane.open(ctx, s.SessionOptions, tenant, tenant.ControlPlane)
	return s.opened.ControlPlane, err
}

// Workload is like ControlPlane, for the workload cluster.
func (s *Session) Workload(ctx context.Context) (*Cluster, error) {
	if s.opened.Workload != nil {
		return s.opened.Workload, nil
	}
	tenant, err := s.requests(ctx)
	if err != nil {
		return nil, err
	}
	s.opened.Workload, err = s.Memory.workload.open(ctx, s.SessionOptions, tenant, tenant.Workload)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, fmt.Errorf("%w, so the namespace %s stays on the workload cluster", ErrAccessClosed, tenant.WorkloadNamespace())
	}
	return s.opened.Workload, err
}

// Reach tests the access to the ControlPlane with one request. Until the platform has granted or replaced the
// credentials, the error wraps ErrPending.
func (s *Session) Reach(ctx context.Context) error {
	cluster, err := s.ControlPlane(ctx)
	if err != nil {
		return err
	}
	// Even a migrated provider may list CRDs.
	err = cluster.Client.List(ctx, kube.MetadataList(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")), client.Limit(1))
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%w to replace credentials that the ControlPlane refuses: %s", ErrPending, text.Cause(err))
	}
	if isCertificateError(err) {
		return fmt.Errorf("%w to renew a kubeconfig that does not accept the ControlPlane's certificate: %s", ErrPending, text.Cause(err))
	}
	return err
}

// requests returns the Tenant, after looking up any requests that have older names.
func (s *Session) requests(ctx context.Context) (Tenant, error) {
	if s.Renamed {
		if err := s.Tenant.FindRenamed(ctx); err != nil {
			return s.Tenant, err
		}
		s.Renamed = false
	}
	return s.Tenant, nil
}

// Release gives up all access. While the platform is revoking it, the error wraps ErrPending.
// The result names the requests that the platform did not finalize within ReleaseTimeout.
func (s *Session) Release(ctx context.Context) (unrevoked []string, err error) {
	tenant, err := s.requests(ctx)
	if err != nil {
		return nil, err
	}
	return tenant.Release(ctx, s.ReleaseTimeout)
}

// Connected returns the ControlPlane if this session has access to it already, or else nil.
func (s *Session) Connected() *Cluster { return s.opened.ControlPlane }
