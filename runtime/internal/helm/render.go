package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	v2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/manifest"
)

// Render is `helm template --include-crds`, against cluster unless that is nil. values is
// YAML or JSON. The second result describes the hooks, which are not among the objects.
func (c *Chart) Render(ctx context.Context, name, namespace string, values []byte, cluster *rest.Config) ([]client.Object, []string, error) {
	chart, err := c.load()
	if err != nil {
		return nil, nil, err
	}
	capabilities, renderer := common.DefaultCapabilities, engine.Engine{}
	if cluster != nil {
		capabilities, err = discover(cluster)
		if err != nil {
			return nil, nil, fmt.Errorf("asking the ControlPlane for its version and APIs: %w", err)
		}
		renderer = engine.New(cluster)
	}
	overrides, err := loader.LoadValues(bytes.NewReader(values))
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(checkInstallable(chart, capabilities), chartutil.ProcessDependencies(chart, overrides)); err != nil {
		return nil, nil, err
	}
	scope, err := commonutil.ToRenderValues(chart, overrides, common.ReleaseOptions{Name: name, Namespace: namespace, Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return nil, nil, err
	}
	rendered, err := renderer.RenderWithContext(ctx, chart, scope)
	if err != nil {
		return nil, nil, err
	}
	return collect(chart, rendered)
}

// collect parses the CRDs and the rendered templates, in Helm's order.
func collect(chart *v2.Chart, rendered map[string]string) ([]client.Object, []string, error) {
	maps.DeleteFunc(rendered, func(file, _ string) bool { return strings.HasSuffix(file, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, nil, err
	}
	var files []manifest.File
	for _, crd := range chart.CRDObjects() {
		files = append(files, manifest.File{Name: crd.Filename, Data: crd.File.Data})
	}
	for _, m := range manifests {
		files = append(files, manifest.File{Name: m.Name + ", as rendered", Data: []byte(m.Content + "\n")})
	}
	objs, err := manifest.Parse(files...)
	if err == nil && len(objs) == 0 {
		err = errors.New("the chart renders no objects") // Taken at its word, it would prune the running service.
	}
	var skipped []string
	for _, hook := range hooks {
		var events []string
		for _, event := range hook.Events {
			events = append(events, event.String())
		}
		skipped = append(skipped, fmt.Sprintf("%s %s (%s)", hook.Kind, hook.Name, strings.Join(events, ", ")))
	}
	return objs, skipped, err
}

// checkInstallable makes the checks that `helm install` does before it renders.
func checkInstallable(chart *v2.Chart, capabilities *common.Capabilities) error {
	if chart.Metadata.Type == "library" {
		return errors.New("a library chart cannot be installed")
	}
	if wanted := chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return fmt.Errorf("the chart needs Kubernetes %s, and this is %s", wanted, capabilities.KubeVersion.Version)
	}
	for _, dependency := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(sub *v2.Chart) bool { return sub.Name() == dependency.Name }) {
			return fmt.Errorf("the subchart %s is not in charts/; run `helm dependency build`", dependency.Name)
		}
	}
	return nil
}

func discover(cluster *rest.Config) (*common.Capabilities, error) {
	server, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(info.GitVersion)
	if err != nil {
		return nil, err
	}
	// A tenant's broken aggregated API must not hold up the service.
	groups, lists, err := server.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	capabilities := &common.Capabilities{KubeVersion: *version, HelmVersion: common.DefaultCapabilities.HelmVersion}
	for _, group := range groups {
		for _, v := range group.Versions {
			capabilities.APIVersions = append(capabilities.APIVersions, v.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			capabilities.APIVersions = append(capabilities.APIVersions, path.Join(list.GroupVersion, resource.Kind))
		}
	}
	return capabilities, nil
}
