//go:build linux

package pods

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/spr/spr/test/pods/node"
)

const podsRan = "The service's pods ran"

// writeLoginKubeconfig writes one that names its CA and a login program by relative
// paths, and has a broken context too.
func writeLoginKubeconfig(dir folder) {
	GinkgoHelper()
	Expect(os.MkdirAll(string(dir), 0o700)).To(Succeed())
	dir.write("ca.crt", string(withNode.Config.CAData))
	dir.write("login", fmt.Sprintf("#!/bin/sh\ncat <<'END'\n"+`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"clientCertificateData":%q,"clientKeyData":%q}}`+"\nEND\n",
		withNode.Config.CertData, withNode.Config.KeyData))
	Expect(os.Chmod(dir.path("login"), 0o700)).To(Succeed())
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"test": {Server: "https://localhost", CertificateAuthority: "ca.crt"}, "other": {Server: "https://localhost:1", CertificateAuthority: "gone.crt"}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"me": {Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "./login", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}},
		},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "me"}, "other": {Cluster: "other"}},
		CurrentContext: "test",
	}, dir.path("config"))).To(Succeed())
}

var _ = Describe("make test CONTROLPLANE=", Ordered, func() {
	const controlPlane = "CONTROLPLANE=../my $HOME's keys/config"
	var project folder
	var exemption string
	BeforeAll(func() {
		project = scratch.in("local")
		writeLoginKubeconfig(scratch.in("my $HOME's keys"))
	})

	It("refuses a cluster that has one of the service's CRDs, and changes nothing", func() {
		crd, _, _ := strings.Cut(project.read("charts/1.0.0/crds/crds.yaml"), "---")
		apply(withNode.Kubeconfig, crd)
		before := traces(withNode)
		Expect(project.fail("make", "test", controlPlane)).To(ContainSubstring("in the cluster already, and could be destroyed: CustomResourceDefinition glazes.kiln.example.com."))
		Expect(traces(withNode)).To(Equal(before))
		kubectl(withNode.Kubeconfig, "delete", "crd", "glazes.kiln.example.com")
	})

	It("names a default object that would block for good, and cleans up after that failure", func() {
		output := project.fail("make", "test", controlPlane)
		exemption = regexp.MustCompile(`guard\.Match\{.*\},`).FindString(output)
		Expect(exemption).To(Equal(`guard.Match{Group: "kiln.example.com", Kind: "Glaze", Namespace: "kiln-system", Name: "default"},`), output)
		Expect(output).To(And(Not(ContainSubstring(`Kind: "Reading"`)), MatchRegexp(`Skipped .* more.*: an earlier spec`)))
		Expect(traces(withNode)).To(BeEmpty(), output)
	})

	It("passes with the exemption that it gave, and leaves nothing", func() {
		project.write("main.go", strings.NewReplacer(
			"\tHooks: ", "\tExempt: []guard.Match{\n"+exemption+"\n},\n\tHooks: ",
			"\t\"embed\"\n", "\t\"embed\"\n\t\"github.com/spr/spr/runtime/guard\"\n").Replace(project.read("main.go")))
		output := project.run("make", "test", controlPlane)
		Expect(output).To(And(MatchRegexp(`SUCCESS! -- \d+ Passed \| 0 Failed \| 0 Pending \| 0 Skipped`), ContainSubstring(podsRan)))
		Expect(traces(withNode)).To(BeEmpty(), output)
	})
})

var _ = Describe("A provider with a workload cluster", func() {
	var project folder
	var clusters []string
	BeforeEach(func() {
		project, clusters = scratch.in("remote"), []string{"CONTROLPLANE=" + nodeless.Kubeconfig, "WORKLOAD=" + withNode.Kubeconfig}
	})

	It("passes make test, which says what it skipped", func() {
		output := project.run("make", append(clusters, "test")...)
		Expect(output).To(And(ContainSubstring(podsRan), ContainSubstring(`Skipped "orphans the service, and adopts it again": the provider has switched orphan off.`)))
		Expect(append(traces(withNode), traces(nodeless)...)).To(BeEmpty(), output)
	})

	// serve starts make dev, and returns once the service has taken on a Pot.
	serve := func() (dev *gexec.Session, ctrlC func()) {
		GinkgoHelper()
		cmd := project.command("make", append(clusters, "dev")...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		dev, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { dev.Terminate().Wait("5m") })
		Eventually(dev).Should(gbytes.Say("Landscape ready"))

		onboarding, tenant := project.path(".dev/onboarding.kubeconfig"), project.path(".dev/controlplane.kubeconfig")
		apply(onboarding, project.read("config/samples/service.yaml"))
		kubectl(onboarding, "wait", "kiln/dev", "--for=condition=Ready", "--timeout=5m")
		apply(tenant, pot)
		kubectl(tenant, "wait", "pot/vase", "--for=jsonpath={.metadata.finalizers[0]}=kiln.example.com/cool-down", "--timeout=5m")
		return dev, func() {
			Expect(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)).To(Succeed())
			Eventually(dev).Should(gexec.Exit())
		}
	}

	It("serves the ControlPlane with its relocated token under make dev, and is removed at Ctrl-C", func() {
		dev, ctrlC := serve()
		Expect(contents(nodeless)).NotTo(ContainElement(HavePrefix("pod/")))
		Expect(contents(withNode)).To(And(ContainElement(HavePrefix("pod/kiln-")), Not(ContainElement(HaveSuffix(".kiln.example.com")))))
		kubectl(nodeless.Kubeconfig, "delete", "pot/vase", "--timeout=5m")

		ctrlC()
		Expect(dev).To(gbytes.Say("These are left in the cluster: Namespace kiln-system\n"))
		kubectl(nodeless.Kubeconfig, "delete", "namespace", "kiln-system", "--wait=false")
		Eventually(func() []string { return append(traces(withNode), traces(nodeless)...) }).Should(BeEmpty())
	})

	It("stays at Ctrl-C under a user resource, with the provider's access taken back, and is then refused", func() {
		dev, ctrlC := serve()
		ctrlC()
		Expect(dev).To(gbytes.Say(`The service dev stays: .*1 Pot \(default/vase\)`))
		left := append(traces(withNode), traces(nodeless)...)
		Expect(left).NotTo(ContainElement(ContainSubstring("/access-")))
		Expect(project.fail("make", append(clusters, "dev")...)).To(ContainSubstring("in the cluster already"))
		Expect(append(traces(withNode), traces(nodeless)...)).To(Equal(left))

		By("still finalizing the resource")
		kubectl(nodeless.Kubeconfig, "delete", "pot/vase", "--timeout=5m")
		for _, cluster := range []*node.Cluster{withNode, nodeless} {
			kubectl(cluster.Kubeconfig, append([]string{"delete", "--ignore-not-found", "--wait=false"}, traces(cluster)...)...)
		}
		Eventually(func() []string { return append(traces(withNode), traces(nodeless)...) }).Should(BeEmpty())
	})
})
