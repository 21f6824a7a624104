package status

import (
	"context"
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// patch writes status. If a condition changes, it uses an optimistic lock, because the patch replaces the whole list and
// another controller may have added to it.
func (r Reporter) patch(ctx context.Context, after api.Service) error {
	status, before := after.GetServiceStatus(), r.Service
	read, wanted := before.GetServiceStatus().Conditions, status.Conditions
	if equality.Semantic.DeepEqual(read, wanted) {
		return r.sendStatus(ctx, before, after)
	}
	kind, err := r.Client.GroupVersionKindFor(before)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		conflict := r.sendStatus(ctx, before, after, client.MergeFromWithOptimisticLock{})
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

// sendStatus adds all of the author's fields to any patch. Go cannot tell a missing field from an empty one, so a diff alone
// would never create a required field that is false or empty.
func (r Reporter) sendStatus(ctx context.Context, before, after api.Service, opts ...client.MergeFromOption) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	patch, err := client.MergeFromWithOptions(before, opts...).Data(after)
	if err == nil && r.OwnFields {
		patch, err = withOwnFields(patch, after)
	}
	if err != nil {
		return err
	}
	return kube.SendStatus(ctx, r.Client, after, client.RawPatch(types.MergePatchType, patch))
}

func withOwnFields(patch []byte, obj api.Service) ([]byte, error) {
	obj = obj.DeepCopyObject().(api.Service)
	obj.SetServiceStatus(api.ServiceStatus{})
	var own struct {
		Status json.RawMessage `json:"status,omitempty"`
	}
	data, err := json.Marshal(obj)
	if err == nil {
		err = json.Unmarshal(data, &own)
	}
	if err != nil {
		return nil, err
	}
	data, _ = json.Marshal(own) // It is JSON already.
	return jsonpatch.MergeMergePatches(patch, data)
}

// rebase applies to live the changes that lead from read to wanted.
func rebase(read, wanted, live []metav1.Condition) []metav1.Condition {
	ours := func(c metav1.Condition) bool {
		return IsRuntimeCondition(c.Type) || !equality.Semantic.DeepEqual(meta.FindStatusCondition(read, c.Type), meta.FindStatusCondition(wanted, c.Type))
	}
	mine := slices.DeleteFunc(slices.Clone(wanted), func(c metav1.Condition) bool { return !ours(c) })
	return inOrderOf(live, append(mine, others(live, ours)...))
}
