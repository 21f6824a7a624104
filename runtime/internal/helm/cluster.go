package helm

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// maxAnswer is the most that one lookup may return, in bytes.
	maxAnswer = 64 << 20
	// slowAnswer is the mean time to an answer past which a cluster counts as slow.
	slowAnswer = 100 * time.Millisecond
)

// features are what .Capabilities says of a cluster.
type features struct {
	Version string
	APIs    []string
}

func discover(cluster *rest.Config) (*features, error) {
	server, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	// A tenant's broken aggregated API must not hold up the service.
	groups, lists, err := server.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	found := &features{Version: info.GitVersion}
	for _, group := range groups {
		for _, v := range group.Versions {
			found.APIs = append(found.APIs, v.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			found.APIs = append(found.APIs, path.Join(list.GroupVersion, resource.Kind))
		}
	}
	return found, nil
}

// relay makes a child's requests to the cluster, so that the child needs no credentials.
type relay struct {
	client  *http.Client
	server  *url.URL
	limiter flowcontrol.RateLimiter

	requests int
	waited   time.Duration
}

func newRelay(cluster *rest.Config) (*relay, error) {
	server, _, err := rest.DefaultServerUrlFor(cluster)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(cluster)
	return &relay{client: client, server: server, limiter: cluster.RateLimiter}, err
}

func (r *relay) get(ctx context.Context, q question) (answer, error) {
	defer func(start time.Time) { r.requests, r.waited = r.requests+1, r.waited+time.Since(start) }(time.Now())
	if r.limiter != nil {
		if err := r.limiter.Wait(ctx); err != nil {
			return answer{}, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(r.server.String(), "/")+q.URI, nil)
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Accept", q.Accept)
	resp, err := r.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		err = fmt.Errorf("the answer for %s is past the limit of %d MiB", req.URL.Path, maxAnswer>>20)
	}
	return answer{Status: resp.StatusCode, Header: resp.Header, Body: body}, err
}

// slow reports whether the cluster is why a render took that long.
func (r *relay) slow(took time.Duration) bool {
	return r.waited > took/2 && r.waited > time.Duration(r.requests)*slowAnswer
}
