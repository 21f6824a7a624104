// Package takeover makes an installation by Helm, Flux or kubectl ours. An ordinary upgrade then brings it to the plan.
//
// A [Survey] finds the installation and writes nothing. [Installation.Preview] lets the upgrade be checked as if the
// installation were ours. [Handover] then takes the objects over, and needs only the record.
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

// Survey looks for the objects of a plan that other tools have installed.
type Survey struct {
	Clusters objects.Clusters
	Platform Platform
	Record   *record.Record
	// Force is set if the tenant confirms that tools which we cannot inspect no longer manage the objects.
	Force bool
}

type Installation struct {
	// Foreign are the objects to take over: the plan's objects, and the objects that only a release has.
	Foreign []objects.Entry
	// Left are resources of the service's kinds that only a release has. They stay as user resources.
	Left         []objects.ID
	Releases     []Release
	HelmReleases []record.HelmRelease
	// Running is false if only leftovers such as CRDs were found.
	Running bool

	// Obstacles are the objects that cannot be taken over.
	Obstacles []objects.Outcome
	// Needed are the HelmReleases that others depend on.
	Needed []objects.Outcome
	// AtStake are the objects that the take-over would delete from releases that may contain more than the service.
	AtStake []objects.Entry
}

// Empty reports whether there is nothing to take over, and nothing in the way.
func (i Installation) Empty() bool { return len(i.Foreign)+len(i.HelmReleases)+len(i.Obstacles) == 0 }

func (i Installation) Release(key types.NamespacedName) *Release {
	if n := slices.IndexFunc(i.Releases, func(r Release) bool { return r.NamespacedName == key }); n >= 0 {
		return &i.Releases[n]
	}
	return nil
}

// observation is an object of the plan that exists.
type observation struct {
	objects.Entry
	from       objects.Origin
	controller *metav1.OwnerReference
	ours       bool
}

// Run looks for the installation. plan must include the hooks.
func (s Survey) Run(ctx context.Context, plan []objects.Object) (Installation, error) {
	var found Installation
	seen, err := s.observe(ctx, plan)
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
	found.Needed, err = flux{s.Clusters.ControlPlane, s.Platform}.needed(ctx, helmReleases)
	if err != nil {
		return found, err
	}
	for _, obj := range seen {
		release := found.Release(obj.from.Release)
		found.Running = found.Running || obj.Wave == objects.WaveWorkload && !obj.RunsToCompletion() && (!obj.ours || s.Record.Upgrade.State == record.UpgradeIdle)
		if obj.ours && release == nil && obj.from.ActiveReconciler() == "" {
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

// observe returns the plan's objects that exist. It skips namespaces, which are the tenant's, and the objects of other
// services.
func (s Survey) observe(ctx context.Context, plan []objects.Object) ([]observation, error) {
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
		if one.from.ActiveReconciler() == objects.OriginOf(obj.Content).ActiveReconciler() {
			one.from.Reconciler, one.from.HelmRelease = "", types.NamespacedName{} // The plan's own manifests carry these labels.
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

// begun reports whether the take-over of the object is already recorded, so that the annotation is no longer needed.
func (s Survey) begun(id objects.ID) bool {
	return slices.ContainsFunc(s.Record.Inventory.Entries, func(e objects.Entry) bool { return e.ID == id && e.Foreign })
}

func (s Survey) forceAdvice() string {
	return ". Make that tool stop managing it without deleting anything, and then set the annotation " + s.Clusters.Owner.Group.TakeOver() + "=" + api.TakeOverForce
}

// helmReleases returns the HelmReleases that can be removed, and for each other HelmRelease why it cannot.
func (s Survey) helmReleases(ctx context.Context, seen []observation) ([]helmRelease, map[types.NamespacedName]string, error) {
	f, obstacles := flux{s.Clusters.ControlPlane, s.Platform}, map[types.NamespacedName]string{}
	var found []helmRelease
	if !s.Record.TakeOver.EverFinished() || len(s.Record.Inventory.Entries) == 0 {
		// This provider's earlier code created these HelmReleases. They count even if they have installed nothing yet.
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
			// An uninstall leaves Flux's labels on the CRDs from crds/, and those CRDs name no release.
			installed := slices.ContainsFunc(seen, func(other observation) bool { return other.from.HelmRelease == key && other.from.Release.Name != "" })
			// During a handover, the HelmRelease may be missing because we deleted it.
			if (installed || !served) && !ref.OnPlatform && !s.Force && !s.Record.TakeOver.InProgress() {
				obstacles[key] = "is reconciled by " + obj.from.ActiveReconciler() + ", which may be on another cluster" + s.forceAdvice()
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
	// A release with another name may share only its crds/ with the plan, and those CRDs do not name their release.
	return findReleases(ctx, s.Clusters.ControlPlane, types.NamespacedName{}, func(r Release) bool { return slices.ContainsFunc(crds, r.has) })
}

// addSurplus adds to found the objects that the release has and the plan does not.
func (s Survey) addSurplus(ctx context.Context, found *Installation, release Release, plan []objects.Object) error {
	planned := map[objects.ID]bool{}
	for _, obj := range plan {
		planned[obj.ID] = true
	}
	var shared, surplus []objects.Entry
	for _, e := range release.objects {
		if e.IsNamespace() {
			continue
		} else if planned[e.ID] {
			shared = append(shared, e)
			continue
		}
		live, err := s.Clusters.Metadata(ctx, e)
		if err != nil {
			return err
		}
		if live == nil || !s.Clusters.Owner.Unowned(live) && !s.Clusters.Owner.Owns(live) {
			continue
		}
		// The object may have moved to another release. A CRD from crds/ names no release.
		if from := objects.OriginOf(live); from.Release != release.NamespacedName && (e.Wave != objects.WaveCRD || !from.Helm || from.Release.Name != "") {
			continue
		}
		mapping, err := s.Clusters.ControlPlane.RESTMapper().RESTMapping(e.GroupKind())
		if err != nil {
			return err
		}
		// A chart may render the tenant's own resources from its values, as Velero's chart does for Schedules.
		if crd := objects.CRD(mapping.Resource.GroupResource().String()); planned[crd] || release.has(crd) {
			found.Left = append(found.Left, e.ID)
		} else {
			surplus = append(surplus, e)
		}
	}
	found.Foreign = append(found.Foreign, surplus...)
	found.AtStake = append(found.AtStake, doubtful(release, shared, surplus)...)
	return nil
}

// doubtful returns the objects that would be deleted although they may not belong to the service. For example, a release
// that shares a CRD with the plan may be a monitoring stack, a release with subcharts may be the tenant's application, and a
// resource of another operator may be a database.
func doubtful(release Release, shared, surplus []objects.Entry) []objects.Entry {
	workloads := func(entries []objects.Entry) []objects.Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e objects.Entry) bool { return e.Wave != objects.WaveWorkload || e.RunsToCompletion() })
	}
	onlyCRDs := func(entries []objects.Entry) bool {
		return !slices.ContainsFunc(entries, func(e objects.Entry) bool { return e.Wave != objects.WaveCRD })
	}
	custom := slices.DeleteFunc(slices.Clone(surplus), func(e objects.Entry) bool { return e.Wave != objects.WaveCustom || e.Keep })
	switch dropped, staying := workloads(surplus), workloads(shared); {
	case len(dropped) > 0 && (release.composite || len(staying) == 0):
		return append(dropped, custom...)
	case len(staying) == 0 && len(surplus) > len(shared), onlyCRDs(shared) && !onlyCRDs(surplus):
		return surplus
	default:
		return custom
	}
}
