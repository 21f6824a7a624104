package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/controller/queue"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/teardown"
)

type Reconciler struct {
	*Process
	// onboarding reads live.
	onboarding client.Client
	events     events.EventRecorder
	configs    providerconfig.Source
	// code is nil unless the provider was migrated.
	code       *migrated.Code
	cache      client.Reader
	queue      *queue.Queue
	tenants    *queue.Tenants[memory]
	references *references.Index
	census     *rollout.Census
}

// memory is what the process keeps about one service object between reconciles. Losing it only costs time.
type memory struct {
	access   platform.Connections
	fence    teardown.FenceTimers
	teardown teardown.Memory
	report   status.Memory
	backoff  queue.Backoff
	clock    rollout.Clock
	last     lastRead
}

// NewReconcilers returns the reconcilers for service objects and for the ProviderConfig. code is nil unless the provider was migrated.
func (p *Process) NewReconcilers(ctx context.Context, onboarding client.Client, cache client.Reader, serviceEvents, configEvents events.EventRecorder, code *migrated.Code) (*Reconciler, *providerconfig.Reconciler) {
	configs := providerconfig.Source{Platform: p.platform, Cache: cache, Kind: p.ConfigKind, New: p.NewConfig, Name: p.ConfigName, Namespace: p.namespace, Names: p.Holds}
	if code != nil {
		configs.AlsoRefers = code.Refers
	}
	work := queue.NewQueue(p.workers)
	services := &Reconciler{
		Process: p, onboarding: onboarding, events: serviceEvents, configs: configs, code: code, cache: cache,
		queue: work, tenants: queue.NewTenants[memory](ctx, work), references: &references.Index{}, census: rollout.NewCensus(),
	}
	return services, &providerconfig.Reconciler{Source: configs, Records: p.Records(), Events: configEvents}
}

// Close ends the watches on blockers, and removes the provider's gauges.
func (r *Reconciler) Close() {
	r.tenants.Close()
	status.Metrics(r.name).Clear()
}

// Reconcile runs the lifecycle, reports the outcome in one status write, and schedules the next reconcile.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, began := r.NewService(), time.Now()
	var undecodable error
	if err := kube.Get(ctx, r.onboarding, r.ServiceKind, req.NamespacedName, service); errors.Is(err, kube.ErrUndecodable) {
		undecodable = err
	} else if client.IgnoreNotFound(err) != nil {
		r.census.Missed(req.NamespacedName)
		return reconcile.Result{}, err
	}
	service.SetNamespace(req.Namespace)
	service.SetName(req.Name)
	obj := r.Terms.Read(service)
	memory := r.tenants.Resume(obj.Key, obj.UID)
	if obj.State != lifecycle.Gone && kube.Operation(service) == api.OperationIgnore {
		r.census.Ignored(service, &memory.clock)
		return reconcile.Result{}, nil
	}
	cfg, err := r.configs.Read(ctx)
	if err != nil {
		r.census.Missed(obj.Key)
		return reconcile.Result{}, err
	}

	reporter := status.Reporter{Client: r.onboarding, Events: r.events, Metrics: status.Metrics(r.name), Memory: &memory.report, Service: service, OwnFields: r.Status != nil}
	notes := reporter.Notes(ctx)
	reused := r.findReusable(ctx, obj, service, memory.last)
	records := r.Records().Store(r.platform.Client, obj.Key, reused.record)
	machine, withStatus := r.wire(plan.AuthorInput{Service: service, Config: cfg.Object, Undecodable: undecodable}, cfg, memory, notes, records, reused.access)
	outcome := machine.Run(ctx, obj)
	memory.last = reused.next(service, outcome.Stop, records)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is not the tenant's failure.
	}
	if reused.mayExplain(outcome.Stop) {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil // Report only what a reconcile with live reads finds.
	}
	stop, err := reporter.Report(ctx, outcome, notes, withStatus)
	r.count(service, memory, began, outcome, stop, err)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case outcome.Over && stop == nil:
		r.tenants.Forget(obj.Key)
		return reconcile.Result{}, nil
	case outcome.Over:
		stop = stop.WithBackoff() // No watch wakes an object that is gone.
	}

	next := notes.FollowUp()
	done := queue.Reconciled{Name: obj.Key.String(), Stop: stop, Poll: cfg.Poll(), Due: next.Due, Generation: service.GetGeneration()}
	if outcome.Record != nil {
		done.Stage = string(outcome.Record.Teardown.Stage)
		applied := outcome.Record.Upgrade.Applied
		done.Installed = obj.State == lifecycle.Living && applied.Digest != "" && applied.Version == service.GetServiceSpec().Version
	}
	if obj.State == lifecycle.Deleted && next.Found.Verdict() == guard.Blocked {
		done.Blocked = true
		r.tenants.Watch(obj.Key, func(ctx context.Context) error { return next.Finder.Wait(ctx, next.Found) })
	} else if next.Unblocked != nil {
		r.tenants.Watch(obj.Key, next.Unblocked)
	}
	return memory.backoff.Next(ctx, done)
}

// survey returns the Survey that counts the services, and connects it to the ProviderConfig's reconciler.
func (r *Reconciler) survey(configs *providerconfig.Reconciler) *rollout.Survey {
	survey := &rollout.Survey{
		Provider: r.name, Census: r.census, Platform: r.platform.Client, Records: r.Records(), OwnCode: r.code != nil,
		Service: func(ctx context.Context, key types.NamespacedName) (api.Service, error) {
			service := r.NewService()
			return service, kube.Get(ctx, r.onboarding, r.ServiceKind, key, service)
		},
		Config: func(ctx context.Context) (api.Config, error) {
			current, err := r.configs.Read(ctx)
			return current.Object, err
		},
	}
	if r.Plan != nil {
		survey.Try = r.Preview().Try
	}
	survey.Announce = configs.Show(survey)
	status.Metrics(r.name).Begin()
	return survey
}

// count adds a reconcile to the census. stop and err are the results of reporting its outcome.
func (r *Reconciler) count(service api.Service, memory *memory, began time.Time, outcome status.Outcome, stop *status.Stop, err error) {
	outcome.Stop = stop
	if err != nil {
		outcome.Stop = status.Explain(err, status.ReconcileError)
	}
	if wait, over := r.census.Count(rollout.Reconciled{Service: service, Outcome: outcome, Began: began}, &memory.clock); over {
		status.Metrics(r.name).TimeToReady(wait.Cause, wait.Took)
	}
}
