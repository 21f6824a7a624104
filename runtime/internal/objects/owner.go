package objects

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
)

const (
	annotationSuffix = "/spr-owner"
	annotationFormat = "v1/"
	managerPrefix    = "spr:"
)

// Owner is one service object of one provider. Its mark is an annotation on the
// live objects. The mark holds no UID, so that a service object that is made
// again adopts what its predecessor orphaned.
type Owner struct {
	Group api.Group
	Key   types.NamespacedName
}

func (o Owner) annotationKey() string   { return string(o.Group) + annotationSuffix }
func (o Owner) annotationValue() string { return annotationFormat + o.Key.String() }

// Manager is the field manager. The API server allows 128 bytes.
func (o Owner) Manager() string {
	name := managerPrefix + string(o.Group)
	return name[:min(len(name), 128)]
}

// Owns reports whether obj carries our mark.
func (o Owner) Owns(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.annotationKey()] == o.annotationValue()
}

// WhyForeign says why an existing object may not be written, if it may not.
func (o Owner) WhyForeign(live metav1.Object, adopt bool) string {
	switch mark := live.GetAnnotations()[o.annotationKey()]; {
	case o.Owns(live):
		return ""
	case mark != "":
		return "belongs to the service object " + strings.TrimPrefix(mark, annotationFormat)
	case o.Shared(live) || adopt:
		return ""
	default:
		by := OriginOf(live).String()
		if by != "" {
			by = ", but by " + by
		}
		return fmt.Sprintf("was not made by this provider%s; to take it over, set the annotation %s=true on the service object", by, o.Group.TakeOver())
	}
}

// Unowned reports whether no service object of any provider has marked obj.
func (o Owner) Unowned(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.annotationKey()] == "" && !o.Shared(obj)
}

// Claim adds our mark to a live object.
func (o Owner) Claim(live metav1.Object) {
	live.SetAnnotations(labels.Merge(live.GetAnnotations(), labels.Set{o.annotationKey(): o.annotationValue()}))
}

// Shared reports whether another provider has marked obj.
func (o Owner) Shared(obj metav1.Object) bool {
	for key := range obj.GetAnnotations() {
		if strings.HasSuffix(key, annotationSuffix) && key != o.annotationKey() {
			return true
		}
	}
	return false
}

// Annotate puts our mark, and no other, on content.
func (o Owner) Annotate(content *unstructured.Unstructured) {
	annotations := map[string]string{o.annotationKey(): o.annotationValue()}
	for key, value := range content.GetAnnotations() {
		// Manifests exported from a cluster carry marks, which are not theirs to give.
		if !strings.HasSuffix(key, annotationSuffix) {
			annotations[key] = value
		}
	}
	content.SetAnnotations(annotations)
}

// Removes reports whether a teardown deletes the live object of an entry. That of a
// namespace or a CRD is never certain.
func (o Owner) Removes(e Entry, live metav1.Object) bool {
	return e.Wave != WaveNamespace && e.Wave != WaveCRD && !e.Keep && o.Owns(live) && !o.Shared(live) && !AskedToKeep(live)
}
