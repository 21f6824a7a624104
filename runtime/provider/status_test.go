package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

func (w *world) endpoint() string { return read(w.onboarding, w.service()).Status.Endpoint }

// addCondition sets a condition as another controller would.
func (w *world) addCondition(conditionType, since string) {
	GinkgoHelper()
	add := fmt.Appendf(nil, `[{"op":"add","path":"/status/conditions/0","value":{"type":%q,"status":"True","reason":"Theirs","message":"m","lastTransitionTime":%q}}]`, conditionType, since)
	Expect(w.onboarding.Status().Patch(ctx, w.service(), client.RawPatch(types.JSONPatchType, add))).To(Succeed())
}

func writesStatus(r request) bool {
	return r.method == http.MethodPatch && strings.HasSuffix(r.path, "/widgets/dev/status")
}

func ofType(conditionType string) OmegaMatcher { return HaveField("Type", conditionType) }

var _ = Describe("Status", Label("author"), func() {
	var w *world
	var observed atomic.Pointer[func(*widget, *Status) error]
	observe := func(f func(*widget, *Status) error) { observed.Store(&f) }
	storage := func(obj *widget, s *Status) error {
		settings := w.configMap("settings")
		if err := s.ControlPlane.Get(ctx, client.ObjectKeyFromObject(settings), settings); err != nil {
			return err
		}
		obj.Status.Endpoint += settings.Annotations["endpoint"]
		obj.Status.Phase, obj.Spec.Version, obj.Labels = "Forged", "9", map[string]string{"mine": "too"}
		s.Require("Storage", obj.Status.Endpoint != "", "Checked", "the bucket is checked")
		s.Set("Tidy", false, "Messy", "")
		return nil
	}
	BeforeEach(func() {
		w = newWorld()
		observe(storage)
		w.provider.Status = func(_ context.Context, obj *widget, _ *settings, s *Status) error { return (*observed.Load())(obj, s) }
	})
	available := func() {
		GinkgoHelper()
		w.initialize().start().order()
		w.awaitReason(api.ReasonWaitingForService, "Storage: the bucket is checked")
		annotate(w.cluster, w.configMap("settings"), "endpoint", "s3://a")
		w.awaitReason(api.ReasonReconcileSuccess)
	}

	It("shows the author's fields and conditions in a single write, and delays Ready but never a deletion", func() {
		available()
		Expect(w.endpoint()).To(Equal("s3://a"))
		Expect(w.status().Phase).To(Equal(api.PhaseReady))
		raw := kube.Untyped(schema.GroupVersionKind{Group: string(w.group), Version: "v1", Kind: "Widget"})
		Expect(w.onboarding.Get(ctx, w.key, raw)).To(Succeed())
		Expect(raw.Object["status"]).To(HaveKeyWithValue("full", false), "a CRD may require it")
		Expect(w.condition("Storage").Status).To(Equal(metav1.ConditionTrue))
		Expect(w.condition("Tidy").Status).To(Equal(metav1.ConditionFalse))
		w.expectIdle()

		var taken atomic.Int64
		w.net.inject(writesStatus, func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			resp, err := send()
			if err == nil && resp.StatusCode == http.StatusOK {
				taken.Add(1)
			}
			return resp, err
		})
		annotate(w.cluster, w.configMap("settings"), "endpoint", "")
		annotate(w.onboarding, w.service(), api.OperationAnnotation, api.OperationReconcile)
		w.awaitReason(api.ReasonWaitingForService)
		w.reconcile()
		Expect(taken.Load()).To(BeEquivalentTo(1))
		Expect(w.endpoint()).To(BeEmpty())
		Expect(w.status().Phase).To(Equal(api.PhaseProgressing))

		By("continuing to run while a deletion is blocked")
		create(w.cluster, w.note("mine"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		Expect(w.condition("Storage")).To(haveReason("Checked"))
		w.unblock()
	})

	It("keeps the fields and sets the conditions to Unknown if it fails in any way", func() {
		available()
		for _, c := range []struct {
			fault        func(*widget, *Status) error
			reason, part string
		}{
			{func(*widget, *Status) error { return errors.New("no luck") }, api.ReasonStatusFailed, "no luck"},
			{func(*widget, *Status) error { return Wait("it is starting") }, api.ReasonWaitingForService, "it is starting"},
			{func(*widget, *Status) error { panic("oops") }, api.ReasonStatusFailed, "oops"},
			{func(_ *widget, s *Status) error { s.Set("Ready", true, "Mine", ""); return nil }, api.ReasonStatusFailed, "the runtime's"},
			{func(_ *widget, s *Status) error { s.Set("Storage", true, "two words", ""); return nil }, api.ReasonStatusFailed, "Storage.reason"},
			{func(o *widget, _ *Status) error { o.Status.Endpoint = strings.Repeat("x", 1<<17); return nil }, api.ReasonStatusFailed, "64 KiB"},
			{func(o *widget, _ *Status) error { o.Status.Endpoint = strings.Repeat("x", 101); return nil }, api.ReasonStatusFailed, "status.endpoint"},
		} {
			observe(c.fault)
			w.reconcile()
			w.awaitReason(c.reason, c.part)
			Expect(w.endpoint()).To(Equal("s3://a"))
			Expect(w.condition("Storage")).To(And(HaveField("Status", metav1.ConditionUnknown), haveReason(api.ReasonNotObserved, c.part)))
		}
		w.deleteService()
		w.awaitUninstalled()
	})

	It("removes what the author no longer sets, and keeps what other controllers set", func() {
		available()
		w.addCondition("Audited", "2026-01-01T00:00:00Z")
		w.addCondition("Odd", "9999-12-31T23:59:59-23:59")
		w.whileDown(func() { w.provider.Status = nil })
		theirs := []OmegaMatcher{ofType("Odd"), And(ofType("Audited"), haveReason("Theirs")), ofType(api.ConditionReady)}
		Eventually(w.status).Should(HaveField("Conditions", HaveExactElements(theirs)))
		w.reconcile()
		w.expectIdle()

		By("keeping a condition that is added during a reconcile")
		w.net.inject(writesStatus, before(func() { w.addCondition("Late", "2026-01-01T00:00:00Z") }))
		w.setVersion("2")
		w.awaitApplied("2")
		Expect(w.status().Conditions).To(HaveExactElements(append([]OmegaMatcher{ofType("Late")}, theirs...)))
	})
})

var _ = Describe("A plan that returns InvalidSpec or Wait", Label("author"), func() {
	It("is reported, knows the applied version, and does not stop repairs", func() {
		w := newWorld()
		var calls atomic.Int64
		var paused atomic.Bool
		w.provider.Plan = func(_ context.Context, obj *widget, _ *settings, p *Plan) error {
			calls.Add(1)
			p.ControlPlane(w.id).Add(w.noteCRD(), w.configMap("settings"), w.configMap("v"+obj.Spec.Version))
			switch {
			case obj.Spec.Version == "3" && p.AppliedVersion() < "2":
				return fmt.Errorf("checking: %w", InvalidSpec("go from "+p.AppliedVersion()+" to 2 first"))
			case obj.Spec.Version != p.AppliedVersion() && paused.Load():
				return Wait("upgrades are paused")
			}
			return nil
		}
		w.ready()
		Expect(w.onboarding.Status().Patch(ctx, w.service(), client.RawPatch(types.MergePatchType, []byte(`{"status":{"appliedVersion":"2"}}`)))).To(Succeed())
		remove(w.cluster, w.configMap("settings"))
		w.setVersion("3")
		w.awaitReason(api.ReasonInvalidSpec, "go from 1 to 2 first")
		awaitAll(present, w.cluster, w.configMap("settings"))
		Consistently(calls.Load, "1500ms").Should(BeNumerically("<=", calls.Load()+2))

		paused.Store(true)
		w.setVersion("2")
		w.awaitReason(api.ReasonPlanPending, "upgrades are paused")
		Eventually(w.events).Should(ContainElements(And(haveReason(api.ReasonPlanPending), ofType("Normal")), And(haveReason(api.ReasonInvalidSpec), ofType("Warning"))))
		expectAll(absent, w.cluster, w.configMap("v2"), w.configMap("v3"))

		paused.Store(false)
		w.awaitApplied("2")
		w.changeTo("3")
	})
})

var _ = Describe("The ID of a deletion attempt", Label("author"), func() {
	It("survives a restart, and changes when the deletion starts over", func() {
		w := newWorld()
		var attempt atomic.Value
		var done atomic.Bool
		w.provider.Hooks.BeforeTeardown = func(_ context.Context, _ *widget, _ *settings, c Clusters) error {
			if !done.Load() {
				attempt.Store(c.Attempt)
				return Wait("backup " + c.Attempt)
			}
			return nil
		}
		w.ready().deleteService()
		w.awaitDeletionBlocked(api.ReasonHookPending)
		first := attempt.Load()
		Expect(first).To(MatchRegexp(`^[0-9a-f]{12}$`))
		w.whileDown(func() { attempt.Store("") })
		Eventually(attempt.Load).Should(Equal(first))

		create(w.cluster, w.note("mine"))
		done.Store(true)
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		done.Store(false)
		remove(w.cluster, w.note("mine"))
		w.awaitDeletionBlocked(api.ReasonHookPending)
		second := attempt.Load()
		Expect(second).NotTo(Equal(first))

		By("losing the record")
		w.whileDown(func() { remove(w.platform, w.record()) })
		Eventually(attempt.Load).ShouldNot(BeElementOf(first, second))
		done.Store(true)
		w.awaitUninstalled()
	})
})
