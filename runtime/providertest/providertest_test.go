package providertest_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/providertest"
)

const shop = "{apiVersion: shop.example.com/v1, kind: Shop, metadata: {name: dev}, spec: {version: '1', secret: key}}\n---\n"

func withSamples(t *testing.T, service string) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	g.Expect(os.MkdirAll("config/samples", 0o700)).To(Succeed())
	g.Expect(os.WriteFile("config/samples/service.yaml", []byte(service), 0o600)).To(Succeed())
	g.Expect(os.WriteFile("config/samples/providerconfig.yaml", []byte("{apiVersion: shop.example.com/v1, kind: ProviderConfig, metadata: {name: shop}}"), 0o600)).To(Succeed())
}

func TestASampleBringsItsSecret(t *testing.T) {
	g := NewWithT(t)
	withSamples(t, shop+"{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: abc, other: x}}")
	plan := providertest.Plan(t, definition, providertest.Samples(t, definition))
	g.Expect(providertest.Get[*corev1.Secret](plan, "key").Data).To(Equal(map[string][]byte{"token": []byte("abc")}))
	g.Expect(plan.Find("Secret", "key").Keep).To(BeTrue())
}

func TestASecretIsMissingAsItWouldBeInACluster(t *testing.T) {
	for beside, want := range map[string]string{
		"": "does not exist",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: key}, data: {token: abc}}":                      "does not exist",
		"{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: other}, stringData: {token: abc}}": "does not exist",
		"{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {Token: abc}}":                   `has no key "token"`,
	} {
		withSamples(t, shop+beside)
		if reason, message := providertest.Refusal(t, definition, providertest.Samples(t, definition)); reason != api.ReasonReferenceMissing || !strings.Contains(message, want) {
			t.Errorf("with %q: %s: %s", beside, reason, message)
		}
	}
}

// stopper ends the failing call, as *testing.T does.
type stopper struct{ printer }

func (stopper) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestAMistakeFailsTheTestWithItsCause(t *testing.T) {
	g, s := NewWithT(t), stopper{}
	withSamples(t, shop)
	in := providertest.Samples(t, definition)
	g.Expect(func() { providertest.Plan(s, definition, in) }).To(PanicWith(HavePrefix("ReferenceMissing: The Secret key does not exist")))
	g.Expect(func() { providertest.Plan(s, definition, providertest.Input[*Shop, *ProviderConfig]{}) }).To(PanicWith(ContainSubstring("needs a Service")))

	closed := definition
	closed.TenantSecrets = false
	g.Expect(func() { providertest.Plan(s, closed, in) }).To(PanicWith(ContainSubstring("needs Provider.TenantSecrets")))

	in.Service.Spec.Secret = ""
	g.Expect(func() { providertest.Refusal(s, definition, in) }).To(PanicWith(ContainSubstring("gave 2 objects")))

	withSamples(t, shop+strings.Replace(shop, "dev", "prod", 1))
	g.Expect(func() { providertest.Samples(s, definition) }).To(PanicWith(ContainSubstring("service.yaml must hold one object")))
}

func BenchmarkPlan(b *testing.B) {
	for b.Loop() {
		providertest.Plan(b, definition, providertest.Input[*Shop, *ProviderConfig]{Service: &Shop{}, Config: &ProviderConfig{}})
	}
}
