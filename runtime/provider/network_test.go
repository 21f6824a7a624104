package provider

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/landscape"
)

// network is the transport of a provider under test. It keeps a list of the requests, and injects faults.
type network struct {
	mu       sync.Mutex
	rules    []*rule
	requests []request
	// serialWrites sends writes one at a time, for a test that acts between any two.
	serialWrites bool
	writing      sync.Mutex
}

// request has the parts of an HTTP request that tests match on.
type request struct {
	host, method, path string
	watch, dryRun      bool
}

func (r request) to(cluster landscape.Cluster) bool {
	return strings.Contains(cluster.Config.Host, r.host)
}
func (r request) writes() bool   { return r.method != http.MethodGet && !r.dryRun }
func (r request) String() string { return r.method + " " + r.path }

type (
	match func(request) bool
	// fault answers in place of the server, which it can reach through send.
	fault func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error)
	rule  struct {
		match match
		fault fault
	}
)

func (n *network) wrap(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		query := req.URL.Query()
		r := request{req.URL.Host, req.Method, req.URL.Path, query.Get("watch") == "true", query.Has("dryRun")}
		if n.serialWrites && r.writes() {
			n.writing.Lock()
			defer n.writing.Unlock()
		}
		n.mu.Lock()
		n.requests = append(n.requests, r)
		rules := slices.Clone(n.rules)
		n.mu.Unlock()

		send := func() (*http.Response, error) { return next.RoundTrip(req) }
		for _, rule := range slices.Backward(rules) {
			if inner := send; rule.match(r) {
				send = func() (*http.Response, error) { return rule.fault(req, inner) }
			}
		}
		return send()
	})
}

// inject applies f to the requests that m matches, until heal is called.
func (n *network) inject(m match, f fault) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	added := &rule{m, f}
	n.rules = append(n.rules, added)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.rules = slices.DeleteFunc(n.rules, func(r *rule) bool { return r == added })
	}
}

// seen returns the requests since the last forget that m matches.
func (n *network) seen(m match) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var found []string
	for _, r := range n.requests {
		if m(r) {
			found = append(found, r.String())
		}
	}
	return found
}

func (n *network) forget() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests = nil
}

func toControlPlane(r request) bool     { return r.to(land.ControlPlane) }
func controlPlaneWrites(r request) bool { return toControlPlane(r) && r.writes() }
func watchesNotes(r request) bool       { return r.watch && strings.HasSuffix(r.path, "/notes") }

func listsNotes(r request) bool {
	return r.method == http.MethodGet && !r.watch && strings.HasSuffix(r.path, "/notes")
}

func call(method, pathPart string) match {
	return func(r request) bool {
		return toControlPlane(r) && r.method == method && strings.Contains(r.path, pathPart)
	}
}

func answer(code int) fault {
	return func(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
		body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":"injected %[1]d"}`, code)
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: req}, nil
	}
}

func hang(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func refuse(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("no route to host")}
}

// before runs action once, just before the first matching request goes out.
func before(action func()) fault {
	once := sync.OnceFunc(action)
	return func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		once()
		return send()
	}
}
