package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

// platform is a landscape in which specs run providers' binaries, and use kubectl.
type platform struct {
	*landscape.Landscape
	home folder
}

// realCRDs is the folder with the platform's own CRDs, or empty.
func realCRDs() string {
	if shared := os.Getenv("SPR_SHARED"); shared != "" {
		return filepath.Join(shared, "platform", "crds")
	}
	return ""
}

func startPlatform(ctx context.Context) platform {
	log.SetLogger(logr.Discard())
	land, err := landscape.Start(ctx, landscape.Options{PlatformCRDs: realCRDs(), Log: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(land.Stop)
	p := platform{land, folder(GinkgoT().TempDir())}
	p.home.write("platform", string(land.Platform.Kubeconfig))
	p.home.write("onboarding", string(land.Onboarding.Kubeconfig))
	p.home.write("controlplane", string(land.ControlPlane.Kubeconfig))
	return p
}

func (p platform) kubectl(cluster string, args ...string) string {
	GinkgoHelper()
	return p.home.run(p.Kubectl, append([]string{"--kubeconfig", cluster, "--cache-dir", "cache"}, args...)...)
}

func (p platform) apply(cluster, manifest string) {
	GinkgoHelper()
	p.home.write("manifest.yaml", manifest)
	p.kubectl(cluster, "apply", "-f", "manifest.yaml")
}

// addTenant makes sure of a ControlPlane that has its cluster.
func (p platform) addTenant(ctx context.Context, tenant string) {
	GinkgoHelper()
	err := p.AddControlPlane(ctx, types.NamespacedName{Namespace: "default", Name: tenant})
	Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
	Eventually(p.kubectl).WithArguments("platform", "get", "clusterrequests", "-A", "--field-selector=metadata.name="+tenant, "-o", "name").ShouldNot(BeEmpty())
}

// deployed is a generated provider on a platform. Its name is also that of its kind.
type deployed struct {
	platform
	name    string
	project folder
	flags   []string
	process *gexec.Session
	// logs are those of its earlier processes.
	logs string
}

// build compiles a project, and changes nothing in the clusters.
func (p platform) build(name string, project folder, flags ...string) *deployed {
	d := &deployed{platform: p, name: name, project: project, flags: flags}
	project.run("make", "build")
	DeferCleanup(d.stop)
	return d
}

// register builds a project and runs its `init`.
func (p platform) register(ctx context.Context, name string, project folder, flags ...string) *deployed {
	d := p.build(name, project, flags...)
	Expect(client.IgnoreAlreadyExists(p.AddProvider(ctx, name))).To(Succeed())
	d.init()
	return d
}

// deploy registers a project, applies its ProviderConfig sample, and runs it.
func (p platform) deploy(ctx context.Context, name string, project folder, flags ...string) *deployed {
	d := p.register(ctx, name, project, flags...)
	p.apply("platform", project.read("config/samples/providerconfig.yaml"))
	d.restart()
	return d
}

func (d *deployed) init() {
	GinkgoHelper()
	output, err := d.command("init").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

// command has none of the credentials of whoever runs the tests.
func (d *deployed) command(args ...string) *exec.Cmd {
	cmd := d.project.command("bin/provider", slices.Concat(args, d.flags, []string{"--provider-name=" + d.name, "--verbosity=DEBUG"})...)
	cmd.Env = []string{"HOME=" + string(d.home), "KUBECONFIG=" + d.home.path("platform"), "POD_NAMESPACE=" + landscape.PodNamespace, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (d *deployed) stop() {
	if d.process != nil {
		d.logs += string(d.process.Kill().Wait("1m").Err.Contents())
		d.process = nil
	}
}

func (d *deployed) restart() {
	d.stop()
	var err error
	d.process, err = gexec.Start(d.command("run", "--health-probe-bind-address=0", "--fence-settle=0s"), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
}

// order creates a tenant with the sample service object.
func (d *deployed) order(ctx context.Context, tenant string) {
	GinkgoHelper()
	d.addTenant(ctx, tenant)
	d.apply("onboarding", strings.Replace(d.project.read("config/samples/service.yaml"), "name: dev", "name: "+tenant, 1))
}

func (d *deployed) setVersion(tenant, version string) {
	GinkgoHelper()
	d.kubectl("onboarding", "patch", d.name, tenant, "--type=merge", "-p", `{"spec":{"version":"`+version+`"}}`)
}

// await waits until `kubectl get` shows a line that matches.
func (d *deployed) await(tenant, pattern string) {
	GinkgoHelper()
	Eventually(func() string { return d.kubectl("onboarding", "get", d.name, tenant) }).WithTimeout(3 * time.Minute).Should(MatchRegexp(pattern))
}

// reconcile asks for two reconciles, and returns when the second begins. By then the first has finished.
func (d *deployed) reconcile(tenant string) {
	GinkgoHelper()
	for range 2 {
		d.kubectl("onboarding", "annotate", d.name, tenant, "openmcp.cloud/operation=reconcile")
		Eventually(func() string {
			return d.kubectl("onboarding", "get", d.name, tenant, "-o", `jsonpath={.metadata.annotations.openmcp\.cloud/operation}`)
		}).Should(BeEmpty())
	}
}
