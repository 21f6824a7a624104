package provider

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

var _ = Describe("Teardown", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("runs in stages, and leaves the namespace, the tenant's objects in it, and what the plan keeps", func() {
		w.planWith(func(_ *widget, t Target) error {
			t.Add(append(w.standardObjects(), w.custom("Note", "", "default"), w.configMap("later"))...)
			t.Keep(w.configMap("data"))
			return nil
		})
		create(w.ready().cluster, w.configMap("theirs"))
		addFinalizer(w.cluster, w.deployment())
		w.deleteService()

		By("naming a slow object, and not starting the next stage while it waits")
		w.awaitReason(api.ReasonRemovingResources, "Deployment "+w.id+"/controller (waits for example.com/pin)")
		w.reconcile()
		expectAll(present, w.cluster, w.configMap("settings"), w.noteCRD())
		Expect(w.status().Resources).To(ContainElement(And(HaveField("Kind", "Deployment"), HaveField("Phase", api.ResourceTerminating))))
		removeFinalizers(w.cluster, w.deployment())
		w.awaitUninstalled()
		Expect(slices.Compact(w.net.seen(call(http.MethodDelete, "")))).To(HaveExactElements(
			HaveSuffix("/notes/default"), ContainSubstring("/validatingwebhookconfigurations/"), HaveSuffix("/deployments/controller"),
			ContainSubstring("/configmaps/"), ContainSubstring("/configmaps/"), ContainSubstring("/customresourcedefinitions/"),
			ContainSubstring("/validatingadmissionpolicybindings/"), ContainSubstring("/validatingadmissionpolicies/")))
		expectAll(present, w.cluster, w.configMap("theirs"), w.configMap("data"), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.id}})
		w.awaitEvent("ResourcesKept", "Namespace "+w.id, "ConfigMap "+w.id+"/data")
	})

	It("keeps the CRD of a resource that the plan keeps", func() {
		kept := w.custom("Note", w.id, "kept")
		w.planWith(func(_ *widget, t Target) error {
			t.Add(w.standardObjects()...)
			t.Keep(kept)
			return nil
		})
		w.ready().deleteService()
		w.awaitReleased()
		expectAll(present, w.cluster, kept, w.noteCRD())
	})

	It("needs neither the plan nor the config", func() {
		w.blocked().planWith(func(*widget, Target) error { return errors.New("no such version") })
		w.reconcile()
		w.awaitReason(api.ReasonUserResourcesPresent, "stays as it is", "no such version")
		w.withoutConfig()
		w.whileDown(func() {})
		w.awaitReason(api.ReasonUserResourcesPresent, "ProviderConfig")
		w.expectIntact()
		w.unblock()
	})

	It("repairs and upgrades the service while it is blocked", func() {
		remove(w.blocked().cluster, w.deployment())
		w.plansAlso(w.configMap("new"))
		w.setVersion("2")
		awaitAll(present, w.cluster, w.deployment(), w.configMap("new"))
		w.unblock()
		expectAll(absent, w.cluster, w.configMap("new"))
	})

	It("keeps, reports and still guards a CRD that an upgrade drops, even if the record is lost", func() {
		w.plansAlso(w.boardCRD())
		create(w.ready().cluster, w.custom("Board", "", "wall"))
		w.plansAlso()
		w.setVersion("2")
		w.awaitReason(api.ReasonReconcileSuccess, w.boardCRD().Name)
		w.awaitEvent("CRDRetained", w.boardCRD().Name)
		Expect(w.status().Resources).To(ContainElement(And(HaveField("Name", w.boardCRD().Name), HaveField("Phase", api.ResourceRetained))))

		w.whileDown(func() {
			remove(w.platform, w.record())
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "1 Board (wall)")
		remove(w.cluster, w.custom("Board", "", "wall"))
		w.awaitUninstalled()
		expectAll(absent, w.cluster, w.boardCRD())
	})

	It("needs no plan even if the record is lost", func() {
		create(w.ready().cluster, w.note("mine"))
		w.whileDown(func() {
			w.planWith(func(*widget, Target) error { return errors.New("no such version") })
			remove(w.platform, w.record())
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.expectIntact()
		w.unblock()
	})

	It("is blocked by a record from a later release, and rebuilds a damaged record", func() {
		w.ready().whileDown(func() {
			patch(w.platform, w.record(), `{"data":{"record.json":"{\"format\":3,\"entries\":7}"}}`)
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonCheckFailed, "format 3, from a later release")
		w.expectIntact()
		create(w.cluster, w.note("mine"))
		patch(w.platform, w.record(), `{"data":{"record.json":"{"}}`)
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.unblock()
	})

	DescribeTable("finishes after a CRD and a workload were removed by hand", func(restart bool) {
		damage := func() {
			w.planWith(func(*widget, Target) error { return errors.New("no repair") })
			remove(w.cluster, w.noteCRD())
			remove(w.cluster, w.deployment())
			awaitGone(w.cluster, w.noteCRD())
			w.deleteService()
		}
		w.ready()
		if restart {
			w.whileDown(damage)
		} else {
			damage()
		}
		w.awaitUninstalled()
	}, Entry("with a restart", true), Entry("without one", false))

	It("leaks nothing of an install that never finished", func() {
		w.net.inject(call(http.MethodPatch, "/deployments/"), answer(http.StatusInternalServerError))
		w.initialize().start().order()
		w.awaitReason(api.ReasonResourcesFailed, "injected 500")
		w.deleteService()
		w.awaitUninstalled()
	})

	It("leaks nothing if the object is deleted in the middle of its first reconcile", func() {
		w.net.inject(call(http.MethodPatch, "/configmaps/"), before(w.deleteService))
		w.initialize().start().order()
		w.awaitUninstalled()
	})

	It("trusts nothing in status", func() {
		bystander := w.configMap("bystander")
		create(w.ready().cluster, bystander)
		create(w.cluster, w.note("mine"))
		w.whileDown(func() {
			forged := `{"status":{"phase":"Unmanaged","conditions":null,"resources":[{"kind":"ConfigMap","namespace":"` + w.id + `","name":"bystander"}]}}`
			Expect(w.onboarding.Status().Patch(ctx, w.service(), client.RawPatch(types.MergePatchType, []byte(forged)))).To(Succeed())
			w.deleteService()
		})
		w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
		w.unblock()
		expectAll(present, w.cluster, bystander)
	})

	It("orphans the service, and releases access, if the finalizer is removed by hand", func() {
		w.blocked().whileDown(func() { removeFinalizers(w.onboarding, w.service()) })
		awaitGone(w.platform, w.accessRequest(), w.record())
		w.expectIntact()
	})

	It("does not let a new object inherit the deletion of the old one", func() {
		addFinalizer(w.ready().cluster, w.webhook())
		w.deleteService()
		w.awaitReason(api.ReasonRemovingResources)
		w.whileDown(func() {
			removeFinalizers(w.onboarding, w.service())
			removeFinalizers(w.cluster, w.webhook())
			w.order()
		})
		w.awaitReason(api.ReasonReconcileSuccess)
		w.expectIntact()
		expectAll(absent, w.cluster, w.fence()...)
	})

	Describe("with hooks", func() {
		It("runs each hook in its stage", func() {
			var mu sync.Mutex
			var calls []string
			note := func(name string) testHook {
				return func(_ context.Context, _ *widget, cfg *settings, c Clusters) error {
					defer GinkgoRecover()
					Expect(cfg).To(BeNil())
					Expect(c.TenantNamespace).To(Equal(platform.TenantNamespace(w.key)))
					mu.Lock()
					defer mu.Unlock()
					calls = append(calls, name+": service "+string(presenceOf(c.ControlPlane, w.deployment()))+", fence "+string(presenceOf(c.ControlPlane, w.fence()[0])))
					return nil
				}
			}
			w.provider.Hooks = Hooks[*widget, *settings]{note("Blockers"), note("BeforeTeardown"), note("Teardown"), note("AfterTeardown")}
			w.ready().withoutConfig()
			w.whileDown(w.deleteService)
			w.awaitUninstalled()
			Expect(slices.Compact(calls)).To(Equal([]string{
				"Blockers: service present, fence absent",
				"BeforeTeardown: service present, fence absent",
				"Blockers: service present, fence present",
				"Teardown: service present, fence present",
				"AfterTeardown: service absent, fence present",
			}))
		})

		It("is blocked by each hook that waits, fails or panics, and shows why", func() {
			var passed atomic.Int64
			until := func(n int64, act func() error) testHook {
				return func(context.Context, *widget, *settings, Clusters) error {
					if passed.Load() >= n {
						return nil
					}
					return act()
				}
			}
			w.provider.Hooks = Hooks[*widget, *settings]{
				Blockers:       until(1, func() error { return Wait("3 volumes are attached") }),
				BeforeTeardown: until(2, func() error { return errors.New("the backup failed") }),
				Teardown:       until(3, func() error { panic("oops") }),
				AfterTeardown:  until(4, func() error { return Wait("the bucket is being emptied") }),
			}
			w.ready().deleteService()
			for _, message := range []string{"Blockers hook waits: 3 volumes", "BeforeTeardown hook failed: the backup", "Teardown hook failed: panic: oops"} {
				w.awaitDeletionBlocked(api.ReasonHookPending, message)
				w.expectIntact()
				passed.Add(1)
			}
			w.awaitDeletionBlocked(api.ReasonHookPending, "AfterTeardown hook waits: the bucket")
			expectAll(present, w.platform, w.accessRequest())
			passed.Add(1)
			w.awaitUninstalled()
		})

		It("is blocked by what BeforeTeardown leaves behind", func() {
			backup := sync.OnceFunc(func() { create(w.cluster, w.note("mine")) })
			w.provider.Hooks.BeforeTeardown = func(context.Context, *widget, *settings, Clusters) error { backup(); return nil }
			w.ready().deleteService()
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent, "default/mine")
			w.unblock()
		})
	})

	Describe("of a CRD that two providers apply", func() {
		var other *world
		BeforeEach(func() {
			other = newSeparateWorld()
			other.plansAlso(w.noteCRD())
			w.ready()
			other.ready()
		})

		It("never overwrites a field of the other provider, and leaves the CRD until the last provider is removed", func() {
			changed := w.noteCRD()
			changed.Spec.Versions = append(changed.Spec.Versions, crdVersion("v2", true, false))
			other.plansAlso(changed)
			other.setVersion("2")
			other.awaitReason(api.ReasonChangeRefused, "another provider wants a different value for .spec.versions")
			Expect(read(w.cluster, w.noteCRD()).Spec.Versions).To(HaveLen(1))
			other.plansAlso(w.noteCRD())
			other.changeTo("1")

			w.deleteService()
			w.awaitReleased()
			shared := read(w.cluster, w.noteCRD())
			Expect(shared.Annotations).To(And(HaveLen(2), HaveKey(string(other.group)+"/spr-owner"), HaveKey(string(other.group)+"/spr-applied")))
			Expect(shared.ManagedFields).NotTo(ContainElement(HaveField("Manager", "spr:"+string(w.group))))
			other.deleteService()
			other.awaitUninstalled()
			expectAll(absent, w.cluster, w.noteCRD())
		})

		It("deletes the CRD when both services are deleted at the same time", func() {
			// Each provider sees the other's owner annotation before either removes its own.
			var arrived sync.WaitGroup
			for _, each := range []*world{w, other} {
				arrived.Add(1)
				each.net.inject(call(http.MethodPatch, w.noteCRD().Name), before(func() { arrived.Done(); arrived.Wait() }))
			}
			w.deleteService()
			other.deleteService()
			other.awaitUninstalled()
			w.awaitUninstalled()
		})
	})

	Describe("with the real controller manager", func() {
		BeforeEach(requireControllerManager)

		It("leaves the service alone under foreground deletion", func() {
			create(w.ready().cluster, w.note("mine"))
			Expect(w.onboarding.Delete(ctx, w.service(), client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
			Eventually(func() []string { return read(w.onboarding, w.service()).Finalizers }).Should(ConsistOf(w.group.Finalizer()))
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.expectIntact()
			w.unblock()
		})

		It("keeps the service object's namespace while it is blocked, and then lets the namespace be deleted", func() {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.key.Namespace}}
			create(w.ready().cluster, w.note("mine"))
			remove(w.onboarding, namespace)
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.expectIntact()
			w.unblock()
			awaitGone(w.onboarding, namespace)
		})

		It("keeps the ControlPlane while it is blocked, and then leaves nothing that blocks the ControlPlane's deletion", func() {
			create(w.ready().cluster, w.note("mine"))
			Expect(land.DeleteControlPlane(ctx, w.key)).To(Succeed())
			w.awaitDeletionBlocked(api.ReasonUserResourcesPresent)
			w.expectIntact()
			w.unblock()
			controlPlane := kube.Metadata(platform.ControlPlaneKind)
			controlPlane.Namespace, controlPlane.Name = w.key.Namespace, w.key.Name
			awaitGone(w.onboarding, controlPlane)
			expectAll(absent, w.platform, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: platform.TenantNamespace(w.key)}})
		})
	})
})
