package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Config is a provider's ProviderConfig: cluster-scoped, on the platform
// cluster, and named after the ServiceProvider.
//
// +kubebuilder:object:generate=false
type Config interface {
	metav1.Object
	runtime.Object
	GetConfigSpec() ConfigSpec
	GetConfigStatus() ConfigStatus
	SetConfigStatus(ConfigStatus)
}

// ConfigSpec is the part of the spec that all ProviderConfigs share.
type ConfigSpec struct {
	// PollInterval is how often each service is compared with its plan.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30s or 5m"
	// +optional
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`

	// ImagePullSecrets names Secrets in the provider's namespace. They are copied to the namespaces of the service's pods,
	// which use them to pull images.
	// +listType=atomic
	// +optional
	ImagePullSecrets []SecretReference `json:"imagePullSecrets,omitempty"`

	// CABundleRef names a ConfigMap in the provider's namespace that holds CA
	// certificates. The service's pods, and chart pulls, trust them.
	// +optional
	CABundleRef *ConfigMapKeyReference `json:"caBundleRef,omitempty"`

	// ImageMirrors rewrite the images in the service's pod templates. If several match an image, the longest From wins.
	// +listType=map
	// +listMapKey=from
	// +kubebuilder:validation:MaxItems=100
	// +optional
	ImageMirrors []ImageMirror `json:"imageMirrors,omitempty"`

	// Rollout sets the pace at which a new build or config reaches the services.
	// +optional
	Rollout *RolloutSpec `json:"rollout,omitempty"`

	// Workload says how tenants are kept apart on a workload cluster, if the provider uses one.
	// +optional
	Workload *WorkloadSpec `json:"workload,omitempty"`

	// OfferedVersions, if set, limits which of the provider's versions tenants can order. A service keeps a version that it runs.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +optional
	OfferedVersions []string `json:"offeredVersions,omitempty"`

	// Channels are names that tenants can order in place of a version.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=20
	// +optional
	Channels []Channel `json:"channels,omitempty"`

	// Retirements deprecate versions, and say when and where their services move.
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Retirements []Retirement `json:"retirements,omitempty"`
}

// WorkloadSpec says how tenants are kept apart on a workload cluster.
type WorkloadSpec struct {
	// PodSecurity is the Pod Security level of each tenant's namespace. The default is baseline.
	// +kubebuilder:validation:Enum=privileged;baseline;restricted
	// +optional
	PodSecurity string `json:"podSecurity,omitempty"`

	// AllowedNamespaces, if set, are the only other namespaces whose pods can reach a tenant's pods. It must include the
	// gateway's. By default, every namespace can that is not a tenant's.
	// +listType=set
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`
	// +optional
	AllowedNamespaces []string `json:"allowedNamespaces,omitempty"`
}

// ImageMirror replaces the start of an image's name.
type ImageMirror struct {
	// From is a registry, with or without a path in it, such as docker.io or docker.io/library/nginx.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9._-]+)*/?$`
	From string `json:"from"`

	// To replaces From, and has the same form.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9._-]+)*/?$`
	To string `json:"to"`
}

// SecretReference names a Secret in the provider's namespace.
type SecretReference struct {
	// Name is the name of the Secret.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ConfigMapKeyReference names one key of a ConfigMap in the provider's namespace.
type ConfigMapKeyReference struct {
	// Name is the name of the ConfigMap.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// Key is the key within it.
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// ConfigStatus is the part of the status that all ProviderConfigs share.
type ConfigStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Progressing, Ready or Terminating.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// Services is how many service objects there are.
	// +optional
	Services *int64 `json:"services,omitempty"`

	// ReadyServices is how many of them have the phase Ready.
	// +optional
	ReadyServices *int64 `json:"readyServices,omitempty"`

	// Versions lists the versions that are offered, and the versions that services run.
	// +listType=atomic
	// +optional
	Versions []VersionStatus `json:"versions,omitempty"`

	// Rollout says how far the operator's latest change has come.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// Conditions are Ready, InUse, VersionWithdrawn, IsolationViolated while it applies and, once the object is deleted, DeletionBlocked.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// VersionStatus says how many services run one version.
type VersionStatus struct {
	// Version is a version of the service, or "(other)" for all versions that have no entry of their own.
	Version string `json:"version"`

	// Services is how many services last fully applied this version.
	Services int64 `json:"services"`

	// Offered is whether a tenant can order this version. It is absent if the provider does not say.
	// +optional
	Offered *bool `json:"offered,omitempty"`

	// Problem says why the version cannot be pulled or rendered with this config. Such a version is not offered.
	// +optional
	Problem string `json:"problem,omitempty"`
}
