package pods

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatWouldReachAnotherTenantIsRefused(t *testing.T) {
	const (
		pod     = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: `
		service = "{apiVersion: v1, kind: Service, metadata: {name: web}}\n---\n"
		policy  = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: `
		ingress = service + `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, annotations: {NOTES}}, spec: {rules: [{host: "HOST", http: {paths: [{backend: {service: {name: web}}}]}}]}}`
		route   = service + `{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: a}, spec: {hostnames: [shop.example.org], rules: [{backendRefs: [{name: web}, OTHER]}]}}`
	)
	ingressFor := func(host, annotations string) string {
		return strings.NewReplacer("HOST", host, "NOTES", annotations).Replace(ingress)
	}
	gateway, _ := exampleGateway()
	for name, c := range map[string]struct{ objects, want string }{
		"an ordinary pod":        {pod + `{containers: [{name: a}], volumes: [{name: v, emptyDir: {}}]}}`, ""},
		"a privileged container": {pod + `{initContainers: [{name: a, securityContext: {privileged: true}}], containers: [{name: b}]}}`, "baseline: privileged"},
		"the host's files":       {pod + `{volumes: [{name: v, hostPath: {path: /etc}}]}}`, "at /etc"},
		"the host's network":     {pod + `{hostNetwork: true, containers: [{name: a}]}}`, "host namespaces"},
		"a system's priority":    {pod + `{priorityClassName: system-node-critical, containers: [{name: a}]}}`, "could preempt"},
		"a default backend": {
			service + `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {defaultBackend: {service: {name: web}}, tls: [{hosts: [shop.example.org]}]}}`, "not limited to single host names",
		},
		"a hook": {
			`{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: {template: {spec: {hostPID: true, containers: [{name: a}]}}}}}}`, "host namespaces",
		},
		"an external IP":           {`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {externalIPs: [192.0.2.1]}}`, "external IP 192.0.2.1"},
		"a named volume":           {`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {volumeName: pv-1}}`, "claims the volume pv-1"},
		"a template's volume":      {`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {template: {spec: {}}, volumeClaimTemplates: [{spec: {selector: {matchLabels: {a: b}}}}]}}`, "selects an existing volume"},
		"an ephemeral volume":      {pod + `{volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {volumeName: pv-1}}}}]}}`, "claims the volume pv-1"},
		"a policy for everyone":    {policy + `{ingress: [{ports: [{port: 80}]}]}}`, "lets other tenants' pods in"},
		"every namespace":          {policy + `{ingress: [{from: [{namespaceSelector: {}}]}]}}`, "lets other tenants' pods in"},
		"a tenant's namespace":     {policy + `{ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: spr-other}}}]}]}}`, "lets other tenants' pods in"},
		"a range of addresses":     {policy + `{ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}}`, "lets other tenants' pods in"},
		"monitoring":               {policy + `{ingress: [{from: [{podSelector: {}}, {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]}]}}`, ""},
		"a policy for egress":      {policy + `{policyTypes: [Egress], egress: [{}]}}`, ""},
		"a host of its own":        {ingressFor("shop.example.org", ""), ""},
		"its host on the gateway":  {ingressFor(gateway.Host("tenant", Backend{"web", 443}), ""), ""},
		"another's on the gateway": {ingressFor(gateway.Host("other", Backend{"web", 443}), ""), "is not this tenant's"},
		"a wildcard":               {ingressFor("*.example.org", ""), "not limited to single host names"},
		"any host":                 {ingressFor("", ""), "not limited to single host names"},
		"a snippet":                {ingressFor("shop.example.org", "nginx.ingress.kubernetes.io/server-snippet: x"), "all tenants share"},
		"a backend elsewhere":      {strings.Replace(route, "OTHER", "{name: db, namespace: spr-other}", 1), "leads to the namespace spr-other"},
		"a backend by its name":    {strings.Replace(ingressFor("shop.example.org", ""), "{name: web}}", "{name: web}, spec: {type: ExternalName}}", 1), "ExternalName"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			placed, err := Example("tenant").Relocate(parseObjects(g, c.objects))
			g.Expect(err).NotTo(HaveOccurred())
			if c.want == "" {
				g.Expect(placed.Refusals()).To(BeEmpty())
			} else {
				g.Expect(placed.Refusals()).To(ConsistOf(ContainSubstring(c.want)))
			}
		})
	}
}
