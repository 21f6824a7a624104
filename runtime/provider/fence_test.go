package provider

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var _ = Describe("A fence that the tenant tampers with", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld()
		w.flags = []string{"--fence-settle=1500ms"}
	})
	tryNote := func() error { return w.cluster.Create(ctx, w.note("late"), client.DryRunAll) }
	deleted := func() { remove(w.cluster, w.fence()[1]); remove(w.cluster, w.fence()[0]) }

	DescribeTable("is enforced again before the next destructive step", func(during, next string, tamper func()) {
		w.plansAlso(w.boardCRD())
		w.ready().net.inject(call(http.MethodDelete, during), before(func() {
			defer GinkgoRecover()
			tamper()
			Eventually(tryNote).Should(Succeed())
		}))
		tried := make(chan error, 1)
		w.net.inject(call(http.MethodDelete, next), before(func() { tried <- tryNote() }))
		w.deleteService()
		w.awaitUninstalled()
		Expect(tried).To(Receive(MatchError(ContainSubstring("is being removed"))))
	},
		Entry("when it is deleted before the workloads are", "/validatingwebhookconfigurations/", "/deployments/", deleted),
		Entry("when it is deleted between two CRDs", "/customresourcedefinitions/boards", "/customresourcedefinitions/notes", deleted),
		Entry("when its binding is changed to only audit", "/deployments/", "/configmaps/", func() {
			patch(w.cluster, w.fence()[1], `{"spec":{"validationActions":["Audit"]}}`)
		}),
		Entry("when it gets an exception that the provider's test request does not reveal", "/configmaps/", "/customresourcedefinitions/", func() {
			patch(w.cluster, w.fence()[0], `{"spec":{"matchConditions":[{"name":"mine","expression":"request.kind.kind != 'Note'"}]}}`)
		}))

	It("is raised again while the teardown waits, and is not written while it is intact", func() {
		addFinalizer(w.ready().cluster, w.deployment())
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources, "example.com/pin")
		w.whileDown(w.net.forget)
		w.reconcile()
		Expect(w.net.seen(func(r request) bool { return toControlPlane(r) && r.method != http.MethodGet })).To(BeEmpty())

		deleted()
		w.reconcile()
		awaitAll(present, w.cluster, w.fence()...)
		removeFinalizers(w.cluster, w.deployment())
		w.awaitUninstalled()
	})

	It("keeps the CRDs if it cannot be raised again", func() {
		clock := w.useFakeClock()
		w.flags = nil // The fence would never settle while the clock stands still.
		w.ready().net.inject(call(http.MethodDelete, "/configmaps/"), before(func() {
			deleted()
			w.net.inject(call(http.MethodPatch, "/validatingadmissionpolic"), answer(http.StatusForbidden))
		}))
		w.deleteService()
		Eventually(w.net.seen).WithArguments(call(http.MethodDelete, "/configmaps/")).ShouldNot(BeEmpty())
		w.awaitDeletedAfterGracePeriod(clock)
		w.awaitReleased()
		expectAll(present, w.cluster, w.noteCRD())
		w.awaitEvent(api.ReasonFenceUnavailable, "injected 403")
	})
})
