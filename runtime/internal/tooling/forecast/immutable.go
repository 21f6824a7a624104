package forecast

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// immutableFields returns the changed fields that Kubernetes 1.34 refuses to update, according to its
// pkg/apis/*/validation. The runtime needs no such list, because it asks the API server.
func immutableFields(old, next objects.Object) []string {
	if compare := rules[next.GroupKind().String()]; compare != nil {
		return compare(old, next)
	}
	return nil
}

type rule func(old, next objects.Object) []string

var rules = map[string]rule{
	"ConfigMap":             ruleFor(configMap),
	"PersistentVolume":      ruleFor(volume),
	"PersistentVolumeClaim": ruleFor(claim),
	"Pod":                   ruleFor(pod),
	"ResourceQuota":         ruleFor(quota),
	"Secret":                ruleFor(secret),
	"Service":               ruleFor(service),
	"Job.batch":             ruleFor(job),
	"StatefulSet.apps":      ruleFor(statefulSet),
	"DaemonSet.apps":        always[appsv1.DaemonSet]("spec.selector"),
	"Deployment.apps":       always[appsv1.Deployment]("spec.selector"),
	"ReplicaSet.apps":       always[appsv1.ReplicaSet]("spec.selector"),
	"ClusterRoleBinding.rbac.authorization.k8s.io":  ruleFor(binding),
	"RoleBinding.rbac.authorization.k8s.io":         ruleFor(binding),
	"CustomResourceDefinition.apiextensions.k8s.io": always[definition]("spec.scope", "spec.names.kind"),
	"CSIDriver.storage.k8s.io":                      always[storagev1.CSIDriver]("spec.attachRequired", "spec.volumeLifecycleModes"),
	"StorageClass.storage.k8s.io":                   always[storagev1.StorageClass]("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
	"VolumeAttributesClass.storage.k8s.io":          always[storagev1.VolumeAttributesClass]("driverName", "parameters"),
	"PriorityClass.scheduling.k8s.io":               always[schedulingv1.PriorityClass]("value", "preemptionPolicy"),
	"IngressClass.networking.k8s.io":                always[networkingv1.IngressClass]("spec.controller"),
	"RuntimeClass.node.k8s.io":                      always[nodev1.RuntimeClass]("handler"),
	"EndpointSlice.discovery.k8s.io":                always[discoveryv1.EndpointSlice]("addressType"),
}

// defaults are the values that the API server gives to the fields in rules if they are not set.
var defaults = map[string]any{
	"preemptionPolicy":          corev1.PreemptLowerPriority,
	"reclaimPolicy":             corev1.PersistentVolumeReclaimDelete,
	"type":                      corev1.SecretTypeOpaque,
	"volumeBindingMode":         storagev1.VolumeBindingImmediate,
	"spec.attachRequired":       true,
	"spec.completionMode":       batchv1.NonIndexedCompletion,
	"spec.podManagementPolicy":  appsv1.OrderedReadyPodManagement,
	"spec.volumeLifecycleModes": []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent},
	"spec.volumeMode":           corev1.PersistentVolumeFilesystem,
}

func ruleFor[T any](compare func(old, next *T) []string) rule {
	return func(old, next objects.Object) []string {
		return compare(kube.Typed[T](old.Content), kube.Typed[T](next.Content))
	}
}

// always returns the rule for a kind whose fields are immutable under all conditions.
func always[T any](paths ...string) rule {
	return ruleFor(func(old, next *T) []string { return changed(old, next, paths...) })
}

// changed returns the paths at which two typed objects differ.
func changed(old, next any, paths ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return equality.Semantic.DeepEqual(valueAt(old, path), valueAt(next, path)) })
}

// valueAt returns a field of a typed object, or its default. It panics if the type has no such field.
func valueAt(obj any, path string) any {
	v := reflect.ValueOf(obj).Elem()
	for part := range strings.SplitSeq(path, ".") {
		v = v.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, part) })
	}
	if v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0 || v.Kind() == reflect.Map && v.Len() == 0 {
		return defaults[path]
	}
	return reflect.Indirect(v).Interface()
}

// binding reads both kinds as a RoleBinding. Only one API group is valid, which is the default.
func binding(old, next *rbacv1.RoleBinding) []string {
	old.RoleRef.APIGroup = next.RoleRef.APIGroup
	return changed(old, next, "roleRef")
}

func quota(old, next *corev1.ResourceQuota) []string {
	slices.Sort(old.Spec.Scopes)
	slices.Sort(next.Spec.Scopes)
	return changed(old, next, "spec.scopes")
}

func configMap(old, next *corev1.ConfigMap) []string {
	if ptr.Deref(old.Immutable, false) {
		return changed(old, next, "immutable", "data", "binaryData")
	}
	return nil
}

func secret(old, next *corev1.Secret) []string {
	if ptr.Deref(old.Immutable, false) {
		return changed(old, next, "type", "immutable", "data")
	}
	return changed(old, next, "type")
}

// service ignores the fields that next leaves empty, because they keep the values that the API server allocated.
func service(old, next *corev1.Service) (paths []string) {
	a, b := old.Spec, next.Spec
	if a.Type == corev1.ServiceTypeExternalName || b.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	if b.ClusterIP != "" {
		paths = append(paths, "spec.clusterIP")
	}
	if a.Type == corev1.ServiceTypeLoadBalancer && b.Type == a.Type {
		paths = append(paths, "spec.loadBalancerClass")
		if a.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && b.HealthCheckNodePort != 0 {
			paths = append(paths, "spec.healthCheckNodePort")
		}
	}
	headless := a.ClusterIP == corev1.ClusterIPNone && b.ClusterIP == a.ClusterIP
	if !headless && len(a.IPFamilies) > 0 && len(b.IPFamilies) > 0 && a.IPFamilies[0] != b.IPFamilies[0] {
		paths = append(paths, "spec.ipFamilies")
	}
	return changed(old, next, paths...)
}

func statefulSet(old, next *appsv1.StatefulSet) []string {
	for _, set := range []*appsv1.StatefulSet{old, next} {
		for i := range set.Spec.VolumeClaimTemplates {
			template := &set.Spec.VolumeClaimTemplates[i]
			template.TypeMeta, template.Status = metav1.TypeMeta{}, corev1.PersistentVolumeClaimStatus{}
			template.Spec.VolumeMode = cmp.Or(template.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		}
	}
	return changed(old, next, "spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates")
}

func job(old, next *batchv1.Job) []string {
	a, b := &old.Spec, &next.Spec
	named := a.Completions != nil || b.Completions != nil // If neither sets it, an apply keeps the defaulted value.
	for _, spec := range []*batchv1.JobSpec{a, b} {
		if named && spec.Completions == nil && spec.Parallelism == nil {
			spec.Completions = new(int32(1))
		}
	}
	if ptr.Deref(b.CompletionMode, "") == batchv1.IndexedCompletion {
		a.Completions = b.Completions // An indexed Job can be resized.
	}
	return changed(old, next, "spec.template", "spec.selector", "spec.completionMode", "spec.completions",
		"spec.podFailurePolicy", "spec.successPolicy", "spec.backoffLimitPerIndex", "spec.managedBy")
}

func pod(old, next *corev1.Pod) []string {
	for _, spec := range []*corev1.PodSpec{&old.Spec, &next.Spec} {
		spec.ActiveDeadlineSeconds, spec.Tolerations, spec.SchedulingGates = nil, nil, nil
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Image = ""
			}
		}
	}
	return changed(old, next, "spec")
}

func volume(old, next *corev1.PersistentVolume) (fields []string) {
	if !equality.Semantic.DeepEqual(old.Spec.PersistentVolumeSource, next.Spec.PersistentVolumeSource) {
		fields = []string{"its source"}
	}
	if old.Spec.NodeAffinity == nil {
		next.Spec.NodeAffinity = nil // It can be set once.
	}
	return append(fields, changed(old, next, "spec.volumeMode", "spec.nodeAffinity")...)
}

func claim(old, next *corev1.PersistentVolumeClaim) []string {
	paths := []string{"spec.accessModes", "spec.selector", "spec.resources.limits", "spec.dataSource", "spec.dataSourceRef", "spec.volumeMode"}
	if old.Spec.StorageClassName != nil {
		paths = append(paths, "spec.storageClassName")
	}
	if old.Spec.VolumeName != "" {
		paths = append(paths, "spec.volumeName")
	}
	return changed(old, next, paths...)
}

// uncertainFields returns the changes to a claim that succeed only if the cluster has already chosen the same value,
// or can expand the volume. A smaller size is not a change, because the runtime keeps the larger one.
func uncertainFields(old, next *corev1.PersistentVolumeClaim) []string {
	fields := changed(old, next, "spec.storageClassName", "spec.volumeName")
	if next.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) > 0 {
		fields = append(fields, "spec.resources.requests.storage")
	}
	return fields
}
