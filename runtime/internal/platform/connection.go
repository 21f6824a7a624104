package platform

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// A request must be this old to be replaced. The age doubles with each replacement
// that does not last, so a cluster that refuses every token does not keep the platform busy.
const (
	firstReplacement = 5 * time.Second
	lastReplacement  = 5 * time.Minute
)

// Connections keeps a tenant's connections between passes. The zero value is ready to use.
type Connections struct{ controlPlane, workload link }

// link is the way to one cluster, through one connection after another.
type link struct {
	current  *connection
	replaced time.Time
	backoff  time.Duration
}

// connection reaches a cluster for as long as its credentials last.
type connection struct {
	credentials Credentials
	config      *rest.Config
	http        *http.Client
	guard       *guard.Guard
	// refused is set by an answer that may mean that the credentials are void.
	refused atomic.Bool
}

// refresh reads the credentials, and connects anew if they have changed.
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
	if l.current.void(ctx, role.Token) {
		return l.replace(ctx, tenant, role, o.Clock.Now())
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
	fresh, err := apiutil.NewDynamicRESTMapper(c.config, c.http) // It asks only when it is used.
	if err != nil {
		return nil, err
	}
	live, err := client.New(c.config, client.Options{Scheme: o.Scheme, HTTPClient: c.http, Mapper: newMapper(fresh)})
	if err != nil {
		return nil, err
	}
	return &Cluster{Client: live, Config: c.config, Credentials: c.credentials, Guard: c.guard}, nil
}

// replace has access requested anew. The platform does not notice that a tenant has
// deleted the ServiceAccount or the binding that it made.
func (l *link) replace(ctx context.Context, tenant Tenant, role Role, now time.Time) error {
	if now.Sub(l.replaced) > 2*lastReplacement {
		l.backoff = firstReplacement
	}
	replaced, err := tenant.Replace(ctx, role, now.Add(-l.backoff))
	if !replaced {
		return err
	}
	l.replaced, l.backoff = now, min(2*l.backoff, lastReplacement)
	return fmt.Errorf("%w to replace credentials that the cluster refuses", ErrPending)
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

// noteRefusals passes over a forbidden write, which may be the work of admission.
func (c *connection) noteRefusals(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && (resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && req.Method == http.MethodGet) {
			c.refused.Store(true)
		}
		return resp, err
	})
}

// void asks, after a refusal, whether the credentials have lost any of what was granted.
func (c *connection) void(ctx context.Context, token Token) bool {
	if !c.refused.Swap(false) {
		return false
	}
	reviews, err := authorization.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(sampleRights(token), func(right authorizationv1.ResourceAttributes) bool {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return apierrors.IsUnauthorized(err) || err == nil && !review.Status.Allowed
	})
}

// sampleRights returns one right from each binding that token stands for. What a named
// role allows is unknown, unless it is cluster-admin.
func sampleRights(token Token) []authorizationv1.ResourceAttributes {
	// Whoever is authenticated has the first.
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
