// Package controller is the process of a provider: its commands, its manager, and the wiring of each reconcile.
// The flow of a reconcile is in the package lifecycle.
package controller

import (
	"io/fs"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/teardown"
)

// Definition is a provider.Provider that has been validated, without its type parameters.
type Definition struct {
	Scheme                  *runtime.Scheme
	Group                   api.Group
	ServiceKind, ConfigKind schema.GroupVersionKind
	CRDs                    fs.FS
	NewService              func() api.Service
	NewConfig               func() api.Config

	// Plan is nil for a migrated provider that has none. Status is nil if the author has none.
	Plan   plan.Func
	Status StatusFunc
	Hooks  map[teardown.Hook]HookFunc
	Holds  func(api.Config) (secrets, configMaps []string)
	Terms  lifecycle.Terms
	// TenantKinds are the kinds that a plan may read in the namespace of the service object.
	TenantKinds []references.Kind
	// Scope has the author's Guard and Exempt. Each service adds its own CRDs and objects.
	Scope guard.Scope

	Workload, HideNames, TakeOver                      bool
	OnboardingController, TenantController, ConfigName string
	Roles                                              platform.Roles
	// Adapter is nil unless the provider was migrated.
	Adapter *migrated.Adapter
}

// The package provider sets these functions. With them, the packages compat and providertest reach
// the unexported parts of a *provider.Provider, so that no internal type appears in the authors' API.
var (
	Define     func(provider any) (*Definition, error)
	SetAdapter func(provider any, adapter *migrated.Adapter)
)

// Records says where the provider keeps its records.
func (d *Definition) Records() record.Records {
	return record.Records{Group: d.Group, Controller: d.TenantController}
}

// Preview returns what runs the plan with no cluster.
func (d *Definition) Preview() plan.Preview {
	return plan.Preview{
		Plan: d.Plan, Scheme: d.Scheme, Group: d.Group, Controller: d.TenantController, Workload: d.Workload,
		TenantKinds: d.TenantKinds, ServiceKind: d.ServiceKind, ConfigKind: d.ConfigKind,
	}
}
