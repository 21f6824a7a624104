package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	// maxAnswer is the most that one lookup may return, in bytes.
	maxAnswer = 64 << 20
	// slowAnswer is the mean response time above which a cluster counts as slow.
	slowAnswer = 100 * time.Millisecond
)

// features are the facts about a cluster that a template sees in .Capabilities.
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

// slow reports whether a slow cluster accounts for most of a render's duration.
func (r *relay) slow(took time.Duration) bool {
	return r.waited > took/2 && r.waited > time.Duration(r.requests)*slowAnswer
}

// rewriting returns a config that passes each response to edit. If edit returns nil, the response is unchanged.
func rewriting(cluster *rest.Config, edit func(req *http.Request, status int, body []byte) runtime.Object) *rest.Config {
	cluster = rest.CopyConfig(cluster)
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
			if err != nil {
				return nil, err
			}
			edited := *resp
			if obj := edit(req, resp.StatusCode, body); obj != nil {
				body, err = json.Marshal(obj)
				edited.StatusCode, edited.ContentLength, edited.Header = http.StatusOK, -1, http.Header{"Content-Type": {runtime.ContentTypeJSON}}
			}
			edited.Body = io.NopCloser(bytes.NewReader(body))
			return &edited, err
		})
	})
	return cluster
}

// claim gives obj the label and the annotations of a Helm release.
func (r Release) claim(obj metav1.Object) {
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{"meta.helm.sh/release-name": r.Name, "meta.helm.sh/release-namespace": r.Namespace}))
}

// asRelease returns a config through which our objects appear to have Helm's release labels and annotations.
func asRelease(r Release) *rest.Config {
	if r.Cluster == nil || r.Ours == nil {
		return r.Cluster
	}
	claim := func(obj *unstructured.Unstructured) {
		if r.Ours(obj) && !helmhooks.Is(obj) {
			r.claim(obj)
		}
	}
	return rewriting(r.Cluster, func(_ *http.Request, status int, body []byte) runtime.Object {
		answer := &unstructured.Unstructured{}
		if status != http.StatusOK || !bytes.Contains(body, []byte(`"annotations"`)) || answer.UnmarshalJSON(body) != nil {
			return nil
		}
		claim(answer)
		_ = answer.EachListItem(func(item runtime.Object) error { // It fails if the response is not a list.
			claim(item.(*unstructured.Unstructured))
			return nil
		})
		return answer
	})
}

// ownAPIs are the kinds in a chart's crds/ by group and version. Helm installs them before it renders.
type ownAPIs map[string][]metav1.APIResource

func apisOf(crds []client.Object) ownAPIs {
	apis := ownAPIs{}
	for _, obj := range crds {
		crd := kube.Typed[apiextensionsv1.CustomResourceDefinition](obj.(*unstructured.Unstructured))
		for _, version := range crd.Spec.Versions {
			if key := path.Join(crd.Spec.Group, version.Name); version.Served {
				apis[key] = append(apis[key], metav1.APIResource{Name: crd.Spec.Names.Plural, Kind: crd.Spec.Names.Kind, Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped})
			}
		}
	}
	return apis
}

// addTo adds the chart's own APIs to served, for .Capabilities.APIVersions.
func (a ownAPIs) addTo(served []string) []string {
	var own []string
	for version, resources := range a {
		own = append(own, version)
		for _, resource := range resources {
			own = append(own, path.Join(version, resource.Kind))
		}
	}
	slices.Sort(own)
	return slices.Concat(served, slices.DeleteFunc(own, func(name string) bool { return slices.Contains(served, name) }))
}

// serve returns a config whose discovery includes these kinds, so that a lookup finds nothing instead of failing.
func (a ownAPIs) serve(cluster *rest.Config) *rest.Config {
	return rewriting(cluster, func(req *http.Request, status int, _ []byte) runtime.Object {
		if version := strings.TrimPrefix(req.URL.Path, "/apis/"); status == http.StatusNotFound && a[version] != nil {
			return &metav1.APIResourceList{GroupVersion: version, APIResources: a[version]}
		}
		return nil
	})
}
