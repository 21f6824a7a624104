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

// rootCA is the ConfigMap that Kubernetes puts in every namespace.
const rootCA = "kube-root-ca.crt"

// use is a pod's reference to a ConfigMap or a Secret.
type use struct {
	kind, name string
	optional   *bool
}

func uses(spec corev1.PodSpec) []use {
	var all []use
	for _, secret := range spec.ImagePullSecrets {
		all = append(all, use{"Secret", secret.Name, nil})
	}
	for _, v := range spec.Volumes {
		switch {
		case v.ConfigMap != nil:
			all = append(all, use{"ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional})
		case v.Secret != nil:
			all = append(all, use{"Secret", v.Secret.SecretName, v.Secret.Optional})
		case v.Projected != nil:
			for _, s := range v.Projected.Sources {
				if s.ConfigMap != nil {
					all = append(all, use{"ConfigMap", s.ConfigMap.Name, s.ConfigMap.Optional})
				} else if s.Secret != nil {
					all = append(all, use{"Secret", s.Secret.Name, s.Secret.Optional})
				}
			}
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, from := range c.EnvFrom {
			if from.ConfigMapRef != nil {
				all = append(all, use{"ConfigMap", from.ConfigMapRef.Name, from.ConfigMapRef.Optional})
			} else if from.SecretRef != nil {
				all = append(all, use{"Secret", from.SecretRef.Name, from.SecretRef.Optional})
			}
		}
		for _, env := range c.Env {
			if from := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{}); from.ConfigMapKeyRef != nil {
				all = append(all, use{"ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional})
			} else if from.SecretKeyRef != nil {
				all = append(all, use{"Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional})
			}
		}
	}
	return all
}

// usedBy returns the ConfigMaps and Secrets in the plan that a pod uses. It reports those whose content is not in the
// plan: the service would write them to the ControlPlane, where the pod cannot mount them.
func usedBy(pod objects.Object, spec corev1.PodSpec, objs []objects.Object) (used []objects.Object, problems []string) {
	for _, u := range uses(spec) {
		id := sibling(pod, u.kind, u.name)
		i := slices.IndexFunc(objs, func(obj objects.Object) bool { return obj.ID == id })
		if i >= 0 {
			used = append(used, objs[i])
		}
		if i < 0 && !ptr.Deref(u.optional, false) || i >= 0 && u.kind == "Secret" && objs[i].Content.Object["data"] == nil {
			problems = append(problems, fmt.Sprintf("%s uses the %s %s, whose content is not in the plan", pod.ID, u.kind, u.name))
		}
	}
	return used, slices.Compact(problems)
}

// nodeProblems finds what ties a pod to the cluster that it was written for.
func nodeProblems(pod objects.Object, spec corev1.PodSpec) []string {
	var problems []string
	if pod.Kind == "DaemonSet" || spec.HostNetwork || spec.HostPID || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
		problems = append(problems, pod.ID.String()+" acts on nodes, and gets those of the workload cluster")
	}
	if slices.ContainsFunc(argsAndEnv(spec), func(word string) bool { return strings.Contains(word, ".svc") }) {
		problems = append(problems, pod.ID.String()+" names a Service by its namespace, which is another there")
	}
	return problems
}

// argsAndEnv returns the commands, arguments and environment values of a pod.
func argsAndEnv(spec corev1.PodSpec) []string {
	var all []string
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		all = slices.Concat(all, c.Command, c.Args)
		for _, env := range c.Env {
			all = append(all, env.Value)
		}
	}
	return all
}

// Uses reports whether the pods of a workload refer to a Secret or a ConfigMap.
func Uses(workload objects.Object, id objects.ID) bool {
	return id.NamespaceID() == workload.NamespaceID() &&
		slices.ContainsFunc(uses(specOf(workload)), func(u use) bool { return u.kind == id.Kind && u.name == id.Name })
}

// Lacks reports whether the workload cluster is known to lack a cluster-scoped object.
type Lacks func(kind schema.GroupVersionKind, name string) bool

// Ask returns a Lacks that asks the cluster, and caches the answers. After a failed request it reports nothing as
// lacking, and asks no more: the apply will report the failure.
func Ask(ctx context.Context, cluster client.Client) Lacks {
	type question struct {
		kind schema.GroupVersionKind
		name string
	}
	answers, failed := map[question]bool{}, cluster == nil
	return func(kind schema.GroupVersionKind, name string) bool {
		if lacks, known := answers[question{kind, name}]; known || failed {
			return lacks
		}
		err := cluster.Get(ctx, client.ObjectKey{Name: name}, kube.Metadata(kind))
		lacks := meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
		answers[question{kind, name}], failed = lacks, err != nil && !lacks
		return lacks
	}
}

// classProblems reports the PriorityClass and RuntimeClass that a pod needs on the workload cluster. A class in the
// plan does not help, because all cluster-scoped objects are applied to the ControlPlane.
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

// tokenProblems reports projected tokens, which would come from the workload cluster instead of the ControlPlane.
func tokenProblems(pod objects.Object, spec corev1.PodSpec) []string {
	var problems []string
	for _, v := range spec.Volumes {
		if v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil }) {
			problems = append(problems, fmt.Sprintf("%s has a projected token in the volume %s, and gets one of the workload cluster", pod.ID, v.Name))
		}
	}
	return problems
}

// withoutCredentials removes the volumes that are mounted only at tokenPath, where connect mounts its own.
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
