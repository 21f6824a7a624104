package report

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/kube"
)

// write does not keep sending a field that the server drops.
func (r Reporter) write(ctx context.Context, status api.ServiceStatus, withStatus func(api.ServiceStatus) api.Service) error {
	after, rest := withStatus(status), status
	rest.AppliedVersion = ""
	onlyVersion := status.AppliedVersion != "" && equality.Semantic.DeepEqual(r.Service, withStatus(rest))
	if r.Service.GetServiceStatus().AppliedVersion != "" {
		r.OldCRD.Store(false)
	}
	if onlyVersion && r.OldCRD.Load() {
		return nil
	}
	err := r.patch(ctx, after)
	if err == nil && onlyVersion && after.GetResourceVersion() == r.Service.GetResourceVersion() {
		r.OldCRD.Store(true)
	}
	return err
}

// patch locks if it changes a condition: it then replaces the whole list, to which
// another controller may have added since the pass began.
func (r Reporter) patch(ctx context.Context, after api.Service) error {
	status, before := after.GetServiceStatus(), r.Service
	read, wanted := before.GetServiceStatus().Conditions, status.Conditions
	if equality.Semantic.DeepEqual(read, wanted) {
		return kube.PatchStatus(ctx, r.Client, before, after)
	}
	kind, err := r.Client.GroupVersionKindFor(before)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		conflict := kube.PatchStatus(ctx, r.Client, before, after, client.MergeFromWithOptimisticLock{})
		if !apierrors.IsConflict(conflict) {
			return conflict
		}
		live := r.Service.DeepCopyObject().(api.Service)
		live.SetServiceStatus(api.ServiceStatus{})
		if err := kube.Get(ctx, r.Client, kind, client.ObjectKeyFromObject(before), live); err != nil || live.GetUID() != r.Service.GetUID() {
			return client.IgnoreNotFound(err)
		}
		before = r.Service.DeepCopyObject().(api.Service)
		before.SetResourceVersion(live.GetResourceVersion())
		status.Conditions = rebase(read, wanted, live.GetServiceStatus().Conditions)
		after.SetServiceStatus(status)
		return conflict
	})
}

// rebase returns live with the changes that lead from read to wanted.
func rebase(read, wanted, live []metav1.Condition) []metav1.Condition {
	ours := func(c metav1.Condition) bool {
		return IsRuntimes(c.Type) || !equality.Semantic.DeepEqual(meta.FindStatusCondition(read, c.Type), meta.FindStatusCondition(wanted, c.Type))
	}
	mine := slices.DeleteFunc(slices.Clone(wanted), func(c metav1.Condition) bool { return !ours(c) })
	return inOrderOf(live, append(mine, others(live, ours)...))
}
