package main

import (
	"context"
	"embed"

	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/runtime/provider"

	"example.com/scaffold/api/v1alpha1"
)

//go:embed all:manifests
var files embed.FS

// Plan says what to install for one tenant. Each folder in manifests/ is a version.
func Plan(ctx context.Context, obj *v1alpha1.Scaffold, cfg *v1alpha1.ProviderConfig, p *provider.Plan) error {
	objs, err := manifest.Load(files, obj.Spec.Version)
	if err != nil {
		return err
	}
	p.ControlPlane("scaffold-system").Add(objs...) // the default namespace
	return nil
}

// Deletion needs no code. These hooks are for what the runtime cannot know:
//
//	deleted -> CHECK FOR USER RESOURCES, Blockers -> BeforeTeardown -> fence, check again
//	             | found: wait, and keep serving                          |
//	           finalizer goes <- AfterTeardown <- service goes <- Teardown
//
// A hook returns nil when done, or provider.Wait("why") to hold the deletion and be
// called again. It may run many times, and cfg may be nil. See `spr guide deletion`.
var hooks = provider.Hooks[*v1alpha1.Scaffold, *v1alpha1.ProviderConfig]{
	// Runs with the check, to find users that it cannot see. Change nothing here.
	Blockers: func(ctx context.Context, obj *v1alpha1.Scaffold, cfg *v1alpha1.ProviderConfig, c provider.Clusters) error {
		return nil
	},
	// Runs once nothing blocks, while the service still works: take a last backup here.
	BeforeTeardown: func(ctx context.Context, obj *v1alpha1.Scaffold, cfg *v1alpha1.ProviderConfig, c provider.Clusters) error {
		return nil
	},
	// Runs before the workloads go, to remove what was made outside Plan.
	// Here and below, c.ControlPlane is nil if that cluster is gone.
	Teardown: func(ctx context.Context, obj *v1alpha1.Scaffold, cfg *v1alpha1.ProviderConfig, c provider.Clusters) error {
		return nil
	},
	// Runs when the service is gone, before access to the ControlPlane is released.
	AfterTeardown: func(ctx context.Context, obj *v1alpha1.Scaffold, cfg *v1alpha1.ProviderConfig, c provider.Clusters) error {
		return nil
	},
}
