package provider

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// Plan collects the objects of one service, and gives access to their inputs. In a preview (the command `plan`) there is no
// cluster.
type Plan plan.Builder

func (p *Plan) builder() *plan.Builder { return (*plan.Builder)(p) }

// ControlPlane returns the tenant's cluster as a Target. namespace is the default for namespaced objects. Missing namespaces
// are created.
func (p *Plan) ControlPlane(namespace string) Target {
	return Target{plan: p, namespace: namespace}
}

// Workload is like ControlPlane, for a service whose pods run on a workload cluster. The workloads are placed there,
// together with the objects that they mount, the objects that select them and the routes to them. The pods reach the
// ControlPlane as their ServiceAccount, and it reaches their webhooks through the platform's gateway. Workload needs [Provider.Workload].
func (p *Plan) Workload(namespace string) Target {
	return Target{plan: p, namespace: namespace, relocate: true}
}

// WorkloadOnly is like Workload, but puts each object into the tenant's namespace on the workload cluster and nowhere else,
// whatever its kind. namespace is the one by which the plan's other objects refer to it.
func (p *Plan) WorkloadOnly(namespace string) Target {
	return Target{plan: p, namespace: namespace, relocate: true, onWorkload: true}
}

// Expose routes TLS connections from the platform's gateway to a port of one of the plan's Services on the workload cluster.
// It returns the address at which clients reach that port. The pods need a certificate for the host name. If the Service is
// a webhook's, Expose means that the service makes that certificate and sets the caBundle itself.
func (p *Plan) Expose(service string, port int32) (Address, error) {
	host, port, err := p.builder().Expose(pods.Backend{Service: service, Port: port})
	return Address{host, port}, err
}

// Address is where the platform's gateway serves an exposed Service.
type Address struct {
	Host string
	Port int32
}

// String returns host:port.
func (a Address) String() string { return fmt.Sprintf("%s:%d", a.Host, a.Port) }

// SkipWebhooks leaves out the webhook configurations of these names, for a service that must run on a workload cluster with
// no gateway. A CRD of such a name is installed, and its conversion fails. In a name, * matches any text.
func (p *Plan) SkipWebhooks(names ...string) { p.builder().SkipWebhooks(names) }

// ReadyWhen makes the plan's custom resources of a kind ready only while all these conditions are True, as in
// ReadyWhen("Provider", "Installed", "Healthy"). Without it, a resource that has no condition Ready counts as ready.
func (p *Plan) ReadyWhen(kind string, conditions ...string) { p.builder().ReadyWhen(kind, conditions) }

// DeclareImages names images that the service starts by itself. Wherever an object other than a Secret has one of them, with
// any tag, it is listed by `make images` and gets the operator's mirror. An image that is declared with a tag is always listed.
func (p *Plan) DeclareImages(names ...string) { p.builder().DeclareImages(names) }

// Once calls build once for this tenant, name and inputs, and from then on returns the stored result. Use it for objects
// with random content. Results are stored in a Secret on the platform cluster, and must fit 1 MiB compressed. The result
// that the service runs with is kept until a result for other inputs is applied. In a take-over, and after a
// restore from a backup, build is called several times, and every field that differs between two calls keeps its live value.
func (p *Plan) Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return p.builder().Env().Once(ctx, name, inputs, build)
}

// Cede leaves fields of the plan's objects of that kind and name to whoever changes them, such as the service itself. The
// fields are set if they are missing. Otherwise neither repairs nor upgrades change them. Spell a field as the Event
// DriftRepaired does, with [*] for any item of a list: "webhooks[*].failurePolicy". A field includes its subfields.
func (p *Plan) Cede(kind, name string, fields ...string) { p.builder().Cede(kind, name, fields) }

// SkipHooks leaves out the hooks of these names, including a chart's hooks. In a name, * matches any text, so "*" skips all
// hooks. A hook is an object with the annotation helm.sh/hook; see `spr guide hooks`.
func (p *Plan) SkipHooks(names ...string) { p.builder().SkipHooks(names) }

// ControlPlaneConfig returns a config for reading from the tenant's cluster. In a preview it is nil.
func (p *Plan) ControlPlaneConfig() *rest.Config { return p.builder().Env().ControlPlaneConfig() }

// Secret reads a Secret in the provider's namespace. Name it in [Provider.Holds], so that it cannot be deleted and a change
// triggers a reconcile. In a preview it has no data. Secret refuses to read the platform's credentials: a kubeconfig that
// the platform issued, a ServiceAccount's token, or a provider's webhook key.
func (p *Plan) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return p.builder().Env().Secret(ctx, name)
}

// TenantSecret reads a Secret in the namespace of the service object. It needs [Provider.TenantSecrets]. The result has the
// name, the type and the given keys, or all keys if none is given, and can be added to the plan as it is.
//
// Return its error, which tells the tenant which Secret or key is missing. A change to the Secret triggers a reconcile. The
// Secret's values are hidden in status and Events.
func (p *Plan) TenantSecret(ctx context.Context, name string, keys ...string) (*corev1.Secret, error) {
	return p.builder().Env().Tenant().Secret(ctx, name, keys)
}

// TenantConfigMap is TenantSecret for a ConfigMap. It needs [Provider.TenantConfigMaps].
func (p *Plan) TenantConfigMap(ctx context.Context, name string, keys ...string) (*corev1.ConfigMap, error) {
	return p.builder().Env().Tenant().ConfigMap(ctx, name, keys)
}

// AppliedVersion returns the version that was last fully applied, which the tenant cannot forge. It is empty before that,
// even for an adopted service. Use it to refuse an upgrade path with [InvalidSpec]. Objects must not depend on it, because
// it changes as soon as they are applied.
func (p *Plan) AppliedVersion() string { return p.builder().Env().AppliedVersion() }

// CABundle returns the certificates that the config's caBundleRef names, if any.
func (p *Plan) CABundle(ctx context.Context) (string, error) { return p.builder().Env().CABundle(ctx) }

// Warn sends an Event about the service object. Call it inside Once, or the Event is sent on every reconcile.
func (p *Plan) Warn(reason, message string) { p.builder().Env().Warn(reason, message) }

// Target is a place for objects.
type Target struct {
	plan                 *Plan
	namespace            string
	relocate, onWorkload bool
}

// Add installs objs. An existing object that no spr provider created is reported and left alone. An object with the
// annotation helm.sh/resource-policy=keep is never removed.
func (t Target) Add(objs ...client.Object) { t.add(objects.Options{}, objs) }

// Keep is Add for objects that are never removed, such as a volume claim.
func (t Target) Keep(objs ...client.Object) { t.add(objects.Options{Keep: true}, objs) }

// Adopt is Add for objects that are overwritten if they exist. They then belong to the provider, and are removed with the
// service. The tool that installed them can still delete them, so use [Provider.TakeOver] for a whole installation.
func (t Target) Adopt(objs ...client.Object) { t.add(objects.Options{Adopt: true}, objs) }

func (t Target) add(options objects.Options, objs []client.Object) {
	options.Relocate, options.OnWorkload = t.relocate, t.onWorkload
	t.plan.builder().Add(t.namespace, options, objs)
}
