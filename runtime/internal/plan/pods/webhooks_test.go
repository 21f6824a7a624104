package pods

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/internal/objects"
)

const servedWebhook = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: hook}, spec: {template: {metadata: {labels: {app: hook}}, spec: {volumes: [VOLUMES]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login-cert}, data: {password: eA==, master.key: eA==}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: hook}, webhooks: [{clientConfig: {service: {namespace: home, name: hook}}}]}
`

func TestTheCertificateReplacesTheSecretThatAWebhookMounts(t *testing.T) {
	for volumes, want := range map[string]string{
		`{name: a, secret: {secretName: hook-tls}}`:                                                 "a",
		`{name: a, secret: {secretName: client-tls}}, {name: b, secret: {secretName: webhook-tls}}`: "b",
		`{name: a, secret: {secretName: login-cert}}, {name: certs, secret: {secretName: keys}}`:    "certs",
		`{name: a, secret: {secretName: one-tls}}, {name: b, secret: {secretName: two-tls}}`:        "mounts several Secrets",
		`{name: certs, emptyDir: {}}`:                  "mounts no TLS Secret",
		`{name: a, secret: {secretName: login-cert}}`:  "mounts no TLS Secret",
		`{name: a, secret: {secretName: server-keys}}`: "mounts no TLS Secret",
	} {
		g := NewWithT(t)
		placed, err := Example("tenant").Relocate(parseObjects(g, strings.Replace(servedWebhook, "VOLUMES", volumes, 1)))
		g.Expect(err).NotTo(HaveOccurred())
		if strings.HasPrefix(want, "mounts") {
			g.Expect(placed.Refusals()).To(ConsistOf(ContainSubstring(want)), volumes)
			continue
		}
		server := placed.Objects[slices.IndexFunc(placed.Objects, func(obj objects.Object) bool { return obj.Kind == "Deployment" })]
		g.Expect(specOf(server).Volumes).To(ContainElement(And(HaveField("Name", want), HaveField("VolumeSource.Secret.SecretName", CertificateSecret))), volumes)
		g.Expect(placed.Refusals()).To(BeEmpty(), volumes)
	}
}

func TestARouteHasTheVersionThatTheClusterServes(t *testing.T) {
	g, remote := NewWithT(t), Example("tenant")
	remote.Gateway = func() (*Gateway, error) { return &Gateway{"example.com", 443, "v1alpha2"}, nil }
	placed, err := remote.Relocate(parseObjects(g, strings.Replace(servedWebhook, "VOLUMES", "{name: tls, secret: {secretName: a}}", 1)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(placed.Objects).To(ContainElement(And(HaveField("Entry.ID.Kind", "TLSRoute"), HaveField("Entry.Version", "v1alpha2"))))
}
