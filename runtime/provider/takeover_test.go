package provider

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	helmcommon "helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

func (w *world) takeOver(value string) {
	GinkgoHelper()
	annotate(w.onboarding, w.service(), w.group.TakeOver(), value)
}

func (w *world) orderTakeOver() {
	GinkgoHelper()
	create(w.onboarding, with(w.service(), func(s *widget) { s.Annotations = map[string]string{w.group.TakeOver(): "true"} }))
}

func (w *world) oldPassword() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.meta("password"), StringData: map[string]string{"password": "the old one"}}
}

func (w *world) oldValues() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.meta("spr.helm-values.shop")}
}

// expectOurs asserts that the objects have no ownership metadata and no managed fields of another tool.
func (w *world) expectOurs(objs ...client.Object) {
	GinkgoHelper()
	for _, obj := range objs {
		live := &metav1.PartialObjectMetadata{}
		kind, err := w.cluster.GroupVersionKindFor(obj)
		Expect(err).NotTo(HaveOccurred())
		live.SetGroupVersionKind(kind)
		Expect(w.cluster.Get(ctx, client.ObjectKeyFromObject(obj), live)).To(Succeed())
		Expect(live.Annotations).To(HaveKey(string(w.group)+"/spr-owner"), "%s %s", w.id, live.Name)
		Expect(slices.Collect(maps.Keys(labels.Merge(live.Labels, live.Annotations)))).NotTo(ContainElement(MatchRegexp("meta.helm|fluxcd|argoproj|last-applied")), w.id)
		Expect(live.ManagedFields).NotTo(ContainElement(HaveField("Manager", MatchRegexp("^(helm|helm-controller|kubectl|kubectl-client-side-apply)$"))), w.id)
	}
}

// podTemplate returns the parts of the Deployment whose change would restart its pods.
func (w *world) podTemplate() []any {
	GinkgoHelper()
	live := read(w.cluster, w.deployment())
	return []any{live.UID, live.Spec.Template}
}

// expectUntouched asserts that the take-over is waiting, is idle, and has written nothing to the ControlPlane.
func (w *world) expectUntouched() {
	GinkgoHelper()
	w.expectIdle()
	Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
}

// shopChart generates a password and a certificate authority, and restarts its pods if they change.
func (w *world) shopChart() map[string]string {
	controller := with(w.deployment(), func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations = map[string]string{"checksum": "{{ $password | sha256sum }}", "revision": "r{{ .Release.Revision }}", "chart": "v{{ .Chart.Version }}"}
		d.Spec.Template.Spec.Containers[0].Image = "example.com/notes:{{ .Values.v }}"
	})
	return map[string]string{
		"Chart.yaml":      "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
		"crds/notes.yaml": asYAML(w.noteCRD()),
		"templates/all.yaml": `{{ $password := randAlpha 16 }}{{ $ca := randAlpha 16 | b64enc }}` + asYAML(controller) + asYAML(w.boardCRD()) +
			asYAML(w.hookJob("first", "post-install")) + asYAML(w.hookJob("migrate", "pre-upgrade")) + `
---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ $password }} }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }} }
webhooks:
{{- range until (int .Values.v) }}
- {name: hook{{ . }}.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: {{ $ca }}, service: {namespace: x, name: x}}}
{{- end }}
{{- if .Values.extra }}` + asYAML(w.configMap("extra")) + `{{ end }}`,
	}
}

// takeOverStory takes a provider's HelmRelease over, and calls onWrite for each write.
func takeOverStory(d *driver, _ int, onWrite func(write) fault) []write {
	defer d.cleanUp()
	helmRelease, source := d.providersHelmRelease("of-a-provider-that-has-gone")
	annotate(d.platform, helmRelease, d.group.TakeOver(), "true")
	d.withPasswordPerVersion().plans(d.noteCRD(), d.deployment())
	d.installAsHelm(helmRelease, d.noteCRD(), d.deployment(), d.oldPassword(), d.configMap("old"), claim(d.id, "old"))
	pods := d.podTemplate()
	d.order()
	d.stepUntil(api.ReasonResourceConflict)

	writes := d.trackWrites(onWrite)
	d.takeOver("true")
	d.stepUntil(api.ReasonFieldsWouldBeLost) // The ConfigMap "old" may come from the release's values.
	d.allowUpgrade()
	d.stepUntil(api.ReasonTakingOver)
	finalizeHelmRelease(d.platform, helmRelease)
	d.stepUntil(api.ReasonReconcileSuccess)
	d.crashed.Store(true)
	d.step()
	d.stepUntil(api.ReasonReconcileSuccess)

	Expect([]any{d.podTemplate(), d.password()}).To(HaveExactElements(pods, "the old one"), d.id)
	d.expectOurs(d.noteCRD(), d.deployment(), d.oldPassword(), claim(d.id, "old"), d.oldValues())
	expectAll(absent, d.cluster, d.history(1), d.history(2), d.configMap("old"))
	expectAll(absent, d.platform, helmRelease, source)
	return *writes
}

var _ = Describe("Taking over", Label("takeover"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	DescribeTable("a release of the real Helm restarts nothing, and leaves Helm nothing to uninstall", func(mode, build string) {
		chart, installed := w.shopChart(), w.shopChart()
		installed["Chart.yaml"] = strings.Replace(chart["Chart.yaml"], "1.0.0", "1.0.0"+build, 1)
		Expect(w.tool("helm", installed, "install", "shop", "in", "--create-namespace", "--no-hooks", "--set=v=1", mode)).To(ContainSubstring("deployed"))
		create(w.cluster, w.note("mine"))
		patch(client.WithFieldOwner(w.cluster, "kubectl-rollout"), w.deployment(), `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"today"}}}}}`)
		generated := func() []any { return []any{w.podTemplate(), w.password(), read(w.cluster, w.webhook()).Webhooks} }
		before, journal := generated(), w.journal()

		w.servesChart(chart).initialize().start().order()
		w.awaitReason(api.ReasonResourceConflict, "by the Helm release "+w.id+"/shop", w.group.TakeOver()+"=true")
		Expect(w.condition(api.ConditionReady).Message).NotTo(MatchRegexp("(?i)remov|delet"))
		w.takeOver("true")
		w.awaitApplied("1")
		Expect(journal()).To(Equal("+secrets -sh"), "the values are saved, the history is deleted, and no hook runs")
		Expect(generated()).To(Equal(before))
		w.expectOurs(w.noteCRD(), w.boardCRD(), w.deployment(), w.oldPassword(), w.webhook())
		w.expectIdle()

		_, err := w.tool("helm", nil, "uninstall", "shop")
		Expect(err).To(MatchError(ContainSubstring("not found")))
		Expect(generated()).To(Equal(before))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine")
		w.unblock()
		expectAll(absent, w.cluster, w.oldValues())
	}, Entry("with server-side apply", "--server-side=true", ""),
		Entry("as Helm 3 applies, and with the digest that helm-controller adds to a chart's version", "--server-side=false", "+0123456789ab"))

	It("to another version is an upgrade, with the old password and certificate", func() {
		chart, rotated := w.shopChart(), &corev1.Secret{ObjectMeta: w.meta("rotated")}
		chart["templates/once.yaml"] = `{{ if .Release.IsInstall }}
{apiVersion: v1, kind: Secret, metadata: {name: rotated, annotations: {helm.sh/resource-policy: keep}}, data: {key: {{ randAlpha 16 | b64enc }} }}
{{ end }}`
		Expect(w.tool("helm", chart, "install", "shop", "in", "--create-namespace", "--no-hooks", "--set=v=1,extra=true")).To(ContainSubstring("deployed"))
		patch(w.cluster, rotated, `{"stringData":{"key":"the new one"}}`)
		password, authority, journal := w.password(), read(w.cluster, w.webhook()).Webhooks[0].ClientConfig.CABundle, w.journal()
		w.provider.TakeOver = true
		create(w.servesChart(chart).initialize().start().onboarding, with(w.service(), func(s *widget) { s.Spec.Version = "2" }))
		w.awaitUpgradeBlocked(api.ReasonFieldsWouldBeLost, "[extra, v]", "ConfigMap")
		w.allowUpgrade()
		w.awaitApplied("2")
		Expect(journal()).To(Equal("+secrets -sh +migrate -extra"))
		Expect([]string{w.password(), w.image()}).To(HaveExactElements(password, HaveSuffix(":2")))
		Expect(string(read(w.cluster, rotated).Data["key"])).To(Equal("the new one"))
		Expect(read(w.cluster, w.deployment()).Spec.Template.Annotations).To(HaveKeyWithValue("revision", "r2"))
		Expect(read(w.cluster, w.webhook()).Webhooks).To(And(HaveLen(2), HaveEach(HaveField("ClientConfig.CABundle", authority))))
		Expect(string(read(w.cluster, w.oldValues()).Data["values.yaml"])).To(MatchYAML("{extra: true, v: 1}"))
		w.awaitEvent("TakingOver", "the Helm release "+w.id+"/shop", w.oldValues().Name)
	})

	It("from kubectl drops the fields that only kubectl had set, even if they conflict with the plan's", func() {
		probed := func(handler corev1.ProbeHandler) *appsv1.Deployment {
			return with(w.deployment(), func(d *appsv1.Deployment) {
				d.Spec.Template.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: handler}
			})
		}
		old := asYAML(w.noteCRD()) + asYAML(probed(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}})) +
			asYAML(with(keep(w.configMap("settings")).(*corev1.ConfigMap), func(c *corev1.ConfigMap) { c.Data["old"] = "yes" }))
		w.ensureNamespace()
		Expect(w.tool(land.Kubectl, map[string]string{"old.yaml": old}, "apply", "-f", "in")).To(ContainSubstring("created"))
		patch(client.WithFieldOwner(w.cluster, "kubectl-edit"), w.configMap("settings"), `{"data":{"edited":"yes"}}`)
		w.plans(w.noteCRD(), w.configMap("settings"), probed(corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}))
		w.initialize().start().order()
		w.awaitReason(api.ReasonResourceConflict, "but by kubectl;")
		w.takeOver("true")
		w.awaitApplied("1")
		w.expectOurs(w.noteCRD(), w.deployment(), w.configMap("settings"))
		Expect(read(w.cluster, w.deployment()).Spec.Template.Spec.Containers[0].LivenessProbe.Exec).To(BeNil())
		Expect(read(w.cluster, w.configMap("settings"))).To(And(
			HaveField("Data", Equal(map[string]string{"colour": "green", "edited": "yes"})), HaveField("Annotations", HaveKey("helm.sh/resource-policy"))))
	})

	It("is checked first, and prunes what only the release had by the same rules as an upgrade", func() {
		volume := func(class *string) client.Object {
			return with(claim(w.id, "data"), func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = class })
		}
		ofValues, moved := w.noteIn("v1", "from-values", "text"), w.configMap("moved")
		w.installAsHelm(nil, w.notesWith(textAndColour, "v1"), w.boardCRD(), w.deployment(), volume(new("fast")), w.oldPassword(),
			w.configMap("old"), keep(w.configMap("kept")), claim(w.id, "old"), ofValues, moved)
		annotate(w.cluster, moved, "meta.helm.sh/release-name", "another")
		create(w.cluster, w.noteIn("v1", "mine", "colour"))
		unset := &corev1.Secret{ObjectMeta: w.meta("password"), StringData: map[string]string{"password": ""}}
		w.offers(objectList{w.notesWith(textAndColour, "v1"), w.deployment(), volume(new("slow"))}, objectList{w.notesWith(textOnly, "v1"), w.deployment(), volume(new("fast")), unset})
		w.initialize().start().orderTakeOver()
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "PersistentVolumeClaim "+w.id+"/data")
		w.expectRefusal("2", api.ReasonFieldsWouldBeLost, "default/mine")
		w.expectUntouched()

		remove(w.cluster, w.note("mine"))
		Eventually(w.condition).WithArguments(api.ConditionUpgradeBlocked).ShouldNot(HaveField("Message", ContainSubstring("default/mine")))
		w.allowUpgrade()
		w.awaitApplied("2")
		expectAll(absent, w.cluster, w.configMap("old"), w.history(1), w.history(2))
		expectAll(present, w.cluster, w.configMap("kept"), claim(w.id, "old"), w.boardCRD(), ofValues, moved)
		Expect(w.password()).To(Equal("the old one"))
		w.awaitEvent("TakingOver", "stay as user resources: Note default/from-values")
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/from-values")
	})

	It("leaves the release of another application alone, until the tenant accepts its loss", func() {
		other := with(w.deployment(), func(d *appsv1.Deployment) { d.Name = "monitoring" })
		w.installAsHelm(nil, w.noteCRD(), other)
		w.provider.TakeOver = true
		w.initialize().start().order()
		w.awaitUpgradeBlocked(api.ReasonUserResourcesPresent, "Deployment ("+w.id+"/monitoring", w.group.AllowUpgrade())
		token := w.offeredToken()
		w.expectUntouched()
		w.takeOver("false")
		w.awaitReason(api.ReasonResourceConflict)

		w.setConsent(token)
		w.takeOver("true")
		w.awaitApplied("1")
		awaitGone(w.cluster, other)
	})

	It("waits for a running Helm command, and does not block the deletion meanwhile", func() {
		w.installAsHelm(nil, w.standardObjects()...)
		w.store(helmrelease.Release{Version: 3, Info: &helmrelease.Info{Status: helmcommon.StatusPendingUpgrade}})
		create(w.cluster, w.note("theirs"))
		w.initialize().start().orderTakeOver()
		w.awaitReason(api.ReasonResourceConflict, "pending-upgrade", "helm rollback")
		w.deleteService()
		w.awaitReleased()
		Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
	})

	It("names a controller that it cannot stop, and does not overwrite that controller's later changes", func() {
		w.ensureNamespace()
		synced := with(w.configMap("settings"), func(c *corev1.ConfigMap) {
			c.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "notes:/ConfigMap:x/settings"}
		})
		create(client.WithFieldOwner(w.cluster, "argocd-controller"), synced)
		w.initialize().start().orderTakeOver()
		w.awaitReason(api.ReasonResourceConflict, "reconciled by the Argo CD application notes", w.group.TakeOver()+"=force")
		w.expectUntouched()
		w.takeOver(api.TakeOverForce)
		w.awaitApplied("1")
		w.expectOurs(synced)

		patch(client.WithFieldOwner(w.cluster, "argocd-controller"), synced, `{"data":{"colour":"red"}}`)
		w.reconcile()
		w.awaitReason(api.ReasonResourceConflict, "also reconciled by Argo CD")
		Expect(read(w.cluster, synced).Data).To(HaveKeyWithValue("colour", "red"))
	})

	It("removes the tenant's own HelmRelease unless something would recreate it, and finishes before a deletion", func() {
		w.ensureNamespace()
		helmRelease := w.helmRelease(w.cluster, w.id, map[string]any{})
		patch(w.cluster, helmRelease, `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}}}`)
		w.installWithValues(helmRelease, nil, append(w.standardObjects(), w.configMap("old"))...)
		w.withPasswordPerVersion().initialize().start().orderTakeOver()
		w.awaitReason(api.ReasonResourceConflict, "the Flux HelmRelease "+w.id+"/shop, which the Flux Kustomization apps would make again")
		w.expectUntouched()

		patch(w.cluster, helmRelease, `{"metadata":{"labels":null}}`)
		w.reconcile()
		w.awaitReason(api.ReasonTakingOver, "helm-controller")
		expectAll(present, w.cluster, w.history(2))
		w.expectIdle()
		w.deleteService()
		w.awaitReason(api.ReasonTakingOver)
		finalizeHelmRelease(w.cluster, helmRelease)
		w.awaitUninstalled()
		expectAll(absent, w.cluster, w.history(2), w.configMap("old"))
	})

	It("finishes a forced take-over after the annotation is removed, but does not force objects that were added to the plan since", func() {
		w.ensureNamespace()
		helmRelease, forced, gained := w.helmRelease(w.cluster, w.id, map[string]any{}), w.configMap("forced"), w.configMap("gained")
		w.installAsHelm(helmRelease, w.deployment())
		for _, obj := range []client.Object{forced, gained} {
			create(client.WithFieldOwner(w.cluster, "argocd-controller"), clone(obj))
		}
		w.offers(objectList{w.deployment(), forced}, objectList{w.deployment(), forced, gained})
		w.initialize().start().order()
		w.takeOver(api.TakeOverForce)
		w.awaitReason(api.ReasonTakingOver)
		w.takeOver("true")
		w.setVersion("2")
		w.awaitReason(api.ReasonResourceConflict, "gained", "Argo CD")

		finalizeHelmRelease(w.cluster, helmRelease)
		w.takeOver("false")
		w.setVersion("1")
		w.awaitApplied("1")
		w.expectOurs(w.deployment(), forced)
		Expect(read(w.cluster, gained).Annotations).To(BeEmpty())
	})

	It("touches no HelmRelease on the platform except the one of this provider and this tenant", func() {
		ofAnother, _ := w.providersHelmRelease("another")
		patch(w.platform, ofAnother, `{"spec":{"suspend":true}}`)
		elsewhere := w.helmRelease(w.platform, w.id, map[string]any{"kubeConfig": map[string]any{}})
		w.installAsHelm(ofAnother, w.standardObjects()...)
		w.initialize().start().orderTakeOver()
		w.awaitReason(api.ReasonResourceConflict, "on the platform cluster, which is not this provider's")
		w.expectUntouched()

		for _, obj := range w.standardObjects() {
			patch(w.cluster, obj, `{"metadata":{"labels":{"helm.toolkit.fluxcd.io/namespace":%q}}}`, w.id)
		}
		w.takeOver(api.TakeOverForce)
		w.awaitApplied("1")
		expectAll(present, w.platform, ofAnother, elsewhere)
	})

	It("does not assume that a HelmRelease that it cannot find was deleted, even if the ControlPlane has Flux", func() {
		w.ensureNamespace()
		remote := w.helmRelease(w.cluster, w.id, map[string]any{})
		remote.SetName("on-a-hub")
		w.installAsHelm(remote, w.standardObjects()...)
		w.initialize().start().orderTakeOver()
		w.awaitReason(api.ReasonResourceConflict, "on-a-hub, which may be on another cluster", w.group.TakeOver()+"=force")
		Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
	})

	It("copies none of the tenant's content to the workload cluster", func() {
		w.ensureNamespace()
		create(client.WithFieldOwner(w.cluster, "helm"), w.noteCRD())
		create(w.cluster, with(w.configMap("settings"), func(c *corev1.ConfigMap) { c.Data["script"] = "the tenant's" }))
		w.provider.Workload = true
		w.provider.Plan = func(ctx context.Context, _ *widget, _ *settings, p *Plan) error {
			objs, err := p.Once(ctx, "all", "", func() ([]client.Object, error) {
				objs := w.remoteObjects(w.id)
				objs[1].(*corev1.ConfigMap).Data["script"] = "serve --token=" + rand.Text()
				return append(objs, w.noteCRD()), nil
			})
			p.Workload(w.id).Add(objs...)
			return err
		}
		w.initialize().start().orderTakeOver()
		w.awaitApplied("1")
		mounted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: "settings"}}
		Expect(read(land.Workload.Client, mounted).Data).To(HaveKeyWithValue("script", HavePrefix("serve")))
	})

	It("removes the Helm release of a service that was adopted earlier", func() {
		w.installAsHelm(nil, append(w.standardObjects(), w.configMap("old"))...)
		w.planWith(func(_ *widget, t Target) error { t.Adopt(w.standardObjects()...); return nil })
		pods := w.ready().podTemplate()
		w.takeOver("true")
		awaitGone(w.cluster, w.history(2), w.configMap("old"))
		w.expectOurs(w.standardObjects()...)
		Expect(w.podTemplate()).To(Equal(pods))
		w.expectIdle()
	})

	It("runs the install hooks and uses the stored password if only a CRD is left of the old installation", func() {
		create(client.WithFieldOwner(w.cluster, "helm"), w.noteCRD())
		journal := w.journal()
		w.plans(w.noteCRD(), w.deployment(), w.hookJob("first", "pre-install"), w.hookJob("migrate", "pre-upgrade"))
		w.withPasswordPerVersion().initialize().start().order()
		w.awaitReason(api.ReasonResourceConflict)
		stored := &corev1.Secret{ObjectMeta: w.onPlatform("stored")}
		before := read(w.platform, stored).Data["password"]
		w.takeOver("true")
		w.awaitApplied("1")
		Expect(journal()).To(Equal("+first +password +controller"))
		Expect(read(w.platform, stored).Data["password"]).To(Equal(before), "a retained volume may have been made with it")
	})

	It("moves a migrated provider's tenant to the Plan, and leaves it with the old code until the check passes", func() {
		code := &migratedCode{}
		w.migrate(code, platform.DefaultRoles())
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			p.ControlPlane(w.id).Add(w.noteCRD(), w.deployment(), with(claim(w.id, "data"), func(c *corev1.PersistentVolumeClaim) {
				if obj.Spec.Version == "1" {
					c.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
				}
			}))
			return nil
		}
		request := read(w.ready().platform, w.accessRequest())
		helmRelease, source := w.providersHelmRelease(request.Status.SecretRef.Name)
		fluxObject(w.platform, "helm.toolkit.fluxcd.io", "HelmRelease", source.GetNamespace(), "local", map[string]any{"chartRef": map[string]any{"name": source.GetName()}})
		w.installWithValues(helmRelease, nil, w.deployment(), claim(w.id, "data"))
		pods := w.podTemplate()
		w.takeOver("true")
		w.awaitUpgradeBlocked(api.ReasonChangeRefused)
		installs := code.installs.Load()
		w.expectUntouched()
		Expect(code.installs.Load()).To(BeNumerically(">", installs))
		Expect(w.status().Conditions).To(HaveLen(2))

		w.setVersion("2")
		w.awaitReason(api.ReasonTakingOver)
		installs = code.installs.Load()
		finalizeHelmRelease(w.platform, helmRelease)
		w.awaitApplied("2")
		expectAll(present, w.platform, source)
		Expect([]any{w.podTemplate(), read(w.platform, w.accessRequest()).UID}).To(HaveExactElements(pods, request.UID))

		w.takeOver("false")
		w.reconcile()
		w.deleteService()
		awaitGone(w.cluster, w.deployment(), w.noteCRD())
		awaitGone(w.platform, w.record())
		Expect([]int64{code.installs.Load(), code.deletes.Load()}).To(HaveExactElements(installs, BeZero()))
	})
})
