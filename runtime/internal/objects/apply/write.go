package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

const replicasField = "spec.replicas"

// writer writes one object. It does what kubectl would where server-side apply is stricter.
type writer struct {
	Applier
	obj  objects.Object
	live *unstructured.Unstructured
}

func (w writer) write(ctx context.Context) (*unstructured.Unstructured, error) {
	cluster := w.Clusters.At(w.obj.ID)
	content, result, err := w.send(ctx)
	if staleVersion(err) {
		version := content.GetAPIVersion()
		err = kube.PatchMetadata(ctx, cluster, w.live, func() { fields.Relabel(w.live, func(v string) bool { return v == version }, version) })
		if err == nil {
			content, result, err = w.send(ctx)
		}
	}
	if patch := w.transition(content, err); patch != nil {
		err = cluster.Patch(ctx, w.live, patch, client.FieldOwner(fields.Transition))
		if err == nil {
			_, result, err = w.send(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, kube.PatchMetadata(ctx, cluster, result, func() {
		if entries := result.GetManagedFields(); len(entries) > 1 {
			result.SetManagedFields(slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fields.Transition }))
		}
	})
}

// staleVersion reports managed fields of a version that has gone from the CRD with no migration.
func staleVersion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "request to convert CR to an invalid group/version")
}

// try returns the error that write would. The clients must make dry runs.
func (w writer) try(ctx context.Context) error {
	content, _, err := w.send(ctx)
	if patch := w.transition(content, err); patch != nil {
		return w.Clusters.At(w.obj.ID).Patch(ctx, w.live.DeepCopy(), patch)
	}
	return err
}

// send applies the object, less what is left to others. It also returns what it sent.
func (w writer) send(ctx context.Context) (content, result *unstructured.Unstructured, err error) {
	content = w.obj.Content.DeepCopy()
	if w.live.GetUID() != "" {
		if err := w.cede(ctx, content); err != nil {
			return content, nil, err
		}
	}
	result, err = w.Clusters.Write(ctx, w.obj.ID, content, w.live)
	if causes := apierror.Causes(err); len(causes) > 0 && dropNulls(content.Object, "", causes) {
		result, err = w.Clusters.Write(ctx, w.obj.ID, content, w.live)
	}
	return content, result, err
}

// cede leaves alone the fields that others fill in.
func (w writer) cede(ctx context.Context, content *unstructured.Unstructured) error {
	owners := fields.Of(w.live, w.Clusters.Owner.Manager())
	if w.obj.GroupKind().String() == "Secret" {
		data, _ := content.Object["data"].(map[string]any)
		filled, _ := w.live.Object["data"].(map[string]any)
		maps.DeleteFunc(data, func(key string, value any) bool {
			return (value == nil || value == "") && filled[key] != nil && filled[key] != "" && !owners.Ours("data", key)
		})
	}
	ceded, err := w.ceded(ctx)
	owners.Cede(content, w.live, ceded)
	return err
}

// ceded returns the author's fields, and those that the cluster has a say in.
func (w writer) ceded(ctx context.Context) ([]string, error) {
	ceded := slices.Clip(w.obj.Ceded)
	if w.obj.IsClaim() {
		// A claim that has been expanded cannot shrink.
		live, wanted := typed[corev1.PersistentVolumeClaim](w.live), typed[corev1.PersistentVolumeClaim](w.obj.Content)
		if live.Spec.Resources.Requests.Storage().Cmp(*wanted.Spec.Resources.Requests.Storage()) > 0 {
			return append(ceded, "spec.resources.requests.storage"), nil
		}
	}
	if _, scalable, _ := unstructured.NestedFieldNoCopy(w.live.Object, "spec", "replicas"); !scalable || w.obj.Namespace == "" {
		return ceded, nil
	}
	scaled, err := w.autoscaled(ctx)
	if scaled {
		ceded = append(ceded, replicasField)
	}
	return ceded, err
}

// autoscaled reports whether an autoscaler, ours or anyone's, aims at the object once the plan is applied.
func (w writer) autoscaled(ctx context.Context) (bool, error) {
	list := &autoscalingv2.HorizontalPodAutoscalerList{}
	if err := w.Clusters.At(w.obj.ID).List(ctx, list, client.InNamespace(w.obj.Namespace)); err != nil {
		return false, fmt.Errorf("listing autoscalers: %w", err)
	}
	scalers := list.Items
	isScaler := func(id objects.ID) bool { return id.Group == autoscalingv2.GroupName && id.Home() == w.obj.Home() }
	for _, e := range w.Inventory.Leaving(w.Plan) {
		scalers = slices.DeleteFunc(scalers, func(s autoscalingv2.HorizontalPodAutoscaler) bool { return isScaler(e.ID) && s.Name == e.Name })
	}
	for _, obj := range w.Plan {
		if isScaler(obj.ID) {
			scalers = append(scalers, *typed[autoscalingv2.HorizontalPodAutoscaler](obj.Content))
		}
	}
	return slices.ContainsFunc(scalers, func(s autoscalingv2.HorizontalPodAutoscaler) bool {
		target := s.Spec.ScaleTargetRef
		return target.Name == w.obj.Name && schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind() == w.obj.GroupKind()
	}), nil
}

// dropNulls removes the nulls that the server refuses. From any other request than an
// apply it drops them itself. Those that it accepts may mean something.
func dropNulls(node any, path string, causes []metav1.StatusCause) (dropped bool) {
	switch node := node.(type) {
	case []any:
		for i, child := range node {
			dropped = dropNulls(child, fmt.Sprintf("%s[%d]", path, i), causes) || dropped
		}
	case map[string]any:
		for name, child := range node {
			field := strings.TrimPrefix(path+"."+name, ".")
			if child == nil && slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return c.Field == field }) {
				delete(node, name)
				dropped = true
			}
			dropped = dropNulls(child, field, causes) || dropped
		}
	}
	return dropped
}

// transition returns the patch for a built-in object whose new values are refused only beside
// fields that the plan does not have, such as the defaults of an earlier strategy. An apply
// cannot remove those, so the patch does, and sets their neighbours in the same write.
func (w writer) transition(content *unstructured.Unstructured, cause error) client.Patch {
	causes := apierror.Causes(cause)
	if len(causes) == 0 || len(apierror.Immutable(cause)) > 0 || w.obj.Wave == objects.WaveCRD || w.obj.Wave == objects.WaveCustom {
		return nil
	}
	patch := &unstructured.Unstructured{Object: map[string]any{}}
	patch.SetResourceVersion(w.live.GetResourceVersion())
	var surplus [][]string
	for _, c := range causes {
		path := strings.Split(c.Field, ".")
		_, wanted, _ := unstructured.NestedFieldNoCopy(content.Object, path...)
		_, present, _ := unstructured.NestedFieldNoCopy(w.live.Object, path...)
		neighbours, set, _ := unstructured.NestedMap(content.Object, path[:len(path)-1]...)
		if path[0] != "spec" || len(path) < 2 || wanted || !present || !set {
			return nil
		}
		// A merge patch would replace a list, with what others have added to it.
		maps.DeleteFunc(neighbours, func(_ string, value any) bool {
			_, isList := value.([]any)
			_, isMap := value.(map[string]any)
			return isList || isMap
		})
		_ = unstructured.SetNestedMap(patch.Object, neighbours, path[:len(path)-1]...) // The path is one of content.
		surplus = append(surplus, path)
	}
	for _, path := range surplus {
		_ = unstructured.SetNestedField(patch.Object, nil, path...)
	}
	data, _ := json.Marshal(patch.Object)
	return client.RawPatch(types.MergePatchType, data)
}
