package provider

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

func (w *world) backend(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: w.meta(name), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 443}}}}
}

// registered returns a webhook configuration that calls these Services, and matches no request.
func (w *world) registered(name string, services ...string) *admissionv1.MutatingWebhookConfiguration {
	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: w.id + "-" + name}}
	for _, service := range services {
		config.Webhooks = append(config.Webhooks, admissionv1.MutatingWebhook{
			Name:         service + ".example.com",
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: w.id, Name: service}},
			SideEffects:  new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		})
	}
	return config
}

var _ = Describe("A webhook or APIService that the service has registered by itself", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld()
		w.planWith(func(_ *widget, t Target) error {
			t.Add(append(w.standardObjects(), w.backend("webhook"), w.backend("shared"))...)
			t.Keep(w.backend("kept"))
			return nil
		})
	})

	DescribeTable("is deleted before the Services that it calls, and is kept if it also calls others", func(policy string) {
		// This webhook fails closed for deletes that the teardown has yet to make.
		own := w.registered("own", "webhook")
		own.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.id}}
		own.Webhooks[0].Rules = []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Delete},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}}
		aggregated := &unstructured.Unstructured{}
		Expect(aggregated.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService","metadata":{"name":"v1.api.%[1]s"},
			"spec":{"group":"api.%[1]s","version":"v1","groupPriorityMinimum":1,"versionPriority":1,"service":{"namespace":%q,"name":"webhook"}}}`, w.userGroup(), w.id))).To(Succeed())
		staying := []client.Object{
			w.registered("mixed", "webhook", "theirs"), w.registered("theirs", "theirs"), w.registered("kept", "kept"), w.registered("shared", "shared"), w.registered("empty"),
		}
		annotate(w.ready().cluster, w.backend("shared"), "other.example.com/spr-owner", "v1/a/b")
		for _, obj := range append(staying, own, aggregated) {
			create(w.cluster, obj)
			DeferCleanup(func() { Expect(client.IgnoreNotFound(w.cluster.Delete(ctx, obj))).To(Succeed()) })
		}
		addFinalizer(w.cluster, w.deployment())
		w.setPolicy(policy)
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources, "Deployment")
		expectAll(absent, w.cluster, own, aggregated)

		By("deleting what the pods registered while they were stopping, including a webhook from the plan")
		w.whileDown(func() {
			create(w.cluster, own)
			create(w.cluster, w.webhook())
			removeFinalizers(w.cluster, w.deployment())
		})
		then := make(chan presence, 1)
		w.net.inject(call(http.MethodDelete, "/services/"), before(func() { then <- presenceOf(w.cluster, own) }))
		w.awaitReleased()
		expectAll(absent, w.cluster, own, w.webhook(), w.backend("webhook"))
		Expect(then).NotTo(Receive(Equal(present)))
		expectAll(present, w.cluster, staying...)
		w.awaitEvent("RegistrationRemoved", own.Name)
		Eventually(w.events).Should(ContainElement(And(haveReason("RegistrationsLeft"), HaveField("Message", HaveSuffix(": MutatingWebhookConfiguration "+w.id+"-mixed")))))
	}, Entry(nil, "delete"), Entry(nil, "force"))

	It("does not prevent the provider from testing the fence again", func() {
		own := w.registered("own", "webhook")
		own.Webhooks[0].MatchConditions = []admissionv1.MatchCondition{{Name: "proof", Expression: fmt.Sprintf("request.name.startsWith(%q)", w.fenceName())}}
		own.Webhooks[0].Rules = []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}}
		addFinalizer(w.ready().cluster, w.deployment())
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources, "Deployment")
		w.whileDown(func() {
			create(w.cluster, own)
			Eventually(func() error { return w.cluster.Create(ctx, w.configMap(w.fenceName()), client.DryRunAll) }).Should(MatchError(ContainSubstring("failed calling webhook")))
			remove(w.cluster, w.fence()[1])
			removeFinalizers(w.cluster, w.deployment())
		})
		w.awaitUninstalled()
	})

	It("is kept if the last check finds a user resource and the service is restored", func() {
		create(w.ready().cluster, w.registered("own", "webhook"))
		w.net.inject(call(http.MethodDelete, "/validatingwebhookconfigurations/"), before(func() {
			remove(w.cluster, w.fence()[1])
			create(w.cluster, w.note("mine"))
		}))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		expectAll(present, w.cluster, w.registered("own"))
		w.unblock()
		expectAll(absent, w.cluster, w.registered("own"))
	})
})

var _ = Describe("An aggregated ClusterRole", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })
	// roles returns an aggregated ClusterRole, and the roles that it aggregates.
	roles := func(name string, parts int) []client.Object {
		labels := map[string]string{"aggregate-to": w.id + name}
		all := []client.Object{&rbacv1.ClusterRole{
			ObjectMeta:      metav1.ObjectMeta{Name: w.id + "-" + name},
			AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: labels}}},
		}}
		for i := range parts {
			all = append(all, &rbacv1.ClusterRole{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(w.id, "-", name, "-", i), Labels: labels},
				Rules:      []rbacv1.PolicyRule{{APIGroups: []string{w.userGroup()}, Resources: []string{fmt.Sprint("r", i)}, Verbs: []string{"get"}}},
			})
		}
		return all
	}

	It("is not recreated by the controller manager", func() {
		requireControllerManager()
		var all []client.Object
		for i := range 12 {
			all = append(all, roles(fmt.Sprint("role", i), 1+i%3)...)
		}
		w.plansAlso(all...)
		w.ready().deleteService()
		w.awaitUninstalled()
		expectAll(absent, w.cluster, all...)
	})

	It("is deleted again if the aggregation controller recreates it, but not if someone else does", func() {
		full, empty, theirs := roles("full", 0)[0], roles("empty", 0)[0], roles("theirs", 0)[0]
		w.plansAlso(full, empty, theirs)
		w.ready().net.inject(call(http.MethodDelete, "/customresourcedefinitions/"), before(func() {
			defer GinkgoRecover()
			rule := rbacac.PolicyRule().WithAPIGroups("").WithResources("pods").WithVerbs("get")
			aggregator := client.FieldOwner("clusterrole-aggregation-controller")
			Expect(w.cluster.Apply(ctx, rbacac.ClusterRole(full.GetName()).WithRules(rule), aggregator)).To(Succeed())
			Expect(w.cluster.Apply(ctx, rbacac.ClusterRole(empty.GetName()), aggregator)).To(Succeed())
			Expect(w.cluster.Apply(ctx, rbacac.ClusterRole(theirs.GetName()).WithRules(rule), client.FieldOwner("kubectl"))).To(Succeed())
		}))
		w.deleteService()
		w.awaitUninstalled()
		expectAll(absent, w.cluster, full, empty)
		expectAll(present, w.cluster, theirs)
	})
})
