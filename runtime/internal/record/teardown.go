package record

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/objects"
)

// Teardown is the progress of a deletion.
type Teardown struct {
	Stage Stage      `json:"stage,omitempty"`
	Fence FenceState `json:"fence,omitempty"`
	// Forced is set if the policy force has skipped the check for user resources.
	Forced bool `json:"forced,omitempty"`
	// ClusterDeleted is set once the platform was seen to delete the ControlPlane's cluster.
	ClusterDeleted bool `json:"clusterDeleted,omitempty"`
	// Block is why the deletion is blocked, and since when.
	Block Block `json:"block,omitzero"`
	// Attempt is empty at first, and gets a new value each time that the deletion starts over.
	Attempt types.UID `json:"attempt,omitempty"`
	// Interrupted is when a failure took the deletion back to its first stage without starting a new Attempt.
	Interrupted metav1.Time `json:"interrupted,omitzero"`
	// DeleteHooks is the progress of the Helm hooks of this attempt.
	DeleteHooks objects.HookProgress `json:"deleteHooks,omitzero"`
	Lineage     Lineage              `json:"lineage,omitzero"`
	Aggregated  Aggregated           `json:"aggregated,omitzero"`
}

// FenceState says whether the admission policy that refuses new user resources may exist.
type FenceState string

const (
	// FenceDown means that it does not exist.
	FenceDown FenceState = ""
	// FenceUp means that it may exist.
	FenceUp FenceState = "Up"
	// FenceUnproved means that it had to be created again, and is not yet known to be enforced.
	FenceUnproved FenceState = "Unproved"
	// FenceIneffective means that it may exist but does not work, and the teardown continues without it.
	FenceIneffective FenceState = "Ineffective"
	// FenceSkipped means that it does not exist, and the teardown continues without it.
	FenceSkipped FenceState = "Skipped"
)

// MayExist reports whether there may be a policy to remove.
func (f FenceState) MayExist() bool { return f != FenceDown && f != FenceSkipped }

func (f FenceState) Unavailable() bool { return f == FenceIneffective || f == FenceSkipped }

// Block has the reason of the condition DeletionBlocked, and the time when that reason began.
type Block struct {
	Reason string      `json:"reason"`
	Since  metav1.Time `json:"since"`
}

// Lineage proves that objects belong to the service after their owners were deleted, and before the garbage collector deletes them.
type Lineage struct {
	// Owners are our objects, and objects that only ours own, by namespace.
	Owners map[string][]types.UID `json:"owners,omitempty"`
	// Kinds are the kinds of the objects that they own.
	Kinds []metav1.GroupKind `json:"kinds,omitempty"`
}

// Aggregated lists the aggregated ClusterRoles that the teardown deletes, and when it last deleted one.
type Aggregated struct {
	Roles []string         `json:"roles,omitempty"`
	Since metav1.MicroTime `json:"since,omitzero"`
}

// Stage is how far the deletion of a service has come.
type Stage string

// The stages, in order.
const (
	StageServing        Stage = ""
	StageBeforeTeardown Stage = "BeforeTeardown"
	StageOwnResources   Stage = "OwnResources"
	StageFence          Stage = "Fence"
	StageTeardown       Stage = "Teardown"
	StageWorkloads      Stage = "Workloads"
	StageRemainder      Stage = "Remainder"
	StageAfterTeardown  Stage = "AfterTeardown"
	// StageDone means that the service is uninstalled. Only access is left to release.
	StageDone Stage = "Done"
	// StageLeft is like StageDone, but something stays that may need the stored objects.
	StageLeft Stage = "Left"
)

var stages = []Stage{
	StageServing, StageBeforeTeardown, StageOwnResources, StageFence, StageTeardown,
	StageWorkloads, StageRemainder, StageAfterTeardown, StageDone, StageLeft,
}

func (s Stage) After(other Stage) bool { return slices.Index(stages, s) > slices.Index(stages, other) }

// Final reports whether only the release of access is left. Access must not be requested again then.
func (s Stage) Final() bool { return s.After(StageAfterTeardown) }

// StageThatRemoves returns the stage by whose end the objects of a wave are deleted.
func StageThatRemoves(wave objects.Wave) Stage {
	switch wave {
	case objects.WaveRegistration:
		return StageTeardown
	case objects.WaveWorkload:
		return StageWorkloads
	default:
		return StageRemainder
	}
}
