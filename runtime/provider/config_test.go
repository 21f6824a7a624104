package provider

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var _ = Describe("Holds", func() {
	var w *world
	secret := func(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: w.meta(name)} }
	held := func(obj client.Object) func() bool {
		return func() bool {
			live := clone(obj)
			Expect(w.platform.Get(ctx, client.ObjectKeyFromObject(obj), live)).To(Succeed())
			return live.GetLabels()[w.group.InUse()] != "" || slices.Contains(live.GetFinalizers(), w.group.InUse())
		}
	}
	dryRun := func(obj client.Object) func() error {
		return func() error { return w.platform.Delete(ctx, clone(obj), client.DryRunAll) }
	}
	awaitConfigCondition := func(conditionType string, matcher OmegaMatcher) {
		GinkgoHelper()
		Eventually(func() []metav1.Condition { return read(w.platform, w.config()).Status.Conditions }).
			Should(ContainElement(And(HaveField("Type", conditionType), matcher)))
	}

	BeforeEach(func() {
		w = newWorld()
		w.provider.Holds = func(*settings) Holds { return Holds{Secrets: []string{"licence"}} }
		w.initialize()
		for _, obj := range []client.Object{secret("pull"), secret("licence"), secret("unrelated"), w.configMap("ca")} {
			create(w.platform, obj)
		}
		patch(w.platform, w.config(), `{"spec":{"imagePullSecrets":[{"name":"pull"}],"caBundleRef":{"name":"ca","key":"colour"}}}`)
		w.start().order()
		w.awaitReason(api.ReasonReconcileSuccess)
		Eventually(dryRun(w.config())).ShouldNot(Succeed()) // A new policy takes a moment to be enforced.
	})

	It("refuse a delete, name the dependents, and leave no trace of the attempt", Label("race"), func() {
		awaitConfigCondition(api.ConditionInUse, haveReason(api.ReasonDependentsPresent, w.key.String()))
		protected := []client.Object{w.config(), secret("pull"), secret("licence"), w.configMap("ca")}
		for _, obj := range protected {
			Expect(w.platform.Delete(ctx, clone(obj))).To(MatchError(ContainSubstring("in use by " + w.key.String())))
		}
		Expect(dryRun(secret("pull"))()).To(MatchError(HaveSuffix("kubectl annotate secrets pull -n " + w.id + " " + w.group.ReleaseHold() + "=true")))
		Expect(dryRun(w.config())()).To(MatchError(HaveSuffix("kubectl annotate providerconfigs." + string(w.group) + " " + w.id + " " + w.group.ReleaseHold() + "=true")))
		Expect(dryRun(secret("unrelated"))()).To(Succeed())

		w.deleteService()
		awaitConfigCondition(api.ConditionInUse, haveReason(api.ReasonNoDependents))
		expectAll(present, w.platform, protected...)
		Expect(read(w.platform, secret("pull")).ObjectMeta).To(And(HaveField("Labels", BeEmpty()), HaveField("Annotations", BeEmpty()), HaveField("Finalizers", BeEmpty())))
	})

	DescribeTable("let everything be deleted if the deletes are retried", func(order string) {
		create(w.cluster, w.note("mine"))
		deletes := map[string]func() error{
			"service": func() error { return w.onboarding.Delete(ctx, w.service()) },
			"config":  func() error { return w.platform.Delete(ctx, w.config()) },
			"secret":  func() error { return w.platform.Delete(ctx, secret("pull")) },
		}
		for name := range strings.FieldsSeq(order) {
			if err := deletes[name](); name != "service" {
				Expect(err).To(MatchError(ContainSubstring(w.key.String())))
			}
		}

		By("counting a terminating service object as a dependent")
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		Expect(dryRun(secret("pull"))()).NotTo(Succeed())

		remove(w.cluster, w.note("mine"))
		Eventually(func(g Gomega) {
			for name := range strings.FieldsSeq(order) {
				g.Expect(client.IgnoreNotFound(deletes[name]())).To(Succeed())
			}
		}).Should(Succeed())
		w.awaitUninstalled()
		awaitGone(w.platform, w.config(), secret("pull"))
	}, func(order string) string { return "in the order " + order },
		Entry(nil, "service config secret"), Entry(nil, "service secret config"), Entry(nil, "config service secret"),
		Entry(nil, "config secret service"), Entry(nil, "secret service config"), Entry(nil, "secret config service"))

	DescribeTable("keep a terminating object for its dependents, and accept no new dependents", func(target func() client.Object) {
		w.whileDown(func() {
			patch(w.platform, target(), `{"metadata":{"labels":null}}`) // The admission policy selects objects by this label.
			remove(w.platform, target())
		})
		newcomer := w.tenant("newcomer")
		newcomer.order()
		newcomer.awaitReason(api.ReasonWaitingForConfig, "is being deleted")
		w.reconcile()
		w.awaitReason(api.ReasonReconcileSuccess)
		expectAll(terminating, w.platform, target())
		if _, isConfig := target().(*settings); isConfig {
			awaitConfigCondition(api.ConditionDeletionBlocked, And(HaveField("Status", metav1.ConditionTrue), haveReason(api.ReasonDependentsPresent, w.key.String())))
		}
		newcomer.deleteService()
		w.deleteService()
		w.awaitUninstalled()
		awaitGone(w.platform, target())
	},
		Entry("a Secret", func() client.Object { return secret("pull") }),
		Entry("the config", func() client.Object { return w.config() }))

	It("follow changes that were made while the provider was down", func() {
		w.whileDown(func() { patch(w.platform, w.config(), `{"spec":{"imagePullSecrets":[{"name":"unrelated"}]}}`) })
		Eventually(held(secret("pull"))).Should(BeFalse())
		Eventually(held(secret("unrelated"))).Should(BeTrue())

		w.whileDown(func() {
			removeFinalizers(w.onboarding, w.service())
			w.deleteService()
		})
		for _, obj := range []client.Object{secret("unrelated"), w.configMap("ca"), w.config()} {
			Eventually(held(obj)).Should(BeFalse())
		}
	})

	It("can be released by hand, and then report what is missing", func() {
		annotate(w.platform, secret("pull"), w.group.ReleaseHold(), "true")
		remove(w.platform, secret("pull"))
		awaitGone(w.platform, secret("pull"))
		awaitConfigCondition(api.ConditionReady, haveReason(api.ReasonReferenceMissing, "Secret pull"))
	})

	It("allow a delete in a terminating namespace, where the finalizer still keeps the object", func() {
		requireControllerManager()
		remove(w.platform, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}})
		remove(w.platform, secret("pull"))
		expectAll(terminating, w.platform, secret("pull"))
	})

	It("obey the operation annotation on the config, and say when a config is not used", func() {
		annotate(w.platform, w.config(), api.OperationAnnotation, api.OperationIgnore)
		w.deleteService()
		w.awaitUninstalled()

		stray := &settings{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		create(w.platform, stray)
		DeferCleanup(remove, w.platform, stray)
		Eventually(func() []metav1.Condition { return read(w.platform, stray).Status.Conditions }).Should(ContainElement(haveReason(api.ReasonNameMismatch, w.id)))
		Expect(held(w.config())()).To(BeTrue())

		annotate(w.platform, w.config(), api.OperationAnnotation, api.OperationReconcile)
		awaitConfigCondition(api.ConditionInUse, haveReason(api.ReasonNoDependents))
		Expect(read(w.platform, w.config()).Annotations).To(BeEmpty())
	})
})
