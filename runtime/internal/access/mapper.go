package access

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
)

// stable has the kinds that every cluster serves at v1, and will for good. Knowing them spares
// most passes any discovery. It is not learnt from a cluster, since all tenants share it.
var stable = func() map[schema.GroupKind]*meta.RESTMapping {
	all := map[schema.GroupKind]*meta.RESTMapping{}
	add := func(scope meta.RESTScope, group string, kinds ...string) {
		for _, kind := range kinds {
			gvk := schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}
			resource, _ := meta.UnsafeGuessKindToResource(gvk)
			all[gvk.GroupKind()] = &meta.RESTMapping{Resource: resource, GroupVersionKind: gvk, Scope: scope}
		}
	}
	add(meta.RESTScopeNamespace, "", "ConfigMap", "LimitRange", "PersistentVolumeClaim", "Pod", "ResourceQuota", "Secret", "Service", "ServiceAccount")
	add(meta.RESTScopeNamespace, "apps", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
	add(meta.RESTScopeNamespace, "batch", "CronJob", "Job")
	add(meta.RESTScopeNamespace, "networking.k8s.io", "Ingress", "NetworkPolicy")
	add(meta.RESTScopeNamespace, "policy", "PodDisruptionBudget")
	add(meta.RESTScopeNamespace, "rbac.authorization.k8s.io", "Role", "RoleBinding")
	add(meta.RESTScopeRoot, "", "Namespace", "PersistentVolume")
	// A cluster that is too old for a policy answers NotFound, which means the same to us.
	add(meta.RESTScopeRoot, "admissionregistration.k8s.io", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
	add(meta.RESTScopeRoot, "apiextensions.k8s.io", "CustomResourceDefinition")
	add(meta.RESTScopeRoot, "apiregistration.k8s.io", "APIService")
	add(meta.RESTScopeRoot, "networking.k8s.io", "IngressClass")
	add(meta.RESTScopeRoot, "rbac.authorization.k8s.io", "ClusterRole", "ClusterRoleBinding")
	add(meta.RESTScopeRoot, "scheduling.k8s.io", "PriorityClass")
	add(meta.RESTScopeRoot, "storage.k8s.io", "CSIDriver", "StorageClass")
	return all
}()

// unservedFor is how long the answer holds that a kind is not served. Each such answer costs a
// discovery, which a plan would otherwise pay for every object of the kind.
const unservedFor = 250 * time.Millisecond

// mapper asks a RESTMapper that is new to each pass about every other kind, since a
// stale answer would take a kind that has moved for one that is gone.
type mapper struct {
	meta.RESTMapper
	unserved *cache.Expiring
}

func newMapper(fresh meta.RESTMapper) mapper { return mapper{fresh, cache.NewExpiring()} }

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	asked := kind.WithVersion(strings.Join(versions, ","))
	if mapping := stable[kind]; mapping != nil && (asked.Version == "" || asked.Version == "v1") {
		return mapping, nil
	}
	if err, known := m.unserved.Get(asked); known {
		return nil, err.(error)
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if meta.IsNoMatchError(err) {
		m.unserved.Set(asked, err, unservedFor)
	}
	return mapping, err
}
