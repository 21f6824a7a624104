package providerconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// holdFormat is the value of the label on a held object.
const holdFormat = "v1"

// Holds places and releases the holds of one provider. Each provider has a
// label, finalizer and annotation of its own, so several can hold one object.
type Holds struct {
	Client client.Client
	Group  api.Group
}

func (h Holds) dependentsKey() string { return string(h.Group) + "/dependents" }

// Held reports whether obj carries any trace of a hold.
func (h Holds) Held(obj metav1.Object) bool {
	return obj.GetLabels()[h.Group.InUse()] != "" || slices.Contains(obj.GetFinalizers(), h.Group.InUse())
}

// OnlyHoldChanged reports whether an update placed, changed or released the hold of any provider.
func OnlyHoldChanged(before, after metav1.Object) bool {
	return !maps.Equal(holdsOn(before), holdsOn(after))
}

// holdsOn returns the dependents that each provider's hold on obj shows.
func holdsOn(obj metav1.Object) map[api.Group]string {
	holds := map[api.Group]string{}
	for key, dependents := range obj.GetAnnotations() {
		group, _, _ := strings.Cut(key, "/")
		if h := (Holds{Group: api.Group(group)}); key == h.dependentsKey() && h.Held(obj) {
			holds[h.Group] = dependents
		}
	}
	return holds
}

// Waived reports whether someone has released the hold on obj by hand.
func (h Holds) Waived(obj metav1.Object) bool {
	return obj.GetAnnotations()[h.Group.ReleaseHold()] == "true"
}

// describeDependents lists dependents, sorted and bounded.
func describeDependents(dependents []string) string {
	return text.List(slices.Sorted(slices.Values(dependents)), 5)
}

// Set holds obj for dependents, or releases it if there are none or the hold is
// waived. It writes only if that changes obj.
func (h Holds) Set(ctx context.Context, obj client.Object, dependents []string) error {
	err := kube.PatchMetadata(ctx, h.Client, obj, func() { h.edit(obj, dependents) })
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing the hold on %s: %w", text.Name(obj.GetNamespace(), obj.GetName()), err)
	}
	return nil
}

func (h Holds) edit(obj client.Object, dependents []string) {
	meta := metav1.ObjectMeta{Labels: obj.GetLabels(), Annotations: obj.GetAnnotations()}
	if len(dependents) == 0 || h.Waived(obj) {
		delete(meta.Labels, h.Group.InUse())
		delete(meta.Annotations, h.dependentsKey())
		controllerutil.RemoveFinalizer(obj, h.Group.InUse())
	} else {
		metav1.SetMetaDataLabel(&meta, h.Group.InUse(), holdFormat)
		metav1.SetMetaDataAnnotation(&meta, h.dependentsKey(), describeDependents(dependents))
		if obj.GetDeletionTimestamp() == nil {
			controllerutil.AddFinalizer(obj, h.Group.InUse())
		}
	}
	obj.SetLabels(meta.Labels)
	obj.SetAnnotations(meta.Annotations)
}
