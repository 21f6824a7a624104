package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/change"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/takeover"
	"github.com/spr/spr/runtime/internal/text"
)

// TakesOver reports whether what other tools have installed is to become ours.
func (i Installer) TakesOver() bool {
	value, annotated := i.Planner.Service.GetAnnotations()[i.Owner.Group.TakeOver()]
	return value == "true" || value == api.TakeOverForce || !annotated && i.TakeOver
}

// takeOver is the part of a pass that comes before a change, and makes what other tools have installed ours.
type takeOver struct{ rollout }

// wanted is false once the service is being deleted: nothing is taken only to be removed.
func (t takeOver) wanted() bool {
	return t.TakesOver() && t.Planner.Service.GetDeletionTimestamp() == nil
}

// due is false at rest.
func (t takeOver) due() bool {
	return t.record.Handover != nil || t.wanted() && (!t.record.Surveyed || t.record.Differs(t.plan.Digest))
}

// run returns the plan to go on with, which has the installation's generated values.
func (t takeOver) run(ctx context.Context) (plan planning.Plan, err error) {
	plan = t.plan
	if h := t.record.Handover; h == nil || len(h.HelmReleases) > 0 {
		plan, err = t.begin(ctx)
	}
	if err != nil || t.record.Handover == nil {
		return plan, err
	}
	return plan, t.handOver(ctx, t.record, t.on)
}

// handOver halts until the take-over on record is through. It needs no plan.
func (i Installer) handOver(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	going, err := takeover.Handover{Clusters: on.For(i.Owner), Platform: i.platform(on)}.Run(ctx, record)
	if err == nil && len(going) > 0 {
		return report.Waiting(api.ReasonTakingOver, "Waiting for helm-controller to let go of %s, which is suspended and deleted. If none runs there, remove its finalizer", going[0])
	}
	return errors.Join(err, i.Records.Save(ctx, record))
}

func (i Installer) platform(on access.Clusters) takeover.Platform {
	return takeover.Platform{Client: i.Planner.Tenant.Client, Credentials: on.ControlPlane.Credentials.Secret}
}

// candidate is a plan, with the installation that it meets.
type candidate struct {
	plan  planning.Plan
	found takeover.Installation
	// changes is set if the plan differs from the installation.
	changes bool
}

// begin checks the take-over, and puts it on record.
func (t takeOver) begin(ctx context.Context) (planning.Plan, error) {
	c, err := t.survey(ctx, t.plan)
	switch migrated := t.record.Started && len(t.record.Entries) == 0; {
	case err != nil:
	case c.found.Empty() && !migrated && t.record.Handover == nil:
		t.record.Surveyed = true
		return t.plan, nil
	case t.inherits():
		c, err = t.inherit(ctx, c.found)
	default:
		c, err = t.check(ctx, c)
	}
	if err != nil {
		return t.plan, err
	}
	return c.plan, t.enter(ctx, c)
}

// inherits is false with a workload cluster. The pods there are new, and a tenant, who can write
// all of the installation, must have no say in them.
func (t takeOver) inherits() bool { return t.record.Applied.Digest == "" && !t.Planner.Workload }

func (t takeOver) survey(ctx context.Context, plan planning.Plan) (candidate, error) {
	force := t.Planner.Service.GetAnnotations()[t.Owner.Group.TakeOver()] == api.TakeOverForce
	found, err := takeover.Survey{Clusters: t.on.For(t.Owner), Platform: t.platform(t.on), Record: t.record, Force: force}.Run(ctx, plan.All())
	switch {
	case err != nil:
		err = t.unchecked(err)
	case len(found.Obstacles) > 0 && t.record.Applied.Digest != "":
		err = t.blockFor(change.Findings{Foreign: found.Obstacles})
	case len(found.Obstacles) > 0:
		t.Notes.ChangeWaits(report.Change{})
		t.Notes.Saw(found.Obstacles...)
		err = unready(found.Obstacles)
	}
	return candidate{plan: plan, found: found}, err
}

func (t takeOver) unchecked(err error) error {
	h := report.Explain(err, api.ReasonCheckFailed)
	if h.Raced {
		return err
	}
	return t.block(report.Failing(api.ReasonCheckFailed, "The take-over cannot be checked: %s", h.Message), nil, nil)
}

// inherit first plans the installation's own revision again. If that changes nothing, it is
// no upgrade: no hook runs, and what a chart renders only for an install stays.
func (t takeOver) inherit(ctx context.Context, found takeover.Installation) (candidate, error) {
	try := func(later int) (candidate, error) {
		plan, err := t.Planner.Inherit(ctx, t.on, t.record, planning.Predecessor{Places: t.plan.All(), History: func(namespace, name string) planning.History {
			release := cmp.Or(found.Release(types.NamespacedName{Namespace: namespace, Name: name}), &takeover.Release{})
			if !found.Running {
				return planning.History{Revision: 1}
			}
			return planning.History{Revision: max(release.Revision, 1) + later, Previous: release.Rendered, ChartVersion: release.ChartVersion}
		}})
		if err != nil {
			return candidate{}, err
		}
		c, err := t.survey(ctx, plan)
		if err == nil {
			c, err = t.check(ctx, c)
		}
		c.changes = c.changes || later > 0
		return c, err
	}
	if same, err := try(0); !found.Running || err == nil && !same.changes {
		return same, err
	}
	return try(1)
}

// check is that of any change, against the installation as if it were ours already.
func (t takeOver) check(ctx context.Context, c candidate) (candidate, error) {
	preview, controlPlane := c.found.Preview(t.on.For(t.Owner)), *t.on.ControlPlane
	controlPlane.Client = preview
	trial := t.rollout
	trial.plan, trial.record, trial.on.ControlPlane = c.plan, t.record.Clone(), &controlPlane
	c.found.Enter(trial.record)
	findings, err := trial.checker().Run(ctx, true)
	if err != nil {
		return c, t.unchecked(err)
	}
	c.changes = preview.Changes || len(trial.record.Leaving(c.plan.All())) > 0
	if findings.Reason() != "" || len(c.found.Doubted) == 0 || t.allowed() {
		return c, t.blockFor(findings)
	}
	return c, t.block(report.Waiting(api.ReasonUserResourcesPresent, "To take over %s would remove what may not be this service's: %s. "+
		"Have the plan and the release use the same names, or move those out of the release",
		text.List(names(c.found.Doubted), shown), text.List(names(c.found.AtStake), shown)).UntilWoken(), nil, nil)
}

func names[T fmt.Stringer](all []T) []string {
	words := make([]string, len(all))
	for i, one := range all {
		words[i] = one.String()
	}
	return words
}

// enter stores the generated values, and then the record that stops them from being looked for again.
func (t takeOver) enter(ctx context.Context, c candidate) error {
	if err := t.Stored.Put(ctx, c.plan.Unstored); err != nil {
		return err
	}
	next := t.record.Clone()
	c.found.Enter(next)
	if t.inherits() && c.found.Running {
		next.Applied.Releases = slices.Clone(c.plan.Releases)
		for i := range next.Applied.Releases {
			release := &next.Applied.Releases[i]
			if c.changes {
				release.Inputs, release.Revision = "", release.Revision-1 // The plan is an upgrade from this.
			}
			release.Revision = max(release.Revision, 1)
		}
	}
	if next.Changing == "" && next.Differs(c.plan.Digest) {
		next.Changing, next.Intact = c.plan.Digest, true
	}
	if err := t.announce(ctx, next, t.on, c.plan.All()); err != nil {
		return err
	}
	if t.record.Handover == nil && !c.found.Empty() {
		t.Notes.Event("TakingOver", describe(c.found))
	}
	*t.record = *next
	return nil
}

func describe(found takeover.Installation) string {
	message := fmt.Sprintf("%d objects are taken over", len(found.Foreign))
	if retired := slices.Concat(names(found.HelmReleases), names(found.Releases)); len(retired) > 0 {
		message += ". Retired with no uninstall: " + text.List(retired, shown)
	}
	if values := names(found.Values()); len(values) > 0 {
		message += ". The old values no longer apply, and are kept in: " + text.List(values, shown)
	}
	if len(found.Left) > 0 {
		message += ". These stay as user resources: " + text.List(names(found.Left), shown)
	}
	return message
}
