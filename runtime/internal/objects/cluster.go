package objects

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/platform"
)

// Clusters gives one Owner access to the clusters of its service. A client may be nil if no entry is on its cluster.
// The clients must not be cached, and their RESTMappers must be fresh: with a stale mapper, an object whose kind has
// moved to another API version would look deleted.
type Clusters struct {
	ControlPlane, Workload client.Client
	Owner                  Owner
}

// At returns the client for the cluster of an object.
func (c Clusters) At(id ID) client.Client {
	if id.Location == api.LocationWorkload {
		return c.Workload
	}
	return c.ControlPlane
}

// Reach reports whether there is a client for the cluster of an object.
func (c Clusters) Reach(id ID) bool { return c.At(id) != nil }

// Metadata reads the metadata of an inventory entry's object. It returns nil if the object does not exist.
func (c Clusters) Metadata(ctx context.Context, e Entry) (*metav1.PartialObjectMetadata, error) {
	mapping, err := c.At(e.ID).RESTMapper().RESTMapping(e.GroupKind(), e.Version)
	if meta.IsNoMatchError(err) {
		mapping, err = c.At(e.ID).RESTMapper().RESTMapping(e.GroupKind())
	}
	live := &metav1.PartialObjectMetadata{}
	if err == nil {
		live.SetGroupVersionKind(mapping.GroupVersionKind)
		err = c.At(e.ID).Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live)
	}
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", e, err)
	}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	return live, nil
}

func (c Clusters) read(ctx context.Context, entries []Entry) ([]*metav1.PartialObjectMetadata, error) {
	return InParallel(entries, func(e Entry) (*metav1.PartialObjectMetadata, error) { return c.Metadata(ctx, e) })
}

// Write applies content, provided that the object has not changed since live was read. It forces ownership of
// conflicting fields, unless another spr provider owns them: the two providers would overwrite each other forever.
func (c Clusters) Write(ctx context.Context, id ID, content *unstructured.Unstructured, live metav1.Object) (*unstructured.Unstructured, error) {
	content = content.DeepCopy()
	content.SetResourceVersion(live.GetResourceVersion())
	config, owner := client.ApplyConfigurationFromUnstructured(content), client.FieldOwner(c.Owner.Manager())
	if c.Owner.Shared(live) {
		if err := c.At(id).Apply(ctx, config, owner); !apierrors.IsConflict(err) || len(ProviderConflicts(err)) > 0 {
			return content, err
		}
	}
	return content, c.At(id).Apply(ctx, config, owner, client.ForceOwnership)
}

// ProviderConflicts returns the fields on which a Write conflicted with another spr provider.
func ProviderConflicts(err error) []string { return apierror.Conflicts(err, managerPrefix) }

// Owned is an inventory entry whose object exists and has our owner annotation.
type Owned struct {
	Entry
	UID types.UID
	// Shared is set if the object also has another provider's owner annotation.
	Shared bool
}

// Owned returns the entries whose objects exist and have our owner annotation.
func (c Clusters) Owned(ctx context.Context, entries []Entry) ([]Owned, error) {
	all, err := c.read(ctx, entries)
	if err != nil {
		return nil, err
	}
	var owned []Owned
	for i, e := range entries {
		if live := all[i]; live != nil && c.Owner.Owns(live) {
			e.Keep = e.Keep || AskedToKeep(live)
			owned = append(owned, Owned{e, live.UID, c.Owner.Shared(live)})
		}
	}
	return owned, nil
}

// Existing returns the entries whose objects exist, whoever owns them.
func (c Clusters) Existing(ctx context.Context, entries []Entry) ([]Entry, error) {
	all, err := c.read(ctx, entries)
	if err != nil {
		return nil, err
	}
	var existing []Entry
	for i, e := range entries {
		if live := all[i]; live != nil {
			e.Keep = e.Keep || AskedToKeep(live)
			existing = append(existing, e)
		}
	}
	return existing, nil
}

// UsesConversionWebhook reports whether the live CRD has a conversion webhook.
func (c Clusters) UsesConversionWebhook(ctx context.Context, e Entry) (bool, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := c.At(e.ID).Get(ctx, client.ObjectKey{Name: e.Name}, crd); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading %s: %w", e, err)
	}
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter, nil
}

// In returns the Clusters through which this owner reads and writes its objects. A destructive write also needs a [Permit].
func (o Owner) In(on platform.Clusters) Clusters {
	view := Clusters{Owner: o}
	if on.ControlPlane != nil {
		view.ControlPlane = Restricted(on.ControlPlane.Client)
	}
	if on.Workload != nil {
		view.Workload = Restricted(on.Workload.Client)
	}
	return view
}
