package provider

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has the requests that a history makes to the ControlPlane, and its waits for the cluster to catch up.

// pollUntil reports whether done became true in time. Unlike Eventually it does not fail the spec, so the other
// histories go on, and it slows down, because a poll may be a whole reconcile.
func pollUntil(timeout time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for pause := 20 * time.Millisecond; !done(); pause = min(pause*3/2, time.Second) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// get returns nil if the object does not exist, or is being deleted.
func (c modelCluster) get(obj *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	live, found := obj.DeepCopy(), false
	Eventually(func() error {
		err := c.cluster.Get(ctx, client.ObjectKeyFromObject(obj), live)
		found = err == nil
		if meta.IsNoMatchError(err) {
			return nil
		}
		return client.IgnoreNotFound(err)
	}).Should(Succeed(), c.id)
	if !found || live.GetDeletionTimestamp() != nil {
		return nil
	}
	return live
}

func (c modelCluster) find(id objectID) *unstructured.Unstructured { return c.get(c.blank(id)) }

func valuesIn(id objectID, live *unstructured.Unstructured) map[string]string {
	values, _, _ := unstructured.NestedStringMap(live.Object, id.section())
	return values
}

// write sends a merge patch. It retries, because a fence goes on refusing for a moment after it has been lifted.
func (c modelCluster) write(writer client.Client, id objectID, format string, args ...any) {
	GinkgoHelper()
	change := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	Eventually(func() error { return writer.Patch(ctx, c.blank(id), change) }).Should(Succeed(), c.id)
}

// discard deletes a user resource or a claim, even if it has a finalizer or breaks a validation rule.
func (c modelCluster) discard(id objectID) {
	GinkgoHelper()
	if id.Kind != kindClaim {
		release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null},"spec":null}`))
		Eventually(func() error { return client.IgnoreNotFound(c.cluster.Patch(ctx, c.blank(id), release)) }).Should(Succeed(), c.id)
	}
	Expect(client.IgnoreNotFound(c.cluster.Delete(ctx, c.blank(id)))).To(Succeed(), c.id)
}

func refusedByFence(err error) bool { return err != nil && strings.Contains(err.Error(), "spr-fence-") }

// tryUpdate changes only metadata, as the removal of a finalizer does. It is a dry run, because a real write would
// store the defaults that the resource shows, and so do the provider's work for it.
func (c modelCluster) tryUpdate(id objectID) (err error) {
	change := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"example.com/probe":"true"}}}`))
	pollUntil(30*time.Second, func() bool {
		err = c.cluster.Patch(ctx, c.blank(id), change, client.DryRunAll, client.FieldOwner("tenant"))
		return err == nil || apierrors.IsInvalid(err) && !refusedByFence(err)
	})
	return err
}

// schema returns what the live CRD of a Note or a Board declares, or nil if there is no such CRD.
func (c modelCluster) schema(kind string) *kindModel {
	GinkgoHelper()
	definition := c.renderKind(kindModel{Name: kind})
	live := clone(definition)
	live.Spec.Versions = nil
	err := c.cluster.Get(ctx, client.ObjectKeyFromObject(definition), live)
	if apierrors.IsNotFound(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred(), c.id)
	return new(parseKind(live))
}

// awaitEnforced waits until the API server uses a schema, which it does only a moment after the CRD has changed.
func (c modelCluster) awaitEnforced(kind *kindModel) {
	GinkgoHelper()
	id := objectID{kind.Name, "probe"}
	try := func(value string) (map[string]string, error) {
		values := map[string]string{}
		for _, name := range fieldNames {
			if value != "" {
				values[name] = value
			}
		}
		probe := c.withValues(id, values).(*unstructured.Unstructured)
		err := c.cluster.Create(ctx, probe, client.DryRunAll)
		return valuesIn(id, probe), err
	}
	Eventually(func(g Gomega) {
		defaults, err := try("")
		g.Expect(err).NotTo(HaveOccurred())
		kept, err := try(customValue)
		g.Expect(err).NotTo(HaveOccurred())
		_, refusal := try(forbiddenValue)
		var enforced []fieldModel
		for _, name := range fieldNames {
			if kept[name] != "" {
				field := fieldModel{Name: name, Default: defaults[name]}
				field.noteRuleIn(fmt.Sprint(refusal))
				enforced = append(enforced, field)
			}
		}
		g.Expect(enforced).To(Equal(kind.Fields))
	}).Should(Succeed(), c.id)
}

// survives reports whether the object exists, and the garbage collector has no reason to delete it.
func (c modelCluster) survives(obj *unstructured.Unstructured) bool {
	live := c.get(obj)
	if live == nil || obj.GetUID() != "" && obj.GetUID() != live.GetUID() {
		return false
	}
	owners := live.GetOwnerReferences()
	return len(owners) == 0 || slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		owner := c.blank(objectID{ref.Kind, ref.Name})
		owner.SetName(ref.Name)
		owner.SetUID(ref.UID)
		return c.survives(owner)
	})
}

// awaitCollector waits until the garbage collector has deleted the object, if it is going to. The collector looks for
// new kinds only every 30 seconds, so the deletion can come long after its cause.
func (c modelCluster) awaitCollector(id objectID) {
	GinkgoHelper()
	dependent := id
	if id.Kind == kindPart {
		dependent = objectID{kindCRD, c.partCRD().Name}
	}
	if !c.survives(c.blank(dependent)) {
		Expect(pollUntil(5*time.Minute, func() bool { return c.find(id) == nil })).To(BeTrue(), "%s: the garbage collector did not delete %s", c.id, id)
	}
}

func (c modelCluster) workloads() []appsv1.Deployment {
	GinkgoHelper()
	list := &appsv1.DeploymentList{}
	Expect(c.cluster.List(ctx, list, client.InNamespace(c.id))).To(Succeed(), c.id)
	return slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return d.DeletionTimestamp != nil })
}

// anyMayUpdate asks the API server whether one of the workloads could remove a finalizer from the resource.
func (c modelCluster) anyMayUpdate(workloads []appsv1.Deployment, id objectID) bool {
	GinkgoHelper()
	return slices.ContainsFunc(workloads, func(d appsv1.Deployment) bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + c.id + ":" + d.Spec.Template.Spec.ServiceAccountName,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "update", Group: c.userGroup(), Resource: resourceOfKind(id.Kind), Namespace: c.blank(id).GetNamespace(), Name: id.Name,
			},
		}}
		Expect(c.cluster.Create(ctx, review)).To(Succeed(), c.id)
		return review.Status.Allowed
	})
}
