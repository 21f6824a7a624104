package references

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Index remembers which Secrets and ConfigMaps the last reconcile of each service object asked for, even missing ones.
// It is only in memory, because every object is reconciled when the process starts. The zero value is ready to use.
type Index struct {
	mu sync.Mutex
	// asked is keyed by the namespace, and then the name, of the service object.
	asked map[string]map[string][]reference
}

type reference struct {
	kind Kind
	name string
}

// Begin forgets what a service object asked for, and returns the Source for its next reconcile. c must not be cached.
// The Source adds a name to the index before it reads the object, so that no change is missed.
func (x *Index) Begin(c client.Reader, service types.NamespacedName) Source {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.asked[service.Namespace], service.Name)
	if len(x.asked[service.Namespace]) == 0 {
		delete(x.asked, service.Namespace)
	}
	return func(ctx context.Context, kind Kind, name string, into client.Object) (bool, error) {
		x.note(service, reference{kind, name})
		err := c.Get(ctx, client.ObjectKey{Namespace: service.Namespace, Name: name}, into)
		return err == nil, client.IgnoreNotFound(err)
	}
}

func (x *Index) note(service types.NamespacedName, ref reference) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.asked == nil {
		x.asked = map[string]map[string][]reference{}
	}
	if x.asked[service.Namespace] == nil {
		x.asked[service.Namespace] = map[string][]reference{}
	}
	x.asked[service.Namespace][service.Name] = append(x.asked[service.Namespace][service.Name], ref)
}

// Readers returns the service objects that have asked for obj.
func (x *Index) Readers(kind Kind, obj metav1.Object) (services []types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for name, refs := range x.asked[obj.GetNamespace()] {
		if slices.Contains(refs, reference{kind, obj.GetName()}) {
			services = append(services, types.NamespacedName{Namespace: obj.GetNamespace(), Name: name})
		}
	}
	return services
}

// NameOnly is a cache transform that keeps only names. Metadata can contain secret data too, because `kubectl apply`
// copies the whole object into an annotation.
func NameOnly(item any) (any, error) {
	if obj, ok := item.(*metav1.PartialObjectMetadata); ok {
		obj.ObjectMeta = metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, ResourceVersion: obj.ResourceVersion}
	}
	return item, nil
}
