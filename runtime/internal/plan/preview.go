package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/plan/validation"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

// Preview runs a plan with no cluster.
type Preview struct {
	Plan   Func
	Scheme *runtime.Scheme
	Group  api.Group
	// Controller is the name in the provider's AccessRequests. It defaults to the name of the config.
	Controller string
	Workload   bool
	// TenantKinds are the kinds that a plan may read from the service object's namespace.
	TenantKinds []references.Kind

	ServiceKind, ConfigKind schema.GroupVersionKind
}

// Case is the input of one preview.
type Case struct {
	Service        api.Service
	Config         api.Config
	AppliedVersion string
	// unmirrored turns off image mirrors, and exact turns off channels and retirements. upgrade renders charts as for an upgrade.
	unmirrored, exact, upgrade bool
	// trial is set for a made-up tenant, who has every Secret that the plan asks for. operator then reads the operator's.
	trial    bool
	operator *providerconfig.Current
	// Tenant are the Secrets and ConfigMaps in the namespace of Service. Platform are the Secrets in the provider's namespace.
	Tenant, Platform references.Given
}

// Result is what a plan would put on each cluster, with any warnings as "Reason: message".
type Result struct {
	Objects  []objects.Object
	Warnings []string
	// Charts are the charts that the plan pulled.
	Charts []artifact.Chart

	declared, undeclared []string
}

// Run runs the plan for one case. Its error wraps the Stop that a tenant would see in status.
func (p Preview) Run(ctx context.Context, c Case) (Result, error) {
	obj, config := c.Service.DeepCopyObject().(api.Service), c.Config.DeepCopyObject().(api.Config)
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	env := &previewEnv{Case: c, references: references.Reader{Kinds: p.TenantKinds, Namespace: obj.GetNamespace(), Source: c.Tenant.Source(obj.GetNamespace()), Lenient: c.trial}}
	if ordered := obj.GetServiceSpec().Version; !c.exact {
		obj = withVersion(obj, rollout.Resolve(config.GetConfigSpec(), ordered, record.Upgrade{}, time.Now()))
	}
	tenant := platform.Tenant{Controller: cmp.Or(p.Controller, config.GetName()), Key: client.ObjectKeyFromObject(obj)}
	layout := layout{owner: objects.Owner{Group: p.Group, Key: tenant.Key}, remote: p.remote(config, tenant)}
	desired, err := p.Plan.run(ctx, obj, config, env, layout.remote, p.Scheme)
	if err != nil {
		return Result{}, failure{explain(err), fmt.Errorf("the plan failed: %w", err)}
	}

	layout.extras, _ = readExtras(ctx, env, config.GetName(), config) // Only a trial reads, and the config reports what is missing.
	if c.unmirrored {
		layout.extras.Mirrors = nil
	}
	made, err := layout.arrange(desired, p.Scheme)
	if err != nil {
		return Result{}, failure{status.Explain(ExplainInvalid(err), status.PlanFailed), fmt.Errorf("the plan is not valid: %w", err)}
	}
	checked := validation.Check(made.Objects)
	if err := checked.Err(); err != nil {
		return Result{}, failure{status.Failing(status.ResourcesFailed, "Failed: %s", text.Cause(err)), fmt.Errorf("the plan cannot be applied: %w", err)}
	}
	for _, unknown := range checked.Warnings() {
		env.Warn("UnknownField", unknown)
	}
	for _, need := range made.lacking {
		env.Warn("NotProvided", need)
	}
	for _, image := range made.undeclared {
		env.Warn("ImageNotDeclared", image+", is neither listed nor mirrored unless Plan names it in DeclareImages")
	}
	for _, problem := range made.Problems {
		env.Warn("NotAcrossClusters", problem)
	}
	for _, refusal := range made.Refusals() {
		env.Warn(api.ReasonChangeRefused, refusal)
	}
	slices.SortStableFunc(made.Objects, func(a, b objects.Object) int { return cmp.Compare(a.Location, b.Location) })
	return Result{Objects: made.Objects, Warnings: env.warnings, Charts: env.charts, declared: made.declared, undeclared: made.undeclared}, nil
}

func (p Preview) remote(config api.Config, tenant platform.Tenant) *pods.Remote {
	if !p.Workload {
		return nil
	}
	remote := pods.Example(tenant.WorkloadNamespace())
	remote.Isolation = isolationOf(config, p.Group, tenant, "uid-of-kube-system")
	return &remote
}

// failure is an error for the author. It also wraps the Stop that a tenant would see.
type failure struct {
	stop *status.Stop
	error
}

func (f failure) Unwrap() []error { return []error{f.stop, f.error} }

// Print writes the objects of each cluster as YAML.
func (r Result) Print(out io.Writer) error {
	var output bytes.Buffer
	for _, warning := range r.Warnings {
		fmt.Fprintf(&output, "# Warning %s\n", strings.ReplaceAll(warning, "\n", "\n# "))
	}
	for _, obj := range r.Objects {
		data, err := yaml.Marshal(obj.Content.Object)
		if err != nil {
			return err
		}
		fmt.Fprintf(&output, "---\n# Cluster: %s\n", obj.Location)
		if obj.Hook {
			fmt.Fprintf(&output, "# Hook: %s\n", helmhooks.Describe(obj))
		}
		output.Write(data)
	}
	_, err := output.WriteTo(out)
	return err
}

// Read fills in a case from the files with its service object and its config.
func (p Preview) Read(c *Case, serviceFile, configFile string) (err error) {
	c.Tenant, err = readObject(serviceFile, p.ServiceKind, c.Service)
	if err == nil {
		_, err = readObject(configFile, p.ConfigKind, c.Config)
	}
	return err
}

// readObject decodes a file strictly, and returns the Secrets and ConfigMaps that the file also has.
func readObject(file string, kind schema.GroupVersionKind, into client.Object) (references.Given, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	sample, beside, err := references.ReadSample(manifest.File{Name: file, Data: data})
	if err != nil {
		return nil, err
	}
	if sample.GroupVersionKind() != kind {
		return nil, fmt.Errorf("%s must hold one %s of %s", file, kind.Kind, kind.GroupVersion())
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(sample.Object, into, true); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return beside, nil
}

// previewEnv is the Env of a plan that runs with no cluster.
type previewEnv struct {
	Case
	references references.Reader
	warnings   []string

	mu     sync.Mutex
	charts []artifact.Chart
}

func (*previewEnv) ControlPlaneConfig() *rest.Config { return nil }

func (*previewEnv) Workload() *platform.Cluster { return nil }

func (o *previewEnv) Tenant() references.Reader { return o.references }

func (o *previewEnv) AppliedVersion() string { return o.Case.AppliedVersion }

func (o *previewEnv) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	if o.operator != nil {
		return o.operator.Secret(ctx, name)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := o.Platform.Source("")(ctx, references.Secret, name, secret)
	return secret, err
}

func (o *previewEnv) CABundle(ctx context.Context) (string, error) {
	if o.operator != nil {
		return o.operator.CABundle(ctx)
	}
	if ref := o.Config.GetConfigSpec().CABundleRef; ref != nil {
		return "# The certificates from the ConfigMap " + ref.Name, nil
	}
	return "", nil
}

func (*previewEnv) Once(_ context.Context, _, _ string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return build()
}

func (o *previewEnv) Warn(reason, message string) {
	o.warnings = append(o.warnings, reason+": "+message)
}

// Artifacts returns the images and charts of every offered version, without applying mirrors. Each version is also
// rendered as an upgrade, because a chart may have hooks for upgrades only. That render may fail with no cluster to
// look up passwords in, which is not an error.
func (p Preview) Artifacts(ctx context.Context, c Case) (artifact.List, error) {
	c.unmirrored, c.exact = true, true
	offered, known := rollout.OfferedVersions(func(version string) error {
		_, err := p.Run(ctx, c.at(version))
		return err
	})
	if !known {
		offered = []string{rollout.Resolve(c.Config.GetConfigSpec(), c.Service.GetServiceSpec().Version, record.Upgrade{}, time.Now())}
	}
	var list artifact.List
	for _, version := range offered {
		for _, upgrade := range []bool{false, true} {
			c.upgrade = upgrade
			result, err := p.Run(ctx, c.at(version))
			if err != nil && !upgrade {
				return artifact.List{}, fmt.Errorf("version %s: %w", version, err)
			}
			for _, obj := range result.Objects {
				list.Images = append(list.Images, pods.Images(obj)...)
			}
			list.Images, list.Undeclared = append(list.Images, result.declared...), append(list.Undeclared, result.undeclared...)
			list.Charts = append(list.Charts, result.Charts...)
		}
	}
	slices.Sort(list.Images)
	slices.SortFunc(list.Charts, func(a, b artifact.Chart) int {
		return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Version, b.Version))
	})
	return artifact.List{Images: slices.Compact(list.Images), Charts: slices.Compact(list.Charts), Undeclared: slices.Compact(slices.Sorted(slices.Values(list.Undeclared)))}, nil
}

func (c Case) at(version string) Case {
	c.Service = withVersion(c.Service, version)
	return c
}
