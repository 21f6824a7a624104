package provider

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
)

// Plan collects the objects of one service, and gives access to what they may
// depend on. In a preview, which the command `plan` makes, there is no cluster.
type Plan plan.Builder

func (p *Plan) builder() *plan.Builder { return (*plan.Builder)(p) }

// ControlPlane returns the tenant's cluster as a place for objects. namespace is
// for the namespaced objects that name none. Missing namespaces are created.
func (p *Plan) ControlPlane(namespace string) Target {
	return Target{plan: p, namespace: namespace}
}

// Workload is ControlPlane for a service whose pods run on a workload cluster.
// The workloads go there, with what they mount and what selects them, and reach
// the ControlPlane as their ServiceAccount. It needs [Provider.Workload].
func (p *Plan) Workload(namespace string) Target {
	return Target{plan: p, namespace: namespace, relocate: true}
}

// Once returns what build returned when it was last called for this name and these
// inputs, for this tenant, by any process. It is for objects with random content.
// They are kept in a Secret on the platform cluster, and must fit 1 MiB compressed.
// The result that the service runs with is kept until one for other inputs is applied.
// A take-over calls build more often, and keeps the live value of whatever differs between two calls.
func (p *Plan) Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return p.builder().Env().Once(ctx, name, inputs, build)
}

// Cede leaves fields of the plan's objects of that kind and name to whoever changes them,
// such as the service itself. They are set where they are missing, and otherwise left alone,
// by repairs and by new versions. Spell a field as the Event DriftRepaired does, with [*]
// for any item of a list: "webhooks[*].failurePolicy". A field covers all below it.
func (p *Plan) Cede(kind, name string, fields ...string) { p.builder().Cede(kind, name, fields) }

// SkipHooks leaves out the plan's hooks of these names, a chart's included. In a name, * stands
// for any text, so "*" switches them all off. A hook is an object with the annotation
// helm.sh/hook; see `spr guide hooks`.
func (p *Plan) SkipHooks(names ...string) { p.builder().SkipHooks(names) }

// ControlPlaneConfig reaches the tenant's cluster, to read from it. In a preview it is nil.
func (p *Plan) ControlPlaneConfig() *rest.Config { return p.builder().Env().ControlPlaneConfig() }

// Secret reads a Secret in the provider's namespace. Name it in [Provider.Holds],
// so that it stays and a change is followed at once. In a preview it has no data.
// It refuses the platform's own: a kubeconfig that it issued, a ServiceAccount's token,
// and a provider's webhook key.
func (p *Plan) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return p.builder().Env().Secret(ctx, name)
}

// TenantSecret reads a Secret that the tenant keeps beside the service object, in its
// namespace. It needs [Provider.TenantSecrets]. The result has the name, the type and those
// keys, or all keys if none is given, and can be added to the plan as it is.
//
// Return its error: it tells the tenant which Secret or key is missing. A change to
// the Secret starts a pass at once. Its values are hidden in all messages of the pass.
func (p *Plan) TenantSecret(ctx context.Context, name string, keys ...string) (*corev1.Secret, error) {
	return p.builder().Env().Tenant().Secret(ctx, name, keys)
}

// TenantConfigMap is TenantSecret for a ConfigMap. It needs [Provider.TenantConfigMaps].
func (p *Plan) TenantConfigMap(ctx context.Context, name string, keys ...string) (*corev1.ConfigMap, error) {
	return p.builder().Env().Tenant().ConfigMap(ctx, name, keys)
}

// AppliedVersion returns the version that was last applied in full, which the tenant cannot
// forge. It is empty until then, also for a service that is adopted. Use it to refuse a step
// with [InvalidSpec]. Objects must not depend on it: it changes as soon as they are applied.
func (p *Plan) AppliedVersion() string { return p.builder().Env().AppliedVersion() }

// CABundle returns the certificates that the config's caBundleRef names, if any.
func (p *Plan) CABundle(ctx context.Context) (string, error) { return p.builder().Env().CABundle(ctx) }

// Warn sends an Event about the service object. Call it from within Once, or it
// is sent on every pass.
func (p *Plan) Warn(reason, message string) { p.builder().Env().Warn(reason, message) }

// Target is a place for objects.
type Target struct {
	plan      *Plan
	namespace string
	relocate  bool
}

// Add installs objs. One that exists, and that no spr provider made, is reported
// and left alone. One annotated helm.sh/resource-policy=keep is kept.
func (t Target) Add(objs ...client.Object) { t.add(objects.Options{}, objs) }

// Keep is Add for objects that are never removed, such as a volume claim.
func (t Target) Keep(objs ...client.Object) { t.add(objects.Options{Keep: true}, objs) }

// Adopt is Add for objects that are overwritten if they exist. From then on they are the
// provider's, and are removed with the service. Whatever installed them is left as it is, and can
// still delete them: for a whole installation, use [Provider.TakeOver].
func (t Target) Adopt(objs ...client.Object) { t.add(objects.Options{Adopt: true}, objs) }

func (t Target) add(options objects.Options, objs []client.Object) {
	options.Relocate = t.relocate
	t.plan.builder().Add(t.namespace, options, objs)
}
