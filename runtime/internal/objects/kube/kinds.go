package kube

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// builtInKinds has the scope of the built-in kinds that services commonly install, and of all that are cluster-scoped.
var builtInKinds = []struct {
	group string
	scope meta.RESTScope
	// stable kinds are served at v1 by every supported cluster. The others need discovery.
	stable, others []string
}{
	{"", meta.RESTScopeNamespace, []string{"ConfigMap", "LimitRange", "PersistentVolumeClaim", "Pod", "ResourceQuota", "Secret", "Service", "ServiceAccount"}, nil},
	{"apps", meta.RESTScopeNamespace, []string{"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"}, nil},
	{"batch", meta.RESTScopeNamespace, []string{"CronJob", "Job"}, nil},
	{"networking.k8s.io", meta.RESTScopeNamespace, []string{"Ingress", "NetworkPolicy"}, nil},
	{"policy", meta.RESTScopeNamespace, []string{"PodDisruptionBudget"}, nil},
	{"rbac.authorization.k8s.io", meta.RESTScopeNamespace, []string{"Role", "RoleBinding"}, nil},
	{"", meta.RESTScopeRoot, []string{"Namespace", "PersistentVolume"}, nil},
	// A cluster that is too old for admission policies answers NotFound, which callers treat like a missing kind.
	{"admissionregistration.k8s.io", meta.RESTScopeRoot,
		[]string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"},
		[]string{"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"}},
	{"apiextensions.k8s.io", meta.RESTScopeRoot, []string{"CustomResourceDefinition"}, nil},
	{"apiregistration.k8s.io", meta.RESTScopeRoot, []string{"APIService"}, nil},
	{"flowcontrol.apiserver.k8s.io", meta.RESTScopeRoot, nil, []string{"FlowSchema", "PriorityLevelConfiguration"}},
	{"networking.k8s.io", meta.RESTScopeRoot, []string{"IngressClass"}, nil},
	{"node.k8s.io", meta.RESTScopeRoot, nil, []string{"RuntimeClass"}},
	{"rbac.authorization.k8s.io", meta.RESTScopeRoot, []string{"ClusterRole", "ClusterRoleBinding"}, nil},
	{"resource.k8s.io", meta.RESTScopeRoot, nil, []string{"DeviceClass"}},
	{"scheduling.k8s.io", meta.RESTScopeRoot, []string{"PriorityClass"}, nil},
	{"storage.k8s.io", meta.RESTScopeRoot, []string{"CSIDriver", "StorageClass"}, []string{"VolumeAttributesClass"}},
}

func lookUp(kind schema.GroupKind) (scope meta.RESTScope, stable bool) {
	for _, row := range builtInKinds {
		if row.group == kind.Group && (slices.Contains(row.stable, kind.Kind) || slices.Contains(row.others, kind.Kind)) {
			return row.scope, slices.Contains(row.stable, kind.Kind)
		}
	}
	return meta.RESTScopeNamespace, false
}

// IsNamespaced reports whether a built-in kind is namespaced, without asking a cluster.
func IsNamespaced(kind schema.GroupKind) bool {
	scope, _ := lookUp(kind)
	return scope == meta.RESTScopeNamespace
}

// StableMapping returns the v1 mapping of a kind that every cluster serves, and nil for any other kind.
func StableMapping(kind schema.GroupKind) *meta.RESTMapping {
	scope, stable := lookUp(kind)
	if !stable {
		return nil
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion("v1"))
	return &meta.RESTMapping{Resource: resource, GroupVersionKind: kind.WithVersion("v1"), Scope: scope}
}

// BuiltIn returns a scheme with only the kinds of client-go. An author may have added others to client-go's global scheme.
var BuiltIn = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	return scheme
})

// PodGroups are the API groups that only a cluster with nodes needs. A workerless ControlPlane does not serve them, whatever
// StableMapping says.
var PodGroups = []string{"apps", "batch", "autoscaling", "policy", "discovery.k8s.io"}
