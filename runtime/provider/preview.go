package provider

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/manifest"
)

// printPlan is the command `plan`.
func (d *definition) printPlan(ctx context.Context, opts options, out io.Writer) error {
	obj, config := d.newService(), d.newConfig()
	if err := cmp.Or(readObject(opts.serviceFile, d.serviceKind, obj), readObject(opts.configFile, d.configKind, config)); err != nil {
		return err
	}
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	world := &preview{config: config}
	plan := &Plan{world: world}
	if err := d.plan(ctx, obj, config, plan); err != nil {
		return fmt.Errorf("the plan failed: %w", err)
	}

	tenant := platform.Tenant{Controller: cmp.Or(d.tenantController, config.GetName()), Key: client.ObjectKeyFromObject(obj)}
	layout := layout{owner: inventory.Owner{Group: d.group, Key: tenant.Key}}
	layout.extras, _ = readExtras(ctx, world, config.GetName(), config) // A preview reads nothing.
	if d.workload {
		layout.remote = &pods.Remote{Namespace: tenant.WorkloadNamespace(), Server: &url.URL{Host: "controlplane.example.com"}}
	}
	objs, problems, err := layout.arrange(plan, d.scheme)
	if err != nil {
		return fmt.Errorf("the plan is not valid: %w", err)
	}
	for _, problem := range problems {
		world.notify(warningEvent, "NotAcrossClusters", problem)
	}

	slices.SortStableFunc(objs, func(a, b inventory.Object) int { return cmp.Compare(a.Location, b.Location) })
	for _, obj := range objs {
		data, err := yaml.Marshal(obj.Content.Object)
		if err != nil {
			return err
		}
		fmt.Fprintf(&world.output, "---\n# Cluster: %s\n%s", obj.Location, data)
	}
	_, err = world.output.WriteTo(out)
	return err
}

// readObject reads the one object in a file, and refuses a field that into lacks.
func readObject(file string, kind schema.GroupVersionKind, into client.Object) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	objs, err := manifest.Parse(manifest.File{Name: file, Data: data})
	if err != nil {
		return err
	}
	if len(objs) != 1 || objs[0].GetObjectKind().GroupVersionKind() != kind {
		return fmt.Errorf("%s must hold one %s of %s", file, kind.Kind, kind.GroupVersion())
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objs[0].(*unstructured.Unstructured).Object, into, true); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// preview is the surroundings of a plan that runs with no cluster.
type preview struct {
	config api.Config
	output bytes.Buffer
}

func (*preview) controlPlaneConfig() *rest.Config { return nil }

func (*preview) secret(_ context.Context, name string) (*corev1.Secret, error) {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

func (p *preview) caBundle(context.Context) (string, error) {
	if ref := p.config.GetConfigSpec().CABundleRef; ref != nil {
		return "# The certificates from the ConfigMap " + ref.Name, nil
	}
	return "", nil
}

func (*preview) once(_ context.Context, _, _ string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return build()
}

func (p *preview) notify(eventType, reason, message string) {
	fmt.Fprintf(&p.output, "# %s %s: %s\n", eventType, reason, strings.ReplaceAll(message, "\n", "\n# "))
}
