package provider

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/manifest"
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

func TestImagesAreThoseOfEveryVersionAndHookBeforeAnyMirror(t *testing.T) {
	g, w, dir := NewWithT(t), &world{id: "shop"}, t.TempDir()
	args := []string{"images"}
	for flag, rest := range map[string]string{"service": "Widget", "config": "ProviderConfig, spec: {imageMirrors: [{from: docker.io, to: example.com}]}"} {
		file := filepath.Join(dir, flag)
		g.Expect(os.WriteFile(file, []byte("{apiVersion: example.com/v1, metadata: {name: shop}, kind: "+rest+"}"), 0o600)).To(Succeed())
		args = append(args, "--"+flag, file)
	}
	p := Provider[*widget, *settings]{AddToScheme: addToScheme("example.com"), CRDs: fstest.MapFS{}}
	sources := map[string]artifact.Chart{"1": {Version: "embedded"}, "2": {URL: "oci://example.com/shop", Version: "2.0.0"}}
	p.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
		if len(obj.Spec.Version) != 1 {
			return &manifest.UnknownVersionError{Offered: []string{"2", "1"}}
		}
		objs, err := p.builder().Chart(ctx, plan.Chart{Name: "shop", Source: sources[obj.Spec.Version], Render: func(history plan.History) ([]client.Object, error) {
			server, migrate := w.deployment(), w.hookJob("migrate", "pre-upgrade")
			server.Spec.Template.Spec.Containers[0].Image, migrate.Spec.Template.Spec.Containers[0].Image = "shop:"+obj.Spec.Version, "example.com/migrate"
			return []client.Object{server, migrate}[:history.Revision], nil
		}})
		p.ControlPlane(w.id).Add(objs...)
		return err
	}
	var out strings.Builder
	g.Expect(p.Execute(t.Context(), Environment{Stdout: &out}, args...)).To(Succeed())
	g.Expect(out.String()).To(Equal("docker.io/library/shop:1\ndocker.io/library/shop:2\nexample.com/migrate\n"))

	out.Reset()
	g.Expect(p.Execute(t.Context(), Environment{Stdout: &out}, append(args, "--json")...)).To(Succeed())
	g.Expect(out.String()).To(MatchJSON(`{"images": ["docker.io/library/shop:1", "docker.io/library/shop:2", "example.com/migrate"],
		"charts": [{"url": "oci://example.com/shop", "version": "2.0.0"}]}`))
}
