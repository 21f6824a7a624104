package main

import (
	"context"
	"io/fs"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/chart"
	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/provider"
)

const providerName = "corpus"

// newProvider returns a provider that offers each chart in the folder charts/ of files as a version.
func newProvider(files fs.FS) provider.Provider[*installation, *config] {
	return provider.Provider[*installation, *config]{
		AddToScheme: addToScheme,
		CRDs:        crds,
		Plan: func(ctx context.Context, obj *installation, _ *config, p *provider.Plan) error {
			objs, err := chart.Render(ctx, p, chart.Release{
				Name: obj.Name, Namespace: obj.Spec.TargetNamespace, Files: files, Version: obj.Spec.Version,
				Versions: []api.ChartVersion{{Version: obj.Spec.Version, ChartVersion: obj.Spec.Version, HelmValuesYAML: obj.Spec.Values}},
			})
			if err != nil {
				return err
			}
			p.ControlPlane(obj.Spec.TargetNamespace).Add(objs...)
			return nil
		},
	}
}

// startProvider runs the provider in this process, with its default flags, until stop is called.
func startProvider(ctx context.Context, l *landscape.Landscape, files fs.FS) (stop func() error, err error) {
	p, env := newProvider(files), provider.Environment{Platform: l.Platform.Config, Namespace: landscape.PodNamespace}
	if err := l.AddProvider(ctx, providerName); err != nil {
		return nil, err
	}
	if err := p.Execute(ctx, env, "init", "--provider-name="+providerName); err != nil {
		return nil, err
	}
	platform, err := newClient(l.Platform)
	if err != nil {
		return nil, err
	}
	if err := platform.Create(ctx, &config{ObjectMeta: metav1.ObjectMeta{Name: providerName}}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		stopped <- p.Execute(ctx, env, "run", "--provider-name="+providerName, "--health-probe-bind-address=0")
	}()
	return func() error {
		cancel()
		return <-stopped
	}, nil
}

// newClient returns a client that knows the provider's types.
func newClient(cluster landscape.Cluster) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(cluster.Config, client.Options{Scheme: scheme})
}
