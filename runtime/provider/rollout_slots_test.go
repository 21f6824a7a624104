package provider

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
)

var _ = Describe("A slot of a rollout", Label("rollout"), func() {
	It("is not taken by tenants who have deleted their Secrets, nor by a broken canary that the change has no plan for", func() {
		f := newFleet(`{"rollout":{"soak":"0s","first":["*/c"]}}`, "1", "1", "1", "1")
		login := func(tenant *world) *corev1.Secret { return &corev1.Secret{ObjectMeta: f.meta(tenant.key.Name)} }
		for _, tenant := range f.tenants {
			create(f.onboarding, login(tenant))
		}
		readsLogin := func(image, failsFor string) planEdit {
			return func(ctx context.Context, obj *widget, d *appsv1.Deployment, p *Plan) error {
				if obj.Name == failsFor {
					return errors.New("bug")
				}
				d.Spec.Template.Spec.Containers[0].Image = image + obj.Spec.Version
				_, err := p.TenantSecret(ctx, obj.Name)
				return err
			}
		}
		f.release("first", readsLogin("example.com/notes:", ""))
		f.awaitRollout(api.RolloutComplete, "4 0 0 0")
		for _, tenant := range f.tenants[:2] {
			remove(f.onboarding, login(tenant))
			tenant.awaitReason(api.ReasonReferenceMissing)
		}
		annotate(f.cluster, f.deploymentOf("c"), landscape.StalledAnnotation, "true")
		f.tenants[2].setVersion("2")
		f.tenants[2].awaitReason(api.ReasonWaitingForResources)

		f.release("second", readsLogin("example.com/second:", "c"))
		f.awaitRollout(api.RolloutComplete, "1 0 1 0")
		Expect(f.names("second")).To(Equal("d"))
	})

	It("is kept by a service whose check fails after the change has reached it", func() {
		f := newFleet(`{"rollout":{"soak":"0s"}}`, "1", "1", "1")
		f.release("with a ConfigMap", func(_ context.Context, _ *widget, d *appsv1.Deployment, p *Plan) error {
			p.ControlPlane(d.Namespace).Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "dropped"}})
			return nil
		})
		f.awaitRollout(api.RolloutComplete, "3 0 0 0")
		f.configure(`{"rollout":{"deadline":"2s"}}`)
		f.release("broken", setImage("typo.invalid/notes"))
		f.awaitRollout(api.RolloutHalted, "0 1 0 2")

		victims := f.running("typo.invalid")
		heal := f.cutOff(victims[0])
		victims[0].reconcile()
		Eventually(f.reasons).Should(ContainElement(haveServices(api.RolloutStateFailed, api.ReasonCheckFailed, victims[0])))
		heal()
		victims[0].reconcile()
		Eventually(f.reasons).Should(ContainElement(haveServices(api.RolloutStateFailed, api.ReasonWaitingForResources, victims...)))
		Expect(f.running("typo.invalid")).To(Equal(victims))
	})

	It("is kept by a service that only seems broken, because the new build's Status fails for all", func() {
		f := newFleet(`{"rollout":{"soak":"0s","deadline":"2s"}}`, "1", "1", "1")
		f.whileDown(func() {
			f.build, f.provider.Status = "broken", func(context.Context, *widget, *settings, *Status) error { return errors.New("bug") }
			f.edit.Store(new(setImage("example.com/broken")))
		})
		f.awaitRollout(api.RolloutHalted, "2 1 0 0")
		Expect(f.names("broken")).To(HaveLen(2))
	})
})
