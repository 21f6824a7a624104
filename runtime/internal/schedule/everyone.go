package schedule

import (
	"context"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// wakeAll asks for a pass over all service objects, as routine work, for each event about an object that concerns them.
func (q *Queue) wakeAll(all func(context.Context) []reconcile.Request, concerns func(context.Context, client.Object) bool) handler.EventHandler {
	wake := func(ctx context.Context, states ...client.Object) {
		if slices.ContainsFunc(states, func(obj client.Object) bool { return concerns(ctx, obj) }) {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: new(routine)}, all(ctx)...)
		}
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) {
			if !e.IsInInitialList { // Each gets a first pass anyway.
				wake(ctx, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) { wake(ctx, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { wake(ctx, e.Object) },
	}
}
