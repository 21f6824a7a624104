package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// ObjectRemover is the Remover for a service whose objects are in the inventory.
type ObjectRemover struct {
	Tenant  platform.Tenant
	Records *record.Store
	Stored  record.StoredObjects
	Owner   objects.Owner
	// Exempt matches the objects that the service creates for itself.
	Exempt []guard.Match
	// Settle is how long a write takes to reach all API servers of a ControlPlane.
	Settle time.Duration
	// Workload is set if the provider uses a workload cluster.
	Workload bool
	// AllowUnfenced is set if the tenant accepts that a CRD is deleted with no fence.
	AllowUnfenced bool
	// ReadsSecrets is set if the plan may put a tenant's Secret into the service.
	ReadsSecrets bool
	Notes        *status.Notes
}

func (o ObjectRemover) UsesWorkload(rec *record.Record) bool {
	return rec.Inventory.OnWorkload() || rec.Inventory.State == objects.Lost && o.Workload
}

// Remove implements Remover. It needs neither the config nor the plan.
func (o ObjectRemover) Remove(ctx context.Context, rec *record.Record, on platform.Clusters, part Part) error {
	r := removal{Part: part, remover: o, rec: rec, clusters: o.Owner.In(on), permit: o.permit(rec, on), controlPlane: on.ControlPlane}
	if on.ControlPlane != nil {
		r.dependents = dependents{Guard: on.ControlPlane.Guard, Clusters: r.clusters, Record: rec}
	}
	switch part.Stage {
	case record.StageOwnResources:
		return r.ownResources(ctx)
	case record.StageTeardown:
		// The API server fails requests for a webhook or APIService with no backend, so these are deleted before the pods.
		if err := r.waves(ctx, objects.WaveRegistration); err != nil || !part.Unregister {
			return err
		}
		return r.unregister(ctx)
	case record.StageWorkloads:
		return r.workloads(ctx)
	default:
		return r.remainder(ctx)
	}
}

// permit lets a teardown delete the service's objects with their data, but no CRD that has resources.
func (o ObjectRemover) permit(rec *record.Record, on platform.Clusters) objects.Permit {
	check := impact.Check{On: on, Owner: o.Owner, Record: rec, Scope: guard.Scope{Exempt: o.Exempt}}
	return check.Permit(impact.PermitOptions{Uninstall: true, HideNames: true, Counted: o.Notes.Metrics.CountCheck})
}

type removal struct {
	Part
	remover      ObjectRemover
	rec          *record.Record
	clusters     objects.Clusters
	permit       objects.Permit
	controlPlane *platform.Cluster
	// dependents is the zero value if the ControlPlane is not connected.
	dependents dependents
}

// ownResources deletes the plan's custom resources while their controller still runs, and waits until it has finalized their
// dependents. Shared resources wait for StageRemainder, because without our owner annotation they would block.
func (r removal) ownResources(ctx context.Context) error {
	owned, err := r.clusters.Owned(ctx, r.entries(objects.WaveCustom))
	if err != nil {
		return err
	}
	var ours []objects.Entry
	for _, own := range owned {
		if !own.Shared {
			ours = append(ours, own.Entry)
		}
	}
	gated, fenced := r, once(ctx, r.fenceOwnedCRDs)
	gated.Gate = func(ctx context.Context, e objects.Entry) error {
		if err := fenced(ctx, e); err != nil || r.Gate == nil {
			return err
		}
		return r.Gate(ctx, e)
	}
	if err := awaited(gated.remove(ctx, ours)); err != nil {
		return err
	}
	switch finalizing, err := r.dependents.Finalizing(ctx); {
	case err != nil:
		return awaited(nil, err)
	case len(finalizing) > 0:
		return status.Waiting(status.RemovingResources, "Waiting for the service to finalize what its own resources have made: %s", text.List(finalizing, shown))
	}
	return nil
}

// fenceOwnedCRDs keeps new resources out of the CRDs that are deleted with the plan's custom resources. The teardown's own
// fence comes too late for those.
func (r removal) fenceOwnedCRDs(ctx context.Context) error {
	owned, err := impact.NewTracer(r.clusters, r.rec).OwnedCRDs(ctx)
	if err != nil {
		return err
	}
	fences := &impact.Fences{
		Cluster: r.controlPlane, Owner: r.remover.Owner, Record: r.rec, Settle: r.remover.Settle, Optional: r.remover.AllowUnfenced,
		Save: func(ctx context.Context) error { return r.remover.Records.Save(ctx, r.rec) },
	}
	if err = fences.RefuseCreates(ctx, owned, time.Now()); errors.Is(err, objects.ErrFencePending) {
		return raising(impact.FencePoll)
	}
	return err
}

func (r removal) workloads(ctx context.Context) error {
	for _, e := range r.entries(objects.WaveWorkload) {
		if r.SpareClaims && e.IsStatefulSet() && !e.Keep {
			if err := r.clusters.DisownClaims(ctx, e); err != nil {
				return awaited(nil, err)
			}
		}
	}
	// A repair cannot restore the webhooks that the service registered itself, so they are deleted only after the last
	// check.
	gated, unregister := r, sync.OnceValue(func() error { return r.unregister(ctx) })
	gated.Gate = func(ctx context.Context, e objects.Entry) error {
		if r.Gate != nil {
			if err := r.Gate(ctx, e); err != nil {
				return err
			}
		}
		return unregister()
	}
	pending, err := gated.remove(ctx, r.entries(objects.WaveWorkload))
	if err == nil && len(pending) > 0 {
		// The pods may register their webhooks again while they stop.
		err = r.unregister(ctx)
		if err == nil && (r.rec.Teardown.Forced || len(r.rec.Teardown.Lineage.Owners)+len(r.remover.Exempt) > 0) {
			err = r.dependents.UnblockOwners(ctx)
		}
	}
	return awaited(pending, err)
}

// unregister removes the webhooks and APIServices that would be left with no backend.
func (r removal) unregister(ctx context.Context) error {
	removed, err := unregister(ctx, r.clusters, r.permit, r.rec)
	for _, id := range removed {
		r.remover.Notes.EventAbout(id, "RegistrationRemoved", id.String()+" is removed, because it calls only Services that are deleted with the service")
	}
	return err
}

// remainder runs after the pods are deleted, so it must not wait for anything that only the service could do.
func (r removal) remainder(ctx context.Context) error {
	if err := r.unregister(ctx); err != nil {
		return awaited(nil, err)
	}
	if !r.rec.Teardown.Forced {
		if err := r.waves(ctx, objects.WaveCustom); err != nil {
			return err
		}
	}
	if err := r.aggregatedRoles(ctx); err != nil {
		return err
	}
	if err := r.waves(ctx, objects.WaveNamespace, objects.WaveBase); err != nil {
		return err
	}
	if err := r.dependents.Release(ctx); err != nil {
		return awaited(nil, err)
	}
	if err := r.crds(ctx); err != nil {
		return err
	}
	return r.recreatedRoles(ctx)
}

// aggregatedRoles deletes the aggregated ClusterRoles before the roles that they select, so that the aggregator rarely
// rewrites them.
func (r removal) aggregatedRoles(ctx context.Context) error {
	roles, err := aggregatedRoles(ctx, r.clusters, r.entries(objects.WaveBase))
	if err != nil || len(roles) == 0 {
		return awaited(nil, err)
	}
	deleted := &r.rec.Teardown.Aggregated
	deleted.Since = metav1.NowMicro()
	for _, role := range roles {
		if !slices.Contains(deleted.Roles, role.Name) {
			deleted.Roles = append(deleted.Roles, role.Name)
		}
	}
	if err := r.remover.Records.Save(ctx, r.rec); err != nil {
		return err
	}
	_, err = r.remove(ctx, roles)
	return awaited(nil, err)
}

// recreatedRoles waits for any write that the aggregator had in flight, and deletes the roles that it recreated.
func (r removal) recreatedRoles(ctx context.Context) error {
	if r.clusters.ControlPlane == nil {
		return nil
	}
	if left := max(r.remover.Settle, time.Second) - time.Since(r.rec.Teardown.Aggregated.Since.Time).Abs(); left > 0 {
		return status.Waiting(status.RemovingResources, "Making sure that the aggregated ClusterRoles do not come back").RetryAfter(left)
	}
	return awaited(nil, removeRecreatedRoles(ctx, r.clusters.ControlPlane, r.permit, r.rec.Teardown.Aggregated.Roles))
}

func (r removal) crds(ctx context.Context) error {
	pending, err := r.remove(ctx, r.entries(objects.WaveCRD))
	if r.rec.Teardown.Forced || r.rec.Teardown.Fence.Unavailable() {
		return awaited(nil, err) // The gate spared every CRD, so someone else deleted any that is terminating.
	}
	for _, crd := range pending {
		if err := r.finalizeExempt(ctx, crd.Name); err != nil {
			return err
		}
	}
	return awaited(pending, err)
}

func (r removal) waves(ctx context.Context, waves ...objects.Wave) error {
	return awaited(r.remove(ctx, r.entries(waves...)))
}

func (r removal) entries(waves ...objects.Wave) []objects.Entry {
	return slices.DeleteFunc(r.rec.Inventory.Select(waves...), func(e objects.Entry) bool { return !r.clusters.Reach(e.ID) || r.SpareClaims && e.IsClaim() })
}

// remove deletes entries, and returns the objects that are still terminating.
func (r removal) remove(ctx context.Context, entries []objects.Entry) ([]objects.Outcome, error) {
	outcomes, err := r.clusters.Remove(ctx, r.permit, entries, r.Gate)
	r.remover.Notes.Saw(outcomes...)
	return objects.InPhase(outcomes, api.ResourceTerminating), err
}

// awaited returns a Stop if a removal failed or has not finished.
func awaited(pending []objects.Outcome, err error) error {
	switch {
	case errors.As(err, new(*status.Stop)):
		return err // It may be an interruption, which Explain would unwrap.
	case err != nil:
		return status.Explain(err, status.RemovingResources)
	case len(pending) > 0:
		return status.Waiting(status.RemovingResources, "Waiting for these to be deleted: %s", status.Describe(pending))
	}
	return nil
}

// finalizeExempt removes the finalizers from the exempt objects of a terminating CRD, because the service is no longer there
// to do it.
func (r removal) finalizeExempt(ctx context.Context, crdName string) error {
	if len(r.remover.Exempt) == 0 {
		return nil
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := r.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: crdName}, crd); err != nil {
		return client.IgnoreNotFound(err)
	}
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}
	scope := guard.Scope{Exempt: r.remover.Exempt}
	_, err := kube.EachItem(ctx, r.clusters.ControlPlane, kube.MetadataList(kind), 500, func(obj *metav1.PartialObjectMetadata) error {
		obj.SetGroupVersionKind(kind)
		if obj.DeletionTimestamp == nil || !scope.Exempts(kind.GroupKind(), obj) {
			return nil
		}
		if err := kube.PatchMetadata(ctx, r.clusters.ControlPlane, obj, func() { obj.Finalizers = nil }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the finalizers of the exempt %s %s: %w", kind.Kind, text.Name(obj.Namespace, obj.Name), err)
		}
		return nil
	})
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// aggregator is the field manager of the controller that fills in aggregated ClusterRoles. It works from a cache and writes
// with server-side apply, so it can recreate a role that was just deleted.
const aggregator = "clusterrole-aggregation-controller"

// aggregatedRoles returns the entries that are aggregated ClusterRoles and still have to be deleted.
func aggregatedRoles(ctx context.Context, clusters objects.Clusters, entries []objects.Entry) ([]objects.Entry, error) {
	var roles []objects.Entry
	for _, e := range entries {
		if e.Group != rbacv1.GroupName || e.Kind != "ClusterRole" {
			continue
		}
		role := &rbacv1.ClusterRole{}
		if err := clusters.At(e.ID).Get(ctx, client.ObjectKey{Name: e.Name}, role); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s: %w", e, err)
		}
		if role.AggregationRule != nil && role.DeletionTimestamp == nil && clusters.Owner.Removes(e, role) {
			roles = append(roles, e)
		}
	}
	return roles, nil
}

// removeRecreatedRoles deletes each named ClusterRole that the aggregator has recreated.
func removeRecreatedRoles(ctx context.Context, cluster client.Reader, permit objects.Permit, names []string) error {
	for _, name := range names {
		role := &rbacv1.ClusterRole{}
		err := cluster.Get(ctx, client.ObjectKey{Name: name}, role)
		if err == nil && wasRecreated(role) {
			err = permit.Delete(ctx, objects.Entry{ID: objects.InControlPlane(rbacv1.SchemeGroupVersion.WithKind("ClusterRole").GroupKind(), "", name)}, role,
				client.Preconditions{UID: &role.UID, ResourceVersion: &role.ResourceVersion})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the ClusterRole %s again: %w", name, err)
		}
	}
	return nil
}

// wasRecreated reports whether a role has nothing but rules from the aggregator. A role with no rules has no field manager.
func wasRecreated(role *rbacv1.ClusterRole) bool {
	return role.AggregationRule == nil && len(role.Labels)+len(role.Annotations)+len(role.OwnerReferences)+len(role.Finalizers) == 0 &&
		(len(role.Rules) == 0 || len(role.ManagedFields) > 0) &&
		!slices.ContainsFunc(role.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != aggregator })
}
