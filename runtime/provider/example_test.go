package provider_test

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/provider"
)

// The Go code in docs/deletion.md is from this file; a test keeps the two equal.

// Vault and ProviderConfig stand for a provider's API types.
type (
	Vault struct {
		api.Service
		Spec   struct{ UnsealSecret, PoliciesConfigMap string }
		Status struct{ Address string }
	}
	ProviderConfig struct {
		api.Config
		Spec struct{ LicenceSecret string }
	}
)

func Example_hooks() {
	provider.Main(provider.Provider[*Vault, *ProviderConfig]{
		// AddToScheme, CRDs and Plan are as `spr init` wrote them.
		Hooks: provider.Hooks[*Vault, *ProviderConfig]{
			Blockers:       volumesInUse,
			BeforeTeardown: lastBackup,
			Teardown:       removeWebhookCertificate,
			AfterTeardown:  removeUnsealKey,
		},
	})
}

func Example_guardAndHolds() {
	var definition provider.Provider[*Vault, *ProviderConfig]

	definition.Guard = []guard.Match{
		{Group: "plugins.vault.example.com"}, // CRDs that the service installs by itself
		{Kind: "Secret", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"vault.example.com/synced": "true"}}},
	}
	definition.Exempt = []guard.Match{{Group: "vault.example.com", Kind: "HealthReport"}}

	definition.Holds = func(cfg *ProviderConfig) provider.Holds {
		return provider.Holds{Secrets: []string{cfg.Spec.LicenceSecret}}
	}
	provider.Main(definition)
}

func volumesInUse(ctx context.Context, obj *Vault, cfg *ProviderConfig, c provider.Clusters) error {
	var volumes corev1.PersistentVolumeList
	if err := c.ControlPlane.List(ctx, &volumes); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		if volume.Spec.CSI != nil && volume.Spec.CSI.Driver == "vault.example.com" {
			return provider.Wait(fmt.Sprintf("delete the PersistentVolume %s first", volume.Name))
		}
	}
	return nil
}

func lastBackup(ctx context.Context, obj *Vault, cfg *ProviderConfig, c provider.Clusters) error {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "vault-system", Name: "backup-" + c.Attempt}}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyOnFailure,
		Containers:    []corev1.Container{{Name: "backup", Image: "example.com/vault-backup:1"}},
	}
	if err := c.ControlPlane.Create(ctx, job); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := c.ControlPlane.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil {
		return err
	}
	if job.Status.Succeeded == 0 {
		return provider.Wait("the last backup is running")
	}
	return nil
}

func removeWebhookCertificate(ctx context.Context, obj *Vault, cfg *ProviderConfig, c provider.Clusters) error {
	if c.ControlPlane == nil {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "vault-system", Name: "webhook-tls"}}
	return client.IgnoreNotFound(c.ControlPlane.Delete(ctx, secret))
}

func removeUnsealKey(ctx context.Context, obj *Vault, cfg *ProviderConfig, c provider.Clusters) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.TenantNamespace, Name: "vault-unseal-key"}}
	return client.IgnoreNotFound(c.Platform.Delete(ctx, secret))
}
