package provider

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestThePreviewMarksHooksAndNamesWhatPodsLack(t *testing.T) {
	g, w, dir := NewWithT(t), &world{id: "shop"}, t.TempDir()
	args := []string{"plan"}
	for flag, kind := range map[string]string{"service": "Widget", "config": "ProviderConfig"} {
		file := filepath.Join(dir, flag)
		g.Expect(os.WriteFile(file, []byte("{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: shop}}"), 0o600)).To(Succeed())
		args = append(args, "--"+flag, file)
	}
	p := Provider[*widget, *settings]{AddToScheme: addToScheme("example.com"), CRDs: fstest.MapFS{}}
	p.Plan = func(_ context.Context, _ *widget, _ *settings, p *Plan) error {
		server := w.deployment()
		server.Spec.Template.Spec.ServiceAccountName = "server"
		p.ControlPlane(w.id).Add(server, w.hookJob("migrate", "pre-upgrade,test"), w.hookJob("smoke", "test"))
		return nil
	}
	var out strings.Builder
	g.Expect(p.Execute(t.Context(), Environment{Stdout: &out}, args...)).To(Succeed())
	g.Expect(out.String()).To(And(
		HavePrefix("# Warning NotProvided: ServiceAccount shop/server is needed by Deployment shop/controller"),
		ContainSubstring("# Hook: Job migrate (pre-upgrade)\n"), Not(ContainSubstring("smoke"))))
}
