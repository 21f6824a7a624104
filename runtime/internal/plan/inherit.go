package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
)

// Predecessor is an installation that another tool made.
type Predecessor struct {
	// Places are the objects of an earlier run of the plan, for the namespaces that it gives.
	Places []objects.Object
	// History is that of a release, less its Ours. Its Revision is the one to render.
	History func(namespace, name string) History
}

// Inherit is Make for a service that from has installed. It builds every result of Once anew, with
// the live values in place of the generated ones, or else the stored values, and leaves them in
// Unstored. A chart's release has the revision that was rendered.
func (p Planner) Inherit(ctx context.Context, on platform.Clusters, rec *record.Record, from Predecessor) (Plan, error) {
	env := p.env(on, rec)
	env.from = &from
	return p.current(ctx, env)
}

// inherit takes the namespace for objects that name none.
func (l *liveEnv) inherit(ctx context.Context, name, inputs, namespace string, build func() ([]client.Object, error)) ([]client.Object, error) {
	var builds [2][]*unstructured.Unstructured
	for i := range builds {
		objs, err := build()
		if err != nil {
			return nil, err
		}
		for _, obj := range objs {
			content, err := objects.Convert(obj, l.stored.Scheme)
			if err != nil {
				return nil, err
			}
			builds[i] = append(builds[i], content)
		}
	}
	// A retained volume may have been made with a password that only the stored result still has.
	slot, err := l.stored.Find(ctx, nil, name, inputs)
	if err != nil {
		return nil, err
	}
	var stored []*unstructured.Unstructured
	for _, obj := range slot.Objects {
		stored = append(stored, obj.(*unstructured.Unstructured))
	}
	err = errors.Join(
		keepGenerated(builds[0], builds[1], findAmong(stored)),
		keepGenerated(builds[0], builds[1], func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return l.find(ctx, obj, namespace)
		}),
	)
	result := record.StoredResult{Name: name, Inputs: inputs}
	var objs []client.Object
	for _, obj := range builds[0] {
		result.Objects, objs = append(result.Objects, obj), append(objs, obj.DeepCopy())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unstored = append(l.unstored, result)
	return objs, err
}

// refreshed gives the Secrets of a release's last render their live values. A render may carry one
// over as it is, and its password may have been changed since.
func (l *liveEnv) refreshed(ctx context.Context, rendered []client.Object, namespace string) ([]client.Object, error) {
	rendered = slices.Clone(rendered)
	for i, obj := range rendered {
		secret, ok := obj.(*unstructured.Unstructured)
		if !ok || secret.GroupVersionKind().GroupKind().String() != "Secret" {
			continue
		}
		found, err := l.find(ctx, secret, namespace)
		if err != nil {
			return nil, err
		}
		rendered[i] = withLiveValues(secret, found)
	}
	return rendered, nil
}

// find returns nil for an object that is not in the ControlPlane.
func (l *liveEnv) find(ctx context.Context, obj *unstructured.Unstructured, namespace string) (*unstructured.Unstructured, error) {
	for _, placed := range l.from.Places {
		if placed.Location == api.LocationControlPlane && placed.GroupKind() == obj.GroupVersionKind().GroupKind() && placed.Name == obj.GetName() {
			namespace = cmp.Or(namespace, placed.Namespace)
		}
	}
	cluster, key := l.on.ControlPlane.Client, client.ObjectKey{Namespace: cmp.Or(obj.GetNamespace(), namespace), Name: obj.GetName()}
	found := kube.Untyped(obj.GroupVersionKind())
	namespaced, err := cluster.IsObjectNamespaced(found)
	if err == nil && namespaced && key.Namespace == "" {
		return nil, nil
	} else if err == nil {
		err = cluster.Get(ctx, key, found)
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the generated values of %s %s: %w", obj.GetKind(), key.Name, err)
	}
	return found, nil
}
