package provider

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
)

var _ = Describe("Repair", Label("change"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })
	expectNoDrift := func() {
		GinkgoHelper()
		w.expectIdle()
		Expect(w.events()).NotTo(ContainElement(haveReason("DriftRepaired")))
	}

	It("leaves an empty Secret value to the service, and still empties one that a version clears", func() {
		secret := func(token string) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: w.meta("cert"), Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": {}, "tls.key": {}, "token": []byte(token)}}
		}
		w.offers(objectList{secret("one")}, objectList{secret("")}).ready()
		patch(w.cluster, secret(""), `{"data":{"tls.crt":"Y2VydA=="}}`)
		expectNoDrift()
		w.changeTo("2")
		Expect(read(w.cluster, secret("")).Data).To(And(HaveKeyWithValue("tls.crt", BeEquivalentTo("cert")), HaveKeyWithValue("token", BeEmpty()), HaveKey("tls.key")))
	})

	It("does not restore a value that the service filled in, while a change is blocked", func() {
		secret := &corev1.Secret{ObjectMeta: w.meta("cert"), Data: map[string][]byte{"cert": {}}}
		w.offers(objectList{secret}).ready()
		patch(w.cluster, secret, `{"data":{"cert":"b2xk"}}`)
		w.reconcile()
		w.plans()
		w.reconcile()
		patch(w.cluster, secret, `{"data":{"cert":"bmV3"}}`)
		w.whileDown(func() { remove(w.cluster, secret) })
		awaitAll(present, w.cluster, secret)
		Expect(read(w.cluster, secret).Data["cert"]).To(BeEmpty())
	})

	It("leaves a claim at the size that the tenant gave it", func() {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: w.id}, Provisioner: "example.com/none", AllowVolumeExpansion: new(true)}
		data := with(claim(w.id, "data"), func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = &w.id })
		w.offers(objectList{class, data}, objectList{class, data, w.configMap("new")}).ready()
		patch(w.cluster, data, `{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}`)
		w.changeTo("2")
		Expect(read(w.cluster, data).Spec.Resources.Requests.Storage().String()).To(Equal("5Gi"))
	})

	Describe("of replicas", func() {
		replicas := func(n *int32) *appsv1.Deployment {
			return with(w.deployment(), func(d *appsv1.Deployment) { d.Spec.Replicas = n })
		}
		scaler := func() client.Object {
			return &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: w.meta("controller"), Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
				MaxReplicas: 8, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "controller"},
			}}
		}
		scale := func() {
			GinkgoHelper()
			body := &autoscalingv1.Scale{ObjectMeta: w.meta("controller"), Spec: autoscalingv1.ScaleSpec{Replicas: 5}}
			Expect(w.cluster.SubResource("scale").Update(ctx, w.deployment(), client.WithSubResourceBody(body), client.FieldOwner("scaler"))).To(Succeed())
		}
		running := func() int32 { return *read(w.cluster, w.deployment()).Spec.Replicas }

		It("leaves them to the plan's autoscaler, also when a version drops the field or replaces the object", func() {
			w.offers(objectList{replicas(new(int32(3))), scaler()}, objectList{replicas(nil), scaler()}, objectList{w.reselected(3), scaler()}).ready().changeTo("2")
			Expect(running()).To(BeEquivalentTo(3))
			w.changeTo("1")
			scale()
			expectNoDrift()
			Expect(running()).To(BeEquivalentTo(5))
			for _, version := range []string{"2", "3"} {
				w.changeTo(version)
				Expect(running()).To(BeEquivalentTo(5))
			}
		})

		It("resets them, unless the tenant has an autoscaler", func() {
			w.offers(objectList{replicas(new(int32(3)))}).ready()
			scale()
			w.reconcile()
			Expect(running()).To(BeEquivalentTo(3))
			w.awaitEvent("DriftRepaired", "spec.replicas was changed by scaler")
			create(w.cluster, scaler())
			scale()
			w.expectIdle()
			Expect(running()).To(BeEquivalentTo(5))
		})
	})

	Describe("of a field that the service changes", func() {
		lenient := func(timeout int32) *admissionv1.ValidatingWebhookConfiguration {
			return with(w.webhook(), func(c *admissionv1.ValidatingWebhookConfiguration) {
				c.Webhooks[0].FailurePolicy, c.Webhooks[0].TimeoutSeconds = new(admissionv1.Ignore), &timeout
			})
		}
		tighten := func() {
			GinkgoHelper()
			live := read(w.cluster, w.webhook())
			live.Webhooks[0].FailurePolicy = new(admissionv1.Fail)
			Expect(w.cluster.Update(ctx, live, client.FieldOwner("the-service"))).To(Succeed())
		}
		policy := func() admissionv1.FailurePolicyType { return *read(w.cluster, w.webhook()).Webhooks[0].FailurePolicy }

		It("names the field and who changed it, and what was deleted", func() {
			w.offers(objectList{lenient(1), w.configMap("settings")}).ready()
			tighten()
			remove(w.cluster, w.configMap("settings"))
			w.reconcile()
			Expect(policy()).To(Equal(admissionv1.Ignore))
			w.awaitEvent("DriftRepaired", w.id, `webhooks[name="notes.example.com"].failurePolicy was changed by the-service`)
			w.awaitEvent("DriftRepaired", "ConfigMap "+w.id+"/settings", "missing")
		})

		It("leaves it alone once the author has ceded it", func() {
			plan := w.offers(objectList{lenient(1)}, objectList{lenient(2)}).provider.Plan
			w.provider.Plan = func(ctx context.Context, obj *widget, cfg *settings, p *Plan) error {
				p.Cede("ValidatingWebhookConfiguration", w.id, "webhooks[*].failurePolicy")
				return plan(ctx, obj, cfg, p)
			}
			w.ready()
			Expect(policy()).To(Equal(admissionv1.Ignore))
			tighten()
			expectNoDrift()
			w.changeTo("2")
			Expect(policy()).To(Equal(admissionv1.Fail))
			Expect(read(w.cluster, w.webhook()).Webhooks[0].TimeoutSeconds).To(HaveValue(BeEquivalentTo(2)))
		})
	})

	It("keeps a field that someone adds, through a change too", func() {
		w.offers(objectList{w.controller(1)}, objectList{w.controller(2)}).ready()
		patch(w.cluster, w.deployment(), `{"spec":{"template":{"spec":{"nodeSelector":{"pool":"mine"}}}}}`)
		expectNoDrift()
		w.changeTo("2")
		Expect(read(w.cluster, w.deployment()).Spec.Template.Spec.NodeSelector).To(HaveKey("pool"))
	})
})

var _ = Describe("An install", Label("change"), func() {
	It("treats a repeated variable and a null as kubectl does, and keeps a null that has a meaning", func() {
		w := newWorld()
		repeated := with(w.deployment(), func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "LEVEL", Value: "info"}, {Name: "LEVEL", Value: "debug"}}
		})
		notes := w.notesWith(textAndColour, "v1")
		notes.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["values"] = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		note := with(w.note("ours"), func(n *unstructured.Unstructured) {
			n.Object["spec"] = map[string]any{"text": "text", "colour": nil, "values": map[string]any{"unset": nil}}
		})
		w.offers(objectList{repeated, notes, note}).ready().expectIdle()
		Expect(read(w.cluster, repeated).Spec.Template.Spec.Containers[0].Env).To(ConsistOf(corev1.EnvVar{Name: "LEVEL", Value: "debug"}))
		Expect(w.specOf(note)).To(Equal(map[string]any{"text": "text", "values": map[string]any{"unset": nil}}))
	})

	It("counts a claim that waits for its first consumer as ready, until it has a consumer", func() {
		w := newWorld()
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: w.id}, Provisioner: "example.com/none", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
		unbound := with(claim(w.id, "backups"), func(c *corev1.PersistentVolumeClaim) {
			c.Annotations, c.Spec.StorageClassName = map[string]string{landscape.StalledAnnotation: ""}, &w.id
		})
		w.offers(objectList{class, unbound}).ready()
		annotate(w.cluster, unbound, "volume.kubernetes.io/selected-node", "node")
		w.reconcile()
		w.awaitReason(api.ReasonWaitingForResources, "backups")
	})
})
