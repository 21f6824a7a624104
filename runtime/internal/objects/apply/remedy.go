package apply

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// remedy is what an upgrade can do about a write that the API server rejects.
type remedy struct {
	seen observation
	// failure is set if nothing can be done. createErr is also set if the reason is that the replacement would be rejected.
	failure   string
	createErr error
	// immutable are the changed immutable fields, because of which the object is replaced.
	immutable []string
	// inTheWay are our objects that hold a port, quota or name that the object needs.
	inTheWay []objects.Entry
}

// remedyFor chooses the remedy for a rejected write. It writes nothing.
func (a Applier) remedyFor(ctx context.Context, seen observation, cause error) (remedy, error) {
	if immutable := apierror.Immutable(cause); len(immutable) > 0 && seen.live.GetUID() != "" {
		if why := replacementObstacle(a.Clusters.Owner, seen); why != "" {
			return remedy{seen: seen, failure: text.Truncate(apierror.Text(seen.obj.GroupKind(), cause), 230) + ". It is not replaced, because " + why}, nil
		}
		createErr := tryReplacement(ctx, a.Clusters.At(seen.obj.ID), seen)
		switch webhook, _ := apierror.Webhook(createErr); {
		case createErr == nil:
			return remedy{seen: seen, immutable: immutable}, nil
		case webhook != "" || apierror.IsRejection(createErr):
			return remedy{seen: seen, failure: apierror.Text(seen.obj.GroupKind(), createErr), createErr: createErr}, nil
		default:
			return remedy{}, fmt.Errorf("trying the replacement of %s: %s", seen.obj.ID, apierror.Text(seen.obj.GroupKind(), createErr))
		}
	}
	blockers, err := a.blockers(ctx, seen, cause)
	if len(blockers) > 0 {
		return remedy{seen: seen, inTheWay: blockers}, err
	}
	return remedy{seen: seen, failure: apierror.Text(seen.obj.GroupKind(), cause)}, err
}

func (c remedy) carryOut(ctx context.Context, clusters objects.Clusters, permit objects.Permit) (objects.Outcome, error) {
	id := c.seen.obj.ID
	switch {
	case c.failure != "":
		return unapplied(id, api.ResourceFailed, c.failure), nil
	case len(c.inTheWay) > 0:
		_, err := drop(ctx, clusters, permit, slices.DeleteFunc(slices.Clone(c.inTheWay), func(e objects.Entry) bool { return !e.Dropped }))
		return unapplied(id, api.ResourceProgressing, "waits for "+c.inTheWay[0].String()+", which is in its way"), err
	default:
		outcome := unapplied(id, api.ResourceProgressing, "is being replaced")
		if err := removeForReplacement(ctx, clusters, permit, c.seen); err != nil {
			return outcome, fmt.Errorf("replacing %s: %w", id, err)
		}
		outcome.Replaced = text.List(c.immutable, 3) + " cannot be changed"
		return outcome, nil
	}
}

// blockers returns our objects of the same kind that caused the write to be rejected, and that the upgrade will delete
// or change.
func (a Applier) blockers(ctx context.Context, seen observation, cause error) ([]objects.Entry, error) {
	obj := seen.obj
	alike := func(e objects.Entry) bool {
		return e.ID != obj.ID && e.Location == obj.Location && e.GroupKind() == obj.GroupKind()
	}
	var suspects []objects.Entry
	for _, e := range a.Inventory.Leaving(a.Plan) {
		// Webhooks that keep a value unique, such as the host of an Ingress, name the object that has it.
		webhook, down := apierror.Webhook(cause)
		named := webhook != "" && !down && e.Wave == objects.WaveBase && e.Namespace != "" &&
			regexp.MustCompile(`[\s"']`+regexp.QuoteMeta(e.Namespace+"/"+e.Name)+`($|[\s"',;)])`).MatchString(cause.Error())
		blamed := apierror.Allocated(cause) || apierror.OverQuota(cause) && e.NamespaceID() == obj.NamespaceID() || named
		if alike(e) && blamed && !Retained(e) {
			suspects = append(suspects, e)
		}
	}
	if apierror.Allocated(cause) {
		for _, other := range a.Plan {
			if alike(other.Entry) && freesPorts(kube.Typed[corev1.Service](other.Content), seen) {
				suspects = append(suspects, other.Entry)
			}
		}
	}
	owned, err := a.Clusters.Owned(ctx, suspects)
	var blockers []objects.Entry
	for _, own := range owned {
		if apierror.Allocated(cause) {
			live := &corev1.Service{}
			if err := a.Clusters.At(own.ID).Get(ctx, client.ObjectKey{Namespace: own.Namespace, Name: own.Name}, live); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if !sharePort(live, kube.Typed[corev1.Service](obj.Content)) {
				continue
			}
		}
		if !own.Keep && !own.Shared {
			blockers = append(blockers, own.Entry)
		}
	}
	return blockers, err
}

// freesPorts reports whether a planned Service uses none of the ports and addresses of another Service, either desired
// or live. A port with no nodePort in the plan keeps its current one, so it does not count as freed.
func freesPorts(planned *corev1.Service, to observation) bool {
	exposed := planned.Spec.Type == corev1.ServiceTypeNodePort || planned.Spec.Type == corev1.ServiceTypeLoadBalancer
	return !sharePort(planned, kube.Typed[corev1.Service](to.obj.Content)) && !sharePort(planned, kube.Typed[corev1.Service](to.live)) &&
		(!exposed || !slices.ContainsFunc(planned.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 }))
}

// sharePort reports whether two Services have a node port or an address in common.
func sharePort(a, b *corev1.Service) bool {
	held := func(s *corev1.Service) []string {
		all := append([]string{s.Spec.ClusterIP, fmt.Sprint(s.Spec.HealthCheckNodePort)}, s.Spec.ClusterIPs...)
		for _, port := range s.Spec.Ports {
			all = append(all, fmt.Sprint(port.NodePort))
		}
		return slices.DeleteFunc(all, func(s string) bool { return s == "" || s == "0" || s == corev1.ClusterIPNone })
	}
	return slices.ContainsFunc(held(a), func(s string) bool { return slices.Contains(held(b), s) })
}

// replacementObstacle says why an object must not be deleted and recreated. It returns "" if it may be.
func replacementObstacle(owner objects.Owner, seen observation) string {
	switch obj, live := seen.obj, seen.live; {
	case obj.Wave == objects.WaveCRD || obj.Wave == objects.WaveCustom || obj.IsNamespace() || obj.IsVolume():
		return "it may hold data"
	case obj.Keep || objects.AskedToKeep(live):
		return "it is marked as kept"
	case !owner.Owns(live) || owner.Shared(live):
		return "it is not this provider's alone"
	case obj.HoldsKeys() && (len(fields.ForeignKeys(live, owner.Manager())) > 0 || len(obj.Ceded) > 0):
		return "it holds data that others wrote"
	default:
		return ""
	}
}

// tryReplacement returns the error that creating the new object would give after the old one is deleted.
func tryReplacement(ctx context.Context, cluster client.Client, seen observation) error {
	// The API server checks the name last, so AlreadyExists means success. The old object still uses its ports and quota.
	err := cluster.Create(ctx, seen.obj.Content.DeepCopy(), client.DryRunAll)
	ownPorts := apierror.Allocated(err) && sharePort(kube.Typed[corev1.Service](seen.live), kube.Typed[corev1.Service](seen.obj.Content))
	if apierrors.IsAlreadyExists(err) || apierror.OverQuota(err) || ownPorts {
		return nil
	}
	return err
}

// removeForReplacement deletes the live object, so that the next reconcile creates the new one.
func removeForReplacement(ctx context.Context, clusters objects.Clusters, permit objects.Permit, seen observation) error {
	cluster := clusters.At(seen.obj.ID)
	live, propagation := seen.live, metav1.DeletePropagationBackground
	preconditions := client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	switch {
	case seen.obj.IsStatefulSet() && AddsClaim(kube.Typed[appsv1.StatefulSet](live), kube.Typed[appsv1.StatefulSet](seen.obj.Content)):
		// A running pod cannot get another volume, and the StatefulSet controller would retry forever. The pods must be
		// deleted.
		propagation = metav1.DeletePropagationForeground
	case seen.obj.IsStatefulSet():
		// Its pods and claims stay, and the new one adopts them.
		propagation = metav1.DeletePropagationOrphan
		if err := relabelPods(ctx, cluster, kube.Typed[appsv1.StatefulSet](live), kube.Typed[appsv1.StatefulSet](seen.obj.Content)); err != nil {
			return err
		}
		preconditions.ResourceVersion = nil // The StatefulSet's status changes when its pods are relabelled.
	case seen.obj.Wave == objects.WaveWorkload:
		// The old pods must not run beside the new, nor hold their ports and volumes.
		propagation = metav1.DeletePropagationForeground
	}
	return client.IgnoreNotFound(permit.Delete(ctx, seen.obj.Entry, live, client.PropagationPolicy(propagation), preconditions))
}

// AddsClaim reports whether next has a claim template that old lacks.
func AddsClaim(old, next *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(next.Spec.VolumeClaimTemplates, func(wanted corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(old.Spec.VolumeClaimTemplates, func(had corev1.PersistentVolumeClaim) bool { return had.Name == wanted.Name })
	})
}

// relabelPods makes the pods of a StatefulSet match the selector of its replacement. Otherwise the replacement could
// neither adopt them nor create pods with the same names.
func relabelPods(ctx context.Context, cluster client.Client, old, next *appsv1.StatefulSet) error {
	selector, err := metav1.LabelSelectorAsSelector(next.Spec.Selector)
	if err != nil {
		return err
	}
	kind := corev1.SchemeGroupVersion.WithKind("Pod")
	pods := kube.MetadataList(kind)
	if err := cluster.List(ctx, pods, client.InNamespace(old.Namespace)); err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !metav1.IsControlledBy(pod, old) || selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		pod.SetGroupVersionKind(kind)
		if err := kube.PatchMetadata(ctx, cluster, pod, func() { maps.Copy(pod.Labels, next.Spec.Template.Labels) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
