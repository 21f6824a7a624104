package apply

import (
	"context"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// Retained reports whether an object stays, in the cluster and on record, when a plan drops it.
// A CRD thus goes on guarding. What a hook left, such as a password, a chart need not render again.
func Retained(e objects.Entry) bool {
	return e.Wave == objects.WaveCRD || e.IsVolume() || e.Hook && !e.RunsToEnd()
}

// PruneAdmission removes the dropped webhooks and policies. They go before anything is
// applied: once their pods are replaced, they would refuse what the change still has to write.
func PruneAdmission(ctx context.Context, clusters objects.Clusters, inv *objects.Inventory) error {
	dropped := slices.DeleteFunc(inv.Select(objects.WaveRegistration), func(e objects.Entry) bool { return !e.Dropped || !e.IsAdmission() || Retained(e) })
	_, err := clusters.Remove(ctx, dropped, nil)
	return err
}

// Prune removes what the plan has dropped, and forgets it once it is gone. Each wave
// waits for the last, so that a custom resource goes while its controller runs.
func Prune(ctx context.Context, clusters objects.Clusters, inv *objects.Inventory, gate objects.Gate) ([]objects.Outcome, error) {
	var outcomes []objects.Outcome
	for _, wave := range slices.Backward(objects.ApplyOrder) {
		staying, err := drop(ctx, clusters, slices.DeleteFunc(inv.Select(wave), func(e objects.Entry) bool { return !e.Dropped }), gate)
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

// drop returns those of entries that are Retained or Terminating.
func drop(ctx context.Context, clusters objects.Clusters, entries []objects.Entry, gate objects.Gate) ([]objects.Outcome, error) {
	existing, err := clusters.Existing(ctx, slices.DeleteFunc(slices.Clone(entries), func(e objects.Entry) bool { return !Retained(e) }))
	if err != nil {
		return nil, err
	}
	going := slices.DeleteFunc(entries, Retained)
	for _, e := range going {
		if e.IsStatefulSet() && !e.Keep {
			if err := clusters.DisownClaims(ctx, e); err != nil {
				return nil, err
			}
		}
	}
	outcomes, err := clusters.Remove(ctx, going, gate)
	for _, e := range existing {
		outcomes = append(outcomes, objects.Outcome{ID: e.ID, Phase: api.ResourceRetained, Message: "is not part of this version"})
	}
	return outcomes, err
}
