package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	grantPoll = 250 * time.Millisecond
	// The platform renews a Secret long before its token expires, so reading it once a minute is enough. After a
	// refused request it is read sooner.
	refreshEvery   = time.Minute
	refreshAtMost  = time.Second
	refreshTimeout = 10 * time.Second
	probeTimeout   = 5 * time.Second
)

// Onboarding is a provider's request for access to the onboarding cluster.
type Onboarding struct {
	Platform
	Controller string
	Namespace  string
	// Command is the provider's subcommand. Each subcommand has its own requests.
	Command string
	Token   Token
	// Poll is how often Connect checks whether access was granted. Zero means 250 ms.
	Poll time.Duration
}

// Connect requests access, and waits until it works or ctx ends. Clients that use the returned config switch to the new
// kubeconfig when the platform replaces it.
func (o Onboarding) Connect(ctx context.Context) (*rest.Config, error) {
	rt := &rotatingTransport{source: o}
	waiting := ErrPending
	err := wait.PollUntilContextCancel(ctx, cmp.Or(o.Poll, grantPoll), true, func(ctx context.Context) (bool, error) {
		// The request outlives the process, so its kubeconfig may have stopped working long ago.
		err := rt.refresh(ctx, true)
		switch {
		case errors.Is(err, ErrPending):
			waiting = err
			return false, nil
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // Another replica was faster.
			return false, nil
		}
		return err == nil, err
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("gave up %w", waiting)
	}
	if err != nil {
		return nil, err
	}
	rt.read = time.Now()
	return &rest.Config{Host: rt.server.String(), Transport: rt, QPS: -1}, nil
}

func (o Onboarding) credentials(ctx context.Context) (Credentials, error) {
	meta := metav1.ObjectMeta{
		Namespace: o.Namespace,
		Name:      RequestName(o.Controller, "onboarding-"+o.Command, ""),
		Labels:    map[string]string{ManagedByLabel: ManagedBy(o.Controller)},
	}
	if _, err := o.cluster(ctx, *meta.DeepCopy(), "onboarding"); err != nil {
		return Credentials{}, err
	}
	return o.access(ctx, &AccessRequest{ObjectMeta: meta, Spec: AccessRequestSpec{
		RequestRef: &Reference{Namespace: meta.Namespace, Name: meta.Name},
		Token:      &o.Token,
	}})
}

// replace deletes the AccessRequest of a grant, unless another replica has replaced it already.
func (o Onboarding) replace(ctx context.Context, g grant) error {
	request := &AccessRequest{ObjectMeta: metav1.ObjectMeta{Namespace: g.key.Namespace, Name: g.key.Name}}
	err := o.Client.Delete(ctx, request, client.Preconditions{UID: &g.uid})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting AccessRequest %s: %w", g.key, err)
	}
	return nil
}

// rotatingTransport sends each request with the latest credentials it knows.
type rotatingTransport struct {
	source Onboarding

	mu     sync.Mutex
	next   http.RoundTripper
	server *url.URL
	read   time.Time
	// failed is set if a request since the last read has failed in a way that a newer kubeconfig may fix. suspect is set
	// if the failure was an accessFault.
	failed, suspect bool
	renewal         renewal
}

func (t *rotatingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	next, server := t.current(req.Context())
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host, req.Host = server.Scheme, server.Host, ""
	resp, err := next.RoundTrip(req)
	if err != nil || resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.failed, t.suspect = true, t.suspect || faultOf(resp, err) != noFault
	}
	return resp, err
}

func faultOf(resp *http.Response, err error) accessFault {
	switch {
	case isCertificateError(err):
		return untrustedCertificate
	case err == nil && resp.StatusCode == http.StatusUnauthorized:
		return revokedToken
	default:
		return noFault
	}
}

func (t *rotatingTransport) current(ctx context.Context) (http.RoundTripper, *url.URL) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if age := time.Since(t.read); age > refreshEvery || t.failed && age > refreshAtMost {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		if err := t.refresh(ctx, t.suspect); err != nil {
			log.FromContext(ctx).Error(err, "No new credentials for the onboarding cluster yet")
		}
		t.read, t.failed, t.suspect = time.Now(), false, false
	}
	return t.next, t.server
}

// refresh switches to the platform's current credentials. If verify is set, it tries them, and has them renewed if they
// do not work. The error then wraps ErrPending.
//
// Reading before trying means that a replica never replaces what another replica has just had renewed.
func (t *rotatingTransport) refresh(ctx context.Context, verify bool) error {
	credentials, err := t.source.credentials(ctx)
	if err == nil {
		err = t.use(credentials)
	}
	if err != nil || !verify {
		return err
	}
	fault, cause := t.probe(ctx)
	if fault == noFault {
		return nil
	}
	switch t.renewal.next(fault, credentials.grant, time.Now()) {
	case rewriteKubeconfig:
		err = t.source.requestRewrite(ctx, credentials.grant)
	case replaceRequest:
		err = t.source.replace(ctx, credentials.grant)
	}
	return cmp.Or(err, fmt.Errorf("%w to renew AccessRequest %s, whose kubeconfig does not work: %s", ErrPending, credentials.grant.key, cause))
}

// probe sends one request that needs no permission. A cluster that is unreachable has no accessFault.
func (t *rotatingTransport) probe(ctx context.Context) (fault accessFault, cause string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.server.JoinPath("version").String(), nil)
	if err != nil {
		return noFault, ""
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return faultOf(nil, err), err.Error()
	}
	defer resp.Body.Close()
	return faultOf(resp, nil), resp.Status
}

func (t *rotatingTransport) use(credentials Credentials) error {
	cfg, err := t.source.RESTConfig(credentials)
	if err != nil {
		return err
	}
	next, err := rest.TransportFor(cfg)
	if err != nil {
		return err
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return err
	}
	t.next, t.server = next, server
	return nil
}

// Find returns the AccessRequest that an earlier Connect has made. It looks in all namespaces if o has none.
func (o Onboarding) Find(ctx context.Context) (client.ObjectKey, error) {
	name, list := RequestName(o.Controller, "onboarding-"+o.Command, ""), kube.MetadataList(ClustersVersion.WithKind("AccessRequest"))
	if err := o.Client.List(ctx, list, client.InNamespace(o.Namespace), client.MatchingFields{"metadata.name": name}); err != nil {
		return client.ObjectKey{}, fmt.Errorf("looking for the AccessRequest %s: %w", name, err)
	} else if len(list.Items) != 1 {
		return client.ObjectKey{}, fmt.Errorf("there are %d AccessRequests named %s; if the provider has run, set POD_NAMESPACE to its namespace", len(list.Items), name)
	}
	return client.ObjectKeyFromObject(&list.Items[0]), nil
}
