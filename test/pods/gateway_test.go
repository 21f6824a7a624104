//go:build linux

package pods

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/test/pods/node"
)

const gatewayAPI = "sigs.k8s.io/gateway-api@v1.5.1"

// addGateway does what the platform does on a workload cluster.
func addGateway() {
	GinkgoHelper()
	kubectl(withNode.Kubeconfig, "create", "--filename=gateway-api")
	apply(withNode.Kubeconfig, `
{apiVersion: v1, kind: Namespace, metadata: {name: openmcp-system}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: traefik}, spec: {controllerName: traefik.io/gateway-controller}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: default, namespace: openmcp-system, annotations: {dns.openmcp.cloud/base-domain: `+node.GatewayDomain+`}}
spec:
  gatewayClassName: traefik
  listeners: [{name: tls, protocol: TLS, port: 9443, tls: {mode: Passthrough}, allowedRoutes: {namespaces: {from: All}}}]
`)
	Expect(withNode.StartGateway()).To(Succeed())
}

// tryGlaze returns the ControlPlane's verdict on a Glaze.
func tryGlaze(ctx context.Context, colour string) error {
	return nodeless.Client.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kiln.example.com/v1", "kind": "Glaze", "metadata": map[string]any{"namespace": "default", "name": "trial"}, "spec": map[string]any{"colour": colour},
	}}, client.DryRunAll)
}

// readRack reads a Rack in the version that it is not stored in.
func readRack(ctx context.Context) (capacity int64, _ error) {
	rack := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "kiln.example.com/v2", "kind": "Rack"}}
	err := nodeless.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "top"}, rack)
	capacity, _, _ = unstructured.NestedInt64(rack.Object, "spec", "capacity")
	return capacity, err
}

var _ = Describe("A workerless ControlPlane that calls a pod through the gateway", Ordered, func() {
	var project folder
	var onboarding string
	var running *gexec.Session

	provider := func(args ...string) *gexec.Session {
		cmd := project.command("bin/provider", append(args, "--provider-name=kiln")...)
		// With DEV_DEBUG, the pods get the ControlPlane's own address, and not the one on loopback.
		cmd.Env = append(os.Environ(), "DEV_DEBUG=true", "KUBECONFIG="+scratch.path("gateway-platform"), "POD_NAMESPACE="+landscape.PodNamespace)
		session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session
	}
	restart := func(flags ...string) {
		if running != nil {
			running.Terminate().Wait("1m")
		}
		running = provider(append([]string{"run", "--health-probe-bind-address=0"}, flags...)...)
	}
	ofPods := func(path string) string {
		return kubectl(withNode.Kubeconfig, "get", "pods", "--all-namespaces", "--selector=app=kiln", "--output=jsonpath={.items[*]"+path+"}")
	}

	BeforeAll(func(ctx SpecContext) {
		l, err := landscape.Start(ctx, landscape.Options{Workload: true, ControlPlaneKubeconfig: nodeless.Kubeconfig, WorkloadKubeconfig: withNode.Kubeconfig, Log: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(l.Stop)
		Expect(l.AddProvider(ctx, "kiln")).To(Succeed())
		Expect(l.AddControlPlane(ctx, types.NamespacedName{Namespace: "default", Name: "dev"})).To(Succeed())
		project, onboarding = scratch.in("remote"), scratch.path("gateway-onboarding")
		scratch.write("gateway-platform", string(l.Platform.Kubeconfig))
		scratch.write("gateway-onboarding", string(l.Onboarding.Kubeconfig))

		project.run("make", "build")
		Eventually(provider("init")).Should(gexec.Exit(0))
		apply(scratch.path("gateway-platform"), project.read("config/samples/providerconfig.yaml"))
		kubectl(scratch.path("gateway-platform"), "patch", "providerconfig/kiln", "--type=merge", `--patch={"spec":{"pollInterval":"5s"}}`)
		restart()
		DeferCleanup(func() { running.Terminate().Wait("1m") })
		apply(onboarding, project.read("config/samples/service.yaml"))
		kubectl(onboarding, "wait", "kiln/dev", "--for=condition=Ready", "--timeout=5m")
	})

	It("has requests admitted, refused and converted", func(ctx SpecContext) {
		Eventually(tryGlaze).WithArguments(ctx, "").Should(MatchError(ContainSubstring("a Glaze needs a colour")))
		Expect(tryGlaze(ctx, "blue")).To(Succeed())
		apply(nodeless.Kubeconfig, "{apiVersion: kiln.example.com/v1, kind: Rack, metadata: {name: top, namespace: default}, spec: {size: 7}}")
		Expect(readRack(ctx)).To(BeEquivalentTo(7))
	})

	It("cannot get a privileged pod into its namespace", func() {
		output, _ := kubectlCommand(withNode.Kubeconfig, "run", "intruder", "--namespace="+ofPods(".metadata.namespace"), "--image=example.com/kiln:1", "--privileged").CombinedOutput()
		Expect(string(output)).To(ContainSubstring(`violates PodSecurity "baseline`))
	})

	It("loses no request while the certificate is renewed twice", func(ctx SpecContext) {
		var sent int
		var failures []error
		var requests sync.WaitGroup
		sending, stop := context.WithCancel(ctx)
		defer stop()
		requests.Go(func() {
			wait.Until(func() {
				_, unread := readRack(ctx)
				if err := errors.Join(tryGlaze(ctx, "blue"), unread); err != nil {
					failures = append(failures, err)
				}
				sent += 2
			}, 50*time.Millisecond, sending.Done())
		})

		restart("--certificate-period=1s")
		certificates := sets.New[string]()
		Eventually(func() sets.Set[string] {
			return certificates.Insert(strings.Fields(ofPods(`.metadata.annotations.checksum/webhook-certificate`))...)
		}).Should(WithTransform(sets.Set[string].Len, BeNumerically(">=", 3)))
		restart()
		Eventually(func() []string { return strings.Fields(ofPods(".metadata.name")) }).Should(HaveLen(1))
		stop()
		requests.Wait()
		Expect(failures).To(BeEmpty())
		Expect(sent).To(BeNumerically(">", 10))
		AddReportEntry("requests", sent)
	})

	It("is left with no webhook when the service is deleted", func() {
		kubectl(onboarding, "delete", "kiln/dev", "--wait=false")
		kubectl(nodeless.Kubeconfig, "delete", "rack/top")
		kubectl(onboarding, "wait", "kiln/dev", "--for=delete", "--timeout=5m")
		kubectl(nodeless.Kubeconfig, "delete", "namespace", "kiln-system", "--wait=false")
		Eventually(func() []string { return append(traces(withNode), traces(nodeless)...) }).Should(BeEmpty())
	})
})
