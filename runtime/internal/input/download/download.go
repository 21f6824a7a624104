// Package download reads over HTTPS, within limits of time and size.
package download

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/manifest"
)

// Timeout bounds all the requests of one transport.
const Timeout = 2 * time.Minute

var errTooLarge = fmt.Errorf("the download is past the limit of %d MiB", manifest.MaxSize>>20)

// Transport limits the time and the response size for libraries that take no context and read whole responses. It
// trusts the system's CAs and those in caBundle.
func Transport(ctx context.Context, caBundle string) (transport http.RoundTripper, done func(), err error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, nil, err
	}
	roots.AppendCertsFromPEM([]byte(caBundle))
	next := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if resp.ContentLength > manifest.MaxSize {
			return nil, errors.Join(errTooLarge, resp.Body.Close())
		}
		resp.Body = limited{http.MaxBytesReader(nil, resp.Body, manifest.MaxSize)}
		return resp, nil
	}), func() { cancel(); next.CloseIdleConnections() }, nil
}

// HTTPSOnly rejects plain HTTP, even after a redirect. Use it for content that is not verified by a digest.
func HTTPSOnly(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" {
			return nil, errors.New("only https:// is supported")
		}
		return next.RoundTrip(req)
	})
}

// limited replaces http.MaxBytesError with an error that states the limit.
type limited struct{ io.ReadCloser }

func (l limited) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	if errors.As(err, new(*http.MaxBytesError)) {
		err = errTooLarge
	}
	return n, err
}

// Get returns a file. Its errors leave out the password and the query, which may be a signature.
func Get(ctx context.Context, address *url.URL, caBundle string) ([]byte, error) {
	return explained(ctx, address, caBundle, "")
}

// Archive is Get for a compressed file. Some servers declare that compression as a Content-Encoding, which Go would undo.
func Archive(ctx context.Context, address *url.URL, caBundle string) ([]byte, error) {
	return explained(ctx, address, caBundle, "identity")
}

func explained(ctx context.Context, address *url.URL, caBundle, encoding string) ([]byte, error) {
	data, err := get(ctx, address, caBundle, encoding)
	var request *url.Error
	if errors.As(err, &request) {
		err = request.Err
	}
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", Name(address), err)
	}
	return data, nil
}

// Name returns address without its credentials and query, for messages.
func Name(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

func get(ctx context.Context, address *url.URL, caBundle, encoding string) ([]byte, error) {
	transport, done, err := Transport(ctx, caBundle)
	if err != nil {
		return nil, err
	}
	defer done()
	// The password is sent after a redirect only if the host is the same.
	loggedIn := kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		if encoding != "" {
			req.Header.Set("Accept-Encoding", encoding)
		}
		if password, _ := address.User.Password(); address.User != nil && req.URL.Host == address.Host {
			req.SetBasicAuth(address.User.Username(), password)
		}
		return transport.RoundTrip(req)
	})
	resp, err := (&http.Client{Transport: HTTPSOnly(loggedIn)}).Get(address.String())
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	data, err := io.ReadAll(resp.Body)
	if err == nil && strings.HasPrefix(http.DetectContentType(data), "text/html") {
		return nil, errors.New("it is a web page; give the address of the file itself")
	}
	return data, err
}
