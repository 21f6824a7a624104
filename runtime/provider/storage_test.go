package provider

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

func rewrites(name string) match {
	return func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/notes/"+name) }
}

// expectNotesIn asserts that count Notes can be listed. The list fails while any Note is stored in a version that
// has been removed.
func (w *world) expectNotesIn(version string, count int) {
	GinkgoHelper()
	Expect(read(w.cluster, w.noteCRD()).Status.StoredVersions).To(ConsistOf(version), w.id)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(w.noteIn(version, "").GroupVersionKind())
	Eventually(w.cluster.List).WithArguments(ctx, list).Should(Succeed(), w.id)
	Expect(list.Items).To(HaveLen(count), w.id)
	for _, note := range list.Items {
		Expect(note.GetManagedFields()).To(HaveEach(HaveField("APIVersion", HaveSuffix("/"+version))), w.id)
		Expect(note.Object["spec"]).To(HaveKey("text"), w.id)
	}
}

var _ = Describe("A change that drops an API version", Label("change"), func() {
	var w *world
	add := func(note *unstructured.Unstructured) {
		GinkgoHelper()
		Eventually(applyAs).WithArguments(w.cluster, "gitops", note).Should(Succeed())
	}
	BeforeEach(func() {
		w = newWorld()
		w.offers(
			objectList{w.controller(1), w.notesWith(textAndColour, "v1alpha1")},
			objectList{w.controller(2), w.notesWith(textAndColour, "v1", "v1alpha1")},
			objectList{w.controller(3), w.notesWith(textAndColour, "v1")},
			objectList{w.controller(4), w.notesWith(textAndColour, "v1alpha1", "v1")},
			objectList{w.controller(5), w.notesWith(textOnly, "v1")},
		)
	})

	It("migrates the stored resources before any pod changes, in an upgrade and in a downgrade", func() {
		w.ready()
		add(w.noteIn("v1alpha1", "mine", "text", "colour"))
		w.expectRefusal("3", api.ReasonChangeRefused, "cannot be migrated: 1 Note (default/mine)", "in between")
		w.changeTo("2")
		w.net.inject(rewrites("mine"), before(func() {
			defer GinkgoRecover()
			Expect(w.image()).To(HaveSuffix(":2"))
		}))
		w.changeTo("3")
		w.expectNotesIn("v1", 1)
		Expect(w.net.seen(rewrites("mine"))).To(HaveLen(1))
		Expect(read(w.cluster, w.note("mine")).GetGeneration()).To(BeEquivalentTo(1))

		By("keeping the tenant's tool as the manager of its fields")
		add(w.noteIn("v1", "mine", "text"))
		Expect(w.specOf(w.note("mine"))).To(Equal(map[string]any{"text": "text"}))

		w.changeTo("2")
		w.changeTo("1")
		w.expectNotesIn("v1alpha1", 1)
		w.expectIdle()
	})

	It("does not migrate a field away, and needs no version in common once there are no resources", func() {
		w.ready().changeTo("4")
		add(w.noteIn("v1alpha1", "red", "text", "colour"))
		w.expectRefusal("5", api.ReasonFieldsWouldBeLost, "default/red [spec.colour]")
		w.changeTo("1")
		remove(w.cluster, w.noteIn("v1alpha1", "red"))

		patch(w.platform, w.config(), `{"spec":{"pollInterval":"1h"}}`)
		add(w.noteIn("v1alpha1", "mine", "text"))
		w.expectRefusal("3", api.ReasonChangeRefused)
		remove(w.cluster, w.noteIn("v1alpha1", "mine"))
		w.awaitApplied("3")
		w.expectNotesIn("v1", 0)
	})

	It("changes the storage version itself, migrates page by page, and loses no concurrent write", func() {
		const count = 520
		w.ready().changeTo("4")
		concurrently(count, func(i int) { add(w.noteIn("v1alpha1", fmt.Sprintf("n%03d", i), "text")) })
		edit := func(name string) { add(w.noteIn("v1alpha1", name, "text", "colour")) }
		w.net.inject(rewrites("n001"), before(func() { edit("n001") }))
		w.net.inject(rewrites("n002"), before(func() { remove(w.cluster, w.noteIn("v1alpha1", "n002")) }))
		w.net.inject(rewrites("n510"), before(func() { edit("n000"); edit("a-new-one") }))
		heal := w.net.inject(rewrites("n515"), answer(http.StatusForbidden))
		w.setVersion("3")
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "Note default/n515 cannot be written")
		w.reconcile()
		applied := len(w.net.seen(call(http.MethodPatch, "/deployments/")))
		w.reconcile()
		Expect(w.net.seen(call(http.MethodPatch, "/deployments/"))).To(HaveLen(applied))
		Expect(w.image()).To(HaveSuffix(":4"))
		w.whileDown(heal)
		w.awaitApplied("3")

		w.expectNotesIn("v1", count)
		for _, name := range []string{"n000", "n001", "a-new-one"} {
			Expect(w.specOf(w.note(name))).To(HaveKey("colour"), name)
		}
		Expect(w.net.seen(rewrites("n100"))).To(HaveLen(1), "the first page was done before the restart")
	})

	It("does not migrate away a field that only the old version has", func() {
		both := w.notesWith(textOnly, "v1", "v1alpha1")
		both.Spec.Versions[1] = w.notesWith(textAndColour, "v1", "v1alpha1").Spec.Versions[1]
		w.offers(objectList{w.notesWith(textAndColour, "v1alpha1")}, objectList{both}, objectList{w.notesWith(textOnly, "v1")}).ready()
		add(w.noteIn("v1alpha1", "red", "text", "colour"))
		w.expectRefusal("2", api.ReasonFieldsWouldBeLost)
		w.allowUpgrade()
		w.awaitApplied("2")
		w.expectRefusal("3", api.ReasonFieldsWouldBeLost, "default/red [spec.colour]")
	})

	It("applies the service's own resource, whose managed fields are of that version", func() {
		ours := func(version string, fields ...string) *unstructured.Unstructured {
			return w.noteIn(version, "ours", fields...)
		}
		w.offers(objectList{w.notesWith(textAndColour, "v1", "v1alpha1"), ours("v1alpha1", "text", "colour")}, objectList{w.notesWith(textOnly, "v1"), ours("v1", "text")})
		w.ready().changeTo("2")
		w.expectNotesIn("v1", 1)

		By("fixing managed fields that an earlier runtime left in the removed version")
		stale := read(w.cluster, w.note("ours")).GetManagedFields()
		stale[0].APIVersion = w.userGroup() + "/v1alpha1"
		Expect(w.cluster.Update(ctx, with(read(w.cluster, w.note("ours")), func(n *unstructured.Unstructured) { n.SetManagedFields(stale) }))).To(Succeed())
		w.plans(w.notesWith(textOnly, "v1"), with(ours("v1", "text"), func(n *unstructured.Unstructured) { n.SetLabels(map[string]string{"a": "b"}) }))
		w.changeTo("3")
	})

	It("leaves the CRD unchanged while its conversion webhook is down, and applies the pods that may fix the webhook", func() {
		converted := func(fields []string) *apiextensionsv1.CustomResourceDefinition {
			return with(w.notesWith(fields, "v1", "v1alpha1"), func(c *apiextensionsv1.CustomResourceDefinition) {
				c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
					ConversionReviewVersions: []string{"v1"},
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: w.id, Name: "webhook"}},
				}}
			})
		}
		w.offers(objectList{w.controller(1), w.notesWith(textAndColour, "v1alpha1")}, objectList{w.controller(2), converted(textAndColour)}, objectList{w.controller(3), converted(textOnly)})
		w.ready()
		add(w.noteIn("v1alpha1", "red", "colour"))
		w.changeTo("2")
		Eventually(func() error { return w.cluster.Get(ctx, client.ObjectKeyFromObject(w.note("red")), w.note("red")) }).Should(MatchError(ContainSubstring("conversion webhook")))
		w.setVersion("3")
		w.awaitReason(api.ReasonWaitingForResources, w.noteCRD().Name, "until the service's webhook")
		Expect(w.image()).To(HaveSuffix(":3"))
		Expect(read(w.cluster, w.noteCRD()).Spec.Versions).To(Equal(converted(textAndColour).Spec.Versions))

		// The garbage collector would stall on a kind that it cannot list.
		w.stop()
		patch(w.cluster, w.noteCRD(), `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
	})
})
