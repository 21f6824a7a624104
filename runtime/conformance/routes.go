package conformance

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// call is what one webhook tells the API server.
type call struct {
	caller, url string
	caBundle    []byte
}

// expectRoutedWebhooks follows each webhook from its URL through its route to a port of a Service. If the provider has issued
// the pods' certificate, the webhook must trust it for that host name.
func (s *suite) expectRoutedWebhooks(ctx context.Context) {
	GinkgoHelper()
	routes, namespace := map[string]*unstructured.Unstructured{}, ""
	for _, r := range s.installed {
		if r.Location == api.LocationWorkload && r.Kind == "TLSRoute" {
			route := s.whole(ctx, r)
			routes[pods.Hosts(route)[0]], namespace = route, r.Namespace
		}
	}
	routed := 0
	for _, c := range s.calls(ctx) {
		address, err := url.Parse(c.url)
		Expect(err).NotTo(HaveOccurred())
		if !pods.IsHostOf(namespace, address.Hostname()) {
			continue
		}
		routed++
		Expect(routes).To(HaveKey(address.Hostname()), "%s has no route", c.caller)
		type route struct {
			Spec struct {
				Rules []struct {
					BackendRefs []corev1.ServicePort `json:"backendRefs"` // It has a name and a port too.
				} `json:"rules"`
			} `json:"spec"`
		}
		backend, service := kube.Typed[route](routes[address.Hostname()]).Spec.Rules[0].BackendRefs[0], &corev1.Service{}
		Expect(s.landscape.Workload.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: backend.Name}, service)).To(Succeed())
		Expect(service.Spec.Ports).To(ContainElement(HaveField("Port", backend.Port)), "%s calls a port that the Service %s does not have", c.caller, service.Name)
		s.expectTrusted(ctx, c, namespace, address.Hostname())
	}
	AddReportEntry("routed webhooks", fmt.Sprint(routed))
}

func (s *suite) expectTrusted(ctx context.Context, c call, namespace, host string) {
	GinkgoHelper()
	secret, roots := &corev1.Secret{}, x509.NewCertPool()
	Expect(client.IgnoreNotFound(s.landscape.Workload.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: pods.CertificateSecret}, secret))).To(Succeed())
	block, _ := pem.Decode(secret.Data[corev1.TLSCertKey])
	if block == nil || !roots.AppendCertsFromPEM(c.caBundle) {
		return // The service makes its own certificate.
	}
	served, err := x509.ParseCertificate(block.Bytes)
	Expect(err).NotTo(HaveOccurred())
	Expect(served.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})).Error().
		NotTo(HaveOccurred(), "%s does not trust the pods' certificate. If the service or a hook sets its caBundle, switch that off", c.caller)
}

func (s *suite) calls(ctx context.Context) (all []call) {
	for _, r := range s.installed {
		if isCRD(r) {
			conversion := kube.Typed[apiextensionsv1.CustomResourceDefinition](s.whole(ctx, r)).Spec.Conversion
			if conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig.URL != nil {
				all = append(all, call{name(r), *conversion.Webhook.ClientConfig.URL, conversion.Webhook.ClientConfig.CABundle})
			}
		} else if slices.Contains([]string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}, r.Kind) {
			// Both kinds have the fields that are read here.
			for _, webhook := range kube.Typed[admissionv1.ValidatingWebhookConfiguration](s.whole(ctx, r)).Webhooks {
				if webhook.ClientConfig.URL != nil {
					all = append(all, call{name(r), *webhook.ClientConfig.URL, webhook.ClientConfig.CABundle})
				}
			}
		}
	}
	return all
}

func (s *suite) whole(ctx context.Context, r api.Resource) *unstructured.Unstructured {
	GinkgoHelper()
	cluster := s.clusters().At(r.Location)
	mapping, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: r.APIGroup, Kind: r.Kind})
	Expect(err).NotTo(HaveOccurred())
	live := kube.Untyped(mapping.GroupVersionKind)
	Expect(cluster.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, live)).To(Succeed())
	return live
}
