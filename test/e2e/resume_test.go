package e2e

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/test/fixture"
)

const (
	recordedTenant  = "recorded"
	depotConfig     = "providerconfigs." + depotGroup + "/depot"
	blockedByApples = `Terminating +UserResourcesPresent .*1 Crate \(default/apples\)`
)

// stages are those of a record, in order. A release is recorded at each but the first.
var stages = []string{"", "BeforeTeardown", "OwnResources", "Fence", "Teardown", "Workloads", "Remainder", "AfterTeardown", "Done", "Left"}

// keptNamespace is all that a deletion leaves in the ControlPlane, since a tenant may have things in it.
var keptNamespace = []string{"Namespace/depot-system"}

// block deletes a service object of depot under a user's resource.
func (d *deployed) block(tenant string) {
	GinkgoHelper()
	d.apply("controlplane", `{"apiVersion":"depot.example.com/v1","kind":"Crate","metadata":{"name":"apples"}}`)
	d.kubectl("onboarding", "delete", "depot", tenant, "--wait=false")
	d.await(tenant, blockedByApples)
}

func (d *deployed) unblock(tenant string) {
	GinkgoHelper()
	d.kubectl("controlplane", "delete", "crate/apples")
	d.awaitGone(tenant)
}

func (d *deployed) awaitGone(tenant string) {
	GinkgoHelper()
	Eventually(d.kubectl).WithArguments("onboarding", "get", d.name, tenant, "--ignore-not-found", "--no-headers").WithTimeout(time.Minute).Should(BeEmpty())
}

// expectLeftOver waits until the holds are released, and asserts what else remains of depot.
func (d *deployed) expectLeftOver(ctx context.Context, onPlatform, inControlPlane []string) {
	GinkgoHelper()
	Eventually(func() objects { return d.capture(ctx).Platform }).WithTimeout(time.Minute).Should(HaveEach(And(
		HaveField("GetFinalizers()", BeEmpty()),
		HaveField("GetLabels()", Not(HaveKey(depotGroup+"/in-use"))),
		HaveField("GetAnnotations()", Not(HaveKey(depotGroup+"/dependents"))))))
	left := d.capture(ctx)
	Expect(names(left.Platform)).To(ConsistOf(onPlatform))
	Expect(names(left.ControlPlane)).To(ConsistOf(inControlPlane))
}

// watchStages returns a function that waits for a record to go, and tells the stages that it had.
func (p platform) watchStages(ctx context.Context, configMap metav1.Object) func() []string {
	GinkgoHelper()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + configMap.GetName(), ResourceVersion: "0", TimeoutSeconds: new(int64(180))}
	watcher, err := kubernetes.NewForConfigOrDie(p.Platform.Config).CoreV1().ConfigMaps(configMap.GetNamespace()).Watch(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watcher.Stop)
	return func() (seen []string) {
		for event := range watcher.ResultChan() {
			seen = append(seen, parseRecord(event.Object.(*corev1.ConfigMap).Data["record.json"]).Stage)
			if event.Type == watch.Deleted {
				return seen
			}
		}
		Fail("the record was not deleted")
		return nil
	}
}

// describeResuming has the specs in which today's provider finds the clusters as a release left them.
func describeResuming(release fixture.Release, upgraded func() *deployed) {
	operators := []string{"ProviderConfig/depot", "Secret/depot-pull"}
	restore := func(ctx context.Context, moment string) (*deployed, state) {
		GinkgoHelper()
		var stored state
		Expect(yaml.UnmarshalStrict([]byte(folder("").read(release.State(moment))), &stored)).To(Succeed())
		d := upgraded()
		d.addTenant(ctx, recordedTenant)
		d.restore(ctx, stored)
		DeferCleanup(d.stop)
		return d, stored
	}

	It("serves from the objects that it stored", func(ctx SpecContext) {
		d, stored := restore(ctx, "Running")
		d.kubectl("controlplane", "delete", "secret/login", "-n", "depot-system")
		d.restart()
		Eventually(func() []string { return names(d.capture(ctx).ControlPlane) }).WithTimeout(time.Minute).Should(ConsistOf(names(stored.ControlPlane)))
		d.pass(recordedTenant)
		d.await(recordedTenant, "Ready +ReconcileSuccess")
		now := d.capture(ctx)
		Expect(now.password()).To(Equal(stored.password()))
		Expect(find(now.ControlPlane, "Deployment", "server").Object["spec"]).To(Equal(find(stored.ControlPlane, "Deployment", "server").Object["spec"]))
		for _, held := range []string{depotConfig, "secret/depot-pull"} {
			Expect(d.home.fail(d.Kubectl, "--kubeconfig=platform", "--cache-dir=cache", "delete", held, "-n", landscape.PodNamespace, "--dry-run=server")).
				To(ContainSubstring("in use by default/" + recordedTenant))
		}
	})

	It("keeps its blocked deletion blocked, and then finishes it", func(ctx SpecContext) {
		d, stored := restore(ctx, "Blocked")
		d.restart()
		d.pass(recordedTenant)
		d.await(recordedTenant, blockedByApples)
		Expect(names(d.capture(ctx).ControlPlane)).To(ConsistOf(names(stored.ControlPlane)))
		d.unblock(recordedTenant)
		d.expectLeftOver(ctx, operators, keptNamespace)
	})

	for _, stage := range release.Moments() {
		if stage == "Running" || stage == "Blocked" {
			continue
		}
		It("finishes its deletion from the stage "+stage, func(ctx SpecContext) {
			d, stored := restore(ctx, stage)
			Expect(stored.record().Stage).To(And(Equal(stage), BeElementOf(stages)))
			seen := d.watchStages(ctx, find(stored.Platform, "ConfigMap", "--record"))
			d.restart()
			d.awaitGone(recordedTenant)
			// A provider that cannot read a record rebuilds it, and would finish too.
			Expect(seen()).NotTo(ContainElement(BeElementOf(stages[:slices.Index(stages, stage)])), "the deletion went back")
			if stage == "Left" {
				d.expectLeftOver(ctx, slices.Concat(operators, names(objects{find(stored.Platform, "Secret", "--stored")})), names(stored.ControlPlane))
			} else {
				d.expectLeftOver(ctx, operators, keptNamespace)
			}
		})
	}
}
