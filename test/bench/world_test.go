// Package bench measures a generated provider's binary on the landscape, beside a model
// of the upstream template. Its waits are measurements, and it asserts no speed.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

var serviceKind = schema.GroupVersionKind{Group: "bench.services.open-control-plane.io", Version: "v1alpha1", Kind: "Bench"}

// small is the service of the versions "a" and "b". Each tenant has it in a namespace of their own.
const small = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: server}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: "%s"}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: server}, spec: {selector: {matchLabels: {app: server}},
  template: {metadata: {labels: {app: server}}, spec: {containers: [{name: server, image: example.com/server}]}}}}
`

// notes is added to it in the version that has a tenant's name.
const notes = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.%[1]s.example.com}, spec: {group: %[1]s.example.com,
  scope: Namespaced, names: {kind: Note, plural: notes},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {text: {type: string}}}}}]}}
`

const tenantsWithNotes = 200

func tenant(i int) string { return fmt.Sprintf("t%04d", i) }

// world is a landscape in which the provider's `init` has run.
type world struct {
	*testing.B
	*landscape.Landscape
	ctx      context.Context
	project  string
	services *tracker
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func run(b *testing.B, dir, name string, args ...string) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), name, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// buildSpr builds this checkout, or the one that SPR_BENCH_CHECKOUT names, for a comparison.
func buildSpr(b *testing.B) string {
	return buildCheckout(b, cmp.Or(os.Getenv("SPR_BENCH_CHECKOUT"), "../.."))
}

func buildCheckout(b *testing.B, checkout string) string {
	spr := filepath.Join(b.TempDir(), "spr")
	run(b, checkout, "go", "build", "-o", spr, "./cmd/spr")
	return spr
}

// generate builds a provider whose only edit is a namespace for each tenant.
func generate(b *testing.B) string { return generateWith(b, buildSpr(b)) }

func generateWith(b *testing.B, spr string) string {
	project := b.TempDir()
	run(b, project, spr, "init", "bench", "--dir", ".")
	plan, err := os.ReadFile(filepath.Join(project, "plan.go"))
	must(b, err)
	files := map[string]string{
		"plan.go":               strings.Replace(string(plan), `"bench-system"`, "obj.Name", 1),
		"manifests/a/small.yml": fmt.Sprintf(small, "a"),
		"manifests/b/small.yml": fmt.Sprintf(small, "b"),
	}
	for i := range tenantsWithNotes {
		files["manifests/"+tenant(i)+"/small.yml"] = fmt.Sprintf(small, "a") + fmt.Sprintf(notes, tenant(i))
	}
	files["manifests/coloured/small.yml"] = fmt.Sprintf(shaped, "v1alpha1", "v1")
	files["manifests/plain/small.yml"] = strings.Replace(fmt.Sprintf(shaped, "v1alpha1", "v1"), "colour:", "shade:", 1)
	files["manifests/migrated/small.yml"] = fmt.Sprintf(shaped, "v1", "v2")
	if shared := os.Getenv("SPR_SHARED"); shared != "" {
		flux, err := os.ReadFile(filepath.Join(shared, "services", "flux-2.8.5.yaml"))
		must(b, err)
		files["manifests/flux/flux.yaml"] = string(flux)
	}
	for name, content := range files {
		must(b, os.MkdirAll(filepath.Join(project, filepath.Dir(name)), 0o700))
		must(b, os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	run(b, project, "make", "build")
	return project
}

func newWorld(b *testing.B, tenants int) *world { return newWorldFor(b, generate(b), tenants) }

// newWorldFor takes the folder of a project named bench, whose binary is built.
func newWorldFor(b *testing.B, project string, tenants int) *world {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	w := &world{B: b, ctx: b.Context(), project: project}
	var err error
	w.Landscape, err = landscape.Start(w.ctx, landscape.Options{})
	must(b, err)
	b.Cleanup(func() { must(b, w.Stop()) })
	must(b, os.WriteFile(filepath.Join(w.project, "kubeconfig"), w.Platform.Kubeconfig, 0o600))
	must(b, w.AddProvider(w.ctx, "bench"))
	must(b, w.command("init").Run())
	must(b, w.Platform.Client.Create(w.ctx, object(serviceKind.GroupVersion().WithKind("ProviderConfig"), "", "bench", "spec", map[string]any{})))
	w.services = track(w)

	w.each(tenants, func(name string) error {
		return w.AddControlPlane(w.ctx, types.NamespacedName{Namespace: "default", Name: name})
	})
	w.until(time.Second, func() bool {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(clusterRequestKind)
		must(b, w.Platform.Client.List(w.ctx, list))
		return len(slices.DeleteFunc(list.Items, func(r unstructured.Unstructured) bool { return r.Object["status"] == nil })) > tenants // One is for `init`.
	})
	b.ReportMetric(0, "ns/op")
	return w
}

func object[T any](kind schema.GroupVersionKind, namespace, name, field string, content T) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{field: content}}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func service(name, version string) *unstructured.Unstructured {
	return object(serviceKind, "default", name, "spec", map[string]any{"version": version})
}

func note(tenant, name string) *unstructured.Unstructured {
	return object(schema.GroupVersionKind{Group: tenant + ".example.com", Version: "v1", Kind: "Note"}, tenant, name, "text", strings.Repeat("x", 2048))
}

func (w *world) order(name, version string) error {
	return w.Onboarding.Client.Create(w.ctx, service(name, version))
}

func (w *world) cancel(name string) error {
	return w.Onboarding.Client.Delete(w.ctx, service(name, ""))
}

func (w *world) setVersion(name, version string) error {
	return w.Onboarding.Client.Patch(w.ctx, service(name, ""), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"version":%q}}`, version)))
}

func (w *world) configure(spec string) {
	config := object(serviceKind.GroupVersion().WithKind("ProviderConfig"), "", "bench", "spec", "")
	must(w.B, w.Platform.Client.Patch(w.ctx, config, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// use waits out the moment in which a new CRD is not served, or a lifted fence still refuses.
func (w *world) use(obj client.Object) {
	w.until(100*time.Millisecond, func() bool { return w.ControlPlane.Client.Create(w.ctx, obj) == nil })
}

// each does something for the first n names, many at a time.
func (w *world) each(n int, do func(name string) error) {
	w.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(tenant(i)) })
	}
	must(w.B, group.Wait())
}

// until returns how long it took for done to hold.
func (w *world) until(interval time.Duration, done func() bool) time.Duration {
	w.Helper()
	start := time.Now()
	for !done() {
		time.Sleep(interval)
		if time.Since(start) > 20*time.Minute {
			w.Fatal("nothing has come of this in 20 minutes")
		}
	}
	return time.Since(start)
}

// percentile is by nearest rank.
func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
