package install

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/hooks"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/pods"
	"github.com/spr/spr/runtime/internal/report"
)

// deleteHooksOf returns the delete hooks of a plan, and all that they need once the service has gone.
func deleteHooksOf(plan []inventory.Object) []inventory.Object {
	found := slices.DeleteFunc(slices.Clone(plan), func(obj inventory.Object) bool { return !obj.Schedule.At(inventory.PreDelete, inventory.PostDelete) })
	if slices.ContainsFunc(found, func(obj inventory.Object) bool { return obj.Schedule.At(inventory.PostDelete) }) {
		found = append(found, lasting(plan)...)
	}
	return append(neededBy(found, plan), found...)
}

// lasting returns the accounts, roles and the like that earlier hooks leave. Helm never removes
// them, so a post-delete hook may count on them.
func lasting(objs []inventory.Object) []inventory.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj inventory.Object) bool {
		return !obj.Hook || obj.Wave != inventory.WaveBase || obj.IsVolume() || obj.Keep || obj.Schedule.DeleteOnSuccess || obj.Schedule.At(inventory.PreDelete, inventory.PostDelete)
	})
}

// neededBy returns the namespaces of hooks, and what the runtime adds for their pods.
func neededBy(hooks, objs []inventory.Object) []inventory.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj inventory.Object) bool {
		return obj.AfterHooks || !slices.ContainsFunc(hooks, func(hook inventory.Object) bool { return hook.Home() == obj.ID || pods.Uses(hook, obj.ID) })
	})
}

// RunHooks halts until the stored hooks of a moment of deletion are through. It asks the gate
// before each Job or Pod starts. Under force it runs none, and only removes what they have left.
func (i Installer) RunHooks(ctx context.Context, record *inventory.Record, on access.Clusters, moment inventory.Moment, gate inventory.Gate) error {
	if !record.Applied.DeleteHooks || record.Forced && record.DeleteHooks.Run == "" {
		return nil
	}
	objs, err := i.Stored.DeleteHooks(ctx)
	if err != nil {
		return report.Failing(api.ReasonHookPending, "The %s hooks cannot be read: %s", moment, err)
	}
	if objs == nil {
		i.Notes.WarningEvent("HelmHooksNotRun", "Any "+string(moment)+" hooks are not run, because the Secret that stored them is gone")
	}
	steps := hooks.Steps(objs, func(string) (inventory.Moment, string) { return moment, "" })
	var all []inventory.Object
	for _, step := range steps {
		all = append(all, step.Object)
	}
	var first []inventory.Object
	if moment == inventory.PostDelete {
		first = lasting(objs)
	}
	first = append(neededBy(slices.Concat(all, first), objs), first...)
	for _, obj := range slices.Concat(first, all) {
		record.Add(obj.Entry)
	}

	runner := i.hookRunner(record, on, objs, &record.DeleteHooks)
	runner.Gate = gate
	due := !record.Forced && !runner.Over(steps)
	if due && moment == inventory.PostDelete {
		due, err = i.crdsGone(ctx, record, on)
	}
	if due {
		err = i.runDeleteHooks(ctx, runner, first, steps)
	}
	if err != nil || moment == inventory.PreDelete || len(steps) == 0 {
		return err
	}
	return i.removeAfterHooks(ctx, record, on, all)
}

// removeAfterHooks removes the post-delete hooks, and again what was brought back for them. A
// namespace is judged beside all that it may hold, any of which can ask to be kept.
func (i Installer) removeAfterHooks(ctx context.Context, record *inventory.Record, on access.Clusters, hooks []inventory.Object) error {
	others := slices.DeleteFunc(record.Select(inventory.WaveWorkload, inventory.WaveRegistration, inventory.WaveCustom), func(e inventory.Entry) bool {
		return !slices.ContainsFunc(hooks, func(hook inventory.Object) bool { return hook.ID == e.ID })
	})
	for _, entries := range [][]inventory.Entry{others, record.Select(inventory.WaveNamespace, inventory.WaveBase)} {
		going, err := on.For(i.Owner).Remove(ctx, entries, nil)
		if err := awaited(inventory.InPhase(going, api.ResourceTerminating), err); err != nil {
			return err
		}
	}
	return nil
}

func (i Installer) runDeleteHooks(ctx context.Context, runner hooks.Runner, first []inventory.Object, steps []hooks.Step) error {
	runner.Begin()
	if err := runner.Save(ctx); err != nil {
		return err
	}
	wait, err := i.runAfter(ctx, runner, first, steps)
	switch {
	case err != nil || wait == nil:
		return err
	case wait.Phase == api.ResourceFailed || wait.Phase == api.ResourceConflict || wait.Stuck:
		return withRetry(report.Failing(api.ReasonHookPending, "A hook holds the deletion: %s. The deletion policy force skips it", report.Describe([]inventory.Outcome{wait.Outcome})), wait)
	default:
		return report.Waiting(api.ReasonHookPending, "Waiting for %s", report.Describe([]inventory.Outcome{wait.Outcome}))
	}
}

// crdsGone reports whether no CRD stays with resources that a hook could wipe. One that is kept
// was found empty behind the fence.
func (i Installer) crdsGone(ctx context.Context, record *inventory.Record, on access.Clusters) (bool, error) {
	staying, err := on.For(i.Owner).Existing(ctx, record.Select(inventory.WaveCRD))
	if err != nil {
		return false, err
	}
	if n := slices.IndexFunc(staying, func(e inventory.Entry) bool { return !e.Keep || record.Unfenced }); n >= 0 {
		i.Notes.WarningEvent("HelmHooksNotRun", "The post-delete hooks are not run, because the CRD "+staying[n].Name+" had to stay")
		return false, nil
	}
	return true, nil
}
