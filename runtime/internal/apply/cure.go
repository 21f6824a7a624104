package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/refusal"
	"github.com/spr/spr/runtime/internal/text"
)

// cure is what a change can do about a write that the server refuses. At most one field is set.
type cure struct {
	seen sighting
	// none says why there is no cure.
	none string
	// immutable are the fields for which the object is replaced.
	immutable []string
	// inTheWay are objects of ours that have what it needs.
	inTheWay []inventory.Entry
}

// cureFor writes nothing.
func (a Applier) cureFor(ctx context.Context, seen sighting, cause error) (cure, error) {
	if immutable := refusal.Immutable(cause); len(immutable) > 0 && seen.live.GetUID() != "" {
		obstacle, err := replacementObstacle(ctx, a.Clusters, seen, cause)
		if obstacle != "" {
			return cure{seen: seen, none: obstacle}, err
		}
		return cure{seen: seen, immutable: immutable}, err
	}
	rivals, err := a.rivals(ctx, seen.obj, cause)
	if len(rivals) > 0 {
		return cure{seen: seen, inTheWay: rivals}, err
	}
	return cure{seen: seen, none: refusal.Text(seen.obj.GroupKind(), cause)}, err
}

func (c cure) take(ctx context.Context, clusters inventory.Clusters) (inventory.Outcome, error) {
	id := c.seen.obj.ID
	switch {
	case c.none != "":
		return unapplied(id, api.ResourceFailed, c.none), nil
	case len(c.inTheWay) > 0:
		_, err := drop(ctx, clusters, slices.DeleteFunc(slices.Clone(c.inTheWay), func(e inventory.Entry) bool { return !e.Dropped }), nil)
		return unapplied(id, api.ResourceProgressing, "waits for "+c.inTheWay[0].String()+", which is in its way"), err
	default:
		outcome := unapplied(id, api.ResourceProgressing, "is being replaced")
		if err := removeForReplacement(ctx, clusters.At(id), c.seen); err != nil {
			return outcome, fmt.Errorf("replacing %s: %w", id, err)
		}
		outcome.Replaced = text.List(c.immutable, 3) + " cannot be changed"
		return outcome, nil
	}
}

// rivals returns the objects of ours, of the same kind, that the refusal of obj is due to
// and that the change removes or has give way.
func (a Applier) rivals(ctx context.Context, obj inventory.Object, cause error) ([]inventory.Entry, error) {
	alike := func(e inventory.Entry) bool {
		return e.ID != obj.ID && e.Location == obj.Location && e.GroupKind() == obj.GroupKind()
	}
	var suspects []inventory.Entry
	for _, e := range a.Record.Leaving(a.Plan) {
		named := regexp.MustCompile(`[\s"'/]` + regexp.QuoteMeta(e.Name) + `($|[\s"',;:)])`).MatchString(cause.Error())
		_, down := refusal.Webhook(cause)
		blamed := refusal.Allocated(cause) || refusal.OverQuota(cause) && e.Home() == obj.Home() || named && !down && e.Name != obj.Name && len(refusal.Causes(cause)) == 0
		if alike(e) && blamed && !retained(e) {
			suspects = append(suspects, e)
		}
	}
	if refusal.Allocated(cause) {
		for _, other := range a.Plan {
			if alike(other.Entry) && !share(typed[corev1.Service](other.Content), typed[corev1.Service](obj.Content)) {
				suspects = append(suspects, other.Entry)
			}
		}
	}
	owned, err := a.Clusters.Owned(ctx, suspects)
	var rivals []inventory.Entry
	for _, own := range owned {
		if refusal.Allocated(cause) {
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
