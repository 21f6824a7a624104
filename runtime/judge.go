package runtime

import (
	"context"
	"io/fs"
	"net/http"
	"net/url"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/internal/input"
	"github.com/spr/spr/runtime/internal/input/download"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/plan/validation"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/tooling/forecast"
)

// Chart is a Helm chart as a provider would read it.
type Chart = helm.Chart

// Release is what a chart is rendered for.
type Release = helm.Release

// UpgradeError means that a chart fails when it is rendered as an upgrade.
type UpgradeError = helm.UpgradeError

// ReadChart reads a folder, a .tgz file or its address, or a chart in a registry or a repository.
func ReadChart(ctx context.Context, source string) (*Chart, error) { return helm.Read(ctx, source) }

// ReadEmbeddedChart reads a chart from a project's charts/ folder.
func ReadEmbeddedChart(project fs.FS, version string) (*Chart, error) {
	return helm.ReadEmbedded(project, version)
}

// ValuesOf returns the values that a version's chart is rendered with, as JSON.
func ValuesOf(version api.ChartVersion) ([]byte, error) { return helm.MergeValues(version, nil) }

// IsPulled reports whether source names a chart in a registry or a repository.
func IsPulled(source string) bool { return helm.IsPulled(source) }

// Download returns a file of up to manifest.MaxSize.
func Download(ctx context.Context, address *url.URL) ([]byte, error) {
	return download.Get(ctx, address, "")
}

// AddressName returns an address without its credentials and query, for messages.
func AddressName(address *url.URL) string { return download.Name(address) }

// DownloadTransport has the limits of Download, for a library's requests.
func DownloadTransport(ctx context.Context) (transport http.RoundTripper, done func(), err error) {
	transport, done, err = download.Transport(ctx, "")
	return download.HTTPSOnly(transport), done, err
}

// OpenFile opens a file or a pipe that the user named. It rejects files that would block the reader.
func OpenFile(name string) (*os.File, error) { return input.Open(name) }

// OpenFolder returns the regular files of a folder that the user named, and none from outside it.
func OpenFolder(dir string) (fs.FS, error) { return input.Folder(dir) }

// AliasGrowth returns about how many bytes YAML gains when its aliases are expanded.
func AliasGrowth(data []byte) int { return input.AliasGrowth(data) }

// CountValues returns the number that MaxValues limits, without parsing the YAML.
func CountValues(data []byte) int { return input.Values(data) }

// MaxValues limits the memory that parsing takes.
const MaxValues = input.MaxValues

// TooManyValues is the error for input that is past MaxValues.
func TooManyValues(name string) error { return input.TooManyValues(name) }

// Judgement is what the runtime finds in a service's objects without a cluster.
type Judgement struct {
	// Hooks describes the hooks that would run.
	Hooks []string
	// Lacking describes the objects that pods need and the service lacks.
	Lacking []string
	// Problems are what cannot work with the pods on a workload cluster.
	Problems []string
	// Images describes the arguments and variables that look like images.
	Images []string
	// InstallsCRDs is set if the service has the right to create CRDs.
	InstallsCRDs bool
	// UnknownFields describes the fields of built-in kinds that only a newer Kubernetes may have.
	UnknownFields []string
}

// Judge analyzes the objects of a service. namespace is the default for objects that have none. It fails for
// objects that no cluster would accept.
func Judge(objs []client.Object, namespace string, workload bool) (Judgement, error) {
	plan, err := Site{Namespace: namespace, Workload: workload}.Arrange(objs)
	if err != nil {
		return Judgement{}, err
	}
	checked := validation.Check(plan.Desired)
	j := Judgement{Lacking: pods.Lacking(plan.Desired), Problems: plan.Problems, UnknownFields: checked.Warnings()}
	j.Images, j.InstallsCRDs = pods.UndeclaredImages(plan.Desired, nil), pods.MayCreateCRDs(plan.Desired)
	for _, obj := range plan.Desired {
		if obj.Hook {
			j.Hooks = append(j.Hooks, helmhooks.Describe(obj))
		}
	}
	return j, checked.Err()
}

// Site is where a provider installs its service. Its methods compare two versions there.
type Site = forecast.Site

// Forecast is what a change of version would do.
type Forecast = forecast.Report

// ChartInputs are a chart and its values.
type ChartInputs = forecast.Chart

// Misfit says why the CRDs among objs would reject or prune a resource, or returns "".
func Misfit(resource client.Object, objs []client.Object) string {
	return forecast.Misfit(resource, objs)
}

// CompareVersions orders the versions of a service as the conformance suite does.
func CompareVersions(a, b string) int { return rollout.CompareVersions(a, b) }
