package helm

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/registry"
)

const pullTimeout = 2 * time.Minute

// Access is what it takes to pull from a registry. With no user, Helm's own login is used.
type Access struct{ Username, Password, CABundle string }

// Pull takes the newest version if ref names none.
func Pull(ctx context.Context, ref string, with Access) (*Chart, error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM([]byte(with.CABundle))
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer transport.CloseIdleConnections()
	client, err := registry.NewClient(
		registry.ClientOptHTTPClient(&http.Client{Transport: bound{ctx, transport}}),
		registry.ClientOptBasicAuth(with.Username, with.Password))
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
