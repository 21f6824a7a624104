package provider

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

var _ = Describe("Access", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("is requested in a form that the platform's own CRDs accept", func() {
		if realCRDs() == "" {
			Skip("SPR_SHARED is not set, so the platform's CRDs are not available")
		}
		// An unknown field would be dropped without an error, so look at what was stored.
		request := read(w.ready().platform, w.accessRequest())
		Expect(request.Spec.RequestRef).To(Equal(&platform.Reference{Namespace: request.Namespace, Name: "dev"}))
		Expect(request.Spec.Token.RoleRefs).To(ConsistOf(platform.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}))

		name := metav1.ObjectMeta{Namespace: w.id, Name: string(w.group) + "--onboarding-run"}
		Expect(read(w.platform, &platform.ClusterRequest{ObjectMeta: name}).Spec.Purpose).To(Equal("onboarding"))
		onboarding := read(w.platform, &platform.AccessRequest{ObjectMeta: name})
		Expect(onboarding.Spec.Token.Permissions[0].Rules).To(HaveLen(2))

		onboarding.ObjectMeta = metav1.ObjectMeta{Namespace: w.id, Name: "copy"}
		Expect(w.platform.Create(ctx, clone(onboarding), client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed())
		onboarding.Spec.Token = nil
		Expect(w.platform.Create(ctx, onboarding, client.DryRunAll)).NotTo(Succeed(), "the schemas must be in force")
	})

	It("is requested with the platform's labels, and the provider keeps what the platform adds to the request", func() {
		w.ready().reconcile()
		request := read(w.platform, w.accessRequest())
		Expect(request.Name).To(Equal(w.id + "--dev--mcp"))
		Expect(request.Labels).To(Equal(map[string]string{
			"openmcp.cloud/managed-by": w.id, "openmcp.cloud/managed-purpose": w.id + ".dev.mcp",
			"openmcp.cloud/onboarding-name": "dev", "openmcp.cloud/onboarding-namespace": w.id,
			"clusters.openmcp.cloud/provider": "landscape",
		}))
		Expect(request.Finalizers).To(ConsistOf(platform.AccessFinalizer, "clusters.openmcp.cloud/finalizer"))
		Expect(request.Generation).To(BeEquivalentTo(2))
	})

	DescribeTable("is requested again if it is lost before the deletion", func(lose func()) {
		create(w.ready().cluster, w.note("mine"))
		w.whileDown(func() {
			lose()
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.expectIntact()
		w.unblock()
	},
		Entry("when the request is deleted", func() { remove(w.platform, w.accessRequest()) }),
		Entry("when the request is deleted and its finalizers are removed", func() {
			removeFinalizers(w.platform, w.accessRequest())
			remove(w.platform, w.accessRequest())
		}),
		Entry("when the request and the record are deleted", func() {
			remove(w.platform, w.accessRequest())
			remove(w.platform, w.record())
		}),
		Entry("when the kubeconfig Secret is deleted", func() {
			request := read(w.platform, w.accessRequest())
			remove(w.platform, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Status.SecretRef.Name}})
		}),
	)

	It("is needed for a deletion, which waits while the ControlPlane is unreachable", func() {
		heal := w.ready().net.inject(toControlPlane, refuse)
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "unreachable")
		w.expectIntact()
		heal()
		w.awaitUninstalled()
	})

	It("is not requested until the ControlPlane exists", func() {
		w.key.Name = "early"
		w.initialize().start().order()
		w.awaitReason(api.ReasonWaitingForControlPlane, w.key.String())
		expectAll(absent, w.platform, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: platform.TenantNamespace(w.key)}})
		w.deleteService()
		w.awaitReleased()

		patch(w.platform, w.config(), `{"spec":{"pollInterval":"24h"}}`)
		w.order()
		w.awaitReason(api.ReasonWaitingForControlPlane)
		Expect(land.AddControlPlane(ctx, w.key)).To(Succeed())
		w.awaitReason(api.ReasonReconcileSuccess)
	})

	Describe("to a cluster that has been deleted", func() {
		// The platform cannot finalize a request whose cluster has been deleted.
		loseCluster := func() {
			patch(w.platform, w.accessRequest(), `{"metadata":{"finalizers":[%q,"example.com/stuck"]}}`, platform.AccessFinalizer)
			w.deleteCluster()
		}
		expectAccessGivenUp := func() {
			GinkgoHelper()
			expectAll(absent, w.platform, w.record())
			Expect(read(w.platform, w.accessRequest()).Finalizers).To(ConsistOf("example.com/stuck"))
		}

		var hookRan atomic.Bool
		BeforeEach(func() {
			hookRan.Store(false)
			w.provider.Hooks.Teardown = func(_ context.Context, _ *widget, _ *settings, c Clusters) error {
				hookRan.Store(c.ControlPlane == nil)
				return nil
			}
		})

		It("is given up without waiting, after the hooks have run with no client", func() {
			w.blocked()
			loseCluster()
			awaitGone(w.onboarding, w.service())
			expectAccessGivenUp()
			Expect(hookRan.Load()).To(BeTrue())
			w.awaitEvent("ControlPlaneGone")
		})

		It("is also given up if the service object is not being deleted, and the hooks run only once it is", func() {
			w.ready()
			loseCluster()
			w.awaitReason(api.ReasonWaitingForControlPlane)
			expectAccessGivenUp()
			Expect(hookRan.Load()).To(BeFalse())
			w.deleteService()
			awaitGone(w.onboarding, w.service())
			Expect(hookRan.Load()).To(BeTrue())
		})
	})

	It("is released only after the platform has revoked it, and is not requested again", func() {
		patch(w.ready().platform, w.accessRequest(), `{"metadata":{"finalizers":[%q,"example.com/slow"]}}`, platform.AccessFinalizer)
		w.deleteService()
		w.awaitReason(api.ReasonReleasingAccess, w.accessRequest().Name)
		Expect(read(w.platform, w.accessRequest()).Finalizers).To(ContainElement(platform.AccessFinalizer))
		w.whileDown(func() {
			removeFinalizers(w.platform, w.accessRequest())
			w.net.forget()
		})
		w.awaitUninstalled()
		Expect(w.net.seen(request.writes)).NotTo(ContainElement(ContainSubstring("accessrequests")))
	})

	It("follows rotated tokens for the ControlPlane and the onboarding cluster, with no restart", func() {
		w.blocked()
		Expect(land.RotateToken(ctx, client.ObjectKeyFromObject(w.accessRequest()))).To(Succeed())
		Expect(land.RotateToken(ctx, client.ObjectKey{Namespace: w.id, Name: platform.RequestName(string(w.group), "onboarding-run", "")})).To(Succeed())
		w.unblock()
	})
})
