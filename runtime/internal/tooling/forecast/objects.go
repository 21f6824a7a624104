package forecast

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
)

// Immutable is an object with changes that the API server does not make in place.
type Immutable struct {
	objects.ID
	Fields []string
	// Kept is set if it is refused only for being marked as kept.
	Kept bool
	// NewPods is set for a StatefulSet whose successor cannot adopt its pods.
	NewPods bool
}

// Job is one that runs, and is no hook.
type Job struct {
	objects.ID
	// Again is set if the old version has it, and IfExpired if it runs only where its TTL has removed that one.
	Again, IfExpired bool
}

// Claim is a volume or a claim that stays though nothing uses it, or a StatefulSet with the template of such claims.
type Claim struct {
	objects.ID
	Template string
}

// apply notes what writing next would do. old is nil if it is new.
func (r *Report) apply(old *objects.Object, next objects.Object) {
	switch {
	case next.TokenFor != "": // The runtime's own.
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
		r.reshape(old, next)
	}
	switch {
	case len(found.Fields) == 0 && next.IsClaim():
		if fields := uncertainFields(typed[corev1.PersistentVolumeClaim](old.Content), typed[corev1.PersistentVolumeClaim](next.Content)); len(fields) > 0 {
			r.Uncertain = append(r.Uncertain, Immutable{ID: next.ID, Fields: fields})
		}
	case len(found.Fields) == 0:
		if next.IsJob() && apply.Work(old) != apply.Work(next) && typed[batchv1.Job](old.Content).Spec.TTLSecondsAfterFinished != nil {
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
		before, after := typed[appsv1.StatefulSet](old.Content), typed[appsv1.StatefulSet](next.Content)
		found.NewPods = apply.AddsClaim(before, after)
		r.Replaced = append(r.Replaced, found)
		r.leaveClaims(old, after.Spec.VolumeClaimTemplates)
	default:
		r.Replaced = append(r.Replaced, found)
	}
}

func (r *Report) run(obj objects.Object, job Job) {
	if obj.IsJob() && !ptr.Deref(typed[batchv1.Job](obj.Content).Spec.Suspend, false) {
		r.Jobs = append(r.Jobs, job)
	}
}

// leaveClaims notes the templates of a StatefulSet that are not among those that stay.
func (r *Report) leaveClaims(set objects.Object, staying []corev1.PersistentVolumeClaim) {
	for _, template := range typed[appsv1.StatefulSet](set.Content).Spec.VolumeClaimTemplates {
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
			r.Kinds = append(r.Kinds, kindOf(typed[definition](obj.Content)))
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
