package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/manifest"
)

// Release is what a chart is rendered for.
type Release struct {
	Name, Namespace string
	// Values is YAML or JSON.
	Values []byte
	// SkipSchema leaves out the check of Values against the chart's schema.
	SkipSchema bool
	// Revision is more than 1 for an upgrade.
	Revision int
	// InstalledAs is the chart's version in a release that is being taken over.
	InstalledAs string
	// Previous is the result of the last render, if there was one.
	Previous []client.Object
	// Cluster answers `lookup` and .Capabilities, unless it is nil. With no cluster, an upgrade looks up Previous.
	Cluster *rest.Config
	// Workload, if set, answers for the kinds that go to a workload cluster.
	Workload *Workload
	// Ours reports whether `lookup` should show a live object as part of the release.
	Ours func(metav1.Object) bool
}

// Render works like `helm template --include-crds`, and includes the hooks that the runtime supports. It runs in a
// child process, with limits on time and memory.
//
// Some charts render a CRD or a kept object only on install, by testing .Release.IsInstall or `lookup`. Render carries
// such an object over from the last render.
func (c *Chart) Render(ctx context.Context, r Release) ([]client.Object, error) {
	j := job{Files: c.Files, Name: r.Name, Namespace: r.Namespace, Values: r.Values, Revision: r.Revision, InstalledAs: r.InstalledAs, SkipSchema: r.SkipSchema}
	j.MayBeEmpty = r.Cluster != nil && (r.Revision <= 1 || r.Previous != nil) && !slices.ContainsFunc(r.Previous, func(obj client.Object) bool {
		return obj.GetObjectKind().GroupVersionKind().Kind != "Namespace" && !helmhooks.Is(obj)
	})
	if r.Cluster != nil {
		var err error
		if j.Cluster, r.Cluster, err = connect(r); err != nil {
			return nil, err
		}
	}
	cluster, upgrade := asRelease(r), r.Revision > 1
	if cluster == nil && upgrade && len(r.Previous) > 0 {
		var err error
		j.Installed, err = installedObjects(r)
		if err != nil {
			return nil, err
		}
	}
	objs, err := renders.render(ctx, j, cluster)
	if err != nil && !r.SkipSchema && (!errors.As(err, new(templateError)) || strings.Contains(err.Error(), "failing loading")) && slices.ContainsFunc(c.Files, isRemoteSchema) {
		return nil, fmt.Errorf("the chart's schema refers to an address, which skipSchemaValidation in the ProviderConfig, or spr's --skip-schema-validation, does without: %w", err)
	} else if err != nil {
		return nil, err
	}
	for _, obj := range r.Previous {
		// No upgrade applies a Secret that is an install hook, so the stored copy must keep the password that the service uses.
		if obj.GetObjectKind().GroupVersionKind().Kind == "Secret" && helmhooks.InstallOnly(obj) && (upgrade || objects.AskedToKeep(obj)) &&
			!slices.ContainsFunc(objs, func(now client.Object) bool { return same(obj)(now) && !helmhooks.InstallOnly(now) }) {
			objs = append(slices.DeleteFunc(objs, same(obj)), obj)
		}
	}
	// These objects may be install-only. An upgrade would drop them, and a reinstall would give them new passwords.
	candidates := slices.DeleteFunc(slices.Clone(r.Previous), func(obj client.Object) bool {
		return has(objs, obj) && upgrade || !objects.AskedToKeep(obj) && (!upgrade || !isCRD(obj)) || isCRD(obj) && has(objs, obj)
	})
	if len(candidates) == 0 {
		return objs, nil
	}
	asInstall, asUpgrade := objs, objs
	if upgrade {
		j.Revision, j.NoLookup, j.Installed = 1, true, nil
		asInstall, err = renders.render(ctx, j, cluster)
	} else {
		j.Revision = 2
		asUpgrade, err = renders.render(ctx, j, cluster)
	}
	if errors.As(err, new(templateError)) {
		return objs, nil
	} else if err != nil {
		return objs, err
	}
	for _, obj := range candidates {
		if has(asInstall, obj) && !has(asUpgrade, obj) {
			objs = append(slices.DeleteFunc(slices.Clone(objs), same(obj)), obj)
		}
	}
	return objs, nil
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"https?:`)

func isRemoteSchema(file manifest.File) bool {
	return inSubchart(file.Name) == "values.schema.json" && remoteReference.Match(file.Data)
}

// connect returns what .Capabilities has, and the config that answers `lookup`.
func connect(r Release) (*features, *rest.Config, error) {
	found, err := discover(r.Cluster)
	if err != nil {
		return nil, nil, fmt.Errorf("asking the ControlPlane for its version and APIs: %w", err)
	} else if r.Workload == nil {
		return found, r.Cluster, nil
	}
	theirs, err := discover(r.Workload.Config)
	if err != nil {
		return nil, nil, fmt.Errorf("asking the workload cluster for its version and APIs: %w", err)
	}
	found.merge(theirs)
	routed, err := r.Workload.route(r.Cluster)
	return found, routed, err
}

func isCRD(obj client.Object) bool {
	return obj.GetObjectKind().GroupVersionKind().GroupKind() == objects.CRD("").GroupKind()
}

func has(objs []client.Object, obj client.Object) bool { return slices.ContainsFunc(objs, same(obj)) }

func same(a client.Object) func(client.Object) bool {
	return func(b client.Object) bool {
		return client.ObjectKeyFromObject(a) == client.ObjectKeyFromObject(b) &&
			a.GetObjectKind().GroupVersionKind().GroupKind() == b.GetObjectKind().GroupVersionKind().GroupKind()
	}
}

// MergeValues returns the operator's values with the author's on top, as JSON with sorted keys.
func MergeValues(version api.ChartVersion, overrides any) ([]byte, error) {
	if input.AliasGrowth([]byte(version.HelmValuesYAML)) > manifest.MaxSize {
		return nil, fmt.Errorf("expanding the YAML aliases takes helmValuesYAML past the limit of %d MiB", manifest.MaxSize>>20)
	}
	text, err := loader.LoadValues(strings.NewReader(version.HelmValuesYAML))
	if err != nil {
		return nil, fmt.Errorf("helmValuesYAML: %w", err)
	}
	merged := map[string]any{}
	for _, layer := range []any{version.HelmValues, text, overrides} {
		var values map[string]any
		data, err := json.Marshal(layer)
		if err == nil {
			err = json.Unmarshal(data, &values)
		}
		if err != nil {
			return nil, fmt.Errorf("the values for the chart: %w", err)
		}
		merged = loader.MergeMaps(merged, values)
	}
	return json.Marshal(merged)
}
