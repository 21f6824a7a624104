package providerconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// With manyDependents, the holds are in no danger of lapsing, and a pass a second is
// enough to keep their count. Each pass lists all records, and writes every held object.
const manyDependents = 50

// Reconciler holds the ProviderConfig, and what it names, for as long as
// there are records, and reports on the config. It works out the whole picture on
// every pass, so it misses nothing that happened while the provider was down.
type Reconciler struct {
	Source
	Records record.Records
	Events  events.EventRecorder
	// rest is when the next pass may begin.
	rest time.Time
	// fleet is nil unless Show has been called, and news then tells of each summary.
	fleet Fleet
	news  chan event.GenericEvent
}

// Watch adds the reconciler to a manager.
func (r *Reconciler) Watch(mgr manager.Manager) error {
	ours := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: r.Name}}}
	})
	// Of a record, only its existence matters.
	local := kube.UpdatesIf(func(_, after client.Object) bool { return after.GetNamespace() == r.Namespace })
	b := builder.ControllerManagedBy(mgr).Named("providerconfig").WithOptions(controller.Options{RateLimiter: kube.Retries()}).
		For(kube.Untyped(r.Kind)).
		WatchesMetadata(kube.Metadata(secretKind), ours, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		WatchesMetadata(kube.Metadata(configMapKind), ours, builder.WithPredicates(local))
	if r.fleet != nil {
		b.WatchesRawSource(source.Channel(r.news, ours))
	}
	return b.Complete(r)
}

// Reconcile runs one pass over the config of that name.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if r.fleet != nil {
		r.fleet.Wake()
	}
	if left := time.Until(r.rest); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	config, err := r.get(ctx, r.Platform.Client, req.Name)
	if err != nil || config != nil && kube.Operation(config) == api.OperationIgnore {
		return reconcile.Result{}, err
	}

	var state configState
	if req.Name == r.Name {
		state, err = r.hold(ctx, config)
	}
	if len(state.dependents) > manyDependents {
		r.rest = time.Now().Add(time.Second)
	}
	if config != nil && !kube.IsWriteConflict(err) {
		state.failure = err
		err = errors.Join(err, r.writeStatus(ctx, config, state))
	}
	if kube.IsWriteConflict(err) || ctx.Err() != nil {
		return reconcile.Result{RequeueAfter: kube.FirstRetry}, nil //nolint:nilerr // Shutting down is no failure either.
	}
	return reconcile.Result{}, err
}

// configState is what a pass found out about a config.
type configState struct {
	dependents []string
	missing    []reference
	failure    error
}

// hold makes the holds match the records. config is nil if there is none.
func (r *Reconciler) hold(ctx context.Context, config api.Config) (configState, error) {
	var state configState
	records := kube.MetadataList(configMapKind)
	if err := r.Cache.List(ctx, records, client.MatchingLabels(r.Records.Labels())); err != nil {
		return state, fmt.Errorf("listing the records: %w", err)
	}
	for i := range records.Items {
		if key, ok := r.Records.Owner(&records.Items[i]); ok {
			state.dependents = append(state.dependents, key.String())
		}
	}

	if config != nil {
		state.missing = r.references(config)
	}
	for _, kind := range []schema.GroupVersionKind{secretKind, configMapKind} {
		list := kube.MetadataList(kind)
		if err := r.Cache.List(ctx, list, client.InNamespace(r.Namespace)); err != nil {
			return state, fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		for i := range list.Items {
			obj, ref := &list.Items[i], reference{kind, list.Items[i].Name}
			obj.SetGroupVersionKind(kind)
			var dependents []string
			if config != nil && r.refers(ctx, config, kind, obj) {
				dependents = state.dependents
				state.missing = slices.DeleteFunc(state.missing, func(m reference) bool { return m == ref })
			}
			if err := r.Holds().Set(ctx, obj, dependents); err != nil {
				return state, err
			}
		}
	}
	if config == nil {
		return state, nil
	}
	// The config comes last: its hold tells a new service that the others are in place.
	return state, r.Holds().Set(ctx, config, state.dependents)
}

func (r *Reconciler) writeStatus(ctx context.Context, config api.Config, state configState) error {
	if err := kube.PatchMetadata(ctx, r.Platform.Client, config, func() { kube.TakeOperation(config) }); err != nil {
		return client.IgnoreNotFound(err)
	}
	c := status.Conditions{Generation: config.GetGeneration(), Previous: config.GetConfigStatus().Conditions}
	next := api.ConfigStatus{ObservedGeneration: c.Generation, Phase: api.PhaseReady}
	reason, message := api.ReasonReconcileSuccess, "The config is in effect"
	if problem := r.problem(config, state); problem != nil {
		reason, message, next.Phase = problem.Reason, problem.Message, api.PhaseProgressing
	}
	changed := c.Set(api.ConditionReady, next.Phase == api.PhaseReady, reason, message)
	if changed && next.Phase != api.PhaseReady {
		r.Events.Eventf(config, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", text.Truncate(message, text.MaxMessage))
	}

	used, reason, message := len(state.dependents) > 0, api.ReasonNoDependents, "No service object depends on this config"
	if used {
		reason, message = api.ReasonDependentsPresent, "In use by "+describeDependents(state.dependents)
	}
	c.Set(api.ConditionInUse, used, reason, message)
	if config.GetDeletionTimestamp() != nil {
		next.Phase = api.PhaseTerminating
		used = used && r.Holds().Held(config)
		if used {
			message = "Delete these service objects first: " + describeDependents(state.dependents)
		} else {
			reason, message = api.ReasonNothingBlocks, "Nothing blocks the deletion"
		}
		c.Set(api.ConditionDeletionBlocked, used, reason, message)
	}

	next.Conditions = c.List
	announce := r.showFleet(config, &next)
	after := config.DeepCopyObject().(api.Config)
	after.SetConfigStatus(next)
	if err := kube.PatchStatus(ctx, r.Platform.Client, config, after); err != nil {
		return err
	}
	announce()
	return nil
}

// problem returns why the config is not ready, or nil if it is.
func (r *Reconciler) problem(config api.Config, state configState) *metav1.Condition {
	switch {
	case config.GetName() != r.Name:
		return &metav1.Condition{Reason: api.ReasonNameMismatch, Message: fmt.Sprintf("This config is not used: the provider reads the one named %q", r.Name)}
	case state.failure != nil:
		return &metav1.Condition{Reason: api.ReasonReconcileError, Message: text.Cause(state.failure)}
	case len(state.missing) > 0:
		var names []string
		for _, ref := range state.missing {
			names = append(names, ref.String())
		}
		return &metav1.Condition{Reason: api.ReasonReferenceMissing, Message: fmt.Sprintf("Not found in the namespace %s: %s", r.Namespace, text.List(names, 5))}
	default:
		return nil
	}
}
