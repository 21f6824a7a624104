// Package inventory keeps the record of what a service consists of, and applies,
// observes and removes those objects. It reports what happened to each one, and
// leaves status and Events to its caller.
package inventory

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/spr/spr/runtime/api"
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
	// Unproved is set while a fence that had to be raised again is not known to hold.
	Unproved bool `json:"unproved,omitempty"`
	// Unfenced is set if the teardown goes ahead with no fence.
	Unfenced bool `json:"unfenced,omitempty"`
	// Forced is set if the teardown skipped the check.
	Forced bool `json:"forced,omitempty"`
	// Lineage and Aggregated are what a teardown has seen of objects that it has since removed.
	Lineage    Lineage    `json:"lineage,omitzero"`
	Aggregated Aggregated `json:"aggregated,omitzero"`
	// Block is kept here, and not in status, which a tenant can write.
	Block Block `json:"block,omitzero"`
	// Attempt is new each time that the deletion starts over, and empty the first time.
	Attempt types.UID `json:"attempt,omitempty"`
	// Interrupted is when a failure took the deletion back to its start, if that has kept its Attempt.
	Interrupted metav1.Time `json:"interrupted,omitzero"`
	// Conditions are the types of the author's that status may have.
	Conditions []string `json:"conditions,omitempty"`
	// Applied is the plan that was last applied in full.
	Applied Applied `json:"applied,omitzero"`
	// Changing is the digest of a plan that has passed its check and may be applied in part.
	Changing string `json:"changing,omitempty"`
	// Waiting is set while a change waits, to a value that is new for each wait.
	Waiting string `json:"waiting,omitempty"`
	// Inherited is set during the first change of a service that was there before any plan was on record.
	Inherited bool `json:"inherited,omitempty"`
	// Intact is set during a change until it gets to the objects of the applied plan, CRDs aside.
	Intact bool `json:"intact,omitempty"`
	// Handover is set from the check of a take-over until all that it found is ours.
	Handover *Handover `json:"handover,omitempty"`
	// Surveyed is set once a take-over is through, or has found nothing.
	Surveyed bool `json:"surveyed,omitempty"`
	// Hooks is the progress of those of a change, and DeleteHooks that of a deletion's.
	Hooks       Progress `json:"hooks,omitzero"`
	DeleteHooks Progress `json:"deleteHooks,omitzero"`
	Entries     []Entry  `json:"entries,omitempty"`
}

// Applied is a plan, and what it takes to make it again.
type Applied struct {
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// Spec is that of the service object, if the record has room for it.
	Spec     json.RawMessage `json:"spec,omitempty"`
	Releases []Release       `json:"releases,omitempty"`
	// DeleteHooks is set if any are stored.
	DeleteHooks bool `json:"deleteHooks,omitempty"`
}

// Inherits reports whether the service runs with a plan that is not on record, as it does
// after an earlier release of the runtime, an orphaning or the loss of a record.
func (r *Record) Inherits() bool {
	return r.Inherited || r.Started && !r.Lost && r.Applied.Digest == "" && r.Changing == ""
}

// Differs reports whether it takes a change to get to the plan with that digest.
func (r *Record) Differs(digest string) bool { return r.Changing != "" || r.Applied.Digest != digest }

// Finish puts on record that a plan is applied in full.
func (r *Record) Finish(plan Applied) {
	if fullSize(r.Entries)+len(plan.Spec) > corev1.MaxSecretSize/2 {
		plan.Spec = nil
	}
	r.Applied, r.Changing, r.Waiting = plan, "", ""
	r.Inherited, r.Hooks = false, Progress{}
}

// Clone returns a copy whose entries can be changed apart from these.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Entries = slices.Clone(r.Entries)
	return &clone
}

// Index returns the entries by their identity, to be changed in place.
func (r *Record) Index() map[ID]*Entry {
	index := make(map[ID]*Entry, len(r.Entries))
	for i := range r.Entries {
		index[r.Entries[i].ID] = &r.Entries[i]
	}
	return index
}

// Leaving returns the entries that a change to wanted drops, or has dropped and may not have pruned.
func (r *Record) Leaving(wanted []Object) []Entry {
	stays := make(map[ID]bool, len(wanted))
	for _, obj := range wanted {
		stays[obj.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return stays[e.ID] || e.Hook || e.Dropped && !e.Leaving })
}

// Block is why a deletion is held, and since when for that reason.
type Block struct {
	Reason string      `json:"reason"`
	Since  metav1.Time `json:"since"`
}

// Restart takes the deletion back to its beginning.
func (r *Record) Restart() {
	if r.Stage != StageServing || !r.Interrupted.IsZero() {
		r.Attempt, r.Interrupted = uuid.NewUUID(), metav1.Time{}
	}
	r.Stage, r.Forced, r.Unfenced, r.Unproved = StageServing, false, false, false
	r.DeleteHooks = Progress{}
}

// attemptGrace is how long failures may hold a deletion before its hooks' work counts as stale.
const attemptGrace = 10 * time.Minute

// Interrupt is Restart after a failure. A hook that stops the service may be why a check
// failed, and would be so again, so the hooks keep their progress.
func (r *Record) Interrupt(now time.Time) {
	before := *r
	if r.Stage != StageServing {
		before.Interrupted = metav1.NewTime(now)
	}
	r.Restart()
	r.DeleteHooks = before.DeleteHooks
	if now.Sub(before.Interrupted.Time) < attemptGrace {
		r.Attempt, r.Interrupted = before.Attempt, before.Interrupted
	}
}

// LostRecord stands in for a record of which nothing is known.
func LostRecord() *Record { return &Record{Lost: true, Fence: true} }

// Announce adds the wanted objects to the record, in their order. Entries that
// are no longer wanted follow them, marked as dropped, until they are pruned.
// If the record would outgrow its ConfigMap, it stays as it is.
func (r *Record) Announce(wanted []Object) error {
	known := make(map[ID]Entry, len(r.Entries))
	for _, e := range r.Entries {
		known[e.ID] = e
	}
	entries, scoped := make([]Entry, 0, len(wanted)), make(map[ID]bool, len(wanted))
	for i, obj := range wanted {
		if obj.Hook && slices.ContainsFunc(wanted[:i], func(other Object) bool { return other.ID == obj.ID }) {
			continue
		}
		scoped[obj.ID.withoutNamespace()] = obj.Namespace != ""
		e, was := obj.Entry, known[obj.ID]
		e.Fingerprint, e.Established, e.Copied, e.Foreign = was.Fingerprint, was.Established, was.Copied, was.Foreign
		e.Ran, e.Replicas, e.Migration, e.Authority = was.Ran, was.Replicas, was.Migration, was.Authority
		// What was once kept in a namespace may still be there.
		e.Keep = e.Keep || e.Wave == WaveNamespace && was.Keep
		entries = append(entries, e)
		delete(known, e.ID)
	}
	for _, e := range r.Entries {
		// While a kind is not served, its scope is a guess. An entry with the wrong
		// one is a wanted object under another name, and to prune it would delete that.
		namespaced, similar := scoped[e.ID.withoutNamespace()]
		misplaced := similar && namespaced != (e.Namespace != "")
		if _, unwanted := known[e.ID]; unwanted && !misplaced {
			e.Dropped, e.Leaving = true, e.Leaving || !e.Dropped
			entries = append(entries, e)
		}
	}
	if size := fullSize(entries); size > corev1.MaxSecretSize {
		return InvalidError{fmt.Errorf("the record of its %d objects, with those it replaces, would take %d KiB, and the limit is %d KiB; use fewer objects or shorter names",
			len(entries), size>>10, corev1.MaxSecretSize>>10)}
	}
	r.Entries = entries
	return nil
}

// fullSize is the size of a record with these entries once they are all applied.
func fullSize(entries []Entry) int {
	const header, fingerprint, established = 700, len(`,"fingerprint":""`) + 2*fingerprintBytes, len(`,"established":true`)
	data, _ := json.Marshal(entries)
	size := header + len(data)
	for _, e := range entries {
		if e.Fingerprint == "" {
			size += fingerprint
		}
		if e.Wave == WaveCRD && !e.Established {
			size += established
		}
	}
	return size
}

// Add puts on record those of entries that it lacks.
func (r *Record) Add(entries ...Entry) {
	for _, next := range entries {
		if !slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.ID == next.ID }) {
			r.Entries = append(r.Entries, next)
		}
	}
}

// OnWorkload reports whether any entry is on the workload cluster.
func (r *Record) OnWorkload() bool {
	return slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.Location == api.LocationWorkload })
}

// Select returns the entries in the given waves.
func (r *Record) Select(waves ...Wave) []Entry {
	return slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return !slices.Contains(waves, e.Wave) })
}
