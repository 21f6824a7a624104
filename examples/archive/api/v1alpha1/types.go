// Package v1alpha1 is the provider's API. Run `make generate` after changing it.
//
// +kubebuilder:object:generate=true
// +groupName=archive.services.open-control-plane.io
package v1alpha1

import (
	"github.com/spr/spr/runtime/api"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "archive.services.open-control-plane.io", Version: "v1alpha1"}

// AddToScheme registers the types of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Archive{}, &ArchiveList{}, &ProviderConfig{}, &ProviderConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// ArchiveSpec is what a tenant can choose.
type ArchiveSpec struct {
	api.ServiceSpec `json:",inline"`

	// Bucket is where the backups go.
	// +kubebuilder:validation:MinLength=1
	Bucket string `json:"bucket"`

	// CredentialsSecret names a Secret beside this object, with the key "token".
	CredentialsSecret string `json:"credentialsSecret"`

	// Replicas is the number of servers, up to the platform operator's limit.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
}

// ArchiveStatus is what a tenant is told.
type ArchiveStatus struct {
	api.ServiceStatus `json:",inline"`

	// URL is where the backups can be browsed.
	// +optional
	URL string `json:"url,omitempty"`
}

// Archive orders the service for the ControlPlane of the same namespace and name.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=archives
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="openmcp.cloud/cluster=onboarding"
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Archive struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ArchiveSpec   `json:"spec"`
	Status            ArchiveStatus `json:"status,omitempty"`
}

func (o *Archive) GetServiceSpec() api.ServiceSpec      { return o.Spec.ServiceSpec }
func (o *Archive) GetServiceStatus() api.ServiceStatus  { return o.Status.ServiceStatus }
func (o *Archive) SetServiceStatus(s api.ServiceStatus) { o.Status.ServiceStatus = s }

// +kubebuilder:object:root=true
type ArchiveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Archive `json:"items"`
}

// ProviderConfigSpec is what the platform operator can choose.
type ProviderConfigSpec struct {
	api.ConfigSpec `json:",inline"`

	// MaxReplicas is the most servers that one tenant may have.
	MaxReplicas int32 `json:"maxReplicas"`

	// PauseUpgrades keeps every tenant at the version that they run.
	// +optional
	PauseUpgrades bool `json:"pauseUpgrades,omitempty"`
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
func (o *ProviderConfig) GetConfigStatus() api.ConfigStatus  { return o.Status }
func (o *ProviderConfig) SetConfigStatus(s api.ConfigStatus) { o.Status = s }

// +kubebuilder:object:root=true
type ProviderConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProviderConfig `json:"items"`
}
