// Package helmhooks runs the objects of a plan that have Helm's hook annotations, in Helm's order. Their progress is
// saved in the record, so that a crash neither skips nor repeats a hook.
package helmhooks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/spr/spr/runtime/internal/objects"
)

// Helm's annotations.
const (
	eventsAnnotation = objects.HookAnnotation
	weightAnnotation = "helm.sh/hook-weight"
	policyAnnotation = "helm.sh/hook-delete-policy"
)

// These annotations carry facts about a chart's objects through the author's Plan function. They are removed before the
// objects are applied.
const (
	releaseAnnotation   = "spr/release"
	templatedAnnotation = "spr/templated"
)

var unsupportedEvents = []objects.HookEvent{"test", "test-success", "test-failure", "pre-rollback", "post-rollback"}

// Is reports whether obj is annotated as a hook.
func Is(obj metav1.Object) bool { return obj.GetAnnotations()[eventsAnnotation] != "" }

// Runs reports whether the runtime supports any of the hook events.
func Runs[M ~string](of []M) bool {
	return slices.ContainsFunc(of, func(m M) bool { return slices.Contains(objects.HookEvents, objects.HookEvent(m)) })
}

// InstallOnly reports whether obj is a hook that no upgrade or deletion runs.
func InstallOnly(obj metav1.Object) bool {
	s := parse(obj)
	return s.At(objects.PreInstall, objects.PostInstall) && !s.At(objects.PreUpgrade, objects.PostUpgrade, objects.PreDelete, objects.PostDelete)
}

// SetRelease annotates a hook with the release that it belongs to.
func SetRelease(hook metav1.Object, name string) { annotate(hook, releaseAnnotation, name) }

// SetTemplated annotates a CRD that is not from a chart's crds/ folder. Such a CRD is applied after the pre-hooks.
func SetTemplated(crd metav1.Object) { annotate(crd, templatedAnnotation, "true") }

func annotate(obj metav1.Object, key, value string) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
}

// popAnnotation removes an annotation, and returns its value.
func popAnnotation(obj metav1.Object, key string) string {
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

// Schedule sets the Schedule of each hook among objs, and leaves out the hooks that never run.
//
// If the plan has a hook and an ordinary object with the same ID, only the ordinary object is kept. Unless it is a Job
// or a Pod, it is also applied at the hook's events, because later hooks may need it.
func Schedule(objs []objects.Object) []objects.Object {
	var all, hooks []objects.Object
	for _, obj := range objs {
		// CRDs and namespaces are never treated as hooks. Helm never deletes such a CRD, and the deletion guard must know it.
		lasting := obj.Wave == objects.WaveCRD || obj.IsNamespace()
		obj.AfterHooks = popAnnotation(obj.Content, templatedAnnotation) != "" || !lasting
		schedule := parse(obj.Content)
		schedule.Release = popAnnotation(obj.Content, releaseAnnotation)
		unknown := slices.ContainsFunc(schedule.Events, func(m objects.HookEvent) bool {
			return !slices.Contains(objects.HookEvents, m) && !slices.Contains(unsupportedEvents, m)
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
			all = append(all, withoutOverridden(hook, hooks))
		} else if !hook.RunsToCompletion() {
			all[i].Schedule = objects.Schedule{Events: slices.Concat(all[i].Schedule.Events, hook.Schedule.Events), Weight: hook.Schedule.Weight, Release: hook.Schedule.Release}
		}
	}
	return all
}

// withoutOverridden removes from a chart's hook the events for which the author added a hook with the same ID.
func withoutOverridden(hook objects.Object, hooks []objects.Object) objects.Object {
	for _, other := range hooks {
		if other.ID == hook.ID && other.Schedule.Release == "" && hook.Schedule.Release != "" {
			hook.Schedule.Events = slices.DeleteFunc(slices.Clone(hook.Schedule.Events), func(m objects.HookEvent) bool { return other.Schedule.At(m) })
		}
	}
	return hook
}

// parse reads the annotations as Helm does. An object that is not a hook gets the single, unknown event "".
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
	s.Weight, _ = strconv.Atoi(obj.GetAnnotations()[weightAnnotation]) // As in Helm, an invalid weight is 0.
	for _, word := range words(eventsAnnotation) {
		s.Events = append(s.Events, objects.HookEvent(word))
	}
	return s
}

// Step is one run of a hook.
type Step struct {
	objects.Object
	Event objects.HookEvent
	// Occasion is a digest of the release's inputs. When it changes, the hook runs again.
	Occasion string
}

// Steps returns the hooks that run at the event which when returns for their release. They are in Helm's order: by
// weight, and then by name.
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

// Describe returns the kind, the name and the events of a hook, such as "Job migrate (pre-upgrade)".
func Describe(hook objects.Object) string {
	var words []string
	for _, m := range hook.Schedule.Events {
		if slices.Contains(objects.HookEvents, m) {
			words = append(words, string(m))
		}
	}
	return hook.Kind + " " + hook.Name + " (" + strings.Join(words, ", ") + ")"
}
