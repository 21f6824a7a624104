package inventory

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/manifest"
)

// Wish is an object as a plan gives it.
type Wish struct {
	Object client.Object
	// Namespace is for a namespaced object that names none.
	Namespace string
	Keep      bool
	Adopt     bool
}

// Object is a wish that is ready to be applied.
type Object struct {
	Entry
	adopt   bool
	content *unstructured.Unstructured
}

// InvalidError is a mistake in the plan, which no retry will mend.
type InvalidError struct{ error }

// Prepare turns wishes into objects in the order in which they are applied. It
// adds the namespaces that they need, and does not change the wishes.
func (c Cluster) Prepare(wishes []Wish) ([]Object, error) {
	if len(wishes) > manifest.MaxObjects {
		return nil, InvalidError{fmt.Errorf("it has %d objects, and the limit is %d", len(wishes), manifest.MaxObjects)}
	}
	objs := make([]Object, len(wishes))
	for i, wish := range wishes {
		var err error
		if objs[i], err = c.convert(wish); err != nil {
			return nil, InvalidError{err}
		}
	}

	planned := plannedScopes(objs)
	seen := map[ID]bool{}
	for i := range objs {
		obj := &objs[i]
		if err := c.place(obj, wishes[i].Namespace, planned); err != nil {
			return nil, err
		}
		if seen[obj.ID] {
			return nil, InvalidError{fmt.Errorf("it has %s twice", obj.ID)}
		}
		seen[obj.ID] = true
	}
	for _, obj := range objs {
		if id := (ID{Location: c.Location, Kind: namespaceKind.Kind, Name: obj.Namespace}); id.Name != "" && !seen[id] {
			seen[id] = true
			content := &unstructured.Unstructured{}
			content.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(id.Kind))
			content.SetName(id.Name)
			objs = append(objs, c.object(content))
		}
	}
	slices.SortStableFunc(objs, func(a, b Object) int {
		return cmp.Compare(slices.Index(applyOrder, a.Wave), slices.Index(applyOrder, b.Wave))
	})
	return objs, nil
}

func (c Cluster) convert(wish Wish) (Object, error) {
	if wish.Object == nil || reflect.ValueOf(wish.Object).IsNil() {
		return Object{}, errors.New("it has a nil object")
	}
	gvk, err := apiutil.GVKForObject(wish.Object, c.Client.Scheme())
	if err != nil {
		return Object{}, err
	}
	if wish.Object.GetName() == "" {
		return Object{}, fmt.Errorf("it has a %s with no name", gvk.Kind)
	}
	// The way through JSON copies, and accepts a hand-written int.
	data, err := json.Marshal(wish.Object)
	content := &unstructured.Unstructured{}
	if err == nil {
		err = json.Unmarshal(data, &content.Object)
	}
	if err != nil {
		return Object{}, fmt.Errorf("%s %s: %w", gvk.Kind, wish.Object.GetName(), err)
	}
	content.SetGroupVersionKind(gvk)
	leaveToCluster(content)

	obj := c.object(content)
	obj.Keep, obj.adopt = wish.Keep, wish.Adopt
	return obj, nil
}

// object marks content as ours.
func (c Cluster) object(content *unstructured.Unstructured) Object {
	annotations := map[string]string{}
	for key, value := range content.GetAnnotations() {
		// Manifests exported from a cluster carry marks, which are not theirs to give.
		if !strings.HasSuffix(key, markSuffix) {
			annotations[key] = value
		}
	}
	annotations[c.Owner.markKey()] = c.Owner.markValue()
	content.SetAnnotations(annotations)

	gvk := content.GroupVersionKind()
	id := ID{Location: c.Location, Group: gvk.Group, Kind: gvk.Kind, Name: content.GetName()}
	return Object{Entry: Entry{ID: id, Version: gvk.Version, Wave: waveOf(gvk.GroupKind())}, content: content}
}

// plannedScopes says which of the kinds that the plan itself defines are namespaced.
func plannedScopes(objs []Object) map[schema.GroupKind]bool {
	namespaced := map[schema.GroupKind]bool{}
	for _, obj := range objs {
		if obj.Wave == WaveCRD {
			group, _, _ := unstructured.NestedString(obj.content.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(obj.content.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(obj.content.Object, "spec", "scope")
			namespaced[schema.GroupKind{Group: group, Kind: kind}] = scope == "Namespaced"
		}
	}
	return namespaced
}

// place gives a namespaced object a namespace, and takes it from any other.
func (c Cluster) place(obj *Object, fallback string, planned map[schema.GroupKind]bool) error {
	namespaced, known := planned[obj.GroupKind()]
	if !known {
		mapping, err := c.Client.RESTMapper().RESTMapping(obj.GroupKind())
		if err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("looking up the kind of %s: %w", obj.ID, err)
		}
		// A kind that is not served yet is placed anew on each pass until it is.
		namespaced = err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace ||
			err != nil && obj.content.GetNamespace() != ""
	}
	if namespaced {
		if obj.Namespace = cmp.Or(obj.content.GetNamespace(), fallback); obj.Namespace == "" {
			return InvalidError{fmt.Errorf("%s has no namespace, and the plan gives no default", obj.ID)}
		}
	}
	obj.content.SetNamespace(obj.Namespace)
	return nil
}

// leaveToCluster removes the fields that the cluster fills in. To apply them
// would undo its work on every pass.
func leaveToCluster(obj *unstructured.Unstructured) {
	delete(obj.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	switch obj.GroupVersionKind().GroupKind().String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if obj.Object["aggregationRule"] != nil {
			delete(obj.Object, "rules")
		}
	case crdKind.String():
		dropEmptyCABundle(obj.Object, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case "APIService.apiregistration.k8s.io":
		dropEmptyCABundle(obj.Object, "spec", "caBundle")
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := obj.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			if fields, ok := webhook.(map[string]any); ok {
				dropEmptyCABundle(fields, "clientConfig", "caBundle")
			}
		}
	case "Secret":
		foldStringData(obj)
	}
}

func dropEmptyCABundle(fields map[string]any, path ...string) {
	// "Cg==" is a newline: the placeholder that Kubebuilder projects ship.
	if value, _, _ := unstructured.NestedFieldNoCopy(fields, path...); value == nil || value == "" || value == "Cg==" {
		unstructured.RemoveNestedField(fields, path...)
	}
}

// foldStringData moves stringData to data. The server does the same, but without
// tracking who owns the result, so that drift there would go unseen.
func foldStringData(secret *unstructured.Unstructured) {
	plain, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	if err != nil || len(plain) == 0 {
		return // The server will say what is wrong with it.
	}
	data, ok := secret.Object["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}
