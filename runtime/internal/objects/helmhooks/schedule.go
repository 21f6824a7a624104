// Package helmhooks runs the objects of a plan that have Helm's hook annotations: in Helm's order,
// and with their progress on record, so that a crash neither skips nor repeats one.
package helmhooks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/objects"
)

// Helm's annotations.
const (
	eventsAnnotation = "helm.sh/hook"
	weightAnnotation = "helm.sh/hook-weight"
	policyAnnotation = "helm.sh/hook-delete-policy"
)

// With these annotations a chart's objects say, on their way through an author's Plan, where
// they come from. They reach no cluster.
const (
	releaseAnnotation   = "spr/release"
	templatedAnnotation = "spr/templated"
)

var never = []objects.HookEvent{"test", "test-success", "test-failure", "pre-rollback", "post-rollback"}

// Is reports whether obj is annotated as a hook.
func Is(obj metav1.Object) bool { return obj.GetAnnotations()[eventsAnnotation] != "" }

// Runs reports whether a hook of these moments ever does.
func Runs[M ~string](of []M) bool {
	return slices.ContainsFunc(of, func(m M) bool { return slices.Contains(objects.HookEvents, objects.HookEvent(m)) })
}

// InstallOnly reports whether obj is a hook that no upgrade or deletion runs.
func InstallOnly(obj metav1.Object) bool {
	s := parse(obj)
	return s.At(objects.PreInstall, objects.PostInstall) && !s.At(objects.PreUpgrade, objects.PostUpgrade, objects.PreDelete, objects.PostDelete)
}

// SetRelease says which release a hook belongs to.
func SetRelease(hook metav1.Object, name string) { annotate(hook, releaseAnnotation, name) }

// SetTemplated says that a CRD is not from a chart's crds/, and so follows its first hooks.
func SetTemplated(crd metav1.Object) { annotate(crd, templatedAnnotation, "true") }

func annotate(obj metav1.Object, key, value string) {
	meta := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, key, value)
	obj.SetAnnotations(meta.Annotations)
}

// take removes an annotation, and returns its value.
func take(obj metav1.Object, key string) string {
	annotations := obj.GetAnnotations()
	value, ok := annotations[key]
	delete(annotations, key)
	if ok && len(annotations) == 0 {
		obj.SetAnnotations(nil)
	} else if ok {
		obj.SetAnnotations(annotations)
	}
	return value
}

// Schedule gives the hooks among objs their schedules, and leaves out those that never run.
//
// Where the plan also has a hook's object as an ordinary one, that takes its place. It is
// applied at the hook's moments too, since later hooks may need it, unless it is a Job or a Pod.
func Schedule(objs []objects.Object) []objects.Object {
	var all, hooks []objects.Object
	for _, obj := range objs {
		// Helm never deletes a CRD that is a hook, and the guard must know it.
		lasting := obj.Wave == objects.WaveCRD || obj.IsNamespace()
		obj.AfterHooks = take(obj.Content, templatedAnnotation) != "" || !lasting
		schedule := parse(obj.Content)
		schedule.Release = take(obj.Content, releaseAnnotation)
		unknown := slices.ContainsFunc(schedule.Events, func(m objects.HookEvent) bool {
			return !slices.Contains(objects.HookEvents, m) && !slices.Contains(never, m)
		})
		switch {
		case lasting || unknown:
			all = append(all, obj)
		case Runs(schedule.Events) && !obj.Skipped:
			obj.Hook, obj.Schedule = true, schedule
			hooks = append(hooks, obj)
		}
	}
	ordinary := len(all)
	for _, hook := range hooks {
		if i := slices.IndexFunc(all[:ordinary], func(obj objects.Object) bool { return obj.ID == hook.ID }); i < 0 {
			all = append(all, withoutRivals(hook, hooks))
		} else if !hook.RunsToEnd() {
			all[i].Schedule = objects.Schedule{Events: slices.Concat(all[i].Schedule.Events, hook.Schedule.Events), Weight: hook.Schedule.Weight, Release: hook.Schedule.Release}
		}
	}
	return all
}

// withoutRivals takes from a chart's hook the moments at which the plan has its own of that name.
func withoutRivals(hook objects.Object, hooks []objects.Object) objects.Object {
	for _, other := range hooks {
		if other.ID == hook.ID && other.Schedule.Release == "" && hook.Schedule.Release != "" {
			hook.Schedule.Events = slices.DeleteFunc(slices.Clone(hook.Schedule.Events), func(m objects.HookEvent) bool { return other.Schedule.At(m) })
		}
	}
	return hook
}

// parse reads the annotations as Helm does. An object with none has one moment, which is unknown.
func parse(obj metav1.Object) objects.Schedule {
	words := func(key string) []string {
		all := strings.Split(strings.ToLower(obj.GetAnnotations()[key]), ",")
		for i := range all {
			all[i] = strings.TrimSpace(all[i])
		}
		return all
	}
	s := objects.Schedule{
		DeleteOnSuccess: slices.Contains(words(policyAnnotation), "hook-succeeded"),
		DeleteOnFailure: slices.Contains(words(policyAnnotation), "hook-failed"),
	}
	s.Weight, _ = strconv.Atoi(obj.GetAnnotations()[weightAnnotation]) // Anything else weighs 0.
	for _, word := range words(eventsAnnotation) {
		s.Events = append(s.Events, objects.HookEvent(word))
	}
	return s
}

// Step is one run of a hook.
type Step struct {
	objects.Object
	Event objects.HookEvent
	// Occasion is the inputs of its release. With others, the hook runs again.
	Occasion string
}

// Steps returns those of objs that have the moment which when gives for their release, in
// Helm's order: by weight, then by name, and else as they are.
func Steps(objs []objects.Object, when func(release string) (event objects.HookEvent, occasion string)) []Step {
	var steps []Step
	for _, obj := range objs {
		if event, occasion := when(obj.Schedule.Release); obj.Schedule.At(event) {
			steps = append(steps, Step{obj, event, occasion})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Schedule.Weight, b.Schedule.Weight), cmp.Compare(a.Name, b.Name))
	})
	return steps
}

// Describe is the kind, the name and the moments of a hook.
func Describe(hook objects.Object) string {
	var words []string
	for _, m := range hook.Schedule.Events {
		if slices.Contains(objects.HookEvents, m) {
			words = append(words, string(m))
		}
	}
	return hook.Kind + " " + hook.Name + " (" + strings.Join(words, ", ") + ")"
}
