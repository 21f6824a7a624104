package provider

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

func clone[T client.Object](obj T) T { return obj.DeepCopyObject().(T) }

// create retries, because it takes a moment until a new CRD is served and until a lifted fence stops refusing.
func create(c client.Client, obj client.Object) {
	GinkgoHelper()
	Eventually(func() error { return c.Create(ctx, clone(obj)) }).Should(Succeed())
}

func remove(c client.Client, obj client.Object) {
	GinkgoHelper()
	Expect(c.Delete(ctx, clone(obj))).To(Succeed())
}

func read[T client.Object](c client.Client, obj T) T {
	GinkgoHelper()
	live := newObject[T]()
	live.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	Expect(c.Get(ctx, client.ObjectKeyFromObject(obj), live)).To(Succeed())
	return live
}

func patch(c client.Client, obj client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Patch(ctx, clone(obj), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

func annotate(c client.Client, obj client.Object, key, value string) {
	GinkgoHelper()
	patch(c, obj, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// addFinalizer keeps obj terminating after it is deleted, until removeFinalizers is called.
func addFinalizer(c client.Client, obj client.Object) {
	GinkgoHelper()
	patch(c, obj, `{"metadata":{"finalizers":["example.com/pin"]}}`)
}

func removeFinalizers(c client.Client, obj client.Object) {
	GinkgoHelper()
	patch(c, obj, `{"metadata":{"finalizers":null}}`)
}

type presence string

const (
	absent      presence = "absent"
	present     presence = "present"
	terminating presence = "terminating"
)

func presenceOf(c client.Client, obj client.Object) presence {
	GinkgoHelper()
	live := clone(obj)
	err := c.Get(ctx, client.ObjectKeyFromObject(obj), live)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return absent
	}
	Expect(err).NotTo(HaveOccurred())
	if live.GetDeletionTimestamp() != nil {
		return terminating
	}
	return present
}

func expectAll(want presence, c client.Client, objs ...client.Object) {
	GinkgoHelper()
	for _, obj := range objs {
		Expect(presenceOf(c, obj)).To(Equal(want), "%T %s", obj, obj.GetName())
	}
}

func awaitAll(want presence, c client.Client, objs ...client.Object) {
	GinkgoHelper()
	for _, obj := range objs {
		Eventually(presenceOf).WithArguments(c, obj).Should(Equal(want), "%T %s", obj, obj.GetName())
	}
}

func awaitGone(c client.Client, objs ...client.Object) { GinkgoHelper(); awaitAll(absent, c, objs...) }

func (w *world) status() api.ServiceStatus {
	GinkgoHelper()
	return read(w.onboarding, w.service()).Status.ServiceStatus
}

// condition returns the zero value unless the condition is about the current spec.
func (w *world) condition(conditionType string) metav1.Condition {
	GinkgoHelper()
	obj := read(w.onboarding, w.service())
	if c := meta.FindStatusCondition(obj.Status.Conditions, conditionType); c != nil && c.ObservedGeneration == obj.Generation {
		return *c
	}
	return metav1.Condition{}
}

func haveReason(reason string, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Reason", reason)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return And(matchers...)
}

func (w *world) awaitReason(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(w.condition).WithArguments(api.ConditionReady).Should(haveReason(reason, parts...))
}

func (w *world) awaitDeletionBlocked(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(w.condition).WithArguments(api.ConditionDeletionBlocked).
		Should(And(HaveField("Status", metav1.ConditionTrue), haveReason(reason, parts...)))
}

// events returns the Events about the service object as conditions, so that haveReason can match them.
func (w *world) events() []metav1.Condition {
	list := &eventsv1.EventList{}
	Expect(w.onboarding.List(ctx, list, client.InNamespace(w.key.Namespace))).To(Succeed())
	var events []metav1.Condition
	for _, event := range list.Items {
		events = append(events, metav1.Condition{Type: event.Type, Reason: event.Reason, Message: event.Note})
	}
	return events
}

func (w *world) awaitEvent(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(w.events).Should(ContainElement(haveReason(reason, parts...)))
}

func (w *world) fence() []client.Object {
	name := metav1.ObjectMeta{Name: w.fenceName()}
	return []client.Object{&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name}}
}

// expectIntact asserts that nothing of the service has been removed.
func (w *world) expectIntact() {
	GinkgoHelper()
	expectAll(present, w.cluster, w.standardObjects()...)
}

// awaitReleased waits until the service object has been deleted, along with its record, its access and its fence.
func (w *world) awaitReleased() {
	GinkgoHelper()
	awaitGone(w.onboarding, w.service())
	expectAll(absent, w.platform, w.record())
	awaitGone(w.platform, w.accessRequest())
	expectAll(absent, w.cluster, w.fence()...)
}

func (w *world) awaitUninstalled() {
	GinkgoHelper()
	w.awaitReleased()
	expectAll(absent, w.cluster, w.standardObjects()...)
}

// unblock deletes the Note "mine", after which the deletion must finish.
func (w *world) unblock() {
	GinkgoHelper()
	remove(w.cluster, w.note("mine"))
	w.awaitUninstalled()
}
