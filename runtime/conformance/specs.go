package conformance

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

// describe registers the specs. They are one story: each starts where the last ended.
func (s *suite) describe() {
	Describe("The provider", Ordered, func() {
		BeforeAll(func(ctx SpecContext) { s.start(ctx) })
		Context("with a living service object", s.describeLife)
		Context("when the service object is deleted", s.describeDeletion)
		Context("with several versions", s.describeVersions)
		Context("under other policies", s.describePolicies)
	})
}

func (s *suite) describeLife() {
	It("installs the service", func(ctx SpecContext) {
		s.order(ctx)
		Expect(s.installed).NotTo(BeEmpty(), "Plan added no objects")
		Expect(s.installed).To(HaveEach(HaveField("Phase", api.ResourceReady)))
		Expect(s.identities(ctx)).To(HaveLen(len(slices.DeleteFunc(slices.Clone(s.installed), isJob))))
		s.userResource = s.findUserResource(ctx)
	})

	if s.Landscape.Workload {
		It("routes its webhooks through the gateway", func(ctx SpecContext) { s.expectRoutedWebhooks(ctx) })
	}

	if s.onPods() {
		It("makes nothing for itself that blocks its deletion", func(ctx SpecContext) { s.expectNoSelfMadeBlockers(ctx) })
	}

	It("has a plan that gives the same objects after a restart", func(ctx SpecContext) {
		before := s.lastApplied(ctx)
		s.stopProvider()
		s.startProvider(ctx)
		s.awaitReconcile(ctx)
		Expect(s.lastApplied(ctx)).To(Equal(before), "objects were applied again; does Plan use the time, randomness or map order?")
	})

	It("upgrades the service, and keeps its generated passwords", func(ctx SpecContext) { s.expectUpgrade(ctx) })

	It("repairs drift", func(ctx SpecContext) { s.expectRepair(ctx) })

	It("leaves an unmanaged service alone, and takes it back", func(ctx SpecContext) {
		s.patchService(ctx, `{"spec":{"managed":false}}`)
		Expect(s.awaitReason(ctx, api.ReasonUnmanaged).Phase).To(Equal(api.PhaseUnmanaged))
		victim := s.breakService(ctx)
		s.awaitReconcile(ctx)
		Expect(s.live(ctx, Default, victim)).To(BeNil())

		s.patchService(ctx, `{"spec":{"managed":true}}`)
		s.awaitReason(ctx, api.ReasonReconcileSuccess)
		Expect(s.live(ctx, Default, victim)).NotTo(BeNil())
	})
}

func (s *suite) describeDeletion() {
	It("is blocked by a user resource, and names it", func(ctx SpecContext) {
		s.requireUserResource()
		s.createUserResource(ctx, s.userResource)
		before := s.identities(ctx)
		s.deleteService(ctx)

		status := s.awaitReason(ctx, api.ReasonUserResourcesPresent)
		Expect(status.Phase).To(Equal(api.PhaseTerminating))
		Expect(meta.IsStatusConditionTrue(status.Conditions, api.ConditionDeletionBlocked)).To(BeTrue())
		want := api.Blocker{Group: s.userResource.GroupVersionKind().Group, Kind: s.userResource.GetKind(), Count: 1}
		if !s.hideNames {
			want.Examples = []api.Example{{Namespace: s.userResource.GetNamespace(), Name: s.userResource.GetName()}}
		}
		if s.onPods() {
			// A controller may create more resources from the user's resource.
			Expect(status.Blockers).To(ContainElement(And(HaveField("Group", want.Group), HaveField("Kind", want.Kind), HaveField("Examples", ContainElements(want.Examples)))))
		} else {
			Expect(status.Blockers).To(ConsistOf(want))
		}
		Expect(s.identities(ctx)).To(Equal(before))
	})

	It("still serves while blocked", func(ctx SpecContext) {
		s.requireUserResource()
		s.expectRepair(ctx)
		s.awaitReason(ctx, api.ReasonUserResourcesPresent)
		s.expectUserResource(ctx)
	})

	It("finishes once nothing blocks", func(ctx SpecContext) {
		if s.userResource == nil {
			s.deleteService(ctx)
		} else {
			s.deleteUserResource(ctx, s.userResource)
		}
		s.awaitServiceGone(ctx)
	})

	It("leaves nothing behind", func(ctx SpecContext) { s.expectNothingLeft(ctx) })
}

func (s *suite) describePolicies() {
	It("orphans the service, and adopts it again", func(ctx SpecContext) {
		s.order(ctx)
		if s.userResource != nil {
			s.createUserResource(ctx, s.userResource)
		}
		if s.noOrphan {
			Skip("the provider has switched orphan off")
		}
		before, applied := s.identities(ctx), s.workloadGenerations(ctx)
		s.annotate(ctx, s.group.DeletionPolicy(), api.PolicyOrphan)
		s.deleteService(ctx)
		s.awaitServiceGone(ctx)
		s.abandoned = true
		Expect(s.identities(ctx)).To(Equal(before))

		s.order(ctx)
		Expect(s.identities(ctx)).To(Equal(before))
		Expect(s.workloadGenerations(ctx)).To(Equal(applied), "adoption changed a workload, which restarts its pods")
	})

	It("removes the service by force, and keeps the user's resources", func(ctx SpecContext) {
		if s.noForce {
			Skip("the provider has switched force off")
		}
		s.annotate(ctx, s.group.DeletionPolicy(), api.PolicyForce)
		s.deleteService(ctx)
		s.awaitServiceGone(ctx)
		// Only the service can take its finalizers off the user's resource.
		s.abandoned = true
		for _, r := range s.installed {
			if isCRD(r) {
				Expect(s.live(ctx, Default, r)).NotTo(BeNil(), name(r))
			} else if builtIn(r) && !r.Keep {
				s.eventually(ctx, func(g Gomega) { g.Expect(s.live(ctx, g, r)).To(BeNil(), name(r)) })
			}
		}
		if s.userResource != nil {
			s.expectUserResource(ctx)
		}
		s.order(ctx)
	})

	It("deletes with the ControlPlane, needing no ProviderConfig and no status", func(ctx SpecContext) {
		s.stopProvider()
		for _, obj := range s.beside {
			Expect(s.landscape.Onboarding.Client.Delete(ctx, obj)).To(Succeed())
		}
		s.removeConfig(ctx)
		emptied := client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))
		Expect(s.landscape.Onboarding.Client.Status().Patch(ctx, s.service.DeepCopy(), emptied)).To(Succeed())
		Expect(s.landscape.DeleteControlPlane(ctx, s.key())).To(Succeed())
		s.startProvider(ctx)

		if s.userResource != nil {
			s.awaitReason(ctx, api.ReasonUserResourcesPresent)
			s.deleteUserResource(ctx, s.userResource)
		}
		s.awaitServiceGone(ctx)
		s.expectNothingLeft(ctx)
	})
}
