package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/record"
)

// Change says what a reconcile found out about the operator's latest change for one service.
type Change int

const (
	// Unknown means that the reconcile stopped before it had a plan.
	Unknown Change = iota
	// Taken means that the service has the change, has begun to take it, or is not affected by it.
	Taken
	// Waiting means that the change waits for the service's turn.
	Waiting
	// Blocked means that the change would harm the tenant's resources, or cannot be checked.
	Blocked
	// Refused means that the change has no plan, or that the API server would not accept it.
	Refused
)

// observation is what one reconcile has seen of a service.
type observation struct {
	change Change
	// ready is set if the service is Ready on the plan that it runs, whatever holds the next one.
	ready bool
	// generation is the generation of the service object whose spec is in effect.
	generation int64
	// mostlyWorks is from the latest decision.
	mostlyWorks bool
}

// holdsSlot reports whether a turn has begun, and has not ended.
func holdsSlot(turn record.Turn) bool {
	return turn.State == record.TurnUpgrading || turn.State == record.TurnFailed
}

// goesFirst reports whether the next rollout has to start with this service, because it may be what is wrong with both.
func goesFirst(turn record.Turn) bool {
	return holdsSlot(turn) && turn.Counts != record.CountsIfPassed && !turn.Isolated
}

// advance returns a service's turn after a reconcile. The zero value is no turn.
func advance(turn record.Turn, r Rollout, seen observation, now time.Time) record.Turn {
	if turn.Rollout != r.ID {
		if !goesFirst(turn) || seen.change != Taken {
			return turn
		}
		// The new rollout changes nothing for this service. If it forgot the turn, more services would get the same fault.
		if turn.State == record.TurnFailed && seen.ready {
			return record.Turn{}
		}
		turn.Rollout, turn.Counts = r.ID, record.CountsIfFailed
	}
	if turn.State == record.TurnBlocked && seen.change == Taken {
		return record.Turn{}
	} else if !holdsSlot(turn) {
		return turn
	}

	if seen.generation != turn.Generation {
		// The tenant has changed the spec. What follows can neither prove the change, nor fail a change that has worked.
		if !turn.ReadySince.IsZero() || turn.Counts == record.CountsIfPassed {
			return record.Turn{}
		}
		turn.Generation, turn.Counts = seen.generation, record.CountsIfFailed
	}
	if seen.change == Unknown && !turn.ReadySince.IsZero() {
		turn.Started = metav1.NewMicroTime(now) // A soak may outlast the deadline, and one failed read must not fail it.
	}
	if !seen.ready || seen.change != Taken {
		turn.ReadySince = metav1.MicroTime{}
	} else if turn.ReadySince.IsZero() {
		turn.ReadySince = metav1.NewMicroTime(now)
	}

	switch ready := !turn.ReadySince.IsZero(); {
	case seen.change == Blocked:
		return record.Turn{Rollout: r.ID, State: record.TurnBlocked}
	case ready && now.Sub(turn.ReadySince.Time) >= r.Policy.Soak && turn.Counts == record.CountsIfFailed:
		return record.Turn{}
	case ready && now.Sub(turn.ReadySince.Time) >= r.Policy.Soak:
		return record.Turn{Rollout: r.ID, State: record.TurnPassed}
	case seen.change == Refused, !ready && now.Sub(turn.Started.Time) >= r.Policy.Deadline:
		turn.State = record.TurnFailed
	}
	turn.Isolated = turn.State == record.TurnFailed && seen.mostlyWorks
	return turn
}

// soakCheck is how often a service is looked at during its soak time. A pod that keeps crashing is Ready only at times.
const soakCheck = 15 * time.Second

// nextLook returns when a turn may change although nothing else does. It is zero if it cannot.
func nextLook(turn record.Turn, p Policy, now time.Time) time.Time {
	switch {
	case !turn.ReadySince.IsZero():
		return now.Add(min(turn.ReadySince.Add(p.Soak).Sub(now), soakCheck))
	case turn.State == record.TurnUpgrading:
		return turn.Started.Add(p.Deadline)
	default:
		return time.Time{}
	}
}
