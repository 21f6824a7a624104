package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Lacks reports whether the workload cluster is known to lack a cluster-scoped object or,
// given no name, not to serve a kind in that version.
type Lacks func(kind schema.GroupVersionKind, name string) bool

// Ask returns a Lacks that puts each question to a cluster once. A cluster that does not
// answer lacks nothing, and is not asked again: the apply will say what is wrong.
func Ask(ctx context.Context, cluster client.Client) Lacks {
	type question struct {
		kind schema.GroupVersionKind
		name string
	}
	answers, silent := map[question]bool{}, cluster == nil
	return func(kind schema.GroupVersionKind, name string) bool {
		if lacks, known := answers[question{kind, name}]; known || silent {
			return lacks
		}
		_, err := cluster.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err == nil && name != "" {
			err = cluster.Get(ctx, client.ObjectKey{Name: name}, kube.Metadata(kind))
		}
		lacks := meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
		answers[question{kind, name}], silent = lacks, err != nil && !lacks
		return lacks
	}
}

// classProblems finds the classes that a pod is refused without. One in the plan does not
// help: it goes to the ControlPlane, as nothing of a tenant's is cluster-scoped on the workload cluster.
func (r Remote) classProblems(pod objects.Object, spec corev1.PodSpec) []string {
	var problems []string
	need := func(kind schema.GroupVersionKind, name string) {
		switch {
		case name == "":
		case r.Lacks == nil:
			problems = append(problems, fmt.Sprintf("%s needs the %s %s, which an operator has to make on the workload cluster", pod.ID, kind.Kind, name))
		case r.Lacks(kind, name):
			problems = append(problems, fmt.Sprintf("%s needs the %s %s, which the workload cluster lacks", pod.ID, kind.Kind, name))
		}
	}
	// The prefix is reserved for the classes that every cluster has.
	if !strings.HasPrefix(spec.PriorityClassName, "system-") {
		need(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), spec.PriorityClassName)
	}
	need(nodev1.SchemeGroupVersion.WithKind("RuntimeClass"), ptr.Deref(spec.RuntimeClassName, ""))
	return problems
}

// versionProblems is for an object that moves. A chart chose its version by asking the ControlPlane.
func (r Remote) versionProblems(obj objects.Object) []string {
	if r.Lacks == nil || !r.Lacks(obj.Content.GroupVersionKind(), "") {
		return nil
	}
	return []string{obj.ID.String() + " is of " + obj.Content.GetAPIVersion() + ", which the workload cluster does not serve"}
}

// tokenProblems finds the tokens that the workload cluster would issue.
func tokenProblems(pod objects.Object, spec corev1.PodSpec) []string {
	var problems []string
	for _, v := range spec.Volumes {
		if v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil }) {
			problems = append(problems, fmt.Sprintf("%s has a projected token in the volume %s, and gets one of the workload cluster", pod.ID, v.Name))
		}
	}
	return problems
}

// withoutCredentials leaves out the volumes that are mounted only where the ControlPlane's
// credentials take their place.
func withoutCredentials(spec corev1.PodSpec) corev1.PodSpec {
	replaced, elsewhere := map[string]bool{}, map[string]bool{}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range c.VolumeMounts {
			if mount.MountPath == tokenPath {
				replaced[mount.Name] = true
			} else {
				elsewhere[mount.Name] = true
			}
		}
	}
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool { return replaced[v.Name] && !elsewhere[v.Name] })
	return spec
}
