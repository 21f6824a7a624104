package e2e

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// This file has the specs that resume an upgrade or a take-over. recordUpgrades shows how their states were made.

const (
	palletCRD         = "pallets.depot.example.com"
	blockedByWeight   = `FieldsWouldBeLost .*spec\.weight`
	waitingForConvert = `Job depot-system/convert .*pre-upgrade`
	waitingForWipe    = `HookPending .*Job depot-system/wipe`
)

func resumeStartedUpgrade(ctx context.Context, d *deployed, recorded state) {
	Expect(recorded.image()).To(Equal("depot:2"))
	d.releaseLegacySecret()
	d.restart()
	now := d.expectUpgraded(ctx, "3", recorded.pendingPassword())
	Expect(names(now.ControlPlane)).NotTo(ContainElement("Secret/legacy"))
	d.deleteService()
	d.expectServiceRemoved(ctx)
}

func resumePruning(ctx context.Context, d *deployed, recorded state) {
	d.restart()
	d.reconcile(recordedTenant)
	Expect(d.appliedVersion()).To(Equal("2.0.0"), "the upgrade has not finished while the dropped Secret is there")
	d.releaseLegacySecret()
	now := d.expectUpgraded(ctx, "3", recorded.password())
	Expect(now.podTemplate()).To(Equal(recorded.podTemplate()), "the pods would restart a second time")
	d.deleteService()
	d.expectServiceRemoved(ctx)
}

func resumeMigration(ctx context.Context, d *deployed, recorded state) {
	before := d.capture(ctx)
	Expect(storedVersions(find(before.ControlPlane, "CustomResourceDefinition", palletCRD))).To(Equal([]string{"v1alpha1", "v1"}))
	d.restart()
	now := d.expectUpgraded(ctx, "4", recorded.pendingPassword())
	Expect(storedVersions(find(now.ControlPlane, "CustomResourceDefinition", palletCRD))).To(Equal([]string{"v1"}))
	// The API server could not have listed a Pallet that is still stored in v1alpha1.
	was, is := find(before.ControlPlane, "Pallet", "bricks"), find(now.ControlPlane, "Pallet", "bricks")
	Expect(is.GetUID()).To(Equal(was.GetUID()))
	Expect(is.GetResourceVersion()).NotTo(Equal(was.GetResourceVersion()))
	Expect(is.Object["spec"]).To(Equal(was.Object["spec"]))
	Expect(is.GetManagedFields()).To(HaveEach(HaveField("APIVersion", "depot.example.com/v1")))
	d.deleteService()
	d.expectServiceRemoved(ctx)
}

func resumeBlockedUpgrade(ctx context.Context, d *deployed, recorded state) {
	d.kubectl("controlplane", "delete", "secret/login", "-n", "depot-system")
	d.restart()
	d.reconcile(recordedTenant)
	d.await(recordedTenant, blockedByWeight)
	Expect(d.appliedVersion()).To(Equal("4.0.0"))
	now := d.capture(ctx)
	Expect(now.password()).To(Equal(recorded.password()))
	Expect(now.podTemplate()).To(Equal(recorded.podTemplate()))
	Expect(find(now.ControlPlane, "Pallet", "bricks").Object["spec"]).To(HaveKey("weight"))

	d.removeWeight()
	d.expectUpgraded(ctx, "5", recorded.pendingPassword())
	d.deleteService()
	d.expectServiceRemoved(ctx)
}

func resumeUpgradeHook(ctx context.Context, d *deployed, recorded state) {
	jobs := d.jobs(ctx)
	Expect(jobs).To(And(HaveLen(2), HaveKey("backup"), HaveKey("convert")))
	d.restart()
	d.reconcile(recordedTenant)
	d.await(recordedTenant, waitingForConvert)
	Expect(d.jobs(ctx)).To(Equal(jobs))
	Expect(d.capture(ctx).podTemplate()).To(Equal(recorded.podTemplate()), "the pods changed before the hook had completed")

	d.completeJob("convert")
	d.expectUpgraded(ctx, "6", recorded.pendingPassword())
	Expect(d.jobs(ctx)).To(And(HaveLen(3), HaveKeyWithValue("backup", jobs["backup"]), HaveKeyWithValue("convert", jobs["convert"]), HaveKey("verify")))
	d.deleteService()
	d.await(recordedTenant, waitingForWipe)
	d.completeJob("wipe")
	d.expectServiceRemoved(ctx)
}

func resumeTakeOver(ctx context.Context, d *deployed, recorded state) {
	helmHistory := ContainElement(HavePrefix("Secret/sh.helm.release."))
	Expect(names(recorded.ControlPlane)).To(helmHistory)
	// A take-over that has begun is finished without the annotation, so only the record can make this succeed.
	d.kubectl("onboarding", "annotate", "depot", recordedTenant, depotGroup+"/take-over-")
	before := find(d.capture(ctx).ControlPlane, "Deployment", "server")
	d.restart()
	now := d.expectUpgraded(ctx, "1", recorded.password())
	Expect(names(now.ControlPlane)).NotTo(helmHistory)
	server := find(now.ControlPlane, "Deployment", "server")
	Expect(server.GetUID()).To(Equal(before.GetUID()))
	Expect(server.GetAnnotations()).To(And(HaveKey(depotGroup+"/spr-owner"), Not(HaveKey("meta.helm.sh/release-name"))))
	Expect(server.GetManagedFields()).NotTo(ContainElement(HaveField("Manager", "helm")))
	Expect(now.podTemplate()["metadata"]).To(Equal(recorded.podTemplate()["metadata"]))
	d.deleteService()
	d.expectServiceRemoved(ctx)
}

// expectUpgraded waits for a major version of depot, checks what every upgrade must end with, and returns the state.
func (d *deployed) expectUpgraded(ctx context.Context, major, password string) state {
	GinkgoHelper()
	d.awaitVersion(major + ".0.0")
	d.reconcile(recordedTenant)
	now := d.capture(ctx)
	Expect(now.image()).To(Equal("depot:" + major))
	Expect(now.password()).To(Equal(password), "the chart was rendered again")
	Expect(names(now.Platform)).NotTo(ContainElement(HaveSuffix("--pending")))
	return now
}

func (d *deployed) awaitVersion(version string) {
	GinkgoHelper()
	d.await(recordedTenant, "Ready +ReconcileSuccess .*Version "+version+" is installed")
}

func (d *deployed) appliedVersion() string {
	GinkgoHelper()
	return d.kubectl("onboarding", "get", "depot", recordedTenant, "-o", "jsonpath={.status.appliedVersion}")
}

// deleteService deletes the service object, after the Pallet that would block that.
func (d *deployed) deleteService() {
	GinkgoHelper()
	if d.kubectl("controlplane", "get", "crd", palletCRD, "--ignore-not-found") != "" {
		d.kubectl("controlplane", "delete", "--raw", palletPath)
	}
	d.kubectl("onboarding", "delete", "depot", recordedTenant, "--wait=false")
}

func (d *deployed) expectServiceRemoved(ctx context.Context) {
	GinkgoHelper()
	d.awaitGone(recordedTenant)
	d.expectLeftOver(ctx, operatorsObjects, keptNamespace)
}

// palletPath names the API version, because kubectl's cache may still prefer one that has been removed.
const palletPath = "/apis/depot.example.com/v1/namespaces/default/pallets/bricks"

func (p platform) removeWeight() {
	GinkgoHelper()
	p.kubectl("controlplane", "patch", "pallets.v1.depot.example.com/bricks", "--type=merge", "-p", `{"spec":{"weight":null}}`)
}

func (p platform) releaseLegacySecret() {
	GinkgoHelper()
	p.kubectl("controlplane", "patch", "secret/legacy", "-n", "depot-system", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
}

// completeJob does the work of the Job controller for a Job that the landscape leaves running.
func (p platform) completeJob(name string) {
	GinkgoHelper()
	p.kubectl("controlplane", "patch", "job", name, "-n", "depot-system", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
		`{"status":{"startTime":%q,"completionTime":%[1]q,"succeeded":1,"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`,
		time.Now().UTC().Format(time.RFC3339)))
}

// jobs returns the UIDs of depot's Jobs by name. A hook that runs again has a new one.
func (p platform) jobs(ctx context.Context) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, job := range depotObjects(ctx, p.ControlPlane, "batch/v1 Job") {
		uids[job.GetName()] = job.GetUID()
	}
	return uids
}

func (s state) podTemplate() map[string]any {
	GinkgoHelper()
	template, _, err := unstructured.NestedMap(find(s.ControlPlane, "Deployment", "server").Object, "spec", "template")
	Expect(err).NotTo(HaveOccurred())
	return template
}

func (s state) image() any {
	GinkgoHelper()
	containers, _, _ := unstructured.NestedSlice(s.podTemplate(), "spec", "containers")
	Expect(containers).To(HaveLen(1))
	return containers[0].(map[string]any)["image"]
}
