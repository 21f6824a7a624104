// Package conformance is the lifecycle test that every provider should pass. It
// runs the provider's own Plan and hooks against real API servers.
package conformance

import (
	"cmp"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"golang.org/x/term"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/provider"
)

// Options adapt the suite to a provider. The zero value suits a generated one.
type Options struct {
	// Samples holds service.yaml and providerconfig.yaml. Any Secrets and ConfigMaps
	// in the first are created beside the service object. It may hold
	// user-resource.yaml, with one object that blocks deletion, which the suite
	// otherwise makes from the schemas of the service's CRDs. Its folder crds has the
	// CRDs that the service installs when it runs. The default is the folder config/samples.
	Samples fs.FS

	// Landscape is passed to landscape.Start. If it names no kubeconfig, those in
	// SPR_CONTROLPLANE and SPR_WORKLOAD are used, which `make test` sets from CONTROLPLANE
	// and WORKLOAD. The suite refuses a cluster that has any of the service already.
	Landscape landscape.Options

	// Setup, if set, runs once the landscape is up and before the provider starts.
	// It can create what the ProviderConfig sample names.
	Setup func(*landscape.Landscape) error

	// Versions are the versions that the suite upgrades the service through, oldest first. The default is every version that
	// manifest.Load or chart.Render offers, ordered by their numbers.
	Versions []string

	// Timeout bounds each wait. The default is two minutes, or five on real pods.
	Timeout time.Duration
}

// Run runs the suite, and with it any other Ginkgo specs in the test binary. Call
// it once, from a test function. Under `go test -short` it skips.
func Run[S api.Service, C api.Config](t *testing.T, p provider.Provider[S, C], opts Options) {
	t.Helper()
	if testing.Short() {
		t.Skip("the conformance suite starts API servers")
	}
	if opts.Samples == nil {
		opts.Samples = os.DirFS("config/samples")
	}
	if opts.Landscape.ControlPlaneKubeconfig == "" && opts.Landscape.WorkloadKubeconfig == "" {
		opts.Landscape.ControlPlaneKubeconfig, opts.Landscape.WorkloadKubeconfig = os.Getenv("SPR_CONTROLPLANE"), os.Getenv("SPR_WORKLOAD")
	}
	if opts.Landscape.ControlPlaneKubeconfig != "" {
		opts.Timeout = cmp.Or(opts.Timeout, 5*time.Minute) // Images have to be pulled.
	}
	opts.Timeout = cmp.Or(opts.Timeout, 2*time.Minute)
	opts.Landscape.Workload = opts.Landscape.Workload || p.Workload
	s := &suite{Options: opts, noOrphan: p.DisableOrphan || p.Workload, noForce: p.DisableForce, hideNames: p.HideBlockerNames, exempt: p.Exempt, guarded: p.Guard}
	s.execute = rereleasable(p, &s.rereleased).Execute
	if s.Versions == nil {
		s.Versions = s.offered(t.Context(), t.TempDir())
	}
	s.planErr = s.readPlans(t.Context(), t.TempDir())
	s.describe()
	var report ginkgo.Report
	ginkgo.ReportAfterSuite("for the summary", func(r ginkgo.Report) { report = r })
	gomega.RegisterFailHandler(ginkgo.Fail)
	_, reporter := ginkgo.GinkgoConfiguration()
	reporter.NoColor = reporter.NoColor || !term.IsTerminal(int(os.Stdout.Fd()))
	ginkgo.RunSpecs(t, "Provider conformance", reporter)
	s.summarize(os.Stdout, report.SpecReports)
}
