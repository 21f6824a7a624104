package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutSpec sets the pace at which the operator's changes reach the services. Editing it starts no new rollout.
type RolloutSpec struct {
	// Paused starts no more upgrades. Each waiting service is checked, and status.rollout shows which would be blocked.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// First names the canaries, which finish before any other service starts.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	First []ServicePattern `json:"first,omitempty"`

	// Tolerate names services whose failure holds no slot and does not count towards MaxFailures.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Tolerate []ServicePattern `json:"tolerate,omitempty"`

	// MaxConcurrent is the most services that upgrade at once, as a number or a percentage. The default is 100.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number of at least 1, or a percentage such as 10%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// MaxFailures is how many failed services halt the rollout, as a number or a percentage. The default is 5%, and at least 2.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number of at least 1, or a percentage such as 10%"
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// Soak is how long an upgraded service must stay Ready before it frees its slot. The default is 1m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration, such as 0s or 5m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Deadline is how long a service may take to become Ready before it has failed. The default is 10m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 10m"
	// +optional
	Deadline *metav1.Duration `json:"deadline,omitempty"`
}

// ServicePattern matches service objects as namespace/name. A * matches any part of either.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^[a-z0-9*-]+/[a-z0-9.*-]+$`
type ServicePattern string

// Channel is a name that tenants can put in spec.version. Its services follow its version, but never to an older one.
type Channel struct {
	// Name is what a tenant orders, such as stable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Name string `json:"name"`

	// Version is the version that the channel stands for.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`
}

// Retirement deprecates a version, and moves its services to another at a set time.
// +kubebuilder:validation:XValidation:rule="self.version != self.moveTo",message="moveTo must be another version"
type Retirement struct {
	// Version is the version that is retired.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// After is when its services begin to move, such as 2027-03-01T00:00:00Z.
	After metav1.Time `json:"after"`

	// MoveTo is the version that they get. Their spec is not edited.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	MoveTo string `json:"moveTo"`
}

// MaintenanceWindow is the time of day, in UTC, at which the operator's changes may start. It may span midnight.
// +kubebuilder:validation:XValidation:rule="(int(self.end.substring(0, 2)) * 60 + int(self.end.substring(3)) - int(self.begin.substring(0, 2)) * 60 - int(self.begin.substring(3)) + 1440) % 1440 >= 30",message="must last at least 30 minutes"
type MaintenanceWindow struct {
	// Begin is a time such as "22:00".
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Begin string `json:"begin"`

	// End is a time such as "02:30".
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	End string `json:"end"`
}

// AvailableVersion is a version or a channel that a tenant can order.
type AvailableVersion struct {
	// Name is what to put in spec.version.
	Name string `json:"name"`

	// Version is set for a channel, to the version that it stands for.
	// +optional
	Version string `json:"version,omitempty"`

	// RetiredAfter is set for a deprecated version, to when its services begin to move.
	// +optional
	RetiredAfter *metav1.Time `json:"retiredAfter,omitempty"`

	// MoveTo is the version that they then get.
	// +optional
	MoveTo string `json:"moveTo,omitempty"`
}

// RolloutPhase sums up a rollout.
type RolloutPhase string

// The values of status.rollout.phase.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutPaused      RolloutPhase = "Paused"
	RolloutHalted      RolloutPhase = "Halted"
	RolloutComplete    RolloutPhase = "Complete"
)

// RolloutStatus says how far the operator's latest change has come.
type RolloutStatus struct {
	// Revision identifies the rollout. It changes with the provider's build, with the config, and when a retirement falls due.
	Revision string `json:"revision"`

	// Phase is Progressing, Paused, Halted or Complete.
	Phase RolloutPhase `json:"phase"`

	// Progress is the updated services and all services, such as 12/1000.
	Progress string `json:"progress"`

	// Updated is how many services have the change, or are not affected by it.
	Updated int64 `json:"updated"`

	// Pending is how many wait for their turn, or are upgrading.
	Pending int64 `json:"pending"`

	// Blocked is how many are blocked by their own resources. While the rollout is paused, it includes those that the preview
	// found would be blocked or refused.
	Blocked int64 `json:"blocked"`

	// Failed is how many were refused, or did not become Ready in time.
	Failed int64 `json:"failed"`

	// Reasons say why services are not updated, with a few names for each reason.
	// +listType=atomic
	// +optional
	Reasons []RolloutReason `json:"reasons,omitempty"`
}

// RolloutReason counts the services that are in one state for one reason.
type RolloutReason struct {
	// State is Failed, Blocked, Pending, Skipped, or Updated for services that have the change and are not Ready.
	State RolloutState `json:"state"`

	// Reason is one word for the cause.
	Reason string `json:"reason"`

	// Count is how many services there are.
	Count int64 `json:"count"`

	// Services names up to five of them, sorted.
	// +listType=atomic
	Services []string `json:"services"`

	// Message explains the failure or the block of the first of them.
	// +optional
	Message string `json:"message,omitempty"`
}

// RolloutState is the count of a RolloutStatus that a service is in.
type RolloutState string

// The values of status.rollout.reasons[].state.
const (
	RolloutStateUpdated RolloutState = "Updated"
	RolloutStatePending RolloutState = "Pending"
	RolloutStateBlocked RolloutState = "Blocked"
	RolloutStateFailed  RolloutState = "Failed"
	// RolloutStateSkipped is in no count. Such a service is unmanaged, ignored, out of reach or not installed.
	RolloutStateSkipped RolloutState = "Skipped"
)
