package fleet

import (
	"slices"

	"github.com/spr/spr/runtime/api"
)

// The values of labels that status never shows.
const (
	phaseUnknown  = api.Phase("Unknown")
	reasonIgnored = "Ignored"
	// reasonOther stands for any that a migrated provider's code has made up.
	reasonOther = "Other"
)

// state is the phase of a service, and the reason of its condition Ready.
type state struct {
	phase  api.Phase
	reason string
}

// unobserved is that of a service whose first pass is still to come, or whose last could not read it.
var unobserved = state{phaseUnknown, api.ReasonNotObserved}

// changeBlockers are the reasons with which a living service waits for a change.
var changeBlockers = []string{api.ReasonUserResourcesPresent, api.ReasonFieldsWouldBeLost, api.ReasonChangeRefused, api.ReasonCheckFailed}

// reasons are all that the runtime gives to Ready.
var reasons = slices.Concat(changeBlockers, []string{
	api.ReasonInvalidDeletionPolicy, api.ReasonHookPending, api.ReasonFenceUnavailable,
	api.ReasonReconcileSuccess, api.ReasonReconcileError, api.ReasonUnmanaged,
	api.ReasonWaitingForConfig, api.ReasonWaitingForControlPlane, api.ReasonWaitingForAccess, api.ReasonWaitingForResources, api.ReasonWaitingForService,
	api.ReasonUnknownVersion, api.ReasonInvalidSpec, api.ReasonReferenceMissing, api.ReasonPlanPending, api.ReasonPlanFailed, api.ReasonStatusFailed,
	api.ReasonResourcesFailed, api.ReasonResourceConflict, api.ReasonNamespaceTerminating, api.ReasonMigratingResources, api.ReasonTakingOver,
	api.ReasonRaisingFence, api.ReasonRemovingResources, api.ReasonReleasingAccess,
})

func stateOf(phase api.Phase, reason string) state {
	if !slices.Contains(reasons, reason) {
		reason = reasonOther
	}
	return state{phase, reason}
}
