// Package kube reads and patches objects in ways that no content of their status can fail.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// Metadata returns an empty object for reading the metadata of a kind.
func Metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// MetadataList is Metadata for a list.
func MetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Untyped returns an empty object of a kind, which takes any content.
func Untyped(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// ErrUndecodable is in the error for an object that the Go type cannot hold.
var ErrUndecodable = errors.New("the object does not fit the provider's type")

// Get reads an object, less any field of its status that the Go type cannot hold.
// An API server accepts more than Go does, such as a timestamp with a lower-case "t".
func Get(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, key client.ObjectKey, into client.Object) error {
	raw := Untyped(kind)
	if err := c.Get(ctx, key, raw); err != nil {
		return err
	}
	decode, empty := runtime.DefaultUnstructuredConverter.FromUnstructured, into.DeepCopyObject()
	if decode(raw.Object, into) == nil {
		return nil
	}
	status, _ := raw.Object["status"].(map[string]any)
	for field, value := range status {
		if decode(map[string]any{"status": map[string]any{field: value}}, empty.DeepCopyObject()) != nil {
			delete(status, field)
		}
	}
	if err := decode(raw.Object, into); err != nil {
		return fmt.Errorf("%w: %w", ErrUndecodable, err)
	}
	return nil
}

// PatchMetadata writes what change does to obj, if anything. It locks, because a
// merge patch replaces the whole list of finalizers.
func PatchMetadata(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return Patch(ctx, c, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// PatchStatus writes the difference between before and after, if there is one and the object exists.
func PatchStatus(ctx context.Context, c client.Client, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return SendStatus(ctx, c, after, client.MergeFrom(before))
}

// SendStatus sends a merge patch for the status of after, if the object exists.
func SendStatus(ctx context.Context, c client.Client, after client.Object, patch client.Patch) error {
	target, patch, err := blind(c, after, patch)
	if err != nil {
		return err
	}
	if err := c.Status().Patch(ctx, target, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	after.SetResourceVersion(target.ResourceVersion)
	return nil
}

// Patch sends a patch of an object's metadata, and takes only the resourceVersion from the answer.
func Patch(ctx context.Context, c client.Client, obj client.Object, patch client.Patch) error {
	target, patch, err := blind(c, obj, patch)
	if err != nil {
		return err
	}
	if err := c.Patch(ctx, target, patch); err != nil {
		return err
	}
	obj.SetResourceVersion(target.ResourceVersion)
	return nil
}

// blind restates a patch of obj so that only the metadata of the answer is decoded.
func blind(c client.Client, obj client.Object, patch client.Patch) (*metav1.PartialObjectMetadata, client.Patch, error) {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return nil, nil, err
	}
	target := Metadata(kind)
	target.Namespace, target.Name = obj.GetNamespace(), obj.GetName()
	data, err := patch.Data(obj)
	return target, client.RawPatch(types.MergePatchType, data), err
}

// IsWriteConflict reports a write that met a newer object, which the next pass settles.
func IsWriteConflict(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// Operation is the value of the platform's annotation for steering a controller.
func Operation(obj metav1.Object) string { return obj.GetAnnotations()[api.OperationAnnotation] }

// TakeOperation removes a request for a full pass, which every pass is.
func TakeOperation(obj metav1.Object) {
	if Operation(obj) == api.OperationReconcile {
		annotations := obj.GetAnnotations()
		delete(annotations, api.OperationAnnotation)
		obj.SetAnnotations(annotations)
	}
}

// RoundTripper is a function as an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
