package main

import (
	"context"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/manifest"
)

const samplesDir, configSample = "config/samples", "providerconfig.yaml"

func readSample(name string) (*unstructured.Unstructured, error) {
	files, err := manifest.Files(os.DirFS("."), samplesDir+"/"+name)
	if err != nil {
		return nil, err
	}
	sample, _, err := references.ReadSample(files...)
	return sample, err
}

// applyConfig gives the ProviderConfig of that name the sample's spec.
func applyConfig(ctx context.Context, platform client.Client, name string) error {
	sample, err := readSample(configSample)
	if err != nil {
		return err
	}
	if sample.GetName() != name {
		return fmt.Errorf("the provider runs as %s; start `make dev` again to rename it in %s/%s", name, samplesDir, configSample)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := sample.DeepCopy()
		_, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldValidation(platform, "Strict"), live, func() error {
			live.Object["spec"] = sample.Object["spec"]
			live.SetLabels(labels.Merge(live.GetLabels(), sample.GetLabels()))
			live.SetAnnotations(labels.Merge(live.GetAnnotations(), sample.GetAnnotations()))
			return nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("applying %s/%s: %w", samplesDir, configSample, err)
	}
	return nil
}
