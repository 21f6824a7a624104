package helm

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// This file shows a chart two clusters as one. Each kind is answered by the cluster that would get it.

// Workload is a tenant's namespace on a workload cluster.
type Workload struct {
	Config    *rest.Config
	Namespace string
}

var (
	workloadGroups = append([]string{"networking.k8s.io", objects.GatewayGroup}, kube.PodGroups...)
	// workloadResources are those of other groups that are on the workload cluster.
	workloadResources = []string{"pods", "services", "endpoints", "persistentvolumeclaims", "storageclasses"}
	// sharedResources are the cluster-scoped ones that every tenant may see. They say nothing about any tenant.
	sharedResources = []string{"ingressclasses", "gatewayclasses", "storageclasses"}
)

// merge gives f, which are the ControlPlane's, the workload cluster's APIs for its kinds. The version is the older of the two.
func (f *features) merge(workload *features) {
	ofWorkload := func(api string) bool {
		group, _, _ := strings.Cut(api, "/")
		return slices.Contains(workloadGroups, group)
	}
	f.APIs = append(slices.DeleteFunc(f.APIs, ofWorkload), slices.DeleteFunc(workload.APIs, func(api string) bool { return !ofWorkload(api) })...)
	ours, errOurs := version.Parse(f.Version)
	theirs, errTheirs := version.Parse(workload.Version)
	if errOurs == nil && errTheirs == nil && theirs.LessThan(ours) {
		f.Version = workload.Version
	}
}

// route returns a config that sends the lookups of the workload cluster's kinds there.
func (w Workload) route(controlPlane *rest.Config) (*rest.Config, error) {
	home, _, err := rest.DefaultServerUrlFor(controlPlane)
	if err != nil {
		return nil, err
	}
	workload, err := newRelay(w.Config)
	if err != nil {
		return nil, err
	}
	routed := rest.CopyConfig(controlPlane)
	routed.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return kube.RoundTripper(func(req *http.Request) (*http.Response, error) {
			target := w.pathOf(strings.TrimPrefix(req.URL.Path, strings.TrimSuffix(home.Path, "/")))
			if target == "" {
				return next.RoundTrip(req)
			}
			address := url.URL{Scheme: workload.server.Scheme, Host: workload.server.Host, Path: path.Join("/", workload.server.Path, target), RawQuery: req.URL.RawQuery}
			// A new request, so that it has nothing of the ControlPlane's credentials.
			moved, err := http.NewRequestWithContext(req.Context(), http.MethodGet, address.String(), nil)
			if err != nil {
				return nil, err
			}
			moved.Header.Set("Accept", req.Header.Get("Accept"))
			return workload.client.Do(moved)
		})
	})
	return routed, nil
}

// pathOf returns the path on the workload cluster for a request, or "" if the ControlPlane answers it. Whatever namespace
// the request names, or none, the path is in the tenant's.
func (w Workload) pathOf(request string) string {
	steps := strings.Split(strings.TrimPrefix(path.Clean("/"+request), "/"), "/")
	prefix := 2 // api/v1
	if steps[0] == "apis" {
		prefix = 3
	}
	if len(steps) < prefix {
		return ""
	}
	root, rest := path.Join(steps[:prefix]...), steps[prefix:]
	if len(rest) > 2 && rest[0] == "namespaces" {
		rest = rest[2:]
	}
	ofWorkload := prefix == 3 && slices.Contains(workloadGroups, steps[1])
	builtIn := root == "api/v1" || root == "apis/storage.k8s.io/v1"
	switch {
	case len(rest) == 0 && ofWorkload:
		return root // This is discovery.
	case len(rest) == 0, !ofWorkload && (!builtIn || !slices.Contains(workloadResources, rest[0])):
		return ""
	case slices.Contains(sharedResources, rest[0]):
		return path.Join(root, path.Join(rest[:min(len(rest), 2)]...))
	default:
		// No subresource is passed on, such as a Service's proxy.
		return path.Join(root, "namespaces", w.Namespace, path.Join(rest[:min(len(rest), 2)]...))
	}
}
