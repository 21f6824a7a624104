package rollout

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
)

// firstSlots is how many services a rollout begins with. A release that is broken for all reaches no more than that.
const firstSlots = 2

// standing is where one service stands in the current rollout.
type standing uint8

const (
	// unseen services have not been reconciled since the rollout began.
	unseen standing = iota
	// skipped services are unmanaged, ignored, out of reach or not installed.
	skipped
	// updated services have the change, or are not affected by it. They had no turn, or it says nothing about the change.
	updated
	waitingForWindow
	// blocked services wait for their tenant.
	blocked
	// waiting services are Ready, and need a turn.
	waiting
	upgrading
	passed
	failed
	// These three are for services that were not Ready before the change.
	waitingBroken
	upgradingBroken
	failedBroken
	standings
)

// member is what a decision needs to know about one service.
type member struct {
	key      types.NamespacedName
	standing standing
	// retry is set if an earlier rollout has failed for the service, or had not finished with it.
	retry bool
}

type decision struct {
	phase api.RolloutPhase
	// start are the services whose turn begins now.
	start []types.NamespacedName
	// free is how many slots remain for services that ask later.
	free int
	// mostlyWorks is set if more services have passed than failed, and the failures have not halted the rollout.
	mostlyWorks bool
}

// counts says how many services of a group have each standing.
type counts [standings]int

// decide returns the phase of a rollout, and the services that start next.
//
// Services go in this order: those that an earlier rollout has failed, the canaries, and the rest. Services that were already
// broken go beside the rest, in slots of their own, once the change has worked somewhere or nobody else is left to try it.
func decide(p Policy, fleet []member) decision {
	var all, retries, canaries counts
	for _, m := range fleet {
		if (m.standing == failed || m.standing == failedBroken) && matches(p.Tolerate, m.key) {
			continue
		}
		all[m.standing]++
		if m.retry {
			retries[m.standing]++
		}
		if matches(p.First, m.key) {
			canaries[m.standing]++
		}
	}
	slots := min(firstSlots+all[passed], limit(p.MaxConcurrent, len(fleet)))
	canariesFinished := canaries[unseen]+canaries[waiting]+canaries[upgrading] == 0
	halted := all[failed] >= min(slots, limit(p.MaxFailures, len(fleet))) || canariesFinished && canaries[failed] > 0 && canaries[passed] == 0
	healthyLeft := all[unseen] + all[waiting] + all[upgrading]
	slotsForBroken := slots
	if all[passed] == 0 {
		// A new build's own code may be why they all seem broken. Until the change has worked once, their failures count too.
		slotsForBroken -= all[failedBroken]
		halted = halted || slotsForBroken <= 0 && all[waitingBroken] > 0 && healthyLeft+all[waitingForWindow] == 0
	}

	d := decision{phase: api.RolloutProgressing, mostlyWorks: !halted && all[passed] > all[failed]}
	switch {
	case p.Paused:
		d.phase = api.RolloutPaused
	case halted:
		d.phase = api.RolloutHalted
	case healthyLeft+all[waitingBroken]+all[waitingForWindow] == 0:
		d.phase = api.RolloutComplete
	}
	if p.Paused || halted {
		return d
	}

	free := max(slots-all[upgrading]-all[failed], 0)
	switch {
	case retries[unseen]+retries[waiting] > 0:
		d.start = pick(fleet, free, func(m member) bool { return m.standing == waiting && m.retry })
	case !canariesFinished:
		d.start = pick(fleet, free, func(m member) bool { return m.standing == waiting && matches(p.First, m.key) })
	default:
		d.start = pick(fleet, free, func(m member) bool { return m.standing == waiting })
		d.free = free - len(d.start)
		if all[passed] > 0 || healthyLeft == 0 {
			d.start = append(d.start, pick(fleet, slotsForBroken-all[upgradingBroken], func(m member) bool { return m.standing == waitingBroken })...)
		}
	}
	return d
}

// pick returns up to n candidates, by name. It prefers namespaces that hold no slot yet, so that one team's services are
// not all that a change is tried on.
func pick(fleet []member, n int, isCandidate func(member) bool) (picked []types.NamespacedName) {
	if n <= 0 {
		return nil
	}
	var candidates, later []types.NamespacedName
	holdsSlot := map[string]bool{}
	for _, m := range fleet {
		if isCandidate(m) {
			candidates = append(candidates, m.key)
		} else if m.standing == upgrading || m.standing == failed {
			holdsSlot[m.key.Namespace] = true
		}
	}
	slices.SortFunc(candidates, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, key := range candidates {
		if len(picked) == n {
			break
		}
		if holdsSlot[key.Namespace] {
			later = append(later, key)
		} else {
			picked, holdsSlot[key.Namespace] = append(picked, key), true
		}
	}
	return append(picked, later[:min(len(later), n-len(picked))]...)
}
