package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/selfmade"
	"github.com/spr/spr/runtime/internal/text"
)

// Remove halts until the part of the service that goes in one stage is gone from the
// given clusters. It needs neither the config nor the plan.
func (i Installer) Remove(ctx context.Context, record *inventory.Record, on access.Clusters, what inventory.Removal) error {
	r := remover{Removal: what, record: record, records: i.Records, clusters: on.For(i.Owner), exempt: i.Exempt, settle: i.Settle, notes: i.Notes}
	if on.ControlPlane != nil {
		r.dependents = selfmade.Dependents{Guard: on.ControlPlane.Guard, Clusters: r.clusters, Record: record}
	}
	switch what.Stage {
	case inventory.StageOwnResources:
		return r.ownResources(ctx)
	case inventory.StageTeardown:
		// The API server fails requests for a registration with no backend, so these go before the pods.
		return r.waves(ctx, inventory.WaveRegistration)
	case inventory.StageWorkloads:
		return r.workloads(ctx)
	default:
		return r.remainder(ctx)
	}
}

type remover struct {
	inventory.Removal
	record   *inventory.Record
	clusters inventory.Clusters
	records  *inventory.Store
	// dependents is the zero value with no ControlPlane.
	dependents selfmade.Dependents
	exempt     []guard.Match
	settle     time.Duration
	notes      *report.Notes
}

// ownResources removes the plan's custom resources while their controller runs, and
// lets it finalize what they own. Shared ones wait for the remainder: without our mark they would block.
func (r remover) ownResources(ctx context.Context) error {
	owned, err := r.clusters.Owned(ctx, r.entries(inventory.WaveCustom))
	if err != nil {
		return err
	}
	var ours []inventory.Entry
	for _, own := range owned {
		if !own.Shared {
			ours = append(ours, own.Entry)
		}
	}
	if err := awaited(r.remove(ctx, ours)); err != nil {
		return err
	}
	switch going, err := r.dependents.Finalizing(ctx); {
	case err != nil:
		return awaited(nil, err)
	case len(going) > 0:
		return report.Waiting(api.ReasonRemovingResources, "Waiting for the service to finalize what its own resources have made: %s", text.List(going, shown))
	}
	return nil
}

func (r remover) workloads(ctx context.Context) error {
	for _, e := range r.entries(inventory.WaveWorkload) {
		if r.SpareClaims && e.IsStatefulSet() && !e.Keep {
			if err := r.clusters.DisownClaims(ctx, e); err != nil {
				return awaited(nil, err)
			}
		}
	}
	// Nothing could put back what the service has registered, so that goes only behind the last check.
	gated, unregister := r, sync.OnceValue(func() error { return r.unregister(ctx) })
	gated.Gate = func(ctx context.Context, e inventory.Entry) error {
		if r.Gate != nil {
			if err := r.Gate(ctx, e); err != nil {
				return err
			}
		}
		return unregister()
	}
	pending, err := gated.remove(ctx, r.entries(inventory.WaveWorkload))
	if err == nil && len(pending) > 0 {
		// The pods may register it again as they stop.
		err = r.unregister(ctx)
		if err == nil && (r.record.Forced || len(r.record.Lineage.Owners)+len(r.exempt) > 0) {
			err = r.dependents.UnblockOwners(ctx)
		}
	}
	return awaited(pending, err)
}

// unregister removes the webhooks and APIServices that would be left with no backend.
func (r remover) unregister(ctx context.Context) error {
	removed, err := selfmade.Unregister(ctx, r.clusters, r.record)
	for _, id := range removed {
		r.notes.EventAbout(id, "RegistrationRemoved", id.String()+" is removed, because it calls only Services that go with the service")
	}
	return err
}

// remainder runs with the service gone, so it must wait for nothing that only the
// service could do.
func (r remover) remainder(ctx context.Context) error {
	if err := r.unregister(ctx); err != nil {
		return awaited(nil, err)
	}
	if !r.record.Forced {
		if err := r.waves(ctx, inventory.WaveCustom); err != nil {
			return err
		}
	}
	if err := r.aggregatedRoles(ctx); err != nil {
		return err
	}
	if err := r.waves(ctx, inventory.WaveNamespace, inventory.WaveBase); err != nil {
		return err
	}
	if err := r.dependents.Release(ctx); err != nil {
		return awaited(nil, err)
	}
	if err := r.crds(ctx); err != nil {
		return err
	}
	return r.echoes(ctx)
}

// aggregatedRoles removes them ahead of the roles that they draw on, which leaves the
// controller manager little cause to write them again.
func (r remover) aggregatedRoles(ctx context.Context) error {
	roles, err := selfmade.AggregatedRoles(ctx, r.clusters, r.entries(inventory.WaveBase))
	if err != nil || len(roles) == 0 {
		return awaited(nil, err)
	}
	r.record.Aggregated.Add(roles)
	if err := r.records.Save(ctx, r.record); err != nil {
		return err
	}
	_, err = r.remove(ctx, roles)
	return awaited(nil, err)
}

// echoes gives a write that the controller manager had under way time to arrive, and undoes it.
func (r remover) echoes(ctx context.Context) error {
	if r.clusters.ControlPlane == nil {
		return nil
	}
	if left := max(r.settle, time.Second) - time.Since(r.record.Aggregated.Since.Time).Abs(); left > 0 {
		return report.Waiting(api.ReasonRemovingResources, "Making sure that the aggregated ClusterRoles do not come back").RetryAfter(left)
	}
	return awaited(nil, selfmade.RemoveEchoes(ctx, r.clusters.ControlPlane, r.record.Aggregated.Roles))
}

func (r remover) crds(ctx context.Context) error {
	pending, err := r.remove(ctx, r.entries(inventory.WaveCRD))
	if r.record.Forced || r.record.Unfenced {
		return awaited(nil, err) // The gate has spared them all, and any that is going is not our doing.
	}
	for _, crd := range pending {
		if err := r.finalizeExempt(ctx, crd.Name); err != nil {
			return err
		}
	}
	return awaited(pending, err)
}

func (r remover) waves(ctx context.Context, waves ...inventory.Wave) error {
	return awaited(r.remove(ctx, r.entries(waves...)))
}

func (r remover) entries(waves ...inventory.Wave) []inventory.Entry {
	return slices.DeleteFunc(r.record.Select(waves...), func(e inventory.Entry) bool { return !r.clusters.Reach(e.ID) || r.SpareClaims && e.IsClaim() })
}

// remove returns those of entries that are on their way out.
func (r remover) remove(ctx context.Context, entries []inventory.Entry) ([]inventory.Outcome, error) {
	outcomes, err := r.clusters.Remove(ctx, entries, r.Gate)
	r.notes.Saw(outcomes...)
	return inventory.InPhase(outcomes, api.ResourceTerminating), err
}

// awaited halts for a removal that is not over.
func awaited(pending []inventory.Outcome, err error) error {
	switch {
	case errors.As(err, new(*report.Halt)):
		return err
	case err != nil:
		return report.Explain(err, api.ReasonRemovingResources)
	case len(pending) > 0:
		return report.Waiting(api.ReasonRemovingResources, "Waiting for these to go: %s", report.Describe(pending))
	}
	return nil
}

// finalizeExempt takes the finalizers off the exempt objects of a CRD that is being
// deleted. They are the service's own, and it is no longer there to do that.
func (r remover) finalizeExempt(ctx context.Context, crdName string) error {
	if len(r.exempt) == 0 {
		return nil
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := r.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: crdName}, crd); err != nil {
		return client.IgnoreNotFound(err)
	}
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}
	scope := guard.Scope{Exempt: r.exempt}
	for token := ""; ; {
		page := kube.MetadataList(kind)
		if err := r.clusters.ControlPlane.List(ctx, page, client.Limit(500), client.Continue(token)); err != nil && !meta.IsNoMatchError(err) {
			return client.IgnoreNotFound(err)
		}
		for i := range page.Items {
			obj := &page.Items[i]
			obj.SetGroupVersionKind(kind)
			if obj.DeletionTimestamp == nil || !scope.Exempts(kind.GroupKind(), obj) {
				continue
			}
			if err := kube.PatchMetadata(ctx, r.clusters.ControlPlane, obj, func() { obj.Finalizers = nil }); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("removing the finalizers of the exempt %s %s: %w", kind.Kind, text.Name(obj.Namespace, obj.Name), err)
			}
		}
		token = page.Continue
		if token == "" {
			return nil
		}
	}
}
