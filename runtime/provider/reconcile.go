package provider

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/author"
	"github.com/spr/spr/runtime/internal/config"
	"github.com/spr/spr/runtime/internal/fleet"
	"github.com/spr/spr/runtime/internal/guarding"
	"github.com/spr/spr/runtime/internal/install"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/legacy"
	"github.com/spr/spr/runtime/internal/lifecycle"
	"github.com/spr/spr/runtime/internal/moving"
	"github.com/spr/spr/runtime/internal/observe"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/references"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/schedule"
	"github.com/spr/spr/runtime/internal/stored"
)

// reconciler wires up one pass after another for the service objects of a provider.
type reconciler struct {
	*process
	// onboarding reads live.
	onboarding client.Client
	events     events.EventRecorder
	configs    config.Source
	// code is nil unless the provider was migrated.
	code       *legacy.Code
	stamps     schedule.Stamps
	queue      *schedule.Queue
	tenants    *schedule.Tenants[memory]
	oldCRD     *atomic.Bool
	references *references.Index
	census     *fleet.Census
}

// memory is what the process keeps about one service object between passes. Losing
// it costs time and nothing else.
type memory struct {
	access    access.Memory
	fence     guarding.Memory
	lifecycle lifecycle.Memory
	report    report.Memory
	backoff   schedule.Backoff
	clock     fleet.Clock
	last      lastPass
}

func newReconciler(ctx context.Context, p *process, onboarding client.Client, recorder events.EventRecorder, cache client.Reader, code *legacy.Code) *reconciler {
	configs := config.Source{Platform: p.platform, Cache: cache, Kind: p.configKind, New: p.newConfig, Name: p.configName, Namespace: p.namespace, Names: p.holds}
	if code != nil {
		configs.AlsoRefers = code.Refers
	}
	queue := schedule.NewQueue(p.workers)
	return &reconciler{p, onboarding, recorder, configs, code, schedule.Stamps{Cache: cache}, queue, schedule.NewTenants[memory](ctx, queue), new(atomic.Bool), &references.Index{}, fleet.NewCensus()}
}

func (r *reconciler) close() {
	r.tenants.Close()
	report.Metrics(r.name).Clear()
}

// Reconcile runs one pass, reports its outcome in one status write, and plans the next.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, began := r.newService(), time.Now()
	if err := kube.Get(ctx, r.onboarding, r.serviceKind, req.NamespacedName, service); client.IgnoreNotFound(err) != nil {
		r.census.Missed(req.NamespacedName, err)
		return reconcile.Result{}, err
	}
	service.SetNamespace(req.Namespace)
	service.SetName(req.Name)
	obj := r.terms.Read(service)
	memory := r.tenants.Resume(obj.Key, obj.UID)
	if obj.State != lifecycle.Gone && kube.Operation(service) == api.OperationIgnore {
		r.census.Ignored(service, &memory.clock)
		return reconcile.Result{}, nil
	}
	cfg, err := r.configs.Read(ctx)
	if err != nil {
		r.census.Missed(obj.Key, err)
		return reconcile.Result{}, err
	}

	reporter := report.Reporter{Client: r.onboarding, Events: r.events, Metrics: report.Metrics(r.name), Memory: &memory.report, Service: service, OwnFields: r.status != nil, OldCRD: r.oldCRD}
	notes := reporter.Notes(ctx)
	recalled := r.recall(ctx, obj, service, memory.last)
	records := r.records().Store(r.platform.Client, obj.Key, recalled.record)
	machine, withStatus := r.wire(service, cfg, memory, notes, records, recalled.access)
	outcome := machine.Run(ctx, obj)
	memory.last = recalled.next(service, outcome.Halt, records)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // Shutting down is not the tenant's failure.
	}
	if recalled.misled(outcome.Halt) {
		return r.Reconcile(ctx, req) // With nothing to recall.
	}
	halt, err := reporter.Report(ctx, outcome, notes, withStatus)
	r.count(service, memory, began, outcome, halt, err)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case outcome.Over && halt == nil:
		r.tenants.Forget(obj.Key)
		return reconcile.Result{}, nil
	case outcome.Over:
		halt = halt.RetrySoon() // No watch wakes an object that is gone.
	}

	next := notes.FollowUp()
	pass := schedule.Pass{Name: obj.Key.String(), Halt: halt, Poll: cfg.Poll(), Due: next.Due, Generation: service.GetGeneration()}
	if outcome.Record != nil {
		pass.Stage = string(outcome.Record.Stage)
		applied := outcome.Record.Applied
		pass.Installed = obj.State == lifecycle.Living && applied.Digest != "" && applied.Version == service.GetServiceSpec().Version
	}
	if obj.State == lifecycle.Deleted && next.Found.Verdict() == guard.Blocked {
		pass.Blocked = true
		r.tenants.Watch(obj.Key, func(ctx context.Context) error { return next.Finder.Wait(ctx, next.Found) })
	} else if next.Change != nil {
		r.tenants.Watch(obj.Key, next.Change)
	}
	return memory.backoff.Next(ctx, pass)
}

// wire builds the parts of one pass, and the function that gives the object its status.
func (r *reconciler) wire(service api.Service, cfg config.Current, memory *memory, notes *report.Notes, records *inventory.Store, granted bool) (lifecycle.Machine, func(api.ServiceStatus) api.Service) {
	key := client.ObjectKeyFromObject(service)
	tenant := platform.Tenant{Platform: r.platform, Controller: r.tenantController, Key: key, Roles: r.roles}
	owner := inventory.Owner{Group: r.group, Key: key}
	session := &access.Session{Options: access.Options{
		Tenant: tenant, Unchanged: granted, Scheme: r.scheme, ReleaseTimeout: r.releaseTimeout, Memory: &memory.access, Notes: notes, Clock: r.clock,
		Configure: func(config *rest.Config) *rest.Config {
			config = r.bounded(config)
			config.Wrap(r.queue.GiveWayIfSlow(key))
			return config
		},
	}}
	input := author.Input{Service: service, Config: cfg.Object}
	machine := lifecycle.Machine{
		Finalizer: finalizer{r.onboarding, service, r.terms.Finalizer},
		Records:   records,
		Access:    session,
		Tokens:    access.Tokens{Session: session, Owner: owner, Lifetime: r.tokenLifetime, Notes: notes},
		Config:    cfg,
		Check:     guarding.Check{Scope: r.scope, HideNames: r.hideNames, Owner: owner, Records: records, Notes: notes},
		Fence:     guarding.Fence{Owner: r.serviceKind.GroupKind().String() + " " + key.String(), Mark: owner, Scope: r.scope, Settle: r.fenceSettle, Records: records, Memory: &memory.fence, Clock: r.clock},
		Hooks:     hookRunner{r.hooks, input, tenant, notes.Metrics},
		Observer:  observe.Observer{Status: r.status.of(tenant), Input: input, Records: records, Notes: notes},
		Notes:     notes,

		AccessTimeout: r.accessTimeout,
		Memory:        &memory.lifecycle,
		Clock:         r.clock,
	}

	session.Renamed = r.adapter != nil
	kept := stored.Objects{Tenant: tenant, Group: r.group, UID: service.GetUID(), Scheme: r.scheme}
	planner := planning.Planner{
		Plan: r.plan, Scheme: r.scheme, Provider: r.name, Workload: r.workload,
		Service: service, Config: cfg, Tenant: tenant, Owner: owner, Stored: kept, Notes: notes,
		References: references.Reader{Kinds: r.tenantKinds, Namespace: key.Namespace, Source: r.references.Begin(r.onboarding, key), Notes: notes},
	}
	planned := install.Installer{
		Planner: planner, Records: records, Stored: kept, Owner: owner, Exempt: r.scope.Exempt, HideNames: r.hideNames, TakeOver: r.takeOver, Settle: r.fenceSettle, Notes: notes,
		Patch: func(ctx context.Context, patch client.Patch) error {
			// It takes no lock, so its answer may hide a write that the one for status must not miss.
			return kube.Patch(ctx, r.onboarding, service.DeepCopyObject().(api.Service), patch)
		},
	}
	machine.Installer, machine.Traits = planned, lifecycle.Traits{Workload: r.workload, LastReversible: inventory.StageWorkloads}
	if r.code != nil {
		installer := &legacy.Installer{Code: r.code, Service: service, Config: cfg, Records: records, Notes: notes}
		machine.Installer = installer
		if r.plan != nil {
			machine.Installer = moving.Installer{From: installer, To: planned}
		}
		// Delete cannot be undone halfway, and with no config cannot run at all.
		machine.Traits = lifecycle.Traits{Workload: r.workload, LastReversible: inventory.StageFence, NeedsFence: true, MayPredateRecord: cfg.Object != nil}
		return machine, installer.WithStatus
	}
	return machine, func(status api.ServiceStatus) api.Service {
		after := service.DeepCopyObject().(api.Service)
		after.SetServiceStatus(status)
		return after
	}
}

// finalizer is the provider's own on one service object.
type finalizer struct {
	client  client.Client
	service api.Service
	name    string
}

// Add also takes the request for a full pass, which every pass is.
func (f finalizer) Add(ctx context.Context) error {
	return kube.PatchMetadata(ctx, f.client, f.service, func() {
		controllerutil.AddFinalizer(f.service, f.name)
		kube.TakeOperation(f.service)
	})
}

func (f finalizer) Remove(ctx context.Context) error {
	return client.IgnoreNotFound(kube.PatchMetadata(ctx, f.client, f.service, func() { controllerutil.RemoveFinalizer(f.service, f.name) }))
}
