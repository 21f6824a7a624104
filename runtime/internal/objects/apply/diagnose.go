package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

// sample is the most pods, or Events, that one diagnosis reads.
const sample = 50

// NoNodes is the reason in a ControlPlane that cannot run any pod.
const NoNodes = "the ControlPlane has no nodes to run pods; without them the provider needs a workload cluster, see `spr guide workload`"

// workload has the fields that all workload kinds share.
type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// whyPodsFail says why the pods of a workload are not ready, or returns "" if it finds no reason.
func (a Applier) whyPodsFail(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured, controlPlane bool) string {
	w := kube.Typed[workload](live)
	pods := podsOf(ctx, cluster, live, w.Spec.Selector)
	scheduled := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	var reason string
	for i := range pods {
		reason = cmp.Or(reason, a.fromStatus(&pods[i].Status))
	}
	for _, c := range w.Status.Conditions {
		if c.Type == "ReplicaFailure" && c.Status == metav1.ConditionTrue {
			reason = cmp.Or(reason, joinReason(c.Reason, c.Message))
		}
	}
	if controlPlane && !scheduled && (reason == "" || strings.HasPrefix(reason, corev1.PodReasonUnschedulable)) && lacksNodes(ctx, cluster) {
		return NoNodes
	}
	if reason != "" {
		return reason
	}
	if len(pods) == 0 {
		return a.lastWarning(ctx, cluster, live)
	}
	// A failed mount or a failed probe shows only in Events.
	if i := slices.IndexFunc(pods, unready); i >= 0 {
		return a.lastWarning(ctx, cluster, &pods[i])
	}
	return ""
}

// podsOf returns the pods of a workload, newest first.
func podsOf(ctx context.Context, cluster client.Reader, live *unstructured.Unstructured, labels *metav1.LabelSelector) []corev1.Pod {
	list := &corev1.PodList{}
	if live.GetKind() == "Pod" {
		list.Items = []corev1.Pod{*kube.Typed[corev1.Pod](live)}
	} else if selector, err := metav1.LabelSelectorAsSelector(labels); err == nil && labels != nil && !selector.Empty() {
		_ = cluster.List(ctx, list, client.InNamespace(live.GetNamespace()), client.MatchingLabelsSelector{Selector: selector}, client.Limit(sample))
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		// The selector of a Deployment often matches the pods of its chart's Jobs too.
		owner := metav1.GetControllerOf(&pod)
		return pod.DeletionTimestamp != nil || owner != nil && owner.Kind == "Job" && owner.UID != live.GetUID()
	})
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if live.GetKind() == "Job" {
		return pods[:min(len(pods), 1)] // The older pods are finished attempts.
	}
	return pods
}

func (a Applier) fromStatus(status *corev1.PodStatus) string {
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case waiting != nil && (strings.Contains(waiting.Reason, "Image") || waiting.Reason == "CreateContainerConfigError"):
			return joinReason(waiting.Reason, waiting.Message) // It has only names.
		case waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason):
			return a.quote(waiting.Reason, waiting.Message)
		case ended != nil && ended.ExitCode != 0:
			reason := a.quote(fmt.Sprintf("container %s exited with code %d (%s)", c.Name, ended.ExitCode, ended.Reason), ended.Message)
			if c.RestartCount > 0 || waiting != nil {
				return joinReason("CrashLoopBackOff", reason)
			}
			return reason
		case waiting != nil && waiting.Reason == "CrashLoopBackOff":
			return joinReason(waiting.Reason, "container "+c.Name+" keeps ending")
		}
	}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return joinReason(c.Reason, c.Message)
		}
	}
	return joinReason(status.Reason, status.Message)
}

func unready(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded &&
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func lacksNodes(ctx context.Context, cluster client.Reader) bool {
	nodes := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Node"))
	return cluster.List(ctx, nodes, client.Limit(1)) == nil && len(nodes.Items) == 0
}

// lastWarning returns the newest Event about obj, if that is a warning.
func (a Applier) lastWarning(ctx context.Context, cluster client.Reader, obj metav1.Object) string {
	events := &corev1.EventList{}
	_ = cluster.List(ctx, events, client.InNamespace(obj.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(obj.GetUID())}, client.Limit(sample))
	var last corev1.Event
	for _, event := range events.Items {
		if !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	if last.Type != corev1.EventTypeWarning {
		return ""
	}
	if strings.HasPrefix(last.Reason, "Failed") && !strings.HasSuffix(last.Reason, "Hook") && last.Reason != "Failed" {
		return joinReason(last.Reason, last.Message) // Kubernetes wrote all of it, as for FailedMount.
	}
	return a.quote(last.Reason, last.Message)
}

// quote is joinReason for a message that a container may have written.
func (a Applier) quote(reason, output string) string {
	if a.HideOutput {
		return reason
	}
	return joinReason(reason, output)
}

func joinReason(reason, message string) string {
	if message = strings.Join(strings.Fields(message), " "); reason == "" || message == "" {
		return reason + message
	}
	return reason + ": " + message
}
