package provider

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// notesWhere is the CRD of Notes with a text, after change has edited the schemas of the whole Note and of its spec.
func (w *world) notesWhere(change func(root, spec *apiextensionsv1.JSONSchemaProps)) *apiextensionsv1.CustomResourceDefinition {
	c := w.notesWith(textOnly, "v1")
	root := c.Spec.Versions[0].Schema.OpenAPIV3Schema
	spec := root.Properties["spec"]
	change(root, &spec)
	root.Properties["spec"] = spec
	return c
}

func (w *world) notesWithDefault(value string) *apiextensionsv1.CustomResourceDefinition {
	return w.notesWhere(func(_, spec *apiextensionsv1.JSONSchemaProps) {
		spec.Properties["reclaim"] = apiextensionsv1.JSONSchemaProps{Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(strconv.Quote(value))}}
	})
}

// applyCRD changes the CRD of Notes as someone else would, and waits until the API server accepts that note.
func (w *world) applyCRD(c *apiextensionsv1.CustomResourceDefinition, note *unstructured.Unstructured) {
	GinkgoHelper()
	versions, _ := json.Marshal(c.Spec.Versions)
	patch(w.as("someone"), c, `{"spec":{"versions":%s}}`, versions)
	Eventually(func() error { return w.cluster.Create(ctx, clone(note), client.FieldValidation("Strict")) }).Should(Succeed())
}

func (w *world) upgradeFences() []admissionv1.ValidatingAdmissionPolicy {
	list := &admissionv1.ValidatingAdmissionPolicyList{}
	Expect(w.cluster.List(ctx, list)).To(Succeed())
	return slices.DeleteFunc(list.Items, func(p admissionv1.ValidatingAdmissionPolicy) bool {
		return !strings.Contains(fmt.Sprint(p.Spec.MatchConstraints), w.userGroup())
	})
}

var _ = Describe("A change of a schema", Label("change", "loss"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })
	narrows := func(r request) bool {
		return r.writes() && call(http.MethodPatch, "/customresourcedefinitions/"+w.noteCRD().Name)(r)
	}

	It("is not made by drift repair while a resource uses a field of someone's newer CRD", func() {
		red := w.noteIn("v1", "red", "text", "colour")
		w.plans(w.notesWith(textOnly, "v1"), w.configMap("settings"))
		w.ready().whileDown(func() {
			w.applyCRD(w.notesWith(textAndColour, "v1"), red)
			remove(w.cluster, w.configMap("settings"))
		})
		w.awaitReason(api.ReasonReconcileSuccess, "is not put back", "default/red [spec.colour]")
		expectAll(present, w.cluster, w.configMap("settings"))
		w.expectIdle()
		Expect(w.specOf(red)).To(HaveKey("colour"))

		patch(w.cluster, red, `{"spec":{"colour":null}}`)
		w.reconcile()
		w.awaitEvent("DriftRepaired", w.noteCRD().Name)
		Eventually(w.upgradeFences).Should(BeEmpty())

		By("leaving a CRD alone that has a newer storage version")
		w.whileDown(func() { w.applyCRD(w.notesWith(textOnly, "v2", "v1"), w.noteIn("v2", "newer", "text")) })
		w.awaitReason(api.ReasonReconcileSuccess, "is not put back", "stored in an API version")
	})

	It("is allowed by a token only for the version and the fields that it was printed for", func() {
		three := []string{"text", "colour", "size"}
		w.offers(objectList{w.notesWith(three, "v1")}, objectList{w.notesWith(textAndColour, "v1")}, objectList{w.notesWith(textOnly, "v1")}).ready()
		create(w.cluster, w.noteIn("v1", "big", "size"))
		w.setConsent("true")
		w.expectRefusal("3", api.ReasonFieldsWouldBeLost, "spec.size", "does not allow this loss")
		onlySize := w.offeredToken()
		red := w.noteIn("v1", "red", "colour")
		create(w.cluster, red)
		w.setConsent(onlySize)
		w.reconcile()
		w.awaitUpgradeBlocked(api.ReasonFieldsWouldBeLost, "spec.colour")

		w.expectRefusal("2", api.ReasonFieldsWouldBeLost, "spec.size")
		create(w.cluster, w.noteIn("v1", "also-big", "size"))
		forTwo := w.allowUpgrade()
		w.awaitApplied("2")
		w.awaitEvent("LossAccepted", "spec.size")

		By("putting the token back, as Git would")
		w.setConsent(forTwo)
		w.expectRefusal("3", api.ReasonFieldsWouldBeLost, "default/red [spec.colour]")
	})

	It("is blocked if a resource could no longer be finalized, but not by a rule that ratcheting forgives or that all resources meet", func() {
		rule := func(value string) apiextensionsv1.ValidationRules {
			return apiextensionsv1.ValidationRules{{Rule: value}}
		}
		w.offers(
			objectList{w.notesWith(textOnly, "v1")},
			objectList{w.notesWhere(func(root, _ *apiextensionsv1.JSONSchemaProps) { root.XValidations = rule("self.spec.text == 'other'") })},
			objectList{w.notesWhere(func(_, spec *apiextensionsv1.JSONSchemaProps) { spec.XValidations = rule("self.text == 'other'") })},
			objectList{w.notesWhere(func(root, _ *apiextensionsv1.JSONSchemaProps) { root.XValidations = rule("self.spec.text == 'text'") })},
		).ready()
		mine := w.noteIn("v1", "mine", "text")
		create(w.cluster, mine)
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "could not be updated", "default/mine", "self.spec.text == 'other'")
		for _, version := range []string{"3", "4"} {
			w.changeTo(version)
			addFinalizer(w.cluster, mine)
			removeFinalizers(w.cluster, mine)
		}
		Expect(w.cluster.Create(ctx, w.noteIn("v1", "next", "text"))).To(Succeed(), "no fence is left once the service is ready")
	})

	It("keeps the value that a resource got from a default, in an upgrade and in a repair", func() {
		w.offers(objectList{w.notesWith(textOnly, "v1")}, objectList{w.notesWithDefault("Retain")}, objectList{w.notesWithDefault("Delete")}).ready()
		mine := w.noteIn("v1", "mine", "text")
		create(w.cluster, mine)
		w.changeTo("2")
		Eventually(w.specOf).WithArguments(mine).Should(HaveKeyWithValue("reclaim", "Retain"))
		w.changeTo("3")
		awaitDefault := func(value string) {
			Eventually(func() any {
				probe := w.noteIn("v1", "probe", "text")
				Expect(w.cluster.Create(ctx, probe, client.DryRunAll)).To(Succeed())
				return probe.Object["spec"]
			}).Should(HaveKeyWithValue("reclaim", value))
		}
		awaitDefault("Delete")
		Expect(w.specOf(mine)).To(HaveKeyWithValue("reclaim", "Retain"))

		old := w.noteIn("v1", "old", "text")
		w.whileDown(func() {
			w.applyCRD(w.notesWith(textAndColour, "v1"), w.noteIn("v1", "marker", "colour"))
			remove(w.cluster, w.note("marker"))
			create(w.cluster, old)
			w.applyCRD(w.notesWithDefault("Archive"), w.noteIn("v1", "marker", "reclaim"))
		})
		awaitDefault("Delete")
		Expect(w.specOf(old)).To(HaveKeyWithValue("reclaim", "Archive"))
	})

	It("is blocked by a field that the tenant has set on the plan's own custom resource", func() {
		w.offers(objectList{w.notesWith([]string{"text", "colour", "size"}, "v1"), w.localNote("ours", "text", "size")}, objectList{w.notesWith(textOnly, "v1"), w.localNote("ours", "text")}).ready()
		patch(w.as("tenant"), w.localNote("ours"), `{"spec":{"colour":"red"}}`)
		w.expectRefusal("2", api.ReasonFieldsWouldBeLost, w.id+"/ours [spec.colour])")
		patch(w.as("tenant"), w.localNote("ours"), `{"spec":{"colour":null}}`)
		w.awaitApplied("2")
	})

	Describe("that drops a field which no resource uses", func() {
		BeforeEach(func() {
			wide := w.notesWithDefault("Retain")
			wide.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["colour"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
			w.offers(objectList{wide, w.controller(1)}, objectList{w.notesWith(textOnly, "v1"), w.controller(2)})
		})

		It("refuses a resource with that field between the last check and the write, and no other", Label("race"), func() {
			create(w.ready().cluster, w.noteIn("v1", "plain", "text"))
			results := make(chan error, 3)
			w.net.inject(narrows, before(func() {
				results <- w.cluster.Create(ctx, w.noteIn("v1", "red", "colour"))
				results <- applyAs(w.cluster, "tenant", w.noteIn("v1", "plain", "colour"))
				results <- w.cluster.Create(ctx, w.noteIn("v1", "harmless", "text"))
			}))
			w.changeTo("2")
			Expect(results).To(Receive(MatchError(ContainSubstring("may not fit"))))
			Expect(results).To(Receive(MatchError(ContainSubstring("may not fit"))))
			Expect(results).To(Receive(Succeed()))
			Expect(w.upgradeFences()).To(BeEmpty())
		})

		It("finds a resource that is created before the fence is enforced, and lifts the fence", func() {
			red := w.noteIn("v1", "red", "colour")
			w.ready().net.inject(call(http.MethodPatch, "/validatingadmissionpolicies/"), before(func() { create(w.cluster, red) }))
			w.setVersion("2")
			w.awaitUpgradeBlocked(api.ReasonFieldsWouldBeLost, "default/red")
			Eventually(w.upgradeFences).Should(BeEmpty())
			Expect([]any{w.image(), w.specOf(red)}).To(HaveExactElements(HaveSuffix(":1"), HaveKey("colour")))
		})

		It("is blocked where no fence can be raised, until the tenant accepts that", func() {
			w.ready().net.inject(func(r request) bool { return strings.Contains(r.path, "/validatingadmissionpolic") }, answer(http.StatusForbidden))
			w.setVersion("2")
			w.awaitUpgradeBlocked(api.ReasonCheckFailed, "injected 403", w.group.AllowUnfenced())
			Expect(w.image()).To(HaveSuffix(":1"))
			annotate(w.onboarding, w.service(), w.group.AllowUnfenced(), "true")
			w.awaitApplied("2")
		})

		It("leaves no fence if the service is orphaned meanwhile", func() {
			w.flags = []string{"--fence-settle=1h"}
			w.ready().setVersion("2")
			w.awaitReason(api.ReasonRaisingFence)
			Eventually(w.upgradeFences).Should(HaveLen(1))
			w.setPolicy(api.PolicyOrphan)
			w.deleteService()
			w.awaitReleased()
			Expect(w.upgradeFences()).To(BeEmpty())
		})
	})

	It("only adds fields and versions until the pre-upgrade hooks have succeeded", func() {
		next := w.notesWith([]string{"text", "size"}, "v1")
		w.offers(
			objectList{w.notesWith(textAndColour, "v1alpha1", "v1"), w.controller(1)},
			objectList{next, w.controller(2), stalled(w.hookJob("migrate", "pre-upgrade"))},
			objectList{next, w.controller(2), w.hookJob("migrate", "pre-upgrade")},
		).ready()
		w.setVersion("2")
		w.awaitReason(api.ReasonWaitingForResources, "pre-upgrade hook")
		red := w.noteIn("v1alpha1", "red", "colour")
		for _, note := range []client.Object{red, w.noteIn("v1", "sized", "size")} {
			Eventually(func() error { return w.cluster.Create(ctx, clone(note), client.FieldValidation("Strict")) }).Should(Succeed())
		}
		Expect(w.specOf(red)).To(HaveKey("colour"))
		Expect(read(w.cluster, next).Status.StoredVersions).To(ConsistOf("v1alpha1"))

		remove(w.cluster, red)
		remove(w.cluster, w.note("sized"))
		w.changeTo("3")
		Expect(read(w.cluster, next).Spec.Versions).To(Equal(next.Spec.Versions))
	})
})

var _ = It("A build whose API lacks a field that tenants have set fails in init, until the operator accepts the loss", Label("loss"), func() {
	w := newSeparateWorld()
	build := func(fields ...string) {
		for file, data := range providerCRDs(w.group) {
			c := &apiextensionsv1.CustomResourceDefinition{}
			Expect(yaml.Unmarshal(data.Data, c)).To(Succeed())
			c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = w.notesWith(fields, "v1").Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
			w.provider.CRDs.(fstest.MapFS)[file] = &fstest.MapFile{Data: []byte(asYAML(c))}
		}
	}
	build("version", "extras", "region", "unused")
	patch(w.ready().onboarding, w.service(), `{"spec":{"extras":"on"}}`)
	patch(w.platform, w.config(), `{"spec":{"region":"north"}}`)

	By("dropping a field that nobody has set, and refusing it between the last check and the write")
	build("version", "extras", "region")
	late := make(chan error, 1)
	w.net.inject(func(r request) bool {
		return r.method == http.MethodPut && strings.Contains(r.path, "/customresourcedefinitions/widgets.")
	}, before(func() {
		late <- w.onboarding.Patch(ctx, w.service(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"unused":"late"}}`)))
	}))
	Expect(w.execute(ctx, "init")).To(Succeed())
	Expect(late).To(Receive(MatchError(ContainSubstring("may not fit"))))
	policies := &admissionv1.ValidatingAdmissionPolicyList{}
	Expect(w.onboarding.List(ctx, policies)).To(Succeed())
	Expect(policies.Items).To(BeEmpty())

	build("version")
	w.net.forget()
	err := w.execute(ctx, "init")
	Expect(err).To(MatchError(And(ContainSubstring("1 Widget (%s [spec.extras])", w.key), ContainSubstring("1 ProviderConfig (%s [spec.region])", w.id))))
	Expect(w.net.seen(func(r request) bool { return r.writes() && strings.Contains(r.path, "/customresourcedefinitions") })).To(BeEmpty())
	w.reconcile()

	serviceProvider := kube.Metadata(platform.ServiceProviderKind)
	serviceProvider.Name = w.id
	annotate(w.platform, serviceProvider, w.group.AllowUpgrade(), consentToken.FindStringSubmatch(err.Error())[1])
	Expect(w.execute(ctx, "init")).To(Succeed())
})
