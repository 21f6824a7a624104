package helm

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// This file makes a cluster look to a template as it would under Helm.

// rewriting returns a config whose answers go through edit, which returns nil for one that stays.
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

// asRelease gives our objects the metadata by which Helm knows those of a release.
func asRelease(r Release) *rest.Config {
	if r.Cluster == nil || r.Ours == nil {
		return r.Cluster
	}
	claim := func(obj *unstructured.Unstructured) {
		if r.Ours(obj) && !helmhooks.Is(obj) {
			obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{"meta.helm.sh/release-name": r.Name, "meta.helm.sh/release-namespace": r.Namespace}))
		}
	}
	return rewriting(r.Cluster, func(_ *http.Request, status int, body []byte) runtime.Object {
		answer := &unstructured.Unstructured{}
		if status != http.StatusOK || !bytes.Contains(body, []byte(`"annotations"`)) || answer.UnmarshalJSON(body) != nil {
			return nil
		}
		claim(answer)
		_ = answer.EachListItem(func(item runtime.Object) error { // It fails for what is no list.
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
		var crd apiextensionsv1.CustomResourceDefinition
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, &crd) // The API server will name a mistake.
		for _, version := range crd.Spec.Versions {
			if key := path.Join(crd.Spec.Group, version.Name); version.Served {
				apis[key] = append(apis[key], metav1.APIResource{Name: crd.Spec.Names.Plural, Kind: crd.Spec.Names.Kind, Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped})
			}
		}
	}
	return apis
}

// addTo returns the names for .Capabilities.APIVersions.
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

// serve lets a lookup of these kinds find nothing, where it would fail.
func (a ownAPIs) serve(cluster *rest.Config) *rest.Config {
	return rewriting(cluster, func(req *http.Request, status int, _ []byte) runtime.Object {
		if version := strings.TrimPrefix(req.URL.Path, "/apis/"); status == http.StatusNotFound && a[version] != nil {
			return &metav1.APIResourceList{GroupVersion: version, APIResources: a[version]}
		}
		return nil
	})
}
