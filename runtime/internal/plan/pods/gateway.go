package pods

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// The platform puts this Gateway on its workload clusters. Its listener passes TLS through, by the host name.
const (
	GatewayNamespace, GatewayName = "openmcp-system", "default"
	DomainAnnotation              = "dns.openmcp.cloud/base-domain"
	portAnnotation                = "gateway.openmcp.cloud/tls-port"
	defaultPort                   = 9443
)

// Gateway is what a route needs to know about the platform's gateway.
type Gateway struct {
	Domain string
	Port   int32
	// RouteVersion is the API version in which the cluster serves TLSRoutes.
	RouteVersion string
}

func exampleGateway() (*Gateway, error) {
	return &Gateway{"gateway.example.com", defaultPort, "v1"}, nil
}

// FindGateway returns nil if the cluster has no gateway that a route could use.
func FindGateway(ctx context.Context, cluster client.Client) (*Gateway, error) {
	routes, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: objects.GatewayGroup, Kind: "TLSRoute"})
	var gateways *meta.RESTMapping
	if err == nil {
		gateways, err = cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: objects.GatewayGroup, Kind: "Gateway"})
	}
	var annotations map[string]string
	if err == nil {
		live := kube.Metadata(gateways.GroupVersionKind)
		err = cluster.Get(ctx, client.ObjectKey{Namespace: GatewayNamespace, Name: GatewayName}, live)
		annotations = live.Annotations
	}
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the workload cluster's gateway: %w", err)
	} else if annotations[DomainAnnotation] == "" {
		return nil, nil
	}
	port, err := strconv.ParseUint(cmp.Or(annotations[portAnnotation], strconv.Itoa(defaultPort)), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the annotation %s of the workload cluster's gateway is not a port", portAnnotation)
	}
	return &Gateway{Domain: annotations[DomainAnnotation], Port: int32(port), RouteVersion: routes.GroupVersionKind.Version}, nil
}

// Backend is a port of a Service in the tenant's namespace on the workload cluster.
type Backend struct {
	Service string
	Port    int32
}

func (b Backend) name() string { return platform.Shorten(fmt.Sprint(b.Service, "-", b.Port), 36) }

// hostSuffix ends the first label of each of a tenant's host names. It is too long for another tenant to find a name that gives the same.
func hostSuffix(namespace string) string {
	return fmt.Sprintf("-%.13x", sha256.Sum256([]byte(namespace)))
}

// Host returns the name at which the gateway serves a backend of the tenant with that namespace.
func (g Gateway) Host(namespace string, b Backend) string {
	return b.name() + hostSuffix(namespace) + "." + g.Domain
}

// IsHostOf reports whether a host name is one of those of the tenant with that namespace.
func IsHostOf(namespace, host string) bool {
	label, _, _ := strings.Cut(host, ".")
	return strings.HasSuffix(label, hostSuffix(namespace))
}

// route returns the TLSRoute for a backend. The fields that are used have the same form in every API version.
func (r Remote) route(g Gateway, b Backend) objects.Object {
	content := kube.Untyped(schema.GroupVersionKind{Group: objects.GatewayGroup, Version: g.RouteVersion, Kind: "TLSRoute"})
	content.SetNamespace(r.Namespace)
	content.SetName("spr-" + b.name())
	content.SetLabels(map[string]string{api.TenantLabel: r.Tenant})
	content.Object["spec"] = map[string]any{
		"parentRefs": []any{map[string]any{"namespace": GatewayNamespace, "name": GatewayName}},
		"hostnames":  []any{g.Host(r.Namespace, b)},
		"rules":      []any{map[string]any{"backendRefs": []any{map[string]any{"name": b.Service, "port": int64(b.Port)}}}},
	}
	route := objects.NewObject(api.LocationWorkload, content)
	route.AfterHooks = true
	return route
}
