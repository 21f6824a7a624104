package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxUnrelated is how many objects of other owners a list request allows for. If more of them match our labels, the
// objects that the limit cuts off are read one by one.
const maxUnrelated = 200

// alwaysReady are the kinds that are ready as soon as they exist.
var alwaysReady = []string{
	"ConfigMap", "Secret", "ServiceAccount", "NetworkPolicy.networking.k8s.io", "Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
	"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
}

// metadataSuffices reports whether an object's metadata is enough to tell that it is ready and has not drifted. That
// includes an established CRD, whose schema can take a megabyte to read.
func (a Applier) metadataSuffices(entry *objects.Entry) bool {
	return entry.Established || *a.fingerprint(entry) != "" && slices.Contains(alwaysReady, entry.GroupKind().String())
}

// listed are the live objects that list requests returned, in full or as metadata. An object that is not among them may
// still exist.
type listed map[objects.ID]metav1.Object

// scope identifies one list request.
type scope struct {
	// kind is an ID with an empty Name.
	kind     objects.ID
	version  string
	metadata bool
}

// list reads the objects that were applied before with one request for each kind and namespace.
func (a Applier) list(ctx context.Context, objs []objects.Object, entries map[objects.ID]*objects.Entry) (listed, error) {
	groups := map[scope][]objects.Object{}
	for _, obj := range objs {
		if entry := entries[obj.ID]; entry != nil && *a.fingerprint(entry) != "" {
			s := scope{obj.ID, obj.Version, a.metadataSuffices(entry)}
			s.kind.Name = ""
			groups[s] = append(groups[s], obj)
		}
	}
	maps.DeleteFunc(groups, func(_ scope, group []objects.Object) bool { return len(group) < 2 })
	lists, err := objects.InParallel(slices.Collect(maps.Keys(groups)), func(s scope) (listed, error) { return a.listScope(ctx, s, groups[s]) })
	found := listed{}
	for _, list := range lists {
		maps.Copy(found, list)
	}
	return found, err
}

func (a Applier) listScope(ctx context.Context, s scope, group []objects.Object) (listed, error) {
	var list client.ObjectList = kube.MetadataList(s.kind.GroupKind().WithVersion(s.version))
	if !s.metadata {
		list = &unstructured.UnstructuredList{}
		list.GetObjectKind().SetGroupVersionKind(s.kind.GroupKind().WithVersion(s.version))
	}
	found := listed{}
	err := a.Clusters.At(s.kind).List(ctx, list, client.InNamespace(s.kind.Namespace), commonLabels(group), client.Limit(len(group)+maxUnrelated))
	if errors.As(err, new(*apierrors.StatusError)) || meta.IsNoMatchError(err) {
		return found, nil // One object may be the cause, for example because it cannot be converted.
	} else if err != nil {
		return nil, fmt.Errorf("listing %ss: %w", s.kind.Kind, err)
	}
	return found, meta.EachListItem(list, func(item runtime.Object) error {
		id := s.kind
		id.Name = item.(metav1.Object).GetName()
		if slices.ContainsFunc(group, func(obj objects.Object) bool { return obj.ID == id }) {
			found[id] = item.(metav1.Object)
		}
		return nil
	})
}

func commonLabels(objs []objects.Object) client.MatchingLabels {
	common := objs[0].Content.GetLabels()
	for _, obj := range objs[1:] {
		labels := obj.Content.GetLabels()
		maps.DeleteFunc(common, func(key, value string) bool { other, ok := labels[key]; return !ok || other != value })
	}
	return common
}

// observation is a desired object together with its live state.
type observation struct {
	// obj is what to apply now.
	obj objects.Object
	// live has no UID if the object is missing. It is nil if there is nothing to do, and outcome says why.
	live    *unstructured.Unstructured
	outcome objects.Outcome
	// stale is set if the object needs a write. written is the result, if create has already made that write.
	stale   bool
	written *unstructured.Unstructured
}

// observe reads an object, and decides whether it needs a write. known is the object from a list request, or nil.
func (a Applier) observe(ctx context.Context, obj objects.Object, entry *objects.Entry, known metav1.Object) (observation, error) {
	owner, last := a.Clusters.Owner, *a.fingerprint(entry)
	obj, restamp := a.stamped(obj, entry)
	settled := func(phase api.ResourcePhase, message string) (observation, error) {
		return observation{outcome: unapplied(obj.ID, phase, message)}, nil
	}
	if a.metadataSuffices(entry) {
		if known == nil {
			live, err := a.Clusters.Metadata(ctx, *entry)
			if err != nil {
				return observation{}, err
			} else if live != nil {
				known = live
			}
		}
		if known != nil && known.GetDeletionTimestamp() == nil && a.rival(obj, known) == "" && obj.FingerprintOn(known, owner) == last && !restamp {
			return settled(api.ResourceReady, "")
		}
	}

	live, state, err := a.get(ctx, obj, known)
	switch {
	case err != nil && obj.Wave == objects.WaveCustom:
		return settled(api.ResourceFailed, text.Cause(err)) // Its conversion webhook may be down.
	case err != nil:
		return observation{}, fmt.Errorf("reading %s: %w", obj.ID, err)
	case state == kindNotServed:
		return settled(api.ResourceProgressing, objects.NotServed+obj.Content.GetAPIVersion())
	case state == missing && hasRun(obj, entry):
		return settled(api.ResourceReady, "")
	case state == missing:
		live.SetResourceVersion(objects.CreateOnly)
	case live.GetDeletionTimestamp() != nil && obj.IsNamespace():
		return settled(api.ResourceTerminating, namespaceWait(live))
	case live.GetDeletionTimestamp() != nil && hasRun(obj, entry):
		return settled(api.ResourceReady, "")
	case live.GetDeletionTimestamp() != nil:
		return settled(api.ResourceProgressing, "is being deleted, and will be recreated once it is gone")
	case obj.IsNamespace() && obj.Location == api.LocationControlPlane && !owner.Owns(live) && !obj.Adopt:
		return settled(api.ResourceReady, "")
	case owner.WhyForeign(live, obj.Adopt) != "":
		return settled(api.ResourceConflict, owner.WhyForeign(live, obj.Adopt))
	case a.rival(obj, live) != "":
		return settled(api.ResourceConflict, "is also reconciled by "+a.rival(obj, live)+", and is left alone. Make that tool stop managing it without deleting anything, and remove its labels and annotations")
	}
	if a.CheckStamps {
		if err := owner.CheckStamp(obj, *entry, live); err != nil {
			return observation{}, err
		}
	}
	stale := last == "" || obj.FingerprintOn(live, owner) != last || restamp
	if stale && obj.IsJob() && !hasRun(obj, entry) {
		obj = withoutTTL(obj)
		stale = obj.FingerprintOn(live, owner) != last
	}
	return observation{obj: obj, live: live, stale: stale}, nil
}

// stamped returns obj with the stamp to write, and reports whether that alone is a reason to write it.
func (a Applier) stamped(obj objects.Object, entry *objects.Entry) (_ objects.Object, restamp bool) {
	switch {
	case a.Mode == RepairFromCopy:
		obj.Stamp = a.Clusters.Owner.StampOn(obj.Content)
		return obj, false
	case entry.Stamp() != "":
		obj.Stamp = cmp.Or(obj.Stamp, entry.Stamp()) // The objects that are stored with the delete hooks have none.
		return obj, !obj.Hook && obj.Stamp != entry.Stamp()
	case a.Mode == Repair:
		obj.Stamp = "" // An older runtime applied the object, and a repair restores just that.
		return obj, false
	default:
		return obj, obj.Witness && slices.ContainsFunc(a.Inventory.Entries, func(e objects.Entry) bool { return e.Fingerprint == "" && !e.Hook && !e.IsNamespace() })
	}
}

// rival names the tool that has started to reconcile an object again since a take-over, if any.
func (a Applier) rival(obj objects.Object, live metav1.Object) string {
	if !a.TakenOver {
		return ""
	}
	if name := objects.OriginOf(live).ActiveReconciler(); name != objects.OriginOf(obj.Content).ActiveReconciler() {
		return name
	}
	return ""
}

// presence is the result of reading one object.
type presence int

const (
	present presence = iota
	missing
	kindNotServed
)

// get reads an object, unless a list has already returned all of it as known.
func (a Applier) get(ctx context.Context, obj objects.Object, known metav1.Object) (*unstructured.Unstructured, presence, error) {
	if live, whole := known.(*unstructured.Unstructured); whole {
		return live, present, nil
	}
	live := kube.Untyped(obj.Content.GroupVersionKind())
	if obj.ScopeUnknown && obj.Location == api.LocationControlPlane {
		return live, kindNotServed, nil // If the kind is served by now, the next reconcile learns its scope.
	}
	if a.empty[obj.NamespaceID()] {
		return live, missing, nil // If it exists after all, the write gets a conflict.
	}
	switch err := a.Clusters.At(obj.ID).Get(ctx, client.ObjectKeyFromObject(obj.Content), live); {
	case meta.IsNoMatchError(err):
		return live, kindNotServed, nil
	case apierrors.IsNotFound(err):
		return live, missing, nil
	default:
		return live, present, err
	}
}
