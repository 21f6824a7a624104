package plan

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/artifact"
	"github.com/spr/spr/runtime/internal/record"
)

// maxProbes is how many objects of each wave Installed looks for.
const maxProbes = 3

// Chart is a request for the objects of a chart's release.
type Chart struct {
	Name, Namespace string
	// Source has no URL for a chart that the provider was built with.
	Source artifact.Chart
	// Render is called only if Inputs differ from the inputs of the stored result.
	Inputs string
	Render func(History) ([]client.Object, error)
	// Values are the values that Render gives to the chart, as JSON.
	Values []byte
	// Describe returns the name and the version in Chart.yaml. Call it after Render.
	Describe func() (name, version string)
}

// RenderedChart says what a take-over has rendered a release from.
type RenderedChart struct {
	Release                 types.NamespacedName
	ChartName, ChartVersion string
	Values                  []byte
}

// History is what a render needs to know about earlier renders of the release.
type History struct {
	// Revision is 1 for an install.
	Revision int
	// Previous are the stored objects of the last render, if there was one.
	Previous []client.Object
	// ChartVersion is the chart version of a Helm release that is being taken over.
	ChartVersion string
	// Values, if set, are JSON that overrides the plan's values.
	Values []byte
	// Ours reports whether a live object is the service's. It is nil in a preview.
	Ours func(metav1.Object) bool
}

// OnceName returns the name under which the rendered objects of a release are stored.
func OnceName(release string) string { return record.ChartPrefix + release }

func (l *liveEnv) chart(ctx context.Context, c Chart) (objs []client.Object, err error) {
	release := record.Release{Name: c.Name, Inputs: fmt.Sprintf("%.12x", sha256.Sum256([]byte(c.Inputs)))}
	var history *History
	objs, err = l.once(ctx, onceCall{name: OnceName(c.Name), inputs: c.Inputs, namespace: c.Namespace, isChart: true, build: func(previous []client.Object) ([]client.Object, error) {
		if history == nil {
			first, err := l.history(ctx, c, previous)
			if err != nil {
				return nil, err
			}
			history = &first
		}
		return c.Render(*history)
	}})
	if l.from != nil && err == nil {
		name, version := c.Describe()
		release.Revision = history.Revision
		l.mu.Lock()
		l.charts = append(l.charts, RenderedChart{types.NamespacedName{Namespace: c.Namespace, Name: c.Name}, name, version, c.Values})
		l.mu.Unlock()
	}
	if applied := l.rec.Upgrade.Applied.Release(c.Name); l.mode == reproducing && applied != nil {
		release = *applied
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releases = append(l.releases, release)
	return objs, err
}

func (l *liveEnv) history(ctx context.Context, c Chart, previous []client.Object) (history History, err error) {
	if l.from != nil {
		history = l.from.History(c.Namespace, c.Name)
	} else if history, err = l.ownHistory(ctx, c, previous); err != nil {
		return history, err
	}
	history.Ours = l.owner.Owns
	history.Previous, err = l.refreshed(ctx, history.Previous, c.Namespace)
	return history, err
}

func (l *liveEnv) ownHistory(ctx context.Context, c Chart, previous []client.Object) (History, error) {
	history := History{Revision: 1, Previous: previous}
	switch applied := l.rec.Upgrade.Applied.Release(c.Name); {
	case applied != nil:
		history.Revision = applied.Revision + 1
	case l.rec.RunsUnrecordedPlan():
		history.Revision = 2
	case l.rec.Inventory.State != objects.Installed && previous != nil:
		desired := make([]objects.DesiredObject, len(previous))
		for i, obj := range previous {
			desired[i] = objects.DesiredObject{Object: obj, Namespace: c.Namespace}
		}
		objs, err := objects.Resolve(desired, l.stored.Scheme, l.on.ControlPlane.Client.RESTMapper())
		if err != nil {
			return history, err
		}
		installed, err := Installed(ctx, l.owner.In(l.on), helmhooks.Schedule(objs))
		if installed {
			history.Revision = 2
		}
		return history, err
	}
	return history, nil
}

// Installed reports whether a service with no record is already in the cluster, for example because it was orphaned. It
// looks for objects that an uninstall would have deleted.
func Installed(ctx context.Context, clusters objects.Clusters, objs []objects.Object) (bool, error) {
	var some []objects.Entry
	if slices.ContainsFunc(objs, func(obj objects.Object) bool { return obj.Location == api.LocationWorkload }) {
		// Even orphaning deletes the objects on the workload cluster, so only those show that no install hook is needed.
		objs = slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool { return obj.Location != api.LocationWorkload })
	}
	// For most first installs, one request is enough.
	namespaces := slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool { return !obj.IsNamespace() })
	if len(namespaces) == 1 {
		if live, err := clusters.Metadata(ctx, namespaces[0].Entry); live == nil {
			return false, err
		}
	}
	for _, wave := range []objects.Wave{objects.WaveWorkload, objects.WaveBase} {
		n := 0
		for _, obj := range objs {
			if obj.Wave == wave && obj.AfterHooks && len(obj.Schedule.Events) == 0 && !obj.Keep && !obj.IsVolume() && !obj.IsJob() && n < maxProbes {
				some, n = append(some, obj.Entry), n+1
			}
		}
	}
	owned, err := clusters.Owned(ctx, some)
	return slices.ContainsFunc(owned, func(own objects.Owned) bool { return !own.Keep }), err
}

func (o *previewEnv) chart(_ context.Context, c Chart) ([]client.Object, error) {
	if c.Source.URL != "" {
		o.mu.Lock()
		o.charts = append(o.charts, c.Source)
		o.mu.Unlock()
	}
	history := History{Revision: 1}
	if o.upgrade {
		history.Revision++
	}
	return c.Render(history)
}
