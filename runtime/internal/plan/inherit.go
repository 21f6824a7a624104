package plan

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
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
	// Places are the objects from an earlier run of the plan. They tell which namespace each object is in.
	Places []objects.Object
	// History returns the history of a release, with Ours unset. Its Revision is the revision to render.
	History func(namespace, name string) History
}

// Inherit is like Make, for a service that another tool installed. It rebuilds every result of Once, and replaces the
// generated values with the live ones, or else with the stored ones. It returns those results in Unstored. Each release
// has the revision that was rendered.
func (p Planner) Inherit(ctx context.Context, on platform.Clusters, rec *record.Record, from Predecessor) (Plan, error) {
	env := p.env(on, rec)
	env.from = &from
	return p.current(ctx, env)
}

// inherit implements Once during a take-over. namespace is the default for objects that have none.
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
	// A retained volume may need a password that only the stored result still has.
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

// refreshed returns the objects of a release's last render, with live values in the Secrets. The next render may reuse
// such a Secret, and someone may have changed its password since.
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

// finder returns the existing object that corresponds to a built one, or nil.
type finder func(*unstructured.Unstructured) (*unstructured.Unstructured, error)

// findAmong returns a finder for the objects of an earlier build.
func findAmong(objs []*unstructured.Unstructured) finder {
	return func(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if i := slices.IndexFunc(objs, sameAs(obj)); i >= 0 {
			return objs[i], nil
		}
		return nil, nil
	}
}

func sameAs(obj *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	return func(other *unstructured.Unstructured) bool {
		return other.GroupVersionKind() == obj.GroupVersionKind() && other.GetNamespace() == obj.GetNamespace() && other.GetName() == obj.GetName()
	}
}

// withLiveValues returns a copy of secret whose keys have their values from live, which may be nil.
func withLiveValues(secret, live *unstructured.Unstructured) *unstructured.Unstructured {
	secret, content := secret.DeepCopy(), withStringData(live)
	for _, field := range []string{"data", "stringData"} {
		values, _ := secret.Object[field].(map[string]any)
		for key := range values {
			if value, found, _ := unstructured.NestedString(content, field, key); found {
				values[key] = value
			}
		}
	}
	return secret
}

// keepGenerated replaces the generated strings in objs, such as passwords, with their live values. A string counts as
// generated if it differs in again, a second build from the same inputs. A string with no live value gets the same
// replacement as other strings that equal it, so that a new webhook gets the old CA too.
func keepGenerated(objs, again []*unstructured.Unstructured, find finder) error {
	var all []value
	for i, obj := range objs {
		twin := twinOf(i, objs, again)
		if twin == nil || len(differences(obj.Object, twin.Object, nil, nil)) == 0 {
			continue
		}
		live, err := find(obj)
		if err != nil {
			return err
		}
		twin.SetName(obj.GetName()) // A random name is a new object.
		all = append(all, differences(obj.Object, twin.Object, withStringData(live), nil)...)
	}
	for _, v := range all {
		if v.live != "" {
			v.set(v.live)
		} else if i := slices.IndexFunc(all, func(other value) bool { return other.built == v.built && other.live != "" }); i >= 0 {
			v.set(all[i].live)
		}
	}
	return nil
}

// twinOf returns the object in again that corresponds to objs[i]. It matches by name, or by position if the name is generated.
func twinOf(i int, objs, again []*unstructured.Unstructured) *unstructured.Unstructured {
	obj, same := objs[i], sameAs(objs[i])
	if n := slices.IndexFunc(again, same); n >= 0 && (i >= len(again) || !same(again[i])) {
		return again[n]
	} else if i < len(again) && again[i].GetKind() == obj.GetKind() {
		return again[i]
	}
	return nil
}

// value is a generated string. live is empty if the cluster has no value for it.
type value struct {
	built, live string
	set         func(string)
}

func differences(node, twin, live any, set func(string)) []value {
	var all []value
	switch node := node.(type) {
	case string:
		if other, ok := twin.(string); ok && other != node {
			was, _ := live.(string)
			return []value{{node, was, set}}
		}
	case map[string]any:
		twins, _ := twin.(map[string]any)
		lives, _ := live.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(all, differences(node[key], twins[key], lives[key], func(s string) { node[key] = s })...)
		}
	case []any:
		twins, _ := twin.([]any)
		lives, _ := live.([]any)
		for i, item := range node[:min(len(node), len(twins))] {
			all = append(all, differences(item, twins[i], counterpart(node, i, lives), func(s string) { node[i] = s })...)
		}
	}
	return all
}

// counterpart returns the live item with the same name as items[i]. Items with no name match by position, if the lists
// have the same length.
func counterpart(items []any, i int, lives []any) any {
	name := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	if name(items[i]) != "" {
		i = slices.IndexFunc(lives, func(live any) bool { return name(live) == name(items[i]) })
	} else if len(lives) != len(items) {
		return nil
	}
	if i < 0 {
		return nil
	}
	return lives[i]
}

// withStringData returns the content of live. For a Secret, it adds the decoded data as stringData.
func withStringData(live *unstructured.Unstructured) map[string]any {
	if live == nil {
		return nil
	}
	if data, _, _ := unstructured.NestedStringMap(live.Object, "data"); live.GetKind() == "Secret" {
		for key, encoded := range data {
			plain, _ := base64.StdEncoding.DecodeString(encoded) // The API server has validated it.
			_ = unstructured.SetNestedField(live.Object, string(plain), "stringData", key)
		}
	}
	return live.Object
}
