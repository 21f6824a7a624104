// Command dev is `make dev`: it runs a provider's binary against a local
// landscape until it gets SIGINT or SIGTERM. Run it in the provider's folder.
//
//	dev [--workload] BINARY
//
// SPR_CONTROLPLANE and SPR_WORKLOAD may name the kubeconfigs of clusters with nodes.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/manifest"
)

const (
	stateDir   = ".dev"
	samplesDir = "config/samples"
	logFile    = stateDir + "/provider.log"
)

var controlPlane = types.NamespacedName{Namespace: "default", Name: "dev"}

func main() {
	workload := flag.Bool("workload", false, "start a workload cluster too")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "Usage: dev [--workload] BINARY")
		os.Exit(2)
	}
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, flag.Arg(0), *workload)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, workload bool) error {
	config, err := readSample("providerconfig.yaml")
	if err != nil {
		return err
	}
	controlPlaneFile, workloadFile := os.Getenv("SPR_CONTROLPLANE"), os.Getenv("SPR_WORKLOAD")
	if err := cmp.Or(refuseSecondRun(ctx), refuseOwnFile(controlPlaneFile), refuseOwnFile(workloadFile)); err != nil {
		return err
	}
	fmt.Println("Starting the clusters...")
	l, err := landscape.Start(ctx, landscape.Options{Workload: workload, ControlPlaneKubeconfig: controlPlaneFile, WorkloadKubeconfig: workloadFile, Log: os.Stderr})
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

	var given *visit
	if l.ControlPlane.Given {
		given, err = arrive(ctx, l, binary)
		if err != nil {
			return err
		}
	}
	name := config.GetName()
	if err := errors.Join(writeKubeconfigs(l), l.AddProvider(ctx, name), l.AddControlPlane(ctx, controlPlane)); err != nil {
		return err
	}
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	provider := func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, binary, append(args, "--environment=dev", "--verbosity=INFO", "--provider-name="+name)...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig("platform"), "POD_NAMESPACE="+landscape.PodNamespace, "DEV_DEBUG=true")
		cmd.Stdout, cmd.Stderr = output, output
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		cmd.WaitDelay = 10 * time.Second
		return cmd
	}
	if err := provider(ctx, "init").Run(); err != nil {
		return failed("init", err)
	}
	if err := l.Platform.Client.Create(ctx, config, client.FieldValidation("Strict")); err != nil {
		return fmt.Errorf("applying %s/providerconfig.yaml: %w", samplesDir, err)
	}

	serve := func(ctx context.Context) *exec.Cmd { return provider(ctx, "run", "--health-probe-bind-address=0") }
	if given != nil {
		defer func() {
			if err := given.leave(serve); err != nil {
				fmt.Fprintln(os.Stderr, "The service may be left in the cluster:", err)
			}
		}()
	}
	running := serve(ctx)
	if err := running.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- running.Wait() }()
	for !configSeen(ctx, l, config) {
		select {
		case err := <-exited:
			return failed("run", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
	printInstructions(findKubectl(l))
	return failed("run", <-exited)
}

func readSample(name string) (client.Object, error) {
	files, err := manifest.Files(os.DirFS("."), samplesDir+"/"+name)
	if err != nil {
		return nil, err
	}
	objs, err := manifest.Parse(files...)
	if err != nil {
		return nil, err
	}
	if len(objs) != 1 {
		return nil, fmt.Errorf("%s must hold one object, and has %d", filepath.Join(samplesDir, name), len(objs))
	}
	return objs[0], nil
}

func failed(command string, err error) error {
	output, _ := os.ReadFile(logFile)
	return fmt.Errorf("the provider's `%s` ended (%v). The end of %s:\n%s", command, err, logFile, output[max(0, len(output)-2000):]) //nolint:errorlint // err may be nil.
}
