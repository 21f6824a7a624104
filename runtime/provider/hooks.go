package provider

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/teardown"
)

// Hooks are an author's part in deletion. Each may be nil. None runs under the
// policy orphan, if the finalizer is removed by hand, or if nothing was ever installed in a cluster that still exists.
type Hooks[S api.Service, C api.Config] struct {
	// Blockers runs beside the check for user resources, to find what that check
	// cannot. It should change nothing. The policy force skips it.
	Blockers Hook[S, C]

	// BeforeTeardown runs once nothing blocks, while the service still runs and
	// new resources can be made. The policy force skips it.
	BeforeTeardown Hook[S, C]

	// Teardown runs behind the fence, before the service's workloads go. It removes
	// what was made outside the plan.
	Teardown Hook[S, C]

	// AfterTeardown runs when the service is gone, and access to the ControlPlane
	// has not yet been released.
	AfterTeardown Hook[S, C]
}

// Hook is one step of deletion. Returning nil lets deletion go on. Returning
// [Wait] or any other error, or panicking, holds it and shows why in status, and
// the hook is called again.
//
// A hook may run many times, also after it has returned nil, and must not block:
// its context ends after 30 seconds. cfg is nil if there is no ProviderConfig.
type Hook[S api.Service, C api.Config] func(ctx context.Context, obj S, cfg C, clusters Clusters) error

// Clusters gives a hook, or Status, clients that read live.
type Clusters struct {
	// ControlPlane is the tenant's cluster. It is nil in Teardown and AfterTeardown
	// if that cluster is gone, or is unreachable under the policy force.
	ControlPlane client.Client
	// Workload is the workload cluster, or nil if the provider uses none. Other
	// tenants share it: keep to WorkloadNamespace.
	Workload          client.Client
	WorkloadNamespace string
	// Platform is the platform cluster.
	Platform client.Client
	// TenantNamespace is the tenant's namespace on the platform cluster.
	TenantNamespace string
	// Attempt names one try at a deletion, in 12 lower-case letters and digits. It is new when
	// something blocks and the deletion starts over, and for a new service object. It outlasts
	// a restart, and a check that fails for under ten minutes.
	// Put it in the name of what a hook makes once a try. It is empty for Status.
	Attempt string
}

func clustersOf(tenant platform.Tenant, on platform.Clusters) Clusters {
	clusters := Clusters{Platform: tenant.Client, TenantNamespace: tenant.Namespace()}
	if on.ControlPlane != nil {
		clusters.ControlPlane = on.ControlPlane.Client
	}
	if on.Workload != nil {
		clusters.Workload, clusters.WorkloadNamespace = on.Workload.Client, tenant.WorkloadNamespace()
	}
	return clusters
}

func (h Hooks[S, C]) erase() map[teardown.Hook]controller.HookFunc {
	erased := map[teardown.Hook]controller.HookFunc{}
	for name, hook := range map[teardown.Hook]Hook[S, C]{
		teardown.Blockers: h.Blockers, teardown.BeforeTeardown: h.BeforeTeardown, teardown.Teardown: h.Teardown, teardown.AfterTeardown: h.AfterTeardown,
	} {
		if hook != nil {
			erased[name] = func(ctx context.Context, obj api.Service, cfg api.Config, tenant platform.Tenant, on platform.Clusters, attempt string) error {
				typed, _ := cfg.(C) // No config gives a nil C.
				clusters := clustersOf(tenant, on)
				clusters.Attempt = attempt
				return hook(ctx, obj.(S), typed, clusters)
			}
		}
	}
	return erased
}
