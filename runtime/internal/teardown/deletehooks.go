package teardown

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// RunHooks runs the stored Helm hooks of one event. Under the policy force it runs none, and only removes what they have
// left.
func (o ObjectRemover) RunHooks(ctx context.Context, rec *record.Record, on platform.Clusters, event objects.HookEvent, gate objects.Gate) error {
	if !rec.Upgrade.Applied.DeleteHooks || rec.Teardown.Forced && rec.Teardown.DeleteHooks.Run == "" {
		return nil
	}
	objs, err := o.Stored.DeleteHooks(ctx)
	if err != nil {
		return status.Failing(status.HookPending, "The %s hooks cannot be read: %s", event, err)
	}
	if objs == nil {
		o.Notes.WarningEvent("HelmHooksNotRun", "Any "+string(event)+" hooks are not run, because the Secret that stored them is gone")
	}
	steps := helmhooks.Steps(objs, func(string) (objects.HookEvent, string) { return event, "" })
	var all []objects.Object
	for _, step := range steps {
		all = append(all, step.Object)
	}
	var needed []objects.Object
	if event == objects.PostDelete {
		needed = plan.LeftByHooks(objs)
	}
	needed = append(plan.NeededByHooks(slices.Concat(all, needed), objs), needed...)
	for _, obj := range slices.Concat(needed, all) {
		rec.Inventory.Add(obj.Entry)
	}

	runner := helmhooks.Runner{
		Applier: apply.Applier{
			Clusters: o.Owner.In(on), Permit: o.permit(rec, on), Inventory: &rec.Inventory, TakenOver: rec.TakeOver.EverFinished(), Plan: objs, Mode: apply.Change, HideOutput: o.ReadsSecrets,
		},
		Progress: &rec.Teardown.DeleteHooks, Gate: gate, Failed: o.Notes.Metrics.CountHookFailure,
		Save: func(ctx context.Context) error { return o.Records.Save(ctx, rec) },
	}
	due := !rec.Teardown.Forced && !runner.Over(steps)
	if due && event == objects.PostDelete {
		due, err = o.crdsGone(ctx, rec, on)
	}
	if due {
		err = o.runDeleteHooks(ctx, runner, needed, steps)
	}
	if err != nil || event == objects.PreDelete || len(steps) == 0 {
		return err
	}
	return o.removeAfterHooks(ctx, rec, on, all)
}

// removeAfterHooks removes the post-delete hooks and the objects that were recreated for them. Namespaces are removed in one
// call with their contents, because any object in a namespace can ask to be kept.
func (o ObjectRemover) removeAfterHooks(ctx context.Context, rec *record.Record, on platform.Clusters, hooks []objects.Object) error {
	others := slices.DeleteFunc(rec.Inventory.Select(objects.WaveWorkload, objects.WaveRegistration, objects.WaveCustom), func(e objects.Entry) bool {
		return !slices.ContainsFunc(hooks, func(hook objects.Object) bool { return hook.ID == e.ID })
	})
	for _, entries := range [][]objects.Entry{others, rec.Inventory.Select(objects.WaveNamespace, objects.WaveBase)} {
		outcomes, err := o.Owner.In(on).Remove(ctx, o.permit(rec, on), entries, nil)
		if err := awaited(objects.InPhase(outcomes, api.ResourceTerminating), err); err != nil {
			return err
		}
	}
	return nil
}

func (o ObjectRemover) runDeleteHooks(ctx context.Context, runner helmhooks.Runner, needed []objects.Object, steps []helmhooks.Step) error {
	runner.Begin()
	if err := runner.Save(ctx); err != nil {
		return err
	}
	wait, err := runner.RunAfter(ctx, needed, steps)
	if wait != nil {
		o.Notes.Saw(wait.Outcome)
	}
	switch {
	case err != nil || wait == nil:
		return err
	case wait.Phase == api.ResourceFailed || wait.Phase == api.ResourceConflict || wait.Stuck:
		return status.Failing(status.HookPending, "A hook holds the deletion: %s. The deletion policy force skips it", status.Describe([]objects.Outcome{wait.Outcome})).RetryAfter(wait.RetryIn())
	default:
		return status.Waiting(status.HookPending, "Waiting for %s", status.Describe([]objects.Outcome{wait.Outcome}))
	}
}

// crdsGone reports whether no CRD stays whose resources a hook could delete. A kept CRD is safe if a fence kept it empty.
func (o ObjectRemover) crdsGone(ctx context.Context, rec *record.Record, on platform.Clusters) (bool, error) {
	staying, err := o.Owner.In(on).Existing(ctx, rec.Inventory.Select(objects.WaveCRD))
	if err != nil {
		return false, err
	}
	if n := slices.IndexFunc(staying, func(e objects.Entry) bool { return !e.Keep || rec.Teardown.Fence.Unavailable() }); n >= 0 {
		o.Notes.WarningEvent("HelmHooksNotRun", "The post-delete hooks are not run, because the CRD "+staying[n].Name+" had to stay")
		return false, nil
	}
	return true, nil
}
