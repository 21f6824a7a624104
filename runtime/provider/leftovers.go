package provider

import (
	"context"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

// reportLeftovers says in Events what the teardown left in the ControlPlane.
func (p *pass) reportLeftovers(ctx context.Context) error {
	// Custom resources are not read: their conversion webhook may be gone.
	existing, err := p.clusters.Existing(ctx, p.record.Select(inventory.WaveNamespace, inventory.WaveCRD, inventory.WaveBase, inventory.WaveWorkload, inventory.WaveRegistration))
	if err != nil {
		return err
	}
	for _, custom := range p.record.Select(inventory.WaveCustom) {
		if custom.Keep || p.record.Forced {
			existing = append(existing, custom)
		}
	}
	ourCRDs, err := p.clusters.Owned(ctx, p.record.Select(inventory.WaveCRD))
	if err != nil {
		return err
	}
	var left, inUse, unreadable []string
	for _, e := range existing {
		if e.Location == api.LocationControlPlane {
			left = append(left, e.String())
		} else if e.Keep {
			left = append(left, e.String()+" (on the workload cluster)")
		}
	}
	for _, crd := range ourCRDs {
		if !crd.Keep {
			inUse = append(inUse, crd.Name)
		}
		if converts, err := p.clusters.UsesConversionWebhook(ctx, crd.Entry); err != nil {
			return err
		} else if converts {
			unreadable = append(unreadable, crd.Name)
		}
	}

	const shown = 10
	switch {
	case p.record.Forced:
		p.notify(warningEvent, "Forced", "The service was removed by force. Its CRDs and their resources stay, and nothing runs their finalizers now")
	case len(inUse) > 0 && !p.record.Unfenced:
		p.notify(warningEvent, "CRDsKept", "These CRDs stay, because resources of theirs still exist or cannot be listed: "+text.List(inUse, shown))
	}
	if len(unreadable) > 0 {
		p.notify(warningEvent, "ConversionWebhookGone", "These CRDs stay without their conversion webhook, so reading their resources may fail: "+text.List(unreadable, shown))
	}
	if len(left) > 0 {
		p.notify(normalEvent, "ResourcesKept", "These stay: "+text.List(left, shown))
	}
	return nil
}
