package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/status/text"
)

// remedy is what a change can do about a write that the server refuses.
type remedy struct {
	seen observation
	// none says why there is no cure, and veto is the refusal of a successor, if that is why.
	none string
	veto error
	// immutable are the fields for which the object is replaced.
	immutable []string
	// inTheWay are objects of ours that have what it needs.
	inTheWay []objects.Entry
}

// remedyFor writes nothing.
func (a Applier) remedyFor(ctx context.Context, seen observation, cause error) (remedy, error) {
	if immutable := apierror.Immutable(cause); len(immutable) > 0 && seen.live.GetUID() != "" {
		if why := replacementObstacle(a.Clusters.Owner, seen); why != "" {
			return remedy{seen: seen, none: text.Truncate(apierror.Text(seen.obj.GroupKind(), cause), 230) + ". It is not replaced, because " + why}, nil
		}
		veto := trySuccessor(ctx, a.Clusters.At(seen.obj.ID), seen)
		switch webhook, _ := apierror.Webhook(veto); {
		case veto == nil:
			return remedy{seen: seen, immutable: immutable}, nil
		case webhook != "" || apierror.Is(veto):
			return remedy{seen: seen, none: apierror.Text(seen.obj.GroupKind(), veto), veto: veto}, nil
		default:
			return remedy{}, fmt.Errorf("trying the replacement of %s: %s", seen.obj.ID, apierror.Text(seen.obj.GroupKind(), veto))
		}
	}
	rivals, err := a.rivals(ctx, seen, cause)
	if len(rivals) > 0 {
		return remedy{seen: seen, inTheWay: rivals}, err
	}
	return remedy{seen: seen, none: apierror.Text(seen.obj.GroupKind(), cause)}, err
}

func (c remedy) take(ctx context.Context, clusters objects.Clusters) (objects.Outcome, error) {
	id := c.seen.obj.ID
	switch {
	case c.none != "":
		return unapplied(id, api.ResourceFailed, c.none), nil
	case len(c.inTheWay) > 0:
		_, err := drop(ctx, clusters, slices.DeleteFunc(slices.Clone(c.inTheWay), func(e objects.Entry) bool { return !e.Dropped }), nil)
		return unapplied(id, api.ResourceProgressing, "waits for "+c.inTheWay[0].String()+", which is in its way"), err
	default:
		outcome := unapplied(id, api.ResourceProgressing, "is being replaced")
		if err := removeForReplacement(ctx, clusters, c.seen); err != nil {
			return outcome, fmt.Errorf("replacing %s: %w", id, err)
		}
		outcome.Replaced = text.List(c.immutable, 3) + " cannot be changed"
		return outcome, nil
	}
}

// rivals returns the objects of ours, of the same kind, that the refusal of obj is due to
// and that the change removes or has give way.
func (a Applier) rivals(ctx context.Context, seen observation, cause error) ([]objects.Entry, error) {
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
		blamed := apierror.Allocated(cause) || apierror.OverQuota(cause) && e.Home() == obj.Home() || named
		if alike(e) && blamed && !Retained(e) {
			suspects = append(suspects, e)
		}
	}
	if apierror.Allocated(cause) {
		for _, other := range a.Plan {
			if alike(other.Entry) && givesWay(typed[corev1.Service](other.Content), seen) {
				suspects = append(suspects, other.Entry)
			}
		}
	}
	owned, err := a.Clusters.Owned(ctx, suspects)
	var rivals []objects.Entry
	for _, own := range owned {
		if apierror.Allocated(cause) {
			live := &corev1.Service{}
			if err := a.Clusters.At(own.ID).Get(ctx, client.ObjectKey{Namespace: own.Namespace, Name: own.Name}, live); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if !share(live, typed[corev1.Service](obj.Content)) {
				continue
			}
		}
		if !own.Keep && !own.Shared {
			rivals = append(rivals, own.Entry)
		}
	}
	return rivals, err
}

// givesWay reports whether a Service, as it is planned, leaves the ports of another free and
// needs none of them itself. One that names no node port keeps the one that it has.
func givesWay(planned *corev1.Service, to observation) bool {
	exposed := planned.Spec.Type == corev1.ServiceTypeNodePort || planned.Spec.Type == corev1.ServiceTypeLoadBalancer
	return !share(planned, typed[corev1.Service](to.obj.Content)) && !share(planned, typed[corev1.Service](to.live)) &&
		(!exposed || !slices.ContainsFunc(planned.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 }))
}

// share reports whether two Services have a node port or an address in common.
func share(a, b *corev1.Service) bool {
	held := func(s *corev1.Service) []string {
		all := append([]string{s.Spec.ClusterIP, fmt.Sprint(s.Spec.HealthCheckNodePort)}, s.Spec.ClusterIPs...)
		for _, port := range s.Spec.Ports {
			all = append(all, fmt.Sprint(port.NodePort))
		}
		return slices.DeleteFunc(all, func(s string) bool { return s == "" || s == "0" || s == corev1.ClusterIPNone })
	}
	return slices.ContainsFunc(held(a), func(s string) bool { return slices.Contains(held(b), s) })
}
