package provider_test

import (
	"context"
	"io/fs"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/chart"
	"github.com/spr/spr/runtime/provider"
)

// The specs are in the package provider, and cannot import the package chart, because chart imports provider.
func init() {
	provider.RenderChart = func(ctx context.Context, p *provider.Plan, namespace string, files fs.FS, version api.ChartVersion) ([]client.Object, error) {
		return chart.Render(ctx, p, chart.Release{Name: "shop", Namespace: namespace, Files: files, Version: version.Version, Versions: []api.ChartVersion{version}})
	}
}
