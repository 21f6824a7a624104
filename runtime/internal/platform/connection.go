package platform

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Connections keeps a tenant's connections between reconciles. The zero value is ready to use.
type Connections struct{ controlPlane, workload link }

// link holds the current connection to one cluster, and the backoff for renewing its credentials.
type link struct {
	current *connection
	renewal renewal
}

// connection is the HTTP client for one set of credentials.
type connection struct {
	credentials Credentials
	config      *rest.Config
	http        *http.Client
	guard       *guard.Guard
	// refused is set after a failure that may mean that the credentials no longer work.
	refused atomic.Bool
	// identity caches the result of Cluster.Identity.
	identity atomic.Pointer[string]
}

// refresh reads the credentials, and reconnects if they have changed.
func (l *link) refresh(ctx context.Context, o SessionOptions, tenant Tenant, role Role) error {
	credentials, err := tenant.Access(ctx, role)
	if err != nil {
		return err
	}
	if l.current == nil || l.current.credentials != credentials {
		l.current, err = dial(o, credentials)
		if err != nil {
			return fmt.Errorf("connecting to the tenant's cluster: %w", err)
		}
	}
	if fault := l.current.diagnose(ctx, role.Token); fault != noFault {
		return l.renew(ctx, tenant, role, fault, o.Clock.Now())
	}
	return nil
}

func (l *link) open(ctx context.Context, o SessionOptions, tenant Tenant, role Role) (*Cluster, error) {
	if !o.Unchanged || l.current == nil || l.current.refused.Load() {
		if err := l.refresh(ctx, o, tenant, role); err != nil {
			return nil, err
		}
	}
	c := l.current
	fresh, err := apiutil.NewDynamicRESTMapper(c.config, c.http) // It runs discovery only when it is used.
	if err != nil {
		return nil, err
	}
	live, err := client.New(c.config, client.Options{Scheme: o.Scheme, HTTPClient: c.http, Mapper: mapper{fresh, cache.NewExpiring()}})
	if err != nil {
		return nil, err
	}
	return &Cluster{Client: live, Config: c.config, Credentials: c.credentials, Guard: c.guard, connection: c}, nil
}

// renew gets new credentials from the platform, which notices neither that a tenant has deleted the ServiceAccount or
// the binding behind a token, nor that a cluster's CA was rotated.
//
// While it waits for a rewritten kubeconfig, it returns nil. No watch reports that, so the reconcile has to fail on the
// cluster's own error, and be retried.
func (l *link) renew(ctx context.Context, tenant Tenant, role Role, fault accessFault, now time.Time) error {
	grant := l.current.credentials.grant
	switch l.renewal.next(fault, grant, now) {
	case rewriteKubeconfig:
		return tenant.requestRewrite(ctx, grant)
	case replaceRequest:
		if replaced, err := tenant.Replace(ctx, role, grant.createdAt()); !replaced {
			return err
		}
		return fmt.Errorf("%w to replace credentials that no longer work", ErrPending)
	default:
		return nil
	}
}

func dial(o SessionOptions, credentials Credentials) (*connection, error) {
	config, err := o.Tenant.RESTConfig(credentials)
	if err != nil {
		return nil, err
	}
	c := &connection{credentials: credentials, config: o.Configure(config)}
	c.config.Wrap(c.noteRefusals)
	c.http, err = rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, err
	}
	c.guard, err = guard.New(c.config)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// noteRefusals sets refused after a certificate error, a 401, or a 403 for a read. A forbidden write may be due to
// admission.
func (c *connection) noteRefusals(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if isCertificateError(err) || err == nil && (resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && req.Method == http.MethodGet) {
			c.refused.Store(true)
		}
		return resp, err
	})
}

// diagnose checks, after a refused request, whether the credentials still reach the cluster and have their permissions.
func (c *connection) diagnose(ctx context.Context, token Token) accessFault {
	if !c.refused.Swap(false) {
		return noFault
	}
	reviews, err := authorization.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return noFault
	}
	for _, right := range sampleRights(token) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		switch {
		case isCertificateError(err):
			return untrustedCertificate
		case apierrors.IsUnauthorized(err), err == nil && !review.Status.Allowed:
			return revokedToken
		}
	}
	return noFault
}

// sampleRights returns one permission from each binding that token asks for. It skips named roles other than
// cluster-admin, because their rules are unknown.
func sampleRights(token Token) []authorizationv1.ResourceAttributes {
	// Every authenticated user has this permission.
	rights := []authorizationv1.ResourceAttributes{{Group: authorizationv1.GroupName, Resource: "selfsubjectaccessreviews", Verb: "create"}}
	if slices.Contains(token.RoleRefs, ClusterAdmin) {
		rights = append(rights, authorizationv1.ResourceAttributes{Group: "*", Resource: "*", Verb: "*"})
	}
	for _, permission := range token.Permissions {
		for _, rule := range permission.Rules {
			if len(rule.APIGroups) > 0 && len(rule.Resources) > 0 && len(rule.Verbs) > 0 && len(rule.ResourceNames) == 0 {
				rights = append(rights, authorizationv1.ResourceAttributes{Namespace: permission.Namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0]})
				break
			}
		}
	}
	return rights
}

// unservedFor is how long a "no such kind" answer is cached. Each such answer costs a discovery request, which would
// otherwise be repeated for every object of the kind.
const unservedFor = 250 * time.Millisecond

// mapper answers from a table for the stable built-in kinds. For other kinds it asks a RESTMapper that is created for
// each reconcile, because with stale discovery data a kind that has moved to another version would look removed.
type mapper struct {
	meta.RESTMapper
	unserved *cache.Expiring
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	asked := kind.WithVersion(strings.Join(versions, ","))
	if mapping := kube.StableMapping(kind); mapping != nil && (asked.Version == "" || asked.Version == "v1") {
		return mapping, nil
	}
	if err, known := m.unserved.Get(asked); known {
		return nil, err.(error)
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if meta.IsNoMatchError(err) {
		m.unserved.Set(asked, err, unservedFor)
	}
	return mapping, err
}
