package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

var (
	helmReleaseKind   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	helmChartKind     = schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: "HelmChart"}
	ociRepositoryKind = schema.GroupKind{Group: "source.toolkit.fluxcd.io", Kind: "OCIRepository"}
)

// helmRelease has the fields that we need from Flux's HelmRelease.
type helmRelease struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         struct {
		Suspend         bool   `json:"suspend"`
		ReleaseName     string `json:"releaseName"`
		TargetNamespace string `json:"targetNamespace"`
		KubeConfig      *struct {
			SecretRef corev1.LocalObjectReference `json:"secretRef"`
		} `json:"kubeConfig"`
		ChartRef  corev1.ObjectReference   `json:"chartRef"`
		DependsOn []corev1.ObjectReference `json:"dependsOn"`
	} `json:"spec"`
	Status struct {
		// HelmChart is the "namespace/name" of the HelmChart that helm-controller has created for the release.
		HelmChart string `json:"helmChart"`
		// History has the newest release first.
		History []struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"history"`
	} `json:"status"`
	ref record.HelmRelease
}

// release returns the name of the Helm release that r manages.
func (r helmRelease) release() types.NamespacedName {
	if len(r.Status.History) > 0 {
		return types.NamespacedName(r.Status.History[0])
	}
	name := strings.TrimPrefix(r.Spec.TargetNamespace+"-"+r.Name, "-")
	return types.NamespacedName{Namespace: cmp.Or(r.Spec.TargetNamespace, r.Namespace), Name: cmp.Or(r.Spec.ReleaseName, name)}
}

// uses reports whether r reaches its cluster through the kubeconfig in that Secret.
func (r helmRelease) uses(secret client.ObjectKey) bool {
	return r.ref.OnPlatform && r.Spec.KubeConfig != nil && r.Spec.KubeConfig.SecretRef.Name == secret.Name
}

// Platform is the tenant's namespace on the platform cluster, where providers keep its HelmReleases. No other namespace
// there is ever searched, because a tenant can name any HelmRelease in a label.
type Platform struct {
	Client client.Client
	// Credentials names the Secret with our kubeconfig for the ControlPlane. It is in the tenant's namespace.
	Credentials client.ObjectKey
}

// flux reads and removes the HelmReleases that may install into a ControlPlane.
type flux struct {
	controlPlane client.Client
	platform     Platform
}

func (f flux) at(ref record.HelmRelease) client.Client {
	if ref.OnPlatform {
		return f.platform.Client
	}
	return f.controlPlane
}

func (f flux) locate(key types.NamespacedName) record.HelmRelease {
	return record.HelmRelease{OnPlatform: key.Namespace == f.platform.Credentials.Namespace, Namespace: key.Namespace, Name: key.Name}
}

// list returns the HelmReleases in the cluster and the namespace of ref, and whether that cluster has the kind.
func (f flux) list(ctx context.Context, ref record.HelmRelease) (all []helmRelease, served bool, err error) {
	mapping, err := f.at(ref).RESTMapper().RESTMapping(helmReleaseKind)
	if meta.IsNoMatchError(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := f.at(ref).List(ctx, list, client.InNamespace(ref.Namespace)); client.IgnoreNotFound(err) != nil {
		return nil, true, fmt.Errorf("listing HelmReleases: %w", err)
	}
	for _, item := range list.Items {
		r := helmRelease{ref: record.HelmRelease{OnPlatform: ref.OnPlatform, Namespace: item.GetNamespace(), Name: item.GetName()}}
		data, _ := item.MarshalJSON() // It came from JSON.
		if err := json.Unmarshal(data, &r); err != nil {
			return nil, true, fmt.Errorf("reading %s: %w", r.ref, err)
		}
		all = append(all, r)
	}
	return all, true, nil
}

// named finds ref in all. It skips a HelmRelease that installs into another cluster: one in the ControlPlane that has a
// kubeconfig, or one on the platform cluster that has none.
func named(all []helmRelease, ref record.HelmRelease) *helmRelease {
	if i := slices.IndexFunc(all, func(r helmRelease) bool { return r.ref == ref && ref.OnPlatform == (r.Spec.KubeConfig != nil) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// obstacle returns why r must not be removed, or "". A tenant can name any HelmRelease in a label, so a HelmRelease on the
// platform cluster must be ours, or be annotated by the platform operator.
func (f flux) obstacle(r helmRelease, group api.Group) string {
	const again = " would make again. Set spec.suspend on the HelmRelease, or it will uninstall, and then remove it at that source"
	from := objects.OriginOf(&r)
	switch owner := metav1.GetControllerOf(&r); {
	case r.DeletionTimestamp != nil && r.Spec.Suspend:
		return ""
	case r.DeletionTimestamp != nil:
		return "which is being uninstalled"
	case owner != nil:
		return "which the " + owner.Kind + " " + owner.Name + again
	case from.ActiveReconciler() != "" || from.Release.Name != "":
		return "which " + from.String() + again
	case r.ref.OnPlatform && !r.uses(f.platform.Credentials) && r.Annotations[group.TakeOver()] != "true":
		return "which is not this provider's. The platform operator has to stop what runs it, and annotate it with " + group.TakeOver() + "=true"
	default:
		return ""
	}
}

// needed returns an Outcome for each of retiring that another HelmRelease depends on. That one would never be reconciled again.
func (f flux) needed(ctx context.Context, retiring []helmRelease) (outcomes []objects.Outcome, _ error) {
	for _, r := range retiring {
		everywhere := r.ref
		if !r.ref.OnPlatform {
			everywhere.Namespace = ""
		}
		all, _, err := f.list(ctx, everywhere)
		if err != nil {
			return nil, err
		}
		var dependents []string
		for _, other := range all {
			if other.DeletionTimestamp == nil && named(retiring, other.ref) == nil && slices.ContainsFunc(other.Spec.DependsOn, func(ref corev1.ObjectReference) bool {
				return ref.Name == r.Name && cmp.Or(ref.Namespace, other.Namespace) == r.Namespace
			}) {
				dependents = append(dependents, text.Name(other.Namespace, other.Name))
			}
		}
		if len(dependents) > 0 && r.DeletionTimestamp == nil {
			outcomes = append(outcomes, objects.Outcome{
				ID: entry(r.ref, helmReleaseKind, &r).ID, Phase: api.ResourceConflict,
				Message: "would be deleted, and these HelmReleases would wait for it for ever: " + text.List(dependents, 5) + ". Remove it from their spec.dependsOn first",
			})
		}
	}
	return outcomes, nil
}

// entry identifies an object that is on the same cluster as the HelmRelease ref.
func entry(ref record.HelmRelease, kind schema.GroupKind, obj client.Object) objects.Entry {
	e := objects.Entry{ID: objects.InControlPlane(kind, obj.GetNamespace(), obj.GetName()), Version: obj.GetObjectKind().GroupVersionKind().Version}
	if ref.OnPlatform {
		e.Location = impact.LocationPlatform
	}
	return e
}

// retire deletes a HelmRelease without an uninstall, and reports whether it still existed. helm-controller does not
// uninstall a suspended HelmRelease. It removes its finalizer only between two reconciles, so no Helm upgrade is running
// once the HelmRelease is gone.
func (f flux) retire(ctx context.Context, permit objects.Permit, ref record.HelmRelease) (found bool, err error) {
	all, _, err := f.list(ctx, ref)
	r := named(all, ref)
	if r == nil || r.DeletionTimestamp != nil {
		return r != nil, err
	}
	live := &r.PartialObjectMetadata
	if !r.Spec.Suspend {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"suspend":true}}`, r.ResourceVersion)
		if err := kube.Patch(ctx, f.at(ref), live, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return true, fmt.Errorf("suspending %s: %w", ref, err)
		}
	}
	if err := errors.Join(f.removeSource(ctx, permit, *r, all), f.removeChart(ctx, permit, *r)); err != nil {
		return true, fmt.Errorf("removing the chart's source of %s: %w", ref, err)
	}
	// The precondition ensures that nobody has resumed the HelmRelease.
	if err := permit.Delete(ctx, entry(ref, helmReleaseKind, live), live, client.Preconditions{ResourceVersion: &live.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return true, fmt.Errorf("removing %s: %w", ref, err)
	}
	return true, nil
}

// removeSource deletes an OCIRepository that only r uses, because Flux would otherwise poll it for ever.
func (f flux) removeSource(ctx context.Context, permit objects.Permit, r helmRelease, all []helmRelease) error {
	source := r.Spec.ChartRef
	if !r.ref.OnPlatform || source.Kind != ociRepositoryKind.Kind || cmp.Or(source.Namespace, r.Namespace) != r.Namespace ||
		slices.ContainsFunc(all, func(other helmRelease) bool {
			return other.ref != r.ref && other.DeletionTimestamp == nil && other.Spec.ChartRef.Name == source.Name
		}) {
		return nil
	}
	return f.remove(ctx, permit, r.ref, ociRepositoryKind, client.ObjectKey{Namespace: r.Namespace, Name: source.Name})
}

// removeChart deletes the HelmChart that helm-controller has created for r. It would not do so for a suspended HelmRelease.
func (f flux) removeChart(ctx context.Context, permit objects.Permit, r helmRelease) error {
	namespace, name, _ := strings.Cut(r.Status.HelmChart, "/")
	if name != r.Namespace+"-"+r.Name || r.ref.OnPlatform && namespace != r.Namespace {
		return nil
	}
	return f.remove(ctx, permit, r.ref, helmChartKind, client.ObjectKey{Namespace: namespace, Name: name})
}

func (f flux) remove(ctx context.Context, permit objects.Permit, beside record.HelmRelease, kind schema.GroupKind, key client.ObjectKey) error {
	mapping, err := f.at(beside).RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	}
	live := kube.Metadata(mapping.GroupVersionKind)
	live.Namespace, live.Name = key.Namespace, key.Name
	return client.IgnoreNotFound(permit.Delete(ctx, entry(beside, kind, live), live))
}
