// Command kiln is the service of the tests on real pods. It does what real controllers
// do, and what makes them hard to install and remove.
//
//	kiln serve [flags]        the controller
//	kiln create-certificate   a hook that makes the webhook's Secret
//	kiln patch-webhook        a hook that gives the webhook its caBundle
//	kiln                      waits, as the sandbox of a pod does
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	name  = "kiln"
	group = "kiln.example.com"
)

type kiln struct {
	client.Client
	namespace string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		<-ctx.Done()
		return nil
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	k := kiln{namespace: os.Getenv("POD_NAMESPACE")}
	k.Client, err = client.New(config, client.Options{})
	if err != nil {
		return err
	}
	switch args[0] {
	case "serve":
		return k.serve(ctx, args[1:])
	case "create-certificate":
		return k.createCertificate(ctx)
	case "patch-webhook":
		return k.patchWebhook(ctx)
	default:
		return fmt.Errorf("unknown command %q", args[0])
	}
}
