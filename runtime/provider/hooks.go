package provider

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/teardown"
)

// Hooks let an author take part in a deletion. Each may be nil. No hook runs under the policy orphan, if the finalizer is
// removed by hand, or if the ControlPlane's cluster exists and nothing was ever installed in it.
type Hooks[S api.Service, C api.Config] struct {
	// Blockers runs after the check for user resources, to find blockers that the check cannot see. It should change
	// nothing. The policy force skips it.
	Blockers Hook[S, C]

	// BeforeTeardown runs once nothing blocks, while the service runs and resources can still be created. The policy force
	// skips it.
	BeforeTeardown Hook[S, C]

	// Teardown runs behind the fence, before the service's workloads are deleted. It removes what was created outside the
	// plan.
	Teardown Hook[S, C]

	// AfterTeardown runs after the service is removed, and before access to the ControlPlane is released.
	AfterTeardown Hook[S, C]
}

// Hook is one step of a deletion. If it returns nil, the deletion continues. If it returns [Wait] or any other error, or
// panics, the deletion waits, status shows why, and the hook is called again.
//
// A hook may run many times, even after it has returned nil. It must not block: its context ends after 30 seconds. cfg is
// nil if there is no ProviderConfig.
type Hook[S api.Service, C api.Config] func(ctx context.Context, obj S, cfg C, clusters Clusters) error

// Clusters has the uncached clients for a hook or for Status.
type Clusters struct {
	// ControlPlane is the tenant's cluster. It is nil in Teardown and AfterTeardown
	// if that cluster is gone, or is unreachable under the policy force.
	ControlPlane client.Client
	// Workload is the workload cluster, or nil if the provider uses none. Other tenants share it, so use only
	// WorkloadNamespace.
	Workload          client.Client
	WorkloadNamespace string
	// Platform is the platform cluster.
	Platform client.Client
	// TenantNamespace is the tenant's namespace on the platform cluster.
	TenantNamespace string
	// Attempt identifies one attempt at a deletion, in 12 lower-case letters and digits. Put it in the name of an object
	// that a hook creates once per attempt, such as a final backup. It changes when a blocker makes the deletion start over,
	// and for a new service object. It survives a restart, and a check that fails for under ten minutes. It is empty for
	// Status.
	Attempt string
}

func clustersOf(tenant platform.Tenant, on platform.Clusters) Clusters {
	clusters := Clusters{Platform: tenant.Client, TenantNamespace: tenant.Namespace()}
	if on.ControlPlane != nil {
		clusters.ControlPlane = on.ControlPlane.Client
	}
	if on.Workload != nil {
		clusters.Workload, clusters.WorkloadNamespace = on.Workload.Client, on.Workload.Namespace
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
