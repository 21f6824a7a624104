package forecast

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/landscape"
)

const (
	podSpec  = `{restartPolicy: Never, containers: [{name: a, image: "a:1", args: [one]}]}`
	workload = `selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a, part: b}}, spec: {containers: [{name: a, image: "a:1"}]}}`
	claimed  = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

	aDeployment  = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {` + workload + `}}`
	aStatefulSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {serviceName: a, volumeClaimTemplates: [{metadata: {name: data}, ` + claimed + `}], ` + workload + `}}`
	aJob         = `{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {backoffLimit: 1, template: {spec: ` + podSpec + `}}}`
	aPod         = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: ` + podSpec + `}`
	aClaim       = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, ` + claimed + `}`
	aService     = `{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: ClusterIP, ports: [{port: 80}]}}`
	aSecret      = `{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: one}}`
	aConfigMap   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: one}}`
	aBinding     = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: view}}`
	aClass       = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}, provisioner: a.io/b, parameters: {k: one}}`
	aDriver      = `{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}, spec: {podInfoOnMount: true}}`
	aPriority    = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 100}`
)

func with(object, old, next string) string { return strings.Replace(object, old, next, 1) }

// updates replace old with next in an object. fields are those that the API server refuses to change.
var updates = []struct{ object, old, next, fields string }{
	{aDeployment, "{app: a}", "{app: a, part: b}", "spec.selector"},
	{aDeployment, "a:1", "a:2", ""},
	{with(aDeployment, "Deployment", "DaemonSet"), "{app: a}", "{part: b}", "spec.selector"},
	{with(aDeployment, "Deployment", "ReplicaSet"), "{app: a}", "{part: b}", "spec.selector"},
	{aStatefulSet, "serviceName: a", "serviceName: b", "spec.serviceName"},
	{aStatefulSet, "serviceName", "podManagementPolicy: Parallel, serviceName", "spec.podManagementPolicy"},
	{aStatefulSet, "serviceName", "podManagementPolicy: OrderedReady, replicas: 3, revisionHistoryLimit: 2, serviceName", ""},
	{aStatefulSet, "1Gi", "2Gi", "spec.volumeClaimTemplates"},
	{aStatefulSet, "1Gi", "1024Mi", ""},
	{aStatefulSet, "{metadata: {name: data}, spec: {", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeMode: Filesystem, ", ""},
	{aJob, "a:1", "a:2", "spec.template"},
	{aJob, "backoffLimit: 1", "backoffLimit: 2, completions: 1, completionMode: NonIndexed", ""},
	{aJob, "backoffLimit: 1", "completions: 2", "spec.completions"},
	{aJob, "backoffLimit: 1", "parallelism: 2", ""},
	{aJob, "backoffLimit: 1", "completions: 1, completionMode: Indexed", "spec.completionMode"},
	{aPod, "a:1", "a:2", ""},
	{aPod, "one", "two", "spec"},
	{aService, "type: ClusterIP", "clusterIP: None", "spec.clusterIP"},
	{aService, "ClusterIP", "NodePort", ""},
	{with(aService, "type: ClusterIP", "clusterIP: None"), "clusterIP: None", "type: ClusterIP", ""},
	{with(aService, "type: ClusterIP", "clusterIP: None"), "clusterIP: None", "type: ExternalName, externalName: example.com", ""},
	{with(aService, "ClusterIP", "LoadBalancer"), "type", "loadBalancerClass: a.io/b, type", "spec.loadBalancerClass"},
	{with(aService, "type: ClusterIP", "type: LoadBalancer, externalTrafficPolicy: Local"), "Local", "Local, healthCheckNodePort: 30999", "spec.healthCheckNodePort"},
	{with(aService, "type", "ipFamilies: [IPv4], type"), "IPv4", "IPv6", "spec.ipFamilies"},
	{with(aClaim, "accessModes", "volumeName: one, accessModes"), "one", "two", "spec.volumeName"},
	{aSecret, "stringData", "type: a.io/b, stringData", "type"},
	{aSecret, "stringData: {k: one}", "type: Opaque, immutable: true, stringData: {k: two}", ""},
	{with(aSecret, "stringData", "immutable: true, stringData"), "one", "two", "data"},
	{with(aSecret, "stringData", "immutable: true, stringData"), "stringData: {k: one}", "data: {k: b25l}", ""},
	{aConfigMap, "one", "two", ""},
	{with(aConfigMap, " data", " immutable: true, data"), "one", "two", "data"},
	{with(aConfigMap, " data", " immutable: true, data"), "true", "false", "immutable"},
	{aBinding, "view", "edit", "roleRef"},
	{aBinding, "{kind: ClusterRole", "{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole", ""},
	{with(aBinding, "RoleBinding", "ClusterRoleBinding"), "view", "edit", "roleRef"},
	{aClaim, "ReadWriteOnce", "ReadWriteMany", "spec.accessModes"},
	{with(aClaim, "accessModes", "storageClassName: fast, accessModes"), "fast", "slow", "spec.storageClassName"},
	{`{apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /one}}}`, "one", "two", "its source"},
	{aClass, "k: one", "k: two", "parameters"},
	{aClass, "provisioner", "reclaimPolicy: Retain, provisioner", "reclaimPolicy"},
	{aClass, "provisioner", "reclaimPolicy: Delete, volumeBindingMode: Immediate, allowVolumeExpansion: true, provisioner", ""},
	{aDriver, "podInfoOnMount: true", "attachRequired: false", "spec.attachRequired"},
	{aDriver, "podInfoOnMount: true", "podInfoOnMount: false, volumeLifecycleModes: [Persistent]", ""},
	{aPriority, "100", "200", "value"},
	{aPriority, "value", "preemptionPolicy: Never, value", "preemptionPolicy"},
	{`{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {pods: 9}, scopes: [Terminating]}}`, "Terminating", "BestEffort", "spec.scopes"},
	{`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: a}, spec: {controller: a.io/one}}`, "one", "two", "spec.controller"},
	{`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: one}`, "one", "two", "handler"},
	{`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, addressType: IPv4, endpoints: []}`, "IPv4", "IPv6", "addressType"},
	{`{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: a}, driverName: a.io, parameters: {k: one}}`, "one", "two", "parameters"},
	{`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: {app: one}}}}`, "one", "two", ""},
	{crd(version("v1", stored, "{type: object}")), "Namespaced", "Cluster", "spec.scope"},
}

func TestImmutableFields(t *testing.T) {
	for _, u := range updates {
		if !strings.Contains(u.object, u.old) {
			t.Fatalf("%s has no %s", u.object, u.old)
		}
		r := forecast(t, u.object, with(u.object, u.old, u.next))
		var fields []string
		for _, found := range append(r.Replaced, r.Refused...) {
			fields = append(fields, found.Fields...)
		}
		if got := strings.Join(fields, ", "); got != u.fields {
			t.Errorf("with %s in %s, got %q, want %q", u.next, u.object, got, u.fields)
		}
	}
}

// The rules are a copy of Kubernetes' validation, so this shows when a Kubernetes release changes it.
func TestImmutableFieldsAgreeWithAnAPIServer(t *testing.T) {
	if testing.Short() {
		t.Skip("needs an API server")
	}
	g := NewWithT(t)
	land, err := landscape.Start(t.Context(), landscape.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(land.Stop()).To(Succeed()) })
	for i, u := range updates {
		apply := func(content string) error {
			obj := parse(t, content)[0].(*unstructured.Unstructured)
			if obj.GetName() == "a" {
				obj.SetName(fmt.Sprint("case-", i))
			}
			if kube.IsNamespaced(obj.GroupVersionKind().GroupKind()) {
				obj.SetNamespace("default")
			}
			return land.Platform.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership)
		}
		g.Expect(apply(u.object)).To(Succeed(), u.object)
		if strings.Contains(u.object, "CustomResourceDefinition") {
			// The scope of a CRD is fixed only once it is established.
			g.Eventually(func() error {
				return land.Platform.Client.List(t.Context(), kube.MetadataList(schema.GroupVersionKind{Group: "a.io", Version: "v1", Kind: "Thing"}))
			}, "1m").Should(Succeed())
		}
		if err := apply(with(u.object, u.old, u.next)); u.fields == "" && err != nil || u.fields != "" && !apierrors.IsInvalid(err) {
			t.Errorf("with %s in %s, the forecast names %q and the API server says: %v", u.next, u.object, u.fields, err)
		}
	}
}
