package provider

import (
	"context"
	"net"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// remoteObjects is a service in the given namespace whose pod may read one ConfigMap, and mounts it.
func (w *world) remoteObjects(namespace string) []client.Object {
	name := metav1.ObjectMeta{Name: "controller"}
	deployment, settings := w.deployment(), w.configMap("settings")
	deployment.Spec.Template.Spec.ServiceAccountName = name.Name
	deployment.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: settings.Name}}},
	}
	objs := []client.Object{
		deployment, settings,
		&corev1.ServiceAccount{ObjectMeta: name},
		&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}}}},
		&rbacv1.RoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name.Name}},
		},
	}
	for _, obj := range objs {
		obj.SetNamespace(namespace)
	}
	return objs
}

// onWorkloadCluster makes the provider run its pods on a workload cluster. Tenants share one API server as their
// ControlPlane, so each tenant after the first gets its own namespace there, and no CRD.
func (w *world) onWorkloadCluster(extra ...client.Object) *world {
	w.provider.Workload = true
	w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
		if obj.Name != w.key.Name {
			p.Workload("").Add(w.remoteObjects(w.id + "-" + obj.Name)...)
		} else {
			p.Workload(w.id).Add(slices.Concat(w.remoteObjects(w.id), extra, []client.Object{w.noteCRD()})...)
		}
		return nil
	}
	return w
}

func (w *world) workloadNamespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: platform.Tenant{Controller: w.id, Key: w.key}.WorkloadNamespace()}}
}

func (w *world) workloadRequest() *platform.ClusterRequest {
	return &platform.ClusterRequest{ObjectMeta: w.onPlatform("wl")}
}

func (w *world) remoteDeployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: "controller"}}
}

// mounted returns the Secret that is mounted where in-cluster clients look for their credentials.
func (w *world) mounted() *corev1.Secret {
	GinkgoHelper()
	pod := read(land.Workload.Client, w.remoteDeployment()).Spec.Template.Spec
	for _, mount := range pod.Containers[0].VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name && mount.MountPath == "/var/run/secrets/kubernetes.io/serviceaccount" {
				return read(land.Workload.Client, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: volume.Secret.SecretName}})
			}
		}
	}
	Fail("the pod has no credentials")
	return nil
}

// asPod reads a ConfigMap with the pod's credentials, as rest.InClusterConfig would. The namespace defaults to the
// pod's.
func (w *world) asPod(namespace ...string) error {
	GinkgoHelper()
	env, files := map[string]string{}, w.mounted().Data
	for _, v := range read(land.Workload.Client, w.remoteDeployment()).Spec.Template.Spec.Containers[0].Env {
		env[v.Name] = v.Value
	}
	c, err := kubernetes.NewForConfig(&rest.Config{
		Host:            "https://" + net.JoinHostPort(env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"]),
		BearerToken:     string(files["token"]),
		TLSClientConfig: rest.TLSClientConfig{CAData: files["ca.crt"]},
	})
	Expect(err).NotTo(HaveOccurred())
	_, err = c.CoreV1().ConfigMaps(append(namespace, string(files["namespace"]))[0]).Get(ctx, "settings", metav1.GetOptions{})
	return err
}

// expectRenewal makes the token due in a few seconds, and asserts that the provider's own timer renews it.
func (w *world) expectRenewal() {
	GinkgoHelper()
	old := w.mounted()
	w.whileDown(func() {
		annotate(land.Workload.Client, old, string(w.group)+"/renew-after", time.Now().Add(3*time.Second).Format(time.RFC3339))
	})
	Eventually(w.mounted).ShouldNot(HaveField("Data", HaveKeyWithValue("token", old.Data["token"])))
	Expect(w.asPod()).To(Succeed())
}

func (w *world) awaitWorkloadReleased() {
	GinkgoHelper()
	w.awaitReleased()
	expectAll(absent, land.Workload.Client, w.remoteDeployment())
	awaitGone(w.platform, &platform.AccessRequest{ObjectMeta: w.onPlatform("wl")}, w.workloadRequest())
	Expect(presenceOf(land.Workload.Client, w.workloadNamespace())).NotTo(Equal(present))
}

var _ = Describe("A service on a workload cluster", func() {
	It("reaches the ControlPlane as its ServiceAccount, with a token that is always renewed", func() {
		w := newWorld().onWorkloadCluster()
		w.flags = []string{"--token-lifetime=20m"}
		w.initialize()
		patch(w.platform, w.config(), `{"spec":{"pollInterval":"1h"}}`)
		w.start().order()
		w.awaitReason(api.ReasonReconcileSuccess)
		expectAll(absent, w.cluster, w.deployment())
		Expect(w.status().Resources).To(ContainElement(And(HaveField("Kind", "Deployment"), HaveField("Location", api.LocationWorkload))))
		copied := w.configMap("settings")
		copied.Namespace = w.workloadNamespace().Name
		expectAll(present, land.Workload.Client, copied)
		Eventually(w.asPod).Should(Succeed())
		Expect(w.asPod(metav1.NamespaceDefault)).To(MatchError(apierrors.IsForbidden, "has only its own rights"))
		Expect(time.Parse(time.RFC3339, w.mounted().Annotations[string(w.group)+"/renew-after"])).
			To(BeTemporally("~", time.Now().Add(10*time.Minute), 3*time.Minute), "renewal is due at half the lifetime")
		generation := read(land.Workload.Client, w.remoteDeployment()).Generation

		By("writing nothing while the token is fresh")
		w.net.forget()
		w.reconcile()
		Expect(w.net.seen(func(r request) bool { return r.writes() && (r.to(land.Workload) || toControlPlane(r)) })).To(BeEmpty())

		By("replacing a token whose ServiceAccount was recreated")
		token := w.mounted().Data["token"]
		remove(w.cluster, &corev1.ServiceAccount{ObjectMeta: w.meta("controller")})
		w.reconcile()
		Expect(w.mounted().Data["token"]).NotTo(Equal(token))
		Eventually(w.asPod).Should(Succeed())

		By("renewing it while unmanaged")
		w.setManaged(false)
		w.awaitReason(api.ReasonUnmanaged)
		w.expectRenewal()
		w.setManaged(true)

		By("renewing it while blocked")
		create(w.cluster, w.note("mine"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.expectRenewal()

		By("refusing to orphan pods whose token would expire, and renewing it with no config")
		w.withoutConfig()
		w.setPolicy(api.PolicyOrphan)
		w.awaitDeletionBlocked(api.ReasonInvalidDeletionPolicy)
		w.expectRenewal()
		Expect(read(land.Workload.Client, w.remoteDeployment()).Generation).To(Equal(generation), "a new token restarts no pod")

		w.setPolicy(api.PolicyDelete)
		w.unblock()
		w.awaitWorkloadReleased()
	})

	It("keeps two tenants apart", Label("race"), func() {
		w := newWorld().onWorkloadCluster().ready()
		other := w.tenant("other")
		other.order()
		other.awaitReason(api.ReasonReconcileSuccess)
		Expect(other.workloadNamespace().Name).NotTo(Equal(w.workloadNamespace().Name))
		Eventually(other.asPod).Should(Succeed())
		Expect(other.asPod(w.id)).To(MatchError(apierrors.IsForbidden, "has no rights of the other tenant"))

		before := []client.Object{read(land.Workload.Client, other.remoteDeployment()), other.mounted()}
		w.deleteService()
		w.awaitWorkloadReleased()
		Expect([]client.Object{read(land.Workload.Client, other.remoteDeployment()), other.mounted()}).To(Equal(before))
	})

	It("says which classes the workload cluster lacks", func() {
		w := newWorld()
		class, other := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: w.id}}, w.deployment()
		other.Name, other.Spec.Template.Spec.PriorityClassName = "other", class.Name
		w.onWorkloadCluster(class, other).ready()
		w.awaitEvent("NotAcrossClusters", "needs the PriorityClass "+w.id+", which the workload cluster lacks")
		create(land.Workload.Client, class)
		w.reconcile()
		Eventually(w.condition).WithArguments(api.ConditionReady).ShouldNot(HaveField("Message", ContainSubstring("PriorityClass")))
	})

	It("removes the pods before their rights, and waits for a workload cluster that is down", func() {
		w := newWorld().onWorkloadCluster().ready()
		heal := w.net.inject(func(r request) bool { return r.to(land.Workload) }, refuse)
		w.deleteService()
		w.awaitReason(api.ReasonCheckFailed, "no route to host")
		addFinalizer(land.Workload.Client, w.remoteDeployment())
		heal()
		w.awaitReason(api.ReasonRemovingResources, "example.com/pin")
		Expect(w.asPod()).To(Succeed())
		removeFinalizers(land.Workload.Client, w.remoteDeployment())
		w.awaitWorkloadReleased()
	})

	DescribeTable("has its pods deleted when the ControlPlane's cluster is deleted", func(meanwhile func(*world)) {
		w := newWorld().onWorkloadCluster().ready()
		w.whileDown(func() {
			w.loseCluster()
			meanwhile(w)
			w.deleteService()
		})
		awaitGone(land.Workload.Client, w.remoteDeployment())
		w.awaitWorkloadReleased()
	},
		Entry("with a record", func(*world) {}),
		Entry("with no record", func(w *world) {
			requireControllerManager() // Only the namespace is known, and deleting it deletes the pods.
			remove(w.platform, w.record())
		}))

	It("moves into the ControlPlane when the provider stops using a workload cluster", func() {
		w := newWorld().onWorkloadCluster().ready()
		w.whileDown(func() {
			w.provider.Workload = false
			w.provider.Plan = func(_ context.Context, _ *widget, _ *settings, p *Plan) error {
				p.ControlPlane(w.id).Add(w.remoteObjects(w.id)...)
				return nil
			}
		})
		awaitAll(present, w.cluster, w.deployment())
		awaitGone(land.Workload.Client, w.remoteDeployment())
		w.deleteService()
		w.awaitWorkloadReleased()
	})
})
