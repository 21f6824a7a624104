package platform

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Release gives up all access, that to the ControlPlane last, since HasRequest goes by it.
//
// The platform cannot finalize a request once its cluster is gone, and a cluster may go
// as soon as the service object has. So Release returns ErrPending until the platform
// has revoked each request, or that has been deleted for longer than patience. It
// returns the requests that it has left to the platform.
func (t Tenant) Release(ctx context.Context, patience time.Duration) (unrevoked []string, err error) {
	hasCluster, err := t.HasCluster(ctx)
	if err != nil {
		return nil, err
	}
	controlPlanePatience := patience
	if !hasCluster {
		controlPlanePatience = 0
	}
	for _, next := range []struct {
		role     Role
		request  client.Object
		patience time.Duration
	}{
		{t.Workload, &AccessRequest{}, patience},
		{t.Workload, &ClusterRequest{}, patience},
		{t.ControlPlane, &AccessRequest{}, controlPlanePatience},
	} {
		left, err := t.release(ctx, next.role, next.request, next.patience)
		if err != nil {
			return nil, err
		}
		if left {
			unrevoked = append(unrevoked, client.ObjectKeyFromObject(next.request).String())
		}
	}
	return unrevoked, nil
}

func (t Tenant) release(ctx context.Context, role Role, request client.Object, patience time.Duration) (left bool, err error) {
	found, err := t.find(ctx, role, request)
	if found && request.GetDeletionTimestamp() == nil {
		if err := t.Client.Delete(ctx, request); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("deleting the request %s: %w", request.GetName(), err)
		}
		found, err = t.find(ctx, role, request)
	}
	if !found {
		return false, err
	}
	pending := fmt.Errorf("%w to revoke the request %s", ErrPending, client.ObjectKeyFromObject(request))
	left = slices.ContainsFunc(request.GetFinalizers(), func(f string) bool { return f != AccessFinalizer })
	if deleted := request.GetDeletionTimestamp(); deleted == nil || left && patience > 0 && time.Since(deleted.Time) < patience {
		return false, pending
	}
	err = t.dropFinalizer(ctx, request)
	if apierrors.IsConflict(err) {
		return false, pending
	} else if err != nil {
		return false, fmt.Errorf("releasing the request %s: %w", request.GetName(), err)
	}
	return left, nil
}
