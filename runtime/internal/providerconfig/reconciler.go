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
	"k8s.io/utils/clock"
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

// Above manyDependents, the config is reconciled at most once a second, because each reconcile lists all records and writes
// every held object. With that many dependents, a delay cannot make the holds lapse.
const manyDependents = 50

// Reconciler holds the ProviderConfig and the objects that it names while any record exists, and writes the config's status.
// Every reconcile starts from scratch, so nothing is missed while the provider is down.
type Reconciler struct {
	Source
	Records record.Records
	Events  events.EventRecorder
	Clock   clock.PassiveClock
	// notBefore is when the next reconcile may begin.
	notBefore time.Time
	// fleet is nil unless Show has been called. news then signals each new summary.
	fleet Fleet
	news  chan event.GenericEvent
}

func (r *Reconciler) Watch(mgr manager.Manager) error {
	ours := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: r.Name}}}
	})
	// Updates of records are ignored, because only their existence matters.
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

func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if r.fleet != nil {
		r.fleet.Wake()
	}
	if left := time.Until(r.notBefore); left > 0 {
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
		r.notBefore = time.Now().Add(time.Second)
	}
	if config != nil && !kube.IsWriteConflict(err) {
		state.failure = err
		err = errors.Join(err, r.writeStatus(ctx, config, state))
	}
	if kube.IsWriteConflict(err) || ctx.Err() != nil {
		return reconcile.Result{RequeueAfter: kube.FirstRetry}, nil //nolint:nilerr // Shutting down is not a failure either.
	}
	return reconcile.Result{}, err
}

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
	if err := kube.PatchMetadata(ctx, r.Platform.Client, config, func() { kube.ClearReconcileRequest(config) }); err != nil {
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
	announceWithdrawal, announceHalt := r.showFleet(config, &next), r.showRollout(config, &next)
	after := config.DeepCopyObject().(api.Config)
	after.SetConfigStatus(next)
	if err := kube.PatchStatus(ctx, r.Platform.Client, config, after); err != nil {
		return err
	}
	announceWithdrawal()
	announceHalt()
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
		return &metav1.Condition{Reason: api.ReasonReferenceMissing, Message: fmt.Sprintf("Not found in the namespace %s: %s", r.Namespace, text.List(text.Strings(state.missing), 5))}
	case r.versionProblem(config) != "":
		return &metav1.Condition{Reason: api.ReasonInvalidVersion, Message: r.versionProblem(config)}
	default:
		return nil
	}
}
