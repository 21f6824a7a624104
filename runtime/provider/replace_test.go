package provider

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// reselected returns the Deployment of a version, with a selector that differs for each version.
func (w *world) reselected(version int) *appsv1.Deployment {
	return with(w.controller(version), func(d *appsv1.Deployment) { d.Spec.Selector.MatchLabels["version"] = fmt.Sprint(version) })
}

func (w *world) job(version int) *batchv1.Job {
	template := w.controller(version).Spec.Template
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: w.meta("setup"), Spec: batchv1.JobSpec{Template: template}}
}

func (w *world) nodePort(name string, port int32) *corev1.Service {
	return &corev1.Service{ObjectMeta: w.meta(name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: port}}}}
}

// ownedBy makes a live StatefulSet the controller of obj.
func ownedBy[T client.Object](obj T, owner *appsv1.StatefulSet) T {
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))})
	return obj
}

var _ = Describe("A change that the server cannot make in place", Label("change"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("replaces the objects whose immutable fields differ, and no other", func() {
		version := func(n int) objectList {
			return objectList{
				w.reselected(n), w.job(n),
				&rbacv1.RoleBinding{ObjectMeta: w.meta("rights"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: fmt.Sprint("role", n)}},
				&corev1.ConfigMap{ObjectMeta: w.meta("frozen"), Immutable: new(true), Data: map[string]string{"version": fmt.Sprint(n)}},
				&corev1.Service{ObjectMeta: w.meta("db"), Spec: corev1.ServiceSpec{ClusterIP: []string{"", "None"}[n-1], Ports: []corev1.ServicePort{{Port: 80}}}},
				with(w.configMap("plain"), func(c *corev1.ConfigMap) { c.Data["version"] = fmt.Sprint(n) }),
			}
		}
		w.offers(version(1), version(2)).ready()
		plain := read(w.cluster, w.configMap("plain"))
		w.changeTo("2")
		Expect(w.net.seen(call(http.MethodDelete, ""))).To(HaveLen(5))
		Expect(read(w.cluster, plain).UID).To(Equal(plain.UID))
		Expect(read(w.cluster, w.job(2)).Spec.Template.Spec.Containers[0].Image).To(HaveSuffix(":2"))
		w.awaitEvent("Replaced", "Deployment "+w.id+"/controller", "spec.selector")
		w.expectIdle()
	})

	It("replaces a StatefulSet, and keeps its pods and claims so that they match the new one", func() {
		requireControllerManager()
		next := with(w.statefulSet(), func(s *appsv1.StatefulSet) {
			s.Spec.VolumeClaimTemplates[0].Labels = map[string]string{"release": "2"}
			s.Spec.Selector.MatchLabels["part"] = "db"
		})
		old := read(w.offers(objectList{w.statefulSet()}, objectList{next}).ready().cluster, w.statefulSet())
		pod := ownedBy(&corev1.Pod{ObjectMeta: w.meta("db-0"), Spec: old.Spec.Template.Spec}, old)
		pod.Labels = old.Spec.Template.Labels
		data := ownedBy(claim(w.id, "data-db-0"), old)
		create(w.cluster, pod)
		create(w.cluster, data)
		w.changeTo("2")
		Expect(read(w.cluster, old).UID).NotTo(Equal(old.UID))
		Expect(read(w.cluster, pod).ObjectMeta).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Labels", HaveKey("part"))))
		Expect(read(w.cluster, data).OwnerReferences).To(BeEmpty())

		By("deleting the pods when the new StatefulSet has a volume that they lack")
		current := read(w.cluster, old)
		Expect(w.cluster.Update(ctx, ownedBy(read(w.cluster, pod), current))).To(Succeed())
		Expect(w.cluster.Update(ctx, ownedBy(read(w.cluster, data), current))).To(Succeed())
		w.plans(with(clone(next), func(s *appsv1.StatefulSet) { s.Spec.VolumeClaimTemplates[0].Name = "renamed" }))
		w.changeTo("3")
		awaitGone(w.cluster, pod)
		Expect(read(w.cluster, data).OwnerReferences).To(BeEmpty())
	})

	It("replaces nothing that may hold data, and nothing whose replacement is invalid", func() {
		fixed := w.notesWith(textOnly, "v1")
		fixed.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["text"] = apiextensionsv1.JSONSchemaProps{
			Type: "string", XValidations: apiextensionsv1.ValidationRules{{Rule: "self == oldSelf", Message: "field is immutable"}},
		}
		secret := func(kind corev1.SecretType) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: w.meta("cert"), Type: kind}
		}
		v1 := objectList{claim(w.id, "data"), w.noteIn("v1", "ours", "text"), secret(corev1.SecretTypeOpaque), w.reselected(1), w.job(1), fixed}
		but := func(i int, obj client.Object) objectList {
			changed := append(objectList{}, v1...)
			changed[i] = obj
			return changed
		}
		w.offers(v1,
			but(0, with(claim(w.id, "data"), func(c *corev1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = corev1.ReadWriteMany })),
			but(1, with(w.noteIn("v1", "ours"), func(n *unstructured.Unstructured) { n.Object["spec"] = map[string]any{"text": "other"} })),
			but(2, secret("example.com/other")),
			but(3, with(w.reselected(2), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "" })),
			but(4, w.job(2)),
			but(5, with(clone(fixed), func(c *apiextensionsv1.CustomResourceDefinition) { c.Spec.Scope = apiextensionsv1.ClusterScoped })),
		).ready()
		patch(w.cluster, secret(""), `{"data":{"key":"a2V5"}}`)
		annotate(w.cluster, w.job(1), "helm.sh/resource-policy", "keep")
		w.expectRefusal("2", api.ReasonChangeRefused, "PersistentVolumeClaim", "spec is immutable after creation", "may hold data")
		w.expectRefusal("3", api.ReasonChangeRefused, "Note default/ours", "may hold data")
		w.expectRefusal("4", api.ReasonChangeRefused, "Secret", "data that others wrote")
		w.expectRefusal("5", api.ReasonChangeRefused, "Deployment", "image: Required value")
		w.expectRefusal("6", api.ReasonChangeRefused, "Job", "spec.template: field is immutable", "marked as kept")
		w.expectRefusal("7", api.ReasonChangeRefused, "CustomResourceDefinition", "spec.scope")
	})

	It("removes defaulted fields that conflict with the new value", func() {
		recreate := with(w.controller(2), func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
		onDelete := with(w.statefulSet(), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType })
		w.offers(objectList{w.controller(1), w.statefulSet()}, objectList{recreate, onDelete}).ready().changeTo("2")
		Expect(read(w.cluster, recreate).Spec.Strategy).To(Equal(recreate.Spec.Strategy))
		w.expectIdle()
		w.changeTo("1")
		Expect(read(w.cluster, recreate).Spec.Strategy.Type).To(Equal(appsv1.RollingUpdateDeploymentStrategyType))
		Expect(w.net.seen(call(http.MethodDelete, ""))).To(BeEmpty())
	})

	It("first deletes a dropped object that conflicts with a new one, but never someone else's object", func() {
		w.offers(objectList{w.nodePort("front", 30481), w.nodePort("side", 30483)}, objectList{w.nodePort("new-front", 30482)}, objectList{w.nodePort("new-front", 30481)},
			objectList{w.nodePort("front", 30483), w.nodePort("side", 30481)}).ready()
		w.expectRefusal("4", api.ReasonChangeRefused, "already allocated")
		create(w.cluster, w.nodePort("theirs", 30482))
		w.expectRefusal("2", api.ReasonChangeRefused, "already allocated")
		w.changeTo("3")
		expectAll(absent, w.cluster, w.nodePort("front", 0), w.nodePort("side", 0))
	})
})

var _ = Describe("A volume claim that a change drops", Label("change"), func() {
	It("is retained, and outlives the service if the tenant has marked it as kept", func() {
		w := newWorld()
		plain, kept, made := claim(w.id, "plain"), claim(w.id, "kept"), claim(w.id, "data-db-0")
		w.offers(objectList{plain, kept, w.statefulSet(), w.configMap("kept")}, objectList{claim(w.id, "renamed")}).ready()
		create(w.cluster, ownedBy(made, read(w.cluster, w.statefulSet())))
		annotate(w.cluster, kept, "helm.sh/resource-policy", "keep")
		annotate(w.cluster, w.configMap("kept"), "helm.sh/resource-policy", "keep")
		w.changeTo("2")
		expectAll(present, w.cluster, plain, kept, made, w.configMap("kept"))
		Expect(w.status().Resources).To(ContainElement(And(HaveField("Name", "plain"), HaveField("Phase", api.ResourceRetained))))
		w.awaitEvent("VolumeRetained", w.id+"/plain")
		w.expectIdle()

		w.deleteService()
		w.awaitReleased()
		expectAll(absent, w.cluster, plain)
		expectAll(present, w.cluster, kept)
		w.awaitEvent("ResourcesKept", "PersistentVolumeClaim "+w.id+"/kept")
	})
})

var _ = Describe("A Job", Label("change"), func() {
	It("delays Ready, and runs once for each spec even though its TTL deletes it", func() {
		requireControllerManager()
		w := newWorld()
		job := func(version int) *batchv1.Job {
			return with(w.job(version), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(0)) })
		}
		unfinished := stalled(job(1))
		w.offers(objectList{unfinished}, objectList{job(1)}, objectList{job(2)}).initialize().start().order()
		w.awaitReason(api.ReasonWaitingForResources, "Job "+w.id+"/setup (has not completed)")
		writes := func(r request) bool { return r.writes() && strings.HasSuffix(r.path, "/jobs/setup") }
		for _, version := range []string{"2", "3"} {
			w.net.forget()
			w.changeTo(version)
			awaitGone(w.cluster, unfinished)
			w.whileDown(func() {})
			w.expectIdle()
			Expect(w.net.seen(writes)).To(HaveLen(2), "one for its content, and one for its TTL")
			w.awaitApplied(version)
		}
	})
})
