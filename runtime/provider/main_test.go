package provider

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/platform"
)

func TestAWrongCommandLineOrProviderIsRefusedBeforeAnyRequest(t *testing.T) {
	type testProvider = Provider[*widget, *settings]
	for _, c := range []struct {
		why, args, message string
		change             func(*testProvider, *Environment)
	}{
		{why: "no command", message: "a command is required"},
		{why: "a mistyped command", args: "rn --provider-name=a", message: `unknown command "rn"`},
		{why: "no name", args: "run", message: "--provider-name is required"},
		{why: "an unknown log level", args: "run --provider-name=a --verbosity=loud", message: "verbosity"},
		{why: "no workers", args: "run --provider-name=a --workers=0", message: "--workers"},
		{why: "an extra argument", args: "run --provider-name=a extra", message: `unexpected argument "extra"`},
		{"no namespace", "run --provider-name=a", "POD_NAMESPACE", func(_ *testProvider, env *Environment) { env.Namespace = "" }},
		{"an empty exemption", "run --provider-name=a", "would exempt everything", func(p *testProvider, _ *Environment) { p.Exempt = []guard.Match{{}} }},
		{"no plan", "run --provider-name=a", "Plan are required", func(p *testProvider, _ *Environment) { p.Plan = nil }},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, everything := NewWithT(t), func(request) bool { return true }
			var offline network
			offline.inject(everything, refuse)
			env := Environment{Namespace: "a", Platform: &rest.Config{Host: "https://127.0.0.1", WrapTransport: offline.wrap}}
			p := testProvider{AddToScheme: addToScheme("example.com"), CRDs: fstest.MapFS{}, Plan: func(context.Context, *widget, *settings, *Plan) error { return nil }}
			if c.change != nil {
				c.change(&p, &env)
			}
			g.Expect(p.Execute(t.Context(), env, strings.Fields(c.args)...)).To(MatchError(ContainSubstring(c.message)))
			g.Expect(offline.seen(everything)).To(BeEmpty())
		})
	}
}

var _ = Describe("The provider's command", func() {
	var w *world
	BeforeEach(func() { w = newSeparateWorld() })

	registration := func() *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(platform.ServiceProviderKind)
		obj.SetName(w.id)
		return read(w.platform, obj)
	}

	Describe("init", func() {
		It("installs the CRDs and the hold policy, registers the kind, and can run again", func() {
			widgets := crd(string(w.group), "Widget", "")
			annotate(w.initialize().onboarding, widgets, "theirs", "kept")
			Expect(w.execute(ctx, "init", "--environment=test", "--verbosity=debug")).To(Succeed())

			Expect(read(w.onboarding, widgets).Annotations).To(HaveKey("theirs"))
			expectAll(absent, w.platform, widgets)
			Expect(registration().Object["status"]).To(Equal(map[string]any{
				"observedGeneration": int64(1),
				"resources":          []any{map[string]any{"group": string(w.group), "version": "v1", "kind": "Widget"}},
			}))
			policy := read(w.platform, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "spr-in-use." + string(w.group)}})
			Expect(policy.OwnerReferences).To(ConsistOf(HaveField("UID", registration().GetUID())))
		})

		It("fails, and registers nothing, if anything goes wrong", func() {
			Expect(w.execute(ctx, "init")).To(MatchError(ContainSubstring("ServiceProvider")))
			Expect(land.AddProvider(ctx, w.id)).To(Succeed())

			heal := w.net.inject(func(r request) bool { return r.to(land.Onboarding) && r.writes() }, answer(http.StatusInternalServerError))
			Expect(w.execute(ctx, "init")).To(MatchError(ContainSubstring("injected 500")))
			heal()

			file := w.provider.CRDs.(fstest.MapFS)["platform.yaml"]
			file.Data = []byte(strings.Replace(string(file.Data), "cluster: platform", "cluster: moon", 1))
			Expect(w.execute(ctx, "init")).To(MatchError(ContainSubstring("needs the label openmcp.cloud/cluster")))
			Expect(registration().Object["status"]).NotTo(HaveKey("resources"))
		})
	})

	Describe("run", func() {
		It("fails if init has not run", func() {
			Expect(w.execute(ctx, "run")).To(MatchError(ContainSubstring("which `init` installs")))
		})

		DescribeTable("does not treat a denied or outdated request as granted", func(resource, status, message string) {
			w.net.inject(func(r request) bool { return r.method == http.MethodGet && strings.Contains(r.path, resource) },
				func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
					resp, err := send()
					if err == nil && resp.StatusCode == http.StatusOK {
						body, _ := io.ReadAll(resp.Body)
						_ = resp.Body.Close()
						resp.Body = io.NopCloser(strings.NewReader(strings.TrimSuffix(strings.TrimSpace(string(body)), "}") + `,"status":` + status + "}"))
					}
					return resp, err
				})
			Expect(w.execute(ctx, "run", "--access-timeout=3s")).To(MatchError(ContainSubstring(message)))
		},
			Entry("a denied cluster", "/clusterrequests/", `{"phase":"Denied"}`, "the platform denied it"),
			Entry("an outdated grant", "/accessrequests/", `{"phase":"Granted","observedGeneration":0}`, "gave up waiting for the platform to grant"))

		It("elects one leader on the platform cluster, and the other replica finishes its deletion", Label("race"), func() {
			w.flags = []string{"--leader-elect=true"}
			lease := &coordinationv1.Lease{ObjectMeta: w.meta("sp-" + w.id)}
			first := *read(w.blocked().platform, lease).Spec.HolderIdentity
			DeferCleanup(w.replica())
			w.stop()
			w.unblock()
			Expect(*read(w.platform, lease).Spec.HolderIdentity).NotTo(BeElementOf(first, ""))
		})

		It("serves probes, logs JSON, and has metrics that distinguish user resources that block from a failed check", func() {
			probes, metrics, output := freeAddress(), freeAddress(), gbytes.NewBuffer()
			w.flags = []string{"--health-probe-bind-address=" + probes, "--metrics-bind-address=" + metrics, "--metrics-secure=false", "--environment=test"}
			GinkgoWriter.TeeTo(output)
			DeferCleanup(GinkgoWriter.ClearTeeWriters)
			w.blocked()
			Expect(get(probes + "/healthz")).To(Equal("ok"))
			Expect(get(probes + "/readyz")).To(Equal("ok"))
			Eventually(output).Should(gbytes.Say(`\{"time":.*"provider":"` + w.id + `","environment":"test".*"reason":"UserResourcesPresent"`))

			series := func(reason string) string {
				return fmt.Sprintf(`spr_deletion_blocked_since_timestamp_seconds{provider=%q,reason=%q,service_name="dev",service_namespace=%[1]q}`, w.id, reason)
			}
			since := float64(w.condition(api.ConditionDeletionBlocked).LastTransitionTime.Unix())
			w.reconcile()
			Expect(get(metrics + "/metrics")).To(And(
				ContainSubstring("%s %v", series(api.ReasonUserResourcesPresent), since),
				ContainSubstring(`spr_deletion_blockers{provider=%q,service_name="dev",service_namespace=%[1]q} 1`, w.id)))

			heal := w.net.inject(listsNotes, refuse)
			w.reconcile()
			Expect(get(metrics + "/metrics")).To(And(
				ContainSubstring(series(api.ReasonCheckFailed)), Not(ContainSubstring(series(api.ReasonUserResourcesPresent))),
				ContainSubstring(`spr_user_resource_checks_total{provider=%q,verdict="unknown"}`, w.id)))
			heal()
			w.unblock()
			Eventually(get).WithArguments(metrics + "/metrics").ShouldNot(ContainSubstring(`service_namespace=%q`, w.id))
		})

		It("stops cleanly while it waits for access", func() {
			stopped, cancel := context.WithCancel(ctx)
			w.net.inject(func(r request) bool { return strings.Contains(r.path, "/clusterrequests") }, before(cancel))
			Expect(w.execute(stopped, "run")).To(Succeed())
		})
	})
})

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

func get(address string) (string, error) {
	resp, err := http.Get("http://" + address)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}
