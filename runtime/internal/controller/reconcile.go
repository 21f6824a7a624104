package controller

import (
	"cmp"
	"context"
	"encoding/json"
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
	"github.com/spr/spr/runtime/internal/record"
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
	survey     *rollout.Survey
}

// memory is what the process keeps about one service object between reconciles. Losing it only costs time.
type memory struct {
	access   platform.Connections
	fence    teardown.FenceTimers
	teardown teardown.Memory
	report   status.Memory
	backoff  queue.Backoff
	clock    rollout.Clock
	rollout  rollout.Memory
	last     lastRead
}

// NewReconcilers returns the reconcilers for service objects and for the ProviderConfig. code is nil unless the provider was migrated.
func (p *Process) NewReconcilers(ctx context.Context, onboarding client.Client, cache client.Reader, serviceEvents, configEvents events.EventRecorder, code *migrated.Code) (*Reconciler, *providerconfig.Reconciler) {
	configs := providerconfig.Source{
		Platform: p.platform, Cache: cache, Kind: p.ConfigKind, New: p.NewConfig, Name: p.ConfigName, Namespace: p.namespace, Names: p.Holds,
		Build: p.build, Earlier: &record.Configs{Client: p.platform.Client, Group: p.Group, Name: p.ConfigName, Namespace: p.namespace},
	}
	if code != nil {
		configs.AlsoRefers = code.Refers
	}
	work := queue.NewQueue(p.workers)
	services := &Reconciler{
		Process: p, onboarding: onboarding, events: serviceEvents, configs: configs, code: code, cache: cache,
		queue: work, tenants: queue.NewTenants[memory](ctx, work), references: &references.Index{}, census: rollout.NewCensus(),
	}
	services.survey = services.newSurvey()
	return services, &providerconfig.Reconciler{Source: configs, Records: p.Records(), Events: configEvents, Clock: p.clock}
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
	cfg, err := r.configs.Read(ctx)
	latest := rollout.Of(r.build, cfg.Object, r.clock.Now())
	if obj.State != lifecycle.Gone && kube.Operation(service) == api.OperationIgnore {
		r.census.Ignored(service, latest, &memory.clock)
		return reconcile.Result{}, nil
	} else if err != nil {
		r.census.Missed(obj.Key)
		return reconcile.Result{}, err
	}

	ticket := r.census.Ticket(latest, service, &memory.rollout, r.clock.Now)
	reporter := status.Reporter{
		Client: r.onboarding, Events: r.events, Metrics: status.Metrics(r.name), Memory: &memory.report, Service: service, OwnFields: r.Status != nil, Available: r.survey.Available,
	}
	notes := reporter.Notes(ctx)
	reused := r.findReusable(ctx, obj, service, memory.last)
	records := r.Records().Store(r.platform.Client, obj.Key, reused.record)
	machine, withStatus := r.wire(plan.AuthorInput{Service: service, Config: cfg.Object, Undecodable: undecodable}, cfg, memory, notes, records, reused.access, ticket)
	outcome := machine.Run(ctx, obj)
	memory.last = lastRead{}
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is not the tenant's failure.
	}
	if reused.mayExplain(outcome.Stop) {
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil // Report only what a reconcile with live reads finds.
	}
	if err := ticket.Close(ctx, outcome, records, notes); err != nil {
		outcome.Stop = status.Explain(err, status.ReconcileError)
	}
	memory.last = reused.next(service, outcome.Stop, records)
	stop, err := reporter.Report(ctx, outcome, notes, withStatus)
	r.count(rollout.Reconciled{Service: service, Outcome: outcome, Began: began, Ticket: ticket}, &memory.clock, stop, err)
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
	done := queue.Reconciled{Name: obj.Key.String(), Stop: stop, Poll: cfg.Poll(), Due: next.Due, Generation: service.GetGeneration(), InRollout: ticket.Concerns()}
	if outcome.Record != nil {
		done.Stage = string(outcome.Record.Teardown.Stage)
		state := outcome.Record.Upgrade
		done.Installed = obj.State == lifecycle.Living && state.Applied.Digest != "" && cmp.Or(state.AppliedSource.Ordered, state.Applied.Version) == service.GetServiceSpec().Version
	}
	if obj.State == lifecycle.Deleted && next.Found.Verdict() == guard.Blocked {
		done.Blocked = true
		r.tenants.Watch(obj.Key, func(ctx context.Context) error { return next.Finder.Wait(ctx, next.Found) })
	} else if next.Unblocked != nil {
		r.tenants.Watch(obj.Key, next.Unblocked)
	}
	return memory.backoff.Next(ctx, done)
}

// newSurvey returns the Survey that counts the services and hands out their turns.
func (r *Reconciler) newSurvey() *rollout.Survey {
	survey := &rollout.Survey{
		Provider: r.name, Build: r.build, Clock: r.clock, Census: r.census, Platform: r.platform.Client, Records: r.Records(), Configs: r.configs.Earlier, OwnCode: r.code != nil,
		StartTurns: r.queue.StartTurns,
		WakeAll:    func() { r.queue.WakeRoutinely(r.census.Keys()) },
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
		survey.Render = func(ctx context.Context, cfg api.Config, spec json.RawMessage, version string) error {
			return r.Preview().Render(ctx, r.configs.With(cfg), spec, version)
		}
	}
	return survey
}

// count adds a reconcile to the census. stop and err are the results of reporting its outcome.
func (r *Reconciler) count(done rollout.Reconciled, clock *rollout.Clock, stop *status.Stop, err error) {
	done.Outcome.Stop = stop
	if err != nil {
		done.Outcome.Stop = status.Explain(err, status.ReconcileError)
	}
	if wait, over := r.census.Count(done, clock); over {
		status.Metrics(r.name).TimeToReady(wait.Cause, wait.Took)
	}
}
