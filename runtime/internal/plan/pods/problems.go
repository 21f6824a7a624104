package pods

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/objects"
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

// usedBy returns the objects of the plan that a pod uses. What the service makes
// or fills in by itself would land in the ControlPlane, out of the pod's reach.
func usedBy(pod objects.Object, spec corev1.PodSpec, objs []objects.Object) (used []objects.Object, problems []string) {
	for _, u := range uses(spec) {
		id := objects.ID{Location: pod.Location, Kind: u.kind, Namespace: pod.Namespace, Name: u.name}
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
	if slices.ContainsFunc(words(spec), func(word string) bool { return strings.Contains(word, ".svc") }) {
		problems = append(problems, pod.ID.String()+" names a Service by its namespace, which is another there")
	}
	return problems
}

// words are the commands, arguments and variables of a pod.
func words(spec corev1.PodSpec) []string {
	var all []string
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		all = slices.Concat(all, c.Command, c.Args)
		for _, env := range c.Env {
			all = append(all, env.Value)
		}
	}
	return all
}

// callsService reports whether obj makes the API server call a Service in its own cluster.
func callsService(obj objects.Object) bool {
	has := func(f fields, path ...string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
		return value != nil
	}
	content := fields(obj.Content.Object)
	switch obj.Wave {
	case objects.WaveCRD:
		return has(content, "spec", "conversion", "webhook", "clientConfig", "service")
	case objects.WaveRegistration:
		return has(content, "spec", "service") ||
			slices.ContainsFunc(content.items("webhooks"), func(hook fields) bool { return has(hook, "clientConfig", "service") })
	default:
		return false
	}
}
