package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
)

const tenantIndex = "tenantNamespace"

// Watches are the event sources that trigger reconciles of service objects.
type Watches struct {
	ServiceKind, ConfigKind schema.GroupVersionKind
	// Services is the cache of the onboarding cluster.
	Services cache.Cache
	Records  record.Records
	Refers   func(context.Context, schema.GroupVersionKind, *metav1.PartialObjectMetadata) bool
	// Begin receives all service objects before the first reconcile. Each of them is then reconciled.
	Begin func([]types.NamespacedName)
	// TenantKinds are watched on the onboarding cluster. A change enqueues the service objects that References lists as
	// readers.
	TenantKinds []references.Kind
	References  *references.Index
}

// Complete adds to mgr a controller that runs r from the queue.
func (w Watches) Complete(ctx context.Context, mgr manager.Manager, queue *Queue, r reconcile.Reconciler) error {
	secretKind, configMapKind := corev1.SchemeGroupVersion.WithKind("Secret"), corev1.SchemeGroupVersion.WithKind("ConfigMap")
	err := w.Services.IndexField(ctx, kube.Metadata(w.ServiceKind), tenantIndex, func(obj client.Object) []string {
		return []string{platform.TenantNamespace(client.ObjectKeyFromObject(obj))}
	})
	if err != nil {
		return err
	}
	find := func(ctx context.Context, opts ...client.ListOption) []reconcile.Request {
		list := kube.MetadataList(w.ServiceKind)
		if err := w.Services.List(ctx, list, opts...); err != nil {
			log.FromContext(ctx).Error(err, "Cannot find the service objects to wake")
		}
		requests := make([]reconcile.Request, len(list.Items))
		for i := range list.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
		}
		return requests
	}
	all := func(ctx context.Context) []reconcile.Request { return find(ctx, client.UnsafeDisableDeepCopy) }
	everyone := queue.wakeAll(all, func(context.Context, client.Object) bool { return true })
	tenant := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, request client.Object) []reconcile.Request {
		return find(ctx, client.MatchingFields{tenantIndex: request.GetNamespace()})
	})
	named := func(kind schema.GroupVersionKind) handler.EventHandler {
		return queue.wakeAll(all, func(ctx context.Context, obj client.Object) bool {
			return w.Refers(ctx, kind, obj.(*metav1.PartialObjectMetadata))
		})
	}
	// Only this watch finds a record whose service object no longer exists.
	recorded := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, rec client.Object) []reconcile.Request {
		if key, ok := w.Records.Owner(rec); ok {
			return []reconcile.Request{{NamespacedName: key}}
		}
		return nil
	})

	controller := builder.ControllerManagedBy(mgr).Named("service").WithOptions(queue.controllerOptions())
	for _, kind := range w.TenantKinds {
		readers := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) (requests []reconcile.Request) {
			for _, key := range w.References.Readers(kind, obj) {
				requests = append(requests, reconcile.Request{NamespacedName: key})
			}
			return requests
		})
		controller.WatchesRawSource(source.Kind[client.Object](w.Services, kind.Metadata(), readers, predicate.ResourceVersionChangedPredicate{}))
	}
	return controller.
		WatchesRawSource(w.initialList(queue)).
		WatchesRawSource(source.Kind[client.Object](w.Services, kube.Metadata(w.ServiceKind), &handler.EnqueueRequestForObject{}, kube.UpdatesIf(serviceChanged))).
		Watches(kube.Untyped(w.ConfigKind), everyone, builder.WithPredicates(kube.UpdatesIf(configChanged))).
		WatchesMetadata(kube.Metadata(platform.ClustersVersion.WithKind("ClusterRequest")), tenant).
		WatchesMetadata(kube.Metadata(platform.ClustersVersion.WithKind("AccessRequest")), tenant).
		WatchesMetadata(kube.Metadata(secretKind), named(secretKind), builder.WithPredicates(kube.UpdatesIf(contentChanged))).
		WatchesMetadata(kube.Metadata(configMapKind), named(configMapKind), builder.WithPredicates(kube.UpdatesIf(contentChanged))).
		WatchesMetadata(kube.Metadata(configMapKind), recorded, builder.WithPredicates(kube.UpdatesIf(never))).
		Complete(r)
}

// initialList enqueues every service object when the controller starts. The watch alone would miss an object that is deleted
// before the watch begins, and Begin would then count that object for ever.
func (w Watches) initialList(queue *Queue) source.Func {
	return func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		list := kube.MetadataList(w.ServiceKind)
		if err := w.Services.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
			return fmt.Errorf("listing the service objects: %w", err)
		}
		keys := make([]types.NamespacedName, len(list.Items))
		for i := range list.Items {
			keys[i] = client.ObjectKeyFromObject(&list.Items[i])
			queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, reconcile.Request{NamespacedName: keys[i]})
		}
		w.Begin(keys)
		return nil
	}
}

func never(_, _ client.Object) bool { return false }

// serviceChanged ignores status writes. A deletion raises the generation.
func serviceChanged(before, after client.Object) bool {
	return before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		len(before.GetFinalizers()) > len(after.GetFinalizers()) ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}

// configChanged ignores the list of dependents, which changes with every tenant.
func configChanged(before, after client.Object) bool {
	return before.GetGeneration() != after.GetGeneration() ||
		len(before.GetFinalizers()) < len(after.GetFinalizers()) ||
		kube.Operation(before) != kube.Operation(after)
}

// contentChanged sees only metadata, so it assumes that the data changed unless the update changed a provider's hold.
func contentChanged(before, after client.Object) bool {
	return before.GetResourceVersion() != after.GetResourceVersion() && !providerconfig.OnlyHoldChanged(before, after)
}

// wakeAll returns a handler that enqueues all service objects at routine priority, for each event about an object that
// concerns them.
func (q *Queue) wakeAll(all func(context.Context) []reconcile.Request, concerns func(context.Context, client.Object) bool) handler.EventHandler {
	wake := func(ctx context.Context, states ...client.Object) {
		if slices.ContainsFunc(states, func(obj client.Object) bool { return concerns(ctx, obj) }) {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: new(routine)}, all(ctx)...)
		}
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) {
			if !e.IsInInitialList { // initialList enqueues every service object anyway.
				wake(ctx, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) { wake(ctx, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { wake(ctx, e.Object) },
	}
}
