package inventory

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/text"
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
		return fmt.Sprintf("exists and was not made by this provider%s; remove it, or hand it over with the annotation %s=%s", madeBy(live), o.markKey(), o.markValue())
	}
}

// madeBy names whoever the metadata of a foreign object points to.
func madeBy(live metav1.Object) string {
	annotations := live.GetAnnotations()
	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return ", but by the Helm release " + text.Truncate(text.Name(annotations["meta.helm.sh/release-namespace"], release), 60)
	}
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "" && entry.Manager != "" {
			return ", but by " + text.Truncate(entry.Manager, 60)
		}
	}
	return ""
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
