// Package compat runs a provider that was made from the upstream service-provider-template. `spr migrate` writes the code
// that uses it.
//
// The provider's CreateOrUpdate runs on every reconcile, even while a deletion is blocked. Its Delete runs behind the fence,
// and only once no user resource is left. The policies orphan and force are disabled, because only Delete decides what is
// deleted. Once Delete has been called, CreateOrUpdate is not called again for that object.
package compat

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io/fs"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/compat/openmcp"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/provider"
)

// ProviderName is a placeholder in a Provider's names for the value of --provider-name.
const ProviderName = migrated.ProviderName

// Service is a migrated provider's service object.
type Service interface {
	api.Service
	Finalizer() string
}

// Provider describes a migrated provider. S and C are pointers to its service type and
// its ProviderConfig type, and K is the type through which its code reaches a cluster.
type Provider[S Service, C api.Config, K Cluster] struct {
	// CRDs holds the provider's own CRDs, as in [provider.Provider].
	CRDs fs.FS

	// Guard names the kinds whose objects block deletion. It is required: the runtime
	// does not know what the provider installs. Exempt narrows it.
	Guard, Exempt []guard.Match

	// These names are part of live objects' names. After a change to a controller's name, the provider no longer finds its
	// requests. They default to the API group, ProviderName and ProviderName.
	OnboardingController, TenantController, ConfigName string

	// Platform needs only a scheme. The runtime adds the rights that it needs for status and for the guard to Onboarding and
	// ControlPlane.
	Platform, Onboarding, ControlPlane Access
	// Workload is nil if the provider requests no workload cluster.
	Workload *Access

	// Flags defines the provider's own flags, if it has any. Their names must not be the
	// runtime's. They are parsed before NewReconciler runs.
	Flags func(*flag.FlagSet)

	// Connect creates a K. It is called for each of a tenant's clusters on every reconcile.
	Connect func(id string, config *rest.Config, scheme *runtime.Scheme) (K, error)

	// NewReconciler is called once, by `run`. If its result is also a [SecretWatcher] or a
	// [ConfigMapWatcher], the objects that it names are watched, and held like the config.
	NewReconciler func(ctx context.Context, env Environment[K]) (Reconciler[S, C, K], error)

	// Concurrent lets the reconciler serve several tenants at once. Upstream never
	// does, so set it only if the reconciler shares no unguarded state.
	Concurrent bool

	// Plan, if set, replaces the reconciler for each tenant that has the annotation <group>/take-over, or for all tenants if
	// TakeOver is set. It takes over what the reconciler installed, which cannot be undone. Once every tenant has moved,
	// leave out NewReconciler. [provider.Provider] documents Plan, TakeOver and Holds. See `spr guide migrate`.
	Plan     func(ctx context.Context, obj S, cfg C, p *provider.Plan) error
	TakeOver bool
	Holds    func(cfg C) provider.Holds
}

// Access is what a provider asks of one cluster.
type Access struct {
	Scheme *runtime.Scheme
	Token  *openmcp.TokenConfig
	// For a tenant's cluster, Suffix ends the names of its requests, and ID ends their label managed-purpose. They default
	// to "mcp" and "mcp", or to "wl" and "workload".
	Suffix, ID string
	// Purpose is the purpose in the workload cluster's ClusterRequest. The default is "workload".
	Purpose string
}

// Environment is what a reconciler is built from.
type Environment[K Cluster] struct {
	// ProviderName and Environment are the values of those flags.
	ProviderName, Environment string
	Platform, Onboarding      K
}

// Main is [provider.Main] for a migrated provider.
func Main[S Service, C api.Config, K Cluster](p Provider[S, C, K]) { provider.Main(p.adapt()) }

// Execute is [provider.Provider.Execute] for a migrated provider.
func (p Provider[S, C, K]) Execute(ctx context.Context, env provider.Environment, args ...string) error {
	return p.adapt().Execute(ctx, env, args...)
}

func (p Provider[S, C, K]) adapt() provider.Provider[S, C] {
	adapter := p.adapter()
	adapted := provider.Provider[S, C]{
		Plan:                 p.Plan,
		TakeOver:             p.TakeOver || adapter.Start == nil,
		Holds:                p.Holds,
		AddToScheme:          p.addToScheme,
		CRDs:                 p.CRDs,
		Guard:                p.Guard,
		Exempt:               p.Exempt,
		Workload:             p.Workload != nil,
		DisableOrphan:        adapter.Start != nil,
		DisableForce:         adapter.Start != nil,
		OnboardingController: p.OnboardingController,
		TenantController:     p.TenantController,
	}
	controller.SetAdapter(&adapted, adapter)
	return adapted
}

func (p Provider[S, C, K]) adapter() *migrated.Adapter {
	roles := platform.DefaultRoles()
	roles.ControlPlane = p.ControlPlane.role(roles.ControlPlane)
	roles.ControlPlane.Token.Permissions = append(roles.ControlPlane.Token.Permissions, guardRights(p.Guard)...)
	if p.Workload != nil {
		roles.Workload = p.Workload.role(roles.Workload)
	}
	if admin := platform.ClusterAdmin; p.Plan != nil && !slices.Contains(roles.ControlPlane.Token.RoleRefs, admin) {
		roles.ControlPlane.Token.RoleRefs = append(roles.ControlPlane.Token.RoleRefs, admin)
	}
	start := p.start
	if p.NewReconciler == nil {
		start = nil
	}
	return &migrated.Adapter{
		Finalizer:  reflect.New(reflect.TypeFor[S]().Elem()).Interface().(S).Finalizer(),
		ConfigName: p.ConfigName,
		Flags:      p.Flags,
		Onboarding: p.Onboarding.token(),
		Roles:      roles,
		Concurrent: p.Concurrent,
		Start:      start,
	}
}

func (a Access) token() platform.Token {
	return *cmp.Or(a.Token, &openmcp.TokenConfig{}).DeepCopy()
}

func (a Access) role(defaults platform.Role) platform.Role {
	return platform.Role{Suffix: cmp.Or(a.Suffix, defaults.Suffix), ID: cmp.Or(a.ID, defaults.ID), Purpose: cmp.Or(a.Purpose, defaults.Purpose), Token: a.token()}
}

// addToScheme gives the runtime the provider's own types from the provider's schemes.
func (p Provider[S, C, K]) addToScheme(to *runtime.Scheme) error {
	switch {
	case p.Platform.Scheme == nil || p.Onboarding.Scheme == nil || (p.Connect == nil || p.NewReconciler == nil) && (p.Plan == nil || p.NewReconciler != nil):
		return errors.New("the schemes of Platform and Onboarding, Connect and NewReconciler are required")
	case p.Plan != nil && p.Workload != nil:
		return errors.New("a migrated provider with a workload cluster cannot move on to Plan: what it installed there cannot be taken over")
	case len(p.Guard) == 0 && p.NewReconciler != nil:
		return errors.New("Guard is empty, so deleting the service would not wait for its users; " + //nolint:staticcheck // It starts with a field's name.
			`name the API groups of their resources in main.go, as in Guard: []guard.Match{{Group: "example.com"}}` + "; see `spr guide migrate`")
	}
	if p.Plan != nil && p.ControlPlane.Scheme != nil {
		for kind, goType := range p.ControlPlane.Scheme.AllKnownTypes() {
			if obj, ok := reflect.New(goType).Interface().(client.Object); ok && !to.Recognizes(kind) {
				to.AddKnownTypeWithName(kind, obj)
			}
		}
	}
	for _, from := range []*runtime.Scheme{p.Onboarding.Scheme, p.Platform.Scheme} {
		for kind, goType := range from.AllKnownTypes() {
			if pointer := reflect.PointerTo(goType); pointer != reflect.TypeFor[S]() && pointer != reflect.TypeFor[C]() {
				continue
			}
			for _, name := range []string{kind.Kind, kind.Kind + "List"} {
				obj, err := from.New(kind.GroupVersion().WithKind(name))
				if err != nil {
					return err
				}
				to.AddKnownTypeWithName(kind.GroupVersion().WithKind(name), obj)
			}
			metav1.AddToGroupVersion(to, kind.GroupVersion())
		}
	}
	return nil
}
