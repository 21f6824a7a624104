package guard_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/landscape"
)

func TestGuard(t *testing.T) {
	if testing.Short() {
		t.Skip("needs an API server")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Guard")
}

var cluster landscape.Cluster

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(logr.Discard())
	l, err := landscape.Start(ctx, landscape.Options{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(l.Stop)
	cluster = l.ControlPlane
})

// meter counts the bytes that a guard receives, and its open responses.
type meter struct {
	next        http.RoundTripper
	bytes, open *atomic.Int64
}

func (m meter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.next.RoundTrip(req)
	if err == nil {
		m.open.Add(1)
		resp.Body = &meteredBody{ReadCloser: resp.Body, meter: m}
	}
	return resp, err
}

type meteredBody struct {
	io.ReadCloser
	meter
	closed atomic.Bool
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes.Add(int64(n))
	return n, err
}

func (b *meteredBody) Close() error {
	if !b.closed.Swap(true) {
		b.open.Add(-1)
	}
	return b.ReadCloser.Close()
}

var _ = Describe("A guard", func() {
	var (
		ctx            = context.Background()
		specs          int
		group          string
		scope          guard.Scope
		g              *guard.Guard
		received, open atomic.Int64
	)
	note := func(name string, labels map[string]string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Note"})
		obj.SetNamespace(metav1.NamespaceDefault)
		obj.SetName(name)
		obj.SetLabels(labels)
		return obj
	}
	createMany := func(n int, prefix string, labels map[string]string) {
		var creators errgroup.Group
		creators.SetLimit(32)
		for i := range n {
			creators.Go(func() error { return cluster.Client.Create(ctx, note(fmt.Sprintf("%s%05d", prefix, i), labels)) })
		}
		Expect(creators.Wait()).To(Succeed())
	}

	BeforeEach(func() {
		specs++
		group = fmt.Sprintf("g%d.example.com", specs)
		scope = guard.Scope{CRDs: []string{"notes." + group}}
		Expect(cluster.Client.Create(ctx, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: scope.CRDs[0]},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: group, Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Note", Plural: "notes"},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
				}},
			},
		})).To(Succeed())
		Eventually(func() error { return cluster.Client.Create(ctx, note("probe", nil), client.DryRunAll) }).Should(Succeed())

		cfg := rest.CopyConfig(cluster.Config)
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{next, &received, &open} })
		var err error
		g, err = guard.New(cfg)
		Expect(err).NotTo(HaveOccurred())
	})

	It("is clear for kinds with no objects, and for kinds that do not exist", func() {
		scope.CRDs = append(scope.CRDs, "nothings."+group)
		scope.Kinds = []guard.Match{{Group: "absent.example.com"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "statefulsets"}}
		Expect(g.Check(ctx, scope).Verdict()).To(Equal(guard.Clear))
		Expect(g.Unmatched(ctx, scope)).To(ConsistOf(scope.Kinds[0], scope.Kinds[2]))
	})

	It("sees the built-in kinds of a group that also has a CRD, in a version that cannot be read", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: scope.CRDs[0]}, crd)).To(Succeed())
		crd.ObjectMeta = metav1.ObjectMeta{Name: "notes.scheduling.k8s.io", Annotations: map[string]string{"api-approved.kubernetes.io": "unapproved"}}
		crd.Spec.Group, crd.Spec.Versions[0].Name, crd.Status = "scheduling.k8s.io", "v9", apiextensionsv1.CustomResourceDefinitionStatus{}
		Expect(cluster.Client.Create(ctx, crd)).To(Succeed())
		// The API server lists such a version, but the built-in group handles all paths under it.
		scope = guard.Scope{Kinds: []guard.Match{{Group: "scheduling.k8s.io"}}}
		Eventually(func() string { return g.Check(ctx, scope).Message() }).Should(And(
			ContainSubstring("2 PriorityClass (system-cluster-critical, system-node-critical)"),
			ContainSubstring(`Cannot check API group "scheduling.k8s.io": version v9`)))
	})

	It("is unknown for a scope that makes no sense", func() {
		for _, broken := range []guard.Scope{
			{CRDs: []string{"notes"}},
			{Kinds: []guard.Match{{}}},
			{Kinds: []guard.Match{{CRDSelector: &metav1.LabelSelector{}}}},
			{CRDs: scope.CRDs, Exempt: []guard.Match{{Category: "managed"}}},
			{CRDs: scope.CRDs, Exempt: []guard.Match{{Name: "default/mine"}}},
			{CRDs: scope.CRDs, Exempt: []guard.Match{{Selector: &metav1.LabelSelector{}}}},
			{Kinds: []guard.Match{{Kind: "Secret", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{`a"b`: "c"}}}}},
		} {
			Expect(g.Check(ctx, broken).Verdict()).To(Equal(guard.Unknown), "%v", broken)
		}
	})

	It("finds one user resource behind several pages of exempt ones", func() {
		made := map[string]string{"made-by": "service"}
		createMany(1100, "a", made)
		scope.Exempt = []guard.Match{{Selector: &metav1.LabelSelector{MatchLabels: made}}}
		Expect(g.Check(ctx, scope).Verdict()).To(Equal(guard.Clear))
		createMany(1, "z", nil)
		Expect(g.Check(ctx, scope).Message()).To(HaveSuffix("1 Note (default/z00000)"))
	})

	It("counts 10,000 blockers with long names exactly, from one small page", func() {
		createMany(10_000, strings.Repeat("n", 245), nil)
		received.Store(0)
		result := g.Check(ctx, scope)
		AddReportEntry("bytes received", received.Load())
		Expect(received.Load()).To(BeNumerically("<", 40_000))
		Expect(result.Blockers).To(ConsistOf(And(HaveField("Count", BeEquivalentTo(10_000)), HaveField("Examples", HaveLen(5)))))
		Expect(len(result.Message())).To(BeNumerically("<=", 1024))

		By("counting them page by page where the server cannot")
		scope.Own = []guard.Object{{Kind: schema.GroupKind{Group: group, Kind: "Note"}, UID: "none"}}
		Expect(g.Check(ctx, scope).Blockers).To(Equal(result.Blockers))
	})

	It("wakes for a deletion that came before the watch began, and leaves no watch open", func() {
		createMany(2, "n", nil)
		result := g.Check(ctx, scope)
		Expect(cluster.Client.Delete(ctx, note("n00000", nil))).To(Succeed())
		Expect(g.Wait(ctx, result)).To(Succeed())
		Eventually(open.Load).Should(BeZero())

		waiting, cancel := context.WithCancel(ctx)
		ended := make(chan error)
		result = g.Check(ctx, scope)
		go func() { ended <- g.Wait(waiting, result) }()
		Eventually(open.Load).Should(BeEquivalentTo(1))
		cancel()
		Eventually(ended).Should(Receive(MatchError(context.Canceled)))
		Eventually(open.Load).Should(BeZero())
	})

	It("agrees with its fence on names, and on the CRDs that a category or a label selects", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: scope.CRDs[0]}}
		tag := strings.Split(group, ".")[0]
		labelled := &metav1.LabelSelector{MatchLabels: map[string]string{"package": tag}}
		DeferCleanup(func() { Expect(g.LiftFence(ctx, group)).To(Succeed()) })
		createMany(1, "a", nil)
		createMany(1, "b", nil)
		// A create that the fence admits then fails with AlreadyExists.
		expect := func(scope guard.Scope, blocking ...string) {
			GinkgoHelper()
			Eventually(func() (bool, error) { return g.RaiseFence(ctx, group, scope) }).Should(BeTrue())
			result := g.Check(ctx, scope)
			Expect(result.Failures).To(BeEmpty())
			for _, name := range []string{"a00000", "b00000"} {
				err := cluster.Client.Create(ctx, note(name, nil), client.DryRunAll)
				Expect(apierrors.IsForbidden(err)).To(Equal(slices.Contains(blocking, name)), "%s: %v", name, err)
				Expect(strings.Contains(result.Message(), name)).To(Equal(slices.Contains(blocking, name)), name)
			}
		}
		both := guard.Scope{Kinds: []guard.Match{{Category: tag}, {CRDSelector: labelled}}}
		expect(both)
		Expect(g.Unmatched(ctx, both)).To(Equal(both.Kinds))

		edit := fmt.Appendf(nil, `{"metadata":{"labels":{"package":%[1]q}},"spec":{"names":{"categories":[%[1]q]}}}`, tag)
		Expect(cluster.Client.Patch(ctx, crd, client.RawPatch(types.MergePatchType, edit))).To(Succeed())
		Expect(g.FenceIntact(ctx, group, both)).To(BeFalse())
		Expect(g.Unmatched(ctx, both)).To(BeEmpty())
		expect(guard.Scope{Kinds: both.Kinds[:1], Exempt: []guard.Match{{Namespace: "default", Name: "a00000"}, {Namespace: "other", Name: "b00000"}}}, "b00000")
		expect(guard.Scope{Kinds: []guard.Match{{CRDSelector: labelled, Name: "a00000"}, {Group: "other.example.com", Category: tag}, {Group: group, Category: "other"}}}, "a00000")
	})

	It("has a fence that refuses exactly what would block", func() {
		random := rand.New(rand.NewPCG(3, 4))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		selector := func() *metav1.LabelSelector {
			requirement := metav1.LabelSelectorRequirement{Key: pick("a", "example.com/b"), Operator: metav1.LabelSelectorOperator(pick("In", "NotIn", "Exists", "DoesNotExist"))}
			if strings.HasSuffix(string(requirement.Operator), "In") {
				requirement.Values = []string{pick("1", "2"), ""}
			}
			return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
		}
		owner := `a "quoted' owner\ ` + group
		DeferCleanup(func() { Expect(g.LiftFence(ctx, owner)).To(Succeed()) })

		// A fence refuses only creates, so one existing object can be given any labels.
		existing := note("existing", nil)
		Expect(cluster.Client.Create(ctx, existing)).To(Succeed())
		outcomes := map[bool]int{}
		for range 6 {
			scope := guard.Scope{
				Kinds:  []guard.Match{{Group: group, Selector: selector()}, {Group: group, Kind: "Note", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "2"}}}},
				Exempt: []guard.Match{{Selector: selector()}, {Group: group, Kind: "Other"}},
			}
			Eventually(func() (bool, error) { return g.RaiseFence(ctx, owner, scope) }).Should(BeTrue())
			for _, labels := range []map[string]string{nil, {"a": "1"}, {"a": "2"}, {"a": ""}, {"example.com/b": "1"}, {"a": "1", "example.com/b": "2"}} {
				refusal := cluster.Client.Create(ctx, note("n", labels), client.DryRunAll)
				existing.SetLabels(labels)
				Expect(cluster.Client.Update(ctx, existing)).To(Succeed())
				blocks := g.Check(ctx, scope).Verdict() == guard.Blocked
				Expect(refusal != nil).To(Equal(blocks), "labels %v: %v", labels, refusal)
				outcomes[blocks]++
			}
		}
		Expect(outcomes).To(HaveLen(2), "the scopes must both refuse and admit")
		Expect(cluster.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "ordinary"}})).To(Succeed())
	})
})
