package inventory

import "slices"

// Stage is how far the deletion of a service has come. It is stored.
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
	// StageLeft is StageDone where something stays that may need the stored objects.
	StageLeft Stage = "Left"
)

var stages = []Stage{
	StageServing, StageBeforeTeardown, StageOwnResources, StageFence, StageTeardown,
	StageWorkloads, StageRemainder, StageAfterTeardown, StageDone, StageLeft,
}

// After reports whether s comes later than other.
func (s Stage) After(other Stage) bool { return slices.Index(stages, s) > slices.Index(stages, other) }

// Final reports whether access is all that is left, and is never to be requested again.
func (s Stage) Final() bool { return s.After(StageAfterTeardown) }

// RemovedIn is the stage by whose end a wave is gone.
func (w Wave) RemovedIn() Stage {
	switch w {
	case WaveRegistration:
		return StageTeardown
	case WaveWorkload:
		return StageWorkloads
	default:
		return StageRemainder
	}
}

// Removal asks for the part of a service that goes in one stage.
type Removal struct {
	Stage Stage
	// Gate may be nil.
	Gate Gate
	// SpareClaims leaves every volume claim, kept or not.
	SpareClaims bool
}
