package forecast

import (
	"cmp"
	"slices"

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
)

// immutableFields returns the changed fields that Kubernetes 1.34 refuses to update, going by
// its pkg/apis/*/validation. The runtime needs no such list: it asks the API server.
func immutableFields(old, next objects.Object) []string {
	if compare := rules[next.GroupKind().String()]; compare != nil {
		return compare(old, next)
	}
	return nil
}

// differences are the names of fields.
type differences []string

func (d *differences) note(field string, old, next any) {
	if !equality.Semantic.DeepEqual(old, next) {
		*d = append(*d, field)
	}
}

// noteOr is note for a field with a default.
func noteOr[T any](d *differences, field string, old, next *T, fallback T) {
	d.note(field, ptr.Deref(old, fallback), ptr.Deref(next, fallback))
}

type rule func(old, next objects.Object) []string

func ruleFor[T any](compare func(d *differences, old, next *T)) rule {
	return func(old, next objects.Object) []string {
		var d differences
		compare(&d, typed[T](old.Content), typed[T](next.Content))
		return d
	}
}

var rules = map[string]rule{
	"ConfigMap":             ruleFor(configMap),
	"PersistentVolume":      ruleFor(volume),
	"PersistentVolumeClaim": ruleFor(claim),
	"Pod":                   ruleFor(pod),
	"Secret":                ruleFor(secret),
	"Service":               ruleFor(service),
	"Job.batch":             ruleFor(job),
	"StatefulSet.apps":      ruleFor(statefulSet),
	"DaemonSet.apps":        ruleFor(selector),
	"Deployment.apps":       ruleFor(selector),
	"ReplicaSet.apps":       ruleFor(selector),

	"ClusterRoleBinding.rbac.authorization.k8s.io": ruleFor(binding),
	"RoleBinding.rbac.authorization.k8s.io":        ruleFor(binding),

	"CustomResourceDefinition.apiextensions.k8s.io": ruleFor(func(d *differences, old, next *definition) {
		d.note("spec.scope", old.Spec.Scope, next.Spec.Scope)
		d.note("spec.names.kind", old.Spec.Names.Kind, next.Spec.Names.Kind)
	}),
	"ResourceQuota": ruleFor(func(d *differences, old, next *corev1.ResourceQuota) {
		d.note("spec.scopes", slices.Sorted(slices.Values(old.Spec.Scopes)), slices.Sorted(slices.Values(next.Spec.Scopes)))
	}),
	"CSIDriver.storage.k8s.io": ruleFor(func(d *differences, old, next *storagev1.CSIDriver) {
		noteOr(d, "spec.attachRequired", old.Spec.AttachRequired, next.Spec.AttachRequired, true)
		modes := func(driver *storagev1.CSIDriver) []storagev1.VolumeLifecycleMode {
			if len(driver.Spec.VolumeLifecycleModes) == 0 {
				return []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
			}
			return driver.Spec.VolumeLifecycleModes
		}
		d.note("spec.volumeLifecycleModes", modes(old), modes(next))
	}),
	"StorageClass.storage.k8s.io": ruleFor(func(d *differences, old, next *storagev1.StorageClass) {
		d.note("provisioner", old.Provisioner, next.Provisioner)
		d.note("parameters", old.Parameters, next.Parameters)
		noteOr(d, "reclaimPolicy", old.ReclaimPolicy, next.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		noteOr(d, "volumeBindingMode", old.VolumeBindingMode, next.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	}),
	"VolumeAttributesClass.storage.k8s.io": ruleFor(func(d *differences, old, next *storagev1.VolumeAttributesClass) {
		d.note("driverName", old.DriverName, next.DriverName)
		d.note("parameters", old.Parameters, next.Parameters)
	}),
	"PriorityClass.scheduling.k8s.io": ruleFor(func(d *differences, old, next *schedulingv1.PriorityClass) {
		d.note("value", old.Value, next.Value)
		noteOr(d, "preemptionPolicy", old.PreemptionPolicy, next.PreemptionPolicy, corev1.PreemptLowerPriority)
	}),
	"IngressClass.networking.k8s.io": ruleFor(func(d *differences, old, next *networkingv1.IngressClass) {
		d.note("spec.controller", old.Spec.Controller, next.Spec.Controller)
	}),
	"RuntimeClass.node.k8s.io": ruleFor(func(d *differences, old, next *nodev1.RuntimeClass) {
		d.note("handler", old.Handler, next.Handler)
	}),
	"EndpointSlice.discovery.k8s.io": ruleFor(func(d *differences, old, next *discoveryv1.EndpointSlice) {
		d.note("addressType", old.AddressType, next.AddressType)
	}),
}

// selector reads any workload as a Deployment.
func selector(d *differences, old, next *appsv1.Deployment) {
	d.note("spec.selector", old.Spec.Selector, next.Spec.Selector)
}

// binding reads both kinds as a RoleBinding. Only one API group is valid, which is the default.
func binding(d *differences, old, next *rbacv1.RoleBinding) {
	old.RoleRef.APIGroup = next.RoleRef.APIGroup
	d.note("roleRef", old.RoleRef, next.RoleRef)
}

func configMap(d *differences, old, next *corev1.ConfigMap) {
	if ptr.Deref(old.Immutable, false) {
		d.note("immutable", old.Immutable, next.Immutable)
		d.note("data", old.Data, next.Data)
		d.note("binaryData", old.BinaryData, next.BinaryData)
	}
}

func secret(d *differences, old, next *corev1.Secret) {
	d.note("type", cmp.Or(old.Type, corev1.SecretTypeOpaque), cmp.Or(next.Type, corev1.SecretTypeOpaque))
	if ptr.Deref(old.Immutable, false) {
		d.note("immutable", old.Immutable, next.Immutable)
		d.note("data", old.Data, next.Data)
	}
}

// service allows for what the server has allocated, which stays if next names nothing.
func service(d *differences, old, next *corev1.Service) {
	a, b := old.Spec, next.Spec
	if a.Type == corev1.ServiceTypeExternalName || b.Type == corev1.ServiceTypeExternalName {
		return
	}
	if b.ClusterIP != "" {
		d.note("spec.clusterIP", a.ClusterIP, b.ClusterIP)
	}
	if a.Type == corev1.ServiceTypeLoadBalancer && b.Type == a.Type {
		d.note("spec.loadBalancerClass", a.LoadBalancerClass, b.LoadBalancerClass)
		if a.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && b.HealthCheckNodePort != 0 {
			d.note("spec.healthCheckNodePort", a.HealthCheckNodePort, b.HealthCheckNodePort)
		}
	}
	if len(a.IPFamilies) > 0 && len(b.IPFamilies) > 0 && (a.ClusterIP != corev1.ClusterIPNone || b.ClusterIP != a.ClusterIP) {
		d.note("spec.ipFamilies", a.IPFamilies[0], b.IPFamilies[0])
	}
}

func statefulSet(d *differences, old, next *appsv1.StatefulSet) {
	for _, set := range []*appsv1.StatefulSet{old, next} {
		set.Spec.PodManagementPolicy = cmp.Or(set.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
		for i := range set.Spec.VolumeClaimTemplates {
			template := &set.Spec.VolumeClaimTemplates[i]
			template.TypeMeta, template.Status = metav1.TypeMeta{}, corev1.PersistentVolumeClaimStatus{}
			template.Spec.VolumeMode = cmp.Or(template.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		}
	}
	d.note("spec.selector", old.Spec.Selector, next.Spec.Selector)
	d.note("spec.serviceName", old.Spec.ServiceName, next.Spec.ServiceName)
	d.note("spec.podManagementPolicy", old.Spec.PodManagementPolicy, next.Spec.PodManagementPolicy)
	d.note("spec.volumeClaimTemplates", old.Spec.VolumeClaimTemplates, next.Spec.VolumeClaimTemplates)
}

func job(d *differences, old, next *batchv1.Job) {
	a, b := &old.Spec, &next.Spec
	named := a.Completions != nil || b.Completions != nil // Or an apply leaves the default as it is.
	for _, spec := range []*batchv1.JobSpec{a, b} {
		if named && spec.Completions == nil && spec.Parallelism == nil {
			spec.Completions = new(int32(1))
		}
	}
	d.note("spec.template", a.Template, b.Template)
	d.note("spec.selector", a.Selector, b.Selector)
	noteOr(d, "spec.completionMode", a.CompletionMode, b.CompletionMode, batchv1.NonIndexedCompletion)
	if ptr.Deref(b.CompletionMode, "") != batchv1.IndexedCompletion {
		d.note("spec.completions", a.Completions, b.Completions)
	}
	d.note("spec.podFailurePolicy", a.PodFailurePolicy, b.PodFailurePolicy)
	d.note("spec.successPolicy", a.SuccessPolicy, b.SuccessPolicy)
	d.note("spec.backoffLimitPerIndex", a.BackoffLimitPerIndex, b.BackoffLimitPerIndex)
	d.note("spec.managedBy", a.ManagedBy, b.ManagedBy)
}

func pod(d *differences, old, next *corev1.Pod) {
	for _, spec := range []*corev1.PodSpec{&old.Spec, &next.Spec} {
		spec.ActiveDeadlineSeconds, spec.Tolerations, spec.SchedulingGates = nil, nil, nil
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Image = ""
			}
		}
	}
	d.note("spec", old.Spec, next.Spec)
}

func volume(d *differences, old, next *corev1.PersistentVolume) {
	d.note("its source", old.Spec.PersistentVolumeSource, next.Spec.PersistentVolumeSource)
	noteOr(d, "spec.volumeMode", old.Spec.VolumeMode, next.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	if old.Spec.NodeAffinity != nil {
		d.note("spec.nodeAffinity", old.Spec.NodeAffinity, next.Spec.NodeAffinity)
	}
}

func claim(d *differences, old, next *corev1.PersistentVolumeClaim) {
	a, b := old.Spec, next.Spec
	d.note("spec.accessModes", a.AccessModes, b.AccessModes)
	d.note("spec.selector", a.Selector, b.Selector)
	d.note("spec.resources.limits", a.Resources.Limits, b.Resources.Limits)
	d.note("spec.dataSource", a.DataSource, b.DataSource)
	d.note("spec.dataSourceRef", a.DataSourceRef, b.DataSourceRef)
	noteOr(d, "spec.volumeMode", a.VolumeMode, b.VolumeMode, corev1.PersistentVolumeFilesystem)
	if a.StorageClassName != nil {
		d.note("spec.storageClassName", a.StorageClassName, b.StorageClassName)
	}
	if a.VolumeName != "" {
		d.note("spec.volumeName", a.VolumeName, b.VolumeName)
	}
}

// uncertainFields are those of a claim that can change if the cluster has chosen the same, or
// can expand it. A smaller size is no change: the runtime leaves the claim as it is.
func uncertainFields(old, next *corev1.PersistentVolumeClaim) []string {
	var d differences
	d.note("spec.storageClassName", old.Spec.StorageClassName, next.Spec.StorageClassName)
	d.note("spec.volumeName", old.Spec.VolumeName, next.Spec.VolumeName)
	if next.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) > 0 {
		d = append(d, "spec.resources.requests.storage")
	}
	return d
}
