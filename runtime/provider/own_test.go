package provider

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
)

// ref returns an owner reference to a live object.
func (w *world) ref(obj client.Object) metav1.OwnerReference {
	GinkgoHelper()
	live := clone(obj)
	Eventually(func() error { return w.cluster.Get(ctx, client.ObjectKeyFromObject(obj), live) }).Should(Succeed())
	kind, err := w.cluster.GroupVersionKindFor(obj)
	Expect(err).NotTo(HaveOccurred())
	return metav1.OwnerReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: live.GetName(), UID: live.GetUID()}
}

// createOwned creates obj with these owners, and returns a reference to it.
func (w *world) createOwned(obj client.Object, owners ...metav1.OwnerReference) metav1.OwnerReference {
	GinkgoHelper()
	obj.SetOwnerReferences(owners)
	create(w.cluster, obj)
	return w.ref(obj)
}

// startPod creates the ReplicaSet and the pod of the Deployment. Like the Deployment controller, it copies the
// annotations.
func (w *world) startPod() metav1.OwnerReference {
	GinkgoHelper()
	deployment := read(w.cluster, w.deployment())
	set := &appsv1.ReplicaSet{ObjectMeta: w.meta("controller-1"), Spec: appsv1.ReplicaSetSpec{Selector: deployment.Spec.Selector, Template: deployment.Spec.Template}}
	set.Annotations = deployment.Annotations
	return w.createOwned(&corev1.Pod{ObjectMeta: w.meta("controller-1-a"), Spec: deployment.Spec.Template.Spec}, w.createOwned(set, w.ref(deployment)))
}

// serviceNote returns a Note in the service's namespace. Its finalizer keeps it in place, as a slow garbage
// collector would.
func (w *world) serviceNote(name string) *unstructured.Unstructured {
	note := w.custom("Note", w.id, name)
	note.SetFinalizers([]string{"example.com/the-service"})
	return note
}

var _ = Describe("An object with owners", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("does not block if the owners lead up to the service, is allowed by the fence, and is deleted with its CRD", func() {
		w.plansAlso(w.boardCRD())
		pod := w.ready().startPod()
		w.createOwned(w.serviceNote("nested"), w.createOwned(w.serviceNote("state"), pod), w.ref(w.configMap("settings")))
		w.createOwned(w.custom("Board", "", "wall"), w.ref(w.webhook()))
		create(w.cluster, w.note("mine"))
		annotate(w.onboarding, w.service(), w.group.PreviewDeletion(), "true")
		Eventually(w.status).Should(HaveField("Blockers", ConsistOf(HaveField("Count", BeEquivalentTo(1)))))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "first: 1 Note (default/mine)")

		tried := make(chan error, 3)
		try := func(note client.Object, owners ...metav1.OwnerReference) {
			note.SetOwnerReferences(owners)
			tried <- w.cluster.Create(ctx, note)
		}
		theirs := w.createOwned(w.configMap("theirs"))
		w.net.inject(call(http.MethodDelete, "/deployments/"), before(func() {
			try(w.serviceNote("again"), pod)
			try(w.serviceNote("both"), pod, theirs)
			try(w.note("elsewhere"), pod)
		}))
		// The last check is made by a process that never saw the owners.
		addFinalizer(w.cluster, w.configMap("settings"))
		remove(w.cluster, w.note("mine"))
		w.awaitReason(api.ReasonRemovingResources, "ConfigMap")
		w.whileDown(func() {
			Expect(client.IgnoreNotFound(w.cluster.Delete(ctx, &corev1.Pod{ObjectMeta: w.meta(pod.Name)}))).To(Succeed())
			removeFinalizers(w.cluster, w.configMap("settings"))
		})
		w.awaitUninstalled()
		expectAll(absent, w.cluster, w.boardCRD())
		Expect(tried).To(Receive(Succeed()))
		Expect(tried).To(Receive(MatchError(ContainSubstring("is being removed"))))
		Expect(tried).To(Receive(MatchError(ContainSubstring("is being removed"))))
	})

	It("blocks if any owner leads somewhere other than the service", func() {
		kept, asked, shared := w.configMap("kept"), w.configMap("asked"), w.configMap("shared")
		w.provider.Exempt = []guard.Match{{Name: "exempt"}}
		w.planWith(func(_ *widget, t Target) error {
			t.Add(append(w.standardObjects(), asked, shared, w.boardCRD())...)
			t.Keep(kept)
			return nil
		})
		pod := w.ready().startPod()
		annotate(w.cluster, asked, "helm.sh/resource-policy", "keep")
		annotate(w.cluster, shared, "other.example.com/spr-owner", "v1/a/b")
		theirs, lookalike, copied := w.createOwned(w.configMap("theirs")), w.ref(w.deployment()), w.configMap("copied")
		lookalike.UID = "another"
		copied.Annotations = read(w.cluster, w.configMap("settings")).Annotations
		first := w.createOwned(w.configMap("first"))
		second := w.createOwned(w.configMap("second"), first)
		patch(w.cluster, w.configMap("first"), `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"second","uid":%q}]}}`, second.UID)

		cases := map[string][]metav1.OwnerReference{
			"the-tenants": {theirs}, "both": {pod, theirs}, "both-further-up": {w.createOwned(w.configMap("between"), pod, theirs)},
			"lookalike": {lookalike}, "copied-annotation": {w.createOwned(copied)}, "cycle": {second},
			"missing":      {{APIVersion: "v1", Kind: "Pod", Name: "gone", UID: "gone"}},
			"unknown-kind": {{APIVersion: "nothing.example.com/v1", Kind: "Thing", Name: "a/b", UID: pod.UID}},
			"kept":         {w.ref(kept)}, "asked-to-keep": {w.ref(asked)}, "shared": {w.ref(shared)},
			"namespace": {w.ref(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}})}, "crd": {w.ref(w.noteCRD())},
			"exempt-owner": {w.createOwned(w.custom("Note", w.id, "exempt"))},
		}
		var blocking []client.Object
		for name, owners := range cases {
			blocking = append(blocking, w.serviceNote(name))
			w.createOwned(w.serviceNote(name), owners...)
		}
		w.createOwned(w.serviceNote("user-resource"), w.ref(w.serviceNote("the-tenants")))
		elsewhere, clusterScoped := w.serviceNote("elsewhere"), w.custom("Board", "", "wall")
		elsewhere.SetNamespace(metav1.NamespaceDefault)
		w.createOwned(elsewhere, pod)
		w.createOwned(clusterScoped, pod)
		blocking = append(blocking, w.serviceNote("user-resource"), elsewhere)
		w.createOwned(w.serviceNote("own"), pod)
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, fmt.Sprintf("first: %d Note (", len(blocking)), "1 Board (wall)")
		w.expectIntact()

		By("blocking while an owner cannot be read")
		heal := w.net.inject(call(http.MethodGet, "/replicasets/"), answer(http.StatusInternalServerError))
		for _, obj := range append(blocking, clusterScoped) {
			remove(w.cluster, obj)
			_ = w.cluster.Patch(ctx, clone(obj), client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"finalizers":null}}`)))
		}
		w.reconcile()
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "Cannot check Note: reading an owner of the kind ReplicaSet: injected 500")
		w.expectIntact()
		heal()
		w.awaitUninstalled()
	})

	It("is counted exactly, with few requests, and stops blocking when the service becomes its owner", func() {
		const many = 60
		patch(w.ready().platform, w.config(), `{"spec":{"pollInterval":"24h"}}`)
		pod := w.startPod()
		concurrently(many, func(i int) {
			w.createOwned(w.custom("Note", w.id, fmt.Sprint("z", i)), w.createOwned(w.configMap(fmt.Sprint("z", i)), pod))
			create(w.cluster, w.custom("Note", w.id, fmt.Sprint("a", i)))
		})
		w.net.forget()
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, fmt.Sprintf("first: %d Note", many))
		w.stop()
		checks := len(w.net.seen(call(http.MethodGet, "/replicasets/")))
		Expect(len(w.net.seen(call(http.MethodGet, "/configmaps/z")))).To(BeNumerically("<=", 20*checks))

		for i := 1; i < many; i++ {
			remove(w.cluster, w.custom("Note", w.id, fmt.Sprint("a", i)))
		}
		w.start().awaitDeletionBlocked(api.ReasonUserResourcesPresent, "first: 1 Note")
		patch(w.cluster, w.custom("Note", w.id, "a0"), `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":%q,"uid":%q}]}}`, pod.Name, pod.UID)
		w.awaitUninstalled()
	})

	It("is finalized by the running service if the plan's own resource owns it", func() {
		ours := w.custom("Note", w.id, "ours")
		w.plansAlso(ours)
		w.createOwned(w.serviceNote("made"), w.ready().ref(ours))
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources, "finalize what its own resources have made: 1 Note")
		w.expectIntact()
		expectAll(absent, w.cluster, ours)
		removeFinalizers(w.cluster, w.serviceNote("made"))
		w.awaitUninstalled()
	})

	DescribeTable("does not use its finalizer to block the deletion of the pod that owns it", func(policy string) {
		pod := w.ready().startPod()
		pod.BlockOwnerDeletion = new(true)
		w.createOwned(w.serviceNote("state"), pod)
		// A garbage collector that knew the kind would delete the Note, and keep the Deployment until the Note was
		// finalized.
		addFinalizer(w.cluster, w.deployment())
		addFinalizer(w.cluster, &corev1.Pod{ObjectMeta: w.meta(pod.Name)})
		addFinalizer(w.cluster, &appsv1.ReplicaSet{ObjectMeta: w.meta("controller-1")})
		remove(w.cluster, w.serviceNote("state"))
		w.setPolicy(policy)
		w.deleteService()
		awaitGone(w.cluster, w.serviceNote("state"))
		expectAll(terminating, w.cluster, w.deployment())
	}, Entry(nil, "delete"), Entry(nil, "force"))

	It("does not block a change that drops its kind, although a tenant's object does", func() {
		w.plansAlso(w.boardCRD())
		w.createOwned(w.serviceNote("state"), w.ready().startPod())
		w.createOwned(w.serviceNote("mine"), w.createOwned(w.configMap("theirs")))
		w.plans(w.deployment(), w.boardCRD())
		w.setVersion("2")
		w.awaitReason(api.ReasonUserResourcesPresent, "first: 1 Note ("+w.id+"/mine)")
		removeFinalizers(w.cluster, w.serviceNote("mine"))
		remove(w.cluster, w.serviceNote("mine"))
		w.awaitReason(api.ReasonReconcileSuccess, "Version 2")
	})

	It("does not block a change that drops its fields, although a tenant's object does", func() {
		own, theirs := w.custom("Note", w.id, "state"), w.note("mine")
		own.Object["spec"], theirs.Object["spec"] = map[string]any{"old": "a"}, map[string]any{"old": "b"}
		w.createOwned(own, w.ready().startPod())
		create(w.cluster, theirs)
		narrow := w.noteCRD()
		narrow.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = apiextensionsv1.JSONSchemaProps{Type: "object"}
		w.plans(w.deployment(), narrow)
		w.setVersion("2")
		w.awaitReason(api.ReasonFieldsWouldBeLost, "first: 1 Note (default/mine")
		remove(w.cluster, theirs)
		w.awaitReason(api.ReasonReconcileSuccess, "Version 2")
	})
})

var _ = Describe("An author's match", func() {
	It("exempts one object by its namespace and name, even if it has a finalizer", func() {
		w := newWorld()
		w.provider.Exempt = []guard.Match{{Group: w.userGroup(), Kind: "Note", Namespace: w.id, Name: "default"}}
		create(w.ready().cluster, w.serviceNote("default"))
		theirs := []client.Object{w.note("default"), w.custom("Note", w.id, "other")}
		for _, note := range theirs {
			create(w.cluster, note)
		}
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "first: 2 Note (default/default, "+w.id+"/other)")
		for _, note := range theirs {
			remove(w.cluster, note)
		}
		w.awaitUninstalled()
	})

	It("guards the CRDs of a category, which the service installs in any group", func() {
		w := newWorld()
		w.provider.Guard = []guard.Match{{Category: w.id}}
		Expect(w.ready().condition(api.ConditionReady).Message).To(Equal("Version 1 is installed"))
		boards := w.boardCRD()
		boards.Spec.Names.Categories = []string{w.id}
		create(w.cluster, boards)
		create(w.cluster, w.custom("Board", "", "wall"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Board (wall)")
		w.net.forget()
		remove(w.cluster, w.custom("Board", "", "wall"))
		w.awaitUninstalled()
		Expect(w.net.seen(func(r request) bool {
			return r.method == http.MethodPatch && strings.Contains(r.path, "/validatingadmissionpolicies/")
		})).To(HaveLen(1))
	})
})
