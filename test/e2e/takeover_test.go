package e2e

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/test/fixture"
)

// describeUpgraded has the specs for the chart project of a release, once it is upgraded.
// It goes into the container that has the platform.
func describeUpgraded(release fixture.Release, p *platform) {
	var old, upgraded *deployed
	BeforeAll(func(ctx SpecContext) {
		// Its `init` runs only in the specs that need it, so the others start under today's CRDs.
		old = p.build("depot", unpack(release, "chart"))
		project := unpack(release, "chart")
		project.run(spr, "upgrade")
		upgraded = p.register(ctx, "depot", project)
	})

	describeResuming(release, func() *deployed { return upgraded })

	const tenant = "live"
	configure := func(ctx context.Context) {
		p.apply("platform", old.project.read("config/samples/providerconfig.yaml"))
		DeferCleanup(removeObject, p.Platform.Client, find(p.capture(ctx).Platform, "ProviderConfig", "depot"))
		DeferCleanup(old.stop)
		DeferCleanup(upgraded.stop)
		p.kubectl("platform", "patch", depotConfig, "--type=merge", "-p", `{"spec":{"pollInterval":"1s"}}`)
	}

	if slices.Contains(format1Releases, release.Version()) {
		It("writes format 2, which that release's runtime refuses without changing anything", func(ctx SpecContext) {
			configure(ctx)
			upgraded.restart()
			upgraded.order(ctx, tenant)
			upgraded.await(tenant, "Ready +ReconcileSuccess")
			upgraded.reconcile(tenant)
			upgraded.stop()
			Expect(field(find(p.capture(ctx).Platform, "ConfigMap", "--record"), "data", "record.json")).To(ContainSubstring(`"format":2`))
			before := p.serviceVersions(ctx)

			By("going back to the release")
			old.init()
			old.restart()
			old.expectRefusal(tenant)
			Expect(p.serviceVersions(ctx)).To(Equal(before))

			By("deleting the service object under the release")
			p.kubectl("onboarding", "delete", "depot", tenant, "--wait=false")
			old.expectRefusal(tenant)
			Expect(p.serviceVersions(ctx)).To(Equal(before))

			By("finishing the deletion with today's runtime")
			old.stop()
			upgraded.init()
			upgraded.restart()
			upgraded.awaitGone(tenant)
			upgraded.expectLeftOver(ctx, []string{"ProviderConfig/depot"}, keptNamespace)
		})
	}

	It("takes over from its running binary, and changes nothing", func(ctx SpecContext) {
		configure(ctx)
		serve := func() {
			upgraded.stop()
			old.init()
			old.restart()
			old.order(ctx, tenant)
			old.await(tenant, "Ready +ReconcileSuccess")
		}

		By("with a tenant who is served")
		serve()
		upgraded.takeOver(ctx, old, tenant, "Ready +ReconcileSuccess")
		p.kubectl("onboarding", "delete", "depot", tenant, "--wait=false")
		upgraded.awaitGone(tenant)
		upgraded.expectLeftOver(ctx, []string{"ProviderConfig/depot"}, keptNamespace)

		By("with a deletion that is blocked")
		serve()
		old.block(tenant)
		upgraded.takeOver(ctx, old, tenant, blockedByApples)
		upgraded.unblock(tenant)
		upgraded.expectLeftOver(ctx, []string{"ProviderConfig/depot"}, keptNamespace)
	})
}

// format1Releases are the releases that know only format 1 of the record and of the stored objects.
var format1Releases = []string{"v0.1.0", "v0.2.0"}

// expectRefusal waits until the provider has reconciled the service object as it is now, and refused its record.
func (d *deployed) expectRefusal(tenant string) {
	GinkgoHelper()
	generation := d.kubectl("onboarding", "get", d.name, tenant, "-o", "jsonpath={.metadata.generation}")
	Eventually(d.kubectl).WithArguments("onboarding", "get", d.name, tenant, "-o", `jsonpath={.status.observedGeneration} {.status.conditions[?(@.type=="Ready")].message}`).
		WithTimeout(time.Minute).Should(MatchRegexp(`^` + generation + ` .*has format 2, from a later release`))
	d.reconcile(tenant)
}

// serviceVersions returns the resource versions of the record, the stored objects and the objects in the ControlPlane.
func (p platform) serviceVersions(ctx context.Context) map[string]string {
	GinkgoHelper()
	s := p.capture(ctx)
	return versions(slices.Concat(s.ControlPlane, slices.DeleteFunc(s.Platform, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() != "ConfigMap" && obj.GetKind() != "Secret"
	})))
}

// takeOver replaces the process of old, and asserts that the service stays as it is.
func (d *deployed) takeOver(ctx context.Context, old *deployed, tenant, status string) {
	old.reconcile(tenant)
	old.stop()
	before := d.capture(ctx)
	d.init()
	d.restart()
	d.reconcile(tenant)
	d.await(tenant, status)
	d.expectIdle(ctx)

	after := d.capture(ctx)
	Expect(after.password()).To(Equal(before.password()))
	was, is := find(before.ControlPlane, "Deployment", "server"), find(after.ControlPlane, "Deployment", "server")
	Expect(is.Object["spec"]).To(Equal(was.Object["spec"]))
	Expect(is.GetGeneration()).To(Equal(was.GetGeneration()))
	Expect(versions(after.ControlPlane)).To(Equal(versions(before.ControlPlane)))
	Expect(after.record().Entries).To(ConsistOf(before.record().Entries), "a new fingerprint has every object of every tenant applied again")
}

// expectIdle asserts that several polls change nothing on the onboarding and platform clusters.
func (d *deployed) expectIdle(ctx context.Context) {
	GinkgoHelper()
	current := func() map[string]string {
		s := d.capture(ctx)
		return versions(slices.Concat(s.Onboarding, s.Platform))
	}
	d.awaitReconciles(2) // The last write of the start may still be under way.
	first, last := current(), map[string]string{}
	// The config's status counts the services, and follows them some seconds later.
	Eventually(func(g Gomega) {
		before := current()
		d.awaitReconciles(3)
		last = current()
		g.Expect(last).To(Equal(before))
	}).WithTimeout(time.Minute).Should(Succeed())
	delete(first, "ProviderConfig/depot")
	delete(last, "ProviderConfig/depot")
	Expect(last).To(Equal(first))
}

// awaitReconciles counts reconciles by the API server's reads of the service object, and so causes none.
func (d *deployed) awaitReconciles(n int) {
	GinkgoHelper()
	counter := regexp.MustCompile(`(?m)^apiserver_request_total\{code="200".*resource="depots".*subresource="",verb="GET".* (\d+)$`)
	reads := func() int {
		match := counter.FindStringSubmatch(d.kubectl("onboarding", "get", "--raw", "/metrics"))
		Expect(match).To(HaveLen(2))
		count, _ := strconv.Atoi(match[1])
		return count
	}
	Eventually(reads).WithTimeout(time.Minute).WithPolling(time.Second).Should(BeNumerically(">=", reads()+n))
}

func versions(objs objects) map[string]string {
	all := map[string]string{}
	for i, name := range names(objs) {
		all[name] = objs[i].GetResourceVersion()
	}
	return all
}
