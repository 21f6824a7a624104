package chart_test

import (
	"context"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/chart"
	"github.com/spr/spr/runtime/provider"
)

// Vault and ProviderConfig stand for a provider's API types.
type Vault struct{ api.Service }

type ProviderConfig struct {
	api.Config
	Spec api.ChartSpec
}

func ExampleRender() {
	type values struct {
		Tenant string `json:"tenant"`
	}
	provider.Main(provider.Provider[*Vault, *ProviderConfig]{
		// AddToScheme and CRDs are as `spr init` wrote them.
		Plan: func(ctx context.Context, obj *Vault, cfg *ProviderConfig, p *provider.Plan) error {
			objs, err := chart.Render(ctx, p, chart.Release{
				Name: "vault", Namespace: "vault-system", Version: obj.GetServiceSpec().Version, Versions: cfg.Spec.Versions,
				Values: values{Tenant: obj.GetName()},
			})
			p.ControlPlane("vault-system").Add(objs...)
			return err
		},
	})
}
