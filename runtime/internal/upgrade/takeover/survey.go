// Package takeover turns an installation that another tool made into one that we might have
// made, from which an ordinary change leads to the plan.
//
// A [Survey] finds the installation and writes nothing. [Installation.Preview] lets the change be
// checked as if it were ours. [Handover] makes it so, from the record alone.
package takeover

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
)

// Survey looks for what other tools have installed of a plan.
type Survey struct {
	Clusters objects.Clusters
	Platform Platform
	Record   *record.Record
	// Force is set if the tenant says that the reconcilers which we cannot ask have let go.
	Force bool
}

// Installation is what a survey has found.
type Installation struct {
	// Foreign are the objects to take: those of the plan, and those that only a release has.
	Foreign []objects.Entry
	// Left are the resources of the service's kinds that only a release has. They are the tenant's.
	Left         []objects.ID
	Releases     []Release
	HelmReleases []record.HelmRelease
	// Running is set unless these are mere leftovers, such as CRDs.
	Running bool

	// Obstacles are objects that cannot be taken.
	Obstacles []objects.Outcome
	// Doubted are the releases that may be more than the service, or something else, and AtStake would go with them.
	Doubted []Release
	AtStake []objects.Entry
}

// Empty reports whether there is nothing to take over, and nothing in the way.
func (i Installation) Empty() bool { return len(i.Foreign)+len(i.HelmReleases)+len(i.Obstacles) == 0 }

// Release returns the one of that name, or nil.
func (i Installation) Release(key types.NamespacedName) *Release {
	if n := slices.IndexFunc(i.Releases, func(r Release) bool { return r.NamespacedName == key }); n >= 0 {
		return &i.Releases[n]
	}
	return nil
}

// observation is an object of the plan that exists.
type observation struct {
	objects.Entry
	from objects.Origin
	// controller is its owner, if it has one.
	controller *metav1.OwnerReference
	ours       bool
}

// Run takes the plan with its hooks.
func (s Survey) Run(ctx context.Context, plan []objects.Object) (Installation, error) {
	var found Installation
	seen, err := s.sight(ctx, plan)
	if err != nil {
		return found, err
	}
	helmReleases, obstacles, err := s.helmReleases(ctx, seen)
	if err != nil {
		return found, err
	}
	found.Releases, err = s.releases(ctx, seen, helmReleases)
	if err != nil {
		return found, err
	}
	for _, r := range helmReleases {
		found.HelmReleases = append(found.HelmReleases, r.ref)
	}
	for _, obj := range seen {
		release := found.Release(obj.from.Release)
		found.Running = found.Running || obj.Wave == objects.WaveWorkload && !obj.RunsToEnd() && (!obj.ours || s.Record.Upgrade.State == record.UpgradeIdle)
		if obj.ours && release == nil && obj.from.Rival() == "" {
			continue
		}
		if why := s.obstacle(obj, release, obstacles[obj.from.HelmRelease]); why != "" {
			found.Obstacles = append(found.Obstacles, objects.Outcome{ID: obj.ID, Phase: api.ResourceConflict, Message: why, Unapplied: true})
		}
		found.Foreign = append(found.Foreign, obj.Entry)
	}
	for _, release := range found.Releases {
		found.Running = found.Running || release.status != "uninstalled"
		if err := s.addSurplus(ctx, &found, release, plan); err != nil {
			return found, err
		}
	}
	return found, nil
}

// sight leaves out namespaces, which are the tenant's, and what belongs to another service.
func (s Survey) sight(ctx context.Context, plan []objects.Object) ([]observation, error) {
	var seen []observation
	owner := s.Clusters.Owner
	for _, obj := range plan {
		if obj.Location != api.LocationControlPlane || obj.IsNamespace() || slices.ContainsFunc(seen, func(other observation) bool { return other.ID == obj.ID }) {
			continue
		}
		live, err := s.Clusters.Metadata(ctx, obj.Entry)
		if err != nil {
			return nil, err
		}
		if live == nil || owner.Owns(live) && s.Record.TakeOver.EverFinished() || !owner.Owns(live) && !owner.Unowned(live) {
			continue
		}
		one := observation{Entry: obj.Entry, from: objects.OriginOf(live), controller: metav1.GetControllerOf(live), ours: owner.Owns(live)}
		if one.from.Rival() == objects.OriginOf(obj.Content).Rival() {
			one.from.Reconciler, one.from.HelmRelease = "", types.NamespacedName{} // The manifests were exported with these traces.
		}
		seen = append(seen, one)
	}
	return seen, nil
}

func (s Survey) obstacle(obj observation, release *Release, ofHelmRelease string) string {
	switch {
	case obj.controller != nil:
		return fmt.Sprintf("is run by the %s %s, which has to orphan it first", obj.controller.Kind, obj.controller.Name)
	case obj.from.Reconciler != "" && !s.Force && !s.begun(obj.ID):
		return "is reconciled by " + obj.from.Reconciler + s.forceAdvice()
	case ofHelmRelease != "":
		return ofHelmRelease
	case release != nil && release.busy() && obj.from.HelmRelease.Name == "":
		return fmt.Sprintf("belongs to %s, which is %s. If no Helm command is running, end that with `helm rollback`", release, release.status)
	default:
		return ""
	}
}

// begun reports whether the object is on record to be taken, which no longer needs the annotation.
func (s Survey) begun(id objects.ID) bool {
	return slices.ContainsFunc(s.Record.Inventory.Entries, func(e objects.Entry) bool { return e.ID == id && e.Foreign })
}

func (s Survey) forceAdvice() string {
	return ". Have that let go without deleting anything, and then set the annotation " + s.Clusters.Owner.Group.TakeOver() + "=" + api.TakeOverForce
}

// helmReleases returns those that we can retire, and for each of the others why not.
func (s Survey) helmReleases(ctx context.Context, seen []observation) ([]helmRelease, map[types.NamespacedName]string, error) {
	f, obstacles := flux{s.Clusters.ControlPlane, s.Platform}, map[types.NamespacedName]string{}
	var found []helmRelease
	if !s.Record.TakeOver.EverFinished() || len(s.Record.Inventory.Entries) == 0 {
		// These are of our own earlier code, and count even if they have installed nothing yet.
		all, _, err := f.list(ctx, f.locate(s.Platform.Credentials))
		if err != nil {
			return nil, nil, err
		}
		found = slices.DeleteFunc(all, func(r helmRelease) bool { return !r.uses(s.Platform.Credentials) })
	}
	for _, obj := range seen {
		key := obj.from.HelmRelease
		if _, judged := obstacles[key]; judged || key.Name == "" {
			continue
		}
		obstacles[key] = ""
		ref := f.locate(key)
		all, served, err := f.list(ctx, ref)
		if err != nil {
			return nil, nil, err
		}
		r := named(all, ref)
		if r == nil {
			// An uninstall leaves the labels on crds/, which name no release.
			installed := slices.ContainsFunc(seen, func(other observation) bool { return other.from.HelmRelease == key && other.from.Release.Name != "" })
			// During a handover, it may be one that we have retired.
			if (installed || !served) && !ref.OnPlatform && !s.Force && !s.Record.TakeOver.InProgress() {
				obstacles[key] = "is reconciled by " + obj.from.Rival() + ", which may be on another cluster" + s.forceAdvice()
			}
			continue
		}
		if why := f.obstacle(*r, s.Clusters.Owner.Group); why != "" {
			obstacles[key] = fmt.Sprintf("is reconciled by %s, %s", ref, why)
		} else if named(found, ref) == nil {
			found = append(found, *r)
		}
	}
	return found, obstacles, nil
}

func (s Survey) releases(ctx context.Context, seen []observation, helmReleases []helmRelease) ([]Release, error) {
	var keys []types.NamespacedName
	var crds []objects.ID
	for _, r := range helmReleases {
		keys = append(keys, r.release())
	}
	for _, obj := range seen {
		keys = append(keys, obj.from.Release)
		if obj.Wave == objects.WaveCRD && obj.from.Helm && !obj.ours {
			crds = append(crds, obj.ID)
		}
	}
	var found []Release
	for i, key := range keys {
		if key.Name == "" || slices.Contains(keys[:i], key) {
			continue
		}
		some, err := findReleases(ctx, s.Clusters.ControlPlane, key, func(r Release) bool { return r.NamespacedName == key })
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	if len(found) > 0 || len(crds) == 0 {
		return found, nil
	}
	// Under another name, a release may have only its crds/ in common with the plan, and those do not name it.
	return findReleases(ctx, s.Clusters.ControlPlane, types.NamespacedName{}, func(r Release) bool { return slices.ContainsFunc(crds, r.has) })
}
