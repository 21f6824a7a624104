package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
)

func (w *world) configMaps(n int) (objs []client.Object) {
	for i := range n {
		obj := w.configMap(fmt.Sprint("many-", i))
		obj.Labels = map[string]string{"app": "notes"}
		objs = append(objs, obj)
	}
	return objs
}

// lastPoll returns the requests of the last reconcile that has finished. Each reconcile begins by reading the
// service object.
func (w *world) lastPoll() []string {
	reconciles := strings.Split(strings.Join(w.net.seen(func(r request) bool { return !r.watch }), "\n")+"\n", "/widgets/dev\n")
	if len(reconciles) < 3 {
		return nil
	}
	return strings.Split(reconciles[len(reconciles)-2], "\n")
}

var _ = Describe("A poll of an idle service", Label("cost"), Ordered, func() {
	var w *world
	var many []client.Object
	colour := func(obj client.Object) func() string {
		return func() string {
			live := &corev1.ConfigMap{}
			_ = w.cluster.Get(ctx, client.ObjectKeyFromObject(obj), live)
			return live.Data["colour"]
		}
	}
	// Each spec begins once the provider reuses the record and the credentials of its previous reconcile.
	awaitIdle := func() {
		GinkgoHelper()
		w.net.forget()
		Eventually(w.lastPoll).Should(ConsistOf(
			HaveSuffix("/namespaces/"+w.id), HaveSuffix("/customresourcedefinitions"), HaveSuffix("/configmaps"), HaveSuffix("/deployments/controller"),
			HavePrefix("GET /apis/"+string(w.group))))
	}
	BeforeAll(func() {
		w = newWorld()
		many = w.configMaps(12)
		w.plans(append(slices.Clone(many), w.noteCRD(), w.boardCRD(), w.deployment())...)
		patch(w.ready().platform, w.config(), `{"spec":{"pollInterval":"1s"}}`)
	})
	BeforeEach(awaitIdle)

	It("reads each kind once, and still repairs whatever has happened to one of its objects", func() {
		patch(w.cluster, clone(many[0]), `{"data":{"colour":"red"}}`)
		patch(w.cluster, clone(many[1]), `{"metadata":{"labels":null},"data":{"colour":"red"}}`)
		remove(w.cluster, clone(many[2]))
		for _, obj := range many[:3] {
			Eventually(colour(obj)).Should(Equal("green"))
		}
	})

	It("starts to use a token that the platform has replaced, with no failure in status", func() {
		Expect(land.RotateToken(ctx, client.ObjectKeyFromObject(w.accessRequest()))).To(Succeed())
		Eventually(w.net.seen).WithArguments(match(func(r request) bool { return strings.Contains(r.path, "/secrets/") })).ShouldNot(BeEmpty())
		Expect(w.net.seen(serviceWrites)).NotTo(ContainElement(HaveSuffix("/status")))
	})

	It("notices a record that someone else has written", func() {
		text := read(w.platform, w.record()).Data["record.json"]
		patch(w.platform, w.record(), `{"data":{"record.json":"{\"format\":99}"}}`)
		w.awaitReason(api.ReasonReconcileError, "format 99")
		patch(w.platform, w.record(), `{"data":{"record.json":%q}}`, text)
	})

	It("notices an AccessRequest that has been deleted", func() {
		old := read(w.platform, w.accessRequest()).UID
		remove(w.platform, w.accessRequest())
		Eventually(func(g Gomega) {
			request := w.accessRequest()
			g.Expect(w.platform.Get(ctx, client.ObjectKeyFromObject(request), request)).To(Succeed())
			g.Expect(request.UID).NotTo(Equal(old))
		}).Should(Succeed())
	})

	It("leaves nothing for a deletion to reuse, which reads the record and the credentials live", func() {
		w.net.forget()
		w.deleteService()
		w.awaitReleased()
		seen := w.net.seen(func(request) bool { return true })
		before := seen[:slices.IndexFunc(seen, func(r string) bool { return strings.HasSuffix(r, "/notes") })]
		Expect(before).To(ContainElements(And(HavePrefix("GET"), HaveSuffix("--record")), ContainSubstring("/secrets/")))
	})
})

// holdUntilParallel delays the matching requests until n of them are in flight at once. It returns a counter of
// those in flight.
func (w *world) holdUntilParallel(m match, n int32) *atomic.Int32 {
	var open atomic.Int32
	var met atomic.Bool
	w.net.inject(m, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		defer open.Add(-1)
		if open.Add(1) >= n {
			met.Store(true)
		}
		Eventually(func() bool { return met.Load() || req.Context().Err() != nil }).Should(BeTrue())
		return send()
	})
	return &open
}

var _ = Describe("The objects of one wave", Label("cost", "race"), func() {
	It("are created and deleted in parallel, but never in parallel with those of another wave", func() {
		w := newWorld()
		many := w.configMaps(6)
		w.plansAlso(many...)
		creating, removing := w.holdUntilParallel(call(http.MethodPatch, "/configmaps/many-"), 3), w.holdUntilParallel(call(http.MethodDelete, "/configmaps/many-"), 3)
		var overlapped atomic.Bool
		w.net.inject(func(r request) bool { return controlPlaneWrites(r) && !strings.Contains(r.path, "/configmaps") }, func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			overlapped.CompareAndSwap(false, creating.Load()+removing.Load() > 0)
			return send()
		})
		expectAll(present, w.ready().cluster, many...)
		w.deleteService()
		w.awaitUninstalled()
		expectAll(absent, w.cluster, many...)
		Expect(overlapped.Load()).To(BeFalse())
	})
})

var _ = Describe("The wait for pods", Label("cost"), func() {
	It("has a higher priority after a tenant's own change than after any other", func() {
		d := newDriver(newSeparateWorld().initialize(), "urgent")
		DeferCleanup(d.cleanUp)
		credential := "first"
		d.planWith(func(obj *widget, t Target) error {
			pods := stalled(d.deployment())
			pods.Spec.Template.Annotations = map[string]string{"checksum": fmt.Sprint(obj.Generation, credential)}
			t.Add(pods)
			return nil
		})
		priorityUntilReady := func() int {
			GinkgoHelper()
			d.stepUntil(api.ReasonWaitingForResources)
			result, err := d.services.Reconcile(ctx, reconcile.Request{NamespacedName: d.key})
			Expect(err).NotTo(HaveOccurred())
			pods := read(d.cluster, d.deployment())
			n := *pods.Spec.Replicas
			pods.Status = appsv1.DeploymentStatus{
				ObservedGeneration: pods.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
				Conditions: []appsv1.DeploymentCondition{
					{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
					{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
				},
			}
			Expect(d.cluster.Status().Update(ctx, pods)).To(Succeed())
			d.stepUntil(api.ReasonReconcileSuccess)
			return *result.Priority
		}
		d.order()
		Expect(priorityUntilReady()).To(BeZero(), "after an order")
		credential = "renewed"
		Expect(priorityUntilReady()).To(BeNumerically("<", 0), "after a change of something else that the plan reads")
		d.setVersion("2")
		Expect(priorityUntilReady()).To(BeZero(), "after a change of the spec")
	})
})
