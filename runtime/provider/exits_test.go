package provider

import (
	"context"
	"crypto/rand"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

func claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func keep(obj client.Object) client.Object {
	obj.SetAnnotations(map[string]string{"helm.sh/resource-policy": "keep"})
	return obj
}

func (w *world) statefulSet() *appsv1.StatefulSet {
	like := w.deployment().Spec
	return &appsv1.StatefulSet{ObjectMeta: w.meta("db"), Spec: appsv1.StatefulSetSpec{
		Selector: like.Selector, Template: like.Template, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*claim("", "data")},
	}}
}

func (w *world) storedObjects() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.onPlatform("stored")}
}

// withPassword adds a Secret to the plan whose content comes from Once.
func (w *world) withPassword() *world {
	plan := w.provider.Plan
	w.provider.Plan = func(ctx context.Context, obj *widget, cfg *settings, p *Plan) error {
		objs, err := p.Once(ctx, "password", "", func() ([]client.Object, error) {
			return []client.Object{&corev1.Secret{ObjectMeta: w.meta("password"), StringData: map[string]string{"password": rand.Text()}}}, nil
		})
		if err != nil {
			return err
		}
		p.ControlPlane(w.id).Add(objs...)
		return plan(ctx, obj, cfg, p)
	}
	return w
}

func (w *world) password() string {
	GinkgoHelper()
	return string(read(w.cluster, &corev1.Secret{ObjectMeta: w.meta("password")}).Data["password"])
}

// loseCluster deletes the ControlPlane's cluster. The platform could not finalize the AccessRequest after that, so
// its finalizer is removed first.
func (w *world) loseCluster() {
	GinkgoHelper()
	patch(w.platform, w.accessRequest(), `{"metadata":{"finalizers":[%q]}}`, platform.AccessFinalizer)
	w.deleteCluster()
}

// deleteCluster leaves the ClusterRequest terminating, as the platform does until the cluster is gone.
func (w *world) deleteCluster() {
	GinkgoHelper()
	addFinalizer(w.platform, w.clusterRequest())
	remove(w.platform, w.clusterRequest())
}

func (w *world) awaitControlPlaneGone() {
	GinkgoHelper()
	controlPlane := kube.Metadata(platform.ControlPlaneKind)
	controlPlane.Namespace, controlPlane.Name = w.key.Namespace, w.key.Name
	awaitGone(w.onboarding, controlPlane)
}

func (w *world) reorder() {
	GinkgoHelper()
	w.order()
	w.awaitReason(api.ReasonReconcileSuccess)
}

var _ = Describe("Deleting a service", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("removes only the pods on the workload cluster if the finalizer is removed by hand", func() {
		w.provider.Hooks.Teardown = func(context.Context, *widget, *settings, Clusters) error { return Wait("no hook may run") }
		w.onWorkloadCluster().withPassword().blocked()
		removeFinalizers(w.onboarding, w.service())
		awaitGone(w.platform, w.record())
		w.awaitWorkloadReleased()
		expectAll(present, w.cluster, w.noteCRD(), w.note("mine"), w.configMap("settings"))
		expectAll(present, w.platform, w.storedObjects())
		w.awaitEvent("Orphaned", "by hand")
	})

	It("leaves kept objects on the workload cluster, even with no record and no ControlPlane", func() {
		w.onWorkloadCluster(keep(w.statefulSet())).ready().whileDown(func() {
			w.loseCluster()
			remove(w.platform, w.record())
			w.deleteService()
		})
		w.awaitReleased()
		expectAll(present, land.Workload.Client, w.workloadNamespace())
		expectAll(absent, land.Workload.Client, w.remoteDeployment())
	})

	Describe("with a volume claim on the workload cluster", func() {
		data := func() client.Object { return claim(w.workloadNamespace().Name, "data-db-0") }
		// No StatefulSet controller runs here, so this creates the claim in its place.
		statefulSet := func() { w.onWorkloadCluster(w.statefulSet()).ready(); create(land.Workload.Client, data()) }
		owned := func() {
			statefulSet()
			owner := read(land.Workload.Client, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: "db"}})
			patch(land.Workload.Client, data(), `{"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":"StatefulSet","name":"db","uid":%q}]}}`, owner.UID)
		}
		kept := func() { w.onWorkloadCluster(keep(claim("", "data-db-0"))).ready() }
		unkept := func() { w.onWorkloadCluster(claim("", "data-db-0")).ready() }
		deleted := func() { w.deleteService() }
		labels := func() map[string]string { return read(land.Workload.Client, w.workloadNamespace()).Labels }

		DescribeTable("leaves the namespace, labels it and names it in an Event", func(install, leave func()) {
			install()
			w.whileDown(leave)
			awaitGone(w.platform, w.record(), w.accessRequest())
			w.awaitEvent("VolumeClaimsKept", w.workloadNamespace().Name, "data-db-0")
			expectAll(present, land.Workload.Client, w.workloadNamespace(), data())
			expectAll(absent, land.Workload.Client, w.remoteDeployment(), &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: "db"}})
			Expect(labels()).To(HaveKey(w.group.Retained()))
			Expect(read(w.platform, w.workloadRequest())).To(And(
				HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", HaveKey(w.group.Retained())), HaveField("Finalizers", Not(ContainElement(platform.AccessFinalizer)))))
		},
			Entry("for a StatefulSet under delete", statefulSet, deleted),
			Entry("for a StatefulSet under force", statefulSet, func() { w.setPolicy(api.PolicyForce); deleted() }),
			Entry("for a StatefulSet with a lost record", statefulSet, func() { remove(w.platform, w.record()); deleted() }),
			Entry("for a kept claim under delete", kept, deleted),
			Entry("for a kept claim with no record and no ControlPlane", kept, func() { w.loseCluster(); remove(w.platform, w.record()); deleted() }),
			Entry("for a claim that a StatefulSet owns if the finalizer is removed by hand", owned, func() { removeFinalizers(w.onboarding, w.service()); deleted() }),
			Entry("for any claim if the finalizer is removed by hand", unkept, func() { removeFinalizers(w.onboarding, w.service()); deleted() }))

		It("leaves its namespace when the provider stops using that cluster", func() {
			statefulSet()
			w.whileDown(func() {
				w.provider.Workload = false
				w.provider.Plan = func(_ context.Context, _ *widget, _ *settings, p *Plan) error {
					p.ControlPlane(w.id).Add(w.noteCRD())
					return nil
				}
			})
			w.awaitEvent("VolumeClaimsKept", "data-db-0")
			expectAll(present, land.Workload.Client, w.workloadNamespace(), data())
		})

		It("keeps the password after the ControlPlane is deleted, and removes the label when the service is installed again", func() {
			requireControllerManager()
			w.onWorkloadCluster(keep(claim("", "data-db-0"))).withPassword().ready()
			before := w.password()
			w.whileDown(func() {
				remove(w.platform, w.storedObjects()) // The platform may delete it before the provider sees the deletion.
				Expect(land.DeleteControlPlane(ctx, w.key)).To(Succeed())
			})
			w.awaitControlPlaneGone()
			expectAll(absent, w.platform, w.storedObjects())

			Expect(land.AddControlPlane(ctx, w.key)).To(Succeed())
			w.reorder()
			Expect(w.password()).To(Equal(before))
			Expect(labels()).NotTo(HaveKey(w.group.Retained()))
		})

		It("gives the claims to the next service, and releases the cluster once they are deleted", func() {
			requireControllerManager()
			statefulSet()
			before := read(w.platform, w.workloadRequest()).UID
			deleted()
			w.awaitReleased()
			w.reorder()
			w.reconcile()
			Expect(read(w.platform, w.workloadRequest())).To(And(HaveField("UID", before), HaveField("Labels", Not(HaveKey(w.group.Retained())))))
			expectAll(present, land.Workload.Client, w.remoteDeployment(), data())

			remove(land.Workload.Client, data())
			deleted()
			w.awaitWorkloadReleased()
		})
	})

	Describe("with a password from Once", func() {
		DescribeTable("keeps the password for the next install while anything remains that may need it", func(prepare func()) {
			w.withPassword()
			prepare()
			before := w.password()
			w.deleteService()
			w.awaitReleased()
			expectAll(absent, w.cluster, &corev1.Secret{ObjectMeta: w.meta("password")})
			w.reorder()
			Expect(w.password()).To(Equal(before))
		},
			Entry("a kept claim", func() { w.plansAlso(keep(claim(w.id, "data"))); w.ready() }),
			Entry("the claim of a StatefulSet", func() { w.plansAlso(w.statefulSet()); create(w.ready().cluster, claim(w.id, "data-db-0")) }),
			Entry("a user resource under force", func() { create(w.ready().cluster, w.note("mine")); w.setPolicy(api.PolicyForce) }))

		It("keeps the password through an order that installs nothing, and deletes it with the last claim", func() {
			w.plansAlso(keep(claim(w.id, "data")))
			w.withPassword().ready().deleteService()
			w.awaitReleased()

			create(w.cluster, w.noteCRD())
			w.order()
			w.awaitReason(api.ReasonResourceConflict)
			w.deleteService()
			w.awaitReleased()
			expectAll(present, w.platform, w.storedObjects())

			remove(w.cluster, w.noteCRD())
			w.plansAlso(claim(w.id, "data"))
			w.reorder()
			removeFinalizers(w.cluster, claim(w.id, "data")) // The controller that would remove the finalizer is not running.
			w.deleteService()
			w.awaitUninstalled()
			expectAll(absent, w.platform, w.storedObjects())
		})
	})

	Describe("with a platform that is slow to revoke access", func() {
		slow := func() {
			patch(w.platform, w.accessRequest(), `{"metadata":{"finalizers":[%q,"example.com/slow"]}}`, platform.AccessFinalizer)
		}

		It("keeps the ControlPlane's cluster under orphan until the request has been finalized", func() {
			requireControllerManager()
			w.ready().setPolicy(api.PolicyOrphan)
			slow()
			Expect(land.DeleteControlPlane(ctx, w.key)).To(Succeed())
			w.awaitReason(api.ReasonReleasingAccess)
			w.reconcile()
			expectAll(present, w.platform, w.clusterRequest())
			patch(w.platform, w.accessRequest(), `{"metadata":{"finalizers":[%q]}}`, platform.AccessFinalizer)
			w.awaitControlPlaneGone()
			w.expectIntact()
		})

		It("waits for a bounded time, and names the request", func() {
			w.flags = []string{"--release-timeout=2s"}
			w.ready()
			slow()
			w.deleteService()
			awaitGone(w.onboarding, w.service())
			w.awaitEvent("AccessNotRevoked", w.accessRequest().Name)
			Expect(read(w.platform, w.accessRequest()).Finalizers).To(ConsistOf("example.com/slow"))
		})

		It("is tested against a stand-in that, like the platform, cannot finalize a request whose cluster has been deleted", func() {
			w.ready().stop()
			remove(w.platform, w.clusterRequest())
			remove(w.platform, w.accessRequest())
			Consistently(func() []string { return read(w.platform, w.accessRequest()).Finalizers }, "1s").Should(HaveLen(2))
		})
	})
})
