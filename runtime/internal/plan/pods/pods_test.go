package pods

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/manifest"
)

func parseObjects(g Gomega, content string) []objects.Object {
	parsed, err := manifest.Parse(manifest.File{Name: "test", Data: []byte(content)})
	g.Expect(err).NotTo(HaveOccurred())
	var desired []objects.DesiredObject
	for _, obj := range parsed {
		desired = append(desired, objects.DesiredObject{Object: obj, Namespace: "home", Options: objects.Options{Relocate: true}})
	}
	objs, err := objects.Resolve(desired, clientgoscheme.Scheme, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return objs
}

func TestEveryKindOfPodTemplateIsEquipped(t *testing.T) {
	g := NewWithT(t)
	const spec = `{imagePullSecrets: [{name: own}], initContainers: [{name: a}], containers: [{name: b, env: [{name: SSL_CERT_DIR, value: /own}]}]}`
	objs := Extras{Prefix: "p", CABundle: "certificate", PullSecrets: []*corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "registry"}}}}.Equip(parseObjects(g, `
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: `+spec+`}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: {template: {spec: `+spec+`}}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a, namespace: other}, spec: {template: {spec: `+spec+`}}}
`))
	for _, obj := range objs[:3] {
		var pod corev1.PodSpec
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(templateOf(obj).child("spec"), &pod)).To(Succeed())
		g.Expect(pod.ImagePullSecrets).To(Equal([]corev1.LocalObjectReference{{Name: "own"}, {Name: "p-registry"}}), obj.Kind)
		g.Expect(pod.InitContainers[0].VolumeMounts).To(ConsistOf(HaveField("MountPath", caPath)), obj.Kind)
		g.Expect(pod.Containers[0].Env).To(ConsistOf(HaveField("Value", "/own:"+caPath)), obj.Kind)
	}
	var copies []string
	for _, obj := range objs[3:] {
		copies = append(copies, obj.ID.String())
	}
	g.Expect(copies).To(ConsistOf("Secret home/p-registry", "ConfigMap home/p-custom-ca-bundle", "Secret other/p-registry", "ConfigMap other/p-custom-ca-bundle"))
}

func TestWhatCannotWorkAcrossClustersIsReported(t *testing.T) {
	g := NewWithT(t)
	placed, err := Example("tenant").Relocate(parseObjects(g, `
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: {containers: [{name: a, args: [--to=api.home.svc]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: api}, spec: {volumes: [{name: a, secret: {secretName: tls}}, {name: b, secret: {secretName: extra, optional: true}}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: tls}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com}, spec: {service: {name: api}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: outside}, webhooks: [{clientConfig: {url: "https://example.com"}}]}
`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(placed.Problems).To(ConsistOf(
		"DaemonSet home/agent acts on nodes, and gets those of the workload cluster",
		"DaemonSet home/agent names a Service by its namespace, which is another there",
		"Pod home/api uses the Secret tls, whose content is not in the plan",
		"APIService v1.example.com calls a Service, and is left out",
	))
}

func TestWhatPodsLackIsNamed(t *testing.T) {
	NewWithT(t).Expect(Lacking(parseObjects(NewWithT(t), `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    spec:
      serviceAccountName: db
      imagePullSecrets: [{name: registry}]
      initContainers: [{name: a, envFrom: [{configMapRef: {name: settings}}, {configMapRef: {name: extra, optional: true}}]}]
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: data}}
      - {name: backups, persistentVolumeClaim: {claimName: backups}}
      - {name: a, projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {secret: {name: issued}}, {secret: {name: hooked}}]}}
      - {name: b, configMap: {name: present}}
---
{apiVersion: v1, kind: Pod, metadata: {name: api}, spec: {serviceAccountName: default, volumes: [{name: a, configMap: {name: settings}}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: present}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: other}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a, namespace: home}, spec: {secretName: issued}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: certify}, spec: {template: {spec: {serviceAccountName: certify}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: certify}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: certify}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cannot-start}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: db, namespace: home}]
`))).To(Equal([]string{
		"ConfigMap home/settings is needed by Pod home/api, StatefulSet home/db, and nothing in the plan makes it",
		"PersistentVolumeClaim home/backups is needed by StatefulSet home/db, and nothing in the plan makes it",
		"Secret home/hooked is needed by StatefulSet home/db, and it is not in the plan, though Job home/certify may make it when it runs",
		"ServiceAccount home/db is needed by StatefulSet home/db, and nothing in the plan makes it",
	}))
}

func TestTokensAndClassesOfTheWrongClusterAreReported(t *testing.T) {
	g := NewWithT(t)
	objs := parseObjects(g, `
apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  priorityClassName: high
  runtimeClassName: sandbox
  containers: [{name: a, volumeMounts: [{name: replaced, mountPath: `+tokenPath+`}, {name: vault, mountPath: /vault}]}]
  volumes:
  - {name: replaced, projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: kube-root-ca.crt}}]}}
  - {name: vault, projected: {sources: [{serviceAccountToken: {path: token, audience: vault}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: critical}, spec: {priorityClassName: system-cluster-critical}}
`)
	const token = "Pod home/api has a projected token in the volume vault, and gets one of the workload cluster"
	remote := Example("tenant")
	unasked, err := remote.Relocate(objs)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(unasked.Problems).To(ConsistOf(token,
		"Pod home/api needs the PriorityClass high, which an operator has to make on the workload cluster",
		"Pod home/api needs the RuntimeClass sandbox, which an operator has to make on the workload cluster"))

	remote.Lacks = func(_ schema.GroupVersionKind, name string) bool { return name == "sandbox" }
	asked, err := remote.Relocate(objs)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(asked.Problems).To(ConsistOf(token, "Pod home/api needs the RuntimeClass sandbox, which the workload cluster lacks"))
	g.Expect(asked.Objects).To(Equal(unasked.Objects), "what the cluster says must restart no pod")
}
