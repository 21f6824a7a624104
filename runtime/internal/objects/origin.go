package objects

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/status/text"
)

// The labels and annotations that deployment tools put on their objects.
const (
	releaseName            = "meta.helm.sh/release-name"
	releaseNamespace       = "meta.helm.sh/release-namespace"
	helmReleaseName        = "helm.toolkit.fluxcd.io/name"
	helmReleaseNamespace   = "helm.toolkit.fluxcd.io/namespace"
	kustomizationName      = "kustomize.toolkit.fluxcd.io/name"
	kustomizationNamespace = "kustomize.toolkit.fluxcd.io/namespace"
	argoTracking           = "argocd.argoproj.io/tracking-id"
	gardenerOrigin         = "resources.gardener.cloud/origin"
	lastApplied            = "kubectl.kubernetes.io/last-applied-configuration"
)

var originKeys = []string{
	releaseName, releaseNamespace, helmReleaseName, helmReleaseNamespace, kustomizationName, kustomizationNamespace, argoTracking, gardenerOrigin, lastApplied,
}

// The field managers of those tools.
var (
	argoManagers       = []string{"argocd-controller", "argocd-application-controller"}
	helmManagers       = []string{"helm", "helm-controller"}
	kubectlManagers    = []string{"kubectl", "kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl-replace"}
	reconcilerManagers = slices.Concat(argoManagers, []string{"kustomize-controller", "gardener-resource-manager"})
)

// maxName limits the length of names that messages quote from metadata, which anyone may have written.
const maxName = 70

// Origin says which tool installed an object. A field is zero if the object's metadata shows no sign of that tool.
type Origin struct {
	// Release is the Helm release, and HelmRelease is the Flux object that manages it.
	Release, HelmRelease types.NamespacedName
	// Helm is set if Helm has written the object. Hooks and crds/ name no release.
	Helm bool
	// Reconciler describes any other tool that keeps reconciling the object, such as "Argo CD".
	Reconciler string
	// Writer is the first field manager.
	Writer string
}

// OriginOf reads the origin of obj from its labels, annotations and managed fields.
func OriginOf(obj metav1.Object) Origin {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	var managers []string
	for _, entry := range obj.GetManagedFields() {
		if entry.Subresource == "" {
			managers = append(managers, entry.Manager)
		}
	}
	o := Origin{
		Release:     types.NamespacedName{Namespace: annotations[releaseNamespace], Name: annotations[releaseName]},
		HelmRelease: types.NamespacedName{Namespace: labels[helmReleaseNamespace], Name: labels[helmReleaseName]},
		Writer:      cmp.Or(managers...),
	}
	writtenBy := func(tool []string) bool {
		return slices.ContainsFunc(managers, func(m string) bool { return slices.Contains(tool, m) })
	}
	o.Helm = o.Release.Name != "" || writtenBy(helmManagers)
	switch application, _, _ := strings.Cut(annotations[argoTracking], ":"); {
	case labels[kustomizationName] != "":
		o.Reconciler = "the Flux Kustomization " + name(types.NamespacedName{Namespace: labels[kustomizationNamespace], Name: labels[kustomizationName]})
	case application != "":
		o.Reconciler = "the Argo CD application " + text.Truncate(application, maxName)
	case writtenBy(argoManagers):
		o.Reconciler = "Argo CD"
	case annotations[gardenerOrigin] != "":
		o.Reconciler = "the Gardener ManagedResource " + text.Truncate(annotations[gardenerOrigin], maxName)
	}
	return o
}

func name(key types.NamespacedName) string {
	return text.Truncate(text.Name(key.Namespace, key.Name), maxName)
}

// ActiveReconciler describes the tool that would revert a write to the object. It is empty if there is none.
func (o Origin) ActiveReconciler() string {
	if o.Reconciler == "" && o.HelmRelease.Name != "" {
		return "the Flux HelmRelease " + name(o.HelmRelease)
	}
	return o.Reconciler
}

// String names who installed the object, or is empty.
func (o Origin) String() string {
	switch {
	case o.ActiveReconciler() != "":
		return o.ActiveReconciler()
	case o.Release.Name != "":
		return "the Helm release " + name(o.Release)
	case o.Helm:
		return "Helm"
	case slices.Contains(kubectlManagers, o.Writer):
		return "kubectl"
	default:
		return text.Truncate(o.Writer, maxName)
	}
}

// Installers returns the field managers of the tool that installed obj. It leaves out the managers of later edits, such
// as `kubectl rollout restart`.
func Installers(obj metav1.Object) []string {
	if !OriginOf(obj).Helm {
		return slices.Concat(kubectlManagers, reconcilerManagers)
	}
	// A program that uses Helm as a library has its own manager name, which owns the release annotation. kubectl does
	// not count, because people also set that annotation by hand.
	linked := slices.DeleteFunc(fields.Of(obj, "").Managers("metadata", "annotations", releaseName), func(m string) bool { return strings.HasPrefix(m, "kubectl") })
	return slices.Concat(helmManagers, linked, reconcilerManagers)
}

// EraseOrigin removes the labels and annotations by which other tools recognize their objects.
func EraseOrigin(obj metav1.Object) {
	without := func(all map[string]string) map[string]string {
		for _, key := range originKeys {
			delete(all, key)
		}
		return all
	}
	obj.SetLabels(without(obj.GetLabels()))
	obj.SetAnnotations(without(obj.GetAnnotations()))
}
