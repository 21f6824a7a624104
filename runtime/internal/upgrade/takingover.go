package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/upgrade/takeover"
)

// takeOver implements the phases CheckingTakeOver and HandingOver, which make another tool's installation ours.
type takeOver struct {
	u   Upgrader
	rec *record.Record
	on  platform.Clusters
}

// candidate is a plan, with the installation that it would take over.
type candidate struct {
	target plan.Plan
	found  takeover.Installation
	// differs is set if applying the plan would change the installation.
	differs bool
	// withTheirValues is the target as it would be with the values of the installation's releases, if that is known.
	withTheirValues []objects.Object
	findings        impact.Findings
}

// begin looks for an installation, checks the take-over, and records it. It returns the plan that the upgrade should use.
func (t takeOver) begin(ctx context.Context, target plan.Plan) (plan.Plan, Outcome) {
	c, outcome := t.survey(ctx, target)
	runsOwnCode := t.rec.Inventory.State == objects.Installed && len(t.rec.Inventory.Entries) == 0
	switch {
	case outcome.Verdict != Proceed:
	case c.found.Empty() && !runsOwnCode && !t.rec.TakeOver.InProgress():
		takeover.Finish(t.rec)
		return target, Outcome{}
	case t.keepsLiveValues():
		c, outcome = t.planWithLiveValues(ctx, c)
	default:
		c, outcome = t.check(ctx, c)
	}
	if outcome.Verdict != Proceed {
		return target, outcome
	}
	return c.target, outcomeOf(t.save(ctx, c))
}

// keepsLiveValues is false with a workload cluster. That cluster is shared, so nothing that a tenant wrote may influence
// pods there.
func (t takeOver) keepsLiveValues() bool {
	return t.rec.Upgrade.Applied.Digest == "" && !t.u.Planner.Workload
}

func (t takeOver) survey(ctx context.Context, target plan.Plan) (candidate, Outcome) {
	force := t.u.Planner.Service.GetAnnotations()[t.u.Owner.Group.TakeOver()] == api.TakeOverForce
	found, err := takeover.Survey{Clusters: t.u.Owner.In(t.on), Platform: t.platform(), Record: t.rec, Force: force}.Run(ctx, target.All())
	c, check := candidate{target: target, found: found}, t.u.checkOf(t.rec, t.on, target)
	switch {
	case err != nil:
		return c, cannotCheck(check, err)
	case len(found.Obstacles) == 0 && len(found.Needed) > 0:
		return c, check.blockOn(impact.Findings{Refused: found.Needed})
	case len(found.Obstacles) == 0:
		return c, Outcome{}
	case t.rec.Upgrade.Applied.Digest != "":
		return c, check.blockOn(impact.Findings{Foreign: found.Obstacles})
	}
	t.u.Notes.UpgradeNotBlocked()
	t.u.Notes.Saw(found.Obstacles...)
	return c, Outcome{Stopped, notReady(found.Obstacles)}
}

func cannotCheck(c check, err error) Outcome {
	if stop := status.Explain(err, status.CheckFailed); !stop.IsConflict() {
		return c.block(status.Failing(status.CheckFailed, "The take-over cannot be checked: %s", stop.Message))
	}
	return outcomeOf(err)
}

// planWithLiveValues plans again with the installation's passwords. It first renders the installation's
// own revision. If that changes nothing, the take-over is no upgrade: no hook runs, and objects that
// a chart renders only for an install stay. Otherwise it renders the next revision.
func (t takeOver) planWithLiveValues(ctx context.Context, first candidate) (candidate, Outcome) {
	try := func(revisionsAhead int) (candidate, Outcome) {
		target, err := t.inherit(ctx, first, revisionsAhead, false)
		if err != nil {
			return candidate{}, outcomeOf(err)
		}
		c, outcome := t.survey(ctx, target)
		if outcome.Verdict != Proceed {
			return c, outcome
		}
		if c.found.HasOtherValues(target.Charts) {
			// If the chart refuses their values, the check compares with what the release has rendered.
			theirs, _ := t.inherit(ctx, first, revisionsAhead, true)
			c.withTheirValues = theirs.Objects
		}
		c, outcome = t.check(ctx, c)
		c.differs = c.differs || revisionsAhead > 0
		return c, outcome
	}
	if same, outcome := try(0); !first.found.Running || outcome.Verdict == Proceed && !same.differs {
		return same, outcome
	}
	return try(1)
}

// inherit plans with the installation's generated values, and with theirValues also with the values of its releases.
func (t takeOver) inherit(ctx context.Context, first candidate, revisionsAhead int, theirValues bool) (plan.Plan, error) {
	return t.u.Planner.Inherit(ctx, t.on, t.rec, plan.Predecessor{Places: first.target.All(), History: func(namespace, name string) plan.History {
		release := cmp.Or(first.found.Release(types.NamespacedName{Namespace: namespace, Name: name}), &takeover.Release{})
		history := plan.History{Revision: 1}
		if first.found.Running {
			history = plan.History{Revision: max(release.Revision, 1) + revisionsAhead, Previous: release.Rendered, ChartVersion: release.ChartVersion}
		}
		if theirValues {
			history.Values = release.Values
		}
		return history
	}})
}

// check runs the check of an ordinary upgrade against the installation, as if the installation were already ours.
func (t takeOver) check(ctx context.Context, c candidate) (candidate, Outcome) {
	preview, controlPlane, trial := c.found.Preview(t.u.Owner.In(t.on)), *t.on.ControlPlane, t.rec.Clone()
	controlPlane.Client = preview
	c.found.Enter(trial)
	check := t.u.checkOf(trial, platform.Clusters{ControlPlane: &controlPlane, Workload: t.on.Workload}, c.target)
	findings, err := check.impact.Upgrade(ctx, true)
	if err == nil {
		err = takeover.Comparison{
			Clusters: t.u.Owner.In(t.on), Found: c.found, Plan: c.target, WithTheirValues: c.withTheirValues, Adopted: t.rec.Upgrade.Applied.Digest != "",
		}.NoteLosses(ctx, &findings)
	}
	if err != nil {
		return c, cannotCheck(check, err)
	}
	c.differs = preview.Changes || len(trial.Inventory.Leaving(c.target.All())) > 0
	c.findings = findings
	return c, check.blockOn(findings)
}

// save stores the live values before the record, because they are not looked for again once the record is saved.
func (t takeOver) save(ctx context.Context, c candidate) error {
	if err := t.u.Stored.Replace(ctx, nil, c.target.Unstored); err != nil {
		return err
	}
	next := t.rec.Clone()
	c.found.Enter(next)
	if t.keepsLiveValues() && c.found.Running {
		next.Upgrade.Applied.Releases = slices.Clone(c.target.Releases)
		for i := range next.Upgrade.Applied.Releases {
			release := &next.Upgrade.Applied.Releases[i]
			if c.differs {
				release.Inputs, release.Revision = "", release.Revision-1 // The target is an upgrade from this revision.
			}
			release.Revision = max(release.Revision, 1)
		}
	}
	if next.Upgrade.State == record.UpgradeIdle && next.Upgrade.Needed(c.target.Digest) {
		next.Upgrade.State, next.Upgrade.Target, next.Upgrade.TargetSource = record.UpgradePreparing, c.target.Digest, c.target.Source
	}
	if err := t.u.track(ctx, next, t.on, c.target); err != nil {
		return err
	}
	if err := t.u.Records.Save(ctx, next); err != nil {
		return err
	}
	if !t.rec.TakeOver.InProgress() && !c.found.Empty() {
		t.u.Notes.Event("TakingOver", describe(c.found))
		t.u.checkOf(t.rec, t.on, c.target).noteAccepted(c.findings)
	}
	*t.rec = *next
	return nil
}

// handOver carries out the recorded take-over. target may be empty.
func (t takeOver) handOver(ctx context.Context, target plan.Plan) error {
	remaining, err := takeover.Handover{Clusters: t.u.Owner.In(t.on), Permit: t.u.permit(t.rec, t.on, target, nil), Platform: t.platform()}.Run(ctx, t.rec)
	if err == nil && len(remaining) > 0 {
		return status.Waiting(status.TakingOver, "Waiting for helm-controller to finalize %s, which is suspended and deleted. If none runs there, remove its finalizer", remaining[0])
	}
	return errors.Join(err, t.u.Records.Save(ctx, t.rec))
}

func (t takeOver) platform() takeover.Platform {
	return takeover.Platform{Client: t.u.Planner.Tenant.Client, Credentials: t.on.ControlPlane.Credentials.Secret}
}

func describe(found takeover.Installation) string {
	message := fmt.Sprintf("%d objects are taken over", len(found.Foreign))
	if retired := slices.Concat(text.Strings(found.HelmReleases), text.Strings(found.Releases)); len(retired) > 0 {
		message += ". Retired with no uninstall: " + text.List(retired, maxNames)
	}
	if values := text.Strings(found.Values()); len(values) > 0 {
		message += ". The old values no longer apply, and are kept in: " + text.List(values, maxNames)
	}
	if len(found.Left) > 0 {
		message += ". These stay as user resources: " + text.List(text.Strings(found.Left), maxNames)
	}
	return message
}
