package providertest_test

import (
	"context"
	"fmt"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/provider"
)

type Shop struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		api.ServiceSpec `json:",inline"`
		Colour          string `json:"colour"`
		Secret          string `json:"secret"`
	} `json:"spec"`
}

func (o *Shop) GetServiceSpec() api.ServiceSpec   { return o.Spec.ServiceSpec }
func (*Shop) GetServiceStatus() api.ServiceStatus { return api.ServiceStatus{} }
func (*Shop) SetServiceStatus(api.ServiceStatus)  {}
func (o *Shop) DeepCopyObject() runtime.Object    { return new(*o) }

type ProviderConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (*ProviderConfig) GetConfigSpec() api.ConfigSpec     { return api.ConfigSpec{} }
func (*ProviderConfig) GetConfigStatus() api.ConfigStatus { return api.ConfigStatus{} }
func (*ProviderConfig) SetConfigStatus(api.ConfigStatus)  {}
func (o *ProviderConfig) DeepCopyObject() runtime.Object  { return new(*o) }

var definition = provider.Provider[*Shop, *ProviderConfig]{
	AddToScheme: func(s *runtime.Scheme) error {
		s.AddKnownTypes(schema.GroupVersion{Group: "shop.example.com", Version: "v1"}, &Shop{}, &ProviderConfig{})
		return nil
	},
	CRDs:          fstest.MapFS{},
	TenantSecrets: true,
	Plan: func(ctx context.Context, obj *Shop, _ *ProviderConfig, p *provider.Plan) error {
		if p.AppliedVersion() > obj.Spec.Version {
			return provider.InvalidSpec("there is no way back from " + p.AppliedVersion())
		}
		p.ControlPlane("shop").Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"colour": obj.Spec.Colour}})
		if obj.Spec.Secret == "" {
			return nil
		}
		secret, err := p.TenantSecret(ctx, obj.Spec.Secret, "token")
		p.ControlPlane("shop").Keep(secret)
		return err
	},
}

// printer stands for the *testing.T of a test, and prints why it would fail.
type printer struct{}

func (printer) Helper()                           {}
func (printer) Context() context.Context          { return context.Background() }
func (printer) Fatalf(format string, args ...any) { fmt.Printf("FAIL "+format+"\n", args...) }

var t printer
