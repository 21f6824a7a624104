package impact

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// This file has the rules for data that stays, but that can no longer be used once a workload is deleted or moved.

// Abandoned returns the scope of the resources that would have no controller once leaving is deleted. These are the
// resources of a dropped kind, if they have finalizers or if a workload is dropped too.
func Abandoned(leaving []objects.Entry) guard.Scope {
	scope := guard.Scope{WithFinalizers: true}
	for _, e := range leaving {
		if e.Wave == objects.WaveCRD {
			scope.CRDs = append(scope.CRDs, e.Name)
		} else if pods.KeepsRunning(e) && !e.Keep {
			scope.WithFinalizers = false
		}
	}
	return scope
}

func (r *review) droppedKinds(ctx context.Context) error {
	scope := Abandoned(r.writes.Dropped)
	for _, name := range scope.CRDs {
		err := r.noteUserResources(ctx, name, Unattended, func(obj resource) bool { return !scope.WithFinalizers || needsController(obj) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *review) noteUserResources(ctx context.Context, name string, harm Harm, harmed func(resource) bool) error {
	crd, err := r.readCRD(ctx, name)
	if err != nil {
		return err
	}
	return r.noteResources(ctx, crd, Loss{Harm: harm}, func(obj resource) (bool, error) {
		if !harmed(obj) {
			return false, nil
		}
		return r.isUsers(ctx, obj)
	})
}

// IsControllersFinalizer reports whether a finalizer is other than the garbage collector's.
func IsControllersFinalizer(name string) bool {
	return name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents
}

func needsController(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetFinalizers(), IsControllersFinalizer)
}

func (r *review) deletesWorkload() bool {
	return slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.dropped && pods.KeepsRunning(d.Entry) })
}

// liveWorkloads reads the long-running workloads in the inventory that chosen returns true for.
func (r *review) liveWorkloads(ctx context.Context, chosen func(objects.Entry) bool) ([]objects.Object, error) {
	entries := slices.DeleteFunc(r.Record.Inventory.Select(objects.WaveWorkload), func(e objects.Entry) bool {
		return !pods.KeepsRunning(e) || !r.clusters.Reach(e.ID) || !chosen(e)
	})
	all, err := objects.InParallel(entries, func(e objects.Entry) (objects.Object, error) {
		live, err := r.read(ctx, e.ID, e.GroupKind().WithVersion(e.Version))
		return objects.Object{Entry: e, Content: live}, err
	})
	return slices.DeleteFunc(all, func(obj objects.Object) bool { return obj.Content == nil }), err
}

// afterwards returns the plan's objects, and those of live that the writes neither change nor delete.
func (r *review) afterwards(live []objects.Object) []objects.Object {
	planned := sets.New[objects.ID]()
	for _, obj := range r.Plan {
		planned.Insert(obj.ID)
	}
	return append(slices.DeleteFunc(slices.Clone(live), func(obj objects.Object) bool { return planned.Has(obj.ID) || r.deletes(obj.ID) }), r.Plan...)
}

// lostRights looks for resources with finalizers that one of our workloads may update now, and none may afterwards.
func (r *review) lostRights(ctx context.Context) error {
	dropped := Abandoned(r.writes.Dropped).CRDs // droppedKinds has judged those.
	definitions := slices.DeleteFunc(r.Record.Inventory.Select(objects.WaveCRD), func(e objects.Entry) bool { return slices.Contains(dropped, e.Name) })
	deletesRole := slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.dropped && d.Group == rbacv1.GroupName })
	if len(definitions) == 0 || !r.writes.Roles && !deletesRole && !r.deletesWorkload() {
		return nil
	}
	live, err := r.liveWorkloads(ctx, func(objects.Entry) bool { return true })
	if err != nil || len(live) == 0 {
		return err
	}
	for _, e := range r.Record.Inventory.Entries {
		if e.TokenFor != "" {
			live = append(live, objects.Object{Entry: e})
		}
	}
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
		if _, err := kube.EachItem(ctx, r.clusters.ControlPlane, list, pageSize, func(obj *unstructured.Unstructured) error {
			obj.SetManagedFields(nil)
			live = append(live, objects.NewObject(api.LocationControlPlane, obj))
			return nil
		}); err != nil {
			return fmt.Errorf("listing %ss: %w", kind, err)
		}
	}
	before, after := pods.RightsIn(live), pods.RightsIn(r.afterwards(live))
	for _, crd := range definitions {
		lost := func(namespace string) bool {
			kind := schema.ParseGroupResource(crd.Name)
			return before.MayUpdate(kind, namespace) && !after.MayUpdate(kind, namespace)
		}
		if !slices.ContainsFunc(before.Namespaces(), lost) {
			continue
		}
		if err := r.noteUserResources(ctx, crd.Name, Unattended, func(obj resource) bool { return needsController(obj) && lost(obj.GetNamespace()) }); err != nil {
			return err
		}
	}
	return nil
}

// lostConversionWebhooks looks for the resources of a CRD whose conversion webhook would no longer answer.
func (r *review) lostConversionWebhooks(ctx context.Context) error {
	dropped := Abandoned(r.writes.Dropped).CRDs
	deletesService := slices.ContainsFunc(r.deleting, func(d deletion) bool { return d.dropped && d.GroupKind() == serviceKind })
	if len(dropped) == 0 && !deletesService && !r.deletesWorkload() {
		return nil
	}
	for _, e := range r.Record.Inventory.Select(objects.WaveCRD) {
		crd, err := r.crdAfterwards(ctx, e.Name)
		if err != nil {
			return err
		}
		if crd == nil || !crds.Converts(crd) || crd.Spec.Conversion.Webhook == nil || crd.Spec.Conversion.Webhook.ClientConfig == nil {
			continue
		}
		// The new pods need not know a kind that the plan has dropped, wherever they listen.
		lost := slices.Contains(dropped, e.Name)
		if service := crd.Spec.Conversion.Webhook.ClientConfig.Service; !lost && service != nil {
			if lost, err = r.losesBackend(ctx, objects.InControlPlane(serviceKind, service.Namespace, service.Name)); err != nil {
				return err
			}
		}
		if lost {
			if err := r.noteUserResources(ctx, e.Name, Unreadable, func(resource) bool { return true }); err != nil {
				return err
			}
		}
	}
	return nil
}

var serviceKind = schema.GroupKind{Kind: "Service"}

func (r *review) planned(id objects.ID) *unstructured.Unstructured {
	if i := slices.IndexFunc(r.Plan, func(obj objects.Object) bool { return obj.ID == id }); i >= 0 {
		return r.Plan[i].Content
	}
	return nil
}

func (r *review) crdAfterwards(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	if content := r.planned(objects.CRD(name)); content != nil {
		return kube.Typed[apiextensionsv1.CustomResourceDefinition](content), nil
	}
	return r.readCRD(ctx, name)
}

// losesBackend reports whether the writes delete a Service, or all the workloads behind it.
func (r *review) losesBackend(ctx context.Context, id objects.ID) (_ bool, err error) {
	if r.deletes(id) || !r.deletesWorkload() {
		return r.deletes(id), nil
	}
	content := r.planned(id)
	if content == nil {
		if content, err = r.read(ctx, id, serviceKind.WithVersion("v1")); content == nil {
			return false, err
		}
	}
	live, err := r.liveWorkloads(ctx, func(objects.Entry) bool { return true })
	serves := func(obj objects.Object) bool {
		return pods.KeepsRunning(obj.Entry) && pods.Serves(obj, kube.Typed[corev1.Service](content))
	}
	return slices.ContainsFunc(live, serves) && !slices.ContainsFunc(r.afterwards(live), serves), err
}

// claimsLeftBehind looks for the claims of a workload that moves to the other cluster, where it would start on empty ones.
func (r *review) claimsLeftBehind(ctx context.Context) error {
	moving, err := r.liveWorkloads(ctx, func(e objects.Entry) bool {
		return r.deletes(e.ID) && slices.ContainsFunc(r.Plan, func(obj objects.Object) bool {
			return obj.Location != e.Location && pods.KeepsRunning(obj.Entry) && (obj.Name == e.Name || pods.MountsAny(obj))
		})
	})
	seen := sets.New[objects.ID]()
	for _, workload := range moving {
		names, err := r.clusters.Claims(ctx, workload.NamespaceID())
		if err != nil {
			return err
		}
		for _, name := range names {
			claim := claimIn(workload.NamespaceID(), name)
			if pods.Mounts(workload, claim.id()) && !seen.Has(claim.id()) && !Mounted(claim.id(), r.Plan) {
				seen.Insert(claim.id())
				r.found.note(Loss{Harm: Unmounted}, claim)
			}
		}
	}
	return err
}

// Mounted reports whether any of objs is a workload that mounts the claim.
func Mounted(claim objects.ID, objs []objects.Object) bool {
	return slices.ContainsFunc(objs, func(obj objects.Object) bool { return pods.KeepsRunning(obj.Entry) && pods.Mounts(obj, claim) })
}
