package planning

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
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/manifest"
)

// Preview runs a plan with no cluster.
type Preview struct {
	Plan   Func
	Scheme *runtime.Scheme
	Group  api.Group
	// Controller is the name for the provider's requests, or empty for that of the config.
	Controller string
	Workload   bool
}

// Print writes the objects of each cluster as YAML.
func (p Preview) Print(ctx context.Context, obj api.Service, config api.Config, out io.Writer) error {
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	world := &offline{config: config}
	wishes, err := p.Plan(ctx, obj, config, world)
	if err != nil {
		return fmt.Errorf("the plan failed: %w", err)
	}

	tenant := platform.Tenant{Controller: cmp.Or(p.Controller, config.GetName()), Key: client.ObjectKeyFromObject(obj)}
	layout := layout{owner: inventory.Owner{Group: p.Group, Key: tenant.Key}}
	layout.extras, _ = readExtras(ctx, world, config.GetName(), config) // A preview reads nothing.
	if p.Workload {
		layout.remote = &pods.Remote{Namespace: tenant.WorkloadNamespace(), Server: &url.URL{Host: "controlplane.example.com"}}
	}
	made, err := layout.arrange(wishes, p.Scheme)
	if err != nil {
		return fmt.Errorf("the plan is not valid: %w", err)
	}
	for _, need := range made.lacking {
		world.Warn("NotProvided", need)
	}
	for _, problem := range made.problems {
		world.Warn("NotAcrossClusters", problem)
	}

	objs := made.objs
	slices.SortStableFunc(objs, func(a, b inventory.Object) int { return cmp.Compare(a.Location, b.Location) })
	for _, obj := range objs {
		data, err := yaml.Marshal(obj.Content.Object)
		if err != nil {
			return err
		}
		fmt.Fprintf(&world.output, "---\n# Cluster: %s\n", obj.Location)
		if obj.Hook {
			fmt.Fprintf(&world.output, "# Hook: %s\n", hooks.Describe(obj))
		}
		world.output.Write(data)
	}
	_, err = world.output.WriteTo(out)
	return err
}

// ReadObject reads the one object in a file, and refuses a field that into lacks.
func ReadObject(file string, kind schema.GroupVersionKind, into client.Object) error {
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

// offline is the surroundings of a plan that runs with no cluster.
type offline struct {
	config api.Config
	output bytes.Buffer
}

func (*offline) ControlPlaneConfig() *rest.Config { return nil }

func (*offline) Secret(_ context.Context, name string) (*corev1.Secret, error) {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

func (o *offline) CABundle(context.Context) (string, error) {
	if ref := o.config.GetConfigSpec().CABundleRef; ref != nil {
		return "# The certificates from the ConfigMap " + ref.Name, nil
	}
	return "", nil
}

func (*offline) Once(_ context.Context, _, _ string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return build()
}

func (o *offline) Warn(reason, message string) {
	fmt.Fprintf(&o.output, "# Warning %s: %s\n", reason, strings.ReplaceAll(message, "\n", "\n# "))
}
