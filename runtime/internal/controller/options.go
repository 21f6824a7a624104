package controller

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/plan/serving"
)

const (
	commandInit    = "init"
	commandRun     = "run"
	commandPlan    = "plan"
	commandImages  = "images"
	commandInspect = "inspect"
	commandVersion = "version"

	usage = `Usage: <provider> COMMAND [flags]

  init     install the provider's CRDs and register its service kind, then exit
  run      serve tenants until stopped
  plan     print what a service object would put on each cluster; needs no cluster
  images   list the images of every version; needs no cluster
  inspect  explain the service object NAMESPACE/NAME; changes nothing
  version  print the versions of the provider and of its runtime

init and run need --provider-name and POD_NAMESPACE. They and inspect reach the platform
cluster through KUBECONFIG or the pod's service account. Add --help to a command for its flags.
`
)

const defaultFenceSettle = time.Second

type Options struct {
	command        string
	name           string
	environment    string
	verbosity      slog.Level
	accessTimeout  time.Duration
	requestTimeout time.Duration

	leaderElect    bool
	metricsAddress string
	metricsSecure  bool
	probeAddress   string
	pprofAddress   string
	workers, burst int
	qps            float64
	fenceSettle    time.Duration
	tokenLifetime  time.Duration
	releaseTimeout time.Duration

	certificatePeriod time.Duration

	serviceFile, configFile string
	json                    bool

	inspected types.NamespacedName
	output    string
}

// ParseOptions parses and validates args. adapter is nil unless the provider was migrated.
func ParseOptions(args []string, adapter *migrated.Adapter, help io.Writer) (Options, error) {
	switch {
	case len(args) == 0:
		return Options{}, fmt.Errorf("a command is required\n\n%s", usage)
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]):
		_, _ = io.WriteString(help, usage)
		return Options{}, flag.ErrHelp
	case !slices.Contains([]string{commandInit, commandRun, commandPlan, commandImages, commandInspect, commandVersion}, args[0]):
		return Options{}, fmt.Errorf("unknown command %q\n\n%s", args[0], usage)
	}

	o := Options{command: args[0]}
	flags := o.flags()
	if adapter != nil && adapter.Flags != nil {
		adapter.Flags(flags)
	}
	err := flags.Parse(args[1:])
	if err == nil && o.command == commandInspect {
		// Flags may follow the name.
		o.inspected.Namespace, o.inspected.Name, _ = strings.Cut(flags.Arg(0), "/")
		err = flags.Parse(flags.Args()[min(1, flags.NArg()):])
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
		return o, err
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.command == commandInspect && len(validation.IsDNS1123Label(o.inspected.Namespace))+len(validation.IsDNS1123Subdomain(o.inspected.Name)) > 0:
		return o, errors.New("inspect needs the NAMESPACE/NAME of a service object")
	case o.command == commandInspect && o.output != "text" && o.output != "json":
		return o, errors.New("-o must be text or json")
	case o.offline(), o.command == commandInspect, o.command == commandVersion:
		return o, nil
	case o.name == "":
		return o, errors.New("--provider-name is required: it is the name of the ServiceProvider")
	case o.accessTimeout <= 0 || o.requestTimeout <= 0:
		return o, errors.New("--access-timeout and --request-timeout must be positive")
	case o.command == commandRun && (o.workers < 1 || o.fenceSettle < 0 || o.releaseTimeout < 0):
		return o, errors.New("--workers must be at least 1, and --fence-settle and --release-timeout cannot be negative")
	case o.command == commandRun && (o.qps < 0 || o.burst < 1):
		return o, errors.New("--kube-api-qps cannot be negative, and --kube-api-burst must be at least 1")
	case o.command == commandRun && o.tokenLifetime < 10*time.Minute:
		return o, errors.New("--token-lifetime must be at least 10m, the least that an API server issues")
	case o.command == commandRun && (o.certificatePeriod <= 0 || o.certificatePeriod > serving.Period):
		return o, fmt.Errorf("--certificate-period must be positive, and at most %s", serving.Period)
	}
	return o, nil
}

func (o *Options) offline() bool { return o.command == commandPlan || o.command == commandImages }

func (o *Options) flags() *flag.FlagSet {
	flags := flag.NewFlagSet(o.command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	switch o.command {
	case commandVersion:
		return flags
	case commandInspect:
		flags.StringVar(&o.name, "provider-name", "", "name of the ServiceProvider; needed only if there are several for this kind")
		flags.StringVar(&o.output, "o", "text", "text or json")
		flags.DurationVar(&o.requestTimeout, "request-timeout", 15*time.Second, "how long one request to a cluster may take")
		return flags
	case commandPlan, commandImages:
		flags.StringVar(&o.serviceFile, "service", "config/samples/service.yaml", "file with the service object")
		flags.StringVar(&o.configFile, "config", "config/samples/providerconfig.yaml", "file with the ProviderConfig")
		if o.command == commandImages {
			flags.BoolVar(&o.json, "json", false, "print JSON, which also has the charts that are pulled")
		}
		return flags
	}
	flags.StringVar(&o.name, "provider-name", "", "name of the ServiceProvider, and of its ProviderConfig")
	flags.StringVar(&o.environment, "environment", "", "name of the landscape, for the log")
	flags.TextVar(&o.verbosity, "verbosity", slog.LevelInfo, "DEBUG, INFO or ERROR")
	flags.DurationVar(&o.accessTimeout, "access-timeout", 10*time.Minute, "how long to wait for access to the onboarding cluster, and under orphan or force to a ControlPlane")
	flags.DurationVar(&o.requestTimeout, "request-timeout", 15*time.Second, "how long one request to a cluster may take")
	if o.command == commandRun {
		flags.BoolVar(&o.leaderElect, "leader-elect", false, "act only while holding a Lease on the platform cluster")
		flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "address for /metrics; 0 switches it off")
		flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "serve /metrics over TLS")
		flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "address for /healthz and /readyz; 0 switches them off")
		flags.IntVar(&o.workers, "workers", 16, "how many service objects to work on at once")
		flags.Float64Var(&o.qps, "kube-api-qps", 0, "most requests a second to each cluster; 0 leaves that to its API server")
		flags.IntVar(&o.burst, "kube-api-burst", 100, "how many requests may exceed --kube-api-qps at once")
		flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", "address for Go's profiles; 0 switches them off")
		flags.DurationVar(&o.tokenLifetime, "token-lifetime", 24*time.Hour, "lifetime of the tokens with which pods on a workload cluster reach the ControlPlane")
		flags.DurationVar(&o.certificatePeriod, "certificate-period", serving.Period, "time between two renewals of the certificate of webhooks on a workload cluster")
		flags.DurationVar(&o.releaseTimeout, "release-timeout", time.Minute, "how long the platform gets to revoke each request of a deleted service")
		flags.DurationVar(&o.fenceSettle, "fence-settle", defaultFenceSettle, "time for a proved fence, or a CRD's new storage version, to reach all API servers of a ControlPlane")
	}
	return flags
}
