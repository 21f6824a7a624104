package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/crds"
)

func (s *suite) describeVersions() {
	if len(s.Versions) == 1 {
		return
	}
	It("goes up through its versions with a user resource in place, and back by one", func(ctx SpecContext) {
		if len(s.Versions) == 0 {
			Skip("Plan does not say which versions it offers; list them in Options.Versions")
		}
		tour := tour{suite: s}
		tour.install(ctx, s.Versions[0])
		for _, next := range append(slices.Clone(s.Versions[1:]), s.Versions[len(s.Versions)-2]) {
			tour.changeTo(ctx, next)
		}
		tour.uninstall(ctx)
	})
}

func atVersion(service *unstructured.Unstructured, version string) *unstructured.Unstructured {
	service = service.DeepCopy()
	_ = unstructured.SetNestedField(service.Object, version, "spec", "version") // The API server refuses a spec that is no object.
	return service
}

func withoutRetained(resources []api.Resource) []api.Resource {
	return slices.DeleteFunc(resources, func(r api.Resource) bool { return r.Phase == api.ResourceRetained })
}

// tour takes one service through its versions.
type tour struct {
	*suite
	at string
	// resource is nil if the version has no kind for one.
	resource *unstructured.Unstructured
}

func (t *tour) install(ctx context.Context, version string) {
	GinkgoHelper()
	By("installing " + version)
	t.create(ctx, t.landscape.Onboarding, atVersion(t.service, version))
	t.arrive(ctx, version)
}

// arrive waits for a version to be ready, and sees to it that there is a user resource.
func (t *tour) arrive(ctx context.Context, version string) {
	GinkgoHelper()
	t.at = version
	installed := withoutRetained(t.awaitReason(ctx, api.ReasonReconcileSuccess).Resources)
	if t.resource != nil {
		return
	}
	// The author's sample need not suit every version.
	t.resource = t.userResource.DeepCopy()
	if t.resource == nil || t.dryRun(ctx, t.resource) != nil {
		t.resource, _ = t.makeUserResource(ctx, installed)
	}
	if t.resource != nil {
		t.createUserResource(ctx, t.resource)
	}
}

func (t *tour) changeTo(ctx context.Context, version string) {
	GinkgoHelper()
	By("changing to " + version)
	step := fmt.Sprintf("From %s to %s", t.at, version)
	t.patchService(ctx, `{"spec":{"version":%q}}`, version)
	obstacle := t.awaitOutcome(ctx)
	if t.resource != nil {
		spec, _ := t.resource.Object["spec"].(map[string]any)
		live := t.liveResource(ctx)
		Expect(live.GetDeletionTimestamp()).To(BeNil())
		for field := range spec {
			Expect(live.Object["spec"]).To(HaveKey(field), "%s, the user resource lost a field", step)
		}
	}
	if strings.HasPrefix(obstacle, api.ReasonInvalidSpec) {
		AddReportEntry(step+", the plan refuses", obstacle, ReportEntryVisibilityAlways)
		t.uninstall(ctx)
		t.install(ctx, version)
		return
	}
	if obstacle != "" {
		AddReportEntry(step+", the change waits", obstacle, ReportEntryVisibilityAlways)
		t.deleteResource(ctx)
		t.awaitReconcile(ctx)
		obstacle = t.awaitOutcome(ctx)
	}
	if obstacle != "" {
		// A version that cannot be changed to must at least install.
		AddReportEntry(step+", it waits with no user resource too", obstacle, ReportEntryVisibilityAlways)
		t.uninstall(ctx)
		t.install(ctx, version)
		return
	}
	t.arrive(ctx, version)
}

const changeAdvice = "If tenants are not meant to make this change of version, have Plan refuse it with provider.InvalidSpec, based on p.AppliedVersion()."

// awaitOutcome returns what blocks the upgrade, or "" once it has finished.
func (t *tour) awaitOutcome(ctx context.Context) (obstacle string) {
	GinkgoHelper()
	failures := failureWatch{suite: t.suite, advice: changeAdvice}
	t.eventually(ctx, func(g Gomega) {
		status := t.status(ctx, g)
		ready, blocked := meta.FindStatusCondition(status.Conditions, api.ConditionReady), meta.FindStatusCondition(status.Conditions, api.ConditionUpgradeBlocked)
		g.Expect(ready).NotTo(BeNil())
		failures.stopIfLasting(ctx, ready)
		switch {
		case blocked != nil && blocked.Reason != api.ReasonCheckFailed:
			obstacle = blocked.Reason + ": " + blocked.Message
		case ready.Reason == api.ReasonInvalidSpec:
			obstacle = ready.Reason + ": " + ready.Message
		case !t.onPods() && slices.ContainsFunc(status.Resources, func(r api.Resource) bool { return strings.HasPrefix(r.Message, crds.AwaitsWebhook) }):
			obstacle = "No pod runs here to serve its webhook: " + ready.Message
		default:
			g.Expect(t.reasonOf(ready)).To(Equal(api.ReasonReconcileSuccess), "the service says: %s", ready.Message)
		}
	})
	return obstacle
}

// liveResource reads the user resource in its own version, or in another if that has gone.
func (t *tour) liveResource(ctx context.Context) *unstructured.Unstructured {
	GinkgoHelper()
	live := t.resource.DeepCopy()
	t.eventually(ctx, func(g Gomega) {
		c, err := client.New(t.landscape.ControlPlane.Config, client.Options{})
		g.Expect(err).NotTo(HaveOccurred())
		kind := t.resource.GroupVersionKind()
		mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			mapping, err = c.RESTMapper().RESTMapping(kind.GroupKind())
		}
		g.Expect(err).NotTo(HaveOccurred())
		live.SetGroupVersionKind(mapping.GroupVersionKind)
		g.Expect(c.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed(), "the user resource")
	})
	return live
}

func (t *tour) deleteResource(ctx context.Context) {
	GinkgoHelper()
	if t.resource != nil {
		t.deleteUserResource(ctx, t.liveResource(ctx))
		t.resource = nil
	}
}

func (t *tour) uninstall(ctx context.Context) {
	GinkgoHelper()
	t.deleteResource(ctx)
	t.deleteService(ctx)
	t.awaitServiceGone(ctx)
}
