package conformance

import (
	"context"
	"slices"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// withoutBackend names the webhooks and APIServices that call a Service of ours that is gone.
func (s *suite) withoutBackend(ctx context.Context, g Gomega) (found []string) {
	note := func(caller string, service *admissionv1.ServiceReference) {
		if service != nil && slices.ContainsFunc(s.installed, func(r api.Resource) bool {
			return r.APIGroup == "" && r.Kind == "Service" && r.Namespace == service.Namespace && r.Name == service.Name && s.live(ctx, g, r) == nil
		}) {
			found = append(found, caller+" calls the Service "+text.Name(service.Namespace, service.Name))
		}
	}
	c := s.landscape.ControlPlane.Client
	validating, mutating := &admissionv1.ValidatingWebhookConfigurationList{}, &admissionv1.MutatingWebhookConfigurationList{}
	g.Expect(c.List(ctx, validating)).To(Succeed())
	for _, config := range validating.Items {
		for _, webhook := range config.Webhooks {
			note("ValidatingWebhookConfiguration "+config.Name, webhook.ClientConfig.Service)
		}
	}
	g.Expect(c.List(ctx, mutating)).To(Succeed())
	for _, config := range mutating.Items {
		for _, webhook := range config.Webhooks {
			note("MutatingWebhookConfiguration "+config.Name, webhook.ClientConfig.Service)
		}
	}
	apis := &unstructured.UnstructuredList{}
	apis.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIServiceList"})
	g.Expect(c.List(ctx, apis)).To(Succeed())
	for _, registered := range apis.Items {
		namespace, _, _ := unstructured.NestedString(registered.Object, "spec", "service", "namespace")
		name, _, _ := unstructured.NestedString(registered.Object, "spec", "service", "name")
		note("APIService "+registered.GetName(), &admissionv1.ServiceReference{Namespace: namespace, Name: name})
	}
	return slices.Compact(found)
}
