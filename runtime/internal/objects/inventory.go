// Package objects describes the objects of a service, and reads, writes and deletes them in a
// tenant's clusters. It returns what happened to each object. The caller turns that into status and Events.
package objects

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
)

// Inventory is the part of the record that lists a service's objects. An object is listed before it
// is created, so an entry may name an object that never came to exist. Only this package and those
// below it assign to an Inventory.
type Inventory struct {
	State   InventoryState `json:"state,omitempty"`
	Entries []Entry        `json:"entries,omitempty"`
}

// InventoryState says how far an Inventory can be trusted.
type InventoryState string

const (
	// NotInstalled means that nothing has been written to the tenant's clusters.
	NotInstalled InventoryState = ""
	// Installed means that objects may exist. All of them are listed, unless a migrated provider's own code made them.
	Installed InventoryState = "Installed"
	// Lost means that the record was deleted or damaged, so objects may exist that are not listed.
	Lost InventoryState = "Lost"
)

// Track lists the wanted objects, in their order, and sets the state to Installed. Entries that are
// no longer wanted follow as Dropped until they are pruned. If the list would not fit into the
// record's ConfigMap, Track changes nothing and returns an InvalidError.
func (inv *Inventory) Track(wanted []Object) error {
	known := inv.Index()
	entries, namespaced := make([]Entry, 0, len(wanted)), make(map[ID]bool, len(wanted))
	for i, obj := range wanted {
		if obj.Hook && slices.ContainsFunc(wanted[:i], func(other Object) bool { return other.ID == obj.ID }) {
			continue
		}
		namespaced[obj.ID.withoutNamespace()] = obj.Namespace != ""
		e, was := obj.Entry, cmp.Or(known[obj.ID], &Entry{})
		e.Fingerprint, e.Established, e.Copied, e.Foreign = was.Fingerprint, was.Established, was.Copied, was.Foreign
		e.Ran, e.Replicas, e.Migration, e.CABundle = was.Ran, was.Replicas, was.Migration, was.CABundle
		// An object that an earlier plan kept may still be in the namespace.
		e.Keep = e.Keep || e.Wave == WaveNamespace && was.Keep
		entries = append(entries, e)
		delete(known, e.ID)
	}
	for _, e := range inv.Entries {
		// While a kind is not served, its scope is a guess. An entry with the wrong scope
		// names a wanted object, so pruning that entry would delete the object.
		isNamespaced, sameName := namespaced[e.ID.withoutNamespace()]
		wrongScope := sameName && isNamespaced != (e.Namespace != "")
		if known[e.ID] != nil && !wrongScope {
			e.Dropped, e.Leaving = true, e.Leaving || !e.Dropped
			entries = append(entries, e)
		}
	}
	if size := (Inventory{Entries: entries}).Size(); size > corev1.MaxSecretSize {
		return InvalidError{fmt.Errorf("the record of its %d objects, with those it replaces, would take %d KiB, and the limit is %d KiB; use fewer objects or shorter names",
			len(entries), size>>10, corev1.MaxSecretSize>>10)}
	}
	inv.State, inv.Entries = Installed, entries
	return nil
}

// MarkInstalled is Track for a migrated provider, whose own code installs objects that are not listed.
func (inv *Inventory) MarkInstalled() { inv.State = Installed }

// Add lists those of entries that are not listed yet.
func (inv *Inventory) Add(entries ...Entry) {
	for _, next := range entries {
		if !slices.ContainsFunc(inv.Entries, func(e Entry) bool { return e.ID == next.ID }) {
			inv.Entries = append(inv.Entries, next)
		}
	}
}

// Retain notes that a dropped Secret or ConfigMap stays, because it holds data.
func (inv *Inventory) Retain(id ID) { inv.Index()[id].Leaving = false }

// SetForeign notes whether a take-over has yet to put our owner annotation on a listed object.
func (inv *Inventory) SetForeign(id ID, foreign bool) {
	inv.Entries[slices.IndexFunc(inv.Entries, func(e Entry) bool { return e.ID == id })].Foreign = foreign
}

// Migration returns the progress of a listed CRD's migration, and starts one if there is none.
func (inv *Inventory) Migration(crd string) *Migration {
	entry := inv.Index()[CRD(crd)]
	entry.Migration = cmp.Or(entry.Migration, &Migration{})
	return entry.Migration
}

// EndMigration forgets the migration of a listed CRD.
func (inv *Inventory) EndMigration(crd string) { inv.Index()[CRD(crd)].Migration = nil }

// RestartMigrations takes every unfinished migration back to its first page.
func (inv *Inventory) RestartMigrations() {
	for i, e := range inv.Entries {
		if e.Migration != nil {
			inv.Entries[i].Migration = &Migration{}
		}
	}
}

// DistrustFingerprints makes every applied object count as changed, so that it is checked and applied again.
func (inv *Inventory) DistrustFingerprints() {
	for i, e := range inv.Entries {
		if e.Fingerprint != "" {
			inv.Entries[i].Fingerprint = unknownFingerprint
		}
	}
}

// Distrust lists the entries' objects, and makes them count as changed.
func (inv *Inventory) Distrust(entries ...Entry) {
	inv.Add(entries...)
	index := inv.Index()
	for _, e := range entries {
		index[e.ID].Fingerprint = unknownFingerprint
	}
}

// Distrusted reports whether objects may exist with content that the inventory does not know.
func (inv Inventory) Distrusted() bool {
	return inv.State == Lost || slices.ContainsFunc(inv.Entries, func(e Entry) bool { return e.Fingerprint == unknownFingerprint && !e.Dropped })
}

// Knows reports whether an object of that kind and name is listed as applied, and is not distrusted.
func (inv Inventory) Knows(kind schema.GroupKind, name string) bool {
	return slices.ContainsFunc(inv.Entries, func(e Entry) bool {
		return e.GroupKind() == kind && e.Name == name && e.Fingerprint != "" && e.Fingerprint != unknownFingerprint
	})
}

// Uninstalled forgets what was applied and which Jobs have run, after a teardown has removed the service.
func (inv *Inventory) Uninstalled() {
	for i := range inv.Entries {
		e := &inv.Entries[i]
		e.Fingerprint, e.Established, e.Ran, e.CABundle = "", false, "", ""
	}
}

// MarkLost notes that the inventory no longer says which objects exist.
func (inv *Inventory) MarkLost() { inv.State = Lost }

// EndUpgrade clears the fields that matter only until a plan is fully applied.
func (inv *Inventory) EndUpgrade() {
	for i := range inv.Entries {
		e := &inv.Entries[i]
		e.Leaving, e.Copied, e.Replicas = false, "", nil
	}
}

// Index returns pointers to the entries, by ID.
func (inv Inventory) Index() map[ID]*Entry {
	index := make(map[ID]*Entry, len(inv.Entries))
	for i := range inv.Entries {
		index[inv.Entries[i].ID] = &inv.Entries[i]
	}
	return index
}

// Select returns the entries in the given waves.
func (inv Inventory) Select(waves ...Wave) []Entry {
	return slices.DeleteFunc(slices.Clone(inv.Entries), func(e Entry) bool { return !slices.Contains(waves, e.Wave) })
}

// Leaving returns the entries that an upgrade to wanted drops, or has dropped and may not have pruned yet.
func (inv Inventory) Leaving(wanted []Object) []Entry {
	stays := make(map[ID]bool, len(wanted))
	for _, obj := range wanted {
		stays[obj.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(inv.Entries), func(e Entry) bool { return stays[e.ID] || e.Hook || e.Dropped && !e.Leaving })
}

// OnWorkload reports whether any entry is on the workload cluster.
func (inv Inventory) OnWorkload() bool { return inv.WorkloadNamespace() != "" }

// WorkloadNamespace returns the namespace that has the entries on the workload cluster, or "" if there are none.
func (inv Inventory) WorkloadNamespace() string {
	if i := slices.IndexFunc(inv.Entries, func(e Entry) bool { return e.Location == api.LocationWorkload }); i >= 0 {
		return cmp.Or(inv.Entries[i].Namespace, inv.Entries[i].Name)
	}
	return ""
}

// HasVolumesOnWorkload reports whether the service may have data on the workload cluster.
func (inv Inventory) HasVolumesOnWorkload() bool {
	return slices.ContainsFunc(inv.Entries, func(e Entry) bool { return e.Location == api.LocationWorkload && (e.IsClaim() || e.IsStatefulSet()) })
}

// Checksum changes when the inventory lists other objects. It leaves out namespaces, which are listed only while they are needed.
func (inv Inventory) Checksum() uint32 {
	sum := uint32(1)
	for _, e := range inv.Entries {
		if !e.IsNamespace() {
			sum += crc32.ChecksumIEEE(fmt.Append(nil, e.Location, e.Group, e.ID))
		}
	}
	return sum
}

// Size estimates how many bytes a record with this inventory takes once every object is applied.
func (inv Inventory) Size() int {
	const header, fingerprint, established = 700, len(`,"fingerprint":""`) + 2*fingerprintBytes + 1 + 2*stampBytes, len(`,"established":true`)
	data, _ := json.Marshal(inv.Entries)
	size := header + len(data)
	for _, e := range inv.Entries {
		if e.Fingerprint == "" {
			size += fingerprint
		}
		if e.Wave == WaveCRD && !e.Established {
			size += established
		}
	}
	return size
}
