package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

var _ = Describe("A tenant's Secret", Label("author"), func() {
	const token = "Zk3/q9Xv+7LmN2pR"
	var w *world
	var use atomic.Pointer[func(secret string, t Target) error]
	theirs := func(value string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: w.meta("bucket"), StringData: map[string]string{"token": value, "unrelated": "x"}}
	}
	ours := func() *corev1.Secret { return &corev1.Secret{ObjectMeta: w.meta("bucket")} }
	installed := func() map[string][]byte { return read(w.cluster, ours()).Data }
	names := func(name string) { annotate(w.onboarding, w.service(), "secret", name) }
	requested := func() (resources []string) {
		list := &platform.AccessRequestList{}
		Expect(w.platform.List(ctx, list, client.InNamespace(w.id))).To(Succeed())
		for _, request := range list.Items {
			for _, rule := range request.Spec.Token.Permissions[0].Rules {
				resources = append(resources, rule.Resources...)
			}
		}
		return resources
	}
	BeforeEach(func() {
		w = newWorld()
		use.Store(nil)
		w.provider.TenantSecrets = true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			name, named := obj.Annotations["secret"]
			if !named {
				name = "bucket"
			}
			secret, err := p.TenantSecret(ctx, name, "token")
			if err != nil {
				return fmt.Errorf("the credentials: %w", err)
			}
			p.ControlPlane(w.id).Add(w.noteCRD(), w.configMap("settings"), secret)
			if f := use.Load(); f != nil {
				p.Warn("Odd", "odd: "+string(secret.Data["token"]))
				return (*f)(string(secret.Data["token"]), p.ControlPlane(w.id))
			}
			return nil
		}
	})

	It("is waited for, is copied as soon as it changes, and never blocks a deletion", Label("race"), func() {
		w.initialize()
		patch(w.platform, w.config(), `{"spec":{"pollInterval":"24h"}}`)
		elsewhere := with(theirs("theirs"), func(s *corev1.Secret) { s.Namespace = metav1.NamespaceDefault })
		create(w.onboarding, elsewhere)
		DeferCleanup(func() { remove(w.onboarding, elsewhere) })
		w.start().order()
		w.awaitReason(api.ReasonReferenceMissing, "The Secret bucket does not exist", w.id)
		Expect(requested()).To(And(ContainElement("secrets"), Not(ContainElement("configmaps"))))
		create(w.onboarding, ours())
		w.awaitReason(api.ReasonReferenceMissing, `has no key "token"`)

		for _, value := range []string{"first", "second"} {
			patch(w.onboarding, ours(), `{"stringData":{"token":%q,"unrelated":"x"}}`, value)
			awaitAll(present, w.cluster, ours())
			Eventually(installed).Should(Equal(map[string][]byte{"token": []byte(value)}))
		}
		w.awaitReason(api.ReasonReconcileSuccess)
		w.expectIdle()

		By("repairing the service after the Secret was deleted")
		remove(w.onboarding, ours())
		w.awaitReason(api.ReasonReferenceMissing)
		remove(w.cluster, ours())
		w.reconcile()
		Eventually(installed).Should(HaveKeyWithValue("token", []byte("second")))

		By("deleting without it, and without a record")
		create(w.cluster, w.note("mine"))
		w.whileDown(func() {
			remove(w.platform, w.record())
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		Expect(w.condition(api.ConditionReady).Message).NotTo(ContainSubstring("Secret"))
		Expect(installed()).To(HaveKeyWithValue("token", []byte("second")))
		w.unblock()
		expectAll(absent, w.cluster, ours())
	})

	It("never appears in status, Events or the log, whichever error quotes it", func() {
		logged := gbytes.NewBuffer()
		w.log = io.MultiWriter(logged, GinkgoWriter)
		w.provider.Status = func(_ context.Context, _ *widget, _ *settings, s *Status) error {
			s.Set("Storage", false, "Denied", "no access for "+token)
			return nil
		}
		create(w.onboarding, theirs(token))
		w.ready()
		for _, c := range []struct {
			quote        func(string, Target) error
			reason, part string
		}{
			{func(s string, _ Target) error { return fmt.Errorf("cannot parse %q", s[2:]) }, api.ReasonPlanFailed, `cannot parse "[hidden]"`},
			{func(s string, _ Target) error { panic("over " + s) }, api.ReasonPlanFailed, "over [hidden]"},
			{func(s string, t Target) error {
				t.Add(with(w.configMap("labelled"), func(c *corev1.ConfigMap) { c.Labels = map[string]string{"a": s} }))
				return nil
			}, api.ReasonChangeRefused, "ConfigMap"},
			{func(s string, t Target) error {
				t.Add(with(w.configMap("keyed"), func(c *corev1.ConfigMap) { c.Data[s] = "" }))
				return nil
			}, api.ReasonChangeRefused, "data[[hidden]]"},
		} {
			use.Store(&c.quote)
			w.reconcile()
			w.awaitReason(c.reason, c.part)
			Expect(json.Marshal(w.status())).NotTo(ContainSubstring(token[4:12]))
		}
		w.awaitEvent("Odd", "[hidden]")
		Expect(fmt.Sprint(w.events(), read(w.platform, w.record()).Data)).NotTo(ContainSubstring(token[4:12]))
		Expect(string(logged.Contents())).To(And(ContainSubstring("over [hidden]"), Not(ContainSubstring(token[4:12]))))

		By("quoting a value that the tenant has since deleted")
		remove(w.onboarding, ours())
		w.awaitReason(api.ReasonReferenceMissing)
		Expect(w.condition("Storage")).To(haveReason("Denied", "no access for [hidden]"))

		By("naming Secrets that a tenant must not use")
		account := with(theirs(token), func(s *corev1.Secret) {
			s.Name, s.Type, s.Annotations = "account", corev1.SecretTypeServiceAccountToken, map[string]string{corev1.ServiceAccountNameKey: "x"}
		})
		create(w.onboarding, account)
		names("account")
		w.awaitReason(api.ReasonInvalidSpec, "token of a ServiceAccount")
		names("../../default/secrets/bucket")
		w.awaitReason(api.ReasonInvalidSpec, "must give the name of a Secret")
	})

	It("is not accessible to a provider that reads only ConfigMaps", func() {
		w.provider.TenantSecrets, w.provider.TenantConfigMaps = false, true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			settings, err := p.TenantConfigMap(ctx, "settings")
			p.ControlPlane(w.id).Add(settings)
			if obj.Spec.Version == "2" {
				_, err = p.TenantSecret(ctx, "bucket")
			}
			return err
		}
		create(w.onboarding, w.configMap("settings"))
		w.ready()
		patch(w.onboarding, w.configMap("settings"), `{"binaryData":{"logo":"/w=="}}`)
		Eventually(read[*corev1.ConfigMap], "20s").WithArguments(w.cluster, w.configMap("settings")).
			Should(And(HaveField("Data", Equal(w.configMap("").Data)), HaveField("BinaryData", HaveKeyWithValue("logo", []byte{0xff}))))

		w.setVersion("2")
		w.awaitReason(api.ReasonPlanFailed, "needs Provider.TenantSecrets")
		Expect(requested()).NotTo(ContainElement("secrets"))
		Expect(w.net.seen(func(r request) bool { return r.to(land.Onboarding) && strings.Contains(r.path, "/secrets") })).To(BeEmpty())
	})
})
