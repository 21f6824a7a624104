package upgrade

import (
	"context"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// check turns the findings of the package impact into an Outcome, and into the condition UpgradeBlocked.
type check struct {
	impact impact.Check
	// from is the applied version, and to is the target version.
	from, to  string
	hideNames bool
	notes     *status.Notes
}

func (u Upgrader) checkOf(rec *record.Record, on platform.Clusters, target plan.Plan) check {
	return check{
		impact: impact.Check{On: on, Owner: u.Owner, Record: rec, Plan: target.Objects, Exempt: u.Exempt, Allowed: u.lossAllowed()},
		from:   rec.Upgrade.Applied.Version, to: target.Version, hideNames: u.HideNames, notes: u.Notes,
	}
}

// judge decides whether the upgrade may go ahead, given the result of impact.Check.Run.
func (c check) judge(found impact.Findings, err error) Outcome {
	state := c.impact.Record.Inventory.State
	switch stop := status.Explain(err, status.CheckFailed); {
	case stop != nil && (stop.IsConflict() || state != objects.Installed):
		return outcomeOf(err)
	case stop != nil:
		return c.block(status.Failing(status.CheckFailed, "%s cannot be checked: %s", c.subject(), stop.Message), nil, nil)
	case state == objects.Lost:
		found.Foreign = nil
	case state == objects.NotInstalled && len(found.Foreign) > 0:
		// Installing next to someone else's CRD would start a second controller for their resources.
		c.notes.Saw(found.Foreign...)
		return Outcome{Stopped, notReady(found.Foreign)}
	}
	return c.blockOn(found)
}

// beforePruning checks again for user resources of the kinds that the upgrade drops.
func (c check) beforePruning(ctx context.Context) Outcome {
	inUse := c.impact.InUse(ctx)
	if len(inUse.Blockers) == 0 && len(inUse.Failures) > 0 {
		return Outcome{Stopped, status.Failing(status.CheckFailed, "Nothing is pruned while the dropped kinds cannot be checked. %s. To go on regardless, set the annotation %s=true",
			inUse.Message(), c.impact.Owner.Group.AllowUpgrade())}
	}
	return c.blockOn(impact.Findings{InUse: inUse})
}

func (c check) blockOn(found impact.Findings) Outcome {
	if !found.Blocks() {
		return Outcome{}
	}
	stop := status.Waiting(found.Cause(), "%s", found.Message(c.subject(), c.hideNames)).UntilChange()
	if stop.Cause == status.ChangeRefused {
		stop.Severity = status.Failed
	}
	return c.block(stop, found.Blockers(c.hideNames), found.Wait(c.impact.On.ControlPlane))
}

// block adds advice for the tenant to stop, and notes it for the condition UpgradeBlocked.
func (c check) block(stop *status.Stop, blockers []api.Blocker, wait func(context.Context) error) Outcome {
	var advice string
	if c.from != "" && c.from != c.to {
		advice = ". To end the wait, set the version back to " + c.from
	}
	if stop.Has(status.Waivable) {
		advice += ". To accept the loss, set the annotation " + c.impact.Owner.Group.AllowUpgrade() + "=true"
	}
	stop.Message = text.Truncate(stop.Message, text.MaxMessage-len(advice)) + advice
	c.notes.UpgradeBlocked(status.UpgradeBlock{Cause: stop.Cause, Message: stop.Message, Blockers: blockers, Wait: wait})
	return Outcome{Blocked, stop}
}

// subject returns the first words of a message about this upgrade.
func (c check) subject() string {
	if c.from == c.to {
		return "The change to version " + c.to
	}
	return "Version " + c.to
}
