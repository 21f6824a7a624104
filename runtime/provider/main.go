package provider

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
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
	// Output receives the log and the help text. Nil discards them.
	Output io.Writer
	// Stdout receives what `plan` and `images` print. Nil discards it.
	Stdout io.Writer

	useLogger func(logr.Logger)
	// Tests set clock to skip the runtime's grace periods, and grantPoll to start faster.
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
		UseLogger: env.useLogger, Clock: env.clock, GrantPoll: env.grantPoll,
	}
}
