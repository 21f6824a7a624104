package chart

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/provider"
)

// retryAfter keeps many tenants from each asking a registry that is down.
const retryAfter = 5 * time.Second

// attempt is one pull, which every tenant that needs that chart waits for.
type attempt struct {
	done  chan struct{}
	chart *helm.Chart
	err   error
}

// attempts holds an *attempt for each reference. A chart stays for the life of the process.
var attempts sync.Map

func pullFor(ctx context.Context, p *provider.Plan, version api.ChartVersion) (*helm.Chart, error) {
	if address, err := url.Parse(version.ChartURL); err != nil || address.User != nil || address.RawQuery != "" {
		// Tenants read the errors that quote it.
		return nil, errors.New("the version's chartURL must be an address with no password or query; credentials go into its chartPullSecret")
	}
	var with helm.Access
	var err error
	with.CABundle, err = p.CABundle(ctx)
	if err != nil {
		return nil, err
	}
	if version.ChartPullSecret != "" {
		secret, err := p.Secret(ctx, version.ChartPullSecret)
		if err != nil {
			return nil, err
		}
		with.Username, with.Password, err = login(secret, version.ChartURL)
		if isPreview := p.ControlPlaneConfig() == nil && len(secret.Data) == 0; err != nil && !isPreview {
			return nil, fmt.Errorf("the chartPullSecret %s %w", secret.Name, err)
		}
	}

	ref := strings.TrimSuffix(version.ChartURL, "/") + ":" + version.ChartVersion
	entry, underway := attempts.LoadOrStore(ref, &attempt{done: make(chan struct{})})
	a := entry.(*attempt)
	if !underway {
		go func() {
			// The pull outlives the reconcile that started it, so that a slow pull still finishes.
			a.chart, a.err = helm.Pull(context.WithoutCancel(ctx), ref, with)
			if a.err != nil {
				time.AfterFunc(retryAfter, func() { attempts.Delete(ref) })
			}
			close(a.done)
		}()
	}
	select {
	case <-a.done:
		return a.chart, a.err
	case <-time.After(retryAfter):
		return nil, provider.Wait("still pulling " + ref) // Do not block a reconcile worker.
	}
}

// login finds the credentials for a chart. Its errors quote nothing from the Secret.
func login(secret *corev1.Secret, chartURL string) (username, password string, err error) {
	if secret.Data[corev1.DockerConfigJsonKey] == nil && secret.Data[corev1.BasicAuthUsernameKey] != nil {
		return string(secret.Data[corev1.BasicAuthUsernameKey]), string(secret.Data[corev1.BasicAuthPasswordKey]), nil
	}
	var config struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if err := json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config); err != nil {
		return "", "", errors.New("has no valid " + corev1.DockerConfigJsonKey)
	}
	// The longest entry that is a prefix of the chart's address wins.
	address, best := canonical(chartURL)+"/", ""
	for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
		entry := config.Auths[key]
		prefix := strings.TrimSuffix(strings.TrimSuffix(canonical(key), "/v1"), "/v2") + "/"
		if !strings.HasPrefix(address, prefix) || len(prefix) < len(best) || entry.Auth+entry.Username == "" {
			continue
		}
		// If several of Docker Hub's host names match, the one in the chart's address wins.
		if host, _, _ := strings.Cut(key, "/"); len(prefix) == len(best) && !strings.Contains(chartURL, "://"+host+"/") {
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

// canonical removes the scheme of an address, and uses one host name for Docker Hub. `docker login` stores its
// credentials under index.docker.io, but its charts are at registry-1.docker.io.
func canonical(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, rest, _ := strings.Cut(address, "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return strings.TrimSuffix(host+"/"+rest, "/")
}
