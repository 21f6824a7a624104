package provider

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

// land is the one landscape of this suite. Each spec has a world of its own in it.
var land *landscape.Landscape

func TestProvider(t *testing.T) {
	if testing.Short() {
		t.Skip("needs API servers")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Provider")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	land, err = landscape.Start(ctx, landscape.Options{PlatformCRDs: realCRDs(), Workload: true, AdmissionWebhooks: true, Log: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(land.Stop)
})

// realCRDs is the folder with the platform's own CRDs, or empty. Given one, every
// spec runs against their schemas.
func realCRDs() string {
	if shared := os.Getenv("SPR_SHARED"); shared != "" {
		return filepath.Join(shared, "platform", "crds")
	}
	return ""
}

func requireControllerManager() {
	if !land.CollectsGarbage {
		Skip("needs kube-controller-manager, which is not among the Kubernetes binaries")
	}
}
