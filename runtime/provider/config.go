package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inuse"
	"github.com/spr/spr/runtime/internal/text"
)

// With manyDependents, the holds are in no danger of lapsing, and a pass a second is
// enough to keep their count. Each pass lists all records, and writes every held object.
const manyDependents = 50

var (
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
)

// reference is an object in the provider's namespace that a config names.
type reference struct {
	kind schema.GroupVersionKind
	name string
}

func (r reference) String() string { return r.kind.Kind + " " + r.name }

func (d *definition) references(cfg api.Config) []reference {
	holds := d.holds(cfg)
	var refs []reference
	add := func(kind schema.GroupVersionKind, names []string) {
		for _, name := range names {
			if ref := (reference{kind, name}); name != "" && !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	add(secretKind, holds.Secrets)
	add(configMapKind, holds.ConfigMaps)
	return refs
}

// refersTo reports whether cfg depends on a Secret or ConfigMap in the provider's namespace.
func (p *process) refersTo(ctx context.Context, cfg api.Config, kind schema.GroupVersionKind, obj *metav1.PartialObjectMetadata) bool {
	return slices.Contains(p.references(cfg), reference{kind, obj.Name}) ||
		p.service != nil && p.service.Refers(ctx, cfg, kind.Kind, *obj.ObjectMeta.DeepCopy())
}

func (p *process) holder() inuse.Holds { return inuse.Holds{Client: p.platform.Client, Group: p.group} }

// configReconciler holds the ProviderConfig, and what it names, for as long as
// there are records, and reports on the config. It works out the whole picture on
// every pass, so it misses nothing that happened while the provider was down.
type configReconciler struct {
	*process
	cache  client.Reader
	events events.EventRecorder
	// rest is when the next pass may begin.
	rest time.Time
}

func (r *configReconciler) watch(mgr manager.Manager) error {
	ours := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: r.configName}}}
	})
	// Of a record, only its existence matters.
	local := updatesIf(func(_, after client.Object) bool { return after.GetNamespace() == r.namespace })
	return builder.ControllerManagedBy(mgr).Named("providerconfig").WithOptions(controller.Options{RateLimiter: retries()}).
		For(r.newConfig()).
		WatchesMetadata(metadataOf(secretKind), ours, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		WatchesMetadata(metadataOf(configMapKind), ours, builder.WithPredicates(local)).
		Complete(r)
}

func (r *configReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if left := time.Until(r.rest); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	config := r.newConfig()
	if err := r.platform.Client.Get(ctx, req.NamespacedName, config); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err != nil {
		config = nil
	} else if operation(config) == api.OperationIgnore {
		return reconcile.Result{}, nil
	}

	var state configState
	var err error
	if req.Name == r.configName {
		state, err = r.hold(ctx, config)
	}
	if len(state.dependents) > manyDependents {
		r.rest = time.Now().Add(time.Second)
	}
	if config != nil && !lostRace(err) {
		state.failure = err
		err = errors.Join(err, r.report(ctx, config, state))
	}
	if lostRace(err) {
		return reconcile.Result{RequeueAfter: firstRetry}, nil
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
func (r *configReconciler) hold(ctx context.Context, config api.Config) (configState, error) {
	var state configState
	records := metadataListOf(configMapKind)
	if err := r.cache.List(ctx, records, client.MatchingLabels(r.recordLabels())); err != nil {
		return state, fmt.Errorf("listing the records: %w", err)
	}
	for i := range records.Items {
		if key, ok := r.recordOwner(&records.Items[i]); ok {
			state.dependents = append(state.dependents, key.String())
		}
	}

	if config != nil {
		state.missing = r.references(config)
	}
	for _, kind := range []schema.GroupVersionKind{secretKind, configMapKind} {
		list := metadataListOf(kind)
		if err := r.cache.List(ctx, list, client.InNamespace(r.namespace)); err != nil {
			return state, fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		for i := range list.Items {
			obj, ref := &list.Items[i], reference{kind, list.Items[i].Name}
			obj.SetGroupVersionKind(kind)
			var dependents []string
			if config != nil && r.refersTo(ctx, config, kind, obj) {
				dependents = state.dependents
				state.missing = slices.DeleteFunc(state.missing, func(m reference) bool { return m == ref })
			}
			if err := r.holder().Set(ctx, obj, dependents); err != nil {
				return state, err
			}
		}
	}
	if config == nil {
		return state, nil
	}
	// The config comes last: its hold tells a new service that the others are in place.
	return state, r.holder().Set(ctx, config, state.dependents)
}

func (r *configReconciler) report(ctx context.Context, config api.Config, state configState) error {
	if err := patchMetadata(ctx, r.platform.Client, config, func() { takeOperation(config) }); err != nil {
		return client.IgnoreNotFound(err)
	}
	c := conditions{generation: config.GetGeneration(), previous: config.GetConfigStatus().Conditions}
	status := api.ConfigStatus{ObservedGeneration: c.generation, Phase: api.PhaseProgressing}
	reason, message := r.judge(config, state)
	if reason == api.ReasonReconcileSuccess {
		status.Phase = api.PhaseReady
	}
	if c.set(api.ConditionReady, status.Phase == api.PhaseReady, reason, message) && status.Phase != api.PhaseReady {
		r.events.Eventf(config, nil, warningEvent, reason, "Reconcile", "%s", text.Truncate(message, text.MaxMessage))
	}

	used, reason, message := len(state.dependents) > 0, api.ReasonNoDependents, "No service object depends on this config"
	if used {
		reason, message = api.ReasonDependentsPresent, "In use by "+inuse.Describe(state.dependents)
	}
	c.set(api.ConditionInUse, used, reason, message)
	if config.GetDeletionTimestamp() != nil {
		status.Phase = api.PhaseTerminating
		if used = used && r.holder().Held(config); used {
			message = "Delete these service objects first: " + inuse.Describe(state.dependents)
		} else {
			reason, message = api.ReasonNothingBlocks, "Nothing blocks the deletion"
		}
		c.set(api.ConditionDeletionBlocked, used, reason, message)
	}

	if status.Conditions = c.list; equality.Semantic.DeepEqual(status, config.GetConfigStatus()) {
		return nil
	}
	patch := client.MergeFrom(config.DeepCopyObject().(api.Config))
	config.SetConfigStatus(status)
	return client.IgnoreNotFound(r.platform.Client.Status().Patch(ctx, config, patch))
}

// judge returns the reason and message of the condition Ready.
func (r *configReconciler) judge(config api.Config, state configState) (reason, message string) {
	switch {
	case config.GetName() != r.configName:
		return api.ReasonNameMismatch, fmt.Sprintf("This config is not used: the provider reads the one named %q", r.configName)
	case state.failure != nil:
		return api.ReasonReconcileError, text.Cause(state.failure)
	case len(state.missing) > 0:
		var names []string
		for _, ref := range state.missing {
			names = append(names, ref.String())
		}
		return api.ReasonReferenceMissing, fmt.Sprintf("Not found in the namespace %s: %s", r.namespace, text.List(names, 5))
	default:
		return api.ReasonReconcileSuccess, "The config is in effect"
	}
}
