package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// Remove halts until the part of the service that goes in one stage is gone from the
// given clusters. It needs neither the config nor the plan.
func (i Installer) Remove(ctx context.Context, record *inventory.Record, on access.Clusters, what inventory.Removal) error {
	r := remover{Removal: what, record: record, clusters: on.For(i.Owner), exempt: i.Exempt, notes: i.Notes}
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
	exempt   []guard.Match
	notes    *report.Notes
}

// ownResources removes the plan's custom resources while their controller runs.
// Shared ones wait for the remainder: without our mark they would block.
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
	return awaited(r.remove(ctx, ours))
}

func (r remover) workloads(ctx context.Context) error {
	for _, e := range r.entries(inventory.WaveWorkload) {
		if r.SpareClaims && e.IsStatefulSet() && !e.Keep {
			if err := r.clusters.DisownClaims(ctx, e); err != nil {
				return awaited(nil, err)
			}
		}
	}
	return r.waves(ctx, inventory.WaveWorkload)
}

// remainder runs with the service gone, so it must wait for nothing that only the
// service could do.
func (r remover) remainder(ctx context.Context) error {
	if !r.record.Forced {
		if err := r.waves(ctx, inventory.WaveCustom); err != nil {
			return err
		}
	}
	if err := r.waves(ctx, inventory.WaveNamespace, inventory.WaveBase); err != nil {
		return err
	}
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
	for _, exempt := range r.exempt {
		if !exempt.Covers(kind.GroupKind()) {
			continue
		}
		selector, _ := metav1.LabelSelectorAsSelector(cmp.Or(exempt.Selector, &metav1.LabelSelector{}))
		list := kube.MetadataList(kind)
		if err := r.clusters.ControlPlane.List(ctx, list, client.MatchingLabelsSelector{Selector: selector}); err != nil && !meta.IsNoMatchError(err) {
			return client.IgnoreNotFound(err)
		}
		for i := range list.Items {
			obj := &list.Items[i]
			obj.SetGroupVersionKind(kind)
			if obj.DeletionTimestamp == nil {
				continue
			}
			if err := kube.PatchMetadata(ctx, r.clusters.ControlPlane, obj, func() { obj.Finalizers = nil }); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("removing the finalizers of the exempt %s %s: %w", kind.Kind, text.Name(obj.Namespace, obj.Name), err)
			}
		}
	}
	return nil
}
