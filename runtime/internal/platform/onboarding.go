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
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	grantPoll = 250 * time.Millisecond
	// The platform renews a Secret long before its token expires, so reading it once a minute is enough. After a
	// refused request it is read sooner.
	refreshEvery   = time.Minute
	refreshAtMost  = time.Second
	refreshTimeout = 10 * time.Second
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

// Connect requests access, and waits for it until ctx ends. Clients that use the returned config switch to the new
// kubeconfig when the platform replaces it.
func (o Onboarding) Connect(ctx context.Context) (*rest.Config, error) {
	var credentials Credentials
	waiting := ErrPending
	err := wait.PollUntilContextCancel(ctx, cmp.Or(o.Poll, grantPoll), true, func(ctx context.Context) (bool, error) {
		var err error
		credentials, err = o.credentials(ctx)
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
	rt := &rotatingTransport{source: o, read: time.Now()}
	if err := rt.use(credentials); err != nil {
		return nil, err
	}
	return &rest.Config{Host: rt.server.String(), Transport: rt, QPS: -1}, nil
}

func (o Onboarding) credentials(ctx context.Context) (Credentials, error) {
	meta := metav1.ObjectMeta{
		Namespace: o.Namespace,
		Name:      RequestName(o.Controller, "onboarding-"+o.Command, ""),
		Labels:    map[string]string{ManagedByLabel: ManagedBy(o.Controller)},
	}
	if err := o.cluster(ctx, *meta.DeepCopy(), "onboarding"); err != nil {
		return Credentials{}, err
	}
	return o.access(ctx, &AccessRequest{ObjectMeta: meta, Spec: AccessRequestSpec{
		RequestRef: &Reference{Namespace: meta.Namespace, Name: meta.Name},
		Token:      &o.Token,
	}})
}

// rotatingTransport sends each request with the latest credentials it knows.
type rotatingTransport struct {
	source Onboarding

	mu      sync.Mutex
	next    http.RoundTripper
	server  *url.URL
	read    time.Time
	refused bool
}

func (t *rotatingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	next, server := t.current(req.Context())
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host, req.Host = server.Scheme, server.Host, ""
	resp, err := next.RoundTrip(req)
	if err != nil || resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refused = true
	}
	return resp, err
}

func (t *rotatingTransport) current(ctx context.Context) (http.RoundTripper, *url.URL) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if age := time.Since(t.read); age > refreshEvery || t.refused && age > refreshAtMost {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		credentials, err := t.source.credentials(ctx)
		if err == nil {
			err = t.use(credentials)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Keeping the previous credentials for the onboarding cluster")
		}
		t.read, t.refused = time.Now(), false
	}
	return t.next, t.server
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
