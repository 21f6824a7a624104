package provider

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// as returns a client whose writes have that field manager.
func (w *world) as(manager string) client.Client { return client.WithFieldOwner(w.cluster, manager) }

// referenceTo returns the owner references of an object that a live object owns.
func (w *world) referenceTo(owner client.Object) []metav1.OwnerReference {
	GinkgoHelper()
	kind, err := w.cluster.GroupVersionKindFor(owner)
	Expect(err).NotTo(HaveOccurred())
	live := kube.Metadata(kind)
	Expect(w.cluster.Get(ctx, client.ObjectKeyFromObject(owner), live)).To(Succeed())
	return []metav1.OwnerReference{{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: live.Name, UID: live.UID}}
}

// makeFor creates obj as a controller does for its owner.
func (w *world) makeFor(owner, obj client.Object) {
	GinkgoHelper()
	obj.SetOwnerReferences(w.referenceTo(owner))
	create(w.as("controller"), obj)
}

// adoptFor creates obj as the tenant, and then has the controller give it an owner.
func (w *world) adoptFor(owner, obj client.Object) {
	GinkgoHelper()
	create(w.as("tenant"), obj)
	owners, _ := json.Marshal(w.referenceTo(owner))
	patch(w.as("controller"), obj, `{"metadata":{"ownerReferences":%s}}`, owners)
}

// localNote returns a Note in the service's namespace.
func (w *world) localNote(name string, fields ...string) *unstructured.Unstructured {
	return with(w.noteIn("v1", name, fields...), func(n *unstructured.Unstructured) { n.SetNamespace(w.id) })
}

// rightTo returns a controller with its own ServiceAccount, which may update Notes.
func (w *world) rightTo(name string) objectList {
	role := metav1.ObjectMeta{Name: w.id + "-" + name}
	return objectList{
		with(w.deployment(), func(d *appsv1.Deployment) { d.Name, d.Spec.Template.Spec.ServiceAccountName = name, name }),
		&rbacv1.ClusterRoleBinding{ObjectMeta: role, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: w.id, Name: name}}},
		&rbacv1.ClusterRole{ObjectMeta: role, Rules: []rbacv1.PolicyRule{{APIGroups: []string{w.userGroup()}, Resources: []string{"notes"}, Verbs: []string{"patch"}}}},
	}
}

var _ = Describe("An upgrade that deletes an object", Label("change", "loss"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	Describe("because it renames the plan's own custom resource and a Secret", func() {
		var db *unstructured.Unstructured
		key := func(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: w.meta(name)} }
		BeforeEach(func() {
			db = w.localNote("db", "text")
			w.offers(objectList{w.noteCRD(), w.controller(1), db, key("key"), w.configMap("dashboard")}, objectList{w.noteCRD(), w.controller(2), w.localNote("main-db", "text"), key("master-key")}).ready()
		})

		It("is blocked by the claims and the adopted resources that the garbage collector would take", func() {
			requireControllerManager()
			replica, backup := w.localNote("replica", "text"), w.localNote("backup", "text")
			w.makeFor(db, replica)
			w.makeFor(replica, claim(w.id, "data"))
			w.adoptFor(db, backup)
			w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 PersistentVolumeClaim ("+w.id+"/data) through Note "+w.id+"/db", "1 Note ("+w.id+"/backup)")

			By("going on once the tenant accepts the loss, and blocking a deletion for an adopted resource too")
			w.allowUpgrade()
			w.awaitApplied("2")
			w.awaitEvent("LossAccepted", "PersistentVolumeClaim")
			awaitGone(w.cluster, db)
			w.adoptFor(w.localNote("main-db"), w.localNote("later", "text"))
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, w.id+"/later")
		})

		It("is blocked by a claim whose other owner is terminating, or has lost its own owner", func() {
			terminating, uncollected := w.configMap("terminating"), w.configMap("uncollected")
			terminating.Finalizers = []string{"example.com/hold"}
			// The garbage collector waits while it does not know an owner's kind.
			uncollected.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Gone", Name: "gone", UID: "gone"}}
			for _, other := range (objectList{terminating, uncollected}) {
				create(w.as("controller"), other)
				shared := claim(w.id, other.GetName())
				shared.OwnerReferences = append(w.referenceTo(db), w.referenceTo(other)...)
				create(w.cluster, shared)
			}
			Expect(w.cluster.Delete(ctx, terminating)).To(Succeed())
			w.expectRefusal("2", api.ReasonUserResourcesPresent, "2 PersistentVolumeClaim")
		})

		It("is blocked by a field that the tenant has set on that resource", func() {
			patch(w.as("tenant"), db, `{"spec":{"colour":"red"}}`)
			w.expectRefusal("2", api.ReasonUserResourcesPresent, w.id+"/db [spec.colour]")
			patch(w.as("tenant"), db, `{"spec":{"colour":null}}`)
			w.awaitApplied("2")
		})

		It("goes ahead if it owns no data, and retains the Secret if someone has filled it", func() {
			w.makeFor(db, w.localNote("replica", "text"))
			shared := claim(w.id, "shared")
			shared.OwnerReferences = append(w.referenceTo(db), w.referenceTo(w.deployment())...)
			create(w.cluster, shared)
			patch(w.as("controller"), db, `{"metadata":{"labels":{"seen":"true"}},"spec":{"options":{}}}`)
			patch(w.as("operator"), key("key"), `{"stringData":{"key":"precious"}}`)
			w.changeTo("2")
			w.whileDown(func() {})
			w.expectIdle()
			expectAll(absent, w.cluster, db, w.configMap("dashboard"))
			expectAll(present, w.cluster, shared)
			Expect(read(w.cluster, key("key")).Data).To(HaveKeyWithValue("key", BeEquivalentTo("precious")))
			Expect(w.status().Resources).To(ContainElement(And(HaveField("Name", "key"), HaveField("Phase", api.ResourceRetained))))

			w.deleteService()
			w.awaitReleased()
			expectAll(absent, w.cluster, key("key"))
		})
	})

	It("retains a Secret whose generated password the new plan lacks", func() {
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			objs, err := p.Once(ctx, "password", obj.Spec.Version, func() ([]client.Object, error) {
				return objectList{
					&corev1.Secret{ObjectMeta: w.meta("password-" + obj.Spec.Version), StringData: map[string]string{"password": rand.Text()}},
					&corev1.Secret{ObjectMeta: w.meta("user-" + obj.Spec.Version), StringData: map[string]string{"user": "admin"}},
				}, nil
			})
			p.ControlPlane(w.id).Add(objs...)
			return err
		}
		w.ready().changeTo("2")
		w.expectIdle()
		expectAll(present, w.cluster, &corev1.Secret{ObjectMeta: w.meta("password-1")})
		expectAll(absent, w.cluster, &corev1.Secret{ObjectMeta: w.meta("user-1")})
	})

	It("is blocked by the resources of a CRD that it owns through another object, also while they block a deletion", func() {
		provider, revision := w.custom("Board", "", "provider"), w.custom("Board", "", "revision")
		databases, mine := crd(w.userGroup(), "Database", apiextensionsv1.NamespaceScoped), w.custom("Database", metav1.NamespaceDefault, "mine")
		w.offers(objectList{w.boardCRD(), w.deployment(), provider}, objectList{w.boardCRD(), w.deployment()}).ready()
		w.makeFor(provider, revision)
		w.makeFor(revision, databases)
		create(w.as("tenant"), mine)
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 Database (default/mine) through Board provider")

		By("refusing a resource that is created between the last check and the delete")
		late := make(chan error, 1)
		heal := w.net.inject(call(http.MethodDelete, "/boards/provider"), func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			select {
			case late <- w.cluster.Create(ctx, clone(mine)):
			default:
			}
			return refuse(req, send)
		})
		remove(w.cluster, mine)
		Eventually(late).Should(Receive(MatchError(ContainSubstring("is being removed"))))
		w.changeTo("1")
		heal()

		create(w.as("tenant"), mine)
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Database (default/mine)")
		w.setVersion("2")
		w.awaitEvent("NotChanged", "through Board provider")
		w.reconcile()
		expectAll(present, w.cluster, provider, databases, mine)

		By("refusing such a resource in a teardown too")
		w.setVersion("1")
		w.reconcile()
		last := make(chan error, 1)
		w.net.inject(call(http.MethodDelete, "/boards/provider"), before(func() { last <- w.cluster.Create(ctx, clone(mine)) }))
		remove(w.cluster, mine)
		w.awaitReleased()
		Expect(last).To(Receive(MatchError(ContainSubstring("is being removed"))))
		Expect(w.upgradeFences()).To(BeEmpty())
	})

	It("is blocked if a workload is replaced that owns a claim, unless the claim is ephemeral", func() {
		w.offers(objectList{w.reselected(1)}, objectList{w.reselected(2)}).ready()
		pod := &corev1.Pod{ObjectMeta: w.meta("pod"), Spec: w.deployment().Spec.Template.Spec}
		w.makeFor(w.deployment(), pod)
		scratch := claim(w.id, "pod-scratch")
		scratch.OwnerReferences = w.referenceTo(pod)
		scratch.OwnerReferences[0].Controller = new(true)
		create(w.cluster, scratch)
		w.makeFor(w.deployment(), claim(w.id, "data"))
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 PersistentVolumeClaim ("+w.id+"/data)")
		patch(w.cluster, claim(w.id, "data"), `{"metadata":{"ownerReferences":null}}`)
		w.awaitApplied("2")
	})

	It("is blocked if a StatefulSet would delete claims as it is scaled down", func() {
		scaled := func(replicas int32) objectList {
			return objectList{with(w.statefulSet(), func(s *appsv1.StatefulSet) {
				s.Spec.Replicas, s.Spec.PersistentVolumeClaimRetentionPolicy = &replicas, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
			})}
		}
		w.offers(scaled(2), scaled(1), scaled(3)).ready()
		create(w.cluster, claim(w.id, "data-db-0"))
		create(w.cluster, claim(w.id, "data-db-1"))
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 PersistentVolumeClaim ("+w.id+"/data-db-1)")
		w.changeTo("3")
	})

	It("is blocked if no remaining workload may remove the finalizer of a resource", func() {
		app := objectList{w.noteCRD(), w.deployment()}
		w.offers(slices.Concat(app, w.rightTo("notes")), app, slices.Concat(app, w.rightTo("notes")[:2]), slices.Concat(app, w.rightTo("renamed"))).ready()
		create(w.cluster, w.note("plain"))
		create(w.cluster, w.note("pinned"))
		addFinalizer(w.cluster, w.note("pinned"))
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "1 Note (default/pinned)")
		w.expectRefusal("3", api.ReasonUserResourcesPresent, "1 Note (default/pinned)")
		w.changeTo("4")
		removeFinalizers(w.cluster, w.note("pinned"))
		w.changeTo("2")
	})

	It("is blocked by the resources of a CRD that loses its conversion webhook", func() {
		converted := with(w.noteCRD(), func(c *apiextensionsv1.CustomResourceDefinition) {
			c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: w.id, Name: "webhook"}},
			}}
		})
		service := &corev1.Service{ObjectMeta: w.meta("webhook"), Spec: corev1.ServiceSpec{Selector: w.deployment().Spec.Template.Labels, Ports: []corev1.ServicePort{{Port: 443}}}}
		w.offers(objectList{converted, service, w.deployment()}, objectList{w.deployment()}, objectList{converted, w.deployment()}, objectList{converted, service}).ready()
		create(w.cluster, w.note("mine"))
		for _, version := range []string{"2", "3", "4"} {
			w.expectRefusal(version, api.ReasonUserResourcesPresent, "conversion webhook", "1 Note (default/mine)")
		}
		remove(w.cluster, w.note("mine"))
		w.awaitApplied("4")
	})

	It("is blocked if the pods move to a workload cluster, away from their claims", func() {
		w.provider.Workload = true
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			map[string]Target{"1": p.ControlPlane(w.id), "2": p.Workload(w.id)}[obj.Spec.Version].Add(w.statefulSet())
			return nil
		}
		create(w.ready().cluster, claim(w.id, "data-db-0"))
		w.expectRefusal("2", api.ReasonUserResourcesPresent, "without the data in", w.id+"/data-db-0")
		expectAll(absent, land.Workload.Client, w.workloadNamespace())
	})

	It("does not replace an object because an admission policy calls it immutable", func() {
		name := metav1.ObjectMeta{Name: w.id}
		policy := objectList{
			&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{
					NamespaceSelector: w.deadWebhook("").Webhooks[0].NamespaceSelector,
					ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{admissionv1.Update}, Rule: w.deadWebhook("").Webhooks[0].Rules[0].Rule,
					}}},
				},
				Validations: []admissionv1.Validation{{Expression: "false", Message: "settings are immutable here"}},
			}},
			&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: w.id, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}},
		}
		changed := with(w.configMap("settings"), func(c *corev1.ConfigMap) { c.Data["colour"] = "blue" })
		w.offers(objectList{w.configMap("settings")}, objectList{changed}).ready()
		for _, obj := range policy {
			create(w.cluster, obj)
			DeferCleanup(remove, w.cluster, obj)
		}
		Eventually(func() error { return w.cluster.Update(ctx, clone(changed), client.DryRunAll) }).Should(MatchError(ContainSubstring("immutable")))
		w.expectRefusal("2", api.ReasonChangeRefused, "settings are immutable here")
	})

	It("prunes once the workloads have rolled out, except for a workload that is in their way", func() {
		mounting := func(name string) *appsv1.Deployment {
			return with(w.deployment(), func(d *appsv1.Deployment) {
				d.Name = name
				d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
			})
		}
		w.offers(objectList{w.deployment(), mounting("old"), w.configMap("old")}, objectList{stalled(mounting("new"))}, objectList{with(mounting("new"), func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 1 })}).ready()
		w.setVersion("2")
		w.awaitReason(api.ReasonWaitingForResources, w.id+"/new")
		Eventually(presenceOf).WithArguments(w.cluster, mounting("old")).ShouldNot(Equal(present))
		w.reconcile()
		expectAll(present, w.cluster, w.deployment(), w.configMap("old"))
		w.changeTo("3")
		expectAll(absent, w.cluster, w.deployment(), w.configMap("old"))
	})
})

var _ = It("An upgrade is blocked if it would overwrite a key that someone else has added, but not by drift", Label("change", "loss"), func() {
	w := newWorld()
	next := with(w.configMap("settings"), func(c *corev1.ConfigMap) { c.Data["token"] = "changeme" })
	w.offers(objectList{w.configMap("settings")}, objectList{next}).ready()
	patch(w.as("tenant"), next, `{"data":{"token":"mine"}}`)
	w.expectRefusal("2", api.ReasonFieldsWouldBeLost, w.id+"/settings [data.token]")
	w.whileDown(func() { patch(w.as("tenant"), next, `{"data":{"token":null,"colour":"red"}}`) })
	w.awaitApplied("2")
})
