package objects

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/manifest"
)

// DesiredObject is an object as the author added it to a plan.
type DesiredObject struct {
	Object client.Object
	// Namespace is the default for a namespaced object that has none.
	Namespace string
	Options
}

// Options say how an object is treated.
type Options struct {
	Keep, Adopt bool
	// Relocate is set for an object of a service whose pods run on the workload cluster.
	Relocate bool
	// OnWorkload is set for an object that goes to the workload cluster, and only there, whatever its kind.
	OnWorkload bool
	// NoWebhook is set for a webhook configuration or a CRD that is not routed through the gateway.
	NoWebhook bool
	// Ceded are the fields that the author lets other controllers or users set.
	Ceded []string
	// ReadyWhen are the conditions that the author has named for the kind.
	ReadyWhen []string
	// Skipped is set for an object that is left out if it is a hook.
	Skipped bool
	// FromChart is set for an object that a chart has rendered.
	FromChart bool
}

// NotServed starts the message for an object whose kind its cluster lacks. The API version follows.
const NotServed = "the cluster does not serve this kind in "

// ReadyWhenAnnotation lists the conditions that must be True for a custom resource to be ready.
const ReadyWhenAnnotation = "spr-ready-when"

// Object is a desired object whose cluster and namespace are resolved. Delete hooks are stored in this form.
type Object struct {
	Entry
	Adopt      bool `json:"adopt,omitempty"`
	Relocate   bool `json:"-"`
	OnWorkload bool `json:"-"`
	NoWebhook  bool `json:"-"`
	Skipped    bool `json:"-"`
	FromChart  bool `json:"-"`
	// ScopeUnknown is set if the ControlPlane did not serve the kind, so that the namespace may be wrong.
	ScopeUnknown bool `json:"-"`
	// Schedule is set for a hook, and for an ordinary object that has the same ID as a hook.
	Schedule Schedule `json:"schedule,omitzero"`
	// AfterHooks is set unless the object must be there before the first hook runs.
	AfterHooks bool                       `json:"afterHooks,omitempty"`
	Content    *unstructured.Unstructured `json:"content"`
	// Awaits are objects of earlier waves. The object is not written while one of them is not ready.
	Awaits []ID `json:"-"`
	// Stamp and Witness are explained in stamp.go. Prepare sets them.
	Stamp   string `json:"-"`
	Witness bool   `json:"-"`
	// encoded is Content as JSON, once Prepare has made it final.
	encoded []byte
}

// NewObject wraps content in an Object.
func NewObject(location api.Location, content *unstructured.Unstructured) Object {
	gvk := content.GroupVersionKind()
	id := ID{Location: location, Group: gvk.Group, Kind: gvk.Kind, Namespace: content.GetNamespace(), Name: content.GetName()}
	return Object{Entry: Entry{ID: id, Version: gvk.Version, Wave: WaveOf(id)}, Content: content}
}

// NewNamespace returns an Object for a namespace with no labels or annotations.
func NewNamespace(location api.Location, name string) Object {
	content := kube.Untyped(namespaceKind.WithVersion("v1"))
	content.SetName(name)
	return NewObject(location, content)
}

// InvalidError is a mistake in the plan, which no retry will fix.
type InvalidError struct{ Err error }

func (e InvalidError) Error() string { return e.Err.Error() }

// Resolve turns desired objects into Objects in the ControlPlane, and sets their namespaces. If mapper is nil, it uses
// a table of the built-in kinds to tell which are namespaced.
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
		normalize(content)
		objs[i] = NewObject(api.LocationControlPlane, content)
		if objs[i].Wave == WaveWorkload {
			mergeDuplicates(content.Object)
		}
		objs[i].Ceded, objs[i].Skipped, objs[i].FromChart = wanted.Ceded, wanted.Skipped, wanted.FromChart
		if len(wanted.ReadyWhen) > 0 {
			content.SetAnnotations(labels.Merge(content.GetAnnotations(), labels.Set{ReadyWhenAnnotation: strings.Join(wanted.ReadyWhen, ",")}))
		}
		objs[i].OnWorkload, objs[i].NoWebhook = wanted.OnWorkload, wanted.NoWebhook
		objs[i].Keep, objs[i].Adopt, objs[i].Relocate = wanted.Keep || AskedToKeep(content), wanted.Adopt, wanted.Relocate
	}
	planned := plannedScopes(objs)
	for i := range objs {
		if err := setNamespace(&objs[i], desired[i].Namespace, planned, mapper); err != nil {
			return nil, err
		}
	}
	return objs, nil
}

// AskedToKeep reports whether obj has Helm's annotation for objects that are never removed.
func AskedToKeep(obj metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// Prepare adds the namespaces that objs need, sets the owner annotation on every object, and sorts them by wave.
func (o Owner) Prepare(objs []Object) ([]Object, error) {
	seen, holdsKept := map[ID]bool{}, map[ID]bool{}
	for _, obj := range objs {
		if seen[obj.ID] && !obj.Hook { // A hook may appear again with other content for other events.
			return nil, InvalidError{fmt.Errorf("it has %s twice", obj.ID)}
		}
		seen[obj.ID] = true
	}
	for _, obj := range objs {
		id := obj.NamespaceID()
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
			// A namespace in the ControlPlane is never deleted, because the tenant may have put anything in it.
			obj.Keep = obj.Location == api.LocationControlPlane || holdsKept[obj.ID]
		}
	}
	slices.SortStableFunc(objs, func(a, b Object) int {
		return cmp.Compare(slices.Index(ApplyOrder, a.Wave), slices.Index(ApplyOrder, b.Wave))
	})
	stamp(objs)
	return objs, nil
}

// plannedScopes reports, for each kind that a CRD in the plan defines, whether it is namespaced.
func plannedScopes(objs []Object) map[schema.GroupKind]bool {
	namespaced := map[schema.GroupKind]bool{}
	for _, obj := range objs {
		if obj.Wave == WaveCRD {
			group, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(obj.Content.Object, "spec", "scope")
			namespaced[schema.GroupKind{Group: group, Kind: kind}] = scope == "Namespaced"
		}
	}
	return namespaced
}

func isNamespaced(obj *Object, planned map[schema.GroupKind]bool, mapper meta.RESTMapper) (namespaced, guessed bool, err error) {
	if namespaced, ok := planned[obj.GroupKind()]; ok {
		return namespaced, false, nil
	}
	if mapper != nil {
		mapping, err := mapper.RESTMapping(obj.GroupKind())
		if err == nil {
			return mapping.Scope.Name() == meta.RESTScopeNameNamespace, false, nil
		} else if !meta.IsNoMatchError(err) {
			return false, false, fmt.Errorf("looking up the kind of %s: %w", obj.ID, err)
		}
	}
	if obj.Wave == WaveCustom {
		// The kind is not served yet. A later reconcile looks it up again.
		return obj.Namespace != "", true, nil
	}
	return kube.IsNamespaced(obj.GroupKind()), false, nil
}

// setNamespace defaults the namespace of a namespaced object, and clears the namespace of a cluster-scoped one.
func setNamespace(obj *Object, fallback string, planned map[schema.GroupKind]bool, mapper meta.RESTMapper) error {
	namespaced, guessed, err := isNamespaced(obj, planned, mapper)
	if err != nil {
		return err
	}
	obj.Namespace, obj.ScopeUnknown = cmp.Or(obj.Namespace, fallback), guessed
	if !namespaced {
		obj.Namespace = ""
	} else if obj.Namespace == "" {
		return InvalidError{fmt.Errorf("%s has no namespace, and the plan gives no default", obj.ID)}
	}
	obj.Content.SetNamespace(obj.Namespace)
	return nil
}

// With returns a copy of the object that has the given content.
func (obj Object) With(content *unstructured.Unstructured) Object {
	obj.Content, obj.encoded = content, nil
	return obj
}

func (obj Object) json() []byte {
	if obj.encoded != nil {
		return obj.encoded
	}
	data, _ := json.Marshal(obj.Content.Object) // It came from JSON.
	return data
}

// Digest returns a hash of the objects' contents and locations. Their order does not matter.
func Digest(objs ...Object) string {
	sums := make([][]byte, len(objs))
	for i, obj := range objs {
		sum := sha256.Sum256(obj.json())
		sums[i] = append(sum[:], obj.Location...)
	}
	slices.SortFunc(sums, bytes.Compare)
	sum := sha256.Sum256(bytes.Join(sums, nil))
	return fmt.Sprintf("%x", sum[:fingerprintBytes])
}
