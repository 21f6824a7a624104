package provider

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

// removeRemainder is past the point of no return: a user resource that turns up
// now keeps its CRD, but does not bring the service back. With the service gone,
// it must wait for nothing that only the service could do.
func (p *pass) removeRemainder(ctx context.Context) error {
	if !p.record.Forced {
		if err := p.remove(ctx, p.record.Select(inventory.WaveCustom), nil); err != nil {
			return err
		}
	}
	if err := p.remove(ctx, p.record.Select(inventory.WaveNamespace, inventory.WaveBase), nil); err != nil {
		return err
	}
	return runSteps(ctx, p.removeCRDs, p.reportLeftovers)
}

func (p *pass) removeCRDs(ctx context.Context) error {
	crds := p.record.Select(inventory.WaveCRD)
	if p.record.Forced || p.record.Unfenced {
		// This only takes our mark off the shared ones.
		_, err := p.clusters.Remove(ctx, crds, func(context.Context, inventory.Entry) error { return inventory.ErrSpare })
		return err
	}
	err := p.remove(ctx, crds, p.spareIfUsed)
	for _, crd := range inPhase(p.outcomes, api.ResourceTerminating) {
		if err := p.finalizeExempt(ctx, crd.Name); err != nil {
			return err
		}
	}
	return err
}

// spareIfUsed is the last look before a CRD goes, and takes its objects with it.
// Any of our own that are still there were meant to stay, so they count too.
func (p *pass) spareIfUsed(ctx context.Context, crd inventory.Entry) error {
	result := p.look(ctx, guard.Scope{CRDs: []string{crd.Name}, Exempt: p.scope.Exempt})
	switch result.Verdict() {
	case guard.Clear:
		return nil
	case guard.Blocked:
		return inventory.ErrSpare
	}
	if converts, _ := p.clusters.UsesConversionWebhook(ctx, crd); converts {
		return inventory.ErrSpare // The webhook went with the service, so the list may never work again.
	}
	return failing(api.ReasonCheckFailed, "%s", result.Message())
}

// finalizeExempt takes the finalizers off the exempt objects of a CRD that is being
// deleted. They are the service's own, and it is no longer there to do that.
func (p *pass) finalizeExempt(ctx context.Context, crdName string) error {
	if len(p.scope.Exempt) == 0 {
		return nil
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := p.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: crdName}, crd); err != nil {
		return client.IgnoreNotFound(err)
	}
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}
	for _, exempt := range p.scope.Exempt {
		if !exempt.Covers(kind.GroupKind()) {
			continue
		}
		selector, _ := metav1.LabelSelectorAsSelector(cmp.Or(exempt.Selector, &metav1.LabelSelector{}))
		list := metadataListOf(kind)
		if err := p.clusters.ControlPlane.List(ctx, list, client.MatchingLabelsSelector{Selector: selector}); err != nil && !meta.IsNoMatchError(err) {
			return client.IgnoreNotFound(err)
		}
		for i := range list.Items {
			obj := &list.Items[i]
			if obj.SetGroupVersionKind(kind); obj.DeletionTimestamp == nil {
				continue
			}
			if err := patchMetadata(ctx, p.clusters.ControlPlane, obj, func() { obj.Finalizers = nil }); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("removing the finalizers of the exempt %s %s: %w", kind.Kind, text.Name(obj.Namespace, obj.Name), err)
			}
		}
	}
	return nil
}
