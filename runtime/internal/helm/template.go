package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	v2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/manifest"
)

// assumedKubernetes is the version to render for when there is no cluster. It matches our client-go. Helm has the same
// default, except in test binaries such as the conformance suite, where it assumes v1.20.
const assumedKubernetes = "v1.37.0"

// job is every input of a render, except for the results of `lookup`.
type job struct {
	Files           []manifest.File
	Name, Namespace string
	Values          []byte
	// Revision is more than 1 for an upgrade.
	Revision int
	// InstalledAs is Release.InstalledAs.
	InstalledAs string
	SkipSchema  bool
	// NoLookup makes `lookup` find nothing.
	NoLookup bool
	// MayBeEmpty is set if the release has no objects yet, so that a render with none removes nothing.
	MayBeEmpty bool
	// Cluster is nil if there is none.
	Cluster *features
	// Installed, if set, is the JSON of the objects that `lookup` finds when there is no cluster.
	Installed []byte
}

// template does the work of `helm template --include-crds`. It has no limits, so only the child process may call it.
func (j job) template(lookups *rest.Config) ([]client.Object, error) {
	chart, err := load(j.Files)
	if err != nil {
		return nil, err
	}
	// helm-controller adds an OCI chart's digest to its version, which most charts put in their pods' labels.
	if sameButForBuild(j.InstalledAs, chart.Metadata.Version) {
		chart.Metadata.Version = j.InstalledAs
	}
	capabilities, kubernetes := common.DefaultCapabilities.Copy(), assumedKubernetes
	if j.Cluster != nil {
		capabilities.APIVersions, kubernetes = j.Cluster.APIs, j.Cluster.Version
	}
	version, err := common.ParseKubeVersion(kubernetes)
	if err != nil {
		return nil, fmt.Errorf("the ControlPlane's version: %w", err)
	}
	capabilities.KubeVersion = *version
	overrides, err := loader.LoadValues(bytes.NewReader(j.Values))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkInstallable(chart, capabilities), chartutil.ProcessDependencies(chart, overrides)); err != nil {
		return nil, err
	}
	crds, err := crdsOf(chart)
	if err != nil {
		return nil, err
	}
	own, renderer := apisOf(crds), engine.Engine{}
	capabilities.APIVersions = own.addTo(capabilities.APIVersions)
	if j.Cluster != nil && !j.NoLookup {
		renderer = engine.New(own.serve(lookups))
	}
	var installed installation
	if j.Installed != nil {
		installed.objects, err = decode(j.Installed)
		if err != nil {
			return nil, err
		}
		capabilities.APIVersions = apisOf(installed.crds()).addTo(capabilities.APIVersions)
	}
	options := common.ReleaseOptions{Name: j.Name, Namespace: j.Namespace, Revision: max(j.Revision, 1), IsInstall: j.Revision <= 1, IsUpgrade: j.Revision > 1}
	scope, err := commonutil.ToRenderValuesWithSchemaValidation(chart, overrides, options, capabilities, j.SkipSchema)
	if err != nil {
		return nil, err
	}
	var rendered map[string]string
	if j.Installed != nil {
		rendered, err = engine.RenderWithClientProvider(chart, scope, &installed)
	} else {
		rendered, err = renderer.RenderWithContext(context.Background(), chart, scope)
	}
	var objs []client.Object
	if err == nil {
		objs, err = j.collect(chart, crds, rendered)
	}
	if err != nil {
		return nil, templateError{err, installed.guesses}
	}
	return objs, nil
}

// A tenant can edit a release's version, so only valid SemVer build metadata may reach a template.
var aroundVersion = regexp.MustCompile(`^v|\+[0-9A-Za-z.-]+$`)

// sameButForBuild reports whether two versions are equal, ignoring a leading v and build metadata.
func sameButForBuild(a, b string) bool {
	return aroundVersion.ReplaceAllString(a, "") == aroundVersion.ReplaceAllString(b, "")
}

func load(files []manifest.File) (*v2.Chart, error) {
	left, buffered := newBudget(), make([]*archive.BufferedFile, len(files))
	for i, file := range files {
		buffered[i] = &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}
	if err := left.spendAll(files); err != nil {
		return nil, err
	}
	if err := left.expand(files); err != nil {
		return nil, err
	}
	return loader.LoadFiles(buffered)
}

// crdsOf parses crds/. If a CRD appears twice, it keeps the first, as Helm does.
func crdsOf(chart *v2.Chart) ([]client.Object, error) {
	if err := checkRendered(chart, nil); err != nil {
		return nil, err
	}
	var crds []client.Object
	for _, crd := range chart.CRDObjects() {
		objs, err := manifest.Parse(manifest.File{Name: crd.Filename, Data: crd.File.Data})
		if err != nil {
			return nil, err
		}
		crds = append(crds, slices.DeleteFunc(objs, func(obj client.Object) bool { return has(crds, obj) })...)
	}
	return crds, nil
}

// collect returns the CRDs, the rendered templates and the hooks, each in Helm's order.
func (j job) collect(chart *v2.Chart, crds []client.Object, rendered map[string]string) ([]client.Object, error) {
	maps.DeleteFunc(rendered, func(file, _ string) bool { return strings.HasSuffix(file, "NOTES.txt") })
	if err := checkRendered(chart, rendered); err != nil {
		return nil, err
	}
	hooked, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	var files []manifest.File
	for _, m := range manifests {
		files = append(files, manifest.File{Name: m.Name + ", as rendered", Data: []byte(m.Content + "\n")})
	}
	templated, err := manifest.Parse(files...)
	if err != nil {
		return nil, err
	}
	objs := slices.DeleteFunc(crds, func(crd client.Object) bool { return has(templated, crd) })
	if len(objs)+len(templated) == 0 {
		if !j.MayBeEmpty {
			return nil, errors.New("the chart renders no objects") // An empty plan would prune the running service.
		}
		objs = append(objs, objects.NewNamespace("", j.Namespace).Content) // That is all that Helm would leave.
	}
	objs = append(objs, templated...)
	for _, hook := range hooked {
		if helmhooks.Runs(hook.Events) {
			parsed, err := parseHook(hook)
			if err != nil {
				return nil, err
			}
			objs = append(objs, parsed...)
		}
	}
	if len(objs) > manifest.MaxObjects {
		return nil, tooMany(len(objs))
	}
	for _, obj := range templated {
		if isCRD(obj) {
			helmhooks.SetTemplated(obj)
		}
	}
	return objs, nil
}

// parseHook parses one hook on its own, because two hooks may have the same name. It gives a fixed name to a hook that
// has only a generateName, because an inventory entry needs a name.
func parseHook(hook *release.Hook) ([]client.Object, error) {
	data, nameless := []byte(hook.Manifest+"\n"), &unstructured.Unstructured{}
	if hook.Name == "" && yaml.Unmarshal(data, nameless) == nil && nameless.GetGenerateName() != "" {
		nameless.SetName(nameless.GetGenerateName() + "hook")
		data, _ = nameless.MarshalJSON()
	}
	return manifest.Parse(manifest.File{Name: hook.Path + ", as rendered", Data: data})
}

// checkRendered rejects output that is clearly over the limits, before the slow work of parsing it.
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
		size += input.AliasGrowth([]byte(text))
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
