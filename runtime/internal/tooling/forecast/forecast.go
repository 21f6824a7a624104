// Package forecast says what the change from one version of a service to another would do, with
// no cluster. It takes the old version to be freshly installed, and the plan to add nothing.
package forecast

import (
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// Report is what a change would do. Its lists are in the order of the plan.
type Report struct {
	// Added, Changed and Dropped count the objects that are no hooks.
	Added, Changed, Dropped int

	// Kinds are those whose CRDs are dropped. Their resources hold the change up if they have
	// finalizers, and all do if LosesWorkload is set.
	Kinds         []string
	LosesWorkload bool
	Versions      []VersionLoss
	Fields        []FieldLoss

	Replaced, Refused []Immutable
	// Uncertain are the claims with a change that only some clusters accept.
	Uncertain []Immutable
	Jobs      []Job
	// Pruned and Kept are the dropped objects that go and stay, but for CRDs and Claims.
	Pruned, Kept []objects.ID
	Claims       []Claim
	// Hooks are in the order in which they run.
	Hooks []Hook

	// Chart is nil for manifests.
	Chart *Rendering
}

// Hook is one run of a hook.
type Hook struct {
	objects.ID
	Event objects.HookEvent
}

// Site is where a provider installs its service.
type Site struct {
	// Namespace is the default one.
	Namespace string
	// Workload is set if the pods run on a workload cluster.
	Workload bool
}

// Plan is the objects of one version, hooks included.
type Plan struct {
	// Desired are as they were given, and Placed on their clusters.
	Desired, Placed []objects.Object
	// Problems are what cannot work with the pods on a workload cluster.
	Problems []string
}

// Arrange does with objs what a provider would whose Plan adds them all.
func (s Site) Arrange(objs []client.Object) (Plan, error) {
	desired := make([]objects.DesiredObject, len(objs))
	for i, obj := range objs {
		desired[i] = objects.DesiredObject{Object: obj, Namespace: s.Namespace, Options: objects.Options{Relocate: s.Workload}}
	}
	resolved, err := objects.Resolve(desired, clientgoscheme.Scheme, nil)
	if err != nil {
		return Plan{}, err
	}
	plan, fault := Plan{Desired: helmhooks.Schedule(resolved)}, "is not valid"
	placed := slices.Clone(plan.Desired)
	if s.Workload {
		placed, plan.Problems = pods.Remote{Namespace: "tenant", Server: &url.URL{}}.Relocate(placed)
		fault = "does not fit into one namespace on a workload cluster"
	}
	plan.Placed, err = objects.Owner{}.Prepare(placed)
	if err != nil {
		return Plan{}, fmt.Errorf("the service %s: %w", fault, err)
	}
	return plan, nil
}

// Manifests compares two versions that are made of manifests.
func (s Site) Manifests(from, to []client.Object) (Report, error) { return s.compare(from, to, false) }

// compare has the hooks run if any object changes, or if newInputs is set.
func (s Site) compare(from, to []client.Object, newInputs bool) (Report, error) {
	old, err := s.Arrange(from)
	if err != nil {
		return Report{}, err
	}
	next, err := s.Arrange(to)
	if err != nil {
		return Report{}, err
	}
	var r Report
	applied := slices.DeleteFunc(slices.Clone(next.Placed), func(obj objects.Object) bool { return obj.Hook })
	if newInputs || objects.Digest(old.Desired...) != objects.Digest(next.Desired...) {
		for _, event := range []objects.HookEvent{objects.PreUpgrade, objects.PostUpgrade} {
			for _, step := range helmhooks.Steps(next.Placed, func(string) (objects.HookEvent, string) { return event, "" }) {
				r.Hooks = append(r.Hooks, Hook{step.ID, event})
				// A Job or a Pod is made anew for each run, and the rest is applied in place.
				if !step.RunsToEnd() && find(applied, step.ID) == nil {
					applied = append(applied, step.Object)
				}
			}
		}
	}
	live := slices.DeleteFunc(old.Placed, func(obj objects.Object) bool { return !stands(obj) })
	for _, obj := range applied {
		r.apply(find(live, obj.ID), obj)
	}
	return r, r.drop(live, next.Placed)
}

// stands reports whether an object is in the cluster once its version has been applied.
func stands(obj objects.Object) bool {
	return !obj.Hook || obj.Schedule.At(objects.PreInstall, objects.PostInstall, objects.PreUpgrade, objects.PostUpgrade) &&
		(!obj.Schedule.DeleteOnSuccess || obj.IsVolume())
}

func find(objs []objects.Object, id objects.ID) *objects.Object {
	if i := slices.IndexFunc(objs, func(obj objects.Object) bool { return obj.ID == id }); i >= 0 {
		return &objs[i]
	}
	return nil
}

func typed[T any](content *unstructured.Unstructured) *T {
	obj := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, obj) // The API server will name a mistake.
	return obj
}
