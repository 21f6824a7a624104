package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/legacy"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/platform"
)

// Main runs the subcommand on the command line, `init`, `run`, `plan` or `images`, until it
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
	// Output takes the log and the help text. Nil discards them.
	Output io.Writer
	// Stdout takes what `plan` and `images` print. Nil discards it.
	Stdout io.Writer

	useLogger func(logr.Logger)
	// Tests set clock to skip the runtime's grace periods, and grantPoll to start faster.
	clock     clock.PassiveClock
	grantPoll time.Duration
}

// Execute is Main for a test: it runs the command in args until it is done or ctx
// ends, and sets no global state but metrics. Several may run in one process.
func (p Provider[S, C]) Execute(ctx context.Context, env Environment, args ...string) error {
	def, err := p.define()
	if err != nil {
		return fmt.Errorf("the Provider is not valid: %w", err)
	}
	env.Output = cmp.Or(env.Output, io.Discard)
	opts, err := parseOptions(args, def.adapter, env.Output)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if opts.offline() {
		return printPlan(ctx, def, opts, cmp.Or(env.Stdout, io.Discard))
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(env.Output, &slog.HandlerOptions{Level: opts.verbosity})).
		WithValues("provider", opts.name, "environment", opts.environment)
	if env.useLogger != nil {
		env.useLogger(logger)
	}

	proc, err := newProcess(def, opts, env)
	if err != nil {
		return err
	}
	if opts.command == commandInit {
		return proc.initialize(log.IntoContext(ctx, logger))
	}
	return proc.run(log.IntoContext(ctx, logger))
}

// printPlan is the commands `plan` and `images`.
func printPlan(ctx context.Context, d *definition, opts options, out io.Writer) error {
	if d.plan == nil {
		return errors.New("a migrated provider has no plan to print")
	}
	preview, c := d.preview(), planning.Case{Service: d.newService(), Config: d.newConfig()}
	if err := preview.Read(&c, opts.serviceFile, opts.configFile); err != nil {
		return err
	}
	if opts.command == commandImages {
		list, err := preview.Artifacts(ctx, c)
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

// process is one provider, started with one set of options.
type process struct {
	*definition
	options
	namespace      string
	platformConfig *rest.Config
	platform       platform.Platform
	clock          clock.PassiveClock
	grantPoll      time.Duration
}

func newProcess(def *definition, opts options, env Environment) (*process, error) {
	if env.Namespace == "" {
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
		return strings.ReplaceAll(cmp.Or(given, fallback), legacy.ProviderName, opts.name)
	}
	def.onboardingController = name(def.onboardingController, string(def.group))
	def.tenantController, def.configName = name(def.tenantController, opts.name), name(def.configName, opts.name)

	p := &process{definition: def, options: opts, namespace: env.Namespace, platformConfig: env.Platform, grantPoll: env.grantPoll}
	p.clock = cmp.Or[clock.PassiveClock](env.clock, clock.RealClock{})
	live, err := p.liveClient(env.Platform)
	if err != nil {
		return nil, fmt.Errorf("connecting to the platform cluster: %w", err)
	}
	debug := os.Getenv("DEV_DEBUG")
	p.platform = platform.Platform{
		Client:        live,
		LocalAccess:   debug == "1" || strings.EqualFold(debug, "true"),
		WrapTransport: env.Platform.WrapTransport,
	}
	return p, nil
}

func (p *process) liveClient(cfg *rest.Config) (client.Client, error) {
	return client.New(p.bounded(cfg), client.Options{Scheme: p.scheme})
}

// bounded returns cfg with --request-timeout, and a rate limit that all clients made from it share.
func (p *process) bounded(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout, cfg.QPS = p.requestTimeout, -1
	if p.qps > 0 {
		cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(p.qps), p.burst)
	}
	return cfg
}

func (p *process) connectOnboarding(ctx context.Context, rules ...rbacv1.PolicyRule) (*rest.Config, error) {
	log.FromContext(ctx).Info("Requesting access to the onboarding cluster")
	ctx, cancel := context.WithTimeout(ctx, p.accessTimeout)
	defer cancel()
	var token platform.Token
	if p.adapter != nil && p.command == commandRun {
		token = p.adapter.Onboarding
	}
	token.Permissions = slices.Concat(token.Permissions, []platform.Permission{{Rules: rules}})
	cfg, err := platform.Onboarding{
		Platform: p.platform, Controller: p.onboardingController, Namespace: p.namespace, Command: p.command, Token: token, Poll: p.grantPoll,
	}.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("getting access to the onboarding cluster: %w", err)
	}
	return cfg, nil
}
