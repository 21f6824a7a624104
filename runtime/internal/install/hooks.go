package install

import (
	"context"
	"slices"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/apply"
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/planning"
	"github.com/spr/spr/runtime/internal/report"
)

// The moments of a release, by what a change is to it. Neither is set for one that stays as it is.
type moments struct{ pre, post inventory.Moment }

var (
	installing = moments{inventory.PreInstall, inventory.PostInstall}
	upgrading  = moments{inventory.PreUpgrade, inventory.PostUpgrade}
)

// changeHooks are the hooks of one pass of a change.
type changeHooks struct{ rollout }

// classify notes on a record with no applied plan whether the service is there already.
func (h changeHooks) classify(ctx context.Context) (err error) {
	h.record.Inherited = h.record.Inherits()
	if !running(h.record) && len(h.plan.Hooks)+len(h.plan.Pending) > 0 {
		h.record.Inherited, err = planning.Installed(ctx, h.on.For(h.Owner), h.plan.Objects)
	}
	return err
}

// next returns what the plan is to one of its releases, and the revision that it makes.
func (h changeHooks) next(release inventory.Release) (moments, int) {
	switch applied := h.record.Applied.Release(release.Name); {
	case applied != nil && applied.Inputs == release.Inputs:
		return moments{}, applied.Revision
	case applied != nil:
		return upgrading, applied.Revision + 1
	case !h.record.Inherited:
		return installing, 1
	case slices.Contains(h.plan.Pending, planning.OnceName(release.Name)), release.Name == "" && len(h.plan.Pending) > 0:
		return upgrading, 2
	default:
		return moments{}, 1
	}
}

func (h changeHooks) steps() (pre, post []hooks.Step) {
	steps := func(pick func(moments) inventory.Moment) []hooks.Step {
		return hooks.Steps(h.plan.All(), func(name string) (inventory.Moment, string) {
			release := h.plan.Release(name)
			if release == nil {
				return "", ""
			}
			due, _ := h.next(*release)
			return pick(due), release.Inputs
		})
	}
	return steps(func(m moments) inventory.Moment { return m.pre }), steps(func(m moments) inventory.Moment { return m.post })
}

func (h changeHooks) runner() hooks.Runner {
	return h.hookRunner(h.record, h.on, h.plan.All(), &h.record.Hooks)
}

func (i Installer) hookRunner(record *inventory.Record, on access.Clusters, plan []inventory.Object, progress *inventory.Progress) hooks.Runner {
	return hooks.Runner{
		Applier:  apply.Applier{Clusters: on.For(i.Owner), Record: record, Plan: plan, Mode: apply.Change},
		Progress: progress,
		Save:     func(ctx context.Context) error { return i.Records.Save(ctx, record) },
		Failed:   i.Notes.Metrics.CountHookFailure,
	}
}

// preDue reports whether hooks have yet to run before the rest is applied.
func (h changeHooks) preDue(ctx context.Context) (bool, error) {
	pre, post := h.steps()
	err := h.runner().Forget(ctx, pre, post)
	return !h.runner().Over(pre), err
}

// runPre halts until those hooks are through. Before them go the namespaces, the CRDs but for the
// postponed ones, and what the runtime adds for pods. So do the new Secrets, roles and the like that
// the plan has beside a chart, which under Helm would be there already.
func (h changeHooks) runPre(ctx context.Context, postponed []inventory.Outcome) error {
	pre, _ := h.steps()
	ofChart, entries := slices.ContainsFunc(pre, func(s hooks.Step) bool { return s.Schedule.Release != "" }), h.record.Index()
	first := slices.DeleteFunc(withoutOutcomes(h.plan.Objects, postponed), func(obj inventory.Object) bool {
		return obj.AfterHooks && (!ofChart || obj.Charted || obj.Wave != inventory.WaveBase || entries[obj.ID].Fingerprint != "")
	})
	wait, err := h.runAfter(ctx, h.runner(), first, pre)
	if err != nil || wait == nil {
		return err
	}
	halt := withRetry(unready([]inventory.Outcome{wait.Outcome}), wait)
	if wait.Phase == api.ResourceProgressing && !wait.Stuck {
		return halt // A repair could undo what the hook is doing.
	}
	return stalled{halt}
}

// stalled is the halt of a change whose first hooks get nowhere.
type stalled struct{ error }

func (s stalled) Unwrap() error { return s.error }

// runAfter runs steps once the objects that they need are there.
func (i Installer) runAfter(ctx context.Context, runner hooks.Runner, first []inventory.Object, steps []hooks.Step) (*hooks.Wait, error) {
	outcomes, err := runner.Applier.Apply(ctx, first)
	if err != nil {
		return nil, err
	}
	var wait *hooks.Wait
	if n := slices.IndexFunc(outcomes, func(o inventory.Outcome) bool {
		return o.Unapplied || o.Phase != api.ResourceReady && o.GroupKind() == inventory.CRD("").GroupKind()
	}); n >= 0 {
		wait = &hooks.Wait{Outcome: outcomes[n]}
	} else {
		wait, err = runner.Run(ctx, steps)
	}
	if err != nil || wait == nil {
		return nil, err
	}
	i.Notes.Saw(wait.Outcome)
	return wait, runner.Save(ctx)
}

// touch notes that the releases which change are about to be neither old nor new. To go back
// from there is an upgrade too.
func (h changeHooks) touch() {
	h.record.Intact = false
	for _, release := range h.plan.Releases {
		if applied := h.record.Applied.Release(release.Name); applied != nil && applied.Inputs != release.Inputs {
			applied.Inputs = ""
		}
	}
}

// runPost runs the hooks that follow the rest. An object that a webhook cannot judge yet does not
// hold them up, since they may be what makes its certificate.
func (h changeHooks) runPost(ctx context.Context, outcomes []inventory.Outcome) (*hooks.Wait, error) {
	if h.record.Changing == "" || len(h.except) > 0 || slices.ContainsFunc(outcomes, func(o inventory.Outcome) bool { return o.Unapplied && !o.WebhookDown }) {
		return nil, nil
	}
	_, post := h.steps()
	return h.runner().Run(ctx, post)
}

// applied returns the plan as it goes on record, and stores its delete hooks.
func (h changeHooks) applied(ctx context.Context) (inventory.Applied, error) {
	applied := h.plan.Applied
	applied.Releases = slices.Clone(applied.Releases)
	for i, release := range applied.Releases {
		_, applied.Releases[i].Revision = h.next(release)
	}
	objs := deleteHooksOf(h.plan.All())
	applied.DeleteHooks = len(objs) > 0
	if applied.DeleteHooks && h.record.Changing != "" {
		return applied, h.Stored.PutDeleteHooks(ctx, objs)
	}
	return applied, nil
}

// withRetry has the next pass come when a failed hook is due again, if that is soon.
func withRetry(err error, wait *hooks.Wait) error {
	if h := report.Explain(err, api.ReasonResourcesFailed); h != nil && wait != nil && !wait.Retry.IsZero() {
		return h.RetryAfter(min(max(time.Until(wait.Retry), time.Second), time.Minute))
	}
	return err
}
