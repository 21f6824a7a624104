package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spr/spr/runtime/api"
)

// These reasons appear only in status.rollout.
const (
	reasonUpgrading     = "Upgrading"
	reasonAlreadyBroken = "AlreadyBroken"
	reasonNotReady      = "NotReady"
	// reasonSoaking is for a failed service that has become Ready after all, and has yet to stay so for the soak time.
	reasonSoaking = "Recovering"
)

// states are in the order of status.rollout.reasons.
var states = []api.RolloutState{api.RolloutStateFailed, api.RolloutStateBlocked, api.RolloutStatePending, api.RolloutStateSkipped, api.RolloutStateUpdated}

func (p place) state(r Rollout) api.RolloutState {
	switch triedWhileBroken := p.standing == upgradingBroken || p.standing == failedBroken; {
	case p.standing == failed:
		return api.RolloutStateFailed
	case p.standing == blocked:
		return api.RolloutStateBlocked
	case p.standing == skipped, triedWhileBroken && p.source != r.Revision:
		return api.RolloutStateSkipped
	case p.standing == updated, p.standing == passed, triedWhileBroken:
		return api.RolloutStateUpdated
	default:
		return api.RolloutStatePending
	}
}

// Progress is the status of a rollout, as far as this process knows it.
type Progress struct {
	api.RolloutStatus
	// Unseen is how many services have not been reconciled in this rollout by this process.
	Unseen int64
	// Skipped services are in none of the status's counts. InWindow are the pending services that do not wait for their
	// maintenance window.
	Skipped, InWindow int64
	// Violating counts the services that break a rule of isolation, and Violators names some.
	Violating int64
	Violators []string
}

// progress has an empty Revision until a decision has been made about that rollout. It also returns the configs that
// services are planned with.
func (c *Census) progress(r Rollout) (p Progress, configs map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	configs = map[string]bool{r.Config: true}
	if r.ID == "" || c.schedule.rollout != r.ID {
		return p, nil
	}
	p.Revision, p.Phase = r.ID, c.schedule.phase
	counts := map[api.RolloutState]int64{}
	for key, e := range c.entries {
		where := e.in(r)
		state := where.state(r)
		counts[state]++
		configs[where.source.Config], configs[where.appliedConfig] = true, true
		if where.reason == api.ReasonNotObserved {
			p.Unseen++
		}
		if where.violates {
			p.Violating, p.Violators = p.Violating+1, withExample(p.Violators, key.String())
		}
		if state == api.RolloutStatePending && where.standing != waitingForWindow {
			p.InWindow++
		}
		// That a service is not Ready concerns the rollout only if the change is known to fail.
		if where.reason != "" && (where.reason != reasonNotReady || p.Phase == api.RolloutHalted) {
			p.note(state, where, key.String())
		}
	}
	p.Unseen = max(p.Unseen, c.schedule.unseen) // The phase is that of the last decision, which may have seen fewer.
	p.Updated, p.Pending = counts[api.RolloutStateUpdated], counts[api.RolloutStatePending]
	p.Blocked, p.Failed, p.Skipped = counts[api.RolloutStateBlocked], counts[api.RolloutStateFailed], counts[api.RolloutStateSkipped]
	p.Progress = fmt.Sprintf("%d/%d", p.Updated, len(c.entries))
	slices.SortFunc(p.Reasons, func(a, b api.RolloutReason) int {
		return cmp.Or(cmp.Compare(slices.Index(states, a.State), slices.Index(states, b.State)), cmp.Compare(a.Reason, b.Reason))
	})
	return p, configs
}

func (p *Progress) note(state api.RolloutState, where place, name string) {
	i := slices.IndexFunc(p.Reasons, func(r api.RolloutReason) bool { return r.State == state && r.Reason == where.reason })
	if i < 0 {
		i, p.Reasons = len(p.Reasons), append(p.Reasons, api.RolloutReason{State: state, Reason: where.reason})
	}
	r := &p.Reasons[i]
	r.Count, r.Services = r.Count+1, withExample(r.Services, name)
	if r.Services[0] == name {
		r.Message = where.message
	}
}

// Show returns what to put in status in place of previous, which may be nil. latest is the rollout of the config as it is now.
func (p Progress) Show(previous *api.RolloutStatus, latest Rollout) *api.RolloutStatus {
	var next api.RolloutStatus
	switch known := previous != nil && previous.Revision == latest.ID; {
	case p.Revision == latest.ID && (!known || p.Unseen == 0 || p.Phase == api.RolloutHalted && previous.Phase != api.RolloutHalted):
		next = p.RolloutStatus
	case known:
		next = *previous // After a restart, it holds until every service has been reconciled.
	default:
		// The services are not counted for this rollout yet. The phase of the previous rollout must not stand for it.
		next = api.RolloutStatus{Revision: latest.ID, Phase: api.RolloutProgressing, Progress: "0/?"}
	}
	if latest.Policy.Paused {
		next.Phase = api.RolloutPaused
	} else if next.Phase == api.RolloutPaused {
		next.Phase = api.RolloutProgressing
	}
	return &next
}
