package landscape

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// GatewayDomain has the host names of the landscape's gateway. None of them resolves.
const GatewayDomain = "gateway.invalid"

var (
	gatewayKind = schema.GroupVersionKind{Group: objects.GatewayGroup, Version: "v1", Kind: "Gateway"}
	routeKind   = gatewayKind.GroupVersion().WithKind("TLSRoute")
)

// gatewayCRDs have the names of Gateway API's, and no schema.
func gatewayCRDs() (crds []*apiextensionsv1.CustomResourceDefinition) {
	for _, kind := range []string{gatewayKind.Kind, routeKind.Kind, "HTTPRoute"} {
		crd := schemaless(gatewayKind.GroupVersion().WithKind(kind), apiextensionsv1.NamespaceScoped)
		crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a stand-in for tests"}
		crds = append(crds, crd)
	}
	return crds
}

func addGateway(ctx context.Context, cluster client.Client) error {
	gateway := object(gatewayKind, types.NamespacedName{Namespace: pods.GatewayNamespace, Name: pods.GatewayName})
	gateway.SetAnnotations(map[string]string{pods.DomainAnnotation: GatewayDomain})
	if err := ensureNamespace(ctx, cluster, pods.GatewayNamespace); err != nil {
		return err
	}
	return cluster.Create(ctx, gateway)
}

// acceptRoutes stands in for the gateway's controller.
func acceptRoutes(cluster client.Client) standIn {
	return standIn{"tlsroute", object(routeKind, types.NamespacedName{}), func(ctx context.Context, route client.Object) error {
		const accepted = `{"status":{"parents":[{"parentRef":{"namespace":%q,"name":%q},"conditions":[{"type":"Accepted","status":"True","reason":"Accepted","observedGeneration":%d}]}]}}`
		return cluster.Status().Patch(ctx, route, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, accepted, pods.GatewayNamespace, pods.GatewayName, route.GetGeneration())))
	}}
}
