package provider

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
)

// asHook annotates obj as a Helm hook for these events. more has pairs of a suffix of helm.sh/hook- and its value,
// such as "weight", "10".
func asHook[T client.Object](obj T, events string, more ...string) T {
	annotations := labels.Merge(obj.GetAnnotations(), labels.Set{"helm.sh/hook": events})
	for pair := range slices.Chunk(more, 2) {
		annotations["helm.sh/hook-"+pair[0]] = pair[1]
	}
	obj.SetAnnotations(annotations)
	return obj
}

func (w *world) hookJob(name, events string, more ...string) *batchv1.Job {
	return asHook(with(w.job(1), func(j *batchv1.Job) { j.Name = name }), events, more...)
}

func (w *world) account(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: w.meta(name)}
}

// stalled annotates obj so that the landscape never marks it as ready or complete.
func stalled[T client.Object](obj T) T {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{landscape.StalledAnnotation: ""}))
	return obj
}

// endJob gives a stalled Job the final status that the Job controller would give it.
func endJob(c client.Client, job *batchv1.Job, status batchv1.JobStatus, reason string, conditions ...batchv1.JobConditionType) {
	GinkgoHelper()
	awaitAll(present, c, job)
	status.StartTime = cmp.Or(status.CompletionTime, new(metav1.Now()))
	for _, kind := range conditions {
		status.Conditions = append(status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason})
	}
	live := read(c, job)
	live.Status = status
	Expect(c.Status().Update(ctx, live)).To(Succeed())
}

func completeJob(c client.Client, job *batchv1.Job) {
	GinkgoHelper()
	endJob(c, job, batchv1.JobStatus{Succeeded: 1, CompletionTime: new(metav1.Now())}, "", batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
}

func failJob(c client.Client, job *batchv1.Job) {
	GinkgoHelper()
	endJob(c, job, batchv1.JobStatus{Failed: 1}, "BackoffLimitExceeded", batchv1.JobFailureTarget, batchv1.JobFailed)
}

// journal returns a function that lists the objects that the provider has created (+) and deleted (-) in the
// ControlPlane since its last call. It leaves out namespaces and the fence.
func (w *world) journal() func() string {
	var mu sync.Mutex
	var lines []string
	w.net.inject(controlPlaneWrites, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		resp, err := send()
		name, _, _ := strings.Cut(path.Base(req.URL.Path), ".")
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil || name == w.id || name == w.fenceName():
		case resp.StatusCode == http.StatusCreated:
			lines = append(lines, "+"+name)
		case req.Method == http.MethodDelete && resp.StatusCode < http.StatusMultipleChoices:
			lines = append(lines, "-"+name)
		}
		return resp, err
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { lines = nil }()
		return strings.Join(lines, " ")
	}
}

// sortWave sorts the steps from..to of a journal. They belong to one wave, so their order is not fixed.
func sortWave(journal string, from, to int) string {
	steps := strings.Fields(journal)
	slices.Sort(steps[min(from, len(steps)):min(to, len(steps))])
	return strings.Join(steps, " ")
}

const succeeded = "before-hook-creation, Hook-Succeeded"

// certified returns a service with hooks like those that create a webhook's certificate.
func (w *world) certified(version int) objectList {
	return objectList{
		w.hookJob("patch", "post-install,post-upgrade", "delete-policy", succeeded),
		w.hookJob("create", "pre-install, pre-upgrade", "delete-policy", succeeded),
		asHook(w.account("admission"), "pre-install,pre-upgrade,post-install,post-upgrade", "delete-policy", succeeded),
		w.hookJob("wipe", "pre-delete"), w.hookJob("sweep", "post-delete"), w.hookJob("smoke", "test"), w.hookJob("undo", "pre-rollback"),
		w.noteCRD(), w.controller(version),
	}
}

var _ = Describe("Hooks", Label("hooks"), func() {
	var w *world
	var journal func() string
	BeforeEach(func() {
		w = newWorld()
		journal = w.journal()
	})

	It("run once for their hook events, in Helm's order", func() {
		more := objectList{w.hookJob("z-first", "pre-install", "weight", "-5"), w.hookJob("a-last", "pre-install,pre-upgrade", "weight", "10")}
		w.offers(append(w.certified(1), more...), append(w.certified(2), more...)).ready()
		Expect(journal()).To(Equal("+notes +z-first +admission +create +a-last -create -admission +controller +admission +patch -patch -admission"))
		Expect(w.status().Resources).To(And(HaveLen(3), HaveEach(HaveField("Phase", api.ResourceReady))))

		By("running none for a restart, a repair or a new pull secret")
		w.whileDown(func() { remove(w.cluster, w.hookJob("z-first", "")) })
		create(w.platform, &corev1.Secret{ObjectMeta: w.meta("pull")})
		patch(w.platform, w.config(), `{"spec":{"imagePullSecrets":[{"name":"pull"}]}}`)
		Eventually(journal).Should(Equal("+" + w.id + "-pull"))
		w.awaitApplied("1")
		w.expectIdle()
		Expect(journal()).To(BeEmpty())

		w.changeTo("2")
		Expect(journal()).To(Equal("+admission +create -a-last +a-last -create -admission +admission +patch -patch -admission"))

		By("deleting once no user resource blocks, with no config and no plan")
		create(w.cluster, w.note("mine"))
		w.withoutConfig()
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.reconcile()
		Expect(journal()).To(BeEmpty())
		w.unblock()
		pull := w.id + "-pull"
		Expect(sortWave(journal(), 1, 4)).To(Equal("+wipe -a-last -controller -wipe -" + pull + " -notes +" + pull + " +sweep -sweep -" + pull))
	})

	It("of a chart run after its crds/ and before the CRDs in its templates, and run again when only the values change", func() {
		w.servesChart(map[string]string{
			"crds/notes.yaml":    asYAML(w.noteCRD()),
			"templates/all.yaml": asYAML(w.boardCRD()) + asYAML(w.hookJob("first", "pre-install")) + asYAML(with(w.hookJob("", "post-upgrade"), func(j *batchv1.Job) { j.GenerateName = "last-" })),
		}).ready()
		Expect(journal()).To(Equal("+notes +first +boards"))
		Expect(read(w.cluster, w.boardCRD()).Annotations).NotTo(HaveKey(HavePrefix("spr/")))
		w.changeTo("2")
		Expect(journal()).To(Equal("+last-hook"))
	})

	It("do not wait for the pods, nor for an object that the service's webhook cannot admit yet", func() {
		webhook := with(w.webhook(), func(c *admissionv1.ValidatingWebhookConfiguration) {
			c.Webhooks[0].Rules = []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{w.userGroup()}, APIVersions: []string{"*"}, Resources: []string{"*"}},
			}}
		})
		w.plans(w.noteCRD(), webhook)
		w.ready()
		Eventually(func() error { return w.cluster.Create(ctx, w.note("mine"), client.DryRunAll) }).Should(MatchError(ContainSubstring("failed calling webhook")))
		w.plans(w.noteCRD(), webhook, w.note("default"), stalled(w.deployment()), w.hookJob("patch", "post-upgrade"))
		w.setVersion("2")
		awaitAll(present, w.cluster, w.hookJob("patch", ""))
		Expect(w.status().AppliedVersion).To(Equal("1"))
	})

	It("keep an object that becomes a hook, and a hook's object that is no longer rendered", func() {
		secret := asHook(&corev1.Secret{ObjectMeta: w.meta("password")}, "pre-install")
		w.offers(objectList{w.deployment(), w.account("app"), secret}, objectList{w.deployment(), asHook(w.account("app"), "pre-install,pre-upgrade")}).ready()
		journal()
		w.changeTo("2")
		w.changeTo("1")
		Expect(journal()).To(BeEmpty())
		w.deleteService()
		w.awaitUninstalled()
		expectAll(absent, w.cluster, secret, w.account("app"))
	})

	It("of a chart run after the plan's other objects exist, and after the objects of earlier hooks are restored", func() {
		w.servesChart(map[string]string{"templates/all.yaml": facts + asYAML(asHook(w.account("lasting"), "pre-install")) + asYAML(w.hookJob("run", "pre-install,post-delete"))})
		chart := w.provider.Plan
		w.provider.Plan = func(ctx context.Context, obj *widget, cfg *settings, p *Plan) error {
			p.ControlPlane(w.id).Add(&corev1.Secret{ObjectMeta: w.meta("existing")})
			return chart(ctx, obj, cfg, p)
		}
		w.ready().deleteService()
		w.awaitReleased()
		Expect(journal()).To(MatchRegexp(`^\+existing \+lasting \+run \+facts -run( -\w+){3} \+lasting \+run -run -lasting$`))
	})

	It("restore the password that they generated if a volume claim was kept", func() {
		w.servesChart(map[string]string{"templates/all.yaml": facts + `
---
{apiVersion: v1, kind: Secret, metadata: {name: password, annotations: {helm.sh/hook: pre-install}}, stringData: {password: {{ randAlpha 16 }} }}`}).ready()
		password := w.password()
		create(w.cluster, claim(w.id, "data"))
		w.changeTo("2")
		w.deleteService()
		w.awaitReleased()
		create(w.onboarding, with(w.service(), func(s *widget) { s.Spec.Version = "2" }))
		w.awaitApplied("2")
		Expect(w.password()).To(Equal(password))
	})

	It("have their ServiceAccount repaired while a Job needs it, and the caBundle that one wrote is restored", func() {
		webhook, job := with(w.webhook(), func(c *admissionv1.ValidatingWebhookConfiguration) { c.Webhooks[0].ClientConfig.CABundle = nil }), stalled(w.hookJob("patch", "post-install"))
		w.plans(webhook, asHook(w.account("admission"), "post-install"), job)
		w.initialize().start().order()
		awaitAll(present, w.cluster, job)
		remove(w.cluster, w.account("admission"))
		awaitAll(present, w.cluster, w.account("admission"))
		Expect(w.cluster.Patch(ctx, clone(webhook), client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2E="}]`)))).To(Succeed())
		completeJob(w.cluster, job)
		w.awaitApplied("1")
		w.expectIdle()
		remove(w.cluster, webhook)
		w.expectIdle()
		Expect(read(w.cluster, webhook).Webhooks[0].ClientConfig.CABundle).To(BeEquivalentTo("ca"))
	})

	It("that stop the service run only once, even if the author's Blockers hook needs the service", func() {
		w.provider.Hooks.Blockers = func(ctx context.Context, _ *widget, _ *settings, c Clusters) error {
			return c.ControlPlane.Get(ctx, client.ObjectKeyFromObject(w.deployment()), w.deployment())
		}
		stop := stalled(w.hookJob("stop", "pre-delete"))
		w.plansAlso(stop)
		w.ready().deleteService()
		awaitAll(present, w.cluster, stop)
		w.whileDown(func() {
			remove(w.cluster, w.deployment())
			completeJob(w.cluster, stop)
		})
		w.awaitUninstalled()
		Expect(strings.Count(journal(), "+stop")).To(Equal(1))
	})

	It("can be skipped by name, or all at once", func() {
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			p.SkipHooks(map[string][]string{"1": {"cr*te", "admission", "p.tch"}, "2": {"*"}}[obj.Spec.Version]...)
			p.ControlPlane(w.id).Add(w.certified(1)...)
			return nil
		}
		w.ready()
		Expect(journal()).To(Equal("+notes +controller +patch -patch"))
		w.changeTo("2")
		w.deleteService()
		w.awaitUninstalled()
		Expect(journal()).To(Equal("-controller -notes"))
	})

	It("are replaced by objects of the same name that the author has added", func() {
		w.plans(append(w.certified(1), w.account("admission"), with(w.job(1), func(j *batchv1.Job) { j.Name = "patch" }))...)
		w.ready()
		Expect(journal()).To(Equal("+notes +admission +create -create +controller +patch"))
		w.expectIdle()
	})

	It("do not run for a service that is already installed", func() {
		w.plans(w.certified(1)...)
		w.ready().setPolicy(api.PolicyOrphan)
		journal()
		w.deleteService()
		w.awaitReleased()
		w.order()
		w.awaitApplied("1")
		w.whileDown(func() { remove(w.platform, w.record()) })
		w.reconcile()
		w.awaitApplied("1")
		Expect(journal()).To(BeEmpty())

		By("running none under force either, after which the next order is an install")
		w.setPolicy(api.PolicyForce)
		w.deleteService()
		w.awaitReleased()
		Expect(journal()).To(Equal("-controller"))
		w.order()
		w.awaitApplied("1")
		Expect(journal()).To(HavePrefix("+admission +create"))
	})

	It("that fail report why and are retried, while the old version is still repaired", func() {
		migrate := stalled(w.hookJob("migrate", "pre-upgrade", "delete-policy", "hook-failed"))
		w.offers(objectList{w.controller(1), w.configMap("settings"), w.hookJob("migrate", "pre-upgrade")}, objectList{w.controller(2), migrate}).ready()
		w.setVersion("2")
		w.awaitReason(api.ReasonWaitingForResources, "Job "+w.id+"/migrate (pre-upgrade hook: has not completed")
		first := read(w.cluster, migrate).UID
		w.podOf(read(w.cluster, migrate).Spec.Selector, corev1.PodStatus{Phase: corev1.PodRunning})
		w.reconcile()
		remove(w.cluster, w.configMap("settings")) // A hook might do this.
		failJob(w.cluster, migrate)
		w.awaitReason(api.ReasonResourcesFailed, "BackoffLimitExceeded", "it is tried again")
		Eventually(journal).Should(ContainSubstring("+migrate"))
		awaitAll(present, w.cluster, w.configMap("settings"))
		Expect(w.image()).To(HaveSuffix(":1"))
		Eventually(func(g Gomega) {
			live := clone(migrate)
			g.Expect(w.cluster.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
			g.Expect(live.UID).NotTo(Equal(first))
		}).Should(Succeed())

		By("setting the version back, which deletes that Job and runs no other")
		w.changeTo("1")
		awaitGone(w.cluster, migrate)
	})

	It("let the old version be repaired while their pod cannot start", func() {
		migrate := stalled(w.hookJob("migrate", "pre-upgrade"))
		w.offers(objectList{w.controller(1), w.configMap("settings")}, objectList{w.controller(2), migrate}).ready()
		w.setVersion("2")
		awaitAll(present, w.cluster, migrate)
		w.podOf(read(w.cluster, migrate).Spec.Selector, waiting("ImagePullBackOff", "no such image"))
		w.awaitReason(api.ReasonWaitingForResources, "pre-upgrade hook", "ImagePullBackOff: no such image")
		remove(w.cluster, w.configMap("settings"))
		awaitAll(present, w.cluster, w.configMap("settings"))
		w.deleteService()
		w.awaitUninstalled()
		expectAll(absent, w.cluster, migrate)
	})

	It("that are running are not undone by a repair", func() {
		stop := stalled(w.hookJob("stop", "pre-upgrade,pre-delete"))
		w.offers(objectList{w.controller(1), w.configMap("settings")}, objectList{w.controller(2), w.configMap("settings"), stop}).ready()
		work := func() {
			GinkgoHelper()
			Eventually(w.condition).WithArguments(api.ConditionReady).Should(HaveField("Message", ContainSubstring("hook: has not completed")))
			w.podOf(read(w.cluster, stop).Spec.Selector, corev1.PodStatus{Phase: corev1.PodRunning})
			w.reconcile()
			remove(w.cluster, w.configMap("settings"))
			w.reconcile()
			expectAll(absent, w.cluster, w.configMap("settings"))
			completeJob(w.cluster, stop)
		}
		w.setVersion("2")
		work()
		w.awaitApplied("2")
		w.deleteService()
		work()
		w.awaitReleased()
	})

	It("that run after a deletion leave a workload namespace that contains a kept object", func() {
		w.onWorkloadCluster(w.hookJob("sweep", "post-delete")).ready()
		kept := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.workloadNamespace().Name, Name: "settings"}}
		annotate(land.Workload.Client, kept, "helm.sh/resource-policy", "keep")
		w.deleteService()
		w.awaitReleased()
		expectAll(present, land.Workload.Client, w.workloadNamespace(), kept)
	})

	It("that fail during the install do not block the deletion", func() {
		w.plansAlso(stalled(w.hookJob("check", "post-install")), stalled(w.hookJob("wipe", "pre-delete")))
		w.initialize().start().order()
		failJob(w.cluster, w.hookJob("check", ""))
		w.awaitReason(api.ReasonResourcesFailed, "post-install hook")
		w.deleteService()
		w.awaitUninstalled()
	})

	It("for a deletion start only after a fresh check for user resources, and force stops waiting for them", func() {
		first, wipe := stalled(w.hookJob("first", "pre-delete")), stalled(w.hookJob("wipe", "pre-delete"))
		w.plansAlso(first, wipe, w.hookJob("sweep", "post-delete"))
		w.ready().deleteService()
		w.awaitDeletionBlocked(api.ReasonHookPending, "first (pre-delete hook")
		create(w.cluster, w.note("mine"))
		completeJob(w.cluster, first)
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		expectAll(absent, w.cluster, wipe)

		By("starting over")
		journal()
		remove(w.cluster, w.note("mine"))
		Eventually(func() batchv1.JobStatus {
			live := clone(first)
			_ = w.cluster.Get(ctx, client.ObjectKeyFromObject(live), live)
			return live.Status
		}).Should(BeZero())
		completeJob(w.cluster, first)
		failJob(w.cluster, wipe)
		w.awaitDeletionBlocked(api.ReasonHookPending, "BackoffLimitExceeded", "force skips it")
		w.setPolicy(api.PolicyForce)
		w.awaitReleased()
		Expect(journal()).To(And(HavePrefix("-first +first +wipe"), Not(ContainSubstring("sweep"))))
		expectAll(absent, w.cluster, first, wipe)
	})

	It("do not run after a deletion that had to keep a CRD", func() {
		w.plans(w.noteCRD(), with(w.note("ours"), func(n *unstructured.Unstructured) { n.SetAnnotations(labels.Set{"helm.sh/resource-policy": "keep"}) }), w.hookJob("sweep", "post-delete"))
		w.ready().deleteService()
		w.awaitReleased()
		w.awaitEvent("HelmHooksNotRun", "had to stay")
		Expect(journal()).NotTo(ContainSubstring("sweep"))
	})

	It("run on the workload cluster, with a token for a ServiceAccount that is itself a hook", func() {
		as := func(j *batchv1.Job) { j.Spec.Template.Spec.ServiceAccountName = "admission" }
		w.onWorkloadCluster(
			asHook(w.account("admission"), "pre-install,post-delete", "delete-policy", succeeded),
			with(stalled(w.hookJob("create", "pre-install,post-delete")), as),
		).initialize().start().order()
		run := func() {
			job := with(w.hookJob("create", ""), func(j *batchv1.Job) { j.Namespace = w.workloadNamespace().Name })
			token := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: "token-" + w.id + ".admission"}}
			Eventually(w.condition).WithArguments(api.ConditionReady).Should(HaveField("Message", ContainSubstring("hook: has not completed")))
			Eventually(func() []byte { return read(land.Workload.Client, token).Data["token"] }).ShouldNot(BeEmpty())
			completeJob(land.Workload.Client, job)
		}
		run()
		w.awaitApplied("1")
		w.expectIdle()
		w.deleteService()
		run()
		w.awaitReleased()
		awaitGone(land.Workload.Client, w.workloadNamespace())
		expectAll(absent, w.cluster, w.account("admission"))
	})
})

// hookStory installs, upgrades and deletes a service, each of whose hooks must run once.
func hookStory(d *driver, _ int, onWrite func(write) fault) []write {
	defer d.cleanUp()
	writes := d.trackWrites(onWrite)
	journal := d.journal() // This is nearer to the server than the crash, so it also sees a write whose response is lost.
	migrate := with(stalled(d.hookJob("migrate", "pre-install,pre-upgrade")), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(3600)) })
	hooks := objectList{migrate, d.hookJob("patch", "post-install", "delete-policy", succeeded), d.hookJob("wipe", "pre-delete"), d.hookJob("sweep", "post-delete")}
	// The provider makes further writes while it waits for this Job, so every run must see it unfinished.
	migrateAndFinish := func(event string) {
		Eventually(func() metav1.Condition {
			d.step()
			return d.condition(api.ConditionReady)
		}).Should(haveReason(api.ReasonWaitingForResources, event+" hook: has not completed"), d.id)
		completeJob(d.cluster, migrate)
		d.stepUntil(api.ReasonReconcileSuccess)
	}
	d.offers(append(objectList{d.configMap("old")}, hooks...), append(objectList{d.configMap("new")}, hooks...)).order()
	migrateAndFinish("pre-install")
	d.setVersion("2")
	migrateAndFinish("pre-upgrade")
	d.deleteService()
	d.stepUntil(serviceDeleted)
	Expect(sortWave(journal(), 9, 11)).To(Equal("+migrate +old +patch -patch -migrate +migrate +new -old +wipe -migrate -wipe -new +sweep -sweep"), d.id)
	d.expectNoLeak()
	return *writes
}
