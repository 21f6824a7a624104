package provider

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/providerconfig"
)

var _ = Describe("A Secret that two providers hold", Label("fleet"), func() {
	It("triggers a reconcile when its content changes, but not when the other provider's hold changes", func() {
		w := newWorld()
		secret := &corev1.Secret{ObjectMeta: w.meta("pull"), StringData: map[string]string{"key": "old"}}
		w.provider.Holds = func(*settings) Holds { return Holds{Secrets: []string{secret.Name}} }
		w.provider.Plan = func(ctx context.Context, _ *widget, _ *settings, p *Plan) error {
			given, err := p.Secret(ctx, secret.Name)
			p.ControlPlane(w.id).Add(&corev1.Secret{ObjectMeta: w.meta("copy"), Data: given.Data})
			return err
		}
		create(w.platform, secret)
		patch(w.initialize().platform, w.config(), `{"spec":{"pollInterval":"24h"}}`)
		w.start().order()
		w.awaitReason(api.ReasonReconcileSuccess)
		reconciles := func() []string { return w.net.seen(readsService) }
		w.whileDown(w.net.forget) // The restart drops any reconcile that is still queued from the install.
		Eventually(reconciles).ShouldNot(BeEmpty())
		Eventually(func(g Gomega) {
			w.net.forget()
			g.Consistently(reconciles, "500ms").Should(BeEmpty())
		}).Should(Succeed())

		other := providerconfig.Holds{Client: w.platform, Group: "other.services.example.com"}
		for _, tenants := range [][]string{{"a/dev"}, {"a/dev", "b/dev"}, nil} {
			Expect(other.Set(ctx, read(w.platform, secret), tenants)).To(Succeed())
		}
		Consistently(reconciles, "1s").Should(BeEmpty())

		By("changing the content along with an annotation that only looks like a hold")
		patch(w.platform, secret, `{"metadata":{"annotations":{"example.com/dependents":"x"}},"stringData":{"key":"new"}}`)
		Eventually(func() []byte { return read(w.cluster, &corev1.Secret{ObjectMeta: w.meta("copy")}).Data["key"] }).Should(BeEquivalentTo("new"))
	})
})
