package provider

import (
	"context"
	"errors"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// deadWebhook returns a webhook with no backend, which therefore refuses the ConfigMaps of the world's namespace.
func (w *world) deadWebhook(name string) *admissionv1.ValidatingWebhookConfiguration {
	return with(w.webhook(), func(c *admissionv1.ValidatingWebhookConfiguration) {
		c.Name, c.Webhooks[0].Name = name, name+".example.com"
		c.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.id}}
		c.Webhooks[0].Rules = []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.OperationAll},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}}
	})
}

func (w *world) awaitWebhookInForce() {
	GinkgoHelper()
	Eventually(func() error { return w.cluster.Create(ctx, w.configMap("probe"), client.DryRunAll) }).Should(MatchError(ContainSubstring("failed calling webhook")))
}

var _ = Describe("A change", Label("change"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	Describe("that drops a kind and its controller", func() {
		BeforeEach(func() { w.offers(w.standardObjects(), objectList{w.configMap("settings")}) })

		It("waits for the resources of that kind to be deleted, and then continues by itself", Label("race"), func() {
			create(w.ready().cluster, w.note("mine"))
			w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 Note (default/mine)", "back to 1", w.group.AllowUpgrade())
			Expect(w.status().Blockers).To(ConsistOf(HaveField("Examples", ConsistOf(api.Example{Namespace: "default", Name: "mine"}))))
			w.awaitEvent(api.ReasonUserResourcesPresent, "default/mine")

			patch(w.platform, w.config(), `{"spec":{"pollInterval":"1h"}}`)
			w.reconcile()
			remove(w.cluster, w.note("mine"))
			w.awaitApplied("2")
			expectAll(absent, w.cluster, w.deployment())
			expectAll(present, w.cluster, w.noteCRD())
		})

		It("is allowed once by the annotation, and does not block a deletion", func() {
			create(w.ready().cluster, w.note("mine"))
			addFinalizer(w.cluster, w.note("mine"))
			w.expectRefusal("2", api.ReasonUserResourcesPresent)
			w.allowUpgrade()
			w.awaitApplied("2")
			Expect(read(w.onboarding, w.service()).Annotations).NotTo(HaveKey(w.group.AllowUpgrade()))
			w.expectIdle()
			w.changeTo("1")
			w.expectRefusal("2", api.ReasonUserResourcesPresent)

			By("deleting the service while the change is blocked")
			removeFinalizers(w.cluster, w.note("mine"))
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.expectIntact()
			w.unblock()
		})

		It("keeps the controller for a resource that appears after the check", func() {
			w.offers(w.standardObjects(), objectList{w.configMap("new")}).ready()
			w.net.inject(func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/configmaps/new") }, before(func() { create(w.cluster, w.note("late")) }))
			w.setVersion("2")
			w.awaitUpgradeBlocked(api.ReasonUserResourcesPresent, "default/late")
			w.expectIdle()
			remove(w.cluster, w.deployment())
			awaitAll(present, w.cluster, w.note("late"))
			Eventually(func() presence { w.reconcile(); return presenceOf(w.cluster, w.deployment()) }).Should(Equal(present))
			remove(w.cluster, w.note("late"))
			w.awaitApplied("2")
		})
	})

	It("that drops a kind and no workload waits only for resources with finalizers", func() {
		w.offers(w.standardObjects(), objectList{w.deployment()}).ready()
		create(w.cluster, w.note("plain"))
		create(w.cluster, w.note("pinned"))
		addFinalizer(w.cluster, w.note("pinned"))
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 Note (default/pinned)")
		removeFinalizers(w.cluster, w.note("pinned"))
		w.awaitApplied("2")
	})

	Describe("that drops a field", func() {
		BeforeEach(func() {
			wide := w.notesWith([]string{"text", "colour", "size"}, "v1")
			wide.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["size"] = apiextensionsv1.JSONSchemaProps{Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(`"A4"`)}}
			w.offers(objectList{wide, w.controller(1)}, objectList{w.notesWith(textOnly, "v1"), w.controller(2)})
		})

		It("names the resources that set the field, and continues once none does", func() {
			red := w.noteIn("v1", "red", "text", "colour")
			create(w.ready().cluster, red)
			create(w.cluster, w.noteIn("v1", "plain", "text"))
			w.expectRefusal("2", api.ReasonFieldsWouldBeLost, "1 Note (default/red [spec.colour])")
			w.changeTo("1")
			Expect(w.specOf(red)).To(HaveKey("colour"))

			patch(w.platform, w.config(), `{"spec":{"pollInterval":"1h"}}`)
			w.expectRefusal("2", api.ReasonFieldsWouldBeLost)
			patch(w.cluster, red, `{"spec":{"colour":null}}`)
			w.awaitApplied("2")
		})

		It("hides their names if the provider says so, and can be allowed by the annotation", func() {
			w.provider.HideBlockerNames = true
			create(w.ready().cluster, w.noteIn("v1", "secret-name", "colour"))
			w.expectRefusal("2", api.ReasonFieldsWouldBeLost, "1 Note (spec.colour)")
			Expect(w.status().Blockers).To(ConsistOf(api.Blocker{Group: w.userGroup(), Kind: "Note", Count: 1}))
			w.awaitEvent(api.ReasonFieldsWouldBeLost)
			Expect(w.events()).NotTo(ContainElement(HaveField("Message", ContainSubstring("secret-name"))))
			w.allowUpgrade()
			w.awaitApplied("2")
		})

		It("waits while the resources cannot be read", func() {
			w.ready()
			heal := w.net.inject(listsNotes, answer(http.StatusInternalServerError))
			w.expectRefusal("2", api.ReasonCheckFailed, "injected 500")
			heal()
			w.awaitApplied("2")

			By("making no request for the change once it has finished")
			w.reconcile()
			w.net.forget()
			w.reconcile()
			Expect(w.net.seen(toControlPlane)).To(HaveEach(MatchRegexp(`^GET .*/(namespaces/%[1]s|deployments/controller|customresourcedefinitions/.*)$`, w.id)))
		})

		It("is checked as well when a new object adopts an orphaned service", func() {
			create(w.ready().cluster, w.noteIn("v1", "red", "colour"))
			w.setPolicy(api.PolicyOrphan)
			w.deleteService()
			w.awaitReleased()
			create(w.onboarding, with(w.service(), func(s *widget) { s.Spec.Version = "2" }))
			w.awaitUpgradeBlocked(api.ReasonFieldsWouldBeLost, "default/red")
			Expect(w.image()).To(HaveSuffix(":1"))
		})
	})

	It("does not wait for what a controller has written to status", func() {
		plain := func(c *apiextensionsv1.CustomResourceDefinition) { c.Spec.Versions[0].Subresources = nil }
		narrow := with(w.notesWith(textOnly, "v1"), plain)
		delete(narrow.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties, "status")
		w.offers(objectList{with(w.notesWith(textOnly, "v1"), plain)}, objectList{narrow}).ready()
		create(w.cluster, w.noteIn("v1", "mine", "text"))
		Expect(w.cluster.Patch(ctx, w.note("mine"), client.RawPatch(types.MergePatchType, []byte(`{"status":{"seen":true}}`)), client.FieldOwner("the-service"))).To(Succeed())
		w.changeTo("2")
	})

	It("changes nothing if it has an invalid object, or adds someone else's CRD", func() {
		invalid := with(w.configMap("labelled"), func(c *corev1.ConfigMap) { c.Labels = map[string]string{"note": strings.Repeat("long", 2000)} })
		w.offers(objectList{w.controller(1), w.configMap("old")}, objectList{w.controller(2), w.boardCRD()}, objectList{w.controller(2), invalid}).ready()

		By("giving the API server's cause, however long the invalid value is")
		w.expectRefusal("3", api.ReasonChangeRefused, "ConfigMap "+w.id+"/labelled", "metadata.labels: must be no more than 63")

		By("naming the owner of the CRD, and offering no consent")
		Expect(w.cluster.Create(ctx, w.boardCRD(), client.FieldOwner("their-installer"))).To(Succeed())
		w.expectRefusal("2", api.ReasonChangeRefused, w.boardCRD().Name, "their-installer")
		Expect(w.offeredToken()).To(BeEmpty())
	})

	Describe("with a webhook that is down", func() {
		changed := func() *corev1.ConfigMap {
			return with(w.configMap("settings"), func(c *corev1.ConfigMap) { c.Data["colour"] = "blue" })
		}

		It("proceeds if the webhook is the service's own, and first removes one that is dropped", func() {
			w.offers(objectList{w.configMap("settings"), w.configMap("old"), w.deadWebhook(w.id)}, objectList{changed()}).ready().awaitWebhookInForce()
			w.changeTo("2")
		})

		It("applies the pods that may fix the service's own webhook", func() {
			w.offers(objectList{w.configMap("settings"), w.controller(1), w.deadWebhook(w.id)}, objectList{changed(), w.controller(2), w.deadWebhook(w.id)}).ready().awaitWebhookInForce()
			w.setVersion("2")
			Eventually(w.image).Should(HaveSuffix(":2"))
		})

		It("changes nothing if it is someone else's", func() {
			w.offers(objectList{w.configMap("settings"), w.controller(1)}, objectList{changed(), w.controller(2)}).ready()
			create(w.cluster, w.deadWebhook(w.id+"-theirs"))
			w.awaitWebhookInForce()
			w.expectRefusal("2", api.ReasonChangeRefused, w.id+"-theirs.example.com")
			remove(w.cluster, w.deadWebhook(w.id+"-theirs"))
		})
	})

	Describe("that is blocked", func() {
		var password string
		start := func() {
			w.withPasswordPerVersion().offers(w.standardObjects(), objectList{w.configMap("settings")}).ready()
			password = w.password()
			create(w.cluster, w.note("mine"))
		}
		expectRepair := func() {
			GinkgoHelper()
			secret, before := &corev1.Secret{ObjectMeta: w.meta("password")}, read(w.cluster, w.deployment())
			w.whileDown(func() {
				remove(w.cluster, w.deployment())
				remove(w.cluster, secret)
				patch(w.cluster, w.configMap("settings"), `{"data":{"colour":"red"}}`)
			})
			awaitAll(present, w.cluster, w.deployment(), secret)
			Expect(read(w.cluster, w.deployment()).Spec).To(Equal(before.Spec))
			Expect(read(w.cluster, w.configMap("settings")).Data).To(HaveKeyWithValue("colour", "green"))
			Expect(w.password()).To(Equal(password))
		}

		It("still repairs the applied version with its passwords, and keeps them when the version is set back", func() {
			start()
			w.expectRefusal("2", api.ReasonUserResourcesPresent)
			expectRepair()
			w.setVersion("7")
			w.awaitReason(api.ReasonUnknownVersion)
			Expect(w.status().Conditions).To(HaveLen(1))
			expectRepair()
			w.changeTo("1")
			Expect(w.password()).To(Equal(password))
			expectAll(absent, w.platform, w.pendingObjects())

			remove(w.cluster, w.note("mine"))
			w.changeTo("2")
			Expect(w.password()).NotTo(Equal(password))
			expectAll(absent, w.platform, w.pendingObjects())
			w.expectIdle()
		})

		It("repairs what was broken before the change was blocked", func() {
			start()
			w.whileDown(func() {
				remove(w.cluster, w.deployment())
				w.setVersion("2")
			})
			w.awaitUpgradeBlocked(api.ReasonUserResourcesPresent)
			expectAll(present, w.cluster, w.deployment())
		})

		It("repairs what a new build of the provider can no longer plan", func() {
			start()
			w.net.forget()
			w.plans(w.configMap("settings"))
			w.reconcile()
			w.awaitUpgradeBlocked(api.ReasonUserResourcesPresent, "The change to version 1")
			w.expectIdle()
			Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
			expectRepair()

			w.planWith(func(*widget, Target) error { return errors.New("broken build") })
			w.reconcile()
			w.awaitReason(api.ReasonPlanFailed)
			expectRepair()
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.unblock()
			expectAll(absent, w.platform, w.pendingObjects(), w.storedObjects())
		})
	})

	It("is checked and applied on a workload cluster too", func() {
		w.provider.Workload = true
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			p.Workload(w.id).Add(with(w.deployment(), func(d *appsv1.Deployment) {
				d.Spec.Selector.MatchLabels["version"] = obj.Spec.Version
				d.Spec.Template.Spec.Containers[0].Name = map[string]string{"1": "main", "2": "Not Valid", "3": "main"}[obj.Spec.Version]
			}))
			return nil
		}
		w.ready().expectRefusal("2", api.ReasonChangeRefused, "containers[0].name")
		w.changeTo("3")
		Expect(read(land.Workload.Client, w.remoteDeployment()).Spec.Selector.MatchLabels).To(HaveKeyWithValue("version", "3"))
	})
})
