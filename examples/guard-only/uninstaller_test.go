package main

import (
	"context"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/manifest"
)

func TestUninstaller(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts API servers")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Guard only")
}

var _ = It("keeps an operator for as long as one of its resources exists", func(ctx SpecContext) {
	ctrl.SetLogger(GinkgoLogr)
	land, err := landscape.Start(ctx, landscape.Options{Log: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(land.Stop)
	running, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- run(running, land.ControlPlane.Config) }()
	DeferCleanup(func() error { stop(); return <-stopped })

	files, err := manifest.Files(os.DirFS("."), "sample.yaml")
	Expect(err).NotTo(HaveOccurred())
	objs, err := manifest.Parse(files...)
	Expect(err).NotTo(HaveOccurred())
	c := land.ControlPlane.Client
	for _, obj := range objs {
		Eventually(func() error { return c.Create(ctx, obj) }).Should(Succeed())
	}
	deployment, installation, backup := objs[1], objs[2], objs[3]
	read := func(obj client.Object) (client.Object, error) {
		return obj, c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	}
	Eventually(read).WithArguments(installation).Should(HaveField("GetFinalizers()", ContainElement(finalizer)))

	Expect(c.Delete(ctx, installation)).To(Succeed())
	Eventually(read).WithArguments(installation).
		Should(HaveField("GetAnnotations()", HaveKeyWithValue(blockedAnnotation, ContainSubstring("1 Backup (default/nightly)"))))
	Expect(read(deployment)).To(HaveField("GetDeletionTimestamp()", BeNil()))

	Expect(c.Delete(ctx, backup)).To(Succeed())
	for _, obj := range []client.Object{installation, deployment} {
		Eventually(func() error { _, err := read(obj); return err }).Should(MatchError(apierrors.IsNotFound, "is gone"))
	}
})
