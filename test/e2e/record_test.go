package e2e

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/test/fixture"
)

var recordFrom = flag.String("record", "", "path of a released spr, whose fixtures to write into test/releases")

// The recorder drives only binaries, so that all it stores was written by the release.
var _ = Describe("The recorder", Label("recorder"), func() {
	if *recordFrom == "" {
		return
	}
	It("writes the fixtures of a release", func(ctx SpecContext) {
		release := fixture.ReleaseOf(checkout, strings.Fields(folder("").run(*recordFrom, "version"))[1])
		Expect(string(release)).NotTo(BeADirectory(), "a release is recorded once")
		Expect(os.MkdirAll(string(release), 0o750)).To(Succeed())
		recordProjects(release)
		recordStates(ctx, release)
	})
})

func recordProjects(release fixture.Release) {
	all := folder(GinkgoT().TempDir())
	for _, kind := range projectKinds {
		project := makeProject(*recordFrom, kind, testdata("depot"))
		if kind == projectKinds[0] {
			all.run("cp", "-R", project.path(fixture.RuntimeDir), ".")
		}
		all.run("diff", "-r", project.path(fixture.RuntimeDir), fixture.RuntimeDir)
		Expect(os.RemoveAll(project.path(fixture.RuntimeDir))).To(Succeed())
		all.run("cp", "-R", string(project), kind)
	}
	Expect(release.Pack(string(all))).To(Succeed())
}

func recordStates(ctx context.Context, release fixture.Release) {
	p := startPlatform(ctx)
	p.afterRecordWrites(func() {
		s := p.capture(ctx)
		if stage := s.record().Stage; stage != "" && !slices.Contains(release.Moments(), stage) {
			s.save(release.State(stage))
		}
	})
	d := p.deploy(ctx, "depot", unpack(release, "chart"))
	p.kubectl("platform", "create", "secret", "generic", "depot-pull", "-n", landscape.PodNamespace,
		"--type=kubernetes.io/dockerconfigjson", `--from-literal=.dockerconfigjson={"auths":{}}`)
	p.kubectl("platform", "patch", depotConfig, "--type=merge", "-p", `{"spec":{"imagePullSecrets":[{"name":"depot-pull"}]}}`)

	d.order(ctx, recordedTenant)
	d.await(recordedTenant, "Ready +ReconcileSuccess")
	d.pass(recordedTenant)
	p.capture(ctx).save(release.State("Running"))
	d.block(recordedTenant)
	p.capture(ctx).save(release.State("Blocked"))
	d.unblock(recordedTenant)

	d.order(ctx, recordedTenant)
	d.await(recordedTenant, "Ready +ReconcileSuccess")
	p.kubectl("onboarding", "annotate", "depot", recordedTenant, depotGroup+"/deletion-policy=orphan")
	p.kubectl("onboarding", "delete", "depot", recordedTenant, "--timeout=3m")
	Expect(release.Moments()).To(ConsistOf(append([]string{"Running", "Blocked"}, stages[1:]...)))
}

// afterRecordWrites puts a proxy before the platform cluster, which calls do before it
// answers a write of a record. The state is then the one that a crash would leave.
func (p platform) afterRecordWrites(do func()) {
	target, err := url.Parse(p.Platform.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(p.Platform.Config)
	Expect(err).NotTo(HaveOccurred())
	proxy.ModifyResponse = func(response *http.Response) error {
		defer GinkgoRecover()
		if request := response.Request; request.Method != http.MethodGet && request.Method != http.MethodDelete && strings.HasSuffix(request.URL.Path, "--record") {
			do()
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	DeferCleanup(server.Close)
	p.kubectl("platform", "config", "set-cluster", "proxy", "--server", server.URL)
	p.kubectl("platform", "config", "set-context", "--current", "--cluster=proxy")
}

// save writes the state without what API servers and the platform would add again.
func (s state) save(path string) {
	GinkgoHelper()
	for _, obj := range slices.Concat(s.Onboarding, s.Platform, s.ControlPlane) {
		obj.SetManagedFields(nil)
		obj.SetResourceVersion("")
		if obj.GroupVersionKind().Group != depotGroup {
			delete(obj.Object, "status")
		}
	}
	data, err := yaml.Marshal(s)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
}
