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

// operatorsObjects are what the platform operator has made, and so what stays on the platform cluster.
var operatorsObjects = []string{"ProviderConfig/depot", "Secret/depot-pull"}

// resumeSpec starts today's provider on a recorded state that has been restored.
type resumeSpec struct {
	text string
	body func(ctx context.Context, d *deployed, recorded state)
}

// resumeSpecs has a spec for each recorded state that is not a stage of the deletion.
var resumeSpecs = map[string]resumeSpec{
	"Running":            {"serves from the objects that it stored", resumeRunning},
	"Blocked":            {"keeps its blocked deletion blocked, and then finishes it", resumeBlockedDeletion},
	"DeleteHookRunning":  {"waits for its pre-delete hook, and does not run it again", resumeDeleteHook},
	"UpgradeStarted":     {"finishes an upgrade that has applied nothing yet", resumeStartedUpgrade},
	"UpgradePruning":     {"finishes an upgrade that is pruning, and keeps the new password", resumePruning},
	"UpgradeBlocked":     {"keeps its blocked upgrade blocked, repairs meanwhile, and then finishes it", resumeBlockedUpgrade},
	"UpgradeHookRunning": {"waits for its pre-upgrade hook, and runs no hook twice", resumeUpgradeHook},
	"StorageMigration":   {"finishes a storage migration, and keeps the user resource", resumeMigration},
	"TakingOver":         {"finishes a take-over from Helm, and keeps the generated values", resumeTakeOver},
}

// describeResuming has the specs in which today's provider finds the clusters as a release left them.
func describeResuming(release fixture.Release, upgraded func() *deployed) {
	for _, name := range release.States() {
		spec, found := resumeSpecs[name]
		if !found {
			spec = resumeStage(name)
		}
		It(spec.text, func(ctx SpecContext) {
			var recorded state
			Expect(yaml.UnmarshalStrict([]byte(folder("").read(release.State(name))), &recorded)).To(Succeed())
			d := upgraded()
			d.addTenant(ctx, recordedTenant)
			d.restore(ctx, recorded)
			DeferCleanup(d.stop)
			spec.body(ctx, d, recorded)
		})
	}
}

func resumeRunning(ctx context.Context, d *deployed, recorded state) {
	d.kubectl("controlplane", "delete", "secret/login", "-n", "depot-system")
	d.restart()
	Eventually(func() []string { return names(d.capture(ctx).ControlPlane) }).WithTimeout(time.Minute).Should(ConsistOf(names(recorded.ControlPlane)))
	d.reconcile(recordedTenant)
	d.await(recordedTenant, "Ready +ReconcileSuccess")
	now := d.capture(ctx)
	Expect(now.password()).To(Equal(recorded.password()))
	Expect(find(now.ControlPlane, "Deployment", "server").Object["spec"]).To(Equal(find(recorded.ControlPlane, "Deployment", "server").Object["spec"]))
	for _, held := range []string{depotConfig, "secret/depot-pull"} {
		Expect(d.home.fail(d.Kubectl, "--kubeconfig=platform", "--cache-dir=cache", "delete", held, "-n", landscape.PodNamespace, "--dry-run=server")).
			To(ContainSubstring("in use by default/" + recordedTenant))
	}
}

func resumeBlockedDeletion(ctx context.Context, d *deployed, recorded state) {
	d.restart()
	d.reconcile(recordedTenant)
	d.await(recordedTenant, blockedByApples)
	Expect(names(d.capture(ctx).ControlPlane)).To(ConsistOf(names(recorded.ControlPlane)))
	d.unblock(recordedTenant)
	d.expectLeftOver(ctx, operatorsObjects, keptNamespace)
}

func resumeDeleteHook(ctx context.Context, d *deployed, recorded state) {
	jobs := d.jobs(ctx)
	d.restart()
	d.reconcile(recordedTenant)
	d.await(recordedTenant, waitingForWipe)
	Expect(d.jobs(ctx)).To(And(HaveKey("wipe"), Equal(jobs)))
	Expect(names(d.capture(ctx).ControlPlane)).To(ConsistOf(names(recorded.ControlPlane)))
	// A second run of the hook would never complete, and so would hold the deletion.
	d.completeJob("wipe")
	d.expectServiceRemoved(ctx)
}

func resumeStage(stage string) resumeSpec {
	return resumeSpec{"finishes its deletion from the stage " + stage, func(ctx context.Context, d *deployed, recorded state) {
		Expect(recorded.record().Stage).To(And(Equal(stage), BeElementOf(stages)))
		seen := d.watchStages(ctx, find(recorded.Platform, "ConfigMap", "--record"))
		d.restart()
		d.awaitGone(recordedTenant)
		// A provider that cannot read a record rebuilds it, and would finish too.
		Expect(seen()).NotTo(ContainElement(BeElementOf(stages[:slices.Index(stages, stage)])), "the deletion went back")
		if stage == "Left" {
			d.expectLeftOver(ctx, slices.Concat(operatorsObjects, names(objects{find(recorded.Platform, "Secret", "--stored")})), names(recorded.ControlPlane))
		} else {
			d.expectLeftOver(ctx, operatorsObjects, keptNamespace)
		}
	}}
}
