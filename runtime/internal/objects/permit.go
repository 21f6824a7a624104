package objects

import (
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Permit makes the writes that can destroy a tenant's data. Only the package impact has one, and it checks each write first.
// The clients in [Clusters] refuse such writes.
type Permit interface {
	// Delete deletes live. It returns ErrSkipObject if the object is to stay.
	Delete(ctx context.Context, e Entry, live client.Object, opts ...client.DeleteOption) error
	// ChangeCRD calls write with a client that can change live into wanted.
	ChangeCRD(ctx context.Context, live, wanted *apiextensionsv1.CustomResourceDefinition, write func(client.Client) error) error
}

// The errors of a Permit wrap these.
var (
	// ErrWouldLose means that the write was not made, because it would destroy something of the tenant's.
	ErrWouldLose = errors.New("the write would lose data")
	// ErrFencePending means that the write needs a fence, and should be tried again shortly.
	ErrFencePending = errors.New("the fence is not enforced yet")
)

var errNeedsPermit = errors.New("a delete, or a change of a CRD, must go through the package impact")

// Restricted returns a client that refuses to delete anything, and to change the spec of an existing CRD.
func Restricted(c client.Client) client.Client { return restricted{c} }

type restricted struct{ client.Client }

func (restricted) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	return errNeedsPermit
}

func (restricted) DeleteAllOf(context.Context, client.Object, ...client.DeleteAllOfOption) error {
	return errNeedsPermit
}

func (r restricted) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if r.changesCRD(obj, new(client.UpdateOptions).ApplyOptions(opts).DryRun) {
		return errNeedsPermit
	}
	return r.Client.Update(ctx, obj, opts...)
}

func (r restricted) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	if _, onlyMetadata := obj.(*metav1.PartialObjectMetadata); !onlyMetadata && r.changesCRD(obj, new(client.PatchOptions).ApplyOptions(opts).DryRun) {
		return errNeedsPermit
	}
	return r.Client.Patch(ctx, obj, patch, opts...)
}

func (r restricted) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	if obj, ok := config.(client.Object); ok && obj.GetResourceVersion() != CreateOnly && r.changesCRD(obj, new(client.ApplyOptions).ApplyOptions(opts).DryRun) {
		return errNeedsPermit
	}
	return r.Client.Apply(ctx, config, opts...)
}

func (r restricted) changesCRD(obj client.Object, dryRun []string) bool {
	kind, _ := r.GroupVersionKindFor(obj)
	return kind.GroupKind() == crdKind && len(dryRun) == 0
}

// CreateOnly is a resourceVersion that no object has. An apply with this version
// creates a missing object, and gets a conflict if the object exists by then.
const CreateOnly = "1"
