package rollout

import (
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// This file hands out turns. A turn is granted in memory, and the reconcile that uses it writes it into the record before
// it changes anything. A new leader therefore needs only the records.

// place is where a service stands in one rollout.
type place struct {
	// rollout is the ID of that rollout. In any other, the service is unseen.
	rollout  string
	standing standing
	// source is what the service's plan was made from. appliedConfig differs from source.Config during an upgrade.
	source        record.Revision
	appliedConfig string
	// retry is as in member, and unfinished says the same for the next rollout. isolated is as in record.Turn.
	retry, unfinished, isolated bool
	// violates is set if the service breaks a rule of isolation.
	violates bool
	// previewed is set if the service is blocked only in a preview.
	previewed       bool
	reason, message string
}

// recordedPlace returns what a record alone says about a service's place.
func recordedPlace(rec *record.Record) place {
	turn := rec.Rollout
	p := place{source: rec.Upgrade.Source().Revision, appliedConfig: rec.Upgrade.AppliedSource.Config, unfinished: goesFirst(turn), isolated: turn.Isolated}
	switch counted := turn.Counts != record.CountsIfPassed; {
	case turn.State == record.TurnPassed:
		p.standing = passed
	case turn.State == record.TurnUpgrading && counted:
		p.standing = upgrading
	case turn.State == record.TurnUpgrading:
		p.standing = upgradingBroken
	case turn.State == record.TurnFailed && counted:
		p.standing = failed
	case turn.State == record.TurnFailed:
		p.standing = failedBroken
	}
	p.rollout, p.reason = turn.Rollout, api.ReasonNotObserved
	return p
}

// grant is a turn that is not in the record yet.
type grant struct {
	rollout string
	// standing is upgrading or upgradingBroken.
	standing standing
	// taken is set while a reconcile has it. It cannot be revoked then.
	taken bool
}

// schedule is the latest decision, and what it was about.
type schedule struct {
	rollout string
	// unseen is how many services had not been reconciled when the decision was made.
	unseen int64
	decision
}

// Ticket returns the ticket for a reconcile of a service object.
func (c *Census) Ticket(r Rollout, service api.Service, memory *Memory, now func() time.Time) *Ticket {
	t := &Ticket{Rollout: r, census: c, service: service, memory: memory, now: now, untilWindow: untilWindow(service.GetServiceSpec().MaintenanceWindow, now())}
	key := client.ObjectKeyFromObject(service)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schedule.rollout == r.ID {
		t.latest = c.schedule.decision
	}
	if g, ok := c.grants[key]; ok && g.rollout == r.ID {
		t.granted, g.taken = g.standing, true
		c.grants[key] = g
	}
	return t
}

func (e entry) where() place {
	if e.place == (unique.Handle[place]{}) {
		return place{}
	}
	return e.place.Value()
}

// in returns where the service stands in a rollout.
func (e entry) in(r Rollout) place {
	p := e.where()
	if p.rollout != r.ID {
		p.standing, p.retry, p.reason, p.message = unseen, p.unfinished, api.ReasonNotObserved, ""
	} else if p.previewed && !r.Policy.Paused {
		p.standing, p.reason, p.message = unseen, api.ReasonNotObserved, ""
	}
	return p
}

// mostUsedConfig returns the earlier config that the most services of this build wait with. Those that have had their turn,
// or get none, may have been left behind by a much earlier rollout.
func (c *Census) mostUsedConfig(r Rollout) (config string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := map[string]int{}
	for _, e := range c.entries {
		p := e.in(r)
		waits := p.previewed || slices.Contains([]standing{unseen, waiting, waitingForWindow, waitingBroken}, p.standing)
		if source := p.source; waits && source.Build == r.Build && source.Config != r.Config {
			used[source.Config]++
			if used[source.Config] > used[config] {
				config = source.Config
			}
		}
	}
	return config
}

// takeBack stores the place that a reconcile has found.
func (c *Census) takeBack(t *Ticket, outcome status.Outcome) {
	c.setPlace(client.ObjectKeyFromObject(t.service), func(p *place) {
		unread := outcome.Record == nil && outcome.Stop.IsFailure()
		switch {
		case unread && p.unfinished: // The record that could not be read holds a slot.
			if p.rollout != t.ID || p.reason == api.ReasonNotObserved {
				p.rollout, p.standing, p.reason = t.ID, failed, t.place.reason
			}
		case unread:
			p.rollout, p.standing, p.reason = t.ID, skipped, t.place.reason
		case t.repeated && !holdsSlot(t.ownTurn(outcome.Record)):
		default:
			// A reconcile that has not applied the plan cannot tell whether the violation has ended.
			violates := t.violates || p.violates && !t.seen.ready
			*p = t.place
			p.violates = violates
		}
	})
}

// setPlace ends a reconcile, and with it any grant that the reconcile has taken. edit changes the service's place.
func (c *Census) setPlace(key types.NamespacedName, edit func(*place)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, known := c.entries[key]
	next := e.where()
	edit(&next)
	if g, granted := c.grants[key]; granted && (g.taken || next.standing != waiting && next.standing != waitingBroken) {
		delete(c.grants, key)
	} else if next == e.where() {
		return
	}
	if known {
		e.place = unique.Make(next)
		c.entries[key] = e
	}
	c.notify()
}

// assign makes a decision, grants its turns, and returns the services that need a reconcile because of it.
func (c *Census) assign(r Rollout) (wake []types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.grants, func(_ types.NamespacedName, g grant) bool { return !g.taken && (g.rollout != r.ID || r.Policy.Paused) })
	fleet, notObserved := make([]member, 0, len(c.entries)), int64(0)
	for key, e := range c.entries {
		p := e.in(r)
		if p.reason == api.ReasonNotObserved {
			notObserved++
		}
		if g, granted := c.grants[key]; granted && g.rollout == r.ID {
			p.standing = g.standing
		} else if granted {
			p.standing, p.retry = unseen, true // A reconcile may be starting the previous rollout's change.
		}
		fleet = append(fleet, member{key, p.standing, p.retry})
	}
	d, previous := decide(r.Policy, fleet), c.schedule
	c.schedule = schedule{r.ID, notObserved, d}
	if d.phase != previous.phase || r.ID != previous.rollout || notObserved != previous.unseen {
		signal(c.changed)
	}
	if d.phase == api.RolloutHalted {
		maps.DeleteFunc(c.grants, func(_ types.NamespacedName, g grant) bool { return !g.taken })
	}
	for _, key := range d.start {
		g := grant{rollout: r.ID, standing: upgrading}
		if c.entries[key].where().standing == waitingBroken {
			g.standing = upgradingBroken
		}
		c.grants[key] = g
	}
	wake = d.start
	if d.mostlyWorks != previous.mostlyWorks || r.ID != previous.rollout {
		for _, m := range fleet {
			if m.standing == failed && c.entries[m.key].where().isolated != d.mostlyWorks {
				wake = append(wake, m.key)
			}
		}
	}
	return wake
}

// handOutTurns decides again whenever a service or the config has changed, until ctx ends.
func (s *Survey) handOutTurns(ctx context.Context) {
	retirement := time.NewTimer(0)
	defer retirement.Stop()
	var previous Rollout
	for {
		began := time.Now()
		cfg, _ := s.Config(ctx) // With no config there is nothing to roll out.
		r := Of(s.Build, cfg, s.Clock.Now())
		if r.ID != previous.ID && r.Revision == previous.Revision {
			s.WakeAll() // A retirement has fallen due, which no watch reports.
		}
		previous = r
		s.StartTurns(s.Census.assign(r))
		retirement.Stop()
		if !r.NextRetirement.IsZero() {
			retirement.Reset(r.NextRetirement.Sub(s.Clock.Now()))
		}
		// A decision visits every service. This pause limits decisions to a twentieth of one core.
		if !await(ctx, time.After(20*time.Since(began))) {
			return
		}
		select {
		case <-s.Census.moved:
		case <-retirement.C:
		case <-ctx.Done():
			return
		}
	}
}
