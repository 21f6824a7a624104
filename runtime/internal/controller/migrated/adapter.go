// Package migrated installs and removes the service of a migrated provider by calling that provider's own code, which the
// package compat passes in as an [Adapter]. [Moving] hands tenants over to a Plan.
package migrated

import (
	"context"
	"flag"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
)

// ProviderName is a placeholder in names for the value of --provider-name.
const ProviderName = "{provider-name}"

// Adapter is a provider that installs and removes its service with code of its own.
type Adapter struct {
	Finalizer, ConfigName string
	// Flags registers additional flags. It may be nil.
	Flags func(*flag.FlagSet)
	// Onboarding is the access that `run` requests in addition to the runtime's own permissions.
	Onboarding platform.Token
	Roles      platform.Roles
	// Concurrent is set if the code can serve several tenants at once.
	Concurrent bool
	// Start is called once by `run`, before mgr starts. It is nil once a Plan has replaced the code.
	Start func(ctx context.Context, mgr manager.Manager, process Process) (Service, error)
}

type Process struct {
	Name, Environment    string
	Platform, Onboarding *rest.Config
}

type Service interface {
	CreateOrUpdate(ctx context.Context, obj api.Service, cfg api.Config, clusters Clusters) (reconcile.Result, error)
	Delete(ctx context.Context, obj api.Service, cfg api.Config, clusters Clusters) (reconcile.Result, error)
	// Refers reports whether cfg depends on a Secret or ConfigMap, given its metadata.
	Refers(ctx context.Context, cfg api.Config, kind string, metadata metav1.ObjectMeta) bool
}

// Code is a Service that serves one tenant at a time, unless the adapter is Concurrent.
type Code struct {
	Service
	// turn is nil for concurrent code.
	turn chan struct{}
}

func NewCode(service Service, concurrent bool) *Code {
	if concurrent {
		return &Code{Service: service}
	}
	return &Code{service, make(chan struct{}, 1)}
}

// takeTurn waits until the calls for other tenants have returned. The timeout of a call starts afterwards.
func (c *Code) takeTurn(ctx context.Context) (release func(), err error) {
	if c.turn == nil {
		return func() {}, nil
	}
	select {
	case c.turn <- struct{}{}:
		return func() { <-c.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Clusters are a tenant's clusters. Workload is the zero value if the provider uses none.
type Clusters struct{ ControlPlane, Workload Cluster }

type Cluster struct {
	Config *rest.Config
	// Secret holds the kubeconfig, on the platform cluster.
	Secret client.ObjectKey
}
