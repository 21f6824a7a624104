package provider

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/landscape"
)

// moveTo replaces the tenant's ControlPlane with one of the same name on another API server.
func (w *world) moveTo(cluster landscape.Cluster) *world {
	GinkgoHelper()
	Expect(land.DeleteControlPlane(ctx, w.key)).To(Succeed())
	w.awaitControlPlaneGone()
	Expect(land.AddControlPlaneOn(ctx, w.key, cluster)).To(Succeed())
	w.cluster = cluster.Client
	return w
}

// These run last, because their API server runs until the suite ends.
var _ = Describe("A workerless ControlPlane", Ordered, ContinueOnFailure, Label("workload"), SpecPriority(-1), func() {
	var workerless landscape.Cluster
	var w *world
	BeforeAll(func() {
		requireControllerManager()
		var err error
		workerless, err = land.StartWorkerlessCluster(ctx)
		Expect(err).NotTo(HaveOccurred())
	})
	BeforeEach(func() { w = newWorld() })

	It("shows a chart the workload cluster's APIs, and there only the tenant's own objects", func() {
		theirs := with(w.deployment(), func(d *appsv1.Deployment) { d.Namespace, d.Name = metav1.NamespaceDefault, w.id })
		create(land.Workload.Client, theirs)
		files := fstest.MapFS{"charts/1/Chart.yaml": {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")}, "charts/1/templates/all.yaml": {Data: []byte(facts + `
  has: "{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }} {{ .Capabilities.APIVersions.Has "autoscaling/v2" }}"
  own: "{{ dig "metadata" "name" "none" (lookup "apps/v1" "Deployment" .Release.Namespace "controller") }}"
  all: "{{ range (lookup "apps/v1" "Deployment" "" "").items }}{{ .metadata.name }} {{ end }}{{ range (lookup "apps/v1" "Deployment" "default" "").items }}{{ .metadata.name }}{{ end }}"` + asYAML(w.deployment()))}}
		w.provider.Workload = true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			objs, err := RenderChart(ctx, p, w.id, files, api.ChartVersion{Version: obj.Spec.Version, ChartVersion: "1", HelmValuesYAML: "v: " + obj.Spec.Version})
			p.Workload(w.id).Add(objs...)
			return err
		}
		w.moveTo(workerless).ready()
		Expect([]string{w.fact("has"), w.fact("own"), w.fact("all")}).To(HaveExactElements("true true", "none", ""))
		w.changeTo("2")
		Expect([]string{w.fact("own"), w.fact("all")}).To(HaveExactElements("controller", "controller controller"))
		w.deleteService()
		w.awaitWorkloadReleased()
	})

	It("lets a custom resource with spec.replicas be updated", func() {
		w.plansOnWorkload(func(obj *widget, p *Plan) error {
			note := w.custom("Note", w.id, "scaled")
			note.Object["spec"] = map[string]any{"replicas": int64(len(obj.Spec.Version))}
			p.Workload(w.id).Add(w.noteCRD(), w.deployment(), note)
			return nil
		}).moveTo(workerless).ready().changeTo("22")
		Expect(read(w.cluster, w.custom("Note", w.id, "scaled"))).To(WithTransform(func(u *unstructured.Unstructured) any { return u.Object["spec"] }, HaveKeyWithValue("replicas", int64(2))))
	})

	It("refuses, before any write, a provider that has no place for its pods", func() {
		w.moveTo(workerless).initialize().start().order()
		w.awaitReason(api.ReasonChangeRefused, "workerless", "workload cluster")
		Expect(w.net.seen(func(r request) bool { return r.writes() && r.to(workerless) })).To(BeEmpty())
	})

	It("gets neither the claims nor the credentials of an earlier ControlPlane of the same name", func() {
		const token = "the first team's token"
		login := &corev1.Secret{ObjectMeta: w.meta("login"), StringData: map[string]string{"token": token}}
		w.provider.Workload, w.provider.TenantSecrets = true, true
		w.provider.Plan = func(ctx context.Context, obj *widget, _ *settings, p *Plan) error {
			secret, err := p.TenantSecret(ctx, login.Name, "token")
			if err != nil {
				return err
			}
			objs, err := w.renderShop(ctx, p, obj, secret, asYAML(keep(claim("", "data"))))
			p.Workload(w.id).Add(objs...)
			return err
		}
		create(w.onboarding, login)
		password, data := w.ready().password(), claim(w.workloadNamespace().Name, "data")
		before := read(land.Workload.Client, data)

		w.moveTo(workerless)
		left := &corev1.SecretList{}
		Expect(land.Workload.Client.List(ctx, left, client.InNamespace(data.Namespace))).To(Succeed())
		Expect(left.Items).To(ConsistOf(HaveField("Name", "spr-stored")))
		Expect(unpacked(left.Items[0].Data[record.ChartPrefix+"shop"])).To(And(ContainSubstring(password), Not(ContainSubstring(token))))

		w.reorder()
		Expect(w.password()).NotTo(Equal(password))
		w.awaitEvent("VolumeClaimsNotReused")
		Expect(w.status().Resources).To(ContainElement(And(HaveField("Kind", "PersistentVolumeClaim"), HaveField("Namespace", HavePrefix(data.Namespace+"-")))))
		Expect(read(land.Workload.Client, data)).To(Equal(before))
		Expect(read(land.Workload.Client, w.workloadNamespace()).Labels).To(HaveKey(w.group.Retained()))
	})
})

// renderShop renders a chart whose Secret has a generated password and the token from secret. more is added to its template.
func (w *world) renderShop(ctx context.Context, p *Plan, obj *widget, secret *corev1.Secret, more string) ([]client.Object, error) {
	files := fstest.MapFS{"charts/1/Chart.yaml": {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")}, "charts/1/templates/all.yaml": {Data: []byte(
		`{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: {{ randAlpha 16 }}, token: {{ quote .Values.token }} }}` + more)}}
	return RenderChart(ctx, p, w.id, files, api.ChartVersion{Version: obj.Spec.Version, ChartVersion: "1", HelmValuesYAML: "token: " + string(secret.Data["token"])})
}

func unpacked(stored []byte) string {
	GinkgoHelper()
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	Expect(err).NotTo(HaveOccurred())
	text, err := io.ReadAll(reader)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}
