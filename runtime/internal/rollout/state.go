package rollout

import (
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status"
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

// reasons are all the reasons that the runtime gives to the condition Ready.
var reasons = append(status.Reasons(0), api.ReasonReconcileSuccess, api.ReasonUnmanaged)

func stateOf(phase api.Phase, reason string) state {
	if !slices.Contains(reasons, reason) {
		reason = reasonOther
	}
	return state{phase, reason}
}
