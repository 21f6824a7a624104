package upgrade

import (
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
	from, to string
	// unordered is set if the tenant has not asked for the other version, and so cannot take it back.
	unordered bool
	hideNames bool
	notes     *status.Notes
}

func (u Upgrader) checkOf(rec *record.Record, on platform.Clusters, target plan.Plan) check {
	return check{
		impact: impact.Check{
			On: on, Owner: u.Owner, Record: rec, Scope: u.Scope, Plan: target.Objects, StoredSecrets: u.Stored.SecretNames,
			Consent: impact.Consent{Target: target.Version, Token: u.annotation(u.Owner.Group.AllowUpgrade())},
		},
		from: rec.Upgrade.Applied.Version, to: target.Version, unordered: target.Source.Ordered == rec.Upgrade.AppliedSource.Ordered, hideNames: u.HideNames, notes: u.Notes,
	}
}

// judge decides whether the upgrade may go ahead, given the result of impact.Check.Upgrade.
func (c check) judge(found impact.Findings, err error) Outcome {
	state := c.impact.Record.Inventory.State
	switch stop := status.Explain(err, status.CheckFailed); {
	case stop != nil && (stop.IsConflict() || state != objects.Installed):
		return outcomeOf(err)
	case stop != nil:
		return c.block(status.Failing(status.CheckFailed, "%s cannot be checked: %s", c.subject(), stop.Message))
	case state == objects.Lost:
		found.Foreign = nil
	case state == objects.NotInstalled && len(found.Foreign) > 0:
		// Installing next to someone else's CRD would start a second controller for their resources.
		c.notes.Saw(found.Foreign...)
		return Outcome{Stopped, notReady(found.Foreign)}
	}
	return c.blockOn(found)
}

func (c check) blockOn(found impact.Findings) Outcome {
	if !found.Blocks() {
		return Outcome{}
	}
	consent := found.Advice(c.impact.Owner.Group.AllowUpgrade(), "")
	stop := status.Waiting(found.Cause(), "%s", found.Message(c.subject(), c.hideNames, text.MaxMessage-len(c.wayBack()+consent))).UntilChange()
	if stop.Cause == status.ChangeRefused || stop.Cause == status.CheckFailed {
		stop.Severity = status.Failed
	}
	return c.note(stop, consent, status.UpgradeBlock{Blockers: found.Blockers(c.hideNames), Wait: found.Wait(c.impact.On.ControlPlane)})
}

// block is blockOn for a cause that no consent covers.
func (c check) block(stop *status.Stop) Outcome { return c.note(stop, "", status.UpgradeBlock{}) }

// note adds advice for the tenant to stop, and notes it for the condition UpgradeBlocked.
func (c check) note(stop *status.Stop, consent string, block status.UpgradeBlock) Outcome {
	advice := c.wayBack() + consent
	stop.Message = text.Truncate(stop.Message, text.MaxMessage-len(advice)) + advice
	block.Cause, block.Message = stop.Cause, stop.Message
	c.notes.UpgradeBlocked(block)
	return Outcome{Blocked, stop}
}

func (c check) wayBack() string {
	if c.from == "" || c.from == c.to || c.unordered {
		return ""
	}
	return ". To end the wait, set the version back to " + c.from
}

// noteAccepted records what the tenant has given up.
func (c check) noteAccepted(found impact.Findings) {
	if accepted := found.Accepted(); accepted != "" {
		c.notes.WarningEvent("LossAccepted", c.subject()+" goes ahead, as the annotation "+c.impact.Owner.Group.AllowUpgrade()+" allows. "+accepted)
	}
}

// subject returns the first words of a message about this upgrade.
func (c check) subject() string {
	if c.from == c.to {
		return "The change to version " + c.to
	}
	return "Version " + c.to
}
