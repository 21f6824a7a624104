package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

const replicasField = "spec.replicas"

// writer writes one object. It works around the cases in which server-side apply is stricter than `kubectl apply`.
type writer struct {
	Applier
	obj  objects.Object
	live *unstructured.Unstructured
}

func (w writer) write(ctx context.Context) (result *unstructured.Unstructured, err error) {
	if !w.obj.IsCRD() || w.live.GetUID() == "" {
		return w.applyAndTidy(ctx)
	}
	change := changeOf(w.obj, w.live)
	err = w.Permit.ChangeCRD(ctx, change.Live, change.Wanted, func(permitted client.Client) error {
		w.Clusters.ControlPlane = permitted
		result, err = w.applyAndTidy(ctx)
		return err
	})
	return result, err
}

func changeOf(obj objects.Object, live *unstructured.Unstructured) crds.Change {
	type crd = apiextensionsv1.CustomResourceDefinition
	return crds.Change{Live: kube.Typed[crd](live), Wanted: kube.Typed[crd](obj.Content)}
}

func (w writer) applyAndTidy(ctx context.Context) (*unstructured.Unstructured, error) {
	cluster := w.Clusters.At(w.obj.ID)
	content, result, err := w.send(ctx)
	if staleVersion(err) {
		version := content.GetAPIVersion()
		err = kube.PatchMetadata(ctx, cluster, w.live, func() { fields.Relabel(w.live, func(v string) bool { return v == version }, version) })
		if err == nil {
			content, result, err = w.send(ctx)
		}
	}
	if next := w.findTransition(ctx, content, err); next != nil {
		err = cluster.Update(ctx, next, client.FieldOwner(fields.Transition))
		if err == nil {
			result, err = w.Clusters.Write(ctx, w.obj.ID, content, next)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, kube.PatchMetadata(ctx, cluster, result, func() { fields.Tidy(result, w.Clusters.Owner.Manager()) })
}

// staleVersion reports whether a write failed because the managed fields name an API version that the CRD no longer has.
func staleVersion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "request to convert CR to an invalid group/version")
}

// try returns the error that write would return. The clients must be dry-run clients.
func (w writer) try(ctx context.Context) error {
	content, _, err := w.send(ctx)
	if w.findTransition(ctx, content, err) != nil {
		return nil
	}
	return err
}

// send applies the object without its ceded fields. It also returns the content that it sent.
func (w writer) send(ctx context.Context) (content, result *unstructured.Unstructured, err error) {
	content = w.obj.Content.DeepCopy()
	if w.obj.Stamp != "" {
		w.Clusters.Owner.SetStamp(content, w.obj.Stamp)
	}
	if w.live.GetUID() != "" {
		if err := w.cede(ctx, content); err != nil {
			return content, nil, err
		}
	}
	result, err = w.Clusters.Write(ctx, w.obj.ID, content, w.live)
	if causes := apierror.Causes(err); len(causes) > 0 && dropNulls(content.Object, "", causes) {
		result, err = w.Clusters.Write(ctx, w.obj.ID, content, w.live)
	}
	if len(apierror.Immutable(err)) > 0 && (w.obj.IsVolume() || w.obj.Wave == objects.WaveCustom) {
		// Such an object is never replaced, so a field that the plan leaves blank can only keep what the cluster filled in.
		filled := content.DeepCopy()
		w.keepFilledIn(filled)
		if !equality.Semantic.DeepEqual(filled, content) {
			content = filled
			result, err = w.Clusters.Write(ctx, w.obj.ID, content, w.live)
		}
	}
	return content, result, err
}

func (w writer) keepFilledIn(content *unstructured.Unstructured) {
	if spec, _ := content.Object["spec"].(map[string]any); w.obj.IsClaim() && spec != nil {
		for _, name := range []string{"storageClassName", "volumeName"} {
			if _, set := spec[name]; !set {
				spec[name] = nil // An earlier plan may have left it blank.
			}
		}
	}
	fields.Of(w.live, w.Clusters.Owner.Manager()).LeaveBlanks(content, w.live, true)
}

// cede changes content so that applying it does not overwrite the fields that others fill in.
func (w writer) cede(ctx context.Context, content *unstructured.Unstructured) error {
	owners := fields.Of(w.live, w.Clusters.Owner.Manager())
	if w.obj.GroupKind().String() == "Secret" {
		data, _ := content.Object["data"].(map[string]any)
		filled, _ := w.live.Object["data"].(map[string]any)
		maps.DeleteFunc(data, func(key string, value any) bool {
			return (value == nil || value == "") && filled[key] != nil && filled[key] != "" && !owners.Ours("data", key)
		})
	}
	owners.LeaveBlanks(content, w.live, false)
	ceded, err := w.ceded(ctx)
	owners.Cede(content, w.live, ceded)
	return err
}

// ceded returns the fields that the author has ceded, plus an expanded claim's size and an autoscaled replica count.
func (w writer) ceded(ctx context.Context) ([]string, error) {
	ceded := slices.Clip(w.obj.Ceded)
	if w.obj.IsClaim() {
		// A claim that has been expanded cannot shrink.
		live, wanted := kube.Typed[corev1.PersistentVolumeClaim](w.live), kube.Typed[corev1.PersistentVolumeClaim](w.obj.Content)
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

// autoscaled reports whether any HorizontalPodAutoscaler will target the object once the plan is applied.
func (w writer) autoscaled(ctx context.Context) (bool, error) {
	list := &autoscalingv2.HorizontalPodAutoscalerList{}
	if err := w.Clusters.At(w.obj.ID).List(ctx, list, client.InNamespace(w.obj.Namespace)); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return false, nil // A workerless ControlPlane has no autoscalers.
	} else if err != nil {
		return false, fmt.Errorf("listing autoscalers: %w", err)
	}
	scalers := list.Items
	isScaler := func(id objects.ID) bool {
		return id.Group == autoscalingv2.GroupName && id.NamespaceID() == w.obj.NamespaceID()
	}
	for _, e := range w.Inventory.Leaving(w.Plan) {
		scalers = slices.DeleteFunc(scalers, func(s autoscalingv2.HorizontalPodAutoscaler) bool { return isScaler(e.ID) && s.Name == e.Name })
	}
	for _, obj := range w.Plan {
		if isScaler(obj.ID) {
			scalers = append(scalers, *kube.Typed[autoscalingv2.HorizontalPodAutoscaler](obj.Content))
		}
	}
	return slices.ContainsFunc(scalers, func(s autoscalingv2.HorizontalPodAutoscaler) bool {
		target := s.Spec.ScaleTargetRef
		return target.Name == w.obj.Name && schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind() == w.obj.GroupKind()
	}), nil
}

// dropNulls removes the null values that the API server rejected. The server drops them itself from every request but
// an apply. Other nulls stay, because they may have a meaning.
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

// caBundleManager is the field manager of a restored caBundle. Ours would remove the field in its next apply.
const caBundleManager = client.FieldOwner("spr-authority")

// restoreCABundle records the caBundle of a webhook configuration or an APIService, and restores it if it is missing.
// The hook that wrote it does not run again for drift repair, and without it every call to the webhook would fail.
func (a Applier) restoreCABundle(ctx context.Context, obj objects.Object, entry *objects.Entry, live *unstructured.Unstructured) error {
	if obj.Wave != objects.WaveRegistration || caBundleOf(obj.Content) != "" ||
		!slices.ContainsFunc(a.Inventory.Entries, func(e objects.Entry) bool { return e.Hook && e.RunsToCompletion() }) {
		entry.CABundle = ""
		return nil
	}
	if found := caBundleOf(live); found != "" {
		entry.CABundle = found
		return nil
	}
	restored := live.DeepCopy()
	if entry.CABundle == "" || len(clientConfigs(restored)) == 0 {
		return nil
	}
	for _, config := range clientConfigs(restored) {
		config["caBundle"] = entry.CABundle
	}
	return a.Clusters.At(obj.ID).Patch(ctx, restored, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}), caBundleManager)
}

func caBundleOf(obj *unstructured.Unstructured) string {
	for _, config := range clientConfigs(obj) {
		if bundle, _ := config["caBundle"].(string); bundle != "" {
			return bundle
		}
	}
	return ""
}

// clientConfigs returns the maps in obj that refer to a Service and need a caBundle. They are not copies.
func clientConfigs(obj *unstructured.Unstructured) []map[string]any {
	spec, _ := obj.Object["spec"].(map[string]any)
	all := []map[string]any{spec}
	webhooks, _ := obj.Object["webhooks"].([]any)
	for _, item := range webhooks {
		webhook, _ := item.(map[string]any)
		config, _ := webhook["clientConfig"].(map[string]any)
		all = append(all, config)
	}
	return slices.DeleteFunc(all, func(part map[string]any) bool { return part["service"] == nil || part["insecureSkipTLSVerify"] == true })
}
