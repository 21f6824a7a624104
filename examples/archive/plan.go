package main

import (
	"context"
	"embed"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/runtime/provider"

	"example.com/archive/api/v1alpha1"
)

const namespace = "archive-system"

//go:embed all:manifests
var files embed.FS

// Plan says what to install for one tenant. Each folder in manifests/ is a version.
func Plan(ctx context.Context, obj *v1alpha1.Archive, cfg *v1alpha1.ProviderConfig, p *provider.Plan) error {
	objs, err := manifest.Load(files, obj.Spec.Version)
	if err != nil {
		return err
	}
	if err := admit(obj, cfg, p.AppliedVersion()); err != nil {
		return err
	}

	err = manifest.Edit(objs, "archive", func(server *appsv1.Deployment) {
		server.Spec.Replicas = &obj.Spec.Replicas
	})
	if err != nil {
		return err
	}
	p.ControlPlane(namespace).Add(objs...)

	credentials, err := p.TenantSecret(ctx, obj.Spec.CredentialsSecret, "token")
	if err != nil {
		return err
	}
	credentials.Name = "credentials" // The Deployment mounts it by this name.
	p.ControlPlane(namespace).Add(credentials)

	location := defaultLocation()
	location.Object["spec"] = map[string]any{"bucket": obj.Spec.Bucket}
	p.ControlPlane(namespace).Add(location)
	return nil
}

func admit(obj *v1alpha1.Archive, cfg *v1alpha1.ProviderConfig, applied string) error {
	switch {
	case obj.Spec.Replicas > cfg.Spec.MaxReplicas:
		return provider.InvalidSpec(fmt.Sprintf("spec.replicas may be at most %d", cfg.Spec.MaxReplicas))
	case applied == "v2" && obj.Spec.Version == "v1":
		return provider.InvalidSpec("v1 cannot read the backups of v2; set spec.version back to v2")
	case applied != "" && applied != obj.Spec.Version && cfg.Spec.PauseUpgrades:
		return provider.Wait("the platform operator has paused upgrades")
	default:
		return nil
	}
}

func defaultLocation() *unstructured.Unstructured {
	location := &unstructured.Unstructured{}
	location.SetAPIVersion("archive.example.com/v1")
	location.SetKind("Location")
	location.SetNamespace(namespace)
	location.SetName("default")
	return location
}
