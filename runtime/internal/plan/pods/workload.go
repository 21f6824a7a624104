package pods

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/spr/spr/runtime/internal/objects"
)

// KeepsRunning reports whether an object is a workload that does not end by itself.
func KeepsRunning(e objects.Entry) bool {
	return e.Wave == objects.WaveWorkload && !e.IsJob() && !e.Hook
}

// Mounts reports whether the pods of a workload mount a volume claim, which may be one from a StatefulSet's template.
func Mounts(workload objects.Object, claim objects.ID) bool {
	_, fromTemplate := Ordinal(workload, claim)
	return fromTemplate || claim.NamespaceID() == workload.NamespaceID() && slices.Contains(claimsOf(workload), claim.Name)
}

// Ordinal returns the number of the pod for which a StatefulSet creates a claim, if it does.
func Ordinal(workload objects.Object, claim objects.ID) (int, bool) {
	for _, template := range claimTemplates(workload) {
		suffix, found := strings.CutPrefix(claim.Name, template+"-"+workload.Name+"-")
		if ordinal, err := strconv.Atoi(suffix); found && err == nil && claim.NamespaceID() == workload.NamespaceID() {
			return ordinal, true
		}
	}
	return 0, false
}

// MountsAny reports whether the pods of a workload mount any volume claim.
func MountsAny(workload objects.Object) bool {
	return len(claimsOf(workload))+len(claimTemplates(workload)) > 0
}

func claimsOf(workload objects.Object) (names []string) {
	for _, v := range specOf(workload).Volumes {
		if v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

func claimTemplates(workload objects.Object) (names []string) {
	spec, _ := workload.Content.Object["spec"].(map[string]any)
	for _, template := range fields(spec).items("volumeClaimTemplates") {
		name, _, _ := unstructured.NestedString(template, "metadata", "name")
		names = append(names, name)
	}
	return names
}

// Compete reports whether the pods of two workloads need the same volume claim or the same port of a node.
func Compete(a, b objects.Object) bool {
	return slices.ContainsFunc(claimsOf(a), func(name string) bool { return Mounts(b, sibling(a, "PersistentVolumeClaim", name)) }) ||
		a.Location == b.Location && slices.ContainsFunc(hostPorts(a), func(port int32) bool { return slices.Contains(hostPorts(b), port) })
}

func hostPorts(workload objects.Object) (ports []int32) {
	spec := specOf(workload)
	for _, container := range spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 || spec.HostNetwork {
				ports = append(ports, cmp.Or(port.HostPort, port.ContainerPort))
			}
		}
	}
	return ports
}

// Serves reports whether a Service selects the pods of a workload.
func Serves(workload objects.Object, service *corev1.Service) bool {
	podLabels, _, _ := unstructured.NestedStringMap(templateOf(workload), "metadata", "labels")
	return workload.Namespace == service.Namespace && len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(podLabels))
}
