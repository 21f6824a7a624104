package provider

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

var _ = Describe("Pull secrets and the CA bundle", func() {
	const password = "correct-horse"
	login := func(password string) string { return `{"auths":{"example.com":{"password":"` + password + `"}}}` }
	encoded := func(password string) string { return base64.StdEncoding.EncodeToString([]byte(login(password))) }
	var w *world
	source := func() *corev1.Secret {
		return &corev1.Secret{ObjectMeta: w.meta("pull"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: login(password)}}
	}
	configure := func() {
		w.initialize()
		patch(w.platform, w.config(), `{"spec":{"pollInterval":"1h","imagePullSecrets":[{"name":"pull"}],"caBundleRef":{"name":"ca","key":"colour"}}}`)
		w.start().order()
	}
	BeforeEach(func() { w = newWorld() })

	It("come with mirrors for the images, which a running service follows", func() {
		image := func() string { return read(w.cluster, w.deployment()).Spec.Template.Spec.Containers[0].Image }
		w.ready()
		patch(w.platform, w.config(), `{"spec":{"imageMirrors":[{"from":"example.com","to":"mirror.example.com/all"}]}}`)
		Eventually(image).Should(Equal("mirror.example.com/all/notes:1"))
		patch(w.platform, w.config(), `{"spec":{"imageMirrors":null}}`)
		Eventually(image).Should(Equal("example.com/notes:1"))
	})

	DescribeTable("are copied to the pods' namespace, kept up to date, and removed", func(remote bool) {
		cluster, deployment := w.cluster, w.deployment()
		if remote {
			cluster, deployment = land.Workload.Client, w.onWorkloadCluster().remoteDeployment()
		}
		configure()
		w.awaitReason(api.ReasonWaitingForConfig, "Secret pull")
		create(w.platform, source())
		create(w.platform, w.configMap("ca"))
		w.awaitReason(api.ReasonReconcileSuccess)

		template := func() corev1.PodTemplateSpec { return read[*appsv1.Deployment](cluster, deployment).Spec.Template }
		before := template()
		Expect(before.Spec.ImagePullSecrets).To(HaveLen(1))
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: before.Spec.ImagePullSecrets[0].Name}}
		volume := before.Spec.Volumes[len(before.Spec.Volumes)-1]
		bundle := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: volume.ConfigMap.Name}}
		Expect(read(cluster, secret).Type).To(Equal(corev1.SecretTypeDockerConfigJson))
		Expect(read(cluster, bundle).Data).To(ConsistOf("green"))
		var mount corev1.VolumeMount
		Expect(before.Spec.Containers[0].VolumeMounts).To(ContainElement(HaveField("Name", volume.Name), &mount))
		Expect(before.Spec.Containers[0].Env).To(ContainElement(And(HaveField("Name", "SSL_CERT_DIR"), HaveField("Value", HaveSuffix(":"+mount.MountPath)))))
		if remote {
			expectAll(absent, w.cluster, &corev1.Secret{ObjectMeta: w.meta(secret.Name)})
		}

		By("copying a new password, which restarts no pod")
		patch(w.platform, source(), `{"data":{%q:%q}}`, corev1.DockerConfigJsonKey, encoded("new"))
		Eventually(func() string { return string(read(cluster, secret).Data[corev1.DockerConfigJsonKey]) }).Should(Equal(login("new")))
		Expect(template()).To(Equal(before))

		By("copying a new bundle, which restarts the pods")
		patch(w.platform, w.configMap("ca"), `{"data":{"colour":"red"}}`)
		Eventually(template).ShouldNot(Equal(before))
		Expect(read(cluster, bundle).Data).To(ConsistOf("red"))

		By("removing what the config no longer names")
		patch(w.platform, w.config(), `{"spec":{"imagePullSecrets":null,"caBundleRef":null}}`)
		awaitGone(cluster, secret, bundle)
		Expect(fmt.Sprint(template())).NotTo(Or(ContainSubstring(secret.Name), ContainSubstring(bundle.Name), ContainSubstring("SSL_CERT_DIR")))
	}, Entry("in the ControlPlane", false), Entry("on a workload cluster", true))

	It("stay out of status, Events, the log and the record, even if a refusal quotes them", func() {
		logged := gbytes.NewBuffer()
		GinkgoWriter.TeeTo(logged)
		DeferCleanup(GinkgoWriter.ClearTeeWriters)
		w.flags = []string{"--verbosity=DEBUG"}
		heal := w.net.inject(call(http.MethodPatch, "/secrets/"), func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			resp, err := answer(http.StatusForbidden)(req, send)
			resp.Body = io.NopCloser(strings.NewReader(fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":403,"message":"denied: %s"}`, encoded(password))))
			return resp, err
		})
		create(w.platform, source())
		create(w.platform, w.configMap("ca"))
		configure()
		w.awaitReason(api.ReasonResourcesFailed, "Secret", "403")
		w.awaitEvent(api.ReasonResourcesFailed)
		refused := w.status()
		heal()
		w.awaitReason(api.ReasonReconcileSuccess)
		Expect(logged).To(gbytes.Say("403"))
		Expect(fmt.Sprint(refused, w.status(), w.events(), read(w.platform, w.record()), read(w.platform, w.config()), string(logged.Contents()))).
			NotTo(Or(ContainSubstring(password), ContainSubstring(encoded(password))))

		w.deleteService()
		w.awaitUninstalled()
		copies := &corev1.SecretList{}
		Expect(w.cluster.List(ctx, copies, client.InNamespace(w.id))).To(Succeed())
		Expect(copies.Items).To(BeEmpty())
	})
})
