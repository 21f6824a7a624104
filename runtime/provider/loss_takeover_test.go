package provider

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// valuedChart has a password, a claim and an encryption key that its values can set.
func (w *world) valuedChart(version string) map[string]string {
	return map[string]string{
		"Chart.yaml":  "apiVersion: v2\nname: shop\nversion: " + version + "\n",
		"values.yaml": "password: changeme\nmemory: 128Mi\n",
		"templates/all.yaml": `{{ $key := .Values.key | default (randAlphaNum 16) }}
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ .Values.password }}, key: {{ $key }}, url: "db://{{ $key }}@v{{ .Values.v }}"}}
{{- if .Values.persistence }}` + asYAML(claim(w.id, "files")) + `{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector: {matchLabels: {app: notes}}
  template:
    metadata: {labels: {app: notes}}
    spec:
      containers: [{name: main, image: "example.com/notes:{{ .Values.v }}", resources: {limits: {memory: {{ .Values.memory }} }}}]
      volumes: [{name: files, {{ if .Values.persistence }}persistentVolumeClaim: {claimName: files}{{ else }}emptyDir: {}{{ end }} }]
`,
	}
}

var _ = Describe("A take-over", Label("takeover", "loss"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })
	install := func(version, values string) {
		GinkgoHelper()
		Expect(w.tool("helm", w.valuedChart(version), "install", "shop", "in", "--create-namespace", "--set="+values)).To(ContainSubstring("deployed"))
	}

	It("is blocked by the release's own values, and names their fields but not their content", func() {
		install("1.0.0", "v=1,password=hunter2hunter2,persistence=true")
		w.servesChart(w.valuedChart("1.0.0")).initialize().start().orderTakeOver()
		w.awaitUpgradeBlocked(api.ReasonUserResourcesPresent, w.id+"/files", "[password, persistence]", "data.password")
		w.expectUntouched()
		Expect(fmt.Sprint(w.status(), w.events())).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring("aHVudGVy")))
		w.allowUpgrade()
		w.awaitApplied("1")
		Expect(w.password()).To(Equal("changeme"))
	})

	It("goes ahead if those values change nothing, and a value that it keeps stays through later upgrades", func() {
		install("1.0.0", "v=1,key=the-tenants-key,memory=128Mi,unused=true")
		w.servesChart(w.valuedChart("1.0.1")).initialize().start().orderTakeOver()
		w.awaitApplied("1")
		w.changeTo("2")
		Expect(read(w.cluster, w.oldPassword()).Data).To(And(
			HaveKeyWithValue("key", BeEquivalentTo("the-tenants-key")), HaveKeyWithValue("url", BeEquivalentTo("db://the-tenants-key@v2"))))
	})

	It("is blocked if the release is newer than the ordered version", func() {
		install("1.10.0", "v=1")
		w.servesChart(w.valuedChart("1.9.0")).initialize().start().orderTakeOver()
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "would downgrade", "from 1.10.0 to 1.9.0")
		w.expectUntouched()
	})

	It("from kubectl is blocked by another password and by a newer image", func() {
		running := func(version string) client.Object {
			return with(w.deployment(), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "example.com/notes:" + version })
		}
		w.ensureNamespace()
		create(w.as("kubectl-create"), running("v2.1.0"))
		create(w.as("kubectl-create"), w.oldPassword())
		w.plans(running("v2.0.5"), with(w.oldPassword(), func(s *corev1.Secret) { s.StringData["password"] = "changeme" }))
		w.initialize().start().orderTakeOver()
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "it runs example.com/notes:v2.1.0", w.id+"/password [data.password]")
		w.expectUntouched()
	})

	It("is blocked while another HelmRelease depends on the one that it would delete, and leaves no HelmChart", func() {
		w.ensureNamespace()
		helmRelease := w.helmRelease(w.cluster, w.id, map[string]any{})
		helmChart := fluxObject(w.cluster, "source.toolkit.fluxcd.io", "HelmChart", metav1.NamespaceDefault, w.id+"-shop", map[string]any{})
		status := fmt.Appendf(nil, `{"status":{"helmChart":"default/%s"}}`, helmChart.GetName())
		Expect(w.cluster.Status().Patch(ctx, clone(helmRelease), client.RawPatch(types.MergePatchType, status))).To(Succeed())
		dependent := fluxObject(w.cluster, "helm.toolkit.fluxcd.io", "HelmRelease", metav1.NamespaceDefault, w.id, map[string]any{
			"dependsOn": []any{map[string]any{"namespace": w.id, "name": "shop"}},
		})
		w.installWithValues(helmRelease, nil, w.standardObjects()...)
		w.initialize().start().orderTakeOver()
		w.awaitUpgradeBlocked(api.ReasonChangeRefused, "default/"+w.id, "spec.dependsOn")
		w.expectUntouched()

		patch(w.cluster, dependent, `{"spec":{"dependsOn":null}}`)
		w.reconcile()
		w.awaitReason(api.ReasonTakingOver)
		finalizeHelmRelease(w.cluster, helmRelease)
		w.awaitApplied("1")
		expectAll(absent, w.cluster, helmChart)
	})
})
