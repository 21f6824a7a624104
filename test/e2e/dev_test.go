package e2e

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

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
		Eventually(func() string { return kubectl("platform", "get", "providerconfig") }).WithTimeout(time.Minute).WithPolling(time.Second).
			Should(MatchRegexp(`SERVICES +READY +ROLLOUT +UPDATED +WITHDRAWN .*\nflux +Ready +True +1 +1 +Complete +1/1 +False `))

		By("showing the provider's log, and a compile error")
		Eventually(dev).Should(gbytes.Say(`\d default/dev: Reconciled\n`))
		identities := func() string {
			return kubectl("onboarding", "get", "flux", "-o", "jsonpath={..uid}") + kubectl("controlplane", "get", "deployments,gitrepositories", "-A", "-o", "jsonpath={..uid}")
		}
		before := identities()
		project.write("extra.go", "package main\n\nfunc init() { mistake() }\n")
		Eventually(dev).Should(gbytes.Say(`(?s)extra.go:3:15: undefined: mistake.*The last good build is running`))

		By("going back from a build that dies at its start")
		project.write("extra.go", "package main\n\nimport \"os\"\n\nfunc init() { if os.Args[1] == \"run\" { panic(\"too early\") } }\n")
		Eventually(dev).Should(gbytes.Say("(?s)panic: too early.*`run` ended \\(exit status 2\\).*The last good build is running"))

		By("taking a new field, a new manifest and a new config, with all objects in place")
		project.write("api/v1alpha1/types.go", strings.Replace(project.read("api/v1alpha1/types.go"), "type FluxSpec struct {", "type FluxSpec struct {\nColour string `json:\"colour,omitempty\"`", 1))
		project.write("manifests/2.8.5/more/extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}")
		project.write("config/samples/providerconfig.yaml", strings.Replace(project.read("config/samples/providerconfig.yaml"), "pollInterval: 1m", "pollInterval: 2m", 1))
		Expect(os.Remove(project.path("extra.go"))).To(Succeed())
		Eventually(dev).Should(gbytes.Say("(?s)The new build is running.*Applied config/samples/providerconfig.yaml"))
		kubectl("controlplane", "wait", "configmap/extra", "-n", "flux-system", "--for=create", "--timeout=3m")
		Expect(kubectl("onboarding", "patch", "flux/dev", "--type=merge", "-p", `{"spec":{"colour":"red"}}`, "-o", "jsonpath={.spec.colour}")).To(Equal("red"))
		Expect(kubectl("platform", "get", "providerconfig/flux", "-o", "jsonpath={.spec.pollInterval}")).To(Equal("2m"))
		Expect(identities()).To(Equal(before))

		By("deleting the service object, which stays and names the GitRepository")
		kubectl("onboarding", "delete", "flux/dev", "--wait=false")
		kubectl("onboarding", "wait", "flux/dev", "--for=condition=DeletionBlocked", "--timeout=3m")
		const message = `Delete these from the ControlPlane first: 1 GitRepository \(default/shop\)`
		Expect(kubectl("onboarding", "get", "flux")).To(MatchRegexp(`dev +2.8.5 +Terminating +UserResourcesPresent .*` + message))
		Eventually(func() string { return kubectl("onboarding", "describe", "flux/dev") }).Should(MatchRegexp(`Warning +UserResourcesPresent .*` + message))
		Expect(kubectl("controlplane", "get", "deployments", "-n", "flux-system")).To(ContainSubstring("source-controller"))

		By("deleting the GitRepository, after which everything is removed")
		kubectl("controlplane", "delete", "-f", "repository.yaml")
		kubectl("onboarding", "wait", "flux/dev", "--for=delete", "--timeout=3m")
		Expect(kubectl("controlplane", "get", "crds,deployments,services,networkpolicies,validatingadmissionpolicies", "-A", "-o", "name")).To(Equal("service/kubernetes\n"))
		Expect(kubectl("platform", "get", "accessrequests,configmaps", "-A")).NotTo(ContainSubstring("mcp--"))

		By("refusing a pollInterval that the provider could not read")
		output, err := project.command(binary, "--kubeconfig", ".dev/platform.kubeconfig", "--cache-dir", ".dev/cache",
			"patch", "providerconfig/flux", "--type=merge", "-p", `{"spec":{"pollInterval":"1d"}}`).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(output)).To(ContainSubstring("such as 30s or 5m"))

		By("refusing a pace or a window that makes no sense")
		for patch, message := range map[string]string{
			`platform providerconfig/flux {"spec":{"rollout":{"maxFailures":0}}}`:       "at least 1",
			`platform providerconfig/flux {"spec":{"rollout":{"maxConcurrent":"lot"}}}`: "such as 10%",
		} {
			args := strings.Fields(patch)
			Expect(project.fail(binary, "--kubeconfig", ".dev/"+args[0]+".kubeconfig", "--cache-dir", ".dev/cache", "patch", args[1], "--type=merge", "-p", args[2])).To(ContainSubstring(message))
		}
		project.write("brief.yaml", project.read("config/samples/service.yaml")+`  maintenanceWindow: {begin: "23:50", end: "00:10"}`)
		Expect(project.fail(binary, "--kubeconfig", ".dev/onboarding.kubeconfig", "--cache-dir", ".dev/cache", "apply", "-f", "brief.yaml")).To(ContainSubstring("at least 30 minutes"))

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
		Expect(folder(checkout).run("make", "demo")).To(MatchRegexp(`(?s)3 +1 +Halted +0/3.*Complete +3/3.*Terminating +UserResourcesPresent .*1 Note \(default/shopping\).*The service is gone`))
	})
})
