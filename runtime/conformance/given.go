package conformance

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/tooling/preflight"
)

// onPods reports whether the suite runs on clusters that were given to it, and outlive it.
func (s *suite) onPods() bool { return s.Landscape.ControlPlaneKubeconfig != "" }

func (s *suite) clusters() preflight.Clusters {
	return preflight.Clusters{ControlPlane: s.landscape.ControlPlane.Client, Workload: s.landscape.Workload.Client}
}

// claim refuses clusters that have anything which the suite would make and delete.
func (s *suite) claim(ctx context.Context) {
	if s.planErr != nil {
		Fail("Without `make plan` there is no telling whether the cluster has the service already, and that fails: " + s.planErr.Error())
	}
	if sample := s.sample("user-resource.yaml"); sample != nil {
		if sample.GetNamespace() == "" {
			sample.SetNamespace(metav1.NamespaceDefault)
		}
		s.planned.Add(api.LocationControlPlane, sample)
	}
	var err error
	s.claimed, err = s.clusters().Claim(ctx, s.planned.Objects)
	if err != nil {
		Fail("Refused: " + err.Error())
	}
	s.earlierPods = s.pods(ctx)
}

// vacate leaves the clusters as it found them, wherever the story has stopped.
func (s *suite) vacate(ctx context.Context) {
	// A failure here is reported in the summary, and must not hide the failure that led to it.
	err := InterceptGomegaFailure(func() {
		selfMade := s.selfMade
		s.withdraw(ctx)
		s.sweep(ctx, selfMade)
	})
	if err != nil {
		GinkgoWriter.Println("Cleaning up:", err)
	}
	s.left, err = s.clusters().Present(ctx, s.claimed)
	Expect(err).NotTo(HaveOccurred())
}

// withdraw has the provider remove the service: by force, if that is all that works.
func (s *suite) withdraw(ctx context.Context) {
	if s.abandoned {
		s.create(ctx, s.landscape.Onboarding, s.service)
		s.awaitReason(ctx, api.ReasonReconcileSuccess)
	}
	if apierrors.IsNotFound(s.landscape.Onboarding.Client.Get(ctx, s.key(), s.service.DeepCopy())) {
		return
	}
	s.stopProvider()
	s.startProvider(ctx)
	s.patchService(ctx, `{"metadata":{"annotations":{%q:null}},"spec":{"managed":true}}`, s.group.DeletionPolicy())
	err := InterceptGomegaFailure(func() {
		for _, resource := range s.made {
			s.deleteUserResource(ctx, resource)
		}
		s.deleteService(ctx)
		if len(s.selfMade) == 0 {
			s.awaitServiceGone(ctx)
		}
	})
	if (err != nil || len(s.selfMade) > 0) && !s.noForce {
		s.annotate(ctx, s.group.DeletionPolicy(), api.PolicyForce)
		s.deleteService(ctx)
	}
	s.awaitServiceGone(ctx)
}

// sweep deletes what a removal keeps. A CRD that is in use stays, and then so do the namespaces.
func (s *suite) sweep(ctx context.Context, selfMade []preflight.Object) {
	s.deleteAll(ctx, slices.DeleteFunc(slices.Clone(s.claimed), func(o preflight.Object) bool { return o.IsCRD() || o.IsNamespace() }))
	crds := slices.DeleteFunc(slices.Clone(s.claimed), func(o preflight.Object) bool { return !o.IsCRD() })
	unused := slices.DeleteFunc(slices.Clone(crds), func(crd preflight.Object) bool { return s.inUse(ctx, crd, selfMade) })
	s.deleteAll(ctx, unused)
	if len(unused) == len(crds) {
		s.deleteAll(ctx, slices.DeleteFunc(slices.Clone(s.claimed), func(o preflight.Object) bool { return !o.IsNamespace() }))
	}
}

func (s *suite) deleteAll(ctx context.Context, objs []preflight.Object) {
	for _, o := range objs {
		live, err := s.clusters().Live(ctx, o)
		Expect(err).NotTo(HaveOccurred())
		if live != nil {
			Expect(client.IgnoreNotFound(s.clusters().At(o.Location).Delete(ctx, live, client.PropagationPolicy(metav1.DeletePropagationBackground)))).To(Succeed())
		}
	}
	s.eventually(ctx, func(g Gomega) { g.Expect(s.clusters().Present(ctx, objs)).To(BeEmpty()) })
}

// inUse reports whether a CRD may have a resource that someone else created during the run.
func (s *suite) inUse(ctx context.Context, o preflight.Object, selfMade []preflight.Object) bool {
	c, crd := s.landscape.ControlPlane.Client, &apiextensionsv1.CustomResourceDefinition{}
	if err := c.Get(ctx, o.ObjectKey, crd); err != nil {
		return !apierrors.IsNotFound(err)
	}
	version, _ := apihelpers.GetCRDStorageVersion(crd)
	kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	list := kube.MetadataList(kind.WithVersion(version))
	err := c.List(ctx, list)
	return err != nil || slices.ContainsFunc(list.Items, func(obj metav1.PartialObjectMetadata) bool {
		resource := preflight.Object{Location: o.Location, GroupKind: kind, ObjectKey: client.ObjectKeyFromObject(&obj)}
		return len(obj.OwnerReferences) == 0 && !slices.Contains(selfMade, resource)
	})
}

// expectNoSelfMadeBlockers must be called while the suite has no user resource in place. It skips objects that have an owner
// or are terminating, because they may only need time.
func (s *suite) expectNoSelfMadeBlockers(ctx context.Context) {
	GinkgoHelper()
	s.annotate(ctx, s.group.PreviewDeletion(), "true")
	s.awaitReconcile(ctx)
	s.eventually(ctx, func(g Gomega) {
		s.selfMade = s.blocking(ctx, g, func(obj metav1.Object) bool {
			return len(obj.GetOwnerReferences()) == 0 && obj.GetDeletionTimestamp() == nil
		})
	})
	s.patchService(ctx, `{"metadata":{"annotations":{%q:null}}}`, s.group.PreviewDeletion())
	if len(s.selfMade) > 0 {
		Fail(adviseExemption(s.selfMade))
	}
}

// blocking finds the objects behind status.blockers, which may have no names, less the suite's own.
func (s *suite) blocking(ctx context.Context, g Gomega, wanted func(metav1.Object) bool) (found []preflight.Object) {
	c := s.landscape.ControlPlane.Client
	for _, blocker := range s.status(ctx, g).Blockers {
		kind := schema.GroupKind{Group: blocker.Group, Kind: blocker.Kind}
		mapping, err := c.RESTMapper().RESTMapping(kind)
		g.Expect(err).NotTo(HaveOccurred())
		list := kube.MetadataList(mapping.GroupVersionKind)
		g.Expect(c.List(ctx, list)).To(Succeed())
		for _, obj := range list.Items {
			o := preflight.Object{Location: api.LocationControlPlane, GroupKind: kind, ObjectKey: client.ObjectKeyFromObject(&obj)}
			named := slices.ContainsFunc(blocker.Examples, func(e api.Example) bool { return e.Namespace == obj.Namespace && e.Name == obj.Name })
			ours := slices.Contains(s.planned.Objects, o) || slices.ContainsFunc(s.made, func(made *unstructured.Unstructured) bool { return made.GetUID() == obj.UID })
			if (named || s.hideNames && !builtIn(api.Resource{APIGroup: kind.Group})) && !ours && !s.exempts(kind, &obj) && wanted(&obj) {
				found = append(found, o)
			}
		}
	}
	return found
}

func adviseExemption(objs []preflight.Object) string {
	if len(objs) == 0 {
		return ""
	}
	advice := "These block the service's deletion, and the suite did not make them: " + preflight.List(objs) +
		".\nIf the service makes them for itself, and can do so again, add this to Exempt in main.go:\n"
	for _, o := range objs[:min(len(objs), 20)] {
		namespace := ""
		if o.Namespace != "" {
			namespace = fmt.Sprintf(" Namespace: %q,", o.Namespace)
		}
		advice += fmt.Sprintf("\n\tguard.Match{Group: %q, Kind: %q,%s Name: %q},", o.Group, o.Kind, namespace, o.Name)
	}
	return advice
}
