package provider_test

import (
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/provider"
)

// definition stands for the one in a provider's main.go.
var definition provider.Provider[*Vault, *ProviderConfig]

func ExamplePlan_ControlPlane() {
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		target := p.ControlPlane("vault-system")
		target.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"tenant": obj.GetName()}})
		target.Keep(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "audit-log"}}) // It outlasts the service.
		return nil
	}
}

func ExamplePlan_TenantSecret() {
	definition.TenantSecrets = true
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		secret, err := p.TenantSecret(ctx, obj.Spec.UnsealSecret, "key")
		if err != nil {
			return err // It tells the tenant what to create.
		}
		secret.Name = "unseal"
		p.ControlPlane("vault-system").Add(secret)
		return nil
	}
}

func ExamplePlan_TenantConfigMap() {
	definition.TenantConfigMaps = true
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		policies, err := p.TenantConfigMap(ctx, obj.Spec.PoliciesConfigMap) // With all its keys.
		if err != nil {
			return err
		}
		policies.Name = "policies"
		p.ControlPlane("vault-system").Add(policies)
		return nil
	}
}

func ExamplePlan_Once() {
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		objs, err := p.Once(ctx, "root-token", "v1", func() ([]client.Object, error) {
			return []client.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "root"}, StringData: map[string]string{"token": rand.Text()}}}, nil
		})
		p.ControlPlane("vault-system").Add(objs...)
		return err
	}
}

func ExamplePlan_Cede() {
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		p.ControlPlane("vault-system").Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "state"}, Data: map[string]string{"sealed": "true"}})
		p.Cede("ConfigMap", "state", "data.sealed") // The service changes it.
		return nil
	}
}

func ExampleInvalidSpec() {
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		if p.AppliedVersion() == "1.14" && obj.GetServiceSpec().Version == "1.16" {
			return provider.InvalidSpec("1.15 converts the storage; set spec.version to 1.15 first")
		}
		// The objects follow.
		return nil
	}
}

func ExampleWait() {
	definition.Plan = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
		licence, err := p.Secret(ctx, cfg.Spec.LicenceSecret)
		if err != nil {
			return err
		}
		if len(licence.Data[obj.GetNamespace()]) == 0 {
			return provider.Wait("the platform operator has yet to issue a licence")
		}
		// The objects follow.
		return nil
	}
}

func ExampleStatus() {
	definition.Status = func(ctx context.Context, obj *Vault, cfg *ProviderConfig, s *provider.Status) error {
		var service corev1.Service
		if err := s.ControlPlane.Get(ctx, client.ObjectKey{Namespace: "vault-system", Name: "vault"}, &service); err != nil {
			return err
		}
		if len(service.Status.LoadBalancer.Ingress) == 0 {
			s.Require("Reachable", false, "NoAddress", "The load balancer has no address yet")
			return nil
		}
		obj.Status.Address = service.Status.LoadBalancer.Ingress[0].IP
		s.Require("Reachable", true, "HasAddress", "The load balancer has an address")
		return nil
	}
}
