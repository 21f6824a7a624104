package provider

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
)

var _ = Describe("The check for user resources", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("blocks the deletion, says what to delete, and runs again when a watch reports a change", Label("race"), func() {
		patch(w.ready().platform, w.config(), `{"spec":{"pollInterval":"24h"}}`)
		create(w.cluster, w.note("mine"))
		create(w.cluster, w.note("also"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "Delete these from the ControlPlane first: 2 Note (default/also, default/mine)")
		w.awaitEvent(api.ReasonUserResourcesPresent, "default/mine")
		Expect(w.status().Phase).To(Equal(api.PhaseTerminating))
		w.expectIntact()

		w.net.forget()
		w.reconcile()
		Expect(w.net.seen(serviceWrites)).To(HaveEach(HaveSuffix("/widgets/dev")), "the same facts must give the same status")

		remove(w.cluster, w.note("also"))
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Note (default/mine)")
		w.unblock()
	})

	It("blocks the deletion while a list fails, names the kind and the cause, and serves other tenants meanwhile", Label("race"), func() {
		w.flags = []string{"--request-timeout=2s"}
		w.planWith(func(obj *widget, t Target) error {
			if obj.Name == w.key.Name {
				t.Add(w.standardObjects()...)
			}
			t.Add(w.configMap(obj.Name))
			return nil
		})
		w.ready()
		heal := w.net.inject(listsNotes, answer(http.StatusForbidden))
		w.deleteService()
		for _, next := range []struct {
			message string
			fault   fault
		}{
			{"injected 403", answer(http.StatusTooManyRequests)},
			{"injected 429", answer(http.StatusInternalServerError)},
			{"injected 500", answer(http.StatusNotFound)},
			{"injected 404", hang},
		} {
			w.awaitDeletionBlocked(api.ReasonCheckFailed, "Cannot check Note: "+next.message)
			w.expectIntact()
			previous := heal
			heal = w.net.inject(listsNotes, next.fault)
			previous()
		}
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "Cannot check Note: the API server did not answer in time")
		other := w.tenant("other")
		other.order()
		other.awaitReason(api.ReasonReconcileSuccess)
		w.expectIntact()

		heal()
		w.awaitUninstalled()
	})

	It("blocks the deletion, and still finishes it, when watches deliver no events", Label("race"), func() {
		w.net.inject(watchesNotes, hang)
		patch(w.blocked().platform, w.config(), `{"spec":{"pollInterval":"1s"}}`)
		w.reconcile()
		w.expectIntact()
		w.unblock()
	})

	It("finds a resource whose version is no longer served, and blocks the deletion if no version is served", func() {
		create(w.ready().cluster, w.note("mine"))
		serve := func(versions ...apiextensionsv1.CustomResourceDefinitionVersion) {
			c := w.noteCRD()
			c.Spec.Versions = versions
			w.plans(w.deployment(), c)
			w.reconcile()
		}
		serve(crdVersion("v1", false, true), crdVersion("v2", true, false))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine")

		serve(crdVersion("v1", false, true), crdVersion("v2", false, false))
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "Note: its CRD serves no version")
		expectAll(present, w.cluster, w.deployment(), w.noteCRD())

		serve(crdVersion("v1", true, true))
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.unblock()
	})

	It("blocks the deletion while a conversion webhook is down", func() {
		w.flags = []string{"--request-timeout=3s"}
		create(w.ready().cluster, w.note("mine"))
		down := httptest.NewUnstartedServer(http.NotFoundHandler())
		down.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
		down.StartTLS()
		DeferCleanup(down.Close)
		c := w.noteCRD()
		c.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{crdVersion("v1", true, false), crdVersion("v2", true, true)}
		working := c.DeepCopy()
		c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: &down.URL}, ConversionReviewVersions: []string{"v1"},
		}}
		w.plans(w.deployment(), c)
		w.reconcile()
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "Cannot check Note")
		expectAll(present, w.cluster, w.deployment(), w.noteCRD())

		w.plans(w.deployment(), working)
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.unblock()
	})

	It("finds a cluster-scoped resource of a kind that an upgrade added", func() {
		w.ready().plansAlso(w.boardCRD())
		w.setVersion("2")
		create(w.cluster, w.custom("Board", "", "wall"))
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Board (wall)")
		w.expectIntact()
	})

	It("guards kinds that the author names: the service's own CRDs, and built-in ones by label", func() {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"for": w.id}}
		ours, theirs := w.configMap("ours"), w.configMap("theirs")
		ours.Labels, theirs.Labels = selector.MatchLabels, selector.MatchLabels
		w.provider.Guard = []guard.Match{{Group: w.userGroup(), Kind: "Board"}, {Kind: "ConfigMap", Selector: selector}}
		w.plansAlso(ours)
		create(w.ready().cluster, w.boardCRD())
		create(w.cluster, w.custom("Board", "", "wall"))
		create(w.cluster, theirs)
		w.deleteService()
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Board (wall), 1 ConfigMap ("+w.id+"/theirs)")

		remove(w.cluster, theirs)
		remove(w.cluster, w.custom("Board", "", "wall"))
		w.awaitUninstalled()
		expectAll(present, w.cluster, w.boardCRD())
	})

	It("is not blocked by the plan's own custom resource, which is deleted while its controller still runs", func() {
		ours, theirs := w.custom("Note", w.id, "mine"), w.note("mine")
		w.plansAlso(ours)
		w.blocked()
		Expect(w.status().Blockers).To(ConsistOf(api.Blocker{Group: w.userGroup(), Kind: "Note", Count: 1, Examples: []api.Example{{Namespace: "default", Name: "mine"}}}))
		expectAll(present, w.cluster, ours)

		addFinalizer(w.cluster, ours)
		remove(w.cluster, theirs)
		w.awaitReason(api.ReasonRemovingResources, "Note "+w.id+"/mine (waits for example.com/pin)")
		w.expectIntact()
		expectAll(absent, w.cluster, w.fence()...)
		removeFinalizers(w.cluster, ours)
		w.awaitUninstalled()
	})

	It("is blocked by a terminating resource, and shows its finalizer", func() {
		addFinalizer(w.blocked().cluster, w.note("mine"))
		remove(w.cluster, w.note("mine"))
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine [terminating, waits for example.com/pin]")
		Expect(w.status().Blockers[0].Examples[0].Finalizers).To(ConsistOf("example.com/pin"))
		w.expectIntact()
		removeFinalizers(w.cluster, w.note("mine"))
		w.awaitUninstalled()
	})

	It("is not blocked by exempt objects that the service keeps creating, nor by their finalizers", func() {
		labels := map[string]string{"made-by": "service"}
		w.provider.Exempt = []guard.Match{{Selector: &metav1.LabelSelector{MatchLabels: labels}}}
		made := w.note("report")
		made.SetLabels(labels)
		finalized := w.note("finalized")
		finalized.SetLabels(labels)
		finalized.SetFinalizers([]string{"example.com/the-service"})
		create(w.ready().cluster, made)
		create(w.cluster, finalized)
		// The fence must let them through too.
		w.net.inject(call(http.MethodDelete, "/deployments/"), before(func() {
			defer GinkgoRecover()
			remove(w.cluster, made)
			Expect(w.cluster.Create(ctx, clone(made))).To(Succeed())
			Expect(w.cluster.Create(ctx, w.note("late"))).To(MatchError(ContainSubstring("is being removed")))
		}))
		w.deleteService()
		w.awaitUninstalled()
	})

	It("can keep names out of status and Events", func() {
		w.provider.HideBlockerNames = true
		w.blocked().awaitEvent(api.ReasonUserResourcesPresent, "1 Note")
		Expect(fmt.Sprint(w.status(), w.events())).NotTo(ContainSubstring("mine"))
	})

	Describe("with the fence", func() {
		It("refuses or preserves each resource that clients create during the deletion", func() {
			w.flags = []string{"--fence-settle=1s"}
			Expect(w.ready().cluster.Create(ctx, w.note("first"), client.DryRunAll)).To(Succeed())
			var clients sync.WaitGroup
			running, stop := context.WithCancel(ctx)
			DeferCleanup(func() { stop(); clients.Wait() })
			// The clients begin after the first check, which would otherwise always find one.
			begin := func() {
				for c := range 2 {
					clients.Go(func() {
						defer GinkgoRecover()
						for i := 0; running.Err() == nil && i < 40; i++ {
							if note := w.note(fmt.Sprintf("n%d-%d", c, i)); w.cluster.Create(ctx, note) == nil {
								expectAll(present, w.cluster, w.deployment(), note)
								remove(w.cluster, note)
							}
						}
					})
				}
			}
			w.net.inject(call(http.MethodPatch, "/validatingadmissionpolicies/"), before(begin))
			// Also try the worst case: a create after the last check, just before the CRD is deleted.
			last := make(chan error, 1)
			w.net.inject(call(http.MethodDelete, "/customresourcedefinitions/"+w.noteCRD().Name), before(func() { last <- w.cluster.Create(ctx, w.note("last")) }))
			w.deleteService()
			w.awaitUninstalled()
			Expect(last).To(Receive(MatchError(ContainSubstring("is being removed"))))
		})

		It("keeps the service if a resource is created before the fence is raised", func() {
			w.ready().net.inject(call(http.MethodPatch, "/validatingadmissionpolicies/"), before(func() { create(w.cluster, w.note("mine")) }))
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine")
			w.expectIntact()
			expectAll(absent, w.cluster, w.fence()...)
			create(w.cluster, w.note("another"))
			remove(w.cluster, w.note("another"))
			w.unblock()
		})

		bypassFence := func() {
			remove(w.cluster, w.fence()[1])
			create(w.cluster, w.note("mine"))
		}

		It("restores the service if a resource bypasses the fence before the workloads are deleted", func() {
			w.ready().net.inject(call(http.MethodDelete, "/validatingwebhookconfigurations/"), before(bypassFence))
			running := read(w.cluster, w.deployment()).UID
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine")
			w.expectIntact()
			Expect(read(w.cluster, w.deployment()).UID).To(Equal(running))
			w.unblock()
		})

		It("keeps and reports the CRD of a resource that bypasses the fence later", func() {
			w.plansAlso(w.boardCRD())
			w.ready().net.inject(call(http.MethodDelete, "/configmaps/settings"), before(bypassFence))
			w.deleteService()
			w.awaitReleased()
			expectAll(present, w.cluster, w.noteCRD(), w.note("mine"))
			expectAll(absent, w.cluster, w.boardCRD(), w.deployment())
			w.awaitEvent("CRDsKept", w.noteCRD().Name)
		})

		It("continues, reports it and keeps the CRDs if no fence can be raised", func() {
			clock := w.useFakeClock()
			w.ready().net.inject(func(r request) bool { return strings.Contains(r.path, "/validatingadmissionpolic") }, answer(http.StatusForbidden))
			w.deleteService()
			w.awaitDeletedAfterGracePeriod(clock)
			w.awaitReleased()
			expectAll(present, w.cluster, w.noteCRD())
			expectAll(absent, w.cluster, w.deployment())
			w.awaitEvent("FenceUnavailable", "injected 403")
		})

		It("keeps repairing the service while the request that tests the fence fails", func() {
			heal := w.ready().net.inject(func(r request) bool { return r.dryRun }, answer(http.StatusInternalServerError))
			w.deleteService()
			w.awaitDeletionBlocked(api.ReasonCheckFailed, "trying the fence: injected 500")
			remove(w.cluster, w.deployment())
			awaitAll(present, w.cluster, w.deployment())
			heal()
			w.awaitUninstalled()
		})

		It("waits for --fence-settle before it checks again", func() {
			w.flags = []string{"--fence-settle=1h"}
			w.ready().deleteService()
			Eventually(func() error { return w.cluster.Create(ctx, w.note("late"), client.DryRunAll) }).Should(MatchError(ContainSubstring("is being removed")))
			w.reconcile()
			w.awaitReason(api.ReasonRaisingFence)
			Expect(w.condition(api.ConditionDeletionBlocked)).To(And(HaveField("Status", metav1.ConditionFalse), haveReason(api.ReasonNothingBlocks)))
			w.expectIntact()
			create(w.cluster, &corev1.Secret{ObjectMeta: w.meta("unguarded")})
		})
	})
})
