package record

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
		rec.Inventory.DistrustFingerprints() // Those releases put no stamp on an object, so a write before a crash left no trace.
	}
	// They also stored what a failed hook had written, which may quote a tenant's Secret.
	for _, attempt := range []*objects.HookAttempt{&rec.Upgrade.Hooks.Attempt, &rec.Teardown.DeleteHooks.Attempt} {
		if attempt.Failure != "" {
			attempt.Failure = "has failed"
		}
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

// storedFormat is the format that this runtime writes. Format 1 has the same fields, so it is read as it is.
// The number was raised because v0.1.0 would apply the hooks among the objects as ordinary objects.
const storedFormat = 2

// result is the result of one Plan.Once. It is stored under its name in a Secret, as gzipped JSON.
type result struct {
	Format int `json:"format"`
	// Inputs is the SHA-256 of the inputs.
	Inputs  string                       `json:"inputs"`
	Objects []*unstructured.Unstructured `json:"objects"`
	// Hooks is set instead of Objects for the delete hooks.
	Hooks []objects.Object `json:"hooks,omitempty"`
}

// objects returns nil only if r is nil.
func (r *result) objects() []client.Object {
	if r == nil {
		return nil
	}
	objs := make([]client.Object, len(r.Objects))
	for i, obj := range r.Objects {
		objs[i] = obj
	}
	return objs
}

func (r result) pack() ([]byte, error) {
	r.Format = storedFormat
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(compressor).Encode(r), compressor.Close())
	return data.Bytes(), err
}

// resultIn returns nil if secret has no result of that name. A result that cannot be read is an
// error, because building it again would change the passwords of a running service.
func resultIn(secret *corev1.Secret, name string) (*result, error) {
	data, ok := secret.Data[name]
	if !ok {
		return nil, nil
	}
	r := &result{}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(r)
	}
	switch key := client.ObjectKeyFromObject(secret); {
	case r.Format > storedFormat:
		return nil, fmt.Errorf("the Secret %s has format %d, from a later release of the provider; run that release", key, r.Format)
	case err != nil || r.Format < 1:
		return nil, fmt.Errorf("the Secret %s is damaged. Restore it, or delete it and any copy on a workload cluster to get new objects with new passwords", key)
	}
	return r, nil
}

func hash(inputs string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(inputs))) }
