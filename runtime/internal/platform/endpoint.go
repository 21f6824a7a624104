package platform

import (
	"context"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodEndpoint returns the address at which pods in another cluster reach the one
// that c is for. On a developer's machine that is not the provider's own address.
func (p Platform) PodEndpoint(ctx context.Context, c Credentials) (*url.URL, error) {
	local := c.server != ""
	c.server = ""
	cfg, err := p.RESTConfig(c)
	if err != nil {
		return nil, err
	}
	if local {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(ClustersVersion.WithKind("Cluster"))
		var cluster struct {
			Status struct {
				Endpoints []struct {
					Name string `json:"name"`
					URL  string `json:"url"`
				} `json:"endpoints"`
			} `json:"status"`
		}
		err = p.Client.Get(ctx, client.ObjectKey{Namespace: c.cluster.Namespace, Name: c.cluster.Name}, obj)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &cluster)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the ControlPlane's internal address: %w", err)
		}
		for _, endpoint := range cluster.Status.Endpoints {
			if endpoint.Name == "apiserver-internal" {
				cfg.Host = endpoint.URL
			}
		}
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	return server, err
}
