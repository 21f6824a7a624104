// Package provider runs a service provider: it installs what a Plan says into
// each tenant's ControlPlane, keeps it that way, and removes it only when no user
// resource depends on it.
//
// An author fills in a [Provider] and passes it to [Main].
package provider

import (
	"context"
	"io/fs"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller/migrated"
)

// Provider describes a service provider. S and C are pointers to its service type
// and its ProviderConfig type. AddToScheme, CRDs and Plan are required.
type Provider[S api.Service, C api.Config] struct {
	// AddToScheme registers S and C, their lists, and any other Go types that Plan
	// or the hooks use. The built-in kinds and CRDs are known already.
	AddToScheme func(*runtime.Scheme) error

	// CRDs holds the provider's own CRDs, as YAML files at any depth. `init` puts
	// each on the cluster that its label openmcp.cloud/cluster names.
	CRDs fs.FS

	// Plan says what the service consists of. It runs on every pass, for several
	// tenants at once, and must give the same objects for the same input. Any
	// difference is a change, which is checked before it is applied, and what Plan
	// stops giving is removed. An error, a panic or an empty plan shows in status, and
	// the service stays as it is. While a change waits, Plan is also called with the
	// spec that was last applied. Deletion does not need it. It may return [InvalidSpec]
	// or [Wait]. See `spr guide plan`.
	Plan func(ctx context.Context, obj S, cfg C, p *Plan) error

	// Status, if set, reads the live service and fills in the author's own fields of
	// obj.Status, which start out empty, and conditions. It runs after the plan's objects
	// on every pass, whether they are ready or not, so what it reads may be missing. It
	// should change nothing, and give the same result while the service stays the same.
	//
	// After [Wait], any other error or a panic, Ready is false, the fields stay as they
	// were, and the conditions are Unknown. It never holds a deletion or a change.
	Status func(ctx context.Context, obj S, cfg C, s *Status) error

	// TenantSecrets and TenantConfigMaps allow [Plan.TenantSecret] and [Plan.TenantConfigMap].
	// Each makes the provider request the right to read that kind on the onboarding cluster.
	TenantSecrets, TenantConfigMaps bool

	// Hooks take part in deletion.
	Hooks Hooks[S, C]

	// Guard names further kinds whose objects block deletion: those of CRDs that
	// the service installs by itself, by group, category or label, or built-in ones
	// with a selector. Every CRD in the plan is guarded without being named.
	Guard []guard.Match

	// Exempt names the objects that the service makes for itself, by kind, label,
	// namespace or name. They do not block deletion, and are destroyed with their CRD.
	// An object whose owners all lead up to the plan's objects needs no entry.
	Exempt []guard.Match

	// Workload requests a workload cluster for each tenant, which [Plan.Workload]
	// needs. It switches the policy orphan off: nothing would renew the pods' tokens.
	Workload bool

	// TakeOver has every tenant's service taken over from Helm, a Flux HelmRelease or kubectl,
	// as the annotation G/take-over does for one. See `spr guide takeover`.
	TakeOver bool

	// HideBlockerNames keeps the names of user resources out of status and Events,
	// which people with no access to the ControlPlane may read.
	HideBlockerNames bool

	// DisableOrphan and DisableForce make that deletion policy an invalid value.
	// Without orphan, an unmanaged object cannot be deleted either.
	DisableOrphan, DisableForce bool

	// Holds names what a config refers to beyond its pull secrets and its CA bundle.
	// Such objects cannot be deleted while a service depends on the config.
	Holds func(cfg C) Holds

	// OnboardingController and TenantController go into the names of the provider's
	// requests. They default to the API group and to --provider-name. Changing
	// one strands the requests and records made under the old name.
	OnboardingController, TenantController string

	// adapter has the code of a migrated provider. The package compat sets it.
	adapter *migrated.Adapter
}

// Holds names objects in the provider's namespace on the platform cluster.
type Holds struct {
	Secrets    []string
	ConfigMaps []string
}
