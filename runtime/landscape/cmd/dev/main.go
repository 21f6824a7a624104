// Command dev is `make dev`: it runs a provider's binary against a local landscape until it gets SIGINT or SIGTERM. Run it
// in the provider's folder. When a source is saved, it rebuilds BINARY with `make build`, and restarts it.
//
//	dev [--workload] [--workers] BINARY
//
// SPR_CONTROLPLANE and SPR_WORKLOAD may name the kubeconfigs of clusters with nodes. SPR_TENANTS orders the service for that
// many tenants, each with an API server of its own.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
)

const (
	stateDir = ".dev"
	logFile  = stateDir + "/provider.log"
)

var controlPlane = types.NamespacedName{Namespace: "default", Name: "dev"}

func main() {
	var clusters landscape.Options
	flag.BoolVar(&clusters.Workload, "workload", false, "start a workload cluster too, and make the ControlPlanes workerless")
	flag.BoolVar(&clusters.Workers, "workers", false, "keep the ControlPlanes' APIs for pods all the same")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "Usage: dev [--workload] [--workers] BINARY")
		os.Exit(2)
	}
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// In a pipe, Ctrl-C ends the reader first. The next line of the log must not end us before the clusters.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, flag.Arg(0), clusters)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, clusters landscape.Options) error {
	config, err := readSample(configSample)
	if err != nil {
		return err
	}
	controlPlaneFile, workloadFile := os.Getenv("SPR_CONTROLPLANE"), os.Getenv("SPR_WORKLOAD")
	tenants, err := parseTenants(os.Getenv("SPR_TENANTS"), controlPlaneFile)
	if err := cmp.Or(err, refuseSecondRun(ctx), refuseOwnFile(controlPlaneFile), refuseOwnFile(workloadFile)); err != nil {
		return err
	}
	out := &console{to: os.Stdout}
	watch := newWatcher(out)
	defer watch.close()
	maker := &builder{read: watch.read, seen: watch.read()}
	maker.seen.forgetNewerThan(binary)
	watch.stir()

	clusters.Samples = os.DirFS(samplesDir)
	fmt.Println("Starting the clusters...")
	clusters.ControlPlaneKubeconfig, clusters.WorkloadKubeconfig, clusters.Log = controlPlaneFile, workloadFile, os.Stderr
	l, err := landscape.Start(ctx, clusters)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Println("Stopping the landscape...")
		// After a Ctrl-C, the error that run returns is not shown.
		if err := errors.Join(l.Stop(), removeKubeconfigs()); err != nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
		}
	}()

	name := config.GetName()
	if err := errors.Join(writeKubeconfigs(l), l.AddProvider(ctx, name), l.AddControlPlane(ctx, controlPlane)); err != nil {
		return err
	}
	if err := tenants.start(ctx, l); err != nil {
		return err
	}
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	defer os.RemoveAll(buildsDir)

	commands := &provider{name: name, log: output, out: out}
	builds := &supervisor{launcher: commands, out: out}
	if l.ControlPlane.Given {
		given, err := newVisit(l)
		if err != nil {
			return err
		}
		commands.admit = given.admit
		defer func() {
			if err := given.leave(commands, builds.current); err != nil {
				fmt.Fprintln(os.Stderr, "The service may be left in the cluster:", err)
			}
		}()
	}
	defer builds.stop()
	if _, err := builds.replace(ctx, binary); err != nil {
		return err
	}
	configure := func(ctx context.Context) error { return applyConfig(ctx, l.Platform.Client, name) }
	if err := configure(ctx); err != nil {
		return err
	}
	for !configSeen(ctx, l, config) {
		select {
		case <-builds.ended():
			return builds.running.err
		case <-time.After(100 * time.Millisecond):
		}
	}
	// The service's sample is not needed to start, and may be broken.
	if service, err := readSample("service.yaml"); err == nil {
		if err := l.ReportConditions(ctx, service.GroupVersionKind()); err != nil {
			return err
		}
	}
	if err := tenants.order(ctx, l); err != nil {
		return err
	}
	if tenants > 0 {
		out.print(tenants.instructions(findKubectl(l), config))
	} else {
		out.print(instructions(findKubectl(l)))
	}
	(&loop{binary: binary, stirred: watch.stirred, builder: maker, supervisor: builds, applyConfig: configure, out: out}).run(ctx)
	return nil
}
