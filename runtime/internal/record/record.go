// Package record keeps what the provider must remember about each service on the platform cluster:
// the record in a ConfigMap, and the stored objects in Secrets. Tenants can write the status of
// a service object, so no decision is based on status.
package record

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/objects"
)

// Record is the state of one service. Each part is saved before the side effect that it describes.
// Every package may read every part, but only the package named beside a part changes it.
type Record struct {
	Format int `json:"format"`
	// UID identifies the service object. A new object of the same name keeps the service, but not its teardown.
	UID types.UID `json:"uid"`

	Inventory objects.Inventory `json:"inventory,omitzero"` // package objects
	Upgrade   Upgrade           `json:"upgrade,omitzero"`   // package upgrade
	Rollout   Turn              `json:"rollout,omitzero"`   // package rollout
	Fences    []UpgradeFence    `json:"fences,omitempty"`   // package impact
	TakeOver  TakeOver          `json:"takeOver,omitzero"`  // package takeover
	Teardown  Teardown          `json:"teardown,omitzero"`  // package teardown
	Status    Status            `json:"status,omitzero"`    // package controller
	Migrated  Migrated          `json:"migrated,omitzero"`  // package migrated
}

// Status distinguishes the author's conditions from the conditions of other controllers.
type Status struct {
	Conditions []string `json:"conditions,omitempty"`
}

// Migrated is used for a provider that installs its service with its own code.
type Migrated struct {
	// WasReady is set once that code has reported the service as ready.
	WasReady bool `json:"wasReady,omitempty"`
}

// Lost returns the replacement for a record that was deleted or damaged. It assumes that a fence is up.
func Lost() *Record {
	return &Record{Inventory: objects.Inventory{State: objects.Lost}, Teardown: Teardown{Fence: FenceUp}}
}

// Clone returns a copy whose lists of entries and fences can be changed without affecting r.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Inventory.Entries = slices.Clone(r.Inventory.Entries)
	clone.Fences = slices.Clone(r.Fences)
	return &clone
}

// RunsUnrecordedPlan reports whether the service runs although no applied plan is recorded. That is
// so for a service that v0.1.0 installed, for an adopted orphan, and after the loss of a record.
func (r *Record) RunsUnrecordedPlan() bool {
	return r.Upgrade.Preexisting || r.Inventory.State == objects.Installed && r.Upgrade.Applied.Digest == "" && r.Upgrade.State == UpgradeIdle
}
