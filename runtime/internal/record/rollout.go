package record

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Turn is the part that a service has had in the latest rollout that changed it. The turns of all services are the
// progress of that rollout.
type Turn struct {
	// Rollout is the ID of the rollout.
	Rollout string    `json:"id"`
	State   TurnState `json:"state"`
	Counts  Counts    `json:"counts,omitempty"`
	// Started is when the turn began. ReadySince is set while the service is Ready on the new plan.
	Started    metav1.MicroTime `json:"started,omitzero"`
	ReadySince metav1.MicroTime `json:"readySince,omitzero"`
	// Generation is the generation of the service object whose spec was in effect at the start.
	Generation int64 `json:"generation,omitempty"`
	// Isolated is set for a failure in a rollout that has worked for most services. It does not count against the next rollout.
	Isolated bool `json:"isolated,omitempty"`
}

// TurnState says how a turn stands.
type TurnState string

const (
	// TurnUpgrading means that the service holds a slot until it has been Ready for the soak time.
	TurnUpgrading TurnState = "Upgrading"
	// TurnPassed means that it has freed its slot, and added one.
	TurnPassed TurnState = "Passed"
	// TurnFailed means that the change was refused or has missed the deadline. The service keeps its slot, and may still pass.
	TurnFailed TurnState = "Failed"
	// TurnBlocked means that the tenant's resources block the change. The service has given its slot back.
	TurnBlocked TurnState = "Blocked"
)

// Counts says which outcomes of a turn tell something about the operator's change.
type Counts string

const (
	// CountsFully is for a service that was Ready before its turn.
	CountsFully Counts = ""
	// CountsIfPassed is for a service that was already broken.
	CountsIfPassed Counts = "IfPassed"
	// CountsIfFailed is for a turn that began in an earlier rollout, or during which the tenant has changed the spec.
	CountsIfFailed Counts = "IfFailed"
)
