package objects

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const fingerprintBytes = 12

// With returns the object with other content.
func (obj Object) With(content *unstructured.Unstructured) Object {
	obj.Content, obj.encoded = content, nil
	return obj
}

func (obj Object) json() []byte {
	if obj.encoded != nil {
		return obj.encoded
	}
	data, _ := json.Marshal(obj.Content.Object) // It came from JSON.
	return data
}

// Digest changes when any of the objects does, and not with their order.
func Digest(objs ...Object) string {
	sums := make([][]byte, len(objs))
	for i, obj := range objs {
		sum := sha256.Sum256(obj.json())
		sums[i] = append(sum[:], obj.Location...)
	}
	slices.SortFunc(sums, bytes.Compare)
	sum := sha256.Sum256(bytes.Join(sums, nil))
	return fmt.Sprintf("%x", sum[:fingerprintBytes])
}

// FingerprintOn changes when the wish does, or the live object drifts from it.
// Whoever changes or removes one of our fields takes it out of our field set, so
// that set shows drift without a comparison of values that the server has defaulted.
func (obj Object) FingerprintOn(live metav1.Object, owner Owner) string {
	var fields *metav1.FieldsV1
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == owner.Manager() && entry.Operation == metav1.ManagedFieldsOperationApply {
			fields = entry.FieldsV1
		}
	}
	// The two kinds of read give the field set in different key orders.
	var ordered any
	raw, _ := json.Marshal(fields)
	_ = json.Unmarshal(raw, &ordered)
	raw, _ = json.Marshal(ordered)

	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "[%q,%s,%s]\n", live.GetUID(), obj.json(), raw)
	return fmt.Sprintf("%x", hash.Sum(nil)[:fingerprintBytes])
}
