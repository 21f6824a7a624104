package apply

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// Retained reports whether an object stays in the cluster and in the inventory when a plan drops it. A CRD stays so
// that its user resources still block deletion. A hook's object may hold data, such as a generated password.
// So may a Secret or a ConfigMap, which the check then passes to Inventory.Retain.
func Retained(e objects.Entry) bool {
	return e.Wave == objects.WaveCRD || e.IsVolume() || e.Hook && !e.RunsToCompletion() || e.HoldsKeys() && e.Dropped && !e.Leaving
}

// PruneAdmission deletes the dropped admission webhooks and policies. It runs before anything is applied: once the
// webhook's pods are replaced, it would reject the remaining writes of the upgrade.
func PruneAdmission(ctx context.Context, clusters objects.Clusters, permit objects.Permit, inv *objects.Inventory) error {
	dropped := slices.DeleteFunc(inv.Select(objects.WaveRegistration), func(e objects.Entry) bool { return !e.Dropped || !e.IsAdmission() || Retained(e) })
	_, err := clusters.Remove(ctx, permit, dropped, nil)
	return err
}

// Prune deletes the objects that the plan has dropped, and removes their entries once they are gone. It finishes one
// wave before it starts the next, so that a custom resource is deleted while its controller still runs.
func Prune(ctx context.Context, clusters objects.Clusters, permit objects.Permit, inv *objects.Inventory) ([]objects.Outcome, error) {
	var outcomes []objects.Outcome
	for _, wave := range slices.Backward(objects.ApplyOrder) {
		staying, err := drop(ctx, clusters, permit, slices.DeleteFunc(inv.Select(wave), func(e objects.Entry) bool { return !e.Dropped }))
		outcomes = append(outcomes, staying...)
		if err != nil {
			return outcomes, err
		}
		inv.Entries = slices.DeleteFunc(inv.Entries, func(e objects.Entry) bool {
			return e.Dropped && e.Wave == wave && !slices.ContainsFunc(staying, func(o objects.Outcome) bool { return o.ID == e.ID })
		})
		if len(objects.InPhase(staying, api.ResourceTerminating)) > 0 {
			break
		}
	}
	return outcomes, nil
}

// drop deletes the objects of entries, and returns the ones that are Retained or still Terminating.
func drop(ctx context.Context, clusters objects.Clusters, permit objects.Permit, entries []objects.Entry) ([]objects.Outcome, error) {
	existing, err := clusters.Existing(ctx, slices.DeleteFunc(slices.Clone(entries), func(e objects.Entry) bool { return !Retained(e) }))
	if err != nil {
		return nil, err
	}
	outcomes, err := clusters.Remove(ctx, permit, slices.DeleteFunc(entries, Retained), nil)
	for _, e := range existing {
		outcomes = append(outcomes, objects.Outcome{ID: e.ID, Phase: api.ResourceRetained, Message: "is not part of this version", Hook: e.Hook})
	}
	return outcomes, err
}
