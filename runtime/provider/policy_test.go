package provider

import (
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
)

var _ = Describe("The policy", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	// halfway stops a teardown while the fence is raised and the Deployment is terminating.
	halfway := func() {
		addFinalizer(w.ready().cluster, w.deployment())
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources, "Deployment")
		expectAll(present, w.cluster, w.fence()...)
	}

	Describe("unmanaged", func() {
		It("leaves drift unrepaired until the service is managed again", func() {
			w.ready().setManaged(false)
			w.awaitReason(api.ReasonUnmanaged)
			Expect(w.status().Phase).To(Equal(api.PhaseUnmanaged))
			Expect(w.condition(api.ConditionReady).Status).To(Equal(metav1.ConditionTrue))
			remove(w.cluster, w.configMap("settings"))
			w.reconcile()
			expectAll(absent, w.cluster, w.configMap("settings"))

			w.setManaged(true)
			w.awaitReason(api.ReasonReconcileSuccess)
			w.expectIntact()

			By("removing the service anyway under the policy force")
			w.setManaged(false)
			w.setPolicy(api.PolicyForce)
			w.deleteService()
			w.awaitReleased()
			expectAll(absent, w.cluster, w.deployment())
		})

		It("orphans the service, even if the provider first sees the setting after the deletion", func() {
			w.ready().whileDown(func() {
				w.setManaged(false)
				w.setPolicy(api.PolicyDelete)
				w.deleteService()
				w.net.forget()
			})
			w.awaitReleased()
			Expect(w.net.seen(toControlPlane)).To(BeEmpty())
			w.expectIntact()
		})
	})

	Describe("orphan", func() {
		It("removes the finalizer of a terminating object even with no config and an unreachable ControlPlane", func() {
			w.blocked().withoutConfig()
			w.net.inject(toControlPlane, refuse)
			w.setPolicy(api.PolicyOrphan)
			w.awaitReleased()
			w.expectIntact()
			w.awaitEvent("Orphaned")
		})

		It("lets a new object adopt the service unchanged, and remove it later", func() {
			running := read(w.ready().cluster, w.deployment())
			w.setPolicy(" Orphan ") // Case and spaces do not matter.
			w.deleteService()
			awaitGone(w.onboarding, w.service())
			w.order()
			w.awaitReason(api.ReasonReconcileSuccess)
			Expect(read(w.cluster, w.deployment())).To(And(HaveField("UID", running.UID), HaveField("Generation", running.Generation)))
			w.deleteService()
			w.awaitUninstalled()
		})

		It("leaves no fence if it is set halfway through a teardown", func() {
			halfway()
			w.setPolicy(api.PolicyOrphan)
			w.awaitReleased()
			expectAll(present, w.cluster, w.noteCRD(), w.configMap("settings"))
		})

		It("names a fence that it cannot lift, which a new object then lifts", func() {
			clock := w.useFakeClock()
			halfway()
			heal := w.net.inject(toControlPlane, refuse)
			w.setPolicy(api.PolicyOrphan)
			w.awaitDeletedAfterGracePeriod(clock)
			w.awaitEvent("FenceLeft", "kubectl delete", w.fenceName())

			heal()
			removeFinalizers(w.cluster, w.deployment())
			w.order()
			w.awaitReason(api.ReasonReconcileSuccess)
			expectAll(absent, w.cluster, w.fence()...)
		})
	})

	Describe("force", func() {
		It("removes the service, keeps CRDs and custom resources, and says what that means", func() {
			webhook := httptest.NewTLSServer(http.NotFoundHandler())
			DeferCleanup(webhook.Close)
			converted, ours := w.boardCRD(), w.custom("Note", w.id, "default")
			converted.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: &webhook.URL}, ConversionReviewVersions: []string{"v1"},
			}}
			w.plansAlso(converted, ours)
			// The plan's own Note is stuck on a finalizer, and cannot be read once the service has been removed.
			addFinalizer(w.blocked().cluster, ours)
			remove(w.cluster, ours)
			w.net.inject(call(http.MethodDelete, "/deployments/"), before(func() {
				w.net.inject(call(http.MethodGet, "/apis/"+ours.GetAPIVersion()+"/"), answer(http.StatusInternalServerError))
			}))
			w.setPolicy(api.PolicyForce)
			w.awaitReleased()
			expectAll(terminating, w.cluster, ours)
			expectAll(absent, w.cluster, w.deployment(), w.webhook(), w.configMap("settings"))
			expectAll(present, w.cluster, w.noteCRD(), converted, w.note("mine"))
			w.awaitEvent("Forced")
			w.awaitEvent("ConversionWebhookGone", converted.Name)
		})

		It("does not wait for a ControlPlane that it cannot reach", func() {
			clock := w.useFakeClock()
			w.blocked().net.inject(toControlPlane, refuse)
			w.setPolicy(api.PolicyForce)
			w.awaitDeletedAfterGracePeriod(clock)
			w.awaitReleased()
			w.awaitEvent("ControlPlaneUnreachable", "no route to host")
		})

		It("can be withdrawn while the workloads are still there", func() {
			addFinalizer(w.blocked().cluster, w.webhook())
			w.setPolicy(api.PolicyForce)
			w.awaitReason(api.ReasonRemovingResources)
			w.setPolicy(api.PolicyDelete)
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			removeFinalizers(w.cluster, w.webhook())
			awaitAll(present, w.cluster, w.standardObjects()...)
			w.unblock()
		})
	})

	It("warns at once about any other value, which then blocks the deletion", func() {
		w.ready().setPolicy("orpahn")
		w.awaitReason(api.ReasonReconcileSuccess, `"orpahn"`)
		w.awaitEvent(api.ReasonInvalidDeletionPolicy, `"orpahn"`, "delete, orphan, force")
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy, `"orpahn"`)
		remove(w.cluster, w.deployment())
		w.setPolicy("")
		w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy, `is ""`)
		w.expectIntact()
		w.setPolicy("DELETE")
		w.awaitUninstalled()
	})

	It("treats orphan and force as invalid if the author has disabled them", func() {
		w.provider.DisableOrphan, w.provider.DisableForce = true, true
		w.ready().setManaged(false)
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy, "spec.managed")
		for _, policy := range []string{api.PolicyOrphan, api.PolicyForce} {
			w.setPolicy(policy)
			w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy, `"`+policy+`"`, "one of: delete")
		}
		w.expectIntact()
	})

	It("does nothing, not even delete, while the operation is ignore", func() {
		w.ready().whileDown(func() {
			annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationIgnore)
			w.deleteService()
			w.net.forget()
		})
		reads := func() []string {
			return w.net.seen(func(r request) bool { return strings.HasSuffix(r.path, "/widgets/dev") })
		}
		Eventually(reads).ShouldNot(BeEmpty())
		count := len(reads())
		annotate(w.onboarding, w.service(), "another", "change")
		Eventually(func() int { return len(reads()) }).Should(BeNumerically(">", count))
		Expect(w.net.seen(serviceWrites)).To(BeEmpty())
		Expect(w.status().Phase).To(Equal(api.PhaseReady))

		patch(w.onboarding, w.service(), `{"metadata":{"annotations":null}}`)
		w.awaitUninstalled()
	})
})
