package takeover

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/manifest"
)

// Release is one of Helm's.
type Release struct {
	types.NamespacedName
	Revision     int
	ChartVersion string
	// Rendered are its objects as the chart gave them, without hooks.
	Rendered []client.Object

	history record.History
	status  string
	// objects are those of Rendered, in their places.
	objects []objects.Entry
	// composite is set for a chart with subcharts, of which the service may be just one.
	composite bool
	hasValues bool
}

func (r Release) String() string { return "the Helm release " + r.NamespacedName.String() }

// busy reports whether a Helm command is at work on the release, or died there.
func (r Release) busy() bool {
	return strings.HasPrefix(r.status, "pending-") || r.status == "uninstalling"
}

func (r Release) has(id objects.ID) bool {
	return slices.ContainsFunc(r.objects, func(e objects.Entry) bool { return e.ID == id })
}

// findReleases returns those that wanted accepts, of the name in key if it has one. A history that cannot be
// read is passed over, unless it may be that of key.
func findReleases(ctx context.Context, cluster client.Client, key types.NamespacedName, wanted func(Release) bool) ([]Release, error) {
	all, err := histories(ctx, cluster, key.Name)
	if err != nil {
		return nil, err
	}
	var found []Release
	for _, h := range all {
		release, err := load(ctx, cluster, h)
		switch {
		case errors.As(err, new(unreadable)) && h.Namespace != key.Namespace && (key.Name == "" || release.NamespacedName != key), apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case wanted(release):
			found = append(found, release)
		}
	}
	return found, nil
}

func load(ctx context.Context, cluster client.Client, h history) (Release, error) {
	release := Release{history: h.History}
	for i, stored := range h.current() {
		r, err := read(ctx, cluster, stored)
		if err != nil {
			return release, err
		}
		if i == 0 {
			release.NamespacedName = types.NamespacedName{Namespace: r.Namespace, Name: h.Release}
			release.Revision, release.status, release.hasValues = r.Version, r.Info.Status, r.hasValues()
			release.ChartVersion = r.Chart.Metadata.Version
		}
		release.composite = release.composite || len(r.Chart.Metadata.Dependencies) > 0 || strings.Contains(r.Manifest, "/charts/")
		for _, file := range r.files() {
			if err := release.add(file, cluster); err != nil {
				return release, unreadable{fmt.Errorf("reading %s: %w", release, err)}
			}
		}
	}
	return release, nil
}

func (r revision) hasValues() bool { return len(r.Values) > len("null") }

// files leaves out the crds/ of subcharts, which Helm does not store.
func (r revision) files() []manifest.File {
	files := []manifest.File{{Name: fmt.Sprint("revision ", r.Version), Data: []byte(r.Manifest)}}
	for _, file := range r.Chart.Files {
		if strings.HasPrefix(file.Name, "crds/") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Name))) {
			files = append(files, manifest.File{Name: file.Name, Data: file.Data})
		}
	}
	return files
}

func (r *Release) add(file manifest.File, cluster client.Client) error {
	rendered, err := manifest.Parse(file)
	if err != nil {
		return err
	}
	for _, obj := range rendered {
		placed, err := objects.Resolve([]objects.DesiredObject{{Object: obj, Namespace: r.Namespace}}, cluster.Scheme(), cluster.RESTMapper())
		if err != nil {
			return err
		}
		if !r.has(placed[0].ID) {
			objects.EraseOrigin(obj)
			r.Rendered, r.objects = append(r.Rendered, obj), append(r.objects, placed[0].Entry)
		}
	}
	return nil
}
