// Package provider runs a service provider. It installs the objects of a Plan into each tenant's ControlPlane, repairs
// drift, and removes the service only when no user resource depends on it.
//
// An author fills in a [Provider] and passes it to [Main].
package provider

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/plan"
)

// Provider describes a service provider. S and C are pointers to its service type
// and its ProviderConfig type. AddToScheme, CRDs and Plan are required.
type Provider[S api.Service, C api.Config] struct {
	// AddToScheme registers S and C, their lists, and any other Go types that Plan
	// or the hooks use. The built-in kinds and CRDs are known already.
	AddToScheme func(*runtime.Scheme) error

	// CRDs holds the provider's own CRDs, as YAML files at any depth. `init` puts
	// each on the cluster that its label openmcp.cloud/cluster names.
	CRDs fs.FS

	// Plan lists the objects of the service. It runs on every reconcile, for several tenants at once, and must give the same
	// objects for the same input. Any difference starts an upgrade, which is checked before it is applied, and objects that
	// Plan no longer lists are removed. An error, a panic or an empty plan shows in status, and the service stays as it is.
	// Plan is also called with the spec and the config that were last applied, and for previews. obj's spec.version is never
	// a channel. A deletion does not need Plan. It may
	// return [InvalidSpec] or [Wait]. See `spr guide plan`.
	Plan func(ctx context.Context, obj S, cfg C, p *Plan) error

	// Status, if set, reads the live service, and sets conditions and the author's own fields of obj.Status, which start out
	// empty. It runs on every reconcile after the plan's objects are applied, whether they are ready or not, so what it
	// reads may be missing. It should change nothing, and give the same result while the service stays the same.
	//
	// After [Wait], any other error or a panic, Ready is false, the fields stay as they were, and the conditions are
	// Unknown. Status never delays a deletion or an upgrade.
	Status func(ctx context.Context, obj S, cfg C, s *Status) error

	// TenantSecrets and TenantConfigMaps allow [Plan.TenantSecret] and [Plan.TenantConfigMap].
	// Each makes the provider request the right to read that kind on the onboarding cluster.
	TenantSecrets, TenantConfigMaps bool

	Hooks Hooks[S, C]

	// Guard names further kinds whose objects block deletion. Select the CRDs that the service installs itself by group,
	// category or label, and built-in kinds with a selector. Every CRD in the plan is guarded without being named.
	Guard []guard.Match

	// Exempt matches the objects that the service creates for itself, by kind, label, namespace or name. They do not block
	// deletion, and are deleted with their CRD. An object whose owner references all lead to the plan's objects needs no
	// entry.
	Exempt []guard.Match

	// Workload requests a workload cluster for each tenant, which [Plan.Workload] needs. It disables the policy orphan,
	// because nothing would renew the pods' tokens.
	Workload bool

	// TakeOver takes over every tenant's existing installation from Helm, a Flux HelmRelease or kubectl. The annotation
	// <group>/take-over does the same for one tenant. See `spr guide takeover`.
	TakeOver bool

	// HideBlockerNames keeps the names of user resources out of status and Events,
	// which people with no access to the ControlPlane may read.
	HideBlockerNames bool

	// DisableOrphan and DisableForce make that deletion policy an invalid value.
	// Without orphan, an unmanaged object cannot be deleted either.
	DisableOrphan, DisableForce bool

	// Holds names what a config refers to beyond its pull secrets and its CA bundle.
	// Such objects cannot be deleted while a service depends on the config.
	Holds func(cfg C) Holds

	// OnboardingController and TenantController are part of the names of the provider's requests. They default to the API
	// group and to --provider-name. After a change to either, the provider no longer finds its existing requests and
	// records.
	OnboardingController, TenantController string

	// adapter has the code of a migrated provider. The package compat sets it.
	adapter *migrated.Adapter
}

// Holds names objects in the provider's namespace on the platform cluster.
type Holds struct {
	Secrets    []string
	ConfigMaps []string
}

// Wait returns the error with which a hook, Plan or Status says "not yet". It is not a failure: the function is called again
// with a backoff. The tenant reads the reason, so it should say what is awaited. If Plan waits, none of its objects is
// applied.
func Wait(reason string) error { return plan.Wait(reason) }

// InvalidSpec returns the error with which Plan refuses a tenant's spec. The tenant reads the message, so it should name the
// field and what to put there. A running service stays as it is, and its drift is still repaired. Plan is not retried until
// the next edit or poll.
func InvalidSpec(message string) error { return plan.InvalidSpec(message) }

// Main runs the subcommand on the command line, such as `init` or `run`, until it
// is done or the process gets SIGINT or SIGTERM. On failure it exits with status 1.
func Main[S api.Service, C api.Config](p Provider[S, C]) {
	env := Environment{
		Namespace: os.Getenv("POD_NAMESPACE"),
		Output:    os.Stderr,
		Stdout:    os.Stdout,
		useLogger: func(logger logr.Logger) {
			log.SetLogger(logger)
			klog.SetLogger(logger)
		},
	}
	if err := p.Execute(signals.SetupSignalHandler(), env, os.Args[1:]...); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

// Environment is what a provider otherwise takes from its process.
type Environment struct {
	// Platform reaches the platform cluster. Its WrapTransport, if any, wraps the
	// requests to every cluster. Nil means $KUBECONFIG, or else the pod's own cluster.
	Platform *rest.Config
	// Namespace is the provider's namespace on the platform cluster.
	Namespace string
	// Output receives the log and the help text. Nil discards them.
	Output io.Writer
	// Stdout receives what `plan`, `images`, `inspect` and `version` print. Nil discards it.
	Stdout io.Writer

	useLogger func(logr.Logger)
	// Tests set clock to skip the runtime's grace periods, grantPoll to start faster, and build to act as another executable.
	build     string
	clock     clock.PassiveClock
	grantPoll time.Duration
}

// Execute is Main for a test. It runs the command in args until it is done or ctx ends. It sets no global state except
// metrics, so several providers may run in one process.
func (p Provider[S, C]) Execute(ctx context.Context, env Environment, args ...string) error {
	def, err := p.define()
	if err != nil {
		return fmt.Errorf("the Provider is not valid: %w", err)
	}
	return def.Execute(ctx, env.internal(), args...)
}

func (env Environment) internal() controller.Environment {
	return controller.Environment{
		Platform: env.Platform, Namespace: env.Namespace, Output: env.Output, Stdout: env.Stdout,
		UseLogger: env.useLogger, Clock: env.clock, GrantPoll: env.grantPoll, Build: env.build,
	}
}
