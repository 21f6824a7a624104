package pods

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// This file reads the plan's own Ingresses and routes, which go to the cluster that has their Services.

// backendsOf returns a route's references to Services. Each has a name, and may have a namespace. They are not copies.
func backendsOf(route objects.Object) (refs []fields) {
	var walk func(key string, node any)
	walk = func(key string, node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(key, item)
			}
		case map[string]any:
			if key == "service" || key == "backendRefs" || key == "backendRef" {
				refs = append(refs, node)
			}
			for name, child := range node {
				walk(name, child)
			}
		}
	}
	walk("", route.Content.Object["spec"])
	return refs
}

// relocatedService returns the Service that a backend of a route names, if that is one that the plan moves.
func relocatedService(route objects.Object, ref fields, objs []objects.Object) *objects.Object {
	namespace, named := ref["namespace"].(string)
	if !named {
		namespace = route.Namespace // It is empty if the ControlPlane does not know the route's kind.
	}
	if i := slices.IndexFunc(objs, func(obj objects.Object) bool {
		return isService(obj) && obj.Relocate && obj.Name == ref["name"] && (namespace == "" || obj.Namespace == namespace)
	}); i >= 0 {
		return &objs[i]
	}
	return nil
}

func followsService(route objects.Object, objs []objects.Object) bool {
	return slices.ContainsFunc(backendsOf(route), func(ref fields) bool { return relocatedService(route, ref, objs) != nil })
}

func (r Remote) movedRoute(route objects.Object, objs []objects.Object) objects.Object {
	moved := r.moved(route)
	for _, ref := range backendsOf(moved) {
		if relocatedService(route, ref, objs) != nil {
			delete(ref, "namespace")
		}
	}
	return moved
}

// secretsOfIngress returns the plan's Secrets that an Ingress has its certificates in.
func secretsOfIngress(route objects.Object, objs []objects.Object) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return route.Kind != "Ingress" || obj.OnWorkload || !slices.ContainsFunc(kube.Typed[networkingv1.Ingress](route.Content).Spec.TLS, func(tls networkingv1.IngressTLS) bool {
			return obj.ID == sibling(route, "Secret", tls.SecretName)
		})
	})
}

// Hosts returns the host names that an Ingress or a route answers for. An empty one stands for any host.
func Hosts(route *unstructured.Unstructured) (hosts []string) {
	if route.GetKind() == "Ingress" {
		spec := kube.Typed[networkingv1.Ingress](route).Spec
		for _, rule := range spec.Rules {
			hosts = append(hosts, rule.Host)
		}
		for _, tls := range spec.TLS {
			hosts = append(hosts, tls.Hosts...)
		}
		if spec.DefaultBackend != nil {
			hosts = append(hosts, "")
		}
	} else {
		hosts, _, _ = unstructured.NestedStringSlice(route.Object, "spec", "hostnames")
	}
	if len(hosts) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}
