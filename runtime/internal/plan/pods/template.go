// Package pods edits the pod templates of a service. It moves them to a workload cluster, adds pull secrets, a CA
// bundle and image mirrors, and reports what the pods need but would not find.
package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
)

// fields is a part of an unstructured object. Templates are edited in this form, because a round trip through the Go
// types would drop the fields of newer Kubernetes versions.
type fields map[string]any

// templateOf returns the pod template of a workload, or nil for any other object.
func templateOf(obj objects.Object) fields {
	path := []string{"spec", "template"}
	switch {
	case obj.Wave != objects.WaveWorkload:
		return nil
	case obj.Kind == "Pod":
		path = nil
	case obj.Kind == "CronJob":
		path = []string{"spec", "jobTemplate", "spec", "template"}
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Content.Object, path...)
	template, _ := value.(map[string]any)
	return template
}

// child returns the mapping under key, which it adds if there is none.
func (f fields) child(key string) fields {
	child, ok := f[key].(map[string]any)
	if !ok {
		child = map[string]any{}
		f[key] = child
	}
	return child
}

// items returns the mappings in the lists under keys.
func (f fields) items(keys ...string) []fields {
	var items []fields
	for _, key := range keys {
		list, _ := f[key].([]any)
		for _, value := range list {
			if item, ok := value.(map[string]any); ok {
				items = append(items, item)
			}
		}
	}
	return items
}

// put adds item to the list under key. It replaces an item that has the same value in the field id.
func (f fields) put(key, id string, item any) {
	next := encode(item)
	list, _ := f[key].([]any)
	if i := slices.IndexFunc(list, func(value any) bool { old, _ := value.(map[string]any); return old[id] == next[id] }); i >= 0 {
		list[i] = next
		return
	}
	f[key] = append(list, next)
}

func (f fields) containers() []fields { return f.items("initContainers", "containers") }

// mount gives every container of a pod spec a volume, read-only.
func (f fields) mount(volume corev1.Volume, path string) {
	f.put("volumes", "name", &volume)
	for _, container := range f.containers() {
		container.put("volumeMounts", "mountPath", &corev1.VolumeMount{Name: volume.Name, MountPath: path, ReadOnly: true})
	}
}

func (f fields) setEnv(name, value string) {
	f.put("env", "name", &corev1.EnvVar{Name: name, Value: value})
}

// encode takes a pointer to a Kubernetes type, which always converts.
func encode(typed any) map[string]any {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return content
}

// beside returns a new core/v1 object in the same namespace as other.
func beside(other objects.Object, kind, name string, typed any) objects.Object {
	content := &unstructured.Unstructured{Object: encode(typed)}
	content.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: kind})
	content.SetNamespace(other.Namespace)
	content.SetName(name)
	return objects.NewObject(other.Location, content)
}

// appendNew adds obj unless objs already has its ID.
func appendNew(objs []objects.Object, obj objects.Object) []objects.Object {
	if slices.ContainsFunc(objs, func(other objects.Object) bool { return other.ID == obj.ID }) {
		return objs
	}
	return append(objs, obj)
}

// name joins two parts into a name that is short enough for a Secret or a ConfigMap.
func name(prefix, rest string) string { return platform.Shorten(prefix+"-"+rest, 253) }
