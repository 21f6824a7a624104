package impact

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	// maxGets is how many owners of a kind are read one by one before the kind is listed instead.
	maxGets = 20
	// maxKinds limits discovery requests, because an owner reference can name any kind.
	maxKinds = 200
	pageSize = 500
)

// reader reads the owners that owner references name.
type reader struct {
	cluster client.Client
	// namespace, if set, limits lists to one namespace.
	namespace string
	kinds     map[schema.GroupKind]*ownerKind
	digest    func(schema.GroupKind, metav1.Object) node
}

type ownerKind struct {
	// mapping is nil if the kind is not served.
	mapping *meta.RESTMapping
	gets    int
	// listed is nil until the kind is listed. It omits the objects that cannot lead to ours.
	listed map[client.ObjectKey]node
}

// read returns the owner that an object in namespace refers to, if it exists, and the owner's namespace.
func (r reader) read(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (_ node, home string, _ error) {
	kind, err := r.kind(gvk)
	if err != nil || kind.mapping == nil {
		return node{}, "", err
	}
	key := client.ObjectKey{Name: name}
	if kind.mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		key.Namespace = namespace
		if namespace == "" {
			return node{}, "", nil // Kubernetes never resolves such a reference.
		}
	}
	if len(rest.IsValidPathSegmentName(name)) > 0 {
		return node{}, "", nil
	}
	var found node
	kind.gets++
	switch {
	case kind.listed != nil:
		found = kind.listed[key]
	case kind.gets > maxGets:
		kind.listed, err = r.list(ctx, kind.mapping.GroupVersionKind)
		found = kind.listed[key]
	default:
		live := kube.Metadata(kind.mapping.GroupVersionKind)
		err = r.cluster.Get(ctx, key, live)
		if err == nil {
			found = r.digest(gvk.GroupKind(), live)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
		return node{}, "", fmt.Errorf("reading an owner of the kind %s: %w", gvk.Kind, err)
	}
	return found, key.Namespace, nil
}

func (r reader) kind(gvk schema.GroupVersionKind) (*ownerKind, error) {
	if kind := r.kinds[gvk.GroupKind()]; kind != nil {
		return kind, nil
	}
	if len(r.kinds) == maxKinds {
		return nil, fmt.Errorf("the owners are of more than %d kinds", maxKinds)
	}
	mapping, err := r.cluster.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) {
		mapping, err = r.cluster.RESTMapper().RESTMapping(gvk.GroupKind())
	}
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("reading an owner of the kind %s: %w", gvk.Kind, err)
	}
	r.kinds[gvk.GroupKind()] = &ownerKind{mapping: mapping}
	return r.kinds[gvk.GroupKind()], nil
}

// list never returns a nil map.
func (r reader) list(ctx context.Context, gvk schema.GroupVersionKind) (map[client.ObjectKey]node, error) {
	nodes := map[client.ObjectKey]node{}
	_, err := kube.EachItem(ctx, r.cluster, kube.MetadataList(gvk), pageSize, func(obj *metav1.PartialObjectMetadata) error {
		if n := r.digest(gvk.GroupKind(), obj); n.uid != "" {
			nodes[client.ObjectKeyFromObject(obj)] = n
		}
		return nil
	}, client.InNamespace(r.namespace))
	return nodes, err
}
