//go:build linux

package pods

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/test/pods/node"
)

var (
	wanted   = flag.Bool("pods", false, "start a node, which needs root")
	prepared = flag.String("prepared", "", "the folder that the test has prepared for its own copy in new namespaces")
)

var (
	// withNode runs pods. nodeless is a workerless ControlPlane whose pods run elsewhere.
	withNode, nodeless *node.Cluster
	// scratch has the programs, and the projects "local" and "remote". That has a workload cluster.
	scratch folder
)

func TestPods(t *testing.T) {
	log.SetLogger(logr.Discard())
	if *prepared != "" {
		scratch = folder(*prepared)
		RegisterFailHandler(Fail)
		SetDefaultEventuallyTimeout(5 * time.Minute)
		SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
		RunSpecs(t, "Real pods")
		return
	}
	if !*wanted {
		t.Skip("no pod runs here; `make test-pods` starts a node")
	}
	if err := node.Possible(t.Context()); err != nil {
		t.Skipf("no pod ran, since this machine cannot run a node: %v", err)
	}
	if _, err := exec.LookPath("traefik"); err != nil {
		t.Skip("no pod ran, since traefik is not on the PATH")
	}
	RegisterTestingT(t)
	scratch = folder(t.TempDir())
	assets := prepare(t)
	inside := node.Isolated(t.Context(), os.Args[0], append(os.Args[1:], "-prepared", string(scratch))...)
	inside.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+assets, "TMPDIR="+scratch.path("tmp"), "GOPROXY=off")
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	if err := inside.Run(); err != nil {
		t.Fatal(err)
	}
}

// prepare does all that may need the network, and returns the folder with the programs of Kubernetes.
func prepare(t *testing.T) string {
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOWORK", "off")
	Expect(os.Mkdir(scratch.path("tmp"), 0o700)).To(Succeed())
	folder("../..").run("go", "build", "-o", string(scratch), "./cmd/spr", "./test/pods/kiln")

	chart, err := filepath.Abs("testdata/chart")
	Expect(err).NotTo(HaveOccurred())
	scratch.write("local.yaml", "defaultGlaze: true\n")
	scratch.write("remote.yaml", "{ownCertificate: false, conversion: true, reading: false}\n")
	scratch.run("./spr", "init", "kiln", "--chart", chart, "--values", "local.yaml", "--dir", "local")
	scratch.run("./spr", "init", "kiln", "--chart", chart, "--values", "remote.yaml", "--dir", "remote", "--workload")
	scratch.in("local").run("go", "list", "-deps", "-test", ".", "tool")
	scratch.run("go", "mod", "download", gatewayAPI)
	standard := filepath.Join(strings.TrimSpace(scratch.run("go", "env", "GOMODCACHE")), gatewayAPI, "config/crd/standard")
	Expect(os.CopyFS(scratch.path("gateway-api"), os.DirFS(standard))).To(Succeed())

	l, err := landscape.Start(t.Context(), landscape.Options{Log: os.Stderr})
	Expect(err).NotTo(HaveOccurred())
	Expect(l.Stop()).To(Succeed())
	assets := filepath.Dir(l.Kubectl)
	if _, err := os.Stat(filepath.Join(assets, "kubelet")); err != nil {
		t.Skip("no pod ran, since the programs of Kubernetes include no kubelet; with micromamba on the PATH they do")
	}
	return assets
}

var _ = BeforeSuite(func(ctx SpecContext) {
	err := node.Furnish(string(scratch))
	if errors.Is(err, os.ErrPermission) {
		Skip(fmt.Sprintf("no pod ran, since this machine refuses what a node needs: %v", err))
	}
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(node.Clear)

	var clusters errgroup.Group
	clusters.Go(func() (err error) {
		nodeless, err = node.StartCluster(os.Getenv("KUBEBUILDER_ASSETS"), scratch.path("nodeless"), netip.MustParseAddrPort("10.97.0.1:6443"), true)
		return err
	})
	withNode, err = node.StartCluster(os.Getenv("KUBEBUILDER_ASSETS"), scratch.path("with node"), netip.MustParseAddrPort("10.96.0.1:443"), false)
	Expect(errors.Join(err, clusters.Wait())).To(Succeed())
	addGateway()
	Expect(withNode.AddNode(ctx, scratch.path("kiln"))).To(Succeed())
	Expect(node.LoadImage("example.com/kiln:1", scratch.path("kiln"))).To(Succeed())
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Println(kubectl(withNode.Kubeconfig, "get", "pods,jobs,events", "--all-namespaces"))
	}
})
