package provider

import (
	"crypto/rand"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// podOf creates a pod with the given status, as a controller and a kubelet would.
func (w *world) podOf(selector *metav1.LabelSelector, status corev1.PodStatus) *corev1.Pod {
	GinkgoHelper()
	pod := stalled(&corev1.Pod{ObjectMeta: w.meta(strings.ToLower(rand.Text())), Spec: w.deployment().Spec.Template.Spec})
	pod.Labels, pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = selector.MatchLabels, "node", new(int64(0))
	Expect(w.cluster.Create(ctx, pod)).To(Succeed())
	pod.Status = status
	Expect(w.cluster.Status().Update(ctx, pod)).To(Succeed())
	return pod
}

func waiting(reason, message string) corev1.PodStatus {
	return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}}}
}

var _ = It("A workload that is not ready has its pod's reason in status", Label("hooks"), func() {
	w := newWorld()
	w.plans(stalled(w.deployment()))
	w.initialize().start().order()
	w.awaitReason(api.ReasonWaitingForResources, "has no nodes", "workload cluster")
	expect := func(pod *corev1.Pod, reason string) {
		GinkgoHelper()
		w.reconcile()
		w.awaitReason(api.ReasonWaitingForResources, "Deployment "+w.id+"/controller", reason)
		Expect(w.cluster.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
	}
	selector, crashing := w.deployment().Spec.Selector, waiting("CrashLoopBackOff", "back-off 10s")
	crashing.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
	expect(w.podOf(selector, crashing), "CrashLoopBackOff: container main exited with code 137 (OOMKilled)")
	expect(w.podOf(selector, waiting("ErrImagePull", "not found")), "ErrImagePull: not found")
	expect(w.podOf(selector, corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "1 Insufficient cpu"},
	}}), "Unschedulable: 1 Insufficient cpu")

	pod := w.podOf(selector, waiting("ContainerCreating", ""))
	create(w.cluster, &corev1.Event{
		ObjectMeta: w.meta("mount"), InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: w.id, Name: pod.Name, UID: pod.UID},
		Type: corev1.EventTypeWarning, Reason: "FailedMount", Message: `secret "tls" not found`,
	})
	expect(pod, `FailedMount: secret "tls" not found`)
})
