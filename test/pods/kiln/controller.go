package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = group + "/cool-down"

var version = schema.GroupVersion{Group: group, Version: "v1"}

func (k kiln) serve(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	webhooks := flags.Bool("webhooks", false, "serve the webhooks")
	register := flags.Bool("register", false, "register one of them")
	reading := flags.Bool("reading", false, "keep a Reading that this pod owns")
	glaze := flags.Bool("default-glaze", false, "keep a Glaze with no owner")
	_ = flags.Parse(args) // It exits.

	duties := []func(context.Context) error{k.firePots}
	if *webhooks {
		go func() { log.Fatal(serveWebhooks()) }()
	}
	if *register {
		duties = append(duties, k.registerWebhook)
	}
	if *reading {
		duties = append(duties, k.keepReading)
	}
	if *glaze {
		duties = append(duties, k.keepGlaze)
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, duty := range duties {
			if err := duty(ctx); err != nil {
				log.Print(err)
			}
		}
	}, 500*time.Millisecond)
	return nil
}

// firePots gives each Pot a finalizer, and takes it off once the Pot is deleted.
func (k kiln) firePots(ctx context.Context) error {
	pots := &metav1.PartialObjectMetadataList{}
	pots.SetGroupVersionKind(version.WithKind("PotList"))
	errs := []error{k.List(ctx, pots)}
	for _, pot := range pots.Items {
		pot.SetGroupVersionKind(version.WithKind("Pot"))
		patch, change := client.MergeFromWithOptions(pot.DeepCopy(), client.MergeFromWithOptimisticLock{}), controllerutil.AddFinalizer
		if pot.DeletionTimestamp != nil {
			change = controllerutil.RemoveFinalizer
		}
		if change(&pot, finalizer) {
			errs = append(errs, k.Patch(ctx, &pot, patch))
		}
	}
	return errors.Join(errs...)
}

func (k kiln) keepReading(ctx context.Context) error {
	reading := k.object("Reading", "current")
	reading.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: os.Getenv("POD_NAME"), UID: types.UID(os.Getenv("POD_UID"))}})
	return k.ensure(ctx, reading)
}

func (k kiln) keepGlaze(ctx context.Context) error {
	glaze := k.object("Glaze", "default")
	glaze.Object["spec"] = map[string]any{"colour": "clear"}
	return k.ensure(ctx, glaze)
}

func (k kiln) object(kind, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(version.WithKind(kind))
	obj.SetNamespace(k.namespace)
	obj.SetName(name)
	return obj
}

func (k kiln) ensure(ctx context.Context, obj client.Object) error {
	if k.Get(ctx, client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)) == nil {
		return nil
	}
	return k.Create(ctx, obj)
}
