package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Service is the object with which a tenant orders a service. It belongs to the
// ControlPlane of the same namespace and name.
//
// +kubebuilder:object:generate=false
type Service interface {
	metav1.Object
	runtime.Object
	GetServiceSpec() ServiceSpec
	GetServiceStatus() ServiceStatus
	SetServiceStatus(ServiceStatus)
}

// ServiceSpec is the part of the spec that all services share.
type ServiceSpec struct {
	// Version is the version of the service to install, or a channel. status.availableVersions lists them.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// Managed set to false leaves the service running and stops changing it.
	// Deleting an unmanaged object leaves the service in the ControlPlane.
	// +kubebuilder:default=true
	// +optional
	Managed *bool `json:"managed,omitempty"`

	// MaintenanceWindow limits when the platform operator's changes may start. Your own changes start at once.
	// +optional
	MaintenanceWindow *MaintenanceWindow `json:"maintenanceWindow,omitempty"`
}

// ServiceStatus is the part of the status that all services share. It is only a report: the provider never acts on it.
type ServiceStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Progressing, Ready, Unmanaged or Terminating.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// AppliedVersion is the version that was last fully applied.
	// +optional
	AppliedVersion string `json:"appliedVersion,omitempty"`

	// AvailableVersions are the versions and channels that spec.version can name.
	// +listType=atomic
	// +optional
	AvailableVersions []AvailableVersion `json:"availableVersions,omitempty"`

	// Conditions are Ready and, while they apply, UpgradePending, UpgradeBlocked, UpgradePreview and DeletionBlocked.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Blockers are the resources in the ControlPlane that block the deletion of the service, or else its upgrade.
	// +listType=atomic
	// +optional
	Blockers []Blocker `json:"blockers,omitempty"`

	// Resources are the objects that make up the service.
	// +listType=atomic
	// +optional
	Resources []Resource `json:"resources,omitempty"`
}

// Blocker counts the user resources of one kind.
type Blocker struct {
	// Group is the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the kind of the resources.
	Kind string `json:"kind"`

	// Count is how many there are.
	Count int64 `json:"count"`

	// Examples names up to five of them, sorted.
	// +listType=atomic
	// +optional
	Examples []Example `json:"examples,omitempty"`
}

// Example names one user resource.
type Example struct {
	// Namespace is empty for a cluster-scoped resource.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the name of the resource.
	Name string `json:"name"`

	// Finalizers is set if the resource is terminating and waits for them.
	// +listType=atomic
	// +optional
	Finalizers []string `json:"finalizers,omitempty"`
}

// Resource is one object of the service.
type Resource struct {
	// APIGroup is empty for the core group.
	// +optional
	APIGroup string `json:"apiGroup,omitempty"`

	// Kind is the kind of the object.
	Kind string `json:"kind"`

	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the name of the object.
	Name string `json:"name"`

	// Location is the cluster that holds the object.
	Location Location `json:"location"`

	// Keep is true if the object stays when the service is removed.
	// +optional
	Keep bool `json:"keep,omitempty"`

	// Phase is Ready, Progressing, Failed, Conflict, Retained, Terminating or Unknown.
	Phase ResourcePhase `json:"phase"`

	// Message explains the phase.
	// +optional
	Message string `json:"message,omitempty"`
}
