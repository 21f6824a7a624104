package e2e

import (
	"net"
	"os/exec"
	"regexp"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

const gitRepository = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop
  namespace: default
spec:
  interval: 1m
  url: https://example.com/shop.git
`

func (f folder) startDev() *gexec.Session {
	GinkgoHelper()
	dev, err := gexec.Start(f.command("make", "dev"), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { dev.Terminate().Wait("2m") })
	Eventually(dev).Should(gbytes.Say("Landscape ready"))
	return dev
}

var _ = Describe("make dev", func() {
	It("runs a Flux provider that will not delete Flux under a GitRepository", func() {
		project := generate("flux", "--manifests", realService("flux-2.8.5.yaml"), "--service-version", "2.8.5")
		dev := project.startDev()

		binary := "kubectl"
		if _, err := exec.LookPath(binary); err != nil {
			binary = ".dev/kubectl"
		}
		kubectl := func(cluster string, args ...string) string {
			GinkgoHelper()
			return project.run(binary, append([]string{"--kubeconfig", ".dev/" + cluster + ".kubeconfig", "--cache-dir", ".dev/cache"}, args...)...)
		}

		By("ordering the service and using it")
		kubectl("onboarding", "apply", "-f", "config/samples/service.yaml")
		kubectl("onboarding", "wait", "flux/dev", "--for=condition=Ready", "--timeout=3m")
		project.write("repository.yaml", gitRepository)
		kubectl("controlplane", "apply", "-f", "repository.yaml")
		Expect(kubectl("platform", "get", "providerconfig")).To(MatchRegexp(`flux +Ready +True`))

		By("deleting the service object, which stays and names the GitRepository")
		kubectl("onboarding", "delete", "flux/dev", "--wait=false")
		kubectl("onboarding", "wait", "flux/dev", "--for=condition=DeletionBlocked", "--timeout=3m")
		const message = `Delete these from the ControlPlane first: 1 GitRepository \(default/shop\)`
		Expect(kubectl("onboarding", "get", "flux")).To(MatchRegexp(`dev +2.8.5 +Terminating +UserResourcesPresent .*` + message))
		Eventually(func() string { return kubectl("onboarding", "describe", "flux/dev") }).Should(MatchRegexp(`Warning +UserResourcesPresent .*` + message))
		Expect(kubectl("controlplane", "get", "deployments", "-n", "flux-system")).To(ContainSubstring("source-controller"))

		By("deleting the GitRepository, after which everything goes")
		kubectl("controlplane", "delete", "-f", "repository.yaml")
		kubectl("onboarding", "wait", "flux/dev", "--for=delete", "--timeout=3m")
		Expect(kubectl("controlplane", "get", "crds,deployments,services,networkpolicies,validatingadmissionpolicies", "-A", "-o", "name")).To(Equal("service/kubernetes\n"))
		Expect(kubectl("platform", "get", "accessrequests,configmaps", "-A")).NotTo(ContainSubstring("mcp--"))

		By("refusing a pollInterval that the provider could not read")
		output, err := project.command(binary, "--kubeconfig", ".dev/platform.kubeconfig", "--cache-dir", ".dev/cache",
			"patch", "providerconfig/flux", "--type=merge", "-p", `{"spec":{"pollInterval":"1d"}}`).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(output)).To(ContainSubstring("such as 30s or 5m"))

		By("stopping everything on SIGTERM")
		server := regexp.MustCompile(`server: https://(127\.0\.0\.1:\d+)`).FindStringSubmatch(project.read(".dev/platform.kubeconfig"))[1]
		Eventually(dev.Signal(syscall.SIGTERM)).Should(gexec.Exit())
		_, err = net.Dial("tcp", server)
		Expect(err).To(MatchError(syscall.ECONNREFUSED))

		By("keeping a kubeconfig of the user's that is in its own folder")
		project.write(".dev/controlplane.kubeconfig", "mine")
		Expect(project.fail("make", "dev", "CONTROLPLANE=.dev/controlplane.kubeconfig")).To(ContainSubstring("move your kubeconfig out of .dev"))
		Expect(project.read(".dev/controlplane.kubeconfig")).To(Equal("mine"))

		By("exiting non-zero when the provider cannot start")
		output, err = project.command("bin/provider", "run").CombinedOutput()
		Expect(err).To(MatchError("exit status 1"), "%s", output)
	})

	It("is what `make demo` shows, with the sample service", func() {
		Expect(folder(checkout).run("make", "demo")).To(MatchRegexp(`(?s)Terminating +UserResourcesPresent .*1 Note \(default/shopping\).*The service is gone`))
	})
})
