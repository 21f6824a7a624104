//go:build linux

package pods

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/spr/spr/test/pods/node"
)

// folder is a place to run commands in.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) in(name string) folder { return folder(f.path(name)) }

func (f folder) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = string(f)
	return cmd
}

// run returns the output of a command, which must succeed.
func (f folder) run(name string, args ...string) string {
	output, err := f.command(name, args...).CombinedOutput()
	ExpectWithOffset(1, err).NotTo(HaveOccurred(), "%s %v:\n%s", name, args, output)
	return string(output)
}

// fail returns the output of a command, which must fail.
func (f folder) fail(name string, args ...string) string {
	output, err := f.command(name, args...).CombinedOutput()
	ExpectWithOffset(1, err).To(HaveOccurred(), "%s %v:\n%s", name, args, output)
	return string(output)
}

func (f folder) read(name string) string {
	data, err := os.ReadFile(f.path(name))
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return string(data)
}

func (f folder) write(name, content string) {
	ExpectWithOffset(1, os.WriteFile(f.path(name), []byte(content), 0o600)).To(Succeed())
}

func kubectlCommand(kubeconfig string, args ...string) *exec.Cmd {
	return scratch.command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), append([]string{"--kubeconfig", kubeconfig, "--cache-dir", "tmp"}, args...)...)
}

func kubectl(kubeconfig string, args ...string) string {
	GinkgoHelper()
	output, err := kubectlCommand(kubeconfig, args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "kubectl %v:\n%s", args, output)
	return string(output)
}

// apply waits out a webhook that does not answer yet.
func apply(kubeconfig, manifests string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		cmd := kubectlCommand(kubeconfig, "apply", "--filename=-")
		cmd.Stdin = strings.NewReader(manifests)
		output, err := cmd.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	}).Should(Succeed())
}

const pot = "{apiVersion: kiln.example.com/v1, kind: Pot, metadata: {name: vase, namespace: default}}"

// contents names what a service or a landscape could leave in a cluster.
func contents(cluster *node.Cluster) []string {
	GinkgoHelper()
	kinds := "namespaces,crds,clusterroles,clusterrolebindings,serviceaccounts,secrets,services,pods,validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies"
	if !cluster.Workerless {
		kinds += ",deployments,jobs,tlsroutes"
	}
	return strings.Fields(kubectl(cluster.Kubeconfig, "get", "--all-namespaces", "--output=name", kinds))
}

// traces are those of the contents that come from the service or a landscape.
func traces(cluster *node.Cluster) (found []string) {
	GinkgoHelper()
	for _, name := range contents(cluster) {
		if strings.Contains(name, "kiln") || strings.Contains(name, "/access-") || strings.Contains(name, "/spr-") {
			found = append(found, name)
		}
	}
	return found
}
