package takeover

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Preview is a client that shows the ControlPlane as it would be after a Handover. All its writes are dry runs.
type Preview struct {
	client.Client
	owner    objects.Owner
	foreign  map[objects.ID]bool
	releases []Release
	// Changes is set once an apply would have created an object, or changed more than its annotations.
	Changes bool
}

// Preview returns a client in which the installation's objects appear to be ours.
func (i Installation) Preview(clusters objects.Clusters) *Preview {
	p := &Preview{Client: client.NewDryRunClient(clusters.ControlPlane), owner: clusters.Owner, foreign: map[objects.ID]bool{}, releases: i.Releases}
	for _, e := range i.Foreign {
		p.foreign[e.ID] = true
	}
	return p
}

func (p *Preview) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	kind, err := p.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	id := objects.InControlPlane(kind.GroupKind(), key.Namespace, key.Name)
	if err := p.Client.Get(ctx, key, obj, opts...); err != nil || !p.foreign[id] {
		return err
	}
	attribute(obj, id, p.releases)
	return claim(obj, id, p.owner)
}

// Apply makes a dry run for an unstructured object. A real apply would keep the fields that only the old tool has set, so
// Apply merges locally and sends the result as an update. The merge needs the schema of a built-in kind. For any other kind,
// the API server validates the new fields together with the old ones.
func (p *Preview) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	wanted := &unstructured.Unstructured{Object: config.(runtime.Unstructured).UnstructuredContent()}
	live := kube.Untyped(wanted.GroupVersionKind())
	if err := p.Get(ctx, client.ObjectKeyFromObject(wanted), live); apierrors.IsNotFound(err) {
		p.Changes = true
		return p.Client.Apply(ctx, config, opts...)
	} else if err != nil {
		return err
	}
	result, err := fields.Merge(live, wanted, p.owner.Manager())
	if err == nil && !p.owner.Shared(live) && kube.BuiltIn().Recognizes(wanted.GroupVersionKind()) {
		err = p.Update(ctx, result)
	} else {
		err = p.Client.Apply(ctx, config, opts...)
		result = &unstructured.Unstructured{Object: config.(runtime.Unstructured).UnstructuredContent()}
	}
	p.Changes = p.Changes || err != nil || !equality.Semantic.DeepEqual(substance(live), substance(result))
	return err
}

// substance returns obj without the metadata that changes merely because another tool manages it.
func substance(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	objects.EraseOrigin(obj)
	labels := obj.GetLabels()
	delete(labels, "app.kubernetes.io/managed-by")
	delete(obj.Object, "metadata")
	if len(labels) > 0 {
		obj.SetLabels(labels)
	}
	return obj
}
