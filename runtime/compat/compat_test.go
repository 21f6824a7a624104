package compat

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/provider"
)

type kettle struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         api.ServiceSpec `json:"spec"`
}

func (k *kettle) Finalizer() string                   { return "example.com/old" }
func (k *kettle) GetServiceSpec() api.ServiceSpec     { return k.Spec }
func (k *kettle) GetServiceStatus() api.ServiceStatus { return api.ServiceStatus{} }
func (k *kettle) SetServiceStatus(api.ServiceStatus)  {}
func (k *kettle) DeepCopyObject() runtime.Object      { return &kettle{*k.DeepCopy(), *k.Spec.DeepCopy()} }

type config struct {
	metav1.PartialObjectMetadata `json:",inline"`
}

func (c *config) GetConfigSpec() api.ConfigSpec     { return api.ConfigSpec{} }
func (c *config) GetConfigStatus() api.ConfigStatus { return api.ConfigStatus{} }
func (c *config) SetConfigStatus(api.ConfigStatus)  {}
func (c *config) DeepCopyObject() runtime.Object    { return &config{*c.DeepCopy()} }

type (
	kettleList struct {
		metav1.PartialObjectMetadataList
	}
	configList struct {
		metav1.PartialObjectMetadataList
	}
	kettleProvider = Provider[*kettle, *config, Cluster]
)

// moving has both the old code and a Plan, whose object only the ControlPlane's scheme knows.
func moving() kettleProvider {
	own, controlPlane, version := runtime.NewScheme(), runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	for kind, obj := range map[string]runtime.Object{"Kettle": &kettle{}, "KettleList": &kettleList{}, "ProviderConfig": &config{}, "ProviderConfigList": &configList{}} {
		own.AddKnownTypeWithName(version.WithKind(kind), obj)
	}
	type pot struct{ corev1.ConfigMap }
	controlPlane.AddKnownTypeWithName(schema.GroupVersionKind{Group: "tea.example.com", Version: "v1", Kind: "Pot"}, &pot{})
	return kettleProvider{
		CRDs: fstest.MapFS{}, Guard: []guard.Match{{Group: "tea.example.com"}},
		Platform: Access{Scheme: own}, Onboarding: Access{Scheme: own}, ControlPlane: Access{Scheme: controlPlane},
		Connect: func(string, *rest.Config, *runtime.Scheme) (Cluster, error) { return nil, nil },
		NewReconciler: func(context.Context, Environment[Cluster]) (Reconciler[*kettle, *config, Cluster], error) {
			return nil, nil
		},
		Holds: func(cfg *config) provider.Holds { return provider.Holds{Secrets: []string{cfg.Name}} },
		Plan: func(_ context.Context, obj *kettle, _ *config, p *provider.Plan) error {
			p.ControlPlane("kitchen").Add(&pot{corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "of-" + obj.Spec.Version}}})
			return nil
		},
	}
}

func TestMovingOnToAPlan(t *testing.T) {
	type traits struct{ oldCode, admin, takeOver, orphan, force bool }
	dir := t.TempDir()
	args := []string{"plan"}
	for flag, content := range map[string]string{
		"service": "{apiVersion: example.com/v1, kind: Kettle, metadata: {name: mine}, spec: {version: green}}",
		"config":  "{apiVersion: example.com/v1, kind: ProviderConfig, metadata: {name: kettle}}",
	} {
		if err := os.WriteFile(filepath.Join(dir, flag), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--"+flag, filepath.Join(dir, flag))
	}
	for name, c := range map[string]struct {
		change  func(*kettleProvider)
		want    traits
		refusal string
	}{
		"with no Plan, it gains no rights": {func(p *kettleProvider) { p.Plan = nil }, traits{oldCode: true}, "no plan to print"},
		"a Plan moves nobody by itself":    {func(*kettleProvider) {}, traits{oldCode: true, admin: true}, ""},
		"TakeOver moves all":               {func(p *kettleProvider) { p.TakeOver = true }, traits{oldCode: true, admin: true, takeOver: true}, ""},
		"removing the old code moves all, and needs no Connect or Guard": {
			func(p *kettleProvider) { p.NewReconciler, p.Connect, p.Guard = nil, nil, nil }, traits{admin: true, takeOver: true, orphan: true, force: true}, "",
		},
		"one of the two is needed": {
			func(p *kettleProvider) { p.NewReconciler, p.Plan = nil, nil }, traits{takeOver: true, orphan: true, force: true}, "NewReconciler are required",
		},
		"a workload cluster cannot move": {func(p *kettleProvider) { p.Workload = &Access{} }, traits{oldCode: true, admin: true}, "cannot move on to Plan"},
	} {
		t.Run(name, func(t *testing.T) {
			p := moving()
			c.change(&p)
			a := p.adapt()
			got := traits{p.adapter().Start != nil, slices.Contains(p.adapter().Roles.ControlPlane.Token.RoleRefs, platform.ClusterAdmin), a.TakeOver, !a.DisableOrphan, !a.DisableForce}
			if got != c.want || p.adapter().Finalizer != "example.com/old" || a.Holds == nil {
				t.Errorf("got %+v and the finalizer %s, want %+v, the old finalizer and Holds", got, p.adapter().Finalizer, c.want)
			}
			var out strings.Builder
			switch err := p.Execute(t.Context(), provider.Environment{Stdout: &out}, args...); {
			case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)):
				t.Errorf("got %v, want the error %q", err, c.refusal)
			case c.refusal == "" && (err != nil || !strings.Contains(out.String(), "kind: Pot") || !strings.Contains(out.String(), "name: of-green")):
				t.Errorf("got %v and no Pot of-green in:\n%s", err, &out)
			}
		})
	}
}
