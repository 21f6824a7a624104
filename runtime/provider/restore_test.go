package provider

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// newDriven returns a driver with a tenant of its own, for a spec that needs no watches.
func newDriven() *driver {
	d := newDriver(newWorld().initialize(), "d")
	DeferCleanup(d.removeLeftovers)
	DeferCleanup(d.shutDown)
	return d
}

// reach orders a version, and reconciles until it is ready.
func (d *driver) reach(version string) {
	GinkgoHelper()
	if presenceOf(d.onboarding, d.service()) == absent {
		d.order()
	}
	d.setVersion(version)
	d.stepUntil(api.ReasonReconcileSuccess)
	d.step()
	d.stepUntil(api.ReasonReconcileSuccess)
	d.awaitApplied(version)
}

// expectNoWrites asserts that a further reconcile writes nothing.
func (d *driver) expectNoWrites() {
	GinkgoHelper()
	d.step()
	d.net.forget()
	d.step()
	Expect(d.net.seen(serviceWrites)).To(BeEmpty(), d.id)
}

// saved is one object in a backup of the platform cluster. content is nil if the object did not exist.
type saved struct{ name, content client.Object }

func (w *world) backUp(objs ...client.Object) (backup []saved) {
	for _, obj := range objs {
		content := clone(obj)
		if err := w.platform.Get(ctx, client.ObjectKeyFromObject(obj), content); err != nil {
			Expect(client.IgnoreNotFound(err)).To(Succeed())
			content = nil
		}
		backup = append(backup, saved{obj, content})
	}
	return backup
}

func (w *world) backUpAll() []saved {
	return w.backUp(w.record(), w.storedObjects(), w.pendingObjects())
}

// restore recreates the objects, as a backup tool does.
func (w *world) restore(backup ...saved) {
	GinkgoHelper()
	for _, s := range backup {
		Expect(client.IgnoreNotFound(w.platform.Delete(ctx, clone(s.name)))).To(Succeed())
		if s.content != nil {
			create(w.platform, with(clone(s.content), func(obj client.Object) { obj.SetResourceVersion(""); obj.SetUID("") }))
		}
	}
}

func (w *world) namedDeployment(name string, version int) *appsv1.Deployment {
	return with(w.controller(version), func(d *appsv1.Deployment) { d.Name = name })
}

var _ = Describe("A record that disagrees with the cluster", Label("restore"), func() {
	var d *driver
	BeforeEach(func() { d = newDriven() })

	It("because of a crash does not leave objects at a version that the tenant has taken back", func() {
		version := func(n int) (objs objectList) {
			for i := range 5 {
				objs = append(objs, d.namedDeployment("app-"+strconv.Itoa(i), n))
			}
			return objs
		}
		d.offers(version(1), version(2))
		d.reach("1")
		heal := d.net.inject(func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/app-3") }, d.crash(true))
		d.setVersion("2")
		d.step()
		heal()
		Expect(read(d.cluster, d.namedDeployment("app-3", 0)).Spec.Template.Spec.Containers[0].Image).To(HaveSuffix(":2"))
		d.reach("1")
		for _, obj := range version(1) {
			Expect(read(d.cluster, obj.(*appsv1.Deployment)).Spec.Template.Spec.Containers[0].Image).To(HaveSuffix(":1"))
		}
		Expect(d.sent).NotTo(ContainElement("RecordOutdated"))
		d.expectNoWrites()
	})

	It("because record and spec were restored leads to a checked upgrade, with its hooks", func() {
		hook := d.hookJob("migrate", "pre-upgrade", "delete-policy", succeeded)
		d.offers(objectList{d.notesWith(textOnly, "v1"), d.controller(1), hook}, objectList{d.notesWith(textAndColour, "v1"), d.controller(2), hook})
		d.reach("1")
		backup := d.backUpAll()
		d.reach("2")
		red := d.noteIn("v1", "red", "colour")
		Eventually(func() map[string]any {
			Expect(applyAs(d.cluster, "tenant", red.DeepCopy())).To(Succeed())
			return d.specOf(red)
		}).Should(HaveKey("colour"))

		d.restore(backup...)
		d.setVersion("1")
		d.stepUntil(api.ReasonFieldsWouldBeLost)
		Expect(d.sent).To(ContainElement("RecordOutdated"))
		Expect([]any{d.status().AppliedVersion, d.image(), d.specOf(red)}).To(HaveExactElements("", HaveSuffix(":2"), HaveKey("colour")))

		journal := d.journal()
		remove(d.cluster, red)
		d.reach("1")
		Expect([]string{d.image(), journal()}).To(HaveExactElements(HaveSuffix(":1"), ContainSubstring("+migrate")))
		d.expectNoWrites()
	})

	It("is noticed although the later plan only added objects, of which data and what was kept stay", func() {
		added := objectList{d.namedDeployment("extra", 1), claim(d.id, "data"), d.oldPassword()}
		d.planWith(func(obj *widget, t Target) error {
			t.Add(d.deployment())
			if obj.Spec.Version == "2" {
				t.Add(added...)
				t.Keep(d.configMap("kept"))
			}
			return nil
		})
		d.reach("1")
		backup := d.backUpAll()
		d.reach("2")
		theirCopy := d.namedDeployment("their-copy", 1)
		theirCopy.Annotations = read(d.cluster, d.deployment()).Annotations
		create(d.cluster, theirCopy)

		d.restore(backup...)
		d.reach("1")
		expectAll(absent, d.cluster, added[0])
		expectAll(present, d.cluster, added[1], added[2], d.configMap("kept"), theirCopy)
	})

	It("is not suspected when a kept object returns to the plan", func() {
		kept := func(colour string) client.Object {
			return keep(with(d.configMap("kept"), func(c *corev1.ConfigMap) { c.Data["colour"] = colour }))
		}
		d.offers(objectList{d.deployment(), kept("red")}, objectList{d.deployment()}, objectList{d.deployment(), kept("blue")})
		for _, version := range []string{"1", "2", "3"} {
			d.reach(version)
		}
		Expect(d.sent).NotTo(ContainElement("RecordOutdated"))
	})

	It("because the cluster was restored leads to an upgrade, but `kubectl rollout undo` is only drift", func() {
		d.offers(objectList{d.controller(1), d.configMap("old")}, objectList{d.controller(2)})
		d.reach("1")
		old := objectList{read(d.cluster, d.deployment()), read(d.cluster, d.configMap("old"))}
		d.reach("2")

		undone := read(d.cluster, d.deployment())
		undone.Annotations, undone.Spec.Template = old[0].GetAnnotations(), old[0].(*appsv1.Deployment).Spec.Template
		undone.ResourceVersion = ""
		Expect(d.as("kubectl").Update(ctx, undone)).To(Succeed())
		d.reach("2")
		Expect(d.image()).To(HaveSuffix(":2"))
		Expect(d.sent).NotTo(ContainElement("RecordOutdated"))

		remove(d.cluster, d.deployment())
		for _, obj := range old {
			managed := obj.GetManagedFields()
			obj.SetResourceVersion("")
			Expect(d.cluster.Create(ctx, obj)).To(Succeed())
			Eventually(func() error {
				Expect(d.cluster.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
				obj.SetManagedFields(managed)
				return d.cluster.Update(ctx, obj)
			}).Should(Succeed())
		}
		d.reach("2")
		Expect(d.image()).To(HaveSuffix(":2"))
		expectAll(absent, d.cluster, old[1])
	})

	It("still blocks a deletion on a newer kind, and removes the newer objects in the end", func() {
		newer := objectList{d.boardCRD(), d.namedDeployment("extra", 2), d.localNote("default")}
		d.offers(objectList{d.noteCRD(), d.controller(1)}, append(objectList{d.noteCRD(), d.controller(2)}, newer...))
		d.reach("1")
		backup := d.backUpAll()
		d.reach("2")
		board := d.custom("Board", "", "mine")
		create(d.cluster, board)
		d.deleteService()
		d.stepUntil(api.ReasonUserResourcesPresent)

		d.restore(backup...)
		d.withoutPlan()
		d.step()
		Expect(d.status().Blockers).To(ConsistOf(HaveField("Kind", "Board")))
		expectAll(present, d.cluster, newer...)
		remove(d.cluster, board)
		d.stepUntil(serviceDeleted)
		expectAll(absent, d.cluster, newer...)
	})

	It("because it is lost or new still leads to the whole check", func() {
		d.offers(append(d.rightTo("manager"), d.noteCRD()), objectList{d.namedDeployment("manager", 1), d.noteCRD()})
		beforeOrder := d.backUpAll()
		d.reach("1")
		create(d.cluster, d.note("mine"))
		addFinalizer(d.cluster, d.note("mine"))
		d.restore(beforeOrder...)
		d.setVersion("2")
		d.stepUntil(api.ReasonUserResourcesPresent)

		d.setPolicy(api.PolicyOrphan)
		d.deleteService()
		d.stepUntil(serviceDeleted)
		create(d.onboarding, with(d.service(), func(s *widget) { s.Spec.Version = "2" }))
		d.net.forget()
		d.stepUntil(api.ReasonUserResourcesPresent)
		Expect(d.net.seen(controlPlaneWrites)).To(BeEmpty())
	})

	It("keeps a chart's live password, whether the stored one is missing or older, and runs no install hook again", func() {
		d.servesChart(map[string]string{"templates/all.yaml": facts + asYAML(claim(d.id, "data")) + asYAML(d.hookJob("init", "post-install", "delete-policy", succeeded)) + `
---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ randAlpha 16 }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: identity}, data: {id: {{ randAlpha 16 }} }}`})
		live := func() []string { return []string{d.password(), read(d.cluster, d.configMap("identity")).Data["id"]} }
		beforeOrder := d.backUpAll()
		d.reach("1")
		ofFirstInstall := d.backUp(d.storedObjects())
		d.setPolicy(api.PolicyForce)
		d.deleteService()
		d.stepUntil(serviceDeleted)
		d.restore(beforeOrder...)
		d.reach("1")
		first, journal := live(), d.journal()

		for _, backup := range [][]saved{beforeOrder, ofFirstInstall, beforeOrder[1:]} {
			d.restore(backup...)
			d.reach("1")
			Expect(live()).To(Equal(first))
		}
		By("keeping them when the values change")
		d.reach("2")
		Expect(live()).To(Equal(first))
		Expect(journal()).To(BeEmpty())
		d.expectNoWrites()
	})

	It("keeps the password of a Secret that was added since the backup, and a certificate together with its CA", func() {
		d.servesChart(map[string]string{"templates/all.yaml": `{{ $ca := genCA "ca" 1 }}
{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {ca.crt: {{ b64enc $ca.Cert }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}, data: {ca: {{ b64enc $ca.Cert }} }}
{{ if eq (int .Values.v) 2 }}
---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ randAlpha 16 }} }}
{{ end }}`})
		certificate := func() string {
			return base64.StdEncoding.EncodeToString(read(d.cluster, &corev1.Secret{ObjectMeta: d.meta("tls")}).Data["ca.crt"])
		}
		d.reach("1")
		backup, first := d.backUpAll(), certificate()
		heal := d.net.inject(func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/secrets/tls") }, d.crash(true))
		d.setVersion("3")
		d.step()
		heal()
		Expect(certificate()).NotTo(Equal(first))
		d.reach("1")
		Expect([]string{certificate(), read(d.cluster, d.configMap("trust")).Data["ca"]}).To(HaveEach(first))

		d.reach("2")
		password := d.password()
		d.restore(backup...)
		d.reach("2")
		Expect(d.password()).To(Equal(password))
	})

	It("keeps the password of Once that an upgrade has made since the backup, also on a workload cluster", func() {
		d.provider.Workload = true
		d.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			objs, err := p.Once(ctx, "password", obj.Spec.Version, func() ([]client.Object, error) {
				return objectList{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "password"}, StringData: map[string]string{"password": rand.Text()}}}, nil
			})
			p.Workload(d.id).Add(append(objs, with(d.deployment(), func(deployment *appsv1.Deployment) {
				deployment.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "password"}}}}
			}))...)
			return err
		}
		password := func() []byte {
			return read(land.Workload.Client, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.workloadNamespace().Name, Name: "password"}}).Data["password"]
		}
		d.reach("1")
		backup, first := d.backUpAll(), password()
		d.reach("2")
		second := password()
		Expect(second).NotTo(Equal(first))
		for _, version := range []string{"2", "1"} {
			d.restore(backup...)
			d.reach(version)
			Expect(password()).To(Equal(second))
		}
	})

	It("because a finalizer was removed late in a teardown makes the next order a new install", func() {
		d.plans(d.deployment(), d.configMap("settings"), d.job(1), d.hookJob("init", "post-install"))
		d.reach("1")
		addFinalizer(d.cluster, d.configMap("settings"))
		d.deleteService()
		Eventually(func() presence { d.step(); return presenceOf(d.cluster, d.configMap("settings")) }).Should(Equal(terminating))
		removeFinalizers(d.onboarding, d.service())
		removeFinalizers(d.cluster, d.configMap("settings"))
		journal := d.journal()
		d.reach("1")
		Expect(strings.Fields(journal())).To(ContainElements("+controller", "+settings", "+"+d.job(1).Name, "+init"))
	})
})

// withoutPlan makes Plan fail, as it may during a teardown.
func (w *world) withoutPlan() {
	w.planWith(func(*widget, Target) error { return InvalidSpec("no plan today") })
}

var _ = It("A request that is missing during a restore of the platform is waited for", Label("restore"), func() {
	d := newDriven()
	d.onWorkloadCluster(claim("", "data"), d.statefulSet()).withPassword()
	d.reach("1")
	hide := func(names ...string) (heal func()) {
		return d.net.inject(func(r request) bool {
			return r.method == http.MethodGet && slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(r.path, name) })
		}, answer(http.StatusNotFound))
	}
	expectToWait := func(reason, message string) {
		GinkgoHelper()
		d.crashed.Store(true)
		d.net.forget()
		d.stepUntil(reason)
		Expect(d.condition(api.ConditionReady).Message).To(ContainSubstring(message))
		Expect(d.net.seen(func(r request) bool { return r.method == http.MethodDelete || r.method == http.MethodPost })).To(BeEmpty())
	}

	heal := hide("requests/" + d.onPlatform("wl").Name)
	expectToWait(api.ReasonWaitingForAccess, "volumes")
	heal()

	heal = hide("/clusterrequests/" + d.key.Name)
	expectToWait(api.ReasonWaitingForControlPlane, "restored")
	d.deleteService()
	expectToWait(api.ReasonWaitingForControlPlane, "restored")
	expectAll(present, d.platform, d.record(), d.storedObjects(), &platform.ClusterRequest{ObjectMeta: d.onPlatform("wl")})
	heal()
	d.stepUntil(serviceDeleted)
})
