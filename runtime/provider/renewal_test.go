package provider

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/landscape"
)

var _ = Describe("Access that does not work", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	revoke := func(kind client.Object, opts ...client.DeleteAllOfOption) {
		granted := client.MatchingLabels{"landscape.spr.example.com/access-request": string(read(w.platform, w.accessRequest()).UID)}
		Expect(w.cluster.DeleteAllOf(ctx, kind, append(opts, granted)...)).To(Succeed())
	}
	requested := func(r request) bool {
		return r.method == http.MethodPost && strings.HasSuffix(r.path, w.accessRequest().Namespace+"/accessrequests")
	}
	// ageRequest sets the clock so that the current AccessRequest has the given age.
	ageRequest := func(clock *testingclock.FakeClock, age time.Duration) {
		clock.SetTime(read(w.platform, w.accessRequest()).CreationTimestamp.Add(age))
	}

	DescribeTable("is requested again if the tenant has deleted what the platform created", func(damage func()) {
		clock := w.useFakeClock()
		create(w.ready().cluster, w.note("mine"))
		old := read(w.platform, w.accessRequest()).UID
		damage()
		ageRequest(clock, 5*time.Second)
		// An API server caches a valid token for ten seconds, so the ServiceAccount's deletion takes that long to show.
		Eventually(func() bool {
			annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
			return len(w.net.seen(requested)) > 1
		}).WithPolling(250 * time.Millisecond).Should(BeTrue())
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		Expect(read(w.platform, w.accessRequest()).UID).NotTo(Equal(old))
		w.unblock()
	},
		Entry("the ServiceAccount", func() { revoke(&corev1.ServiceAccount{}, client.InNamespace(metav1.NamespaceSystem)) }),
		Entry("the binding", func() { revoke(&rbacv1.ClusterRoleBinding{}) }))

	It("is requested again if only one of its bindings has been deleted", func() {
		roles := platform.DefaultRoles()
		roles.ControlPlane.Token.Permissions = []platform.Permission{{Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}}}}
		clock := w.useFakeClock()
		w.migrate(&migratedCode{}, roles).ready()
		ageRequest(clock, 5*time.Second)
		granted := read(w.platform, w.accessRequest())
		remove(w.cluster, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: granted.Status.SecretRef.Name + "-" + platform.Hash("cluster-admin")}})
		w.deleteService()
		awaitGone(w.onboarding, w.service())
	})

	It("is requested again with a backoff if the cluster refuses every token, also under force", func() {
		clock := w.useFakeClock()
		heal := w.ready().net.inject(toControlPlane, answer(http.StatusUnauthorized))
		w.setPolicy(api.PolicyForce)
		w.deleteService()
		// The provider reviews its rights each time that it considers replacing the request.
		reviews := func() int { return len(w.net.seen(call(http.MethodPost, "/selfsubjectaccessreviews"))) }
		for i, minAge := range []time.Duration{5 * time.Second, 10 * time.Second} {
			ageRequest(clock, minAge-time.Second)
			before := reviews()
			Eventually(func() int { w.reconcile(); return reviews() }).Should(BeNumerically(">=", before+2))
			Expect(w.net.seen(requested)).To(HaveLen(i + 1))

			ageRequest(clock, minAge)
			Eventually(w.net.seen).WithArguments(match(requested)).Should(HaveLen(i + 2))
			awaitAll(present, w.platform, w.accessRequest())
		}
		heal()
		w.awaitReleased()
		expectAll(absent, w.cluster, w.deployment())
	})

	Describe("because the cluster's CA was rotated", func() {
		// distrust gives a kubeconfig the CA of the platform cluster, which has signed no other cluster's certificate.
		distrust := func(request *platform.AccessRequest) {
			secret := read(w.platform, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Status.SecretRef.Name}})
			kubeconfig, err := clientcmd.Load(secret.Data["kubeconfig"])
			Expect(err).NotTo(HaveOccurred())
			for _, cluster := range kubeconfig.Clusters {
				Expect(cluster.CertificateAuthorityData).NotTo(Or(BeEmpty(), Equal(land.Platform.Config.CAData)))
				cluster.CertificateAuthorityData = land.Platform.Config.CAData
			}
			secret.Data["kubeconfig"], err = clientcmd.Write(*kubeconfig)
			Expect(err).NotTo(HaveOccurred())
			Expect(w.platform.Update(ctx, secret)).To(Succeed())
		}
		onboardingRequest := func() *platform.AccessRequest {
			return read(w.platform, &platform.AccessRequest{ObjectMeta: metav1.ObjectMeta{Namespace: w.id, Name: platform.RequestName(string(w.group), "onboarding-run", "")}})
		}
		annotatesRequest := func(r request) bool {
			return r.method == http.MethodPatch && strings.Contains(r.path, "/accessrequests/")
		}

		It("is renewed for all three clusters with no request replaced, also if two replicas start with it", func() {
			w.provider.Workload = true
			w.provider.Plan = func(_ context.Context, _ *widget, _ *settings, p *Plan) error {
				p.Workload(w.id).Add(w.remoteObjects(w.id)...)
				return nil
			}
			w.ready().stop()
			requests := []*platform.AccessRequest{onboardingRequest(), read(w.platform, w.accessRequest()), read(w.platform, &platform.AccessRequest{ObjectMeta: w.onPlatform("wl")})}
			for _, request := range requests {
				distrust(request)
			}
			w.setVersion("2")
			for range 2 {
				DeferCleanup(w.replica("--leader-elect"))
			}
			Eventually(func() int64 { return read(w.onboarding, w.service()).GetServiceStatus().ObservedGeneration }).Should(BeEquivalentTo(2))
			w.awaitReason(api.ReasonReconcileSuccess)
			for _, request := range requests {
				Expect(read(w.platform, clone(request)).UID).To(Equal(request.UID))
			}
		})

		It("is renewed for the onboarding cluster while the provider runs", func() {
			w.ready().net.forget()
			distrust(onboardingRequest())
			// A failed request makes the provider read the kubeconfig now, rather than in a minute.
			var failed atomic.Bool
			w.net.inject(func(r request) bool { return r.to(land.Onboarding) && !failed.Swap(true) }, refuse)
			Eventually(func() []string {
				annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
				return w.net.seen(annotatesRequest)
			}).WithPolling(250 * time.Millisecond).Should(HaveLen(1))
			w.deleteService()
			w.awaitUninstalled()
		})

		It("is requested again if the platform does not rewrite the kubeconfig, and force waits for that", func() {
			clock := w.useFakeClock()
			heal := w.ready().net.inject(annotatesRequest, answer(http.StatusNotFound))
			distrust(read(w.platform, w.accessRequest()))
			w.whileDown(func() {
				w.setPolicy(api.PolicyForce)
				w.deleteService()
			})
			w.awaitReason(api.ReasonWaitingForAccess, "certificate signed by unknown authority")
			Eventually(w.net.seen).WithArguments(match(annotatesRequest)).Should(HaveLen(1))
			heal() // Removing the request's finalizer is a patch too.
			w.reconcile()
			Expect(w.net.seen(requested)).To(HaveLen(1))

			clock.Step(time.Minute)
			w.awaitReleased()
			Expect(w.net.seen(requested)).To(HaveLen(2))
			expectAll(absent, w.cluster, w.deployment())
		})
	})

	It("is reported with the platform's cause while it is pending, and force waits for it and then removes the service", func() {
		clock := w.useFakeClock()
		w.ready().whileDown(func() {
			annotate(w.platform, w.clusterRequest(), landscape.StalledAnnotation, "the token quota is used up")
			remove(w.platform, w.accessRequest())
		})
		w.awaitReason(api.ReasonWaitingForAccess, "the token quota is used up")
		w.setPolicy(api.PolicyForce)
		w.deleteService()
		w.awaitReason(api.ReasonWaitingForAccess, "before going on without it", "the token quota is used up")

		By("waiting longer than the 10 seconds that an unreachable ControlPlane gets")
		clock.Step(time.Minute)
		w.reconcile()
		expectAll(terminating, w.onboarding, w.service())
		w.awaitReason(api.ReasonWaitingForAccess, "before going on without it")

		patch(w.platform, w.clusterRequest(), `{"metadata":{"annotations":null}}`)
		w.awaitReleased()
		expectAll(absent, w.cluster, w.deployment(), w.webhook())
	})

	It("for one ServiceAccount does not keep the pods' other tokens from being renewed", func() {
		first := w.deployment()
		first.Name, first.Spec.Template.Spec.ServiceAccountName = "a", "missing"
		w.provider.Workload = true
		w.provider.Plan = func(_ context.Context, _ *widget, _ *settings, p *Plan) error {
			p.Workload(w.id).Add(append([]client.Object{first}, w.remoteObjects(w.id)...)...)
			return nil
		}
		w.initialize().start().order()
		w.awaitReason(api.ReasonReconcileError, w.id+"/missing")
		Eventually(w.mounted).Should(HaveField("Data", HaveKey("token")))
		Eventually(w.asPod).Should(Succeed())
		w.expectRenewal()
	})
})
