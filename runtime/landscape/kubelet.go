package landscape

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StalledAnnotation on a workload keeps the landscape from marking it available. On
// a ClusterRequest it keeps new AccessRequests for that cluster pending, with its value as the cause.
const StalledAnnotation = "landscape.spr.example.com/stalled"

// kubelet stands in for all that would make a workload ready in a real cluster.
func kubelet(c Cluster) []standIn {
	if c.workerless {
		return nil
	}
	cluster := c.Client
	return []standIn{
		withFailingPod(cluster, markReady(cluster, "deployment", &appsv1.Deployment{}, func(d *appsv1.Deployment) {
			n := *d.Spec.Replicas
			if !canPull(d.Spec.Template.Spec) {
				failRollingUpdate(d)
				return
			}
			d.Status = appsv1.DeploymentStatus{
				ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
				Conditions: []appsv1.DeploymentCondition{
					{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
					{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
				},
			}
		})),
		markReady(cluster, "statefulset", &appsv1.StatefulSet{}, func(s *appsv1.StatefulSet) {
			n := *s.Spec.Replicas
			if !canPull(s.Spec.Template.Spec) {
				s.Status = appsv1.StatefulSetStatus{ObservedGeneration: s.Generation, Replicas: n, UpdatedReplicas: n}
				return
			}
			s.Status = appsv1.StatefulSetStatus{
				ObservedGeneration: s.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			}
		}),
		markReady(cluster, "daemonset", &appsv1.DaemonSet{}, func(d *appsv1.DaemonSet) {
			if !canPull(d.Spec.Template.Spec) {
				d.Status = appsv1.DaemonSetStatus{ObservedGeneration: d.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberUnavailable: 1}
				return
			}
			d.Status = appsv1.DaemonSetStatus{
				ObservedGeneration: d.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1,
			}
		}),
		markReady(cluster, "job", &batchv1.Job{}, func(j *batchv1.Job) {
			if j.Status.CompletionTime == nil && !*j.Spec.Suspend && canPull(j.Spec.Template.Spec) {
				now := metav1.Now()
				j.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
					{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue, LastTransitionTime: now},
					{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: now},
				}}
			}
		}),
		markReady(cluster, "pod", &corev1.Pod{}, func(p *corev1.Pod) {
			if !canPull(p.Spec) {
				return
			}
			if _, hook := p.Annotations["helm.sh/hook"]; hook && p.Spec.RestartPolicy != corev1.RestartPolicyAlways {
				p.Status.Phase = corev1.PodSucceeded
				return
			}
			p.Status.Phase = corev1.PodRunning
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}),
		markReady(cluster, "persistentvolumeclaim", &corev1.PersistentVolumeClaim{}, func(c *corev1.PersistentVolumeClaim) {
			c.Status.Phase = corev1.ClaimBound
		}),
	}
}

// canPull reports whether a pod would start. An image in a registry under .invalid, a domain that never exists, cannot be pulled.
func canPull(pod corev1.PodSpec) bool {
	return !slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		registry, _, _ := strings.Cut(c.Image, "/")
		return strings.HasSuffix(registry, ".invalid")
	})
}

// failRollingUpdate keeps the old pods available, beside one new pod that does not start.
func failRollingUpdate(d *appsv1.Deployment) {
	old, available := d.Status.AvailableReplicas, corev1.ConditionTrue
	if old < *d.Spec.Replicas {
		available = corev1.ConditionFalse
	}
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: old + 1, UpdatedReplicas: 1, ReadyReplicas: old, AvailableReplicas: old, UnavailableReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: available},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"},
		},
	}
}

// withFailingPod gives a Deployment the pod that says why it does not start, for as long as its image cannot be pulled.
func withFailingPod(cluster client.Client, deployments standIn) standIn {
	mark := deployments.act
	deployments.act = func(ctx context.Context, obj client.Object) error {
		d := obj.(*appsv1.Deployment)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name + "-failing", Labels: d.Spec.Template.Labels}}
		if canPull(d.Spec.Template.Spec) && d.Status.UnavailableReplicas > 0 {
			_ = cluster.Delete(ctx, pod)
		} else if !canPull(d.Spec.Template.Spec) && d.Status.ObservedGeneration != d.Generation {
			pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "landscape.invalid/none"}}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: d.Name, UID: d.UID}}
			// The pod only explains the failure, so it does not matter if the cluster refuses it.
			if cluster.Create(ctx, pod) == nil {
				pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
					Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no registry under .invalid exists"},
				}}}
				_ = cluster.Status().Update(ctx, pod)
			}
		}
		return mark(ctx, obj)
	}
	return deployments
}

func markReady[T client.Object](cluster client.Client, name string, kind T, mark func(T)) standIn {
	return standIn{name, kind, func(ctx context.Context, obj client.Object) error {
		if _, stalled := obj.GetAnnotations()[StalledAnnotation]; stalled || obj.GetDeletionTimestamp() != nil {
			return nil
		}
		before := obj.DeepCopyObject()
		mark(obj.(T))
		if equality.Semantic.DeepEqual(before, obj) {
			return nil
		}
		return cluster.Status().Update(ctx, obj)
	}}
}
