package conformance

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/manifest"
)

const callers = `apiVersion: v1
kind: Service
metadata: {name: kept, namespace: default}
spec: {ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: served}
webhooks:
  - {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: kept}}}
  - {name: b.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: theirs, name: gone}}}
  - {name: c.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: left}
webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: gone}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.left.example.com}
spec: {group: left.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: gone}}
`

func TestWhatCallsARemovedServiceIsFound(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts API servers")
	}
	g := NewWithT(t)
	l, err := landscape.Start(t.Context(), landscape.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(l.Stop()).To(Succeed()) }()
	objs, err := manifest.Parse(manifest.File{Name: "callers", Data: []byte(callers)})
	g.Expect(err).NotTo(HaveOccurred())
	for _, obj := range objs {
		g.Expect(l.ControlPlane.Client.Create(t.Context(), obj)).To(Succeed())
	}
	s := &suite{landscape: l, installed: []api.Resource{{Kind: "Service", Namespace: "default", Name: "kept"}, {Kind: "Service", Namespace: "default", Name: "gone"}}}
	g.Expect(s.withoutBackend(t.Context(), g)).To(ConsistOf(
		"MutatingWebhookConfiguration left calls the Service default/gone", "APIService v1.left.example.com calls the Service default/gone"))
}
