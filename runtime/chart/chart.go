// Package chart turns a Helm chart into the objects of a plan, including its hooks. It uses Helm to pull and render the
// chart, but creates no Helm release: the objects are applied, guarded and deleted like any others.
package chart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/manifest"
	"github.com/spr/spr/runtime/provider"
)

// Release says what to render.
type Release struct {
	// Name and Namespace are .Release.Name and .Release.Namespace.
	Name, Namespace string
	// Version is the tenant's choice among Versions.
	Version  string
	Versions []api.ChartVersion
	// Files has the charts of the versions with no chartURL, each as the folder
	// charts/<chartVersion> or the file charts/<chartVersion>.tgz.
	Files fs.FS
	// Values override the version's helmValues. They must marshal to a JSON object.
	Values any
}

// Render returns the objects of the release, rendered against the tenant's clusters. Like Helm, it renders again
// only when the chart or the values change. Otherwise it returns the objects that it stored on the platform cluster, so
// that random values stay the same and no registry is needed. Unlike Helm, a new render keeps the generated values of
// its Secrets, except for certificates.
//
// It renders in a child process, which is the provider's own executable, so a chart that takes too much time or memory
// fails only this plan.
func Render(ctx context.Context, p *provider.Plan, r Release) ([]client.Object, error) {
	i := slices.IndexFunc(r.Versions, func(v api.ChartVersion) bool { return v.Version == r.Version })
	if i < 0 {
		unknown := &manifest.UnknownVersionError{Version: r.Version}
		for _, v := range r.Versions {
			unknown.Offered = append(unknown.Offered, v.Version)
		}
		return nil, unknown
	}
	version := r.Versions[i]
	merged, err := helm.MergeValues(version, r.Values)
	if err != nil {
		return nil, err
	}

	var chart *helm.Chart
	source := version.ChartURL + ":" + version.ChartVersion
	if version.ChartURL == "" {
		if r.Files == nil {
			return nil, errors.New("the version has no chartURL, and the provider was built with no charts")
		}
		chart, err = helm.ReadEmbedded(r.Files, version.ChartVersion)
		if err != nil {
			return nil, err
		}
		source = chart.Digest()
	}
	inputs := fmt.Sprintf("%q %q %q %s", source, r.Name, r.Namespace, merged)
	render := func(history plan.History) ([]client.Object, error) {
		if chart == nil {
			chart, err = pullFor(ctx, p, version)
			if err != nil {
				return nil, err
			}
		}
		values := merged
		if history.Values != nil {
			values, err = helm.MergeValues(api.ChartVersion{HelmValuesYAML: string(merged)}, json.RawMessage(history.Values))
			if err != nil {
				return nil, err
			}
		}
		var workload *helm.Workload
		if cluster := (*plan.Builder)(p).Env().Workload(); cluster != nil {
			workload = &helm.Workload{Config: cluster.Config, Namespace: cluster.Namespace}
		}
		return chart.Render(ctx, helm.Release{
			Name: r.Name, Namespace: r.Namespace, Values: values, SkipSchema: version.SkipSchemaValidation,
			Revision: history.Revision, Previous: history.Previous, Cluster: p.ControlPlaneConfig(), Ours: history.Ours,
			InstalledAs: history.ChartVersion, Workload: workload,
		})
	}
	return (*plan.Builder)(p).Chart(ctx, plan.Chart{
		Name: r.Name, Namespace: r.Namespace, Inputs: inputs, Render: render, Values: merged,
		Describe: func() (string, string) { return chart.Describe() },
		Source:   artifact.Chart{URL: version.ChartURL, Version: version.ChartVersion},
	})
}
