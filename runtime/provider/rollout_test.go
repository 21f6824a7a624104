package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/landscape"
)

var _ = Describe("A rollout", Label("rollout"), func() {
	const quick = `{"imagePullSecrets":[{"name":"pull"}],"rollout":{"soak":"0s","deadline":"2s"}}`
	// A service that can become Ready must not miss a short deadline on a busy machine.
	const patient = `{"rollout":{"deadline":"10m"}}`

	It("of a broken config reaches two tenants, whatever happens next, and its fix reaches all", Label("race"), func() {
		f := newFleet(quick, "1", "1", "1", "1")
		f.configure(`{"imageMirrors":%s}`, brokenMirror)
		Eventually(f.names).WithArguments("typo.invalid").Should(HaveLen(2))
		victims, spared := f.running("typo.invalid"), f.running("example.com")
		By("restarting while their old pods are still available")
		f.whileDown(func() {})
		f.awaitRollout(api.RolloutHalted, "0 2 0 2")
		Eventually(f.reasons).Should(ContainElement(And(haveServices(api.RolloutStateFailed, api.ReasonWaitingForResources, victims...), HaveField("Message", ContainSubstring("Deployment")))))
		spared[0].awaitPending(api.ReasonRolloutHalted)

		By("letting a victim forge its status, and making a second change")
		forged := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Ready","conditions":null}}`))
		Expect(f.onboarding.Status().Patch(ctx, victims[0].service(), forged)).To(Succeed())
		f.configure(`{"pollInterval":"2m"}`)
		f.awaitRollout(api.RolloutHalted, "0 2 0 2")

		By("repairing a waiting service, renewing its credentials, and applying its tenant's change, all without the operator's")
		remove(f.cluster, f.deploymentOf(spared[0].key.Name))
		spared[0].reconcile()
		Eventually(f.imageOf).WithArguments(spared[0]).Should(Equal("example.com/notes:1"))
		patch(f.platform, &corev1.Secret{ObjectMeta: f.meta("pull")}, `{"stringData":{"token":"second"}}`)
		for _, tenant := range f.tenants {
			Eventually(f.pullSecretOf).WithArguments(tenant).Should(Equal("second"))
		}
		spared[1].setVersion("2")
		spared[1].awaitReason(api.ReasonReconcileSuccess, "Version 2")

		By("starting a new order with the config that works")
		newcomer := f.join("1")
		newcomer.awaitReason(api.ReasonReconcileSuccess)
		newcomer.awaitPending(api.ReasonRolloutHalted)
		f.awaitRollout(api.RolloutHalted, "0 3 0 2")
		Expect(f.running("typo.invalid")).To(Equal(victims))

		By("trying the fix on the failed services first")
		f.configure(`{"imageMirrors":%s,"rollout":{"soak":"1h","deadline":"10m"}}`, goodMirror)
		Eventually(f.running).WithArguments("mirror.example.com").Should(Equal(victims))
		spared[0].awaitPending(api.ReasonWaitingForTurn)
		f.configure(`{"rollout":{"soak":"0s"}}`)
		f.awaitRollout(api.RolloutComplete, "5 0 0 0")
		Expect(f.names("mirror.example.com")).To(Equal("abcde"))
		Expect(f.reasons()).To(BeEmpty())
		Expect(spared[0].condition(api.ConditionUpgradePending)).To(BeZero())
		Eventually(func() []appsv1.ControllerRevision {
			list := &appsv1.ControllerRevisionList{}
			Expect(f.platform.List(ctx, list, client.InNamespace(f.id))).To(Succeed())
			return list.Items
		}).Should(HaveLen(1), "the earlier configs are deleted")
	})

	It("of a build that cannot make the old plan keeps the waiting tenants running, and lets the operator go on", func() {
		f := newFleet(quick, "1", "1", "1", "1")
		f.release("broken", setImage("typo.invalid/notes"))
		f.awaitRollout(api.RolloutHalted, "0 2 0 2")
		victims, spared := f.running("typo.invalid"), f.running("example.com")
		spared[0].awaitPending(api.ReasonRolloutHalted)

		By("repairing them and renewing their credentials from a copy")
		remove(f.cluster, f.deploymentOf(spared[0].key.Name))
		patch(f.platform, &corev1.Secret{ObjectMeta: f.meta("pull")}, `{"stringData":{"token":"second"}}`)
		Eventually(f.imageOf).WithArguments(spared[0]).Should(Equal("example.com/notes:1"))
		for _, tenant := range f.tenants {
			Eventually(f.pullSecretOf).WithArguments(tenant).Should(Equal("second"))
		}

		By("telling a new tenant, and the operator, why the order is not Ready")
		newcomer := f.join("1")
		newcomer.awaitReason(api.ReasonWaitingForResources, "latest change has failed")
		Eventually(f.reasons).Should(ContainElement(haveServices(api.RolloutStateUpdated, "NotReady", newcomer)))

		By("releasing a build with no plan at all")
		f.release("planless", func(context.Context, *widget, *appsv1.Deployment, *Plan) error { return errors.New("bug") })
		for _, tenant := range victims {
			tenant.awaitReason(api.ReasonPlanFailed)
		}
		Eventually(f.reasons).Should(ContainElement(haveServices(api.RolloutStateFailed, api.ReasonPlanFailed, victims...)))
		spared[1].awaitPending(api.ReasonRolloutHalted)
		Expect(f.running("example.com")).To(Equal(spared))

		By("releasing one that fails only for the two, and tolerating that")
		f.configure(patient)
		f.release("partial", func(ctx context.Context, obj *widget, d *appsv1.Deployment, p *Plan) error {
			if obj.Name == victims[0].key.Name || obj.Name == victims[1].key.Name {
				return errors.New("bug")
			}
			return setImage("example.com/fixed")(ctx, obj, d, p)
		})
		f.awaitRollout(api.RolloutHalted, "0 3 0 2")
		f.configure(`{"rollout":{"tolerate":[%q,%q]}}`, victims[0].key, victims[1].key)
		f.awaitRollout(api.RolloutComplete, "3 0 0 2")
		newcomer.awaitReason(api.ReasonReconcileSuccess)
		Expect(f.names("fixed")).To(HaveLen(3))
	})

	It("starts with the canary, and waits for no tenant who is offline, ignored, unmanaged, broken or outside their window", func() {
		f := newFleet(`{"rollout":{"soak":"1h","first":["*/g"]}}`, "1", "1", "1", "1", "1", "1", "1")
		offline, ignored, unmanaged, broken, asleep, ordinary := f.tenants[0], f.tenants[1], f.tenants[2], f.tenants[3], f.tenants[4], f.tenants[5]
		heal := f.cutOff(offline)
		annotate(f.onboarding, ignored.service(), api.OperationAnnotation, api.OperationIgnore)
		unmanaged.setManaged(false)
		annotate(f.cluster, f.deploymentOf("d"), landscape.StalledAnnotation, "true")
		broken.setVersion("2")
		broken.awaitReason(api.ReasonWaitingForResources)
		inHours := func(n time.Duration) string { return time.Now().UTC().Add(n * time.Hour).Format("15:04") }
		window := `{"spec":{"maintenanceWindow":{"begin":%q,"end":%q}}}`
		patch(f.onboarding, asleep.service(), window, inHours(2), inHours(3))

		f.configure(`{"imageMirrors":%s}`, goodMirror)
		Eventually(f.names).WithArguments("mirror").Should(Equal("g"))
		ordinary.awaitPending(api.ReasonWaitingForTurn)
		asleep.awaitPending(api.ReasonWaitingForWindow)
		Expect(f.names("mirror")).To(Equal("g"))

		f.configure(`{"rollout":{"soak":"0s"}}`)
		Eventually(f.names).WithArguments("mirror").Should(Equal("dfg"))
		f.awaitRollout(api.RolloutProgressing, "3 1 1 0")
		Expect(f.reasons()).To(ContainElements(
			haveServices(api.RolloutStatePending, api.ReasonWaitingForWindow, asleep), haveServices(api.RolloutStateBlocked, api.ReasonCheckFailed, offline),
			haveServices(api.RolloutStateSkipped, "Ignored", ignored), haveServices(api.RolloutStateSkipped, api.ReasonUnmanaged, unmanaged)))

		By("opening the window, and bringing the others back")
		patch(f.onboarding, asleep.service(), window, inHours(-1), inHours(1))
		f.awaitRollout(api.RolloutComplete, "4 0 1 0")
		heal()
		offline.reconcile()
		unmanaged.setManaged(true)
		Eventually(f.names).WithArguments("mirror").Should(Equal("acdefg"))
	})

	It("that is paused says who would be blocked, and writes to no tenant's cluster", func() {
		f := newFleet(`{"rollout":{"soak":"0s"}}`, "1", "1", "1")
		a, b := f.tenants[0], f.tenants[1]
		// From version 2 on, a Note has no fields. Only one tenant has that kind, because they share an API server.
		withData := func(_ context.Context, obj *widget, d *appsv1.Deployment, p *Plan) error {
			notes := f.noteCRD()
			if obj.Spec.Version != "1" {
				notes.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = apiextensionsv1.JSONSchemaProps{Type: "object"}
			}
			if obj.Name == "a" {
				p.ControlPlane(d.Namespace).Add(notes)
			}
			return nil
		}
		f.release("notes", withData)
		awaitAll(present, f.cluster, f.noteCRD())
		f.awaitRollout(api.RolloutComplete, "3 0 0 0")
		mine := with(f.note("mine"), func(n *unstructured.Unstructured) { n.Object["spec"] = map[string]any{"colour": "red"} })
		create(f.cluster, mine)

		By("answering a tenant's own question")
		f.net.forget()
		for _, tenant := range []*world{a, b} {
			annotate(f.onboarding, tenant.service(), f.group.PreviewVersion(), "2")
		}
		Eventually(a.condition).WithArguments(api.ConditionUpgradePreview).Should(And(HaveField("Status", metav1.ConditionFalse), haveReason(api.ReasonFieldsWouldBeLost, "default/mine", "colour")))
		Eventually(b.condition).WithArguments(api.ConditionUpgradePreview).Should(haveReason(api.ReasonPreviewPassed, "version 2"))
		annotate(f.onboarding, b.service(), f.group.PreviewVersion(), "9")
		Eventually(b.condition).WithArguments(api.ConditionUpgradePreview).Should(haveReason(api.ReasonUnknownVersion))

		By("retiring their version")
		f.configure(`{"rollout":{"paused":true},"retirements":[{"version":"1","after":"2020-01-01T00:00:00Z","moveTo":"2"}]}`)
		f.awaitRollout(api.RolloutPaused, "0 2 1 0")
		Eventually(f.reasons).Should(ConsistOf(
			And(haveServices(api.RolloutStateBlocked, api.ReasonFieldsWouldBeLost, a), HaveField("Message", ContainSubstring("default/mine"))),
			haveServices(api.RolloutStatePending, api.ReasonPreviewPassed, f.tenants[1:]...)))
		a.awaitPending(api.ReasonRolloutPaused, "move to version 2")
		Expect(a.condition(api.ConditionUpgradeBlocked)).To(BeZero())
		Expect(f.net.seen(controlPlaneWrites)).To(BeEmpty())

		By("resuming")
		f.configure(`{"rollout":{"paused":false}}`)
		f.awaitRollout(api.RolloutComplete, "2 0 1 0")
		a.reconcile()
		a.awaitReason(api.ReasonFieldsWouldBeLost, "default/mine")
		Expect(a.condition(api.ConditionUpgradeBlocked).Message).NotTo(ContainSubstring("set the version back"))
		remove(f.cluster, mine)
		a.reconcile()
		f.awaitRollout(api.RolloutComplete, "3 0 0 0")
		Expect(f.names("notes:2")).To(Equal("abc"))
		Expect(read(f.onboarding, a.service()).Spec.Version).To(Equal("1"))
	})

	It("moves the services of a channel and of a retired version in waves, and never back", func() {
		f := newFleet(`{"rollout":{"soak":"1h"},"offeredVersions":["1","2"],"channels":[{"name":"stable","version":"1"},{"name":"fast","version":"2"}]}`, "stable", "1", "1", "fast")
		a, b, d := f.tenants[0], f.tenants[1], f.tenants[3]
		Expect(f.names("notes:1")).To(Equal("abc"))
		d.setVersion("stable")
		d.awaitReason(api.ReasonReconcileSuccess, "Version 2")
		b.setVersion("3")
		b.awaitReason(api.ReasonUnknownVersion, "one of: stable, fast, 1, 2")
		b.setVersion("1")

		By("announcing a retirement, and letting it fall due with no other change")
		after := metav1.NewTime(time.Now().Add(4 * time.Second).Truncate(time.Second))
		f.configure(`{"retirements":[{"version":"1","after":%q,"moveTo":"2"}]}`, after.UTC().Format(time.RFC3339))
		Eventually(a.status).Should(HaveField("AvailableVersions", HaveExactElements(
			api.AvailableVersion{Name: "stable", Version: "1"}, api.AvailableVersion{Name: "fast", Version: "2"},
			And(HaveField("Name", "1"), HaveField("MoveTo", "2"), HaveField("RetiredAfter.Time", BeTemporally("==", after.Time))), api.AvailableVersion{Name: "2"})))
		Eventually(f.names).WithArguments("notes:1").Should(HaveLen(1))
		last := f.running("notes:1")[0]
		last.awaitPending(api.ReasonWaitingForTurn)
		Expect(last.condition(api.ConditionReady).Message).To(ContainSubstring("deprecated"))
		f.configure(`{"rollout":{"soak":"0s"}}`)
		f.awaitRollout(api.RolloutComplete, "4 0 0 0")

		By("removing the retirement, and then moving the channel")
		f.configure(`{"retirements":null,"offeredVersions":null,"channels":[{"name":"stable","version":"3"}]}`)
		Eventually(f.names).WithArguments("notes:3").Should(Equal("ad"))
		f.awaitRollout(api.RolloutComplete, "4 0 0 0")
		Expect(f.names("notes:2")).To(Equal("bc"))
	})

	It("reaches a tenant whose spec is refused, and a tenant's Secret does not wait for it", func() {
		f := newFleet(quick, "1", "1")
		f.configure(patient)
		typo, other := f.tenants[0], f.tenants[1]
		typo.setVersion("l")
		typo.awaitReason(api.ReasonUnknownVersion)
		f.configure(`{"imageMirrors":%s}`, goodMirror)
		f.awaitRollout(api.RolloutComplete, "2 0 0 0")
		Expect(f.imageOf(typo)).To(Equal("mirror.example.com/notes:1"))
		patch(f.platform, &corev1.Secret{ObjectMeta: f.meta("pull")}, `{"stringData":{"token":"second"}}`)
		Eventually(f.pullSecretOf).WithArguments(typo).Should(Equal("second"))

		login := &corev1.Secret{ObjectMeta: f.meta("login"), StringData: map[string]string{"user": "first-user"}}
		create(f.onboarding, login)
		withLogin := func(tag string) planEdit {
			return func(ctx context.Context, _ *widget, d *appsv1.Deployment, p *Plan) error {
				secret, err := p.TenantSecret(ctx, "login")
				d.Spec.Template.Spec.Containers[0].Image = fmt.Sprintf("example.com/%s:%s", secret.Data["user"], tag)
				return err
			}
		}
		f.release("patched", withLogin("patched"))
		Eventually(f.names).WithArguments("first-user:patched").Should(Equal("ab"))
		typo.awaitReason(api.ReasonUnknownVersion)

		f.configure(`{"rollout":{"paused":true}}`)
		f.release("next", withLogin("next"))
		other.awaitPending(api.ReasonRolloutPaused)
		patch(f.onboarding, login, `{"stringData":{"user":"second-user"}}`)
		Eventually(f.names).WithArguments("second-user").Should(Equal("ab"))
	})

	It("reports on the config a version that cannot be installed, and a channel that leads nowhere", func() {
		f := newFleet(`{"rollout":{"soak":"0s"},"channels":[{"name":"stable","version":"1"}]}`, "stable", "stable", "stable")
		f.release("many", func(_ context.Context, _ *widget, d *appsv1.Deployment, p *Plan) error {
			wrong, err := objects.Convert(with(clone(d), func(d *appsv1.Deployment) { d.Name = "second" }), f.cluster.Scheme())
			wrong.Object["spec"].(map[string]any)["replicas"] = "many"
			p.ControlPlane(d.Namespace).Add(wrong)
			return err
		})
		Eventually(f.configCondition).WithArguments(api.ConditionReady).Should(haveReason(api.ReasonInvalidVersion, "Version 1 cannot be installed", "replicas"))
		f.awaitRollout(api.RolloutHalted, "0 1 0 2")
		Expect(f.reasons()).To(ContainElement(And(HaveField("State", api.RolloutStateFailed), HaveField("Reason", api.ReasonChangeRefused))))
		Eventually(f.counts).Should(Equal("1/3 1=3! 2=0! 3=0!"))
		Expect(f.configCondition(api.ConditionVersionWithdrawn)).To(haveReason(api.ReasonVersionsOffered))

		f.release("reverted", func(context.Context, *widget, *appsv1.Deployment, *Plan) error { return nil })
		f.awaitRollout(api.RolloutComplete, "3 0 0 0")
		Eventually(f.configCondition).WithArguments(api.ConditionReady).Should(haveReason(api.ReasonReconcileSuccess))
		f.configure(`{"channels":[{"name":"stable","version":"7"}]}`)
		Eventually(f.configCondition).WithArguments(api.ConditionReady).Should(haveReason(api.ReasonInvalidVersion, "The channel stable names version 7"))
		f.awaitRollout(api.RolloutHalted, "0 1 0 2")
		Eventually(f.counts).Should(HavePrefix("1/3 1=3"))
	})
})
