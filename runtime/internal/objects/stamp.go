package objects

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/internal/objects/fields"
)

// This file tells whether a live object is still what the record says that we applied. Two things can have happened to it:
//
//   - Someone else has changed it. That takes fields out of our managed fields, which the fingerprint covers.
//   - We have applied other content, and the record does not know: the provider crashed before it saved the record, or
//     the record or the cluster was restored from a backup. Each object therefore carries a stamp, which is an annotation
//     with a digest of the content that was applied.

const (
	// StampSuffix follows the provider's API group in the name of the annotation.
	StampSuffix = "/spr-applied"
	stampBytes  = 6
	// keptSuffix ends the stamp of an object that the plan keeps, so that the object stays even if the record is lost.
	keptSuffix       = ",keep"
	fingerprintBytes = 12
	// unknownFingerprint matches no object.
	unknownFingerprint = "unknown"
)

func (o Owner) stampKey() string { return string(o.Group) + StampSuffix }

// StampOn returns the stamp of a live object. An object that v0.2.0 or an earlier release applied has none.
func (o Owner) StampOn(live metav1.Object) string { return live.GetAnnotations()[o.stampKey()] }

// markedAsKept reports whether a live object itself says that it stays, by its stamp or by an annotation.
func (o Owner) markedAsKept(live metav1.Object) bool {
	return AskedToKeep(live) || strings.HasSuffix(o.StampOn(live), keptSuffix)
}

// SetStamp puts a stamp on content that is about to be applied.
func (o Owner) SetStamp(content *unstructured.Unstructured, stamp string) {
	content.SetAnnotations(labels.Merge(content.GetAnnotations(), labels.Set{o.stampKey(): stamp}))
}

// Stamp returns the stamp that the entry's object had after the last recorded apply.
func (e Entry) Stamp() string {
	_, stamp, _ := strings.Cut(e.Fingerprint, "/")
	return stamp
}

// stamp sets the Stamp of each object. A plan that only adds objects would change no stamp, and a record from before that plan
// would look current. The stamps of a few objects, the witnesses, therefore also cover the IDs of all objects.
func stamp(objs []Object) {
	ids, first := make([]string, len(objs)), -1
	for i, obj := range objs {
		ids[i] = fmt.Sprint(obj.Location, obj.Group, obj.ID)
		if mayWitness(obj) && (first < 0 || objs[first].Wave == obj.Wave && ids[i] < ids[first]) {
			first = i
		}
	}
	slices.Sort(ids)
	for i := range objs {
		obj, hash := &objs[i], sha256.New()
		hash.Write(obj.json())
		if obj.Witness = i == first || obj.IsNamespace(); obj.Witness {
			_, _ = fmt.Fprint(hash, ids)
		}
		obj.Stamp = fmt.Sprintf("%x", hash.Sum(nil)[:stampBytes])
		if obj.Keep {
			obj.Stamp += keptSuffix
		}
	}
}

func mayWitness(obj Object) bool {
	return (obj.Wave == WaveBase || obj.Wave == WaveWorkload) && !obj.Hook && !obj.RunsToCompletion() && !obj.IsVolume()
}

// FingerprintOn returns a text that changes when the desired object changes, or when the live object drifts. It hashes our
// managed fields, which detects drift without comparing values that the API server has defaulted.
func (obj Object) FingerprintOn(live metav1.Object, owner Owner) string {
	var managed *metav1.FieldsV1
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == owner.Manager() && entry.Operation == metav1.ManagedFieldsOperationApply {
			managed = entry.FieldsV1
		}
	}
	// A metadata read and a full read return the managed fields in different key orders.
	var ordered any
	raw, _ := json.Marshal(managed)
	_ = json.Unmarshal(raw, &ordered)
	raw, _ = json.Marshal(ordered)

	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "[%q,%s,%s]\n", live.GetUID(), obj.json(), raw)
	return strings.TrimSuffix(fmt.Sprintf("%x/%s", hash.Sum(nil)[:fingerprintBytes], owner.StampOn(live)), "/")
}

// UnrecordedError means that we have applied an object with content that is neither in the record nor in the plan.
// It wraps a Conflict, because the reconcile has to start again from a corrected record.
type UnrecordedError struct{ Entry Entry }

func (e UnrecordedError) Error() string {
	return e.Entry.String() + " was applied from a plan that the record does not know"
}

func (e UnrecordedError) Unwrap() error {
	return apierrors.NewConflict(schema.GroupResource{}, e.Entry.Name, nil)
}

// CheckStamp returns an UnrecordedError if we have put a stamp on live that is neither the entry's nor the plan's. A stamp that
// someone else wrote, as `kubectl rollout undo` does, is ordinary drift.
func (o Owner) CheckStamp(obj Object, entry Entry, live metav1.Object) error {
	// A kept object leaves the inventory when a plan drops it, and a later plan may have it again.
	returning := entry.Fingerprint == "" && o.markedAsKept(live)
	if obj.Hook || returning || entry.Fingerprint == unknownFingerprint || slices.Contains([]string{"", obj.Stamp, entry.Stamp()}, o.StampOn(live)) ||
		!fields.Of(live, o.Manager()).Ours("metadata", "annotations", o.stampKey()) {
		return nil
	}
	return UnrecordedError{obj.Entry}
}
