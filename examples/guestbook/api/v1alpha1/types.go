// Package v1alpha1 is the provider's API. Run `make generate` after changing it.
//
// +kubebuilder:object:generate=true
// +groupName=guestbook.services.open-control-plane.io
package v1alpha1

import (
	"github.com/spr/spr/runtime/api"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "guestbook.services.open-control-plane.io", Version: "v1alpha1"}

// AddToScheme registers the types of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Guestbook{}, &GuestbookList{}, &ProviderConfig{}, &ProviderConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// GuestbookSpec is what a tenant can choose.
type GuestbookSpec struct {
	api.ServiceSpec `json:",inline"`
}

// Guestbook orders the service for the ControlPlane of the same namespace and name.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=guestbooks
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="openmcp.cloud/cluster=onboarding"
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GuestbookSpec     `json:"spec"`
	Status            api.ServiceStatus `json:"status,omitempty"`
}

func (o *Guestbook) GetServiceSpec() api.ServiceSpec      { return o.Spec.ServiceSpec }
func (o *Guestbook) GetServiceStatus() api.ServiceStatus  { return o.Status }
func (o *Guestbook) SetServiceStatus(s api.ServiceStatus) { o.Status = s }

// +kubebuilder:object:root=true
type GuestbookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Guestbook `json:"items"`
}

// ProviderConfigSpec is what the platform operator can choose.
type ProviderConfigSpec struct {
	api.ConfigSpec `json:",inline"`
	api.ChartSpec  `json:",inline"`
}

// ProviderConfig configures the provider whose name it has.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="openmcp.cloud/cluster=platform"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=InUse,type=string,JSONPath=`.status.conditions[?(@.type=="InUse")].status`
// +kubebuilder:printcolumn:name=Services,type=integer,JSONPath=`.status.services`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.readyServices`
// +kubebuilder:printcolumn:name=Rollout,type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name=Updated,type=string,JSONPath=`.status.rollout.progress`
// +kubebuilder:printcolumn:name=Withdrawn,type=string,JSONPath=`.status.conditions[?(@.type=="VersionWithdrawn")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ProviderConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ProviderConfigSpec `json:"spec,omitempty"`
	Status            api.ConfigStatus   `json:"status,omitempty"`
}

func (o *ProviderConfig) GetConfigSpec() api.ConfigSpec      { return o.Spec.ConfigSpec }
func (o *ProviderConfig) GetChartSpec() api.ChartSpec        { return o.Spec.ChartSpec }
func (o *ProviderConfig) GetConfigStatus() api.ConfigStatus  { return o.Status }
func (o *ProviderConfig) SetConfigStatus(s api.ConfigStatus) { o.Status = s }

// +kubebuilder:object:root=true
type ProviderConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProviderConfig `json:"items"`
}
