package provider

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
)

// RenderChart is chart.Render for one version.
var RenderChart func(ctx context.Context, p *Plan, namespace string, files fs.FS, version api.ChartVersion) ([]client.Object, error)

// servesChart makes the plan render one chart for all versions. The chart gets the version as .Values.v, and the
// given values through helmValuesYAML.
func (w *world) servesChart(files map[string]string, values ...string) *world {
	fsys := fstest.MapFS{"charts/1/Chart.yaml": {Data: []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n")}}
	for name, text := range files {
		fsys["charts/1/"+name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "GROUP", w.userGroup()))}
	}
	w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
		objs, err := RenderChart(ctx, p, w.id, fsys, api.ChartVersion{Version: obj.Spec.Version, ChartVersion: "1", HelmValuesYAML: "v: " + obj.Spec.Version + "\n" + strings.Join(values, "\n")})
		p.ControlPlane(w.id).Add(objs...)
		return err
	}
	return w
}

func asYAML(obj client.Object) string {
	kind, err := land.ControlPlane.Client.GroupVersionKindFor(obj)
	Expect(err).NotTo(HaveOccurred())
	obj.GetObjectKind().SetGroupVersionKind(kind)
	data, err := yaml.Marshal(obj)
	Expect(err).NotTo(HaveOccurred())
	return "\n---\n" + string(data)
}

const facts = `
---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Revision }}"
`

func (w *world) fact(key string) string {
	GinkgoHelper()
	return read(w.cluster, w.configMap("facts")).Data[key]
}

var _ = Describe("A chart", Label("hooks"), func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("gets the right .Release values, and keeps a password that only an install renders", func() {
		w.servesChart(map[string]string{"templates/all.yaml": facts + `{{ if .Release.IsInstall }}
---
{apiVersion: v1, kind: Secret, metadata: {name: password, annotations: {helm.sh/resource-policy: keep}}, stringData: {password: {{ randAlpha 16 }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: welcome}}
{{ end }}`}).ready()
		password := w.password()
		Expect(w.fact("release")).To(Equal("true false 1"))
		w.changeTo("2")
		Expect(w.fact("release")).To(Equal("false true 2"))
		expectAll(absent, w.cluster, w.configMap("welcome"))
		w.changeTo("1")
		Expect(w.fact("release")).To(Equal("false true 3"))

		By("repairing the deleted password")
		remove(w.cluster, &corev1.Secret{ObjectMeta: w.meta("password")})
		w.reconcile()
		Expect(w.password()).To(Equal(password))

		By("treating the adoption of an orphaned service at another version as an upgrade")
		w.setPolicy(api.PolicyOrphan)
		w.deleteService()
		w.awaitReleased()
		create(w.onboarding, with(w.service(), func(s *widget) { s.Spec.Version = "3" }))
		w.awaitApplied("3")
		Expect([]string{w.fact("release"), w.password()}).To(HaveExactElements("false true 2", password))

		By("reinstalling while the kept password still exists")
		w.deleteService()
		w.awaitReleased()
		create(w.onboarding, with(w.service(), func(s *widget) { s.Spec.Version = "4" }))
		w.awaitApplied("4")
		Expect([]string{w.fact("release"), w.password()}).To(HaveExactElements("true false 1", password))
	})

	It("finds the kinds of its own crds/ in its first render, and loses a default to a null in helmValuesYAML", func() {
		w.servesChart(map[string]string{"crds/notes.yaml": asYAML(w.noteCRD()), "values.yaml": "probe: {http: 80, period: 5}", "templates/all.yaml": facts + `
  probe: {{ toJson .Values.probe | quote }}
  has: "{{ .Capabilities.APIVersions.Has "GROUP/v1" }} {{ .Capabilities.APIVersions.Has "GROUP/v1/Note" }} {{ .Capabilities.APIVersions.Has "GROUP/v2" }}"
  found: "{{ lookup "GROUP/v1" "Note" "default" "mine" | len }}"`}, "probe: {http: null}").ready()
		Expect(w.fact("probe")).To(Equal(`{"period":5}`))
		Expect([]string{w.fact("has"), w.fact("found")}).To(HaveExactElements("true true false", "0"))
	})

	It("finds the provider's objects with Helm's ownership metadata in a lookup, and other objects unchanged", func() {
		create(w.cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}})
		create(w.cluster, w.configMap("theirs"))
		w.servesChart(map[string]string{"templates/all.yaml": facts + `
  one: "{{ dig "metadata" "labels" "app.kubernetes.io/managed-by" "" (lookup "v1" "ConfigMap" .Release.Namespace "facts") }}"
  all: "{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ .metadata.name }}={{ dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }} {{ end }}"`}).ready()
		w.changeTo("2")
		Expect([]string{w.fact("one"), w.fact("all")}).To(HaveExactElements("Helm", "facts=shop theirs= "))
		Expect(read(w.cluster, w.configMap("facts")).Labels).To(BeEmpty())
	})

	It("keeps a CRD that it renders only while the CRD is missing, and still waits for the resources of a CRD that it drops", func() {
		w.servesChart(map[string]string{"templates/all.yaml": facts +
			`{{ if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "notes.GROUP") }}` + asYAML(w.noteCRD()) + `{{ end }}{{ if lt (int .Values.v) 3 }}` + asYAML(w.boardCRD()) + "{{ end }}",
		}).ready()
		for _, mine := range []client.Object{w.note("mine"), w.custom("Board", "", "mine")} {
			create(w.cluster, mine)
			addFinalizer(w.cluster, mine)
		}
		w.changeTo("2")
		w.expectRefusal("3", api.ReasonUserResourcesPresent, "1 Board")
		Expect(w.condition(api.ConditionUpgradeBlocked).Message).NotTo(ContainSubstring("Note"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Note")
	})
})

var _ = It("Each small chart from a public report is upgraded and downgraded again, and loses no object", Label("hooks"), func() {
	dirs := sharedCases("chart-hook-account", "chart-isinstall", "chart-lookup-guard")
	base := newSeparateWorld().initialize()
	concurrently(len(dirs), func(i int) {
		dir := dirs[i]
		d, files := newDriver(base, filepath.Base(dir)), GinkgoT().TempDir()
		defer d.cleanUp()
		Expect(os.CopyFS(filepath.Join(files, "charts"), os.DirFS(dir))).To(Succeed())
		d.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			objs, err := RenderChart(ctx, p, d.id, os.DirFS(files), api.ChartVersion{Version: obj.Spec.Version, ChartVersion: "v" + obj.Spec.Version})
			p.ControlPlane(d.id).Add(objs...)
			return err
		}
		d.order()
		for _, version := range []string{"1", "2", "1"} {
			d.setVersion(version)
			d.stepUntil(api.ReasonReconcileSuccess)
			d.awaitApplied(version)
		}
		Expect(d.net.seen(call("DELETE", ""))).To(BeEmpty(), d.id)
		Expect(len(d.net.seen(call("PATCH", "/secrets/")))).To(BeNumerically("<=", 1), d.id)
	})
})
