package main

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
)

const group api.Group = "corpus.example.com"

//go:embed crds
var crds embed.FS

func addToScheme(s *runtime.Scheme) error {
	version := schema.GroupVersion{Group: string(group), Version: "v1"}
	s.AddKnownTypeWithName(version.WithKind("Installation"), &installation{})
	s.AddKnownTypeWithName(version.WithKind("ProviderConfig"), &config{})
	s.AddKnownTypeWithName(version.WithKind("ProviderConfigList"), &configList{})
	metav1.AddToGroupVersion(s, version)
	return nil
}

// installation is the service object. Its name is the release's, and its version is the chart's name in the corpus.
type installation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              installationSpec  `json:"spec"`
	Status            api.ServiceStatus `json:"status,omitzero"`
}

type installationSpec struct {
	api.ServiceSpec `json:",inline"`
	TargetNamespace string `json:"targetNamespace"`
	// Values are YAML or JSON.
	Values string `json:"values,omitempty"`
}

func (o *installation) GetServiceSpec() api.ServiceSpec      { return o.Spec.ServiceSpec }
func (o *installation) GetServiceStatus() api.ServiceStatus  { return o.Status }
func (o *installation) SetServiceStatus(s api.ServiceStatus) { o.Status = s }
func (o *installation) DeepCopyObject() runtime.Object {
	spec := o.Spec
	spec.ServiceSpec = *o.Spec.ServiceSpec.DeepCopy()
	return &installation{o.TypeMeta, *o.ObjectMeta.DeepCopy(), spec, *o.Status.DeepCopy()}
}

type config struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              api.ConfigSpec   `json:"spec"`
	Status            api.ConfigStatus `json:"status,omitzero"`
}

func (o *config) GetConfigSpec() api.ConfigSpec      { return o.Spec }
func (o *config) GetConfigStatus() api.ConfigStatus  { return o.Status }
func (o *config) SetConfigStatus(s api.ConfigStatus) { o.Status = s }
func (o *config) DeepCopyObject() runtime.Object {
	return &config{o.TypeMeta, *o.ObjectMeta.DeepCopy(), *o.Spec.DeepCopy(), *o.Status.DeepCopy()}
}

type configList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []config `json:"items"`
}

func (l *configList) DeepCopyObject() runtime.Object {
	out := &configList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*config))
	}
	return out
}
