package pods

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	psa "k8s.io/pod-security-admission/api"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// This file makes the objects that keep tenants apart on a workload cluster. violations.go finds what would undo them.

// Isolation is what the operator and the platform say about a tenant's namespace.
type Isolation struct {
	api.WorkloadSpec
	Group api.Group
	// Tenant is the usual name of the namespace. ControlPlane is the identity of the tenant's cluster.
	Tenant, ControlPlane string
}

func (i Isolation) level() psa.Level {
	return psa.Level(cmp.Or(i.PodSecurity, string(psa.LevelBaseline)))
}

// toleratedKey is an annotation of the namespace. It has the configured level, and then the digest of each violation that
// has passed the check.
func (i Isolation) toleratedKey() string { return string(i.Group) + "/isolation" }

// Violation is one way in which an object breaks a rule of isolation.
type Violation struct {
	objects.ID
	Text string
}

func (v Violation) String() string { return v.Kind + " " + v.Name + " " + v.Text }

func (v Violation) digest() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(v.String()))) }

// Tolerates reports whether a live namespace says that a violation was there before the rule.
func (i Isolation) Tolerates(namespace metav1.Object, v Violation) bool {
	return slices.Contains(strings.Split(namespace.GetAnnotations()[i.toleratedKey()], ","), v.digest())
}

// InForce reports whether a live namespace has been under the rules as they are configured now.
func (i Isolation) InForce(namespace metav1.Object) bool {
	level, _, _ := strings.Cut(namespace.GetAnnotations()[i.toleratedKey()], ",")
	return level == string(i.level())
}

// isolate finds the violations, and adds the namespace and its network policies.
func (r Remote) isolate(p *Placement) error {
	inside := slices.DeleteFunc(slices.Clone(p.Objects), func(obj objects.Object) bool { return obj.Location != api.LocationWorkload })
	if len(inside) == 0 {
		return nil
	}
	tolerated := []string{string(r.level())}
	for _, obj := range inside {
		found, err := r.Violations(obj, inside)
		if err != nil {
			return err
		}
		for _, v := range found {
			p.Violations, tolerated = append(p.Violations, v), append(tolerated, v.digest())
		}
	}
	slices.Sort(tolerated[1:])

	// The level is the highest that the plan meets, so that a service which is older than the rule can restart its pods.
	level := r.level()
	for _, lower := range []psa.Level{psa.LevelBaseline, psa.LevelPrivileged} {
		if slices.ContainsFunc(inside, func(obj objects.Object) bool { return len(podViolations(obj, level)) > 0 }) {
			level = lower
		}
	}
	namespace := objects.NewNamespace(api.LocationWorkload, r.Namespace)
	namespace.Content.SetLabels(map[string]string{api.TenantLabel: r.Tenant, psa.EnforceLevelLabel: string(level)})
	namespace.Content.SetAnnotations(map[string]string{r.Group.ControlPlane(): r.ControlPlane, r.toleratedKey(): strings.Join(tolerated, ",")})
	p.Objects = append(p.Objects, namespace, r.policy("spr-isolation", metav1.LabelSelector{}, networkingv1.NetworkPolicyIngressRule{
		From: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}, {NamespaceSelector: r.allowedNamespaces()}},
	}))
	for _, obj := range inside {
		if isService(obj) {
			p.Objects = append(p.Objects, r.publicPolicy(kube.Typed[corev1.Service](obj.Content))...)
		}
	}
	return nil
}

var notATenant = metav1.LabelSelectorRequirement{Key: api.TenantLabel, Operator: metav1.LabelSelectorOpDoesNotExist}

// allowedNamespaces lets in the gateway and monitoring, whose namespaces differ from one landscape to the next.
func (r Remote) allowedNamespaces() *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notATenant}}
	if len(r.AllowedNamespaces) > 0 {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: r.AllowedNamespaces})
	}
	return selector
}

// publicPolicy opens the ports that a Service publishes outside the cluster, where no selector matches the client.
func (r Remote) publicPolicy(service *corev1.Service) []objects.Object {
	if kind := service.Spec.Type; kind != corev1.ServiceTypeLoadBalancer && kind != corev1.ServiceTypeNodePort || len(service.Spec.Selector) == 0 || len(service.Spec.Ports) == 0 {
		return nil
	}
	var rule networkingv1.NetworkPolicyIngressRule
	for _, port := range service.Spec.Ports {
		rule.Ports = append(rule.Ports, networkingv1.NetworkPolicyPort{Protocol: new(cmp.Or(port.Protocol, corev1.ProtocolTCP)), Port: new(cmp.Or(port.TargetPort, intstr.FromInt32(port.Port)))})
	}
	return []objects.Object{r.policy("spr-public-"+service.Name, metav1.LabelSelector{MatchLabels: service.Spec.Selector}, rule)}
}

func (r Remote) policy(name string, pods metav1.LabelSelector, rule networkingv1.NetworkPolicyIngressRule) objects.Object {
	return objects.NewObject(api.LocationWorkload, &unstructured.Unstructured{Object: encode(&networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name},
		Spec:       networkingv1.NetworkPolicySpec{PodSelector: pods, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: []networkingv1.NetworkPolicyIngressRule{rule}},
	})})
}
