//go:build linux

package pods

import (
	"fmt"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/landscape"
)

// config offers the chart with values that each break it in one way.
const config = `apiVersion: kiln.services.open-control-plane.io/v1alpha1
kind: ProviderConfig
metadata: {name: kiln}
spec:
  versions:
    - {version: good, chartVersion: 1.0.0}
    - {version: newer, chartVersion: 1.0.0, helmValues: {nodeSelector: {kubernetes.io/os: linux}}}
    - {version: no-image, chartVersion: 1.0.0, helmValues: {webhooks: false, image: "127.0.0.1:1/missing:1"}}
    - {version: no-node, chartVersion: 1.0.0, helmValues: {webhooks: false, nodeSelector: {example.com/missing: "true"}}}
    - {version: no-hook-image, chartVersion: 1.0.0, helmValues: {hook: {image: "127.0.0.1:1/missing:1"}}}
    - {version: failing-hook, chartVersion: 1.0.0, helmValues: {hook: {command: crack}}}
`

// publish pushes what `make image` builds with no Docker to a registry on loopback, for the node to pull.
func publish(project folder) (image string) {
	GinkgoHelper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(GinkgoWriter, "registry: ", 0))))
	DeferCleanup(server.Close)
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/kiln:dev")
	Expect(err).NotTo(HaveOccurred())
	Expect(project.run("env", "DOCKER_CONTEXT=", "DOCKER_HOST=unix://"+scratch.path("no-daemon"), "make", "image", "REGISTRY="+host)).To(ContainSubstring("No Docker daemon answers"))
	built, err := tarball.ImageFromPath(project.path("bin/image.tar"), &tag)
	Expect(err).NotTo(HaveOccurred())
	Expect(remote.Write(tag, built)).To(Succeed())
	return tag.String()
}

var _ = Describe("A provider that runs from its image", Ordered, ContinueOnFailure, func() {
	var platform, onboarding, tenant string

	BeforeAll(func(ctx SpecContext) {
		l, err := landscape.Start(ctx, landscape.Options{ControlPlaneKubeconfig: withNode.Kubeconfig, Log: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(l.Stop)
		Expect(l.AddProvider(ctx, "kiln")).To(Succeed())
		Expect(l.AddControlPlane(ctx, types.NamespacedName{Namespace: "default", Name: "dev"})).To(Succeed())
		platform, onboarding, tenant = scratch.path("platform"), scratch.path("onboarding"), withNode.Kubeconfig
		scratch.write("platform", string(l.Platform.Kubeconfig))
		scratch.write("onboarding", string(l.Onboarding.Kubeconfig))

		image := publish(scratch.in("local"))
		kubectl(platform, "create", "serviceaccount", "provider")
		kubectl(platform, "create", "clusterrolebinding", "provider", "--clusterrole=cluster-admin", "--serviceaccount=default:provider")
		kubectl(tenant, "create", "namespace", "platform")
		DeferCleanup(func() { kubectl(tenant, "delete", "namespace", "platform", "kiln-system", "--ignore-not-found") })
		kubectl(tenant, "create", "secret", "generic", "token", "--namespace=platform",
			"--from-literal=token="+strings.TrimSpace(kubectl(platform, "create", "token", "provider")), "--from-literal=ca.crt="+string(l.Platform.Config.CAData))

		server, err := url.Parse(l.Platform.Config.Host)
		Expect(err).NotTo(HaveOccurred())
		launch := func(values map[string]string) {
			values["PORT"], values["IMAGE"] = server.Port(), image
			apply(tenant, os.Expand(folder("testdata").read("provider.yaml"), func(name string) string { return values[name] }))
		}
		launch(map[string]string{"API": "batch/v1", "KIND": "Job", "COMMAND": "init", "RESTART": "Never"})
		kubectl(tenant, "wait", "job/provider-init", "--namespace=platform", "--for=condition=Complete", "--timeout=5m")
		apply(platform, config)
		launch(map[string]string{"API": "apps/v1", "KIND": "Deployment", "COMMAND": "run", "RESTART": "Always", "SELECTOR": "selector: {matchLabels: {command: run}}"})
	})

	order := func(version string) {
		GinkgoHelper()
		apply(onboarding, fmt.Sprintf("{apiVersion: kiln.services.open-control-plane.io/v1alpha1, kind: Kiln, metadata: {name: dev}, spec: {version: %s}}", version))
	}
	status := func() string {
		return kubectl(onboarding, "get", "kiln/dev", `--output=jsonpath={.status.appliedVersion} {.status.conditions[?(@.type=="Ready")]['reason', 'message']}`)
	}
	hookRuns := func() string {
		return kubectl(tenant, "get", "configmap/kiln-runs", "--namespace=kiln-system", "--output=jsonpath={.data.runs}")
	}
	// The namespace stays, and in it what the hooks' pods made, as under Helm.
	expectRemoval := func() {
		GinkgoHelper()
		kubectl(onboarding, "delete", "kiln/dev", "--ignore-not-found", "--timeout=5m")
		Eventually(func() []string { return traces(withNode) }).Should(HaveEach(BeElementOf("namespace/kiln-system", "secret/kiln-webhook")))
	}

	It("runs the hooks that make the webhook's certificate, in order and once for each change", func() {
		order("good")
		Eventually(status).Should(HavePrefix("good ReconcileSuccess"))
		Expect(hookRuns()).To(Equal("create patch "))
		Eventually(func() string {
			cmd := kubectlCommand(tenant, "create", "--dry-run=server", "--filename=-")
			cmd.Stdin = strings.NewReader(strings.Replace(pot, "Pot", "Glaze", 1))
			output, _ := cmd.CombinedOutput()
			return string(output)
		}).Should(ContainSubstring("a Glaze needs a colour"))

		kubectl(tenant, "delete", "pods", "--namespace=platform", "--selector=command=run")
		order("newer")
		Eventually(status).Should(HavePrefix("newer ReconcileSuccess"))
		Expect(hookRuns()).To(Equal("create patch create patch "))
	})

	It("is blocked by the user's resource alone, and is removed with what the service made for itself", func() {
		Eventually(func() string {
			return kubectl(tenant, "get", "readings,mutatingwebhookconfigurations", "--all-namespaces", "--output=name")
		}).
			Should(And(ContainSubstring("/current"), ContainSubstring("/kiln-registered")))
		apply(tenant, pot)
		kubectl(tenant, "wait", "pot/vase", "--for=jsonpath={.metadata.finalizers[0]}", "--timeout=5m")
		kubectl(onboarding, "delete", "kiln/dev", "--wait=false")
		Eventually(status).Should(HaveSuffix("Delete these from the ControlPlane first: 1 Pot (default/vase)"))
		Eventually(func() error { return kubectlCommand(tenant, "delete", "pot/vase").Run() }).Should(Succeed())
		expectRemoval()
	})

	DescribeTable("gives the pod's own reason, and can still be deleted", func(version, reason string) {
		order(version)
		Eventually(status).Should(MatchRegexp(reason))
		expectRemoval()
	},
		Entry("for an image that cannot be pulled", "no-image", "ErrImagePull|ImagePullBackOff"),
		Entry("for a pod that fits no node", "no-node", "Unschedulable.*node affinity/selector"),
		Entry("for a hook whose image cannot be pulled", "no-hook-image", "kiln-hooks-create-certificate.*(ErrImagePull|ImagePullBackOff)"),
	)

	It("gives the reason of a hook that fails, tries it again, and can still be deleted", func() {
		order("failing-hook")
		Eventually(status).Should(MatchRegexp("kiln-hooks-crack.*unknown command"))
		job := func() string {
			return kubectl(tenant, "get", "job/kiln-hooks-crack", "--namespace=kiln-system", "--ignore-not-found", "--output=jsonpath={.metadata.uid}")
		}
		Eventually(job).ShouldNot(BeElementOf("", job()))
		expectRemoval()
	})
})
