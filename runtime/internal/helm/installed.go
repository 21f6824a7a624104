package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/status/text"
)

// installedObjects returns, as JSON, what a cluster has once r.Previous is installed.
func installedObjects(r Release) ([]byte, error) {
	desired := make([]objects.DesiredObject, len(r.Previous))
	for i, obj := range r.Previous {
		desired[i] = objects.DesiredObject{Object: obj, Namespace: r.Namespace}
	}
	objs, err := objects.Resolve(desired, clientgoscheme.Scheme, nil) // This also turns stringData into data.
	if err != nil {
		return nil, err
	}
	var live []*unstructured.Unstructured
	for _, obj := range helmhooks.Schedule(objs) {
		if obj.Hook && (!obj.Schedule.At(objects.PreInstall, objects.PostInstall) || obj.Schedule.DeleteOnSuccess && !obj.IsVolume()) {
			continue
		}
		if !obj.Hook {
			r.claim(obj.Content)
		}
		if obj.GroupKind() == secretKind {
			secretType, _ := obj.Content.Object["type"].(string)
			obj.Content.Object["type"] = cmp.Or(secretType, string(corev1.SecretTypeOpaque))
		}
		obj.Content.SetUID("00000000-0000-0000-0000-000000000000")
		obj.Content.SetResourceVersion("1")
		obj.Content.SetCreationTimestamp(metav1.NewTime(time.Unix(0, 0)))
		live = append(live, obj.Content)
	}
	return json.Marshal(live)
}

var secretKind = schema.GroupKind{Kind: "Secret"}

// installation answers `lookup` from the objects of an earlier render, for an upgrade that is rendered with no cluster.
type installation struct {
	objects []client.Object
	// guesses names the lookups that a real cluster might answer differently.
	guesses []string
}

// GetClientFor implements engine.ClientProvider.
func (i *installation) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return installedKind{installation: i, kind: schema.FromAPIVersionAndKind(apiVersion, kind)}, true, nil
}

func (i *installation) crds() []client.Object {
	return slices.DeleteFunc(slices.Clone(i.objects), func(obj client.Object) bool { return !isCRD(obj) })
}

// installedKind has the methods of a dynamic client that `lookup` calls.
type installedKind struct {
	dynamic.NamespaceableResourceInterface
	*installation
	kind      schema.GroupVersionKind
	namespace string
}

func (k installedKind) Namespace(namespace string) dynamic.ResourceInterface {
	k.namespace = namespace
	return k
}

func (k installedKind) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	all := k.all()
	i := slices.IndexFunc(all, func(obj unstructured.Unstructured) bool { return obj.GetName() == name })
	if i < 0 || !isFinal(&all[i]) {
		k.guess(k.kind.Kind + " " + text.Name(k.namespace, name))
	}
	if i < 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: k.kind.Group, Resource: k.kind.Kind}, name)
	}
	return &all[i], nil
}

func (k installedKind) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	k.guess("every " + k.kind.Kind)
	list := &unstructured.UnstructuredList{Items: k.all()}
	list.SetGroupVersionKind(k.kind.GroupVersion().WithKind(k.kind.Kind + "List"))
	return list, nil
}

// all returns copies, because a template can change what it has looked up.
func (k installedKind) all() (found []unstructured.Unstructured) {
	for _, obj := range k.objects {
		inScope := k.namespace == "" || obj.GetNamespace() == "" || obj.GetNamespace() == k.namespace
		if inScope && obj.GetObjectKind().GroupVersionKind().GroupKind() == k.kind.GroupKind() {
			found = append(found, *obj.(*unstructured.Unstructured).DeepCopy())
		}
	}
	return found
}

func (k installedKind) guess(lookup string) {
	if !slices.Contains(k.guesses, lookup) {
		k.guesses = append(k.guesses, lookup)
	}
}

// isFinal reports whether a cluster would return the object as it was rendered. Other kinds get defaults and a status,
// and an empty Secret or an empty key is usually a placeholder that a pod fills in.
func isFinal(obj *unstructured.Unstructured) bool {
	data, _ := obj.Object["data"].(map[string]any)
	for _, value := range data {
		if value == nil || value == "" {
			return false
		}
	}
	return len(data) > 0 && obj.GetAPIVersion() == "v1" && (obj.GetKind() == "Secret" || obj.GetKind() == "ConfigMap")
}
