package provider

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/serving"
	"github.com/spr/spr/runtime/landscape"
)

// webhookServer is a Deployment and its Service. The Deployment mounts a Secret that something else would have to fill.
func (w *world) webhookServer() (*appsv1.Deployment, client.Object) {
	return with(w.deployment(), func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "certs", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "webhook-tls"}}}}
	}), fromYAML(`{apiVersion: v1, kind: Service, metadata: {name: webhook}, spec: {selector: {app: notes}, ports: [{port: 443}]}}`)
}

// plansOnWorkload gives the provider a workload cluster, and this plan.
func (w *world) plansOnWorkload(plan func(obj *widget, p *Plan) error) *world {
	w.provider.Workload = true
	w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error { return plan(obj, p) }
	return w
}

// onWorkload returns obj as it is named on the workload cluster.
func onWorkload[T client.Object](w *world, obj T) T {
	return with(clone(obj), func(obj T) { obj.SetNamespace(w.workloadNamespace().Name) })
}

func (w *world) route(name string) *unstructured.Unstructured {
	return onWorkload(w, fromYAML(`{apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute, metadata: {name: %s}}`, name).(*unstructured.Unstructured))
}

func (w *world) servedCertificate() *x509.Certificate {
	GinkgoHelper()
	secret := read(land.Workload.Client, onWorkload(w, &corev1.Secret{ObjectMeta: w.meta(pods.CertificateSecret)}))
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	Expect(err).NotTo(HaveOccurred())
	return pair.Leaf
}

func expectTrust(address *string, caBundle []byte, served *x509.Certificate) {
	GinkgoHelper()
	parsed, err := url.Parse(*address)
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caBundle)
	Expect(served.Verify(x509.VerifyOptions{DNSName: parsed.Hostname(), Roots: roots, CurrentTime: served.NotBefore.Add(2 * time.Hour)})).Error().NotTo(HaveOccurred())
}

func writesToTenantsClusters(r request) bool {
	return r.writes() && (r.to(land.Workload) || toControlPlane(r))
}

var _ = Describe("A webhook whose pods are on a workload cluster", Label("workload"), func() {
	var w *world
	var server *appsv1.Deployment
	var service client.Object
	BeforeEach(func() {
		w = newWorld()
		server, service = w.webhookServer()
	})
	serves := func(more ...client.Object) {
		w.plansOnWorkload(func(obj *widget, p *Plan) error {
			p.Workload(w.id).Add(append(more, clone(server), clone(service), w.webhook())...)
			if obj.Spec.Version == "without" {
				p.SkipWebhooks(w.id)
			}
			return nil
		})
	}

	It("is registered after its route and its pods, is renewed with an overlap, and is removed first", func() {
		converted := with(w.noteCRD(), func(c *apiextensionsv1.CustomResourceDefinition) {
			c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: w.id, Name: "webhook", Path: new("/convert")}},
			}}
		})
		server = stalled(server)
		serves(converted)
		clock := w.useFakeClock()
		w.initialize().start().order()
		w.awaitReason(api.ReasonWaitingForResources, "Deployment")
		w.reconcile()
		expectAll(absent, w.cluster, w.webhook())
		w.whileDown(func() { server, _ = w.webhookServer() })
		patch(land.Workload.Client, w.remoteDeployment(), `{"metadata":{"annotations":{%q:null}}}`, landscape.StalledAnnotation)
		w.awaitReason(api.ReasonReconcileSuccess)

		first, old := read(w.cluster, w.webhook()).Webhooks[0].ClientConfig, w.servedCertificate()
		hosts := pods.Hosts(read(land.Workload.Client, w.route("spr-webhook-443")))
		Expect(first.URL).To(HaveValue(Equal("https://" + hosts[0] + ":9443")))
		Expect(hosts[0]).To(HaveSuffix("." + landscape.GatewayDomain))
		expectTrust(first.URL, first.CABundle, old)
		conversion := read(w.cluster, converted).Spec.Conversion.Webhook.ClientConfig
		Expect(conversion.URL).To(HaveValue(Equal(*first.URL + "/convert")))
		expectTrust(conversion.URL, conversion.CABundle, old)

		By("keeping the certificate over a restart")
		w.net.forget()
		w.whileDown(func() {})
		w.reconcile()
		Expect(w.net.seen(writesToTenantsClusters)).To(BeEmpty())

		By("renewing it")
		generation := read(land.Workload.Client, w.remoteDeployment()).Generation
		clock.Step(serving.Period + time.Hour)
		w.reconcile()
		Eventually(func() []byte { return read(w.cluster, w.webhook()).Webhooks[0].ClientConfig.CABundle }).ShouldNot(Equal(first.CABundle))
		second := read(w.cluster, w.webhook()).Webhooks[0].ClientConfig
		Expect(w.servedCertificate().Equal(old)).To(BeFalse())
		expectTrust(first.URL, first.CABundle, w.servedCertificate())
		expectTrust(second.URL, second.CABundle, old)
		Expect(read(land.Workload.Client, w.remoteDeployment()).Generation).To(Equal(generation + 1))

		By("removing the webhook while its route and its pods are still there")
		w.net.inject(func(r request) bool { return r.method == http.MethodDelete && r.to(land.Workload) }, before(func() {
			defer GinkgoRecover()
			expectAll(absent, w.cluster, w.webhook())
		}))
		w.deleteService()
		w.awaitWorkloadReleased()
	})

	It("is not left behind without its pods if the finalizer is removed by hand", func() {
		serves(w.noteCRD())
		w.ready()
		selfRegistered := with(w.webhook(), func(c *admissionv1.ValidatingWebhookConfiguration) {
			c.Name, c.Webhooks = w.id+"-own", read(w.cluster, w.webhook()).Webhooks
		})
		create(w.cluster, selfRegistered)
		removeFinalizers(w.onboarding, w.service())
		w.deleteService()
		awaitGone(w.platform, w.record())
		expectAll(absent, w.cluster, w.webhook(), selfRegistered)
		expectAll(present, w.cluster, w.noteCRD())
	})

	It("does not hold back a post-hook or the removal of a quota, which its pods may need", func() {
		quota := &corev1.ResourceQuota{ObjectMeta: w.meta("quota")}
		w.plansOnWorkload(func(obj *widget, p *Plan) error {
			if obj.Spec.Version == "1" {
				p.Workload(w.id).Add(clone(quota), w.configMap("settings"))
			} else {
				p.Workload(w.id).Add(stalled(clone(server)), clone(service), w.webhook(), w.hookJob("migrate", "post-upgrade"))
			}
			return nil
		}).ready().setVersion("2")
		awaitAll(present, land.Workload.Client, onWorkload(w, w.hookJob("migrate", "")))
		awaitGone(w.cluster, quota)
		expectAll(present, w.cluster, w.configMap("settings"))
		expectAll(absent, w.cluster, w.webhook())
	})

	It("is refused before any write if there is no gateway, unless the author leaves it out", func() {
		serves()
		w.net.inject(func(r request) bool { return strings.Contains(r.path, "/gateways/") }, answer(http.StatusNotFound))
		w.initialize().start().order()
		w.awaitReason(api.ReasonChangeRefused, "needs a gateway", "SkipWebhooks")
		Expect(w.net.seen(writesToTenantsClusters)).To(BeEmpty())
		w.changeTo("without")
		expectAll(absent, w.cluster, w.webhook())
	})

	It("leaves the certificate to a service that has been given its host name", func() {
		w.plansOnWorkload(func(_ *widget, p *Plan) error {
			address, err := p.Expose("webhook", 443)
			p.Workload(w.id).Add(w.deployment(), clone(service), w.webhook(), with(w.configMap("address"), func(c *corev1.ConfigMap) { c.Data["url"] = "https://" + address.String() }))
			return err
		}).ready()
		Expect(read(w.cluster, w.webhook()).Webhooks[0].ClientConfig.URL).To(HaveValue(Equal(read(w.cluster, w.configMap("address")).Data["url"])))
		expectAll(present, land.Workload.Client, w.route("spr-webhook-443"))
		expectAll(absent, land.Workload.Client, onWorkload(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: pods.CertificateSecret}}))
	})
})
