package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/manifest"
)

// DesiredObject is an object as a plan gives it.
type DesiredObject struct {
	Object client.Object
	// Namespace is for a namespaced object that names none.
	Namespace string
	Options
}

// Options say how an object is treated.
type Options struct {
	Keep, Adopt bool
	// Relocate is set for an object of a service whose pods run on the workload cluster.
	Relocate bool
	// Ceded are the fields that the author leaves to others.
	Ceded []string
	// Skipped is set for an object that is left out if it is a hook.
	Skipped bool
	// FromChart is set for an object that a chart has rendered.
	FromChart bool
}

// Object is a wish with a place. Delete hooks are stored in this form.
type Object struct {
	Entry
	Adopt     bool `json:"adopt,omitempty"`
	Relocate  bool `json:"-"`
	Skipped   bool `json:"-"`
	FromChart bool `json:"-"`
	// ScopeUnknown is set if the ControlPlane did not serve the kind, so that the namespace may be wrong.
	ScopeUnknown bool `json:"-"`
	// Schedule is set for a hook, and for an ordinary object that has taken the place of one.
	Schedule Schedule `json:"schedule,omitzero"`
	// AfterHooks is set unless the object must be there before the first hook runs.
	AfterHooks bool                       `json:"afterHooks,omitempty"`
	Content    *unstructured.Unstructured `json:"content"`
	// encoded is Content as JSON, once Prepare has made it final.
	encoded []byte
}

// NewObject returns the object for content, in the namespace that content names.
func NewObject(location api.Location, content *unstructured.Unstructured) Object {
	gvk := content.GroupVersionKind()
	id := ID{Location: location, Group: gvk.Group, Kind: gvk.Kind, Namespace: content.GetNamespace(), Name: content.GetName()}
	return Object{Entry: Entry{ID: id, Version: gvk.Version, Wave: waveOf(gvk.GroupKind())}, Content: content}
}

// NewNamespace returns the object for a plain namespace.
func NewNamespace(location api.Location, name string) Object {
	content := &unstructured.Unstructured{}
	content.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(namespaceKind.Kind))
	content.SetName(name)
	return NewObject(location, content)
}

// InvalidError is a mistake in the plan, which no retry will mend.
type InvalidError struct{ Err error }

func (e InvalidError) Error() string { return e.Err.Error() }

// Resolve copies wishes into objects for the ControlPlane, each in its namespace.
// With no mapper it goes by what it knows of Kubernetes' own kinds.
func Resolve(desired []DesiredObject, scheme *runtime.Scheme, mapper meta.RESTMapper) ([]Object, error) {
	if len(desired) > manifest.MaxObjects {
		return nil, InvalidError{fmt.Errorf("it has %d objects, and the limit is %d", len(desired), manifest.MaxObjects)}
	}
	if len(desired) == 0 {
		return nil, InvalidError{errors.New("it has no objects")}
	}
	objs := make([]Object, len(desired))
	for i, wanted := range desired {
		content, err := Convert(wanted.Object, scheme)
		if err != nil {
			return nil, InvalidError{err}
		}
		leaveToCluster(content)
		objs[i] = NewObject(api.LocationControlPlane, content)
		if objs[i].Wave == WaveWorkload {
			foldDuplicates(content.Object)
		}
		objs[i].Ceded, objs[i].Skipped, objs[i].FromChart = wanted.Ceded, wanted.Skipped, wanted.FromChart
		objs[i].Keep, objs[i].Adopt, objs[i].Relocate = wanted.Keep || AskedToKeep(content), wanted.Adopt, wanted.Relocate
	}
	scopes := scopes{planned: plannedScopes(objs), mapper: mapper}
	for i := range objs {
		if err := scopes.place(&objs[i], desired[i].Namespace); err != nil {
			return nil, err
		}
	}
	return objs, nil
}

// AskedToKeep reports whether obj has Helm's annotation for objects that are never removed.
func AskedToKeep(obj metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// Prepare adds the namespaces that objs need, marks them all, and puts them in the
// order in which they are applied.
func (o Owner) Prepare(objs []Object) ([]Object, error) {
	seen, holdsKept := map[ID]bool{}, map[ID]bool{}
	for _, obj := range objs {
		if seen[obj.ID] && !obj.Hook { // A hook may have other content for other moments.
			return nil, InvalidError{fmt.Errorf("it has %s twice", obj.ID)}
		}
		seen[obj.ID] = true
	}
	for _, obj := range objs {
		id := obj.Home()
		holdsKept[id] = holdsKept[id] || obj.Keep
		if id.Name != "" && !seen[id] {
			seen[id] = true
			objs = append(objs, NewNamespace(id.Location, id.Name))
		}
	}
	for i := range objs {
		obj := &objs[i]
		o.Annotate(obj.Content)
		obj.encoded = obj.json()
		if obj.Wave == WaveNamespace {
			// A tenant may keep anything in a namespace of their own cluster.
			obj.Keep = obj.Location == api.LocationControlPlane || holdsKept[obj.ID]
		}
	}
	slices.SortStableFunc(objs, func(a, b Object) int {
		return cmp.Compare(slices.Index(ApplyOrder, a.Wave), slices.Index(ApplyOrder, b.Wave))
	})
	return objs, nil
}
