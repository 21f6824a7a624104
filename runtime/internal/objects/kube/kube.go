// Package kube has small helpers around controller-runtime: reads and patches that ignore status fields that fail to
// decode, paged lists, the scopes of built-in kinds, and settings that all our controllers share.
package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
)

// Metadata returns an empty object for reading the metadata of a kind.
func Metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// MetadataList returns an empty list for reading the metadata of a kind.
func MetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Untyped returns an empty Unstructured of a kind.
func Untyped(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// Typed converts obj to a Go type, and ignores errors. The API server reports an invalid object when it is written.
func Typed[T any](obj *unstructured.Unstructured) *T {
	into := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, into)
	return into
}

// ErrUndecodable is wrapped by the error for a spec that cannot be decoded into its Go type.
var ErrUndecodable = errors.New("it has a value that the provider cannot read")

// Get reads an object, ignoring status fields that fail to decode. An API server accepts more than Go does, such as a
// timestamp with a lower-case "t". If fields of the spec fail to decode, Get fills in all others, and returns an error that
// wraps ErrUndecodable.
func Get(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, key client.ObjectKey, into client.Object) error {
	raw := Untyped(kind)
	if err := c.Get(ctx, key, raw); err != nil {
		return err
	}
	decode, empty := runtime.DefaultUnstructuredConverter.FromUnstructured, into.DeepCopyObject()
	if decode(raw.Object, into) == nil {
		return nil
	}
	dropUndecodable := func(part string) (problems []string) {
		fields, _ := raw.Object[part].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if err := decode(map[string]any{part: map[string]any{name: fields[name]}}, empty.DeepCopyObject()); err != nil {
				problems = append(problems, fmt.Sprintf("%s.%s: %s", part, name, err))
				delete(fields, name)
			}
		}
		return problems
	}
	dropUndecodable("status")
	problems := dropUndecodable("spec")
	if err := decode(raw.Object, into); err != nil {
		return fmt.Errorf("decoding %s: %w", key, err)
	}
	if len(problems) > 0 {
		return fmt.Errorf("%w: %s", ErrUndecodable, strings.Join(problems, "; "))
	}
	return nil
}

// PatchMetadata calls change, and patches obj if that changed it. It uses an optimistic lock, because a merge patch
// replaces the whole list of finalizers.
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
	target, patch, err := metadataTarget(c, after, patch)
	if err != nil {
		return err
	}
	if err := c.Status().Patch(ctx, target, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	after.SetResourceVersion(target.ResourceVersion)
	return nil
}

// Patch patches an object's metadata, and copies only the resourceVersion of the response into obj.
func Patch(ctx context.Context, c client.Client, obj client.Object, patch client.Patch) error {
	target, patch, err := metadataTarget(c, obj, patch)
	if err != nil {
		return err
	}
	if err := c.Patch(ctx, target, patch); err != nil {
		return err
	}
	obj.SetResourceVersion(target.ResourceVersion)
	return nil
}

// metadataTarget returns a target and a patch with which the client decodes only the metadata of the response.
func metadataTarget(c client.Client, obj client.Object, patch client.Patch) (*metav1.PartialObjectMetadata, client.Patch, error) {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return nil, nil, err
	}
	target := Metadata(kind)
	target.Namespace, target.Name = obj.GetNamespace(), obj.GetName()
	data, err := patch.Data(obj)
	return target, client.RawPatch(types.MergePatchType, data), err
}

// IsWriteConflict reports whether a write lost a race with another writer. The next reconcile resolves that.
func IsWriteConflict(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// Operation returns the value of the platform's operation annotation.
func Operation(obj metav1.Object) string { return obj.GetAnnotations()[api.OperationAnnotation] }

// ClearReconcileRequest removes the operation annotation if it asks for a reconcile.
func ClearReconcileRequest(obj metav1.Object) {
	if Operation(obj) == api.OperationReconcile {
		annotations := obj.GetAnnotations()
		delete(annotations, api.OperationAnnotation)
		obj.SetAnnotations(annotations)
	}
}

// RoundTripper adapts a function to http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// EachItem lists objects page by page and calls visit for each. It holds at most two pages in memory.
// empty is an empty list of the wanted kind. The result is the resourceVersion of the list.
func EachItem[Item client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, pageSize int64, visit func(Item) error, opts ...client.ListOption) (string, error) {
	var resourceVersion string
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		err := c.List(ctx, page, append(slices.Clip(opts), client.Limit(next.Limit), client.Continue(next.Continue))...)
		resourceVersion = page.GetResourceVersion()
		return page, err
	}}
	if err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error { return visit(item.(Item)) }); err != nil {
		return "", err
	}
	return resourceVersion, nil
}

// A failed reconcile is retried after FirstRetry. The delay doubles with each failure, up to LastRetry.
const (
	FirstRetry = 100 * time.Millisecond
	LastRetry  = 30 * time.Second
)

// Retries returns the rate limiter for failed reconciles.
func Retries() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](FirstRetry, LastRetry)
}

// UpdatesIf returns a predicate that accepts every create and delete, and the updates for which changed is true.
func UpdatesIf(changed func(before, after client.Object) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return changed(e.ObjectOld, e.ObjectNew) }}
}
