package provider

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/manifest"
)

var _ = Describe("A service that is not being deleted", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("is recorded, then installed with CRDs and namespaces first, and gets the owner annotation", func() {
		w.net.inject(controlPlaneWrites, before(func() {
			defer GinkgoRecover()
			Expect(read(w.platform, w.record()).Data["record.json"]).To(ContainSubstring(`"name":"controller"`))
		}))
		w.ready()
		Expect(w.net.seen(controlPlaneWrites)[:5]).To(HaveExactElements(
			HaveSuffix("/namespaces/"+w.id), ContainSubstring("/customresourcedefinitions/"), ContainSubstring("/configmaps/"),
			ContainSubstring("/deployments/"), ContainSubstring("/validatingwebhookconfigurations/")))

		live := read(w.cluster, w.deployment())
		Expect(live.Annotations).To(HaveKeyWithValue(string(w.group)+"/spr-owner", "v1/"+w.key.String()))
		Expect(live.OwnerReferences).To(BeEmpty())
		Expect(w.status().Phase).To(Equal(api.PhaseReady))
		Expect(w.status().Conditions).To(HaveExactElements(HaveField("Type", api.ConditionReady)))
		Expect(w.status().Resources).To(And(HaveLen(5), ContainElement(api.Resource{
			APIGroup: "apps", Kind: "Deployment", Namespace: w.id, Name: "controller", Location: api.LocationControlPlane, Phase: api.ResourceReady,
		})))
		w.awaitEvent(api.ReasonReconcileSuccess)

		By("using discovery in later reconciles only for custom resources")
		discovery := func(r request) bool { return toControlPlane(r) && r.path == "/apis" }
		w.net.forget()
		w.reconcile()
		Expect(w.net.seen(discovery)).To(BeEmpty())
		w.plansAlso(w.note("ours"))
		w.reconcile()
		w.net.forget()
		w.reconcile()
		Expect(w.net.seen(discovery)).NotTo(BeEmpty())
	})

	It("is served with one worker while another tenant's cluster hangs", Label("race"), func() {
		w.flags = []string{"--workers=1", "--request-timeout=1h", "--kube-api-qps=200"}
		w.planWith(func(obj *widget, t Target) error {
			t.Add(w.configMap(obj.Name))
			return nil
		})
		stuck := call(http.MethodGet, "/configmaps/dev")
		w.ready().net.forget()
		w.net.inject(stuck, hang)
		annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
		Eventually(w.net.seen).WithArguments(stuck).ShouldNot(BeEmpty())
		other := w.tenant("other")
		other.order()
		other.awaitReason(api.ReasonReconcileSuccess)
		Expect(w.net.seen(stuck)).To(HaveLen(1))
	})

	It("causes no writes when idle or after a restart, keeps fields that the cluster fills in, and is repaired", func() {
		labels := map[string]string{"aggregate-to": w.id}
		aggregate := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.id}, Rules: []rbacv1.PolicyRule{},
			AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: labels}}}}
		w.plansAlso(aggregate, &corev1.Secret{ObjectMeta: w.meta("token"), StringData: map[string]string{"a": "b"}}, w.custom("Note", "", "default"))
		w.ready()
		patch(w.cluster, aggregate, `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`)
		hook := read(w.cluster, w.webhook())
		hook.Webhooks[0].ClientConfig.CABundle = []byte("injected")
		Expect(w.cluster.Update(ctx, hook)).To(Succeed())

		w.net.forget()
		w.reconcile()
		w.whileDown(func() {})
		w.reconcile()
		Expect(w.net.seen(serviceWrites)).To(HaveEach(HaveSuffix("/widgets/dev")), "only the operation annotation may be removed")
		Expect(read(w.cluster, w.webhook()).Webhooks[0].ClientConfig.CABundle).To(BeEquivalentTo("injected"))

		By("undoing changed and removed fields, and keeping those that others added")
		secret := &corev1.Secret{ObjectMeta: w.meta("token")}
		patch(w.cluster, w.configMap("settings"), `{"data":{"colour":"red","theirs":"kept"}}`)
		patch(w.cluster, secret, `{"data":{"a":null}}`)
		patch(w.cluster, w.noteCRD(), `{"spec":{"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
		w.reconcile()
		Expect(read(w.cluster, w.configMap("settings")).Data).To(Equal(map[string]string{"colour": "green", "theirs": "kept"}))
		Expect(read(w.cluster, secret).Data).To(HaveKeyWithValue("a", BeEquivalentTo("b")))
		Expect(read(w.cluster, w.noteCRD()).Spec.Versions[0].Subresources).NotTo(BeNil())
	})

	It("names the workload that it waits for", func() {
		w.plans(stalled(w.deployment()))
		w.initialize().start().order()
		w.awaitReason(api.ReasonWaitingForResources, "Deployment "+w.id+"/controller")
		Expect(w.status().Phase).To(Equal(api.PhaseProgressing))

		w.plans(w.deployment())
		w.awaitReason(api.ReasonReconcileSuccess)
	})

	It("prunes what an upgrade drops, but only once the new objects are in place", func() {
		w.plansAlso(w.configMap("old"))
		w.ready()
		heal := w.net.inject(func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/failing") }, answer(http.StatusForbidden))
		w.whileDown(func() {
			w.plansAlso(w.configMap("failing"))
			w.setVersion("2")
		})
		w.awaitReason(api.ReasonResourcesFailed, "failing")
		w.awaitEvent(api.ReasonResourcesFailed, "failing")
		Expect(w.status().AppliedVersion).To(Equal("1"))
		expectAll(present, w.cluster, w.configMap("old"))

		w.plansAlso(w.configMap("new"))
		heal()
		w.setVersion("3")
		w.awaitReason(api.ReasonReconcileSuccess, "Version 3")
		expectAll(absent, w.cluster, w.configMap("old"))
		Expect(w.status().Resources).NotTo(ContainElement(HaveField("Name", BeElementOf("old", "failing"))))
	})

	It("prunes a dropped resource before the controller that finalizes it", func() {
		ours := w.custom("Note", w.id, "default")
		w.plansAlso(ours)
		addFinalizer(w.ready().cluster, ours)
		w.plans(w.noteCRD())
		w.reconcile()
		w.awaitReason(api.ReasonWaitingForResources, "Note "+w.id+"/default (waits for example.com/pin)")
		expectAll(present, w.cluster, w.deployment(), w.configMap("settings"), w.noteCRD())
		removeFinalizers(w.cluster, ours)
		awaitGone(w.cluster, w.deployment(), w.webhook(), w.configMap("settings"))
	})

	It("changes nothing while the plan cannot be made, and says why", func() {
		w.ready()
		w.net.forget()
		for _, broken := range []struct {
			plan            func(*widget, Target) error
			reason, message string
		}{
			{func(*widget, Target) error { return errors.New("no luck") }, api.ReasonPlanFailed, "no luck"},
			{func(*widget, Target) error { panic("oops") }, api.ReasonPlanFailed, "panic: oops"},
			{func(_ *widget, t Target) error { t.Add(w.deployment(), w.deployment()); return nil }, api.ReasonPlanFailed, "twice"},
			{func(*widget, Target) error { return nil }, api.ReasonPlanFailed, "it has no objects"},
			{func(obj *widget, _ Target) error {
				_, err := manifest.Load(fstest.MapFS{"manifests/7/a.yaml": {}, "manifests/8/a.yaml": {}}, obj.Spec.Version)
				return err
			}, api.ReasonUnknownVersion, "one of: 7, 8"},
		} {
			w.planWith(broken.plan)
			w.reconcile()
			w.awaitReason(broken.reason, broken.message)
			w.awaitEvent(broken.reason, broken.message)
		}
		Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
	})

	It("waits for a ProviderConfig, and starts when there is one", func() {
		remove(w.initialize().platform, w.config())
		w.start().order()
		w.awaitReason(api.ReasonWaitingForConfig, "ProviderConfig "+w.id)
		create(w.platform, w.config())
		w.awaitReason(api.ReasonReconcileSuccess)
	})

	It("is repaired at the config's poll interval, even if no event triggers a reconcile", func() {
		w.ready()
		patch(w.platform, w.config(), `{"spec":{"pollInterval":"1s"}}`)
		for range 2 {
			remove(w.cluster, w.configMap("settings"))
			Eventually(presenceOf).WithArguments(w.cluster, w.configMap("settings")).WithTimeout(providerconfig.DefaultPoll / 2).Should(Equal(present))
		}
	})

	It("warns of a guarded kind that does not exist, as soon as it is ready", func() {
		w.provider.Guard = []guard.Match{{Group: w.userGroup(), Kind: "Ntoe"}, {Group: w.userGroup(), Kind: "Note"}}
		w.ready()
		Expect(w.condition(api.ConditionReady).Message).To(HaveSuffix("block nothing: " + w.userGroup() + "/Ntoe"))
		w.awaitEvent("GuardedKindUnknown", "Ntoe")

		By("not warning once the service may install CRDs itself")
		w.plansAlso(fromYAML(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %[1]s}]}`, w.id))
		w.changeTo("2")
		w.awaitReason(api.ReasonReconcileSuccess)
		Expect(w.condition(api.ConditionReady).Message).To(Equal("Version 2 is installed"))
	})

	It("waits for the conditions that the author names, and fails a plan that cedes fields of an object which it lacks", func() {
		ours := w.custom("Note", w.id, "package")
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			p.ControlPlane(w.id).Add(w.noteCRD(), clone(ours))
			p.ReadyWhen("Note", "Installed", "Healthy")
			if obj.Spec.Version == "2" {
				p.Cede("Note", "renamed", "spec.size")
			}
			return nil
		}
		w.initialize().start().order()
		w.awaitReason(api.ReasonWaitingForResources, "has not reported Installed yet")
		const reported = `{"conditions":[{"type":"Installed","status":"True"},{"type":"Healthy","status":%q,"reason":"NoPods"}]}`
		setStatus(w.cluster, ours, reported, "False")
		w.reconcile()
		w.awaitReason(api.ReasonWaitingForResources, "is not Healthy (NoPods")
		setStatus(w.cluster, ours, reported, "True")
		w.reconcile()
		w.awaitReason(api.ReasonReconcileSuccess)

		w.setVersion("2")
		w.awaitReason(api.ReasonPlanFailed, "cedes fields of the Note renamed")
	})

	Describe("with a conflicting object in the cluster", func() {
		BeforeEach(func() { create(w.cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}}) })
		theirs := func() *corev1.ConfigMap {
			return &corev1.ConfigMap{ObjectMeta: w.meta("settings"), Data: map[string]string{"colour": "theirs"}}
		}
		expectTheirsSurvives := func() {
			GinkgoHelper()
			w.awaitReason(api.ReasonResourceConflict, "ConfigMap "+w.id+"/settings", "not made by this provider")
			w.deleteService()
			w.awaitReleased()
			expectAll(absent, w.cluster, w.deployment(), w.noteCRD())
			Expect(read(w.cluster, theirs()).Data).To(Equal(theirs().Data))
			w.awaitEvent("ResourcesKept", "ConfigMap "+w.id+"/settings")
		}

		It("neither overwrites nor removes an object that was there first", func() {
			create(w.cluster, theirs())
			w.initialize().start().order()
			expectTheirsSurvives()
		})

		It("does not overwrite an object that is created between its read and its write", func() {
			w.net.inject(call(http.MethodPatch, "/configmaps/settings"), before(func() { create(w.cluster, theirs()) }))
			w.initialize().start().order()
			expectTheirsSurvives()
		})

		It("neither overwrites nor removes a user's replacement for one of its own", func() {
			w.ready().whileDown(func() {
				remove(w.cluster, theirs())
				create(w.cluster, theirs())
			})
			expectTheirsSurvives()
		})

		It("installs nothing beside someone else's CRD, and is not blocked by its resources", func() {
			create(w.cluster, w.noteCRD())
			create(w.cluster, w.note("theirs"))
			w.initialize().start().order()
			w.awaitReason(api.ReasonResourceConflict, w.noteCRD().Name)
			w.deleteService()
			w.awaitReleased()
			Expect(w.net.seen(controlPlaneWrites)).To(BeEmpty())
		})

		It("takes over, and later removes, what the plan adopts", func() {
			create(w.cluster, theirs())
			w.planWith(func(_ *widget, t Target) error { t.Adopt(w.standardObjects()...); return nil })
			Expect(read(w.ready().cluster, theirs()).Data).To(HaveKeyWithValue("colour", "green"))
			w.deleteService()
			w.awaitUninstalled()
		})
	})

	It("previews what would block a deletion without starting a watch, and is not disturbed by a second tenant", func() {
		create(w.ready().cluster, w.note("mine"))
		annotate(w.onboarding, w.service(), w.group.PreviewDeletion(), "true")
		Eventually(w.status).Should(HaveField("Blockers", ConsistOf(HaveField("Count", BeEquivalentTo(1)))))
		w.reconcile()
		Expect(w.status().Conditions).To(HaveExactElements(haveReason(api.ReasonReconcileSuccess)))
		Expect(w.net.seen(watchesNotes)).To(BeEmpty())

		annotate(w.onboarding, w.service(), w.group.PreviewDeletion(), "false")
		Eventually(w.status).Should(HaveField("Blockers", BeEmpty()))

		By("keeping the objects from another tenant in the same cluster")
		other := w.tenant("other")
		other.order()
		other.awaitReason(api.ReasonResourceConflict, "belongs to the service object "+w.key.String())
		other.deleteService()
		awaitGone(w.onboarding, other.service())
		w.expectIntact()
	})
})
