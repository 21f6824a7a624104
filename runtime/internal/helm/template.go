package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	v2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/aliases"
	"github.com/spr/spr/runtime/manifest"
)

// job is all that a render depends on, but for the answers to `lookup`.
type job struct {
	Files           []manifest.File
	Name, Namespace string
	Values          []byte
	// Cluster is nil if there is none.
	Cluster *features
}

// template is `helm template --include-crds`. A chart can make it take any time and memory.
func (j job) template(lookups *rest.Config) ([]client.Object, []string, error) {
	chart, err := load(j.Files)
	if err != nil {
		return nil, nil, err
	}
	capabilities, renderer := common.DefaultCapabilities, engine.Engine{}
	if j.Cluster != nil {
		version, err := common.ParseKubeVersion(j.Cluster.Version)
		if err != nil {
			return nil, nil, fmt.Errorf("the ControlPlane's version: %w", err)
		}
		capabilities = &common.Capabilities{KubeVersion: *version, APIVersions: j.Cluster.APIs, HelmVersion: capabilities.HelmVersion}
		renderer = engine.New(lookups)
	}
	overrides, err := loader.LoadValues(bytes.NewReader(j.Values))
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(checkInstallable(chart, capabilities), chartutil.ProcessDependencies(chart, overrides)); err != nil {
		return nil, nil, err
	}
	scope, err := commonutil.ToRenderValues(chart, overrides, common.ReleaseOptions{Name: j.Name, Namespace: j.Namespace, Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return nil, nil, err
	}
	rendered, err := renderer.RenderWithContext(context.Background(), chart, scope)
	if err != nil {
		return nil, nil, err
	}
	return collect(chart, rendered)
}

func load(files []manifest.File) (*v2.Chart, error) {
	left, buffered := newBudget(), make([]*archive.BufferedFile, len(files))
	for i, file := range files {
		buffered[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
		if err := left.spend(file.Name, len(file.Data)); err != nil {
			return nil, err
		}
	}
	if err := left.expand(files); err != nil {
		return nil, err
	}
	return loader.LoadFiles(buffered)
}

// collect parses the CRDs and the rendered templates, in Helm's order.
func collect(chart *v2.Chart, rendered map[string]string) ([]client.Object, []string, error) {
	maps.DeleteFunc(rendered, func(file, _ string) bool { return strings.HasSuffix(file, "NOTES.txt") })
	if err := checkRendered(chart, rendered); err != nil {
		return nil, nil, err
	}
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
	switch {
	case err != nil:
	case len(objs) == 0:
		err = errors.New("the chart renders no objects") // Taken at its word, it would prune the running service.
	case len(objs) > manifest.MaxObjects:
		err = tooMany(len(objs))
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

// checkRendered refuses what is plainly past the limits, before the slow work of parsing it.
func checkRendered(chart *v2.Chart, rendered map[string]string) error {
	size, kinds := 0, 0
	for _, crd := range chart.CRDObjects() {
		size += len(crd.File.Data)
	}
	for _, text := range rendered {
		size, kinds = size+len(text), kinds+strings.Count(text, "\nkind:")
	}
	switch {
	case size > manifest.MaxSize:
		return fmt.Errorf("what the chart renders is past the limit of %d MiB", manifest.MaxSize>>20)
	case kinds > 2*manifest.MaxObjects: // Some may be hooks or repeats, which do not count.
		return tooMany(kinds)
	}
	for _, text := range rendered {
		size += aliases.Growth([]byte(text))
		if size > manifest.MaxSize {
			return fmt.Errorf("expanding the YAML aliases takes what the chart renders past the limit of %d MiB", manifest.MaxSize>>20)
		}
	}
	return nil
}

func tooMany(count int) error {
	return fmt.Errorf("the chart renders %d objects, and the limit is %d", count, manifest.MaxObjects)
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
