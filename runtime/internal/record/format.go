package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/objects"
)

// recordFormat is the format that this runtime writes. Raise it whenever a stored type changes.
const recordFormat = 2

// decode reads a record of any released format. A damaged record counts as lost, because it can be rebuilt.
func decode(data []byte) (*Record, error) {
	rec := &Record{}
	err := json.Unmarshal(data, rec)
	if rec.Format == 1 {
		var old formatOne
		err = json.Unmarshal(data, &old)
		rec = old.migrate()
	}
	switch {
	case rec.Format > recordFormat:
		return nil, fmt.Errorf("has format %d, from a later release of the provider; run that release", rec.Format)
	case err != nil || rec.Format != recordFormat:
		return nil, errDamaged
	case !slices.Contains(stages, rec.Teardown.Stage):
		return nil, fmt.Errorf("has the unknown stage %q", rec.Teardown.Stage)
	}
	return rec, nil
}

var errDamaged = errors.New("is damaged")

// formatOne is a record as v0.1.0 and v0.2.0 wrote it.
type formatOne struct {
	UID                               types.UID
	Stage                             Stage
	Started, Lost, Served             bool
	Fence, Unproved, Unfenced, Forced bool
	Lineage                           Lineage
	Aggregated                        Aggregated
	Block                             Block
	Attempt                           types.UID
	Interrupted                       metav1.Time
	Conditions                        []string
	Applied                           Applied
	Changing, Waiting                 string
	Inherited, Intact, Surveyed       bool
	Handover                          *TakeOver
	Hooks, DeleteHooks                objects.HookProgress
	Entries                           []objects.Entry
}

func (old formatOne) migrate() *Record {
	rec := &Record{
		Format: recordFormat, UID: old.UID,
		Inventory: objects.Inventory{Entries: old.Entries},
		Upgrade:   Upgrade{Applied: old.Applied, Target: old.Changing, Hooks: old.Hooks, HoldID: old.Waiting, Preexisting: old.Inherited},
		TakeOver:  *cmp.Or(old.Handover, &TakeOver{}),
		Teardown: Teardown{
			Stage: old.Stage, Forced: old.Forced, Block: old.Block, Attempt: old.Attempt, Interrupted: old.Interrupted,
			DeleteHooks: old.DeleteHooks, Lineage: old.Lineage, Aggregated: old.Aggregated,
		},
		Status:   Status{Conditions: old.Conditions},
		Migrated: Migrated{WasReady: old.Served},
	}
	switch {
	case old.Lost:
		rec.Inventory.State = objects.Lost
	case old.Started:
		rec.Inventory.State = objects.Installed
	}
	switch {
	case old.Changing != "" && old.Intact:
		rec.Upgrade.State = UpgradePreparing
	case old.Changing != "":
		rec.Upgrade.State = UpgradeApplying
	}
	switch {
	case old.Handover != nil && old.Surveyed:
		rec.TakeOver.State = TakeOverRestarted
	case old.Handover != nil:
		rec.TakeOver.State = TakeOverStarted
	case old.Surveyed:
		rec.TakeOver.State = TakeOverFinished
	}
	switch {
	case old.Unfenced && old.Fence:
		rec.Teardown.Fence = FenceIneffective
	case old.Unfenced:
		rec.Teardown.Fence = FenceSkipped
	case old.Fence && old.Unproved:
		rec.Teardown.Fence = FenceUnproved
	case old.Fence:
		rec.Teardown.Fence = FenceUp
	}
	return rec
}
