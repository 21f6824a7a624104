// Package inventory keeps the record of what a service consists of, and applies,
// observes and removes those objects. It reports what happened to each one, and
// leaves status and Events to its caller.
package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	recordKey    = "record.json"
	recordFormat = 1
)

// Stage is how far the deletion of a service has come. It is stored.
type Stage string

// The stages, in order.
const (
	StageServing        Stage = ""
	StageBeforeTeardown Stage = "BeforeTeardown"
	StageOwnResources   Stage = "OwnResources"
	StageFence          Stage = "Fence"
	StageTeardown       Stage = "Teardown"
	StageWorkloads      Stage = "Workloads"
	StageRemainder      Stage = "Remainder"
	StageAfterTeardown  Stage = "AfterTeardown"
	// StageDone means that the service is uninstalled. Only access is left to release.
	StageDone Stage = "Done"
	// StageLeft is StageDone for a ControlPlane that was left as it is.
	StageLeft Stage = "Left"
)

// Record is all that deletion needs to know. It is written before the side
// effects that it announces, so it may name what never came to exist.
type Record struct {
	Format int `json:"format"`
	// UID is that of the service object to which the stage belongs.
	UID   types.UID `json:"uid"`
	Stage Stage     `json:"stage,omitempty"`
	// Started is set once anything may have been installed.
	Started bool `json:"started,omitempty"`
	// Served is set once a migrated provider has had the service ready.
	Served bool `json:"served,omitempty"`
	// Lost is set while the record replaces a lost one and lacks its entries.
	Lost bool `json:"lost,omitempty"`
	// Fence is set while a fence may be up.
	Fence bool `json:"fence,omitempty"`
	// Unfenced is set if the teardown goes ahead with no fence.
	Unfenced bool `json:"unfenced,omitempty"`
	// Forced is set if the teardown skipped the check.
	Forced  bool    `json:"forced,omitempty"`
	Entries []Entry `json:"entries,omitempty"`
}

// LostRecord stands in for a record of which nothing is known.
func LostRecord() *Record { return &Record{Lost: true, Fence: true} }

// Announce adds the wanted objects to the record, in their order. Entries that
// are no longer wanted follow them, marked as dropped, until they are pruned.
func (r *Record) Announce(wanted []Object) {
	known := make(map[ID]Entry, len(r.Entries))
	for _, e := range r.Entries {
		known[e.ID] = e
	}
	entries := make([]Entry, 0, len(wanted))
	for _, obj := range wanted {
		e := obj.Entry
		e.Fingerprint, e.Established = known[e.ID].Fingerprint, known[e.ID].Established
		// What was once kept in a namespace may still be there.
		e.Keep = e.Keep || e.Wave == WaveNamespace && known[e.ID].Keep
		entries = append(entries, e)
		delete(known, e.ID)
	}
	for _, e := range r.Entries {
		if _, unwanted := known[e.ID]; unwanted {
			e.Dropped = true
			entries = append(entries, e)
		}
	}
	r.Entries = entries
}

// Select returns the entries in the given waves.
func (r *Record) Select(waves ...Wave) []Entry {
	return slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return !slices.Contains(waves, e.Wave) })
}

// Store keeps one record in a ConfigMap. A write fails if the ConfigMap has
// changed since Load, so two processes cannot both act on one stage.
type Store struct {
	client    client.Client
	configMap *corev1.ConfigMap
}

// NewStore returns the store for the ConfigMap with the name, labels and
// annotations of template. The client must read live.
func NewStore(c client.Client, template *corev1.ConfigMap) *Store {
	return &Store{client: c, configMap: template}
}

// Load returns the record, or nil if there is none. A damaged one counts as lost.
func (s *Store) Load(ctx context.Context) (*Record, error) {
	key, live := client.ObjectKeyFromObject(s.configMap), &corev1.ConfigMap{}
	if err := s.client.Get(ctx, key, live); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the record %s: %w", key, err)
	}
	s.configMap = live

	record := &Record{}
	err := json.Unmarshal([]byte(live.Data[recordKey]), record)
	switch {
	case record.Format > recordFormat:
		return nil, fmt.Errorf("the record %s has format %d, from a later release of the provider; run that release", key, record.Format)
	case err != nil || record.Format != recordFormat:
		return LostRecord(), nil //nolint:nilerr // It can be rebuilt.
	}
	return record, nil
}

// Save writes the record if it has changed.
func (s *Store) Save(ctx context.Context, record *Record) error {
	record.Format = recordFormat
	data, err := json.Marshal(record)
	if err != nil || s.configMap.Data[recordKey] == string(data) {
		return err
	}
	next := s.configMap.DeepCopy()
	next.Data = map[string]string{recordKey: string(data)}
	if next.ResourceVersion == "" {
		err = s.client.Create(ctx, next)
	} else {
		err = s.client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("writing the record %s: %w", client.ObjectKeyFromObject(next), err)
	}
	s.configMap = next
	return nil
}

// Exists reports whether Load or Save has seen a record.
func (s *Store) Exists() bool { return s.configMap.ResourceVersion != "" }

// Delete removes the record, if it exists.
func (s *Store) Delete(ctx context.Context) error {
	if !s.Exists() {
		return nil
	}
	if err := s.client.Delete(ctx, s.configMap); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the record %s: %w", client.ObjectKeyFromObject(s.configMap), err)
	}
	return nil
}
