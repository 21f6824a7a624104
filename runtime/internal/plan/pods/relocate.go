package pods

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan/serving"
	"github.com/spr/spr/runtime/internal/status/text"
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
	Isolation

	// Gateway returns nil if the cluster has none. It and Certificate are called only for a plan that needs them.
	Gateway     func() (*Gateway, error)
	Certificate func(domain string) (serving.Certificate, error)
	// Exposed are the Services that the author has asked a route for.
	Exposed []Backend
}

// Example returns a Remote for a plan that runs with no cluster.
func Example(namespace string) Remote {
	return Remote{Namespace: namespace, Server: &url.URL{Host: "controlplane.example.com"}, Gateway: exampleGateway, Certificate: serving.Placeholder}
}

// Placement is a plan's objects on both clusters.
type Placement struct {
	Objects []objects.Object
	// Problems describe what cannot work across the two clusters. Refused are the objects that keep the plan from being applied.
	Problems []string
	Refused  []objects.Outcome
	// Violations are the ways in which the plan breaks the rules of isolation.
	Violations []Violation
}

// Refusals returns a sentence for each reason for which a new tenant would not get the plan.
func (p Placement) Refusals() (sentences []string) {
	for _, refused := range p.Refused {
		sentences = append(sentences, refused.ID.String()+" "+refused.Message)
	}
	return append(sentences, text.Strings(p.Violations)...)
}

// Relocate moves the workloads that have Relocate set, and their companions, into the tenant's namespace on the
// workload cluster. The ConfigMaps and Secrets that they use are put on both clusters, because a service may also read
// them through the API. Webhooks are routed through the gateway, and the namespace is isolated.
func (r Remote) Relocate(objs []objects.Object) (Placement, error) {
	var p Placement
	objs, err := r.throughGateway(slices.Clone(objs), &p)
	if err == nil {
		err = r.place(objs, &p)
	}
	if err == nil {
		err = r.isolate(&p)
	}
	return p, err
}

func (r Remote) place(objs []objects.Object, p *Placement) error {
	var extra []objects.Object
	var homes []string
	for _, obj := range objs {
		switch template := templateOf(obj); {
		case !obj.Relocate || obj.Location == api.LocationWorkload:
			p.Objects = append(p.Objects, obj)
		case template != nil:
			spec := specOf(obj)
			used, _ := usedBy(obj, spec, objs)
			for _, source := range used {
				if !source.OnWorkload {
					extra = append(extra, r.moved(source))
				}
			}
			effective := withoutCredentials(spec)
			_, missing := usedBy(obj, effective, objs)
			p.Problems = slices.Concat(p.Problems, missing, nodeProblems(obj, spec), tokenProblems(obj, effective), r.classProblems(obj, spec))
			moved := r.moved(obj)
			extra = append(extra, r.connect(moved, obj.Namespace, spec))
			p.Objects = append(p.Objects, moved)
			homes = append(homes, obj.Namespace)
		case obj.IsRoute() && (obj.OnWorkload || followsService(obj, objs)):
			extra = append(extra, r.movedAll(secretsOfIngress(obj, objs))...)
			p.Objects = append(p.Objects, r.movedRoute(obj, objs))
		case obj.OnWorkload && obj.Namespace == "" && !obj.ScopeUnknown:
			return objects.InvalidError{Err: fmt.Errorf("%s is cluster-scoped, and a tenant has only a namespace on the workload cluster", obj.ID)}
		case obj.OnWorkload, slices.Contains(companions, obj.GroupKind().String()):
			p.Objects = append(p.Objects, r.moved(obj))
		default:
			p.Objects = append(p.Objects, obj)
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
		p.Objects = appendNew(p.Objects, objects.NewNamespace(api.LocationControlPlane, home))
	}
	p.Objects = append(p.Objects, unique...)
	return nil
}

func (r Remote) movedID(id objects.ID) objects.ID {
	id.Location, id.Namespace = api.LocationWorkload, r.Namespace
	return id
}

func (r Remote) movedAll(objs []objects.Object) (moved []objects.Object) {
	for _, obj := range objs {
		moved = append(moved, r.moved(obj))
	}
	return moved
}

func (r Remote) moved(obj objects.Object) objects.Object {
	obj.Content = obj.Content.DeepCopy()
	obj.ID, obj.Adopt = r.movedID(obj.ID), false
	obj.Wave = objects.WaveOf(obj.ID)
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
