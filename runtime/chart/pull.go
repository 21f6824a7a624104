package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/registry"
	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/provider"
)

const (
	pullTimeout = 2 * time.Minute
	// retryAfter keeps many tenants from each asking a registry that is down.
	retryAfter = 5 * time.Second
)

// access is what it takes to pull from a registry.
type access struct{ username, password, caBundle string }

// attempt is one pull, which every tenant that needs that chart waits for.
type attempt struct {
	done  chan struct{}
	chart *Chart
	err   error
}

// attempts holds an *attempt for each reference. A chart stays for the life of the process.
var attempts sync.Map

func pullFor(ctx context.Context, p *provider.Plan, version api.ChartVersion) (*Chart, error) {
	var with access
	var err error
	if with.caBundle, err = p.CABundle(ctx); err != nil {
		return nil, err
	}
	if version.ChartPullSecret != "" && p.ControlPlaneConfig() != nil {
		secret, err := p.Secret(ctx, version.ChartPullSecret)
		if err != nil {
			return nil, err
		}
		if with.username, with.password, err = login(secret, version.ChartURL); err != nil {
			return nil, fmt.Errorf("the chartPullSecret %s %w", secret.Name, err)
		}
	}

	ref := strings.TrimSuffix(version.ChartURL, "/") + ":" + version.ChartVersion
	entry, underway := attempts.LoadOrStore(ref, &attempt{done: make(chan struct{})})
	a := entry.(*attempt)
	if !underway {
		go func() {
			// The pull outlives the pass that began it, so a slow one still ends.
			if a.chart, a.err = pull(context.WithoutCancel(ctx), ref, with); a.err != nil {
				time.AfterFunc(retryAfter, func() { attempts.Delete(ref) })
			}
			close(a.done)
		}()
	}
	select {
	case <-a.done:
		return a.chart, a.err
	case <-time.After(retryAfter):
		return nil, fmt.Errorf("still pulling %s", ref) // The worker has other tenants to serve.
	}
}

func pull(ctx context.Context, ref string, with access) (*Chart, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM([]byte(with.caBundle))
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer transport.CloseIdleConnections()
	client, err := registry.NewClient(
		registry.ClientOptHTTPClient(&http.Client{Transport: bound{ctx, transport}}),
		registry.ClientOptBasicAuth(with.username, with.password))
	if err != nil {
		return nil, err
	}

	name := strings.TrimPrefix(ref, "oci://")
	if !strings.ContainsAny(path.Base(name), ":@") {
		versions, err := client.Tags(name)
		var newest string
		if err == nil {
			newest, err = registry.GetTagMatchingVersionOrConstraint(versions, "")
		}
		if err != nil {
			return nil, fmt.Errorf("finding the newest version of %s: %w", ref, err)
		}
		name += ":" + newest
	}
	result, err := client.Pull(name)
	if err != nil {
		return nil, fmt.Errorf("pulling %s: %w", ref, err)
	}
	return fromArchive(result.Chart.Data)
}

// bound gives its context to the requests of Helm's client, which takes none.
type bound struct {
	ctx  context.Context
	next http.RoundTripper
}

func (b bound) RoundTrip(req *http.Request) (*http.Response, error) {
	return b.next.RoundTrip(req.WithContext(b.ctx))
}

// login finds the credentials for a chart. Its errors quote nothing from the Secret.
func login(secret *corev1.Secret, chartURL string) (username, password string, err error) {
	var config struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
		return "", "", errors.New("has no valid " + corev1.DockerConfigJsonKey)
	}
	// Of the entries that are a prefix of the chart's address, the longest is meant.
	address, best := strings.TrimPrefix(chartURL, "oci://")+"/", ""
	for key, entry := range config.Auths {
		prefix := strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
		prefix = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(prefix, "/"), "/v1"), "/v2") + "/"
		if !strings.HasPrefix(address, prefix) || len(prefix) <= len(best) {
			continue
		}
		best, username, password = prefix, entry.Username, entry.Password
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			username, password, _ = strings.Cut(string(pair), ":")
		}
	}
	if best == "" {
		return "", "", errors.New("has no credentials for " + chartURL)
	}
	return username, password, nil
}
