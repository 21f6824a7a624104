package conformance

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/tooling/preflight"
)

// pods returns the pods in the service's namespaces. An entry is true if the pod has run.
func (s *suite) pods(ctx context.Context) map[apitypes.UID]bool {
	GinkgoHelper()
	found := map[apitypes.UID]bool{}
	for _, o := range s.planned.Objects {
		if !o.IsNamespace() {
			continue
		}
		pods := &corev1.PodList{}
		Expect(s.clusters().At(o.Location).List(ctx, pods, client.InNamespace(o.Name))).To(Succeed())
		for _, pod := range pods.Items {
			found[pod.UID] = pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded
		}
	}
	return found
}

// notePods looks for proof that a pod has run.
func (s *suite) notePods(ctx context.Context) {
	if !s.onPods() || s.podRan {
		return
	}
	pods := s.pods(ctx)
	maps.DeleteFunc(pods, func(uid apitypes.UID, ran bool) bool {
		_, earlier := s.earlierPods[uid]
		return earlier || !ran
	})
	s.podRan = len(pods) > 0
}

// summarize says what a successful run does not prove.
func (s *suite) summarize(out io.Writer, specs types.SpecReports) {
	var lines []string
	switch {
	case s.podRan:
		lines = append(lines, "The service's pods ran, and its webhooks were on.")
	case s.onPods():
		lines = append(lines, "No pod of the service was seen to run.")
	default:
		lines = append(lines, "No pod ran: workloads were only marked available, so the service itself is untested. "+
			"Give a cluster with nodes, as in `make test CONTROLPLANE=kubeconfig`; see `spr guide testing`.")
	}
	skipped := map[string][]string{}
	for _, spec := range specs.WithLeafNodeType(types.NodeTypeIt).WithState(types.SpecStateSkipped | types.SpecStatePending) {
		why := cmp.Or(strings.TrimPrefix(spec.Failure.Message, "Spec skipped because "), "a filter or an interrupt left them out")
		skipped[why] = append(skipped[why], strconv.Quote(spec.LeafNodeText))
	}
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		lines = append(lines, fmt.Sprintf("Skipped %s: %s.", text.List(skipped[why], 3), why))
	}
	if s.unmet != "" {
		lines = append(lines, "The provider's Status held back Ready, which only real pods can test: "+s.unmet)
	}
	if len(s.Versions) == 1 {
		lines = append(lines, "Only one version is on offer, so the service was upgraded to that same version.")
	}
	if s.unfinalized != "" {
		lines = append(lines, "The service did not finalize the "+s.unfinalized+" that was made up from its schema, so the suite removed the finalizers. "+
			"To test them, write a resource that works in the sample user-resource.yaml.")
	}
	if s.planErr != nil {
		lines = append(lines, "What the pods need and whether passwords stay were not checked, since `make plan` fails: "+s.planErr.Error())
	}
	for _, warning := range s.planned.Warnings {
		lines = append(lines, "Warning "+warning)
	}
	if len(s.left) > 0 {
		lines = append(lines, "These could not be removed safely, and are left in the cluster: "+preflight.List(s.left))
	}
	fmt.Fprintf(out, "\nConformance summary:\n  - %s\n", strings.Join(lines, "\n  - "))
}
