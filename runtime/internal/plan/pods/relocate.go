package pods

import (
	"cmp"
	"net/url"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// tokenPath is where every Kubernetes client looks for in-cluster credentials.
const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// companions are the kinds that must be in the same cluster as the pods.
var companions = []string{
	"Service", "PersistentVolumeClaim", "PodDisruptionBudget.policy", "NetworkPolicy.networking.k8s.io", "HorizontalPodAutoscaler.autoscaling",
}

// Remote describes a tenant's namespace on the workload cluster.
type Remote struct {
	Namespace string
	// Server is the ControlPlane's address, as pods there reach it.
	Server *url.URL
	// Lacks is nil where there is no cluster to ask.
	Lacks Lacks
}

// Relocate moves the workloads that have Relocate set, and their companions, into the tenant's namespace on the
// workload cluster. The ConfigMaps and Secrets that they use are put on both clusters, because a service may also read
// them through the API. problems describes what cannot work across the two clusters.
func (r Remote) Relocate(objs []objects.Object) (placed []objects.Object, problems []string) {
	var extra []objects.Object
	var homes []string
	for _, obj := range objs {
		switch template := templateOf(obj); {
		case !obj.Relocate:
			placed = append(placed, obj)
		case template != nil:
			spec := specOf(obj)
			used, _ := usedBy(obj, spec, objs)
			for _, source := range used {
				extra = append(extra, r.moved(source))
			}
			effective := withoutCredentials(spec)
			_, missing := usedBy(obj, effective, objs)
			problems = slices.Concat(problems, missing, nodeProblems(obj, spec), tokenProblems(obj, effective), r.classProblems(obj, spec), r.versionProblems(obj))
			moved := r.moved(obj)
			extra = append(extra, r.connect(moved, obj.Namespace, spec))
			placed = append(placed, moved)
			homes = append(homes, obj.Namespace)
		case slices.Contains(companions, obj.GroupKind().String()):
			problems = append(problems, r.versionProblems(obj)...)
			placed = append(placed, r.moved(obj))
		case obj.Wave == objects.WaveRegistration && callsService(obj):
			// The API server cannot reach the Service, so it would fail every matching request.
			problems = append(problems, obj.ID.String()+" calls a Service, and is left out")
		case callsService(obj):
			problems = append(problems, obj.ID.String()+" calls a Service for conversion")
			fallthrough
		default:
			placed = append(placed, obj)
		}
	}
	var unique []objects.Object
	for _, obj := range extra {
		// Two different objects with the same name both stay, and Prepare reports them as a mistake in the plan.
		if !slices.ContainsFunc(unique, func(other objects.Object) bool { return reflect.DeepEqual(other, obj) }) {
			unique = append(unique, obj)
		}
	}
	// The pod's original namespace must exist in the ControlPlane, because its ServiceAccount is there.
	for _, home := range homes {
		placed = appendNew(placed, objects.NewNamespace(api.LocationControlPlane, home))
	}
	return append(placed, unique...), problems
}

func (r Remote) moved(obj objects.Object) objects.Object {
	obj.Content = obj.Content.DeepCopy()
	obj.Location, obj.Namespace, obj.Adopt = api.LocationWorkload, r.Namespace, false
	obj.Content.SetNamespace(r.Namespace)
	return obj
}

// connect changes a pod so that its in-cluster config points to the ControlPlane and to the namespace home. It returns
// the Secret for the pod's token, which is filled in later.
func (r Remote) connect(obj objects.Object, home string, typed corev1.PodSpec) objects.Object {
	account := accountOf(typed)
	secret := beside(obj, "Secret", name("token", home+"."+account), &corev1.Secret{})
	secret.TokenFor = home + "/" + account

	spec := templateOf(obj).child("spec")
	delete(spec, "serviceAccountName")
	delete(spec, "serviceAccount")
	spec["automountServiceAccountToken"] = false
	// Listing the keys makes the kubelet wait until the Secret has them.
	source := &corev1.SecretVolumeSource{SecretName: secret.Name}
	for _, key := range []string{corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey} {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	spec.mount(corev1.Volume{Name: "spr-controlplane", VolumeSource: corev1.VolumeSource{Secret: source}}, tokenPath)
	for _, container := range spec.containers() {
		container.setEnv("KUBERNETES_SERVICE_HOST", r.Server.Hostname())
		container.setEnv("KUBERNETES_SERVICE_PORT", cmp.Or(r.Server.Port(), "443"))
		for _, env := range container.items("env") {
			field, _, _ := unstructured.NestedString(env, "valueFrom", "fieldRef", "fieldPath")
			if value := map[string]string{"metadata.namespace": home, "spec.serviceAccountName": account}[field]; value != "" {
				delete(env, "valueFrom")
				env["value"] = value
			}
		}
	}
	return secret
}
