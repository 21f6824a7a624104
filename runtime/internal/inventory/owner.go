package inventory

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/origin"
)

const (
	markSuffix    = "/spr-owner"
	markFormat    = "v1/"
	managerPrefix = "spr:"
)

// Owner is one service object of one provider. Its mark is an annotation on the
// live objects. The mark holds no UID, so that a service object that is made
// again adopts what its predecessor orphaned.
type Owner struct {
	Group api.Group
	Key   types.NamespacedName
}

func (o Owner) markKey() string   { return string(o.Group) + markSuffix }
func (o Owner) markValue() string { return markFormat + o.Key.String() }

// Manager is the field manager. The API server allows 128 bytes.
func (o Owner) Manager() string {
	name := managerPrefix + string(o.Group)
	return name[:min(len(name), 128)]
}

// Marked reports whether obj carries our mark.
func (o Owner) Marked(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.markKey()] == o.markValue()
}

// Objection says why an existing object may not be written, if it may not.
func (o Owner) Objection(live metav1.Object, adopt bool) string {
	switch mark := live.GetAnnotations()[o.markKey()]; {
	case o.Marked(live):
		return ""
	case mark != "":
		return "belongs to the service object " + strings.TrimPrefix(mark, markFormat)
	case o.Shared(live) || adopt:
		return ""
	default:
		by := origin.Of(live).String()
		if by != "" {
			by = ", but by " + by
		}
		return fmt.Sprintf("was not made by this provider%s; to take it over, set the annotation %s=true on the service object", by, o.Group.TakeOver())
	}
}

// Free reports whether no service object of any provider has marked obj.
func (o Owner) Free(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.markKey()] == "" && !o.Shared(obj)
}

// Claim adds our mark to a live object.
func (o Owner) Claim(live metav1.Object) {
	live.SetAnnotations(labels.Merge(live.GetAnnotations(), labels.Set{o.markKey(): o.markValue()}))
}

// Shared reports whether another provider has marked obj.
func (o Owner) Shared(obj metav1.Object) bool {
	for key := range obj.GetAnnotations() {
		if strings.HasSuffix(key, markSuffix) && key != o.markKey() {
			return true
		}
	}
	return false
}

// Mark puts our mark, and no other, on content.
func (o Owner) Mark(content *unstructured.Unstructured) {
	annotations := map[string]string{o.markKey(): o.markValue()}
	for key, value := range content.GetAnnotations() {
		// Manifests exported from a cluster carry marks, which are not theirs to give.
		if !strings.HasSuffix(key, markSuffix) {
			annotations[key] = value
		}
	}
	content.SetAnnotations(annotations)
}
