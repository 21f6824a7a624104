package upgrade

import (
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/record"
)

// hookEvents are the Helm hook events that an upgrade triggers for one release. Both are empty if the release does not change.
type hookEvents struct{ pre, post objects.HookEvent }

var (
	installEvents = hookEvents{objects.PreInstall, objects.PostInstall}
	upgradeEvents = hookEvents{objects.PreUpgrade, objects.PostUpgrade}
)

// nextRevision returns the events that the target triggers for one of its releases, and the revision that results.
func nextRevision(state record.Upgrade, target plan.Plan, release record.Release) (hookEvents, int) {
	switch applied := state.Applied.Release(release.Name); {
	case applied != nil && applied.Inputs == release.Inputs:
		return hookEvents{}, applied.Revision
	case applied != nil:
		return upgradeEvents, applied.Revision + 1
	case !state.Preexisting:
		return installEvents, 1
	case slices.Contains(target.Pending, plan.OnceName(release.Name)), release.Name == "" && len(target.Pending) > 0:
		// No release is recorded, but the stored result has other inputs, so the running service changes.
		return upgradeEvents, 2
	default:
		return hookEvents{}, 1
	}
}

// withRevisions returns the target as it is recorded once it is applied.
func withRevisions(state record.Upgrade, target plan.Plan) record.Applied {
	applied := target.Applied
	applied.Releases = slices.Clone(applied.Releases)
	for i, release := range applied.Releases {
		_, applied.Releases[i].Revision = nextRevision(state, target, release)
	}
	return applied
}

// hookSteps returns the hooks that run before and after the target's objects are applied.
func hookSteps(state record.Upgrade, target plan.Plan) (pre, post []helmhooks.Step) {
	steps := func(pick func(hookEvents) objects.HookEvent) []helmhooks.Step {
		return helmhooks.Steps(target.All(), func(name string) (objects.HookEvent, string) {
			release := target.Release(name)
			if release == nil {
				return "", ""
			}
			events, _ := nextRevision(state, target, *release)
			return pick(events), release.Inputs
		})
	}
	return steps(func(e hookEvents) objects.HookEvent { return e.pre }), steps(func(e hookEvents) objects.HookEvent { return e.post })
}

// neededByPreHooks returns the objects to apply before the pre-hooks: namespaces, CRDs, and what the
// runtime adds for pods. A chart's hooks also get the new Secrets, roles and so on that the author adds
// beside the chart, because with Helm those would exist already.
func neededByPreHooks(inventory objects.Inventory, objs []objects.Object, pre []helmhooks.Step) []objects.Object {
	ofChart, entries := slices.ContainsFunc(pre, func(s helmhooks.Step) bool { return s.Schedule.Release != "" }), inventory.Index()
	return slices.DeleteFunc(objs, func(obj objects.Object) bool {
		return obj.AfterHooks && (!ofChart || obj.FromChart || obj.Wave != objects.WaveBase || entries[obj.ID].Fingerprint != "")
	})
}

// waitForPreHook returns Stopped while the hook makes progress, because a repair could undo its work. Otherwise it returns
// Stalled.
func waitForPreHook(wait *helmhooks.Wait) Outcome {
	stop := notReady([]objects.Outcome{wait.Outcome}).RetryAfter(wait.RetryIn())
	if wait.Phase == api.ResourceProgressing && !wait.Stuck {
		return Outcome{Stopped, stop}
	}
	return Outcome{Stalled, stop}
}
