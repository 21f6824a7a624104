package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
