// Package plan runs the author's Plan, and turns the objects that it adds into the objects of each
// cluster. A [Planner] does that during a reconcile, and a [Preview] does it with no cluster.
package plan

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Func is an author's Plan without its type parameters.
type Func func(context.Context, api.Service, api.Config, *Builder) error

// Env is what a plan can read. provider.Plan documents these methods.
type Env interface {
	ControlPlaneConfig() *rest.Config
	// Workload returns nil in a preview, and for a provider with no workload cluster.
	Workload() *platform.Cluster
	Secret(ctx context.Context, name string) (*corev1.Secret, error)
	CABundle(ctx context.Context) (string, error)
	Tenant() references.Reader
	AppliedVersion() string
	Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error)
	Warn(reason, message string)
	chart(context.Context, Chart) ([]client.Object, error)
}

// Builder collects the objects of one run of a plan. provider.Plan has the same underlying type, so
// the runtime can convert between the two, and authors see only the methods of provider.Plan.
type Builder struct {
	env     Env
	desired []objects.DesiredObject
	ceded   []cededFields
	// conditions has the conditions that make a kind ready, and images the names of the declared images.
	conditions map[string][]string
	images     []string
	// remote is nil for a provider with no workload cluster.
	remote                        *pods.Remote
	skippedHooks, skippedWebhooks namePatterns
	// fromChart has the kind and name of each object that a chart has rendered.
	fromChart sync.Map
}

type cededFields struct {
	kind, name string
	fields     []string
}

// Env returns what the plan can read.
func (b *Builder) Env() Env { return b.env }

// Add adds objects to the plan. namespace is the default for objects that have none.
func (b *Builder) Add(namespace string, options objects.Options, objs []client.Object) {
	for _, obj := range objs {
		b.desired = append(b.desired, objects.DesiredObject{Object: obj, Namespace: namespace, Options: options})
	}
}

// Cede implements provider.Plan.Cede.
func (b *Builder) Cede(kind, name string, fields []string) {
	b.ceded = append(b.ceded, cededFields{kind, name, fields})
}

// ReadyWhen implements provider.Plan.ReadyWhen.
func (b *Builder) ReadyWhen(kind string, conditions []string) {
	b.conditions[kind] = append(b.conditions[kind], conditions...)
}

// DeclareImages implements provider.Plan.DeclareImages.
func (b *Builder) DeclareImages(names []string) { b.images = append(b.images, names...) }

// SkipHooks implements provider.Plan.SkipHooks.
func (b *Builder) SkipHooks(names []string) { b.skippedHooks = append(b.skippedHooks, names...) }

// SkipWebhooks implements provider.Plan.SkipWebhooks.
func (b *Builder) SkipWebhooks(names []string) {
	b.skippedWebhooks = append(b.skippedWebhooks, names...)
}

// namePatterns are names in which * matches any text.
type namePatterns []string

func (patterns namePatterns) match(name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name)
		return matched
	})
}

// Chart returns the objects of a chart's release, and annotates each hook with that release.
func (b *Builder) Chart(ctx context.Context, c Chart) ([]client.Object, error) {
	objs, err := b.env.chart(ctx, c)
	for _, obj := range objs {
		b.fromChart.Store(kindAndName(obj), true)
		if helmhooks.Is(obj) {
			helmhooks.SetRelease(obj, c.Name)
		}
	}
	return objs, err
}

func kindAndName(obj client.Object) string {
	return obj.GetObjectKind().GroupVersionKind().Kind + "/" + obj.GetName()
}

// collected is what the author's Plan has added.
type collected struct {
	objects []objects.DesiredObject
	images  []string
}

// run calls the author's Plan, and fills in the options of the objects that it added.
func (f Func) run(ctx context.Context, obj api.Service, cfg api.Config, env Env, remote *pods.Remote, scheme *runtime.Scheme) (collected, error) {
	b := &Builder{env: env, remote: remote, conditions: map[string][]string{}}
	if err := f(ctx, obj, cfg, b); err != nil {
		return collected{}, err
	}
	matched := make([]bool, len(b.ceded))
	for i := range b.desired {
		d := &b.desired[i]
		if d.Object == nil || reflect.ValueOf(d.Object).IsNil() {
			continue // objects.Resolve reports it.
		}
		kind, _ := apiutil.GVKForObject(d.Object, scheme)
		_, d.FromChart = b.fromChart.Load(kindAndName(d.Object))
		d.Skipped, d.NoWebhook, d.ReadyWhen = b.skippedHooks.match(d.Object.GetName()), b.skippedWebhooks.match(d.Object.GetName()), b.conditions[kind.Kind]
		for j, c := range b.ceded {
			if kind.Kind == c.kind && d.Object.GetName() == c.name {
				d.Ceded, matched[j] = slices.Concat(d.Ceded, c.fields), true
			}
		}
	}
	// The provider would otherwise overwrite the fields of an object that a new version has renamed.
	if i := slices.Index(matched, false); i >= 0 {
		return collected{}, fmt.Errorf("it cedes fields of the %s %s, and has no such object", b.ceded[i].kind, b.ceded[i].name)
	}
	return collected{b.desired, b.images}, nil
}

// AuthorTimeout is the timeout of the context that the author's Plan, Status and hook functions get.
const AuthorTimeout = 30 * time.Second

// Wait is the error with which the author's code asks to be called again later.
type Wait string

func (e Wait) Error() string { return string(e) }

// InvalidSpec is the error for a spec that the tenant has to change.
type InvalidSpec string

func (e InvalidSpec) Error() string { return string(e) }

// AuthorInput holds the arguments for the author's code. Config is nil if there is no ProviderConfig.
type AuthorInput struct {
	Service api.Service
	Config  api.Config
	// Undecodable is set if Service lacks fields of its spec, because they do not fit their Go types.
	Undecodable error
}

// Readable returns the input for a hook or for Status. A spec that does not decode is replaced with the applied one, if there
// is one, because a field that is missing only for that reason is not the tenant's choice. A channel or a retired version is
// replaced with the version that the service has.
func (in AuthorInput) Readable(rec *record.Record) AuthorInput {
	if rec == nil {
		return in
	}
	if in.Undecodable != nil && rec.Upgrade.Applied.Spec != nil {
		if applied, err := withSpec(in.Service, rec.Upgrade.Applied.Spec); err == nil {
			in.Service, in.Undecodable = applied, nil
		}
	}
	if source := rec.Upgrade.Source(); source.Version != "" && source.Ordered == in.Service.GetServiceSpec().Version {
		in.Service = withVersion(in.Service, source.Version)
	}
	return in
}

// RefuseSpec returns the Stop for a spec that the tenant has to change.
func RefuseSpec(cause error) *status.Stop {
	return status.Failing(status.InvalidSpec, "The spec is refused: %s", text.Cause(cause)).UntilChange()
}

// Call runs code on copies of the input, with a timeout, and turns a panic into an error.
//
// Callers must report the error as text and not wrap it. Otherwise a Conflict from the author's code would look like a
// write conflict of the runtime, which is retried silently.
func (in AuthorInput) Call(ctx context.Context, timeout time.Duration, code func(context.Context, api.Service, api.Config) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			// The cause may quote a tenant's Secret, so it is logged later with the Stop, which redacts secrets.
			log.FromContext(ctx).Error(nil, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	var cfg api.Config
	if in.Config != nil {
		cfg = in.Config.DeepCopyObject().(api.Config)
	}
	return code(ctx, in.Service.DeepCopyObject().(api.Service), cfg)
}
