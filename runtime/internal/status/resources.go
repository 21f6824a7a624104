package status

import (
	"cmp"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	maxResourceMessage = 300
	// maxResourceBytes leaves room for the blockers and the spec within the 1.5 MiB that etcd stores.
	maxResourceBytes = 512 << 10
	// resourceOverhead is the size of one resource in JSON, without its strings.
	resourceOverhead = 120
)

// Describe explains the first two outcomes and counts the rest, which status.resources lists.
func Describe(outcomes []objects.Outcome) string {
	var some []string
	for _, o := range outcomes[:min(len(outcomes), 2)] {
		some = append(some, o.ID.String()+" ("+text.Abridge(o.Message, maxResourceMessage)+")")
	}
	return text.Sample(some, int64(len(outcomes)))
}

// resources lists the inventory, with the state that this reconcile observed for each object.
func resources(rec *record.Record, outcomes []objects.Outcome) []api.Resource {
	seen := map[objects.ID]objects.Outcome{}
	for _, outcome := range outcomes {
		seen[outcome.ID] = outcome
	}
	var all []api.Resource
	show := func(id objects.ID, keep bool) {
		all = append(all, api.Resource{
			APIGroup: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Location: id.Location,
			Keep: keep, Phase: cmp.Or(seen[id].Phase, api.ResourceUnknown), Message: text.Abridge(seen[id].Message, maxResourceMessage),
		})
	}
	switch {
	case rec == nil:
	case len(rec.Inventory.Entries) == 0:
		for _, obstacle := range outcomes {
			show(obstacle.ID, false)
		}
	default:
		for _, e := range rec.Inventory.Entries {
			if _, observed := seen[e.ID]; observed || !e.Hook && !rec.Teardown.Stage.After(record.StageThatRemoves(e.Wave)) {
				show(e.ID, e.Keep)
			}
		}
	}
	return all
}

// bounded returns as many resources as fit into status, in their order. Resources with a message are the last to be left
// out.
func bounded(all []api.Resource) []api.Resource {
	budget, fits := maxResourceBytes, make([]bool, len(all))
	for _, withMessage := range []bool{true, false} {
		for i, r := range all {
			if (r.Message != "") == withMessage {
				// JSON may double a message, which is full of quotes.
				budget -= resourceOverhead + len(r.APIGroup) + len(r.Kind) + len(r.Namespace) + len(r.Name) + 2*len(r.Message)
				fits[i] = budget >= 0
			}
		}
	}
	if !slices.Contains(fits, false) {
		return all
	}
	var shown []api.Resource
	for i, r := range all {
		if fits[i] {
			shown = append(shown, r)
		}
	}
	return shown
}
