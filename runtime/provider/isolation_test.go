package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

var _ = Describe("Unusual input", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	Describe("in status", func() {
		forge := func(c client.Client, obj client.Object, reason, time string) {
			kind, err := c.GroupVersionKindFor(obj)
			Expect(err).NotTo(HaveOccurred())
			target := kube.Metadata(kind)
			target.Namespace, target.Name = obj.GetNamespace(), obj.GetName()
			status := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"DeletionBlocked","status":"True","reason":%q,"message":"","lastTransitionTime":%q}]}}`, reason, time)
			Expect(c.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, status))).To(Succeed())
		}
		readable := func(c client.Client, obj client.Object) func() error {
			return func() error { return c.Get(ctx, client.ObjectKeyFromObject(obj), obj) }
		}

		It("does not stop reconciles, although it fails to decode", func() {
			w.blocked().whileDown(func() {
				annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
				forge(w.onboarding, w.service(), "Any", "2026-01-01t00:00:00z")
				forge(w.platform, w.config(), "Any", "2026-01-01t00:00:00z")
				Expect(readable(w.onboarding, w.service())()).NotTo(Succeed())
			})
			Eventually(readable(w.onboarding, w.service())).Should(Succeed())
			Eventually(readable(w.platform, w.config())).Should(Succeed())
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.unblock()
		})

		It("does not change the metric for when the deletion was blocked, even after a restart", func() {
			metrics := freeAddress()
			w.flags = []string{"--metrics-bind-address=" + metrics}
			since := w.blocked().condition(api.ConditionDeletionBlocked).LastTransitionTime
			Eventually(func() int64 { return metav1.Now().Unix() }).Should(BeNumerically(">", since.Unix()))
			w.whileDown(func() { forge(w.onboarding, w.service(), api.ReasonUserResourcesPresent, "2001-01-01T00:00:00Z") })
			w.reconcile()
			Expect(get(metrics + "/metrics")).To(ContainSubstring(`reason="UserResourcesPresent",service_name="dev",service_namespace=%q} %v`, w.id, float64(since.Unix())))
			Expect(w.condition(api.ConditionDeletionBlocked).LastTransitionTime).To(Equal(since))
		})
	})

	Describe("in size", func() {
		// The cluster does not serve this kind, so no object costs a request.
		many := func(n, groupLength int) (objs []client.Object) {
			for i := range n {
				obj := w.custom("Thing", w.id, fmt.Sprintf("%0253d", i))
				obj.SetAPIVersion(strings.Repeat("g.", groupLength/2) + "com/v1")
				objs = append(objs, obj)
			}
			return objs
		}

		It("is refused before any write if the objects do not fit into the record", func() {
			w.ready().net.forget()
			// With this right, the service might create the CRD itself.
			admin := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: w.id}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: w.id}}}
			w.plans(append(many(1999, 200), admin)...)
			w.setVersion("2")
			w.awaitReason(api.ReasonPlanFailed, "the record of its 2005 objects", "the limit is 1024 KiB")
			Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
			Expect(len(w.net.seen(toControlPlane))).To(BeNumerically("<", 2000))
			w.deleteService()
			w.awaitUninstalled()
		})

		It("gives a truncated status that says so, and still lists the failed object", func() {
			var objs []client.Object
			for i := range 1999 {
				objs = append(objs, w.configMap(fmt.Sprintf("%0253d", i)))
			}
			w.plans(append(objs, w.configMap("Not_A_Name"))...)
			w.net.inject(call(http.MethodGet, "/configmaps/0"), answer(http.StatusNotFound))
			w.net.inject(call(http.MethodPatch, "/configmaps/0"), func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				resp, err := answer(http.StatusOK)(req, send)
				resp.Body = req.Body // Pretend that it was applied, which saves creating 2,000 objects.
				return resp, err
			})
			w.initialize().start().order()
			w.awaitReason(api.ReasonResourcesFailed, "Not_A_Name", "no room for all 2001 objects")
			Expect(len(w.status().Resources)).To(BeNumerically("~", 1300, 100))
			Expect(w.status().Resources).To(ContainElement(And(HaveField("Name", "Not_A_Name"), HaveField("Phase", api.ResourceFailed))))
		})
	})

	DescribeTable("in an author's error is shown, and not mistaken for a write conflict to retry quietly", func(own error) {
		w.provider.Hooks.Teardown = func(context.Context, *widget, *settings, Clusters) error { return own }
		w.ready().planWith(func(*widget, Target) error { return fmt.Errorf("reserving: %w", own) })
		w.setVersion("2")
		w.awaitReason(api.ReasonPlanFailed, own.Error())
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonHookPending, own.Error())
	},
		Entry("a Conflict", apierrors.NewConflict(schema.GroupResource{Resource: "buckets"}, "b", errors.New("taken"))),
		Entry("an AlreadyExists", apierrors.NewAlreadyExists(schema.GroupResource{Resource: "buckets"}, "b")))

	It("in the form of a Conflict that never ends is shown too", func() {
		w.net.inject(func(r request) bool { return r.method == http.MethodPut && strings.HasSuffix(r.path, "--record") }, answer(http.StatusConflict))
		w.initialize().start().order()
		w.awaitReason(api.ReasonReconcileError, "injected 409")
	})

	Describe("in the namespace of a resource whose kind is not served yet", func() {
		It("does not make the provider treat a cluster-scoped resource as two objects", func() {
			wall := w.custom("Board", w.id, "wall")
			w.plansAlso(wall)
			w.initialize().start().order()
			w.awaitReason(api.ReasonWaitingForResources, "does not serve this kind")
			create(w.cluster, w.boardCRD())
			w.awaitReason(api.ReasonReconcileSuccess)
			expectAll(present, w.cluster, wall)
			Expect(w.net.seen(call(http.MethodDelete, ""))).To(BeEmpty())
			Expect(w.status().Resources).To(ContainElement(And(HaveField("Name", "wall"), HaveField("Namespace", ""))))
		})

		DescribeTable("is not applied with the wrong scope if the kind becomes served during a reconcile", func(kind string, scope apiextensionsv1.ResourceScope) {
			d := newDriver(w.initialize(), "late")
			DeferCleanup(d.cleanUp)
			given, placed := d.id, ""
			if scope == apiextensionsv1.NamespaceScoped {
				given, placed = placed, given
			}
			d.plans(d.configMap("first"), d.custom(kind, given, "late"))
			d.net.inject(call(http.MethodPatch, "/configmaps/first"), before(func() {
				defer GinkgoRecover()
				create(d.cluster, crd(d.userGroup(), kind, scope))
				Eventually(func() error { _, err := d.cluster.IsObjectNamespaced(d.custom(kind, "", "")); return err }).Should(Succeed())
			}))
			d.order()
			d.stepUntil(api.ReasonReconcileSuccess)
			Expect(d.status().Resources).To(ContainElement(And(HaveField("Name", "late"), HaveField("Namespace", placed))))
			Expect(d.sent).NotTo(ContainElement(api.ReasonResourcesFailed))
		},
			Entry("as cluster-scoped", "Board", apiextensionsv1.ClusterScoped),
			Entry("as namespaced", "Note", apiextensionsv1.NamespaceScoped))

		It("does not block the removal of a namespaced resource that has no namespace and was never created", func() {
			w.plans(w.deployment(), w.custom("Note", "", "default"))
			w.initialize().start().order()
			w.awaitReason(api.ReasonWaitingForResources, "does not serve this kind")
			w.whileDown(func() {
				create(w.cluster, w.noteCRD())
				w.deleteService()
				w.planWith(func(*widget, Target) error { return errors.New("no plan") })
			})
			w.awaitReleased()
		})
	})

	It("in the form of a terminating namespace that finalizers block is reported with its cause and what to do", func() {
		requireControllerManager()
		theirs := w.custom("Note", w.id, "theirs")
		create(w.ready().cluster, theirs)
		addFinalizer(w.cluster, theirs)
		remove(w.cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}})
		awaitGone(w.cluster, w.deployment())
		w.reconcile()
		advice := []string{"The namespace " + w.id + " is being deleted", "example.com/pin", "Remove their finalizers by hand"}
		w.awaitReason(api.ReasonNamespaceTerminating, advice...)
		w.deleteService()
		w.awaitReason(api.ReasonUserResourcesPresent, advice...)
		removeFinalizers(w.cluster, theirs)
		w.awaitUninstalled()
	})

	It("in the name of a Secret never gives a plan the platform's credentials", func() {
		var name atomic.Value
		name.Store("theirs")
		create(w.platform, &corev1.Secret{ObjectMeta: w.meta("theirs"), StringData: map[string]string{"kubeconfig": "the operator's own"}})
		w.provider.Plan = func(ctx context.Context, _ *widget, _ *settings, p *Plan) error {
			secret, err := p.Secret(ctx, name.Load().(string))
			p.ControlPlane(w.id).Add(&corev1.Secret{ObjectMeta: w.meta("copy"), Data: secret.Data})
			return err
		}
		w.runInit() // The request of init has a Secret too.
		w.ready()
		requests := &platform.AccessRequestList{}
		Expect(w.platform.List(ctx, requests, client.InNamespace(w.id))).To(Succeed())
		Expect(requests.Items).To(HaveLen(2))
		create(w.platform, &corev1.Secret{ObjectMeta: w.meta("another-webhook-tls")})
		for _, issued := range []string{requests.Items[0].Status.SecretRef.Name, requests.Items[1].Status.SecretRef.Name, "another-webhook-tls"} {
			name.Store(issued)
			w.reconcile()
			w.awaitReason(api.ReasonPlanFailed, issued, "the platform issued")
		}
		Expect(read(w.cluster, &corev1.Secret{ObjectMeta: w.meta("copy")}).Data).To(HaveKeyWithValue("kubeconfig", BeEquivalentTo("the operator's own")))
	})
})
