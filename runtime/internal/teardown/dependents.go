package teardown

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// dependents handles the finalizers of the objects that a teardown leaves to the garbage collector. The zero value does
// nothing.
type dependents struct {
	Guard    *guard.Guard
	Clusters objects.Clusters
	Record   *record.Record
}

// Finalizing counts, by kind, the objects whose owners are deleted and whose finalizers have not run yet.
func (d dependents) Finalizing(ctx context.Context) ([]string, error) {
	if d.Guard == nil || len(d.Record.Teardown.Lineage.Kinds) == 0 {
		return nil, nil
	}
	var scope guard.Scope
	for _, kind := range d.Record.Teardown.Lineage.Kinds {
		scope.Kinds = append(scope.Kinds, guard.Match{Group: kind.Group, Kind: kind.Kind})
	}
	counts := map[string]int{}
	failures := d.each(ctx, scope, func(kind schema.GroupKind, _ metav1.Object, found impact.Descent) {
		if found == impact.OwnersDeleted {
			counts[kind.Kind]++
		}
	})
	if len(failures) > 0 {
		return nil, fmt.Errorf("looking for %w", failures[0])
	}
	var kinds []string
	for kind, count := range counts {
		kinds = append(kinds, fmt.Sprint(count, " ", kind))
	}
	return slices.Sorted(slices.Values(kinds)), nil
}

// UnblockOwners breaks a deadlock: a deleted workload waits for a dependent with blockOwnerDeletion, and that dependent's
// finalizers wait for the workload's stopped pods.
func (d dependents) UnblockOwners(ctx context.Context) error {
	return d.finalize(ctx, func(obj metav1.Object, _ impact.Descent) bool {
		return obj.GetDeletionTimestamp() != nil &&
			slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) })
	})
}

// Release removes the finalizers of the objects whose owners were deleted with the service, because no controller is left to
// do it.
func (d dependents) Release(ctx context.Context) error {
	if d.Guard == nil || len(d.Record.Teardown.Lineage.Owners) == 0 {
		return nil
	}
	return d.finalize(ctx, func(_ metav1.Object, found impact.Descent) bool { return found == impact.OwnersDeleted })
}

// finalize removes all finalizers except the garbage collector's from the chosen dependents. It visits only the CRDs in the
// inventory, because other kinds have other controllers. It skips kinds that cannot be read without the service.
func (d dependents) finalize(ctx context.Context, chosen func(metav1.Object, impact.Descent) bool) error {
	if d.Guard == nil {
		return nil
	}
	scope := impact.WithCRDs(guard.Scope{}, d.Record)
	var failed error
	d.each(ctx, scope, func(kind schema.GroupKind, obj metav1.Object, found impact.Descent) {
		if failed == nil && chosen(obj, found) {
			failed = d.strip(ctx, kind, obj)
		}
	})
	return failed
}

func (d dependents) strip(ctx context.Context, kind schema.GroupKind, obj metav1.Object) error {
	mapping, err := d.Clusters.ControlPlane.RESTMapper().RESTMapping(kind)
	if err == nil {
		target := kube.Metadata(mapping.GroupVersionKind)
		target.ObjectMeta = metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion(), Finalizers: slices.Clone(obj.GetFinalizers())}
		err = kube.PatchMetadata(ctx, d.Clusters.ControlPlane, target, func() {
			target.Finalizers = slices.DeleteFunc(target.Finalizers, impact.IsControllersFinalizer)
		})
	}
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("removing the finalizers of the service's own %s: %w", objects.InControlPlane(kind, obj.GetNamespace(), obj.GetName()), err)
	}
	return nil
}

// each visits, one at a time, the dependents in scope that have finalizers.
func (d dependents) each(ctx context.Context, scope guard.Scope, visit func(schema.GroupKind, metav1.Object, impact.Descent)) []guard.Failure {
	var mu sync.Mutex
	tracer := impact.NewTracer(d.Clusters, d.Record)
	scope.WithFinalizers = true
	scope.Dependent = func(ctx context.Context, kind schema.GroupKind, obj metav1.Object) (bool, error) {
		found, err := tracer.Trace(ctx, kind, obj)
		if found != impact.Foreign {
			mu.Lock()
			defer mu.Unlock()
			visit(kind, obj, found)
		}
		return found != impact.Foreign, err
	}
	return d.Guard.Check(ctx, scope).Failures
}
