package provider

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

const tenantIndex = "tenantNamespace"

// watch sets up what wakes the reconciler. These caches only ever wake it: a
// pass reads live all that it decides on, the config aside.
func (r *reconciler) watch(ctx context.Context, mgr manager.Manager, services cache.Cache) error {
	err := services.IndexField(ctx, metadataOf(r.serviceKind), tenantIndex, func(obj client.Object) []string {
		return []string{platform.TenantNamespace(client.ObjectKeyFromObject(obj))}
	})
	if err != nil {
		return err
	}
	find := func(ctx context.Context, opts ...client.ListOption) []reconcile.Request {
		list := metadataListOf(r.serviceKind)
		if err := services.List(ctx, list, opts...); err != nil {
			log.FromContext(ctx).Error(err, "Cannot find the service objects to wake")
		}
		requests := make([]reconcile.Request, len(list.Items))
		for i := range list.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
		}
		return requests
	}
	everyone := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return find(ctx)
	})
	tenant := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, request client.Object) []reconcile.Request {
		return find(ctx, client.MatchingFields{tenantIndex: request.GetNamespace()})
	})
	named := func(kind schema.GroupVersionKind) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			config := r.newConfig()
			if obj.GetNamespace() != r.namespace || r.configs.Get(ctx, client.ObjectKey{Name: r.configName}, config) != nil ||
				!r.refersTo(ctx, config, kind, obj.(*metav1.PartialObjectMetadata)) {
				return nil
			}
			return find(ctx)
		})
	}
	// A record whose service object has vanished is found through this alone.
	recorded := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, record client.Object) []reconcile.Request {
		if key, ok := r.recordOwner(record); ok {
			return []reconcile.Request{{NamespacedName: key}}
		}
		return nil
	})

	return builder.ControllerManagedBy(mgr).Named("service").WithOptions(r.tenants.queue.controllerOptions()).
		WatchesRawSource(source.Kind[client.Object](services, metadataOf(r.serviceKind), &handler.EnqueueRequestForObject{}, updatesIf(serviceChanged))).
		Watches(r.newConfig(), everyone, builder.WithPredicates(updatesIf(configChanged))).
		WatchesMetadata(metadataOf(platform.ClustersVersion.WithKind("ClusterRequest")), tenant).
		WatchesMetadata(metadataOf(platform.ClustersVersion.WithKind("AccessRequest")), tenant).
		WatchesMetadata(metadataOf(secretKind), named(secretKind), builder.WithPredicates(updatesIf(r.contentChanged))).
		WatchesMetadata(metadataOf(configMapKind), named(configMapKind), builder.WithPredicates(updatesIf(r.contentChanged))).
		WatchesMetadata(metadataOf(configMapKind), recorded, builder.WithPredicates(updatesIf(never))).
		Complete(r)
}

// updatesIf passes every create and delete, and the updates that changed accepts.
func updatesIf(changed func(before, after client.Object) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return changed(e.ObjectOld, e.ObjectNew) }}
}

func never(_, _ client.Object) bool { return false }

// serviceChanged leaves out status writes. Deletion raises the generation.
func serviceChanged(before, after client.Object) bool {
	return before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		len(before.GetFinalizers()) > len(after.GetFinalizers()) ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}

// configChanged leaves out the list of dependents, which changes with every tenant.
func configChanged(before, after client.Object) bool {
	return before.GetGeneration() != after.GetGeneration() ||
		len(before.GetFinalizers()) < len(after.GetFinalizers()) ||
		operation(before) != operation(after)
}

// contentChanged has only metadata to go by: any update but one of our own hold
// may have changed the data.
func (r *reconciler) contentChanged(before, after client.Object) bool {
	return before.GetResourceVersion() != after.GetResourceVersion() && r.holder().Dependents(before) == r.holder().Dependents(after)
}

func operation(obj client.Object) string { return obj.GetAnnotations()[api.OperationAnnotation] }
