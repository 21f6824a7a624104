package controller

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// wire builds the lifecycle.Machine for one reconcile, and a function that returns a copy of the object with a given status.
func (r *Reconciler) wire(input plan.AuthorInput, cfg providerconfig.Current, memory *memory, notes *status.Notes, records *record.Store, granted bool, ticket *rollout.Ticket) (lifecycle.Machine, func(api.ServiceStatus) api.Service) {
	service, key := input.Service, client.ObjectKeyFromObject(input.Service)
	tenant := platform.Tenant{Platform: r.platform, Controller: r.TenantController, Key: key, Roles: r.Roles, RetainedLabel: r.Group.Retained()}
	owner := objects.Owner{Group: r.Group, Key: key}
	session := access{group: r.Group, records: records, notes: notes, ownCode: r.Plan == nil}
	session.Session = &platform.Session{SessionOptions: platform.SessionOptions{
		Tenant: tenant, Unchanged: granted, Scheme: r.Scheme, ReleaseTimeout: r.releaseTimeout, Memory: &memory.access, Clock: r.clock, Renamed: r.Adapter != nil,
		Configure: func(config *rest.Config) *rest.Config {
			config = r.bounded(config)
			config.Wrap(r.queue.GiveWayIfSlow(key))
			return config
		},
	}}
	machine := lifecycle.Machine{
		Finalizer: finalizer{r.onboarding, service, r.Terms.Finalizer},
		Records:   records,
		Access:    session,
		Tokens:    podTokens{Session: session, Owner: owner, Lifetime: r.tokenLifetime, Notes: notes},
		Config:    cfg,
		Check:     teardown.UserResources{Scope: r.Scope, HideNames: r.HideNames, Owner: owner, Records: records, Notes: notes},
		Fence:     teardown.PolicyFence{ID: r.ServiceKind.GroupKind().String() + " " + key.String(), Owner: owner, Scope: r.Scope, Settle: r.fenceSettle, Records: records, Memory: &memory.fence, Clock: r.clock},
		Hooks:     hookRunner{r.Hooks, input, tenant, notes.Metrics},
		Observer:  statusObserver{Status: r.Status, Tenant: tenant, Input: input, Records: records, Notes: notes, Ticket: ticket},
		Notes:     notes,

		AccessTimeout: r.accessTimeout,
		Memory:        &memory.teardown,
		Clock:         r.clock,
		Workload:      r.Workload,
	}

	stored := record.StoredObjects{Tenant: tenant, Group: r.Group, UID: service.GetUID(), Scheme: r.Scheme}
	planner := plan.Planner{
		Plan: r.Plan, Scheme: r.Scheme, Provider: r.name, Workload: r.Workload, CertificatePeriod: r.certificatePeriod,
		Service: service, Now: r.clock.Now(), Undecodable: input.Undecodable, Config: cfg, Tenant: tenant, Owner: owner, Stored: stored, Notes: notes,
		References: references.Reader{Kinds: r.TenantKinds, Namespace: key.Namespace, Source: r.references.Begin(r.onboarding, key), Notes: notes},
	}
	upgrader := upgrade.Upgrader{
		Planner: planner, Ticket: ticket, Records: records, Stored: stored, Owner: owner, Scope: r.Scope, HideNames: r.HideNames, TakeOver: r.TakeOver, Settle: r.fenceSettle, Notes: notes,
		Patch: func(ctx context.Context, patch client.Patch) error {
			// Patch a copy. This patch takes no lock, so its resourceVersion could hide another write from the later status
			// patch.
			return kube.Patch(ctx, r.onboarding, service.DeepCopyObject().(api.Service), patch)
		},
	}
	remover := teardown.ObjectRemover{Tenant: tenant, Records: records, Stored: stored, Owner: owner, Exempt: r.Scope.Exempt, Settle: r.fenceSettle, Workload: r.Workload, Notes: notes}
	remover.ReadsSecrets = planner.References.ReadsSecrets()
	remover.AllowUnfenced = service.GetAnnotations()[r.Group.AllowUnfenced()] == "true"
	machine.Installer, machine.Remover, machine.Traits = upgrader, remover, teardown.Traits{LastReversible: record.StageWorkloads}
	if r.code != nil {
		installer := &migrated.Installer{Code: r.code, Service: service, Undecodable: input.Undecodable, Config: cfg, Records: records, Notes: notes}
		machine.Installer, machine.Remover = installer, installer
		if r.Plan != nil {
			moving := migrated.Moving{Old: installer, Upgrader: upgrader, Remover: remover}
			machine.Installer, machine.Remover = moving, moving
		}
		// A partial Delete cannot be undone, and Delete cannot run at all without a config.
		machine.Traits = teardown.Traits{LastReversible: record.StageFence, NeedsFence: true, MayPredateRecord: cfg.Object != nil}
		return machine, installer.WithStatus
	}
	return machine, func(next api.ServiceStatus) api.Service {
		after := service.DeepCopyObject().(api.Service)
		after.SetServiceStatus(next)
		return after
	}
}

type finalizer struct {
	client  client.Client
	service api.Service
	name    string
}

// Add adds the finalizer and clears the reconcile annotation.
func (f finalizer) Add(ctx context.Context) error {
	return kube.PatchMetadata(ctx, f.client, f.service, func() {
		controllerutil.AddFinalizer(f.service, f.name)
		kube.ClearReconcileRequest(f.service)
	})
}

func (f finalizer) Remove(ctx context.Context) error {
	return client.IgnoreNotFound(kube.PatchMetadata(ctx, f.client, f.service, func() { controllerutil.RemoveFinalizer(f.service, f.name) }))
}
