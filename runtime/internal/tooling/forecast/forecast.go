// Package forecast predicts, without a cluster, what an upgrade from one version of a service to another would do. It
// assumes that the old version is freshly installed, and that the author's Plan adds nothing.
package forecast

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// Report is what a change would do. Its lists are in the order of the plan.
type Report struct {
	// Added, Changed and Dropped count objects other than hooks.
	Added, Changed, Dropped int

	// Kinds are the kinds whose CRDs are dropped. Their resources block the upgrade if they have finalizers, or in any
	// case if LosesWorkload is set.
	Kinds         []string
	LosesWorkload bool
	Versions      []VersionLoss
	Fields        []FieldLoss

	Replaced, Refused []Immutable
	// Uncertain are the claims with a change that only some clusters accept.
	Uncertain []Immutable
	Jobs      []Job
	// Pruned and Kept are the dropped objects that are deleted and that stay. They exclude CRDs and Claims.
	Pruned, Kept []objects.ID
	Claims       []Claim
	// Hooks are in the order in which they run.
	Hooks []Hook

	// InstallsCRDs is set if either version has the right to create CRDs. The report cannot see those.
	InstallsCRDs bool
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
	// Desired are the objects before relocation. Placed are the final objects of each cluster.
	Desired, Placed []objects.Object
	// Problems are what cannot work with the pods on a workload cluster.
	Problems []string
}

// Arrange returns what a provider would apply if its Plan added all of objs.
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
		for i, obj := range placed {
			placed[i] = obj.With(obj.Content.DeepCopy()) // Routing a webhook changes it in place.
		}
		placement, err := pods.Example("tenant").Relocate(placed)
		if err != nil {
			return Plan{}, fmt.Errorf("the service is not valid: %w", err)
		}
		placed, plan.Problems = placement.Objects, slices.Concat(placement.Problems, placement.Refusals())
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

// compare builds the Report. Hooks run if any object changes, or if newInputs is set.
func (s Site) compare(from, to []client.Object, newInputs bool) (Report, error) {
	old, err := s.Arrange(from)
	if err != nil {
		return Report{}, err
	}
	next, err := s.Arrange(to)
	if err != nil {
		return Report{}, err
	}
	r := Report{InstallsCRDs: pods.MayCreateCRDs(old.Desired) || pods.MayCreateCRDs(next.Desired)}
	applied := slices.DeleteFunc(slices.Clone(next.Placed), func(obj objects.Object) bool { return obj.Hook })
	if newInputs || objects.Digest(old.Desired...) != objects.Digest(next.Desired...) {
		for _, event := range []objects.HookEvent{objects.PreUpgrade, objects.PostUpgrade} {
			for _, step := range helmhooks.Steps(next.Placed, func(string) (objects.HookEvent, string) { return event, "" }) {
				r.Hooks = append(r.Hooks, Hook{step.ID, event})
				// A Job or a Pod is recreated for each run. Other hooks are updated in place.
				if !step.RunsToCompletion() && find(applied, step.ID) == nil {
					applied = append(applied, step.Object)
				}
			}
		}
	}
	live := slices.DeleteFunc(old.Placed, func(obj objects.Object) bool { return !remains(obj) })
	for _, obj := range applied {
		r.apply(find(live, obj.ID), obj)
	}
	return r, r.drop(live, next.Placed)
}

// remains reports whether an object is in the cluster once its version has been applied.
func remains(obj objects.Object) bool {
	return !obj.Hook || obj.Schedule.At(objects.PreInstall, objects.PostInstall, objects.PreUpgrade, objects.PostUpgrade) &&
		(!obj.Schedule.DeleteOnSuccess || obj.IsVolume())
}

func find(objs []objects.Object, id objects.ID) *objects.Object {
	if i := slices.IndexFunc(objs, func(obj objects.Object) bool { return obj.ID == id }); i >= 0 {
		return &objs[i]
	}
	return nil
}

// Immutable is an object with changes that the API server does not make in place.
type Immutable struct {
	objects.ID
	Fields []string
	// Kept is set if the object would be replaced, were it not marked as kept.
	Kept bool
	// NewPods is set for a StatefulSet whose successor cannot adopt its pods.
	NewPods bool
}

// Job is a Job, other than a hook, that the upgrade runs.
type Job struct {
	objects.ID
	// Again is set if the old version has the Job too. IfExpired is set if it runs only where its TTL has deleted the old Job.
	Again, IfExpired bool
}

// Claim is a volume or a claim that is retained although nothing uses it, or a StatefulSet whose Template created such claims.
type Claim struct {
	objects.ID
	Template string
}

// apply notes what writing next would do. old is nil if it is new.
func (r *Report) apply(old *objects.Object, next objects.Object) {
	switch {
	case next.TokenFor != "": // The runtime adds these Secrets itself.
	case old == nil:
		if !next.Hook {
			r.Added++
		}
		r.run(next, Job{ID: next.ID})
	case objects.Digest(*old) != objects.Digest(next):
		if !next.Hook {
			r.Changed++
		}
		r.update(*old, next)
	}
}

func (r *Report) update(old, next objects.Object) {
	found := Immutable{ID: next.ID, Fields: immutableFields(old, next)}
	if next.Wave == objects.WaveCRD {
		r.compareCRDs(old, next)
	}
	switch {
	case len(found.Fields) == 0 && next.IsClaim():
		before, after := kube.Typed[corev1.PersistentVolumeClaim](old.Content), kube.Typed[corev1.PersistentVolumeClaim](next.Content)
		if fields := uncertainFields(before, after); len(fields) > 0 {
			r.Uncertain = append(r.Uncertain, Immutable{ID: next.ID, Fields: fields})
		}
	case len(found.Fields) == 0:
		if next.IsJob() && apply.JobDigest(old) != apply.JobDigest(next) && kube.Typed[batchv1.Job](old.Content).Spec.TTLSecondsAfterFinished != nil {
			r.run(next, Job{ID: next.ID, Again: true, IfExpired: true})
		}
	case next.Wave == objects.WaveCRD || next.IsVolume():
		r.Refused = append(r.Refused, found)
	case old.Keep || next.Keep:
		found.Kept = true
		r.Refused = append(r.Refused, found)
	case next.IsJob():
		r.Replaced = append(r.Replaced, found)
		r.run(next, Job{ID: next.ID, Again: true})
	case next.IsStatefulSet():
		before, after := kube.Typed[appsv1.StatefulSet](old.Content), kube.Typed[appsv1.StatefulSet](next.Content)
		found.NewPods = apply.AddsClaim(before, after)
		r.Replaced = append(r.Replaced, found)
		r.leaveClaims(old, after.Spec.VolumeClaimTemplates)
	default:
		r.Replaced = append(r.Replaced, found)
	}
}

func (r *Report) run(obj objects.Object, job Job) {
	if obj.IsJob() && !ptr.Deref(kube.Typed[batchv1.Job](obj.Content).Spec.Suspend, false) {
		r.Jobs = append(r.Jobs, job)
	}
}

// leaveClaims reports the claim templates of a StatefulSet that are not in staying.
func (r *Report) leaveClaims(set objects.Object, staying []corev1.PersistentVolumeClaim) {
	for _, template := range kube.Typed[appsv1.StatefulSet](set.Content).Spec.VolumeClaimTemplates {
		if !slices.ContainsFunc(staying, func(c corev1.PersistentVolumeClaim) bool { return c.Name == template.Name }) {
			r.Claims = append(r.Claims, Claim{set.ID, template.Name})
		}
	}
}

// drop notes what becomes of the live objects that next lacks.
func (r *Report) drop(live, next []objects.Object) error {
	var inventory objects.Inventory
	if err := inventory.Track(live); err != nil {
		return err
	}
	abandoned := impact.Abandoned(inventory.Leaving(next))
	r.LosesWorkload = !abandoned.WithFinalizers
	if err := inventory.Track(next); err != nil {
		return err
	}
	for _, e := range inventory.Entries {
		if !e.Dropped || e.TokenFor != "" {
			continue
		}
		if !e.Hook {
			r.Dropped++
		}
		switch obj := *find(live, e.ID); {
		case e.Wave == objects.WaveCRD:
			r.Kinds = append(r.Kinds, kindOf(kube.Typed[definition](obj.Content)))
		case e.IsVolume():
			r.Claims = append(r.Claims, Claim{ID: e.ID})
		case e.Keep || apply.Retained(e):
			r.Kept = append(r.Kept, e.ID)
		case e.IsStatefulSet():
			r.leaveClaims(obj, nil)
			fallthrough
		default:
			r.Pruned = append(r.Pruned, e.ID)
		}
	}
	return nil
}
