package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/test/fixture"
)

var recordFrom = flag.String("record", "", "path of a released spr, whose fixtures to write into test/releases")

// The recorder drives only binaries, so that all it stores was written by the release.
var _ = Describe("The recorder", Label("recorder"), func() {
	if *recordFrom == "" {
		return
	}
	It("writes the fixtures of a release", func(ctx SpecContext) {
		release := fixture.ReleaseOf(checkout, strings.Fields(folder("").run(*recordFrom, "version"))[1])
		Expect(string(release)).NotTo(BeADirectory(), "a release is recorded once")
		_, err := exec.LookPath("helm")
		Expect(err).NotTo(HaveOccurred(), "the recorder needs helm to install what the provider takes over")
		Expect(os.MkdirAll(string(release), 0o750)).To(Succeed())
		recordProjects(release)
		recordStates(ctx, release)
	})
})

func recordProjects(release fixture.Release) {
	all := folder(GinkgoT().TempDir())
	for _, kind := range projectKinds {
		project := makeProject(*recordFrom, kind, testdata("depot"))
		if kind == projectKinds[0] {
			all.run("cp", "-R", project.path(fixture.RuntimeDir), ".")
		}
		all.run("diff", "-r", project.path(fixture.RuntimeDir), fixture.RuntimeDir)
		Expect(os.RemoveAll(project.path(fixture.RuntimeDir))).To(Succeed())
		all.run("cp", "-R", string(project), kind)
	}
	Expect(release.Pack(string(all))).To(Succeed())
}

// recorder leads a release's provider through its states, and saves each of them once.
type recorder struct {
	*deployed
	release fixture.Release

	mu sync.Mutex
	// wanted has the conditions of the states that last only from one write of the record to the next.
	wanted map[string]func(state) bool
}

// saveWhen saves the state after the next write of the record at which the condition is true.
func (r *recorder) saveWhen(name string, condition func(state) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted[name] = condition
}

func (r *recorder) saveWanted(s state) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, condition := range r.wanted {
		if condition(s) {
			s.save(r.release.State(name))
			delete(r.wanted, name)
		}
	}
}

// saveNow saves a state in which the provider waits.
func (r *recorder) saveNow(ctx context.Context, name string) {
	GinkgoHelper()
	r.reconcile(recordedTenant)
	r.capture(ctx).save(r.release.State(name))
}

func recordStates(ctx context.Context, release fixture.Release) {
	p := startPlatform(ctx)
	r := &recorder{release: release, wanted: map[string]func(state) bool{}}
	for _, stage := range stages[1:] {
		r.saveWhen(stage, func(s state) bool { return s.record().Stage == stage })
	}
	p.afterRecordWrites(func() { r.saveWanted(p.capture(ctx)) })
	r.deployed = p.deploy(ctx, "depot", unpack(release, "chart"))
	p.kubectl("platform", "create", "secret", "generic", "depot-pull", "-n", landscape.PodNamespace,
		"--type=kubernetes.io/dockerconfigjson", `--from-literal=.dockerconfigjson={"auths":{}}`)
	p.kubectl("platform", "patch", depotConfig, "--type=merge", "-p", `{"spec":{"imagePullSecrets":[{"name":"depot-pull"}]}}`)

	r.recordDeletion(ctx)
	r.recordUpgrades(ctx)
	r.recordTakeOver()

	By("orphaning the service")
	p.kubectl("onboarding", "annotate", "depot", recordedTenant, depotGroup+"/deletion-policy=orphan")
	p.kubectl("onboarding", "delete", "depot", recordedTenant, "--timeout=3m")
	Expect(release.States()).To(ConsistOf(slices.AppendSeq(slices.Clone(stages[1:]), maps.Keys(resumeSpecs))))
}

func (r *recorder) recordDeletion(ctx context.Context) {
	By("installing and deleting the service")
	r.order(ctx, recordedTenant)
	r.await(recordedTenant, "Ready +ReconcileSuccess")
	r.saveNow(ctx, "Running")
	r.block(recordedTenant)
	r.saveNow(ctx, "Blocked")
	r.unblock(recordedTenant)
}

// depotVersions are all made from one chart. Each upgrade changes the image, and one thing more.
const depotVersions = `{"spec":{"versions":[
{"version":"1.0.0","chartVersion":"1.0.0","helmValues":{}},
{"version":"2.0.0","chartVersion":"1.0.0","helmValues":{"tag":"2","palletVersions":["v1alpha1","v1"],"legacy":true}},
{"version":"3.0.0","chartVersion":"1.0.0","helmValues":{"tag":"3","palletVersions":["v1alpha1","v1"]}},
{"version":"4.0.0","chartVersion":"1.0.0","helmValues":{"tag":"4","palletVersions":["v1"]}},
{"version":"5.0.0","chartVersion":"1.0.0","helmValues":{"tag":"5","palletVersions":["v1"],"palletWeight":false}},
{"version":"6.0.0","chartVersion":"1.0.0","helmValues":{"tag":"6","palletVersions":["v1"],"palletWeight":false,"hooks":true}}]}}`

func (r *recorder) recordUpgrades(ctx context.Context) {
	r.kubectl("platform", "patch", depotConfig, "--type=merge", "-p", depotVersions)
	r.apply("onboarding", depotObject(`{}`, "2.0.0"))
	r.awaitVersion("2.0.0")
	r.apply("controlplane", `{"apiVersion":"depot.example.com/v1alpha1","kind":"Pallet","metadata":{"name":"bricks"},"spec":{"load":"bricks","weight":900}}`)

	By("upgrading to a version that drops a Secret, which a finalizer holds")
	r.kubectl("controlplane", "patch", "secret/legacy", "-n", "depot-system", "-p", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	r.reconcile(recordedTenant)
	r.saveWhen("UpgradeStarted", func(s state) bool {
		return slices.ContainsFunc(s.record().Entries, func(e entry) bool { return e.Dropped })
	})
	r.setVersion(recordedTenant, "3.0.0")
	r.kubectl("controlplane", "wait", "secret/legacy", "-n", "depot-system", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=3m")
	r.saveNow(ctx, "UpgradePruning")
	r.releaseLegacySecret()
	r.awaitVersion("3.0.0")

	By("upgrading to a version that drops an API version")
	r.saveWhen("StorageMigration", func(s state) bool {
		return len(storedVersions(find(s.ControlPlane, "CustomResourceDefinition", palletCRD))) > 1
	})
	r.setVersion(recordedTenant, "4.0.0")
	r.awaitVersion("4.0.0")

	By("upgrading to a version that drops a field which is in use")
	r.setVersion(recordedTenant, "5.0.0")
	r.await(recordedTenant, blockedByWeight)
	r.saveNow(ctx, "UpgradeBlocked")
	r.removeWeight()
	r.awaitVersion("5.0.0")

	By("upgrading to a version with hooks")
	r.setVersion(recordedTenant, "6.0.0")
	r.await(recordedTenant, waitingForConvert)
	r.saveNow(ctx, "UpgradeHookRunning")
	r.completeJob("convert")
	r.awaitVersion("6.0.0")

	By("deleting that version")
	r.deleteService()
	r.await(recordedTenant, waitingForWipe)
	r.saveNow(ctx, "DeleteHookRunning")
	r.completeJob("wipe")
	r.awaitGone(recordedTenant)
}

func (r *recorder) recordTakeOver() {
	By("taking over a release of Helm")
	// The deleted service's fence refuses new Crates for a moment after it is gone.
	Eventually(func() error {
		output, err := r.home.command("env", "HOME="+string(r.home), "helm", "upgrade", "--install", "depot", r.project.path("charts/1.0.0"),
			"--kubeconfig=controlplane", "--namespace=depot-system").CombinedOutput()
		GinkgoWriter.Println(string(output))
		return err
	}).WithTimeout(time.Minute).WithPolling(time.Second).Should(Succeed())
	r.saveWhen("TakingOver", func(s state) bool {
		return slices.ContainsFunc(s.record().Entries, func(e entry) bool { return e.Foreign })
	})
	r.apply("onboarding", depotObject(`{"`+depotGroup+`/take-over":"true"}`, "1.0.0"))
	r.awaitVersion("1.0.0")
}

func depotObject(annotations, version string) string {
	return fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"Depot","metadata":{"name":%q,"annotations":%s},"spec":{"version":%q}}`,
		depotGroup, recordedTenant, annotations, version)
}

// afterRecordWrites puts a proxy before the platform cluster, which calls do before it
// answers a write of a record. The state is then the one that a crash would leave.
func (p platform) afterRecordWrites(do func()) {
	target, err := url.Parse(p.Platform.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(p.Platform.Config)
	Expect(err).NotTo(HaveOccurred())
	proxy.ModifyResponse = func(response *http.Response) error {
		defer GinkgoRecover()
		if request := response.Request; request.Method != http.MethodGet && request.Method != http.MethodDelete && strings.HasSuffix(request.URL.Path, "--record") {
			do()
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	DeferCleanup(server.Close)
	p.kubectl("platform", "config", "set-cluster", "proxy", "--server", server.URL)
	p.kubectl("platform", "config", "set-context", "--current", "--cluster=proxy")
}

// save writes the state without what API servers and the platform would add again.
func (s state) save(path string) {
	GinkgoHelper()
	// In the ControlPlane, the managed fields decide what an upgrade or a take-over removes.
	for _, obj := range slices.Concat(s.Onboarding, s.Platform) {
		obj.SetManagedFields(nil)
	}
	for _, obj := range slices.Concat(s.Onboarding, s.Platform, s.ControlPlane) {
		obj.SetResourceVersion("")
		stored := storedVersions(obj)
		if obj.GroupVersionKind().Group != depotGroup {
			delete(obj.Object, "status")
		}
		if len(stored) > 1 {
			Expect(unstructured.SetNestedStringSlice(obj.Object, stored, "status", "storedVersions")).To(Succeed())
		}
	}
	data, err := yaml.Marshal(s)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
}
