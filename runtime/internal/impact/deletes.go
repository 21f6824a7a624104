package impact

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// deletion is a live object that the writes delete.
type deletion struct {
	objects.Entry
	live *metav1.PartialObjectMetadata
	// dropped is false for an object that the plan still has.
	dropped bool
}

// findDeletions reads the objects that the writes would really delete. One that is kept, shared or not ours stays.
func (r *review) findDeletions(ctx context.Context) error {
	var all []deletion
	for _, e := range r.writes.Dropped {
		if !e.Keep && !apply.Retained(e) && !e.IsNamespace() && r.clusters.Reach(e.ID) {
			all = append(all, deletion{Entry: e, dropped: true})
		}
	}
	for _, e := range r.writes.Deleted {
		all = append(all, deletion{Entry: e})
	}
	all, err := objects.InParallel(all, func(d deletion) (_ deletion, err error) {
		d.live, err = r.clusters.Metadata(ctx, d.Entry)
		if apierror.Conversion(err) {
			err = nil // It cannot be deleted either, until the webhook answers.
		}
		return d, err
	})
	r.deleting = slices.DeleteFunc(all, func(d deletion) bool {
		return d.live == nil || d.dropped && !r.Owner.Removes(d.Entry, d.live)
	})
	r.found.deletes = slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.live.DeletionTimestamp == nil })
	r.found.terminating = slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.live.DeletionTimestamp != nil })
	return err
}

func (r *review) deletes(id objects.ID) bool {
	return slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.ID == id })
}

// read returns nil if the object does not exist.
func (r *review) read(ctx context.Context, id objects.ID, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	live := kube.Untyped(kind)
	if err := r.clusters.At(id).Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", id, err)
	}
	return live, nil
}

// dataInDeletedObjects looks for what the plan could not bring back: a volume, a field or key that someone else wrote,
// or a generated password. A dropped Secret or ConfigMap that has any is retained, which avoids the loss.
func (r *review) dataInDeletedObjects(ctx context.Context) error {
	for _, d := range r.deleting {
		obj := resource{d.live, d.live.GroupVersionKind(), d.Location}
		if d.IsVolume() {
			r.found.note(Loss{Harm: Deleted}, obj)
		}
		// The delete policy of a hook says that its data is temporary. A token is renewed anyway. What is not
		// in the inventory is another tool's bookkeeping, which a take-over removes.
		if !d.HoldsKeys() && d.Wave != objects.WaveCustom || d.Hook || d.TokenFor != "" || d.live.DeletionTimestamp != nil || r.entries[d.ID] == nil {
			continue
		}
		live, err := r.read(ctx, d.ID, obj.kind)
		if err != nil {
			return err
		} else if live == nil {
			continue
		}
		data, err := r.dataIn(ctx, d, live)
		switch {
		case err != nil:
			return err
		case len(data) > 0 && d.dropped && d.HoldsKeys():
			r.found.Retain = append(r.found.Retain, d.ID)
		case len(data) > 0:
			r.found.note(Loss{Harm: Deleted}, obj, data...)
		}
	}
	r.deleting = slices.DeleteFunc(r.deleting, func(d deletion) bool { return slices.Contains(r.found.Retain, d.ID) })
	return nil
}

// dataIn returns the fields or keys of one of our objects that hold data.
func (r *review) dataIn(ctx context.Context, d deletion, live *unstructured.Unstructured) ([]string, error) {
	if !d.HoldsKeys() {
		return r.fieldsOfOthers(ctx, live)
	}
	secret := kube.Typed[corev1.Secret](live)
	if secret.Type == corev1.SecretTypeServiceAccountToken {
		return nil, nil
	}
	if keys := fields.ForeignKeys(live, r.Owner.Manager()); len(keys) > 0 || d.Kind != "Secret" || !d.dropped {
		return keys, nil
	}
	if r.StoredSecrets == nil {
		return nil, nil
	}
	stored, err := r.StoredSecrets(ctx)
	if !slices.Contains(stored, d.Name) || secret.Type == corev1.SecretTypeDockerConfigJson {
		return nil, err
	}
	// Nothing says which values a chart has generated, so each counts unless the new plan has it too.
	for _, obj := range r.Plan {
		if obj.GroupKind() == d.GroupKind() {
			for _, planned := range kube.Typed[corev1.Secret](obj.Content).Data {
				maps.DeleteFunc(secret.Data, func(_ string, value []byte) bool { return bytes.Equal(value, planned) })
			}
		}
	}
	maps.DeleteFunc(secret.Data, func(_ string, value []byte) bool { return len(value) == 0 })
	return slices.Sorted(maps.Keys(secret.Data)), nil
}

func (r *review) fieldsOfOthers(ctx context.Context, live *unstructured.Unstructured) ([]string, error) {
	if _, paths := fields.WrittenByOthers(live, r.Owner.Manager()); len(paths) == 0 {
		return nil, nil
	}
	live, err := r.withoutDefaults(ctx, live)
	if err != nil {
		return nil, err
	}
	_, paths := fields.WrittenByOthers(live, r.Owner.Manager())
	return paths, nil
}

// withoutDefaults returns a copy of a custom resource without the fields that have their default. The API server puts a
// default back for whoever removes the field, so the tenant could not give such a field up.
func (r *review) withoutDefaults(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live = live.DeepCopy()
	kind := live.GroupVersionKind()
	mapping, err := r.clusters.ControlPlane.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	crd, err := r.readCRD(ctx, mapping.Resource.GroupResource().String())
	if crd != nil {
		crds.RemoveDefaults(live, crd)
	}
	return live, err
}

// overwrittenData looks for a key or field that someone else wrote, and that the new plan sets too. If the applied plan set
// it as well, it is drift: the repair of the blocked service takes it back, and the next check passes. A take-over
// compares the objects itself.
func (r *review) overwrittenData(ctx context.Context) error {
	for _, update := range r.writes.Updated {
		if update.IsStatefulSet() || r.Record.TakeOver.InProgress() {
			continue
		}
		paths := fields.Overwritten(update.Live, update.Applied, r.Owner.Manager())
		if len(paths) > 0 && !update.HoldsKeys() {
			live, err := r.withoutDefaults(ctx, update.Live)
			if err != nil {
				return err
			}
			paths = fields.Overwritten(live, update.Applied, r.Owner.Manager())
		}
		if len(paths) > 0 {
			r.found.note(Loss{Harm: Overwritten}, resource{update.Live, update.Live.GroupVersionKind(), update.Location}, paths...)
		}
	}
	return nil
}

// scaledDownClaims looks for the claims that a StatefulSet deletes when it gets fewer replicas.
func (r *review) scaledDownClaims(ctx context.Context) error {
	for _, update := range r.writes.Updated {
		if !update.IsStatefulSet() {
			continue
		}
		before, after := kube.Typed[appsv1.StatefulSet](update.Live).Spec, kube.Typed[appsv1.StatefulSet](update.Applied).Spec
		replicas, deletes := apply.DeletesClaims(before, after)
		if !deletes {
			continue
		}
		names, err := r.clusters.Claims(ctx, update.NamespaceID())
		if err != nil {
			return err
		}
		workload, first := objects.NewObject(update.Location, update.Live), int(ptr.Deref(after.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
		for _, name := range names {
			claim := claimIn(update.NamespaceID(), name)
			if ordinal, ok := pods.Ordinal(workload, claim.id()); ok && ordinal >= first+int(replicas) {
				r.found.note(Loss{Harm: Deleted, By: update.ID}, claim)
			}
		}
	}
	return nil
}

func claimIn(namespace objects.ID, name string) resource {
	return resource{&metav1.ObjectMeta{Namespace: namespace.Name, Name: name}, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), namespace.Location}
}

// garbageCollection looks for the data that Kubernetes would delete with the deleted objects. It starts from the objects that
// may be data, and follows their owner references upwards.
func (r *review) garbageCollection(ctx context.Context) error {
	for _, location := range []api.Location{api.LocationControlPlane, api.LocationWorkload} {
		deleted := slices.DeleteFunc(slices.Clone(r.deleting), func(d deletion) bool { return d.Location != location })
		if !r.found.deletes || len(deleted) == 0 {
			continue
		}
		owned, err := r.graph.scan(ctx, r, deleted[0].ID)
		if err != nil {
			return err
		}
		for _, failure := range owned.unread {
			r.found.noteUnread(schema.GroupKind{Kind: failure.What}, failure.Err)
		}
		gc := newCollector(owned.owners, deleted)
		if err := r.collectCRDs(ctx, gc, owned.crds); err != nil {
			return err
		}
		for _, obj := range owned.data {
			if _, countedWithItsCRD := gc.kinds[obj.kind.GroupKind()]; countedWithItsCRD || r.deletes(obj.id()) {
				continue
			}
			// Deleting a StatefulSet first takes it off the owners of its claims.
			if by := gc.takes(ctx, obj.GetNamespace(), obj.GetOwnerReferences()); by != nil && (!by.IsStatefulSet() || !obj.id().IsClaim() || !isOwnedBy(obj, *by)) {
				r.found.note(Loss{Harm: Deleted, By: *by}, obj)
			}
		}
		if gc.err != nil {
			return r.listed(deleted[0].GroupKind(), gc.err)
		}
	}
	return nil
}

func isOwnedBy(obj metav1.Object, owner objects.ID) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Kind == owner.Kind && ref.Name == owner.Name })
}

// collectCRDs finds the CRDs that would be deleted, and notes their resources as lost. One of those resources may own a further CRD.
func (r *review) collectCRDs(ctx context.Context, gc *collector, owned []resource) error {
	var definitions []*apiextensionsv1.CustomResourceDefinition
	candidates := slices.Clone(owned)
	for _, d := range r.deleting {
		if d.IsCRD() {
			candidates = append(candidates, resource{Object: d.live})
		}
	}
	for i := 0; i < len(candidates); i++ {
		by := cmp.Or(gc.deleted[candidates[i].GetUID()], gc.takes(ctx, "", candidates[i].GetOwnerReferences()))
		if by == nil {
			continue
		}
		crd, err := r.readCRD(ctx, candidates[i].GetName())
		if err != nil {
			return err
		} else if crd != nil {
			definitions = append(definitions, crd)
			gc.addKind(crds.Change{Live: crd}.Kind(), by)
		}
		candidates, i = slices.Delete(candidates, i, i+1), -1
	}
	for _, crd := range definitions {
		r.found.deletedCRDs = append(r.found.deletedCRDs, crd.Name)
		err := r.noteResources(ctx, crd, Loss{Harm: Deleted, By: *gc.kinds[crds.Change{Live: crd}.Kind()]}, func(obj resource) (bool, error) {
			if r.Scope.Exempts(obj.kind.GroupKind(), obj) || r.deletes(obj.id()) {
				return false, nil
			}
			return r.holdsData(obj) || !r.isOurs(obj) && gc.takes(ctx, obj.GetNamespace(), obj.GetOwnerReferences()) == nil, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// holdsData reports whether an object is more than what a controller made for its owner, or what the plan made.
func (r *review) holdsData(obj resource) bool {
	if obj.id().IsVolume() {
		// An ephemeral volume is deleted with each of its pods anyway.
		pod := metav1.GetControllerOf(obj)
		return pod == nil || pod.Kind != "Pod" || !strings.HasPrefix(obj.GetName(), pod.Name+"-")
	}
	makers, ofContent := fields.Writers(obj)
	if r.isOurs(obj) {
		makers = sets.New(r.Owner.Manager())
	}
	// An object with no content has no other managed fields to compare, but an adoption comes after its creation.
	createdWithOwner := slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return makers.Has(e.Manager) && e.Time != nil && !e.Time.After(obj.GetCreationTimestamp().Time)
	})
	return !makers.IsSuperset(ofContent) || len(ofContent) == 0 && !createdWithOwner && !r.isOurs(obj) && !obj.id().HoldsKeys()
}
