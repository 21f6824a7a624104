package provider

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

func privileged(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
}

// tryPod asks the workload cluster whether it would admit the pod of a Deployment.
func (w *world) tryPod(d *appsv1.Deployment) error {
	return land.Workload.Client.Create(ctx, onWorkload(w, &corev1.Pod{ObjectMeta: d.ObjectMeta, Spec: d.Spec.Template.Spec}), client.DryRunAll)
}

var _ = Describe("Tenants on a workload cluster", Label("workload"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("cannot order a privileged pod or the host's files through their values", func() {
		dir := sharedCases("wl-values")[0]
		values, err := os.ReadFile(filepath.Join(dir, "values.json"))
		Expect(err).NotTo(HaveOccurred())
		files := GinkgoT().TempDir()
		Expect(os.CopyFS(filepath.Join(files, "charts"), os.DirFS(dir))).To(Succeed())
		w.provider.Workload = true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			objs, err := RenderChart(ctx, p, w.id, os.DirFS(files), api.ChartVersion{Version: obj.Spec.Version, ChartVersion: "v1", HelmValuesYAML: string(values)})
			p.Workload(w.id).Add(objs...)
			return err
		}
		w.initialize().start().order()
		w.awaitReason(api.ReasonChangeRefused, "Pod Security level baseline", "privileged")
		Expect(w.net.seen(writesToTenantsClusters)).To(BeEmpty())
	})

	It("get a namespace that admits no privileged pod and no other tenant's traffic", func() {
		w.onWorkloadCluster().ready()
		Expect(w.tryPod(w.deployment())).To(Succeed())
		Expect(w.tryPod(with(w.deployment(), privileged))).To(MatchError(ContainSubstring(`violates PodSecurity "baseline`)))

		policy := read(land.Workload.Client, onWorkload(w, &networkingv1.NetworkPolicy{ObjectMeta: w.meta("spr-isolation")}))
		allowed, err := metav1.LabelSelectorAsSelector(policy.Spec.Ingress[0].From[1].NamespaceSelector)
		Expect(err).NotTo(HaveOccurred())
		for namespace, want := range map[string]bool{w.workloadNamespace().Name: false, "openmcp-system": true} {
			Expect(allowed.Matches(labels.Set(read(land.Workload.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}).Labels))).To(Equal(want), namespace)
		}
	})

	It("keep a service that is older than a rule, which is reported and cannot add a violation", func() {
		w.plansOnWorkload(func(obj *widget, p *Plan) error {
			d := w.controller(int(obj.Spec.Version[0] - '0'))
			if obj.Spec.Version != "4" {
				privileged(d)
			}
			d.Spec.Template.Spec.HostNetwork = obj.Spec.Version == "3"
			p.Workload(w.id).Add(d)
			return nil
		}).initialize().configure(`{"workload":{"podSecurity":"privileged"},"rollout":{"soak":"0s"}}`)
		w.start().order()
		w.awaitApplied("1")
		generation := read(land.Workload.Client, w.remoteDeployment()).Generation

		w.configure(`{"workload":null}`)
		w.awaitReason(api.ReasonReconcileSuccess, "older than a rule", "privileged")
		Eventually(w.configCondition).WithArguments(api.ConditionIsolationViolated).Should(haveReason(api.ReasonViolationsTolerated, w.key.String()))
		Expect(read(land.Workload.Client, w.remoteDeployment()).Generation).To(Equal(generation))
		Expect(w.tryPod(with(w.deployment(), privileged))).To(Succeed(), "its pods can restart")

		w.changeTo("2")
		w.setVersion("3")
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "host namespaces")

		By("enforcing the level once the service meets it")
		w.changeTo("4")
		Eventually(w.tryPod).WithArguments(with(w.deployment(), privileged)).ShouldNot(Succeed())
		Eventually(w.configCondition).WithArguments(api.ConditionIsolationViolated).Should(BeZero())
		w.setVersion("2")
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "privileged")
	})

	It("cannot slip a privileged hook in with a rule that is new", func() {
		values := &corev1.ConfigMap{ObjectMeta: w.meta("values")}
		create(w.onboarding, values)
		w.provider.Workload, w.provider.TenantConfigMaps = true, true
		w.provider.Plan = func(ctx context.Context, _ *widget, _ *settings, p *Plan) error {
			theirs, err := p.TenantConfigMap(ctx, values.Name)
			hook := w.hookJob("migrate", "pre-install,pre-upgrade")
			hook.Spec.Template.Spec.HostPID = theirs.Data["hostPID"] != ""
			p.Workload(w.id).Add(hook, w.configMap("settings"))
			return err
		}
		w.ready()
		patch(w.onboarding, values, `{"data":{"hostPID":"true"}}`)
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "level baseline: host namespaces")
		w.configure(`{"workload":{"podSecurity":"restricted"}}`)
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "level restricted")
		Expect(read(land.Workload.Client, w.workloadNamespace()).Labels).To(HaveKeyWithValue("pod-security.kubernetes.io/enforce", "baseline"))
	})

	It("keep their cluster for a kept object, with its passwords and none of the operator's tokens", func() {
		const first, second = "the first token", "the second token"
		license := &corev1.Secret{ObjectMeta: w.meta("license"), StringData: map[string]string{"token": first}}
		create(w.platform, license)
		w.provider.Workload = true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			secret, err := p.Secret(ctx, license.Name)
			if err != nil {
				return err
			}
			objs, err := w.renderShop(ctx, p, obj, secret, "")
			p.Workload(w.id).Add(append(objs, stalled(w.hookJob("migrate", "post-upgrade")))...)
			p.WorkloadOnly(w.id).Keep(w.configMap("data"))
			return err
		}
		password := w.ready().password()

		By("deleting the service in the middle of an upgrade to another token")
		patch(w.platform, license, `{"stringData":{"token":%q}}`, second)
		w.awaitReason(api.ReasonWaitingForResources, "migrate")
		w.deleteService()
		w.awaitReleased()
		Expect(read(land.Workload.Client, w.workloadNamespace()).Labels).To(HaveKey(w.group.Retained()))
		Expect(read(w.platform, w.workloadRequest()).Labels).To(HaveKey(w.group.Retained()))
		left := read(land.Workload.Client, onWorkload(w, &corev1.Secret{ObjectMeta: w.meta("spr-stored")}))
		Expect(unpacked(left.Data[record.ChartPrefix+"shop"])).To(ContainSubstring(password))
		for name, result := range left.Data {
			Expect(unpacked(result)).NotTo(Or(ContainSubstring(first), ContainSubstring(second)), name)
		}
	})

	It("get a route beside its Service and any object where the author puts it, but not another's host name", func() {
		ingress := fromYAML(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
  spec: {rules: [{host: %s.example.org, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: webhook, port: {number: 443}}}}]}}]}}`, w.id)
		_, service := w.webhookServer()
		w.plansOnWorkload(func(obj *widget, p *Plan) error {
			home := strings.TrimSuffix(w.id+"-"+obj.Name, "-dev")
			p.Workload(home).Add(clone(service), clone(ingress))
			p.WorkloadOnly(home).Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "dashboard"}})
			return nil
		}).ready()
		expectAll(present, land.Workload.Client, onWorkload(w, ingress), onWorkload(w, w.configMap("dashboard")))
		expectAll(absent, w.cluster, with(clone(ingress), func(obj client.Object) { obj.SetNamespace(w.id) }), w.configMap("dashboard"))

		other := w.tenant("other")
		other.order()
		other.awaitReason(api.ReasonChangeRefused, w.id+".example.org, which is in use")
		expectAll(absent, land.Workload.Client, other.workloadNamespace())
	})
})
