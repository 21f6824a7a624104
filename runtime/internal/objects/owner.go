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

// Owner is one service object of one provider. Its live objects have an owner annotation that names it. The annotation
// has no UID, so a recreated service object adopts the objects that its predecessor orphaned.
type Owner struct {
	Group api.Group
	Key   types.NamespacedName
}

func (o Owner) annotationKey() string   { return string(o.Group) + annotationSuffix }
func (o Owner) annotationValue() string { return annotationFormat + o.Key.String() }

// Manager returns the name of our field manager, cut to the 128 bytes that the API server allows.
func (o Owner) Manager() string {
	name := managerPrefix + string(o.Group)
	return name[:min(len(name), 128)]
}

// Owns reports whether obj has our owner annotation.
func (o Owner) Owns(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.annotationKey()] == o.annotationValue()
}

// WhyForeign says why we must not write to an existing object. It returns "" if we may.
func (o Owner) WhyForeign(live metav1.Object, adopt bool) string {
	switch annotation := live.GetAnnotations()[o.annotationKey()]; {
	case o.Owns(live):
		return ""
	case annotation != "":
		return "belongs to the service object " + strings.TrimPrefix(annotation, annotationFormat)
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

// Unowned reports whether obj has no owner annotation from any provider.
func (o Owner) Unowned(obj metav1.Object) bool {
	return obj.GetAnnotations()[o.annotationKey()] == "" && !o.Shared(obj)
}

// Claim adds our owner annotation to a live object.
func (o Owner) Claim(live metav1.Object) {
	live.SetAnnotations(labels.Merge(live.GetAnnotations(), labels.Set{o.annotationKey(): o.annotationValue()}))
}

// Shared reports whether obj has another provider's owner annotation.
func (o Owner) Shared(obj metav1.Object) bool {
	for key := range obj.GetAnnotations() {
		if strings.HasSuffix(key, annotationSuffix) && key != o.annotationKey() {
			return true
		}
	}
	return false
}

// Annotate sets our owner annotation on a desired object, and removes any other owner annotation or stamp.
func (o Owner) Annotate(content *unstructured.Unstructured) {
	annotations := map[string]string{o.annotationKey(): o.annotationValue()}
	for key, value := range content.GetAnnotations() {
		// A manifest that was exported from a cluster may still have one.
		if !strings.HasSuffix(key, annotationSuffix) && !strings.HasSuffix(key, StampSuffix) {
			annotations[key] = value
		}
	}
	content.SetAnnotations(annotations)
}

// Removes reports whether a teardown is certain to delete the live object of an entry. It is false for namespaces and
// CRDs, which a teardown may keep.
func (o Owner) Removes(e Entry, live metav1.Object) bool {
	return e.Wave != WaveNamespace && e.Wave != WaveCRD && !e.Keep && o.Owns(live) && !o.Shared(live) && !AskedToKeep(live)
}
