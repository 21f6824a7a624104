package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/legacy"
	"github.com/spr/spr/runtime/internal/lifecycle"
	"github.com/spr/spr/runtime/internal/observe"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/references"
)

// definition is a Provider that has been checked and rid of its type parameters,
// so that the rest of the package is plain Go.
type definition struct {
	scheme                  *runtime.Scheme
	group                   api.Group
	serviceKind, configKind schema.GroupVersionKind
	crds                    fs.FS
	newService              func() api.Service
	newConfig               func() api.Config

	// plan is nil if a migrated provider has none.
	plan   planning.Func
	status statusFunc
	hooks  hooks
	holds  func(api.Config) (secrets, configMaps []string)
	terms  lifecycle.Terms
	// tenantKinds are those that a plan may read beside the service object.
	tenantKinds []references.Kind

	// scope lacks the CRDs and the own objects, which each service adds.
	scope                                  guard.Scope
	workload, hideNames, takeOver          bool
	onboardingController, tenantController string
	configName                             string
	roles                                  platform.Roles

	// adapter is nil unless the provider was migrated.
	adapter *legacy.Adapter
}

func (p Provider[S, C]) define() (*definition, error) {
	switch {
	case p.AddToScheme == nil || p.CRDs == nil || p.Plan == nil && p.Compat == nil:
		return nil, errors.New("AddToScheme, CRDs and Plan are required")
	case reflect.TypeFor[S]().Kind() != reflect.Pointer || reflect.TypeFor[C]().Kind() != reflect.Pointer:
		return nil, errors.New("both type parameters must be pointers to API types")
	case p.Status != nil && p.Compat != nil:
		return nil, errors.New("a migrated provider sets its status in its own code, and takes no Status")
	case p.Status != nil && !observe.Supports(newObject[S]()):
		return nil, errors.New("the service type needs a field named Status for the function Status to fill")
	}
	scheme := runtime.NewScheme()
	d := &definition{
		scheme:               scheme,
		crds:                 p.CRDs,
		newService:           func() api.Service { return newObject[S]() },
		newConfig:            func() api.Config { return newObject[C]() },
		status:               p.eraseStatus(),
		hooks:                p.Hooks.erase(),
		holds:                p.holds,
		scope:                guard.Scope{Kinds: p.Guard, Exempt: p.Exempt},
		hideNames:            p.HideBlockerNames,
		workload:             p.Workload,
		takeOver:             p.TakeOver,
		onboardingController: p.OnboardingController,
		tenantController:     p.TenantController,
		roles:                platform.DefaultRoles(),
		adapter:              p.Compat,
	}
	if p.Plan != nil {
		d.plan = func(ctx context.Context, obj api.Service, cfg api.Config, world planning.Surroundings) ([]inventory.Wish, error) {
			plan := &Plan{world: world}
			err := p.Plan(ctx, obj.(S), cfg.(C), plan)
			return plan.result(scheme), err
		}
	}
	if p.TenantSecrets {
		d.tenantKinds = append(d.tenantKinds, references.Secret)
	}
	if p.TenantConfigMaps {
		d.tenantKinds = append(d.tenantKinds, references.ConfigMap)
	}
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, platform.AddToScheme, p.AddToScheme)
	err := builder.AddToScheme(d.scheme)
	if err != nil {
		return nil, err
	}
	d.serviceKind, err = apiutil.GVKForObject(d.newService(), d.scheme)
	if err != nil {
		return nil, fmt.Errorf("AddToScheme must register the service type: %w", err)
	}
	d.configKind, err = apiutil.GVKForObject(d.newConfig(), d.scheme)
	if err != nil {
		return nil, fmt.Errorf("AddToScheme must register the config type: %w", err)
	}
	if d.configKind.Group != d.serviceKind.Group {
		return nil, errors.New("the service and the config must be in one API group")
	}
	d.group = api.Group(d.serviceKind.Group)
	d.terms = lifecycle.Terms{Group: d.group, Finalizer: d.group.Finalizer(), NoOrphan: p.DisableOrphan || p.Workload, NoForce: p.DisableForce}
	if a := d.adapter; a != nil {
		d.terms.Finalizer, d.configName, d.roles = a.Finalizer, a.ConfigName, a.Roles
	}
	return d, d.scope.Validate()
}

func newObject[T any]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

func (d *definition) records() inventory.Records {
	return inventory.Records{Group: d.group, Controller: d.tenantController}
}

func (d *definition) preview() planning.Preview {
	return planning.Preview{
		Plan: d.plan, Scheme: d.scheme, Group: d.group, Controller: d.tenantController, Workload: d.workload,
		TenantKinds: d.tenantKinds, ServiceKind: d.serviceKind, ConfigKind: d.configKind,
	}
}

// Preview is for the package providertest. Call providertest.Plan.
func (p Provider[S, C]) Preview() (planning.Preview, error) {
	d, err := p.define()
	if err == nil && p.Plan == nil {
		err = errors.New("a migrated provider has no Plan")
	}
	if err != nil {
		return planning.Preview{}, err
	}
	return d.preview(), nil
}

// holds is everything that cfg names.
func (p Provider[S, C]) holds(cfg api.Config) (secrets, configMaps []string) {
	var holds Holds
	if p.Holds != nil {
		extra := p.Holds(cfg.DeepCopyObject().(C))
		holds = Holds{Secrets: slices.Clone(extra.Secrets), ConfigMaps: slices.Clone(extra.ConfigMaps)}
	}
	spec := cfg.GetConfigSpec()
	for _, secret := range spec.ImagePullSecrets {
		holds.Secrets = append(holds.Secrets, secret.Name)
	}
	if spec.CABundleRef != nil {
		holds.ConfigMaps = append(holds.ConfigMaps, spec.CABundleRef.Name)
	}
	if charts, ok := cfg.(api.ChartConfig); ok {
		for _, version := range charts.GetChartSpec().Versions {
			holds.Secrets = append(holds.Secrets, version.ChartPullSecret)
		}
	}
	return holds.Secrets, holds.ConfigMaps
}
