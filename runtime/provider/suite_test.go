package provider

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

// land is the landscape that all specs share. Each spec has its own world in it.
var land *landscape.Landscape

func TestProvider(t *testing.T) {
	if testing.Short() {
		t.Skip("needs API servers")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Provider")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	land, err = landscape.Start(ctx, landscape.Options{PlatformCRDs: realCRDs(), Workload: true, Workers: true, AdmissionWebhooks: true, Log: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(land.Stop)
	for _, cluster := range []landscape.Cluster{land.Platform, land.Onboarding, land.ControlPlane} {
		backdateNewCRDs(cluster)
	}
})

// backdateNewCRDs makes each CRD look as if it had been established an hour ago. For the first
// five seconds of a CRD, an API server holds every create of its kind for two seconds, so that
// its peers can catch up. A landscape's API servers have no peers.
func backdateNewCRDs(cluster landscape.Cluster) {
	running, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	backdate := func(obj any) {
		crd := obj.(*apiextensionsv1.CustomResourceDefinition).DeepCopy()
		established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
		if established != nil && established.Status == apiextensionsv1.ConditionTrue && time.Since(established.LastTransitionTime.Time) < time.Minute {
			established.LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
			_ = cluster.Client.Status().Update(running, crd) // After a conflict, the newer CRD arrives as another event.
		}
	}
	crds, err := cache.New(cluster.Config, cache.Options{Scheme: cluster.Client.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	informer, err := crds.GetInformer(running, &apiextensionsv1.CustomResourceDefinition{})
	Expect(err).NotTo(HaveOccurred())
	Expect(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: backdate, UpdateFunc: func(_, obj any) { backdate(obj) }})).Error().NotTo(HaveOccurred())
	go func() {
		defer GinkgoRecover()
		Expect(crds.Start(running)).To(Succeed())
	}()
}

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
