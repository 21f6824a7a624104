package planning

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/artifact"
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
)

// witnesses is how many objects are asked whether a service is there already.
const witnesses = 3

// Chart is a request for the objects of a chart's release.
type Chart struct {
	Name, Namespace string
	// Source has no URL for a chart that the provider was built with.
	Source artifact.Chart
	// Render is called only for Inputs that are not those of the stored result.
	Inputs string
	Render func(History) ([]client.Object, error)
}

// History is what a render needs to know of the earlier ones.
type History struct {
	// Revision is 1 for an install.
	Revision int
	// Previous are the stored objects of the last render, if there was one.
	Previous []client.Object
	// ChartVersion is that of a release which is being taken over.
	ChartVersion string
	// Ours reports whether a live object is the service's. It is nil in a preview.
	Ours func(metav1.Object) bool
}

// OnceName is that of the stored result for a release.
func OnceName(release string) string { return "chart." + release }

func (l *live) Chart(ctx context.Context, c Chart) (objs []client.Object, err error) {
	release := inventory.Release{Name: c.Name, Inputs: fmt.Sprintf("%.12x", sha256.Sum256([]byte(c.Inputs)))}
	if l.from != nil {
		history := l.from.History(c.Namespace, c.Name)
		history.Ours, release.Revision = l.owner.Marked, history.Revision
		history.Previous, err = l.refreshed(ctx, history.Previous, c.Namespace)
		if err != nil {
			return nil, err
		}
		objs, err = l.inherit(ctx, OnceName(c.Name), c.Inputs, c.Namespace, func() ([]client.Object, error) { return c.Render(history) })
	} else {
		objs, err = l.Once(ctx, OnceName(c.Name), c.Inputs, func() ([]client.Object, error) {
			history, err := l.history(ctx, c)
			if err != nil {
				return nil, err
			}
			return c.Render(history)
		})
	}
	if applied := l.record.Applied.Release(c.Name); l.applied && applied != nil {
		release = *applied
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releases = append(l.releases, release)
	return ofRelease(objs, c.Name), err
}

func (l *live) history(ctx context.Context, c Chart) (History, error) {
	previous, err := l.stored.Previous(ctx, l.workload(), OnceName(c.Name))
	history := History{Revision: 1, Previous: previous, Ours: l.owner.Marked}
	switch applied := l.record.Applied.Release(c.Name); {
	case err != nil:
	case applied != nil:
		history.Revision = applied.Revision + 1
	case l.record.Inherits():
		history.Revision = 2
	case (!l.record.Started || l.record.Lost) && previous != nil:
		wishes := make([]inventory.Wish, len(previous))
		for i, obj := range previous {
			wishes[i] = inventory.Wish{Object: obj, Namespace: c.Namespace}
		}
		objs, err := inventory.Resolve(wishes, l.stored.Scheme, l.on.ControlPlane.Client.RESTMapper())
		if err != nil {
			return history, err
		}
		installed, err := Installed(ctx, l.on.For(l.owner), hooks.Schedule(objs))
		if installed {
			history.Revision = 2
		}
		return history, err
	}
	return history, err
}

// Installed reports whether a service that has no record is in the cluster all the same, as an
// orphaned one is. It looks for objects that any removal would have taken.
func Installed(ctx context.Context, clusters inventory.Clusters, objs []inventory.Object) (bool, error) {
	var some []inventory.Entry
	if slices.ContainsFunc(objs, func(obj inventory.Object) bool { return obj.Location == api.LocationWorkload }) {
		// There the pods go in every exit, and with them what hooks have left for them.
		objs = slices.DeleteFunc(slices.Clone(objs), func(obj inventory.Object) bool { return obj.Location != api.LocationWorkload })
	}
	for _, wave := range []inventory.Wave{inventory.WaveWorkload, inventory.WaveBase} {
		n := 0
		for _, obj := range objs {
			if obj.Wave == wave && obj.AfterHooks && len(obj.Schedule.Moments) == 0 && !obj.Keep && !obj.IsVolume() && !obj.IsJob() && n < witnesses {
				some, n = append(some, obj.Entry), n+1
			}
		}
	}
	owned, err := clusters.Owned(ctx, some)
	return slices.ContainsFunc(owned, func(own inventory.Owned) bool { return !own.Keep }), err
}

func (o *offline) Chart(_ context.Context, c Chart) ([]client.Object, error) {
	if c.Source.URL != "" {
		o.mu.Lock()
		o.charts = append(o.charts, c.Source)
		o.mu.Unlock()
	}
	history := History{Revision: 1}
	if o.upgrade {
		history.Revision++
	}
	objs, err := c.Render(history)
	return ofRelease(objs, c.Name), err
}

func ofRelease(objs []client.Object, name string) []client.Object {
	for _, obj := range objs {
		if hooks.Is(obj) {
			hooks.SetRelease(obj, name)
		}
	}
	return objs
}
