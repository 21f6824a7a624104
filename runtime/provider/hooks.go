package provider

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/text"
)

// hookTimeout bounds the context that Plan and the hooks get.
const hookTimeout = 30 * time.Second

// Hooks are an author's part in deletion. Each may be nil. None runs under the
// policy orphan, or if nothing was ever installed in a cluster that still exists.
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

// Clusters gives a hook clients that read live.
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
}

// Wait returns the error with which a hook says that it is not done yet. The
// tenant reads the reason, so it should say what is awaited.
func Wait(reason string) error { return waitError(reason) }

type waitError string

func (e waitError) Error() string { return string(e) }

// hook is a Hook with its name and without its types.
type hook struct {
	name string
	run  Hook[api.Service, api.Config]
}

func (p *pass) hookStep(h hook) step {
	return func(ctx context.Context) error { return p.runHook(ctx, h) }
}

// runHook calls h, and turns anything but success into a halt.
func (p *pass) runHook(ctx context.Context, h hook) error {
	if h.run == nil {
		return nil
	}
	clusters := Clusters{
		ControlPlane: p.clusters.ControlPlane,
		Platform:     p.platform.Client, TenantNamespace: p.tenant.Namespace(),
	}
	if p.clusters.Workload != nil {
		clusters.Workload, clusters.WorkloadNamespace = p.clusters.Workload, p.tenant.WorkloadNamespace()
	}
	err := p.callAuthor(ctx, hookTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) error {
		return h.run(ctx, obj, cfg, clusters)
	})
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(waitError)):
		return waiting(api.ReasonHookPending, "The %s hook waits: %s", h.name, err)
	default:
		return failing(api.ReasonHookPending, "The %s hook failed: %s", h.name, text.Cause(err))
	}
}

// callAuthor runs an author's code on copies, with a deadline, and survives its panic.
func (p *pass) callAuthor(ctx context.Context, timeout time.Duration, call func(context.Context, api.Service, api.Config) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			log.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	var cfg api.Config
	if p.config != nil {
		cfg = p.config.DeepCopyObject().(api.Config)
	}
	return call(ctx, p.obj.DeepCopyObject().(api.Service), cfg)
}
