package provider

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/controller"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/controller/migrated"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/internal/platform"
)

func init() {
	type anyProvider interface {
		define() (*controller.Definition, error)
		setAdapter(*migrated.Adapter)
	}
	controller.Define = func(p any) (*controller.Definition, error) { return p.(anyProvider).define() }
	controller.SetAdapter = func(p any, adapter *migrated.Adapter) { p.(anyProvider).setAdapter(adapter) }
}

func (p *Provider[S, C]) setAdapter(adapter *migrated.Adapter) { p.adapter = adapter }

// define validates p and removes its type parameters.
func (p Provider[S, C]) define() (*controller.Definition, error) {
	switch {
	case p.AddToScheme == nil || p.CRDs == nil || p.Plan == nil && p.adapter == nil:
		return nil, errors.New("AddToScheme, CRDs and Plan are required")
	case reflect.TypeFor[S]().Kind() != reflect.Pointer || reflect.TypeFor[C]().Kind() != reflect.Pointer:
		return nil, errors.New("both type parameters must be pointers to API types")
	case p.Status != nil && p.adapter != nil:
		return nil, errors.New("a migrated provider sets its status in its own code, and takes no Status")
	case p.Status != nil && !controller.HasStatusField(newObject[S]()):
		return nil, errors.New("the service type needs a field named Status for the function Status to fill")
	}
	d := &controller.Definition{
		Scheme:               runtime.NewScheme(),
		CRDs:                 p.CRDs,
		NewService:           func() api.Service { return newObject[S]() },
		NewConfig:            func() api.Config { return newObject[C]() },
		Status:               p.eraseStatus(),
		Hooks:                p.Hooks.erase(),
		Holds:                p.holds,
		Scope:                guard.Scope{Kinds: p.Guard, Exempt: p.Exempt},
		HideNames:            p.HideBlockerNames,
		Workload:             p.Workload,
		TakeOver:             p.TakeOver,
		OnboardingController: p.OnboardingController,
		TenantController:     p.TenantController,
		Roles:                platform.DefaultRoles(),
		Adapter:              p.adapter,
	}
	if p.Plan != nil {
		d.Plan = func(ctx context.Context, obj api.Service, cfg api.Config, b *plan.Builder) error {
			return p.Plan(ctx, obj.(S), cfg.(C), (*Plan)(b))
		}
	}
	if p.TenantSecrets {
		d.TenantKinds = append(d.TenantKinds, references.Secret)
	}
	if p.TenantConfigMaps {
		d.TenantKinds = append(d.TenantKinds, references.ConfigMap)
	}
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, platform.AddToScheme, p.AddToScheme)
	err := builder.AddToScheme(d.Scheme)
	if err != nil {
		return nil, err
	}
	d.ServiceKind, err = apiutil.GVKForObject(d.NewService(), d.Scheme)
	if err != nil {
		return nil, fmt.Errorf("AddToScheme must register the service type: %w", err)
	}
	d.ConfigKind, err = apiutil.GVKForObject(d.NewConfig(), d.Scheme)
	if err != nil {
		return nil, fmt.Errorf("AddToScheme must register the config type: %w", err)
	}
	if d.ConfigKind.Group != d.ServiceKind.Group {
		return nil, errors.New("the service and the config must be in one API group")
	}
	d.Group = api.Group(d.ServiceKind.Group)
	d.Terms = lifecycle.Terms{Group: d.Group, Finalizer: d.Group.Finalizer(), NoOrphan: p.DisableOrphan || p.Workload, NoForce: p.DisableForce}
	if a := d.Adapter; a != nil {
		d.Terms.Finalizer, d.ConfigName, d.Roles = a.Finalizer, a.ConfigName, a.Roles
	}
	return d, d.Scope.Validate()
}

func newObject[T any]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

// holds returns every Secret and ConfigMap that cfg names.
func (p Provider[S, C]) holds(cfg api.Config) (secrets, configMaps []string) {
	if p.Holds != nil {
		extra := p.Holds(cfg.DeepCopyObject().(C))
		secrets, configMaps = slices.Clone(extra.Secrets), slices.Clone(extra.ConfigMaps)
	}
	spec := cfg.GetConfigSpec()
	for _, secret := range spec.ImagePullSecrets {
		secrets = append(secrets, secret.Name)
	}
	if spec.CABundleRef != nil {
		configMaps = append(configMaps, spec.CABundleRef.Name)
	}
	if charts, ok := cfg.(api.ChartConfig); ok {
		for _, version := range charts.GetChartSpec().Versions {
			secrets = append(secrets, version.ChartPullSecret)
		}
	}
	return secrets, configMaps
}
