package pods

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
)

// Violations returns the ways in which an object in the tenant's namespace reaches beyond it. A tenant's values can often
// add any field, or any object, to a chart. beside are the other objects there.
func (r Remote) Violations(obj objects.Object, beside []objects.Object) (found []Violation, err error) {
	var texts []string
	switch kind := obj.GroupKind().String(); {
	case obj.IsRoute():
		texts, err = r.routeViolations(obj, beside)
	case kind == "Service":
		for _, address := range kube.Typed[corev1.Service](obj.Content).Spec.ExternalIPs {
			texts = append(texts, "has the external IP "+address+", and would receive other tenants' traffic to it")
		}
	case kind == "Endpoints", kind == "EndpointSlice.discovery.k8s.io":
		texts = []string{"can lead to other tenants' pods"}
	case kind == "NetworkPolicy.networking.k8s.io":
		texts = policyViolations(kube.Typed[networkingv1.NetworkPolicy](obj.Content))
	case obj.IsClaim():
		texts = claimViolations(obj.Content.Object)
	default:
		spec, _ := obj.Content.Object["spec"].(map[string]any)
		for _, template := range fields(spec).items("volumeClaimTemplates") {
			texts = append(texts, claimViolations(template)...)
		}
		if templateOf(obj) != nil {
			texts = append(texts, podViolations(obj, r.level())...)
			if class := specOf(obj).PriorityClassName; strings.HasPrefix(class, "system-") && r.level() != psa.LevelPrivileged {
				texts = append(texts, "has the priority class "+class+", and could preempt other tenants' pods")
			}
			for _, volume := range templateOf(obj).child("spec").items("volumes") {
				template, _, _ := unstructured.NestedMap(volume, "ephemeral", "volumeClaimTemplate")
				texts = append(texts, claimViolations(template)...)
			}
		}
	}
	for _, text := range slices.Compact(texts) {
		found = append(found, Violation{obj.ID, text})
	}
	return found, err
}

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // Its own checks are valid.
	return evaluator
})

// podViolations asks the API server's own library. It asks about each container and volume apart, so that the text of one
// violation does not change when another is removed.
func podViolations(obj objects.Object, level psa.Level) (texts []string) {
	if templateOf(obj) == nil {
		return nil
	}
	spec := specOf(obj)
	annotations, _, _ := unstructured.NestedStringMap(templateOf(obj), "metadata", "annotations")
	evaluate := func(part corev1.PodSpec, suffix string) {
		for _, result := range podSecurity().EvaluatePod(psa.LevelVersion{Level: level, Version: psa.LatestVersion()}, &metav1.ObjectMeta{Annotations: annotations}, &part) {
			if text := fmt.Sprintf("violates the Pod Security level %s: %s (%s)", level, result.ForbiddenReason, result.ForbiddenDetail); !result.Allowed && !slices.Contains(texts, text) {
				texts = append(texts, text+suffix)
			}
		}
	}
	bare := spec
	bare.InitContainers, bare.Containers, bare.Volumes = nil, nil, nil
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		part := bare
		part.Containers = []corev1.Container{container}
		evaluate(part, "")
	}
	for _, volume := range spec.Volumes {
		part, suffix := corev1.PodSpec{SecurityContext: bare.SecurityContext, Volumes: []corev1.Volume{volume}}, ""
		if volume.HostPath != nil {
			suffix = " at " + volume.HostPath.Path
		}
		evaluate(part, suffix)
	}
	return texts
}

func claimViolations(claim map[string]any) (texts []string) {
	if name, _, _ := unstructured.NestedString(claim, "spec", "volumeName"); name != "" {
		texts = append(texts, "claims the volume "+name+", which may be another tenant's")
	}
	if selector, _, _ := unstructured.NestedMap(claim, "spec", "selector"); len(selector) > 0 {
		texts = append(texts, "selects an existing volume, which may be another tenant's")
	}
	if namespace, _, _ := unstructured.NestedString(claim, "spec", "dataSourceRef", "namespace"); namespace != "" {
		texts = append(texts, "copies data from the namespace "+namespace)
	}
	return texts
}

// policyViolations finds the rules that let other tenants in. Policies add up, so one such rule undoes the runtime's policy.
func policyViolations(p *networkingv1.NetworkPolicy) (texts []string) {
	if len(p.Spec.PolicyTypes) > 0 && !slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
		return nil
	}
	for _, rule := range p.Spec.Ingress {
		if len(rule.From) > 0 && !slices.ContainsFunc(rule.From, mayBeAnotherTenant) {
			continue
		}
		ports := []string{}
		for _, port := range rule.Ports {
			ports = append(ports, port.Port.String())
		}
		texts = append(texts, fmt.Sprintf("lets other tenants' pods in (pods %s, ports %v); select namespaces by name, or leave the policy out", metav1.FormatLabelSelector(&p.Spec.PodSelector), ports))
	}
	return texts
}

func mayBeAnotherTenant(peer networkingv1.NetworkPolicyPeer) bool {
	if peer.NamespaceSelector == nil {
		return peer.IPBlock != nil
	}
	isTenants := func(name string) bool { return strings.HasPrefix(name, "spr-") }
	name, named := peer.NamespaceSelector.MatchLabels[corev1.LabelMetadataName]
	return (!named || isTenants(name)) && !slices.ContainsFunc(peer.NamespaceSelector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		return reflect.DeepEqual(e, notATenant) || e.Key == corev1.LabelMetadataName && e.Operator == metav1.LabelSelectorOpIn && !slices.ContainsFunc(e.Values, isTenants)
	})
}

func (r Remote) routeViolations(route objects.Object, beside []objects.Object) (texts []string, _ error) {
	gateway, err := r.Gateway()
	if err != nil {
		return nil, err
	}
	for _, host := range Hosts(route.Content) {
		switch {
		case host == "" || strings.HasPrefix(host, "*"):
			texts = append(texts, "is not limited to single host names, and would receive other tenants' traffic")
		case gateway != nil && strings.HasSuffix(strings.ToLower(host), "."+gateway.Domain) && !IsHostOf(r.Namespace, host):
			texts = append(texts, "has the host name "+host+", which is in the gateway's domain and is not this tenant's")
		}
	}
	for _, ref := range backendsOf(route) {
		if namespace, _ := ref["namespace"].(string); namespace != "" && namespace != r.Namespace {
			texts = append(texts, "leads to the namespace "+namespace)
		}
		if slices.ContainsFunc(beside, func(obj objects.Object) bool {
			return isService(obj) && obj.Name == ref["name"] && kube.Typed[corev1.Service](obj.Content).Spec.Type == corev1.ServiceTypeExternalName
		}) {
			texts = append(texts, fmt.Sprintf("leads to the ExternalName Service %s, which can name another tenant's", ref["name"]))
		}
	}
	for key := range route.Content.GetAnnotations() {
		if strings.HasSuffix(key, "-snippet") || strings.HasSuffix(key, "-snippets") || strings.HasSuffix(key, "/server-alias") {
			texts = append(texts, "has the annotation "+key+", which configures the ingress controller that all tenants share")
		}
	}
	slices.Sort(texts)
	return texts, nil
}
