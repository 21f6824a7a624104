package conformance

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

func (s *suite) requireUserResource() {
	if s.userResource == nil {
		Skip("the service has no CRDs, and the samples have no user-resource.yaml")
	}
}

func (s *suite) expectUserResource(ctx context.Context) {
	GinkgoHelper()
	live := s.userResource.DeepCopy()
	Expect(s.landscape.ControlPlane.Client.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
	Expect(live.GetDeletionTimestamp()).To(BeNil())
}

func (s *suite) createUserResource(ctx context.Context, obj *unstructured.Unstructured) {
	GinkgoHelper()
	s.made = append(s.made, s.create(ctx, s.landscape.ControlPlane, obj))
}

// deleteUserResource waits for a webhook whose pod is starting, and then for the service's finalizers. A controller may be
// unable to finalize a generated resource, which is not the provider's fault.
func (s *suite) deleteUserResource(ctx context.Context, obj *unstructured.Unstructured) {
	GinkgoHelper()
	began := time.Now()
	s.eventually(ctx, func(g Gomega) {
		c, live := s.landscape.ControlPlane.Client, obj.DeepCopy()
		err := c.Get(ctx, client.ObjectKeyFromObject(obj), live)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.Delete(ctx, live)).To(Succeed())
		if _, madeUp := live.GetAnnotations()[madeUpAnnotation]; madeUp && live.GetDeletionTimestamp() != nil && time.Since(began) > madeUpPatience {
			g.Expect(c.Patch(ctx, live.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
			s.unfinalized = live.GetKind()
		}
		g.Expect(live.GetFinalizers()).To(BeEmpty(), "the user resource waits for its finalizers")
	})
}

// awaitReconcile returns when a whole reconcile has run. It triggers two, because the second cannot start before the first
// ends.
func (s *suite) awaitReconcile(ctx context.Context) {
	GinkgoHelper()
	for range 2 {
		s.prod(ctx)
		s.eventually(ctx, func(g Gomega) {
			live := s.service.DeepCopy()
			g.Expect(s.landscape.Onboarding.Client.Get(ctx, s.key(), live)).To(Succeed())
			g.Expect(live.GetAnnotations()).NotTo(HaveKey(api.OperationAnnotation))
		})
	}
}

// breakService deletes one object of the service: a workload, if it has any.
func (s *suite) breakService(ctx context.Context) api.Resource {
	GinkgoHelper()
	i := slices.IndexFunc(s.installed, func(r api.Resource) bool { return r.APIGroup == "apps" })
	if i < 0 {
		i = slices.IndexFunc(s.installed, func(r api.Resource) bool { return !isCRD(r) && !isJob(r) && !r.Keep && r.Kind != "Namespace" })
	}
	if i < 0 {
		Skip("the service has only CRDs, Jobs and objects that stay")
	}
	victim := s.installed[i]
	doomed := s.live(ctx, Default, victim)
	Expect(doomed).NotTo(BeNil(), name(victim))
	Expect(s.clusters().At(victim.Location).Delete(ctx, doomed.DeepCopy())).To(Succeed())
	s.eventually(ctx, func(g Gomega) {
		g.Expect(s.live(ctx, g, victim)).To(Or(BeNil(), HaveField("UID", Not(Equal(doomed.UID)))), "%s is not deleted", name(victim))
	})
	return victim
}

func (s *suite) expectRepair(ctx context.Context) {
	GinkgoHelper()
	victim := s.breakService(ctx)
	s.prod(ctx)
	s.eventually(ctx, func(g Gomega) { g.Expect(s.live(ctx, g, victim)).NotTo(BeNil(), name(victim)) })
	if s.onPods() {
		s.awaitReconcile(ctx)
		s.eventually(ctx, func(g Gomega) {
			g.Expect(s.status(ctx, g).Resources).NotTo(ContainElement(HaveField("Phase", api.ResourceProgressing)))
		})
	}
}

// lastApplied returns the record, whose fingerprints change with every apply.
func (s *suite) lastApplied(ctx context.Context) map[string]string {
	GinkgoHelper()
	records := s.records(ctx, Default)
	Expect(records).To(HaveLen(1))
	return records[0].Data
}

func (s *suite) records(ctx context.Context, g Gomega) []corev1.ConfigMap {
	records := &corev1.ConfigMapList{}
	g.Expect(s.landscape.Platform.Client.List(ctx, records, client.HasLabels{string(s.group) + "/record"})).To(Succeed())
	return records.Items
}

func (s *suite) workloadGenerations(ctx context.Context) map[string]int64 {
	generations := map[string]int64{}
	for _, r := range s.installed {
		if r.APIGroup == "apps" {
			generations[name(r)] = s.live(ctx, Default, r).Generation
		}
	}
	return generations
}

// removeConfig does what an operator would who overrides the hold by hand.
func (s *suite) removeConfig(ctx context.Context) {
	GinkgoHelper()
	c := s.landscape.Platform.Client
	Expect(c.Delete(ctx, s.config.DeepCopy(), client.DryRunAll)).To(MatchError(ContainSubstring("in use by " + s.key().String())))
	unheld := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":null,"finalizers":null}}`))
	Expect(c.Patch(ctx, s.config.DeepCopy(), unheld)).To(Succeed())
	Expect(c.Delete(ctx, s.config.DeepCopy())).To(Succeed())
}

func (s *suite) expectNothingLeft(ctx context.Context) {
	GinkgoHelper()
	s.eventually(ctx, func(g Gomega) {
		for _, r := range s.installed {
			if !r.Keep && !s.holdsKept(r) {
				g.Expect(s.live(ctx, g, r)).To(BeNil(), name(r))
			}
		}
		g.Expect(s.withoutBackend(ctx, g)).To(BeEmpty(), "the API server is left with calls that nothing answers")
		fences := &admissionv1.ValidatingAdmissionPolicyList{}
		g.Expect(s.landscape.ControlPlane.Client.List(ctx, fences)).To(Succeed())
		fence := guard.FenceName(s.service.GroupVersionKind().GroupKind().String() + " " + s.key().String())
		g.Expect(fences.Items).NotTo(ContainElement(HaveField("Name", fence)))

		requests := &platform.AccessRequestList{}
		g.Expect(s.landscape.Platform.Client.List(ctx, requests, client.InNamespace(platform.TenantNamespace(s.key())))).To(Succeed())
		g.Expect(requests.Items).To(BeEmpty(), "AccessRequests")
		clusters := &platform.ClusterRequestList{}
		g.Expect(s.landscape.Platform.Client.List(ctx, clusters)).To(Succeed())
		g.Expect(clusters.Items).NotTo(ContainElement(HaveField("Spec.Purpose", "workload")))
		g.Expect(s.records(ctx, g)).To(BeEmpty(), "records")
	})
}

// holdsKept reports whether r is the CRD of a resource that the plan keeps.
func (s *suite) holdsKept(r api.Resource) bool {
	return isCRD(r) && slices.ContainsFunc(s.installed, func(kept api.Resource) bool {
		if !kept.Keep || builtIn(kept) || isCRD(kept) {
			return false
		}
		mapping, err := s.landscape.ControlPlane.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: kept.APIGroup, Kind: kept.Kind})
		return err == nil && mapping.Resource.GroupResource().String() == r.Name
	})
}

func builtIn(r api.Resource) bool { return kube.BuiltIn().IsGroupRegistered(r.APIGroup) }
