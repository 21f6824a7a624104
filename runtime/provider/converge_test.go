package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

// fromYAML is for objects that Go's types cannot express, such as one with a null.
func fromYAML(format string, args ...any) client.Object {
	objs, err := manifest.Parse(manifest.File{Name: "test.yaml", Data: fmt.Appendf(nil, format, args...)})
	Expect(err).NotTo(HaveOccurred())
	return objs[0]
}

// edit changes a live object as `kubectl edit` does.
func edit[T client.Object](w *world, obj T, change func(T)) {
	GinkgoHelper()
	Eventually(func() error { return w.as("kubectl-edit").Update(ctx, with(read(w.cluster, obj), change)) }).Should(Succeed())
}

func setStatus(c client.Client, obj client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Status().Patch(ctx, clone(obj), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":`+format+"}", args...)))).To(Succeed())
}

var _ = Describe("A service reaches its plan", Label("converge"), func() {
	var d *driver
	BeforeEach(func() { d = newDriven() })

	It("after hand edits that cannot be merged with it, and loses no edit that can", func() {
		level := corev1.EnvVar{Name: "LEVEL", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}}}
		app := func(version int) *appsv1.Deployment {
			return with(d.controller(version), func(app *appsv1.Deployment) {
				c := &app.Spec.Template.Spec.Containers[0]
				c.Env, c.LivenessProbe = []corev1.EnvVar{level}, &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}}
			})
		}
		service := &corev1.Service{ObjectMeta: d.meta("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(80)}}}}
		d.offers(objectList{app(1), service}, objectList{app(2), service})
		d.reach("1")
		for _, version := range []string{"1", "2"} {
			edit(d.world, app(0), func(app *appsv1.Deployment) {
				c := &app.Spec.Template.Spec.Containers[0]
				c.Env = []corev1.EnvVar{{Name: "THEIRS", Value: "1"}, {Name: "LEVEL", Value: "debug"}}
				c.LivenessProbe.ProbeHandler, c.LivenessProbe.PeriodSeconds = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}, 77
			})
			edit(d.world, service, func(s *corev1.Service) {
				s.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 81}, {Name: "theirs", Port: 90}}
			})
			d.reach(version)
			c := read(d.cluster, app(0)).Spec.Template.Spec.Containers[0]
			Expect(c.Image).To(HaveSuffix(version))
			Expect(c.Env).To(ConsistOf(level, HaveField("Name", "THEIRS")))
			Expect(c.LivenessProbe).To(And(HaveField("Exec", BeNil()), HaveField("TCPSocket", Not(BeNil())), HaveField("PeriodSeconds", int32(77))))
			Expect(read(d.cluster, service).Spec.Ports).To(ConsistOf(HaveField("Port", int32(80)), HaveField("Port", int32(90))))
		}
		d.expectNoWrites()
	})

	It("that drops a conversion webhook whose caBundle was injected", func() {
		converting := with(d.noteCRD(), func(c *apiextensionsv1.CustomResourceDefinition) {
			c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: d.id, Name: "hook"}},
			}}
		})
		d.offers(objectList{converting}, objectList{d.noteCRD()})
		d.reach("1")
		edit(d.world, converting, func(c *apiextensionsv1.CustomResourceDefinition) {
			c.Spec.Conversion.Webhook.ClientConfig.CABundle = land.ControlPlane.Config.CAData
		})
		d.reach("2")
		Expect(read(d.cluster, converting).Spec.Conversion.Strategy).To(Equal(apiextensionsv1.NoneConverter))
		d.expectNoWrites()
	})

	It("that leaves blank what the cluster fills in", func() {
		data := func(version int, class string) client.Object {
			return fromYAML(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: {version: "%d"}},
				spec: {%s accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, version, class)
		}
		account := fromYAML(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: null}`)
		d.offers(objectList{data(1, "storageClassName: slow,"), account}, objectList{data(2, "storageClassName: null,"), account}, objectList{data(3, ""), account},
			objectList{data(4, "storageClassName: fast,"), account})
		d.reach("1") // The class counts as ours, as it does if admission fills in a null.
		patch(d.as("injector"), d.account("app"), `{"imagePullSecrets":[{"name":"theirs"}]}`)
		for _, version := range []string{"2", "3"} {
			d.reach(version)
			Expect(read(d.cluster, claim(d.id, "data"))).To(And(HaveField("Spec.StorageClassName", HaveValue(Equal("slow"))), HaveField("Labels", HaveKeyWithValue("version", version))))
		}
		Expect(read(d.cluster, d.account("app")).ImagePullSecrets).To(HaveLen(1))
		d.expectNoWrites()
		d.setVersion("4")
		d.stepUntil(api.ReasonChangeRefused)
	})

	It("without the settings that it drops, although the objects had no managed fields", func() {
		app := func(names ...string) *appsv1.Deployment {
			return with(d.deployment(), func(app *appsv1.Deployment) {
				for _, name := range names {
					app.Spec.Template.Spec.Containers[0].Env = append(app.Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: "1"})
				}
			})
		}
		clearManagers := func() { patch(d.cluster, d.deployment(), `{"metadata":{"managedFields":[{}]}}`) }
		env := func() (names []string) {
			for _, v := range read(d.cluster, d.deployment()).Spec.Template.Spec.Containers[0].Env {
				names = append(names, v.Name)
			}
			return names
		}
		d.installWithValues(nil, nil, app("KEPT", "DROPPED"))
		edit(d.world, d.deployment(), func(live *appsv1.Deployment) { live.Spec.Template = app("KEPT", "DROPPED", "THEIRS").Spec.Template })
		clearManagers()
		d.offers(objectList{app("KEPT")}, objectList{app()}).orderTakeOver()
		d.reach("1")
		Expect(env()).To(ConsistOf("KEPT", "THEIRS"))
		clearManagers()
		d.reach("1")
		d.reach("2")
		Expect(env()).To(ConsistOf("THEIRS"))
	})

	It("only if the cluster serves all of its APIs", func() {
		removed := fromYAML(`{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {maxUnavailable: 1}}`)
		hook := asHook(fromYAML(`{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: late}}`), "post-upgrade")
		d.offers(objectList{d.controller(1)}, objectList{d.controller(2), removed}, objectList{d.controller(3), hook}, objectList{d.controller(4), d.localNote("default")})
		d.reach("1")
		d.net.forget()
		for version, kind := range map[string]string{"2": "policy/v1beta1", "3": "batch/v1beta1", "4": d.userGroup() + "/v1"} {
			d.setVersion(version)
			d.stepUntil(api.ReasonChangeRefused)
			d.awaitUpgradeBlocked(api.ReasonChangeRefused, "does not serve this kind in "+kind)
		}
		Expect(d.net.seen(controlPlaneWrites)).To(BeEmpty())
		create(d.cluster, d.noteCRD())
		d.reach("4")
	})

	It("with a pre-upgrade hook that deletes what cannot be updated, unless that holds data", func() {
		frozen := d.notesWhere(func(_, spec *apiextensionsv1.JSONSchemaProps) {
			spec.Properties["colour"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
			spec.Properties["text"] = apiextensionsv1.JSONSchemaProps{Type: "string", XValidations: apiextensionsv1.ValidationRules{{Rule: "self == oldSelf", Message: "cannot be edited"}}}
		})
		own, hook := d.localNote("default"), stalled(d.hookJob("clear", "pre-upgrade", "delete-policy", succeeded))
		version := func(n int) objectList {
			return objectList{frozen, d.controller(n), hook, with(own.DeepCopy(), func(note *unstructured.Unstructured) { note.Object["spec"] = map[string]any{"text": fmt.Sprint(n)} })}
		}
		runHook := func(work func()) {
			GinkgoHelper()
			Eventually(func() presence { d.step(); return presenceOf(d.cluster, hook) }).Should(Equal(present))
			work()
			completeJob(d.cluster, hook)
		}
		d.offers(version(1), version(2), version(3))
		d.reach("1")
		patch(d.as("tenant"), own, `{"spec":{"colour":"red"}}`)
		d.setVersion("2")
		d.stepUntil(api.ReasonUserResourcesPresent)
		expectAll(absent, d.cluster, hook)
		patch(d.as("tenant"), own, `{"spec":{"colour":null}}`)
		runHook(func() { remove(d.cluster, own) })
		d.reach("2")

		By("changing nothing else if the hook leaves the object")
		d.setVersion("3")
		runHook(func() {})
		d.stepUntil(api.ReasonChangeRefused)
		d.step()
		d.awaitUpgradeBlocked(api.ReasonChangeRefused, "cannot be edited")
		Expect(d.image()).To(HaveSuffix(":2"))
	})

	It("by replacing a StatefulSet's pod whose revision was taken back, and no other", func() {
		set := stalled(d.statefulSet())
		d.plans(set)
		d.order()
		d.stepUntil(api.ReasonWaitingForResources)
		setStatus(d.cluster, set, `{"observedGeneration":1,"replicas":2,"currentRevision":"good","updateRevision":"good"}`)
		pod := func(revision string) *corev1.Pod {
			pod := d.podOf(set.Spec.Selector, waiting("ErrImagePull", "not found"))
			edit(d.world, pod, func(pod *corev1.Pod) {
				pod.Labels[appsv1.StatefulSetRevisionLabel], pod.OwnerReferences = revision, d.referenceTo(read(d.cluster, set))
				pod.OwnerReferences[0].Controller = new(true)
			})
			return pod
		}
		stale, current := pod("bad"), pod("good")
		d.step()
		expectAll(present, d.cluster, stale, current)
		setStatus(d.cluster, current, `{"conditions":[{"type":"Ready","status":"True"}],"containerStatuses":null}`)
		d.step()
		expectAll(absent, d.cluster, stale)
		expectAll(present, d.cluster, current)
	})

	It("but does not scale a StatefulSet down if that would delete claims", func() {
		set := with(d.statefulSet(), func(s *appsv1.StatefulSet) {
			s.Spec.Replicas, s.Spec.PersistentVolumeClaimRetentionPolicy = new(int32(1)), &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete", WhenDeleted: "Retain"}
		})
		d.plans(set)
		d.reach("1")
		patch(d.as("tenant"), set, `{"spec":{"replicas":3}}`)
		d.reach("1")
		Expect(read(d.cluster, set).Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		Expect(d.sent).To(ContainElement("DriftNotRepaired"))
	})

	It("that a chart leaves empty, unless that would remove a running service", func() {
		d.servesChart(map[string]string{"templates/all.yaml": `{{ if eq (int .Values.v) 3 }}` + facts + `{{ end }}`})
		for _, version := range []string{"1", "2", "3"} {
			d.reach(version)
		}
		d.setVersion("2")
		d.stepUntil(api.ReasonPlanFailed)
		expectAll(present, d.cluster, d.configMap("facts"))
	})

	It("and is Ready if it is healthy, or says what a person has to do", func() {
		own, paused := d.localNote("default"), stalled(with(d.deployment(), func(app *appsv1.Deployment) { app.Spec.Paused = true }))
		manual := stalled(with(d.statefulSet(), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType }))
		d.plans(d.noteCRD(), own, paused, manual)
		d.order()
		Eventually(func() presence { d.step(); return presenceOf(d.cluster, own) }).Should(Equal(present))
		report := func(updated int) {
			for _, workload := range (objectList{paused, manual}) {
				setStatus(d.cluster, workload, `{"observedGeneration":1,"replicas":1,"readyReplicas":1,"availableReplicas":1,"updatedReplicas":%d}`, updated)
			}
			d.step()
		}
		setStatus(d.cluster, own, `{"observedGeneration":"7c5ddbdf54","conditions":[{"type":"Ready","status":false,"reason":5,"message":"warming up"}]}`)
		report(0)
		d.awaitReason(api.ReasonWaitingForResources, "kubectl rollout resume", "Delete them, one at a time")
		Expect(d.status().Resources).To(ContainElement(HaveField("Message", "warming up")))
		setStatus(d.cluster, own, `{"observedGeneration":"1","conditions":{"ready":true}}`)
		report(1)
		d.awaitReason(api.ReasonReconcileSuccess)
	})
})

var _ = It("A spec that does not decode is refused, while repair and deletion go on with the applied one", Label("converge"), func() {
	d := newDriven()
	var seenByHook []string
	d.provider.Hooks.Teardown = func(_ context.Context, obj *widget, _ *settings, _ Clusters) error {
		seenByHook = append(seenByHook, obj.Spec.Version)
		return nil
	}
	d.reach("1")
	raw := d.custom("Widget", d.key.Namespace, d.key.Name)
	raw.SetAPIVersion(string(d.group) + "/v1")
	patch(d.onboarding, raw, `{"spec":{"version":2}}`)
	remove(d.cluster, d.noteCRD())
	awaitGone(d.cluster, d.noteCRD())
	d.step()
	conditions, _, _ := unstructured.NestedSlice(read(d.onboarding, raw).Object, "status", "conditions")
	Expect(conditions).To(ConsistOf(And(HaveKeyWithValue("reason", api.ReasonInvalidSpec), HaveKeyWithValue("message", ContainSubstring("spec.version")))))
	d.expectIntact()

	remove(d.onboarding, raw)
	Eventually(func() presence { d.step(); return presenceOf(d.onboarding, raw) }).Should(Equal(absent))
	Expect(seenByHook).To(HaveEach("1"))
	d.awaitUninstalled()
})

var _ = It("A failing hook is logged and shown as a metric, and what it wrote reaches nobody if that may be a tenant's Secret", Label("converge"), func() {
	const old = "the-old-credential"
	d := newDriven()
	d.provider.TenantSecrets = true
	hook := stalled(d.hookJob("backup", "pre-delete"))
	d.plans(d.deployment(), hook)
	d.reach("1")
	d.deleteService()
	Eventually(func() presence { d.step(); return presenceOf(d.cluster, hook) }).Should(Equal(present))
	pod := d.podOf(read(d.cluster, hook).Spec.Selector, corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{
		{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Reason: "Error", Message: "cannot log in with " + old}}},
	}})
	edit(d.world, pod, func(pod *corev1.Pod) { pod.OwnerReferences = d.referenceTo(read(d.cluster, hook)) })
	failJob(d.cluster, hook)

	var logged strings.Builder
	d.logger = funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{})
	for range 2 {
		d.crashed.Store(true)
		d.step()
		d.awaitDeletionBlocked(api.ReasonHookPending, "exited with code 3")
		Expect(fmt.Sprint(d.status(), read(d.platform, d.record()).Data, logged.String())).NotTo(ContainSubstring(old))
		Expect(gaugeOf("spr_helm_hook_failed_attempts", d.id)).To(ConsistOf(1.0))
	}
	Expect(logged.String()).To(ContainSubstring("exited with code 3"))
	d.setPolicy(api.PolicyForce)
	d.stepUntil(serviceDeleted)
	Expect(gaugeOf("spr_helm_hook_failed_attempts", d.id)).To(BeEmpty())
})

// gaugeOf returns the values of one provider's series.
func gaugeOf(name, provider string) (values []float64) {
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == name && label.GetName() == "provider" && label.GetValue() == provider {
					values = append(values, series.GetGauge().GetValue())
				}
			}
		}
	}
	return values
}
