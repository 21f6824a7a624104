package plan

import (
	"slices"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// DeleteHooks returns the delete hooks of a plan, and all that they need once the service has gone.
func (p Plan) DeleteHooks() []objects.Object {
	all := p.All()
	found := slices.DeleteFunc(slices.Clone(all), func(obj objects.Object) bool { return !obj.Schedule.At(objects.PreDelete, objects.PostDelete) })
	if slices.ContainsFunc(found, func(obj objects.Object) bool { return obj.Schedule.At(objects.PostDelete) }) {
		found = append(found, LeftByHooks(all)...)
	}
	return append(NeededByHooks(found, all), found...)
}

// LeftByHooks returns the accounts, roles and the like that earlier hooks leave. Helm never removes
// them, so a post-delete hook may count on them.
func LeftByHooks(objs []objects.Object) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return !obj.Hook || obj.Wave != objects.WaveBase || obj.IsVolume() || obj.Keep || obj.Schedule.DeleteOnSuccess || obj.Schedule.At(objects.PreDelete, objects.PostDelete)
	})
}

// NeededByHooks returns the namespaces of hooks, and what the runtime adds for their pods.
func NeededByHooks(hooks, objs []objects.Object) []objects.Object {
	return slices.DeleteFunc(slices.Clone(objs), func(obj objects.Object) bool {
		return obj.AfterHooks || !slices.ContainsFunc(hooks, func(hook objects.Object) bool { return hook.Home() == obj.ID || pods.Uses(hook, obj.ID) })
	})
}
