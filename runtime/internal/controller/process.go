// Package controller is the process of a provider. It has its commands, wires up each reconcile,
// and calls the author's hooks and Status. The flow of a reconcile is in the package lifecycle.
package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/teardown"
)

// Definition is a provider.Provider that has been validated, without its type parameters.
type Definition struct {
	Scheme                  *runtime.Scheme
	Group                   api.Group
	ServiceKind, ConfigKind schema.GroupVersionKind
	CRDs                    fs.FS
	NewService              func() api.Service
	NewConfig               func() api.Config

	// Plan is nil for a migrated provider that has none. Status is nil if the author has none.
	Plan   plan.Func
	Status StatusFunc
	Hooks  map[teardown.Hook]HookFunc
	Holds  func(api.Config) (secrets, configMaps []string)
	Terms  lifecycle.Terms
	// TenantKinds are the kinds that a plan may read in the namespace of the service object.
	TenantKinds []references.Kind
	// Scope has the author's Guard and Exempt. Each service adds its own CRDs and objects.
	Scope guard.Scope

	Workload, HideNames, TakeOver                      bool
	OnboardingController, TenantController, ConfigName string
	Roles                                              platform.Roles
	// Adapter is nil unless the provider was migrated.
	Adapter *migrated.Adapter
}

// The package provider sets these functions. With them, the packages compat and providertest reach
// the unexported parts of a *provider.Provider, so that no internal type appears in the authors' API.
var (
	Define     func(provider any) (*Definition, error)
	SetAdapter func(provider any, adapter *migrated.Adapter)
)

func (d *Definition) Records() record.Records {
	return record.Records{Group: d.Group, Controller: d.TenantController}
}

// Preview returns a runner for the plan that needs no cluster.
func (d *Definition) Preview() plan.Preview {
	return plan.Preview{
		Plan: d.Plan, Scheme: d.Scheme, Group: d.Group, Controller: d.TenantController, Workload: d.Workload,
		TenantKinds: d.TenantKinds, ServiceKind: d.ServiceKind, ConfigKind: d.ConfigKind,
	}
}

// Environment is provider.Environment, which documents the fields.
type Environment struct {
	Platform       *rest.Config
	Namespace      string
	Output, Stdout io.Writer
	UseLogger      func(logr.Logger)
	Clock          clock.PassiveClock
	GrantPoll      time.Duration
	Build          string
}

// Execute runs the command in args until it is done or ctx ends.
func (d *Definition) Execute(ctx context.Context, env Environment, args ...string) error {
	env.Output = cmp.Or(env.Output, io.Discard)
	opts, err := ParseOptions(args, d.Adapter, env.Output)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	env.Stdout = cmp.Or(env.Stdout, io.Discard)
	switch opts.command {
	case commandVersion:
		_, err := fmt.Fprintf(env.Stdout, "provider %s\nruntime %s\n", ownVersion(), runtimeVersion)
		return err
	case commandInspect:
		return d.inspect(ctx, opts, env)
	case commandPlan, commandImages:
		return printPlan(ctx, d, opts, env.Stdout, env.Output)
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(env.Output, &slog.HandlerOptions{Level: opts.verbosity})).
		WithValues("provider", opts.name, "environment", opts.environment)
	if env.UseLogger != nil {
		env.UseLogger(logger)
	}
	logger.Info("Starting", "command", opts.command, "version", ownVersion(), "runtimeVersion", runtimeVersion)

	proc, err := NewProcess(d, opts, env)
	if err != nil {
		return err
	}
	if opts.command == commandInit {
		return proc.initialize(log.IntoContext(ctx, logger))
	}
	return proc.run(log.IntoContext(ctx, logger))
}

func printPlan(ctx context.Context, d *Definition, opts Options, out, warnings io.Writer) error {
	if d.Plan == nil {
		return errors.New("a migrated provider has no plan to print")
	}
	preview, c := d.Preview(), plan.Case{Service: d.NewService(), Config: d.NewConfig()}
	if err := preview.Read(&c, opts.serviceFile, opts.configFile); err != nil {
		return err
	}
	if opts.command == commandImages {
		list, err := preview.Artifacts(ctx, c)
		for _, image := range list.Undeclared {
			fmt.Fprintf(warnings, "Warning: %s, is not listed unless Plan names it in DeclareImages\n", image)
		}
		if err == nil && opts.json {
			return json.NewEncoder(out).Encode(list)
		}
		for _, image := range list.Images {
			fmt.Fprintln(out, image)
		}
		return err
	}
	result, err := preview.Run(ctx, c)
	if err != nil {
		return err
	}
	return result.Print(out)
}

// Process is one provider, started with one set of options.
type Process struct {
	*Definition
	Options
	namespace      string
	platformConfig *rest.Config
	platform       platform.Platform
	clock          clock.PassiveClock
	grantPoll      time.Duration
	// build identifies the provider's code. It is set only for the command run.
	build string
}

// NewProcess connects to the platform cluster.
func NewProcess(def *Definition, opts Options, env Environment) (*Process, error) {
	if env.Namespace == "" && opts.command != commandInspect {
		return nil, errors.New("POD_NAMESPACE must name the provider's namespace on the platform cluster")
	}
	if env.Platform == nil {
		var err error
		env.Platform, err = config.GetConfig()
		if err != nil {
			return nil, fmt.Errorf("finding the platform cluster: %w", err)
		}
	}
	name := func(given, fallback string) string {
		return strings.ReplaceAll(cmp.Or(given, fallback), migrated.ProviderName, opts.name)
	}
	def.OnboardingController = name(def.OnboardingController, string(def.Group))
	def.TenantController, def.ConfigName = name(def.TenantController, opts.name), name(def.ConfigName, opts.name)

	p := &Process{Definition: def, Options: opts, namespace: env.Namespace, platformConfig: env.Platform, grantPoll: env.GrantPoll}
	p.clock = cmp.Or[clock.PassiveClock](env.Clock, clock.RealClock{})
	live, err := p.LiveClient(env.Platform)
	if err != nil {
		return nil, fmt.Errorf("connecting to the platform cluster: %w", err)
	}
	if p.build = env.Build; p.build == "" && opts.command == commandRun {
		if p.build, err = executableDigest(); err != nil {
			return nil, fmt.Errorf("reading the provider's executable: %w", err)
		}
	}
	debug := os.Getenv("DEV_DEBUG")
	p.platform = platform.Platform{
		Client:        live,
		LocalAccess:   debug == "1" || strings.EqualFold(debug, "true"),
		WrapTransport: env.Platform.WrapTransport,
	}
	return p, nil
}

// LiveClient returns a client with no cache.
func (p *Process) LiveClient(cfg *rest.Config) (client.Client, error) {
	return client.New(p.bounded(cfg), client.Options{Scheme: p.Scheme})
}

// bounded returns cfg with --request-timeout, and a rate limit that all clients made from it share.
func (p *Process) bounded(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout, cfg.QPS = p.requestTimeout, -1
	if p.qps > 0 {
		cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(p.qps), p.burst)
	}
	return cfg
}

func (p *Process) connectOnboarding(ctx context.Context, permissions ...platform.Permission) (*rest.Config, error) {
	log.FromContext(ctx).Info("Requesting access to the onboarding cluster")
	ctx, cancel := context.WithTimeout(ctx, p.accessTimeout)
	defer cancel()
	var token platform.Token
	if p.Adapter != nil && p.command == commandRun {
		token = p.Adapter.Onboarding
	}
	token.Permissions = slices.Concat(token.Permissions, permissions)
	cfg, err := platform.Onboarding{
		Platform: p.platform, Controller: p.OnboardingController, Namespace: p.namespace, Command: p.command, Token: token, Poll: p.grantPoll,
	}.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("getting access to the onboarding cluster: %w", err)
	}
	return cfg, nil
}
