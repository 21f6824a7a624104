package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/pods"
)

// This file is the phase Admitting. It refuses a plan that cannot work on the workload cluster, or would reach other tenants there.

func (r *run) admit(ctx context.Context) Outcome {
	added, err := r.addedViolations(ctx)
	if err == nil && r.rec.Upgrade.Target != r.target.Digest {
		var taken []pods.Violation
		taken, err = r.takenHosts(ctx)
		added = append(added, taken...)
	}
	refused := slices.Clone(r.target.Refused)
	for _, v := range added {
		refused = append(refused, objects.Outcome{ID: v.ID, Phase: api.ResourceFailed, Unapplied: true, Message: v.Text})
	}
	return r.u.checkOf(r.rec, r.on, r.target).judge(impact.Findings{Refused: refused}, err)
}

// addedViolations returns the target's violations that the running service does not have already.
func (r *run) addedViolations(ctx context.Context) (added []pods.Violation, _ error) {
	if len(r.target.Violations) == 0 {
		return nil, nil
	}
	remote, clusters := r.target.Remote, r.u.Owner.In(r.on)
	namespace, err := clusters.Metadata(ctx, objects.NewNamespace(api.LocationWorkload, remote.Namespace).Entry)
	if namespace == nil {
		return r.target.Violations, err
	}
	// A hook, or a Job, may leave no object to compare with. When a rule is new, such a one passes unless its tenant has changed it.
	ruleIsNew := !remote.InForce(namespace) && r.rec.Upgrade.Applied.Digest != "" && !r.latest.SpecChanged(r.rec)
	all := r.target.All()
	for _, v := range r.target.Violations {
		obj := all[slices.IndexFunc(all, func(obj objects.Object) bool { return obj.ID == v.ID })]
		if remote.Tolerates(namespace, v) || ruleIsNew && (obj.Hook || obj.IsJob()) && r.rec.Inventory.Index()[v.ID] != nil {
			continue
		}
		live := kube.Untyped(obj.Content.GroupVersionKind())
		var existing []pods.Violation
		if err = clusters.Workload.Get(ctx, client.ObjectKeyFromObject(obj.Content), live); err == nil && r.u.Owner.Owns(live) {
			existing, err = remote.Violations(obj.With(live), all)
		}
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("reading %s: %w", v.ID, err)
		} else if !slices.Contains(existing, v) {
			added = append(added, v)
		}
	}
	return added, nil
}

var routeKinds = []schema.GroupKind{
	{Group: "networking.k8s.io", Kind: "Ingress"},
	{Group: objects.GatewayGroup, Kind: "HTTPRoute"}, {Group: objects.GatewayGroup, Kind: "GRPCRoute"}, {Group: objects.GatewayGroup, Kind: "TLSRoute"},
}

// takenHosts finds the host names that the target adds, and that a route in another namespace has already.
func (r *run) takenHosts(ctx context.Context) (taken []pods.Violation, _ error) {
	namespace, cluster := r.target.Remote.Namespace, r.on.Workload.Client
	var wanted []pods.Violation // Text is the host name.
	for _, obj := range r.target.All() {
		if obj.Location != api.LocationWorkload || !obj.IsRoute() {
			continue
		}
		for _, host := range pods.Hosts(obj.Content) {
			if host != "" && !pods.IsHostOf(namespace, host) {
				wanted = append(wanted, pods.Violation{ID: obj.ID, Text: host})
			}
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	ours, theirs := map[string]bool{}, map[string]bool{}
	for _, kind := range routeKinds {
		mapping, err := cluster.RESTMapper().RESTMapping(kind)
		if err == nil {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(mapping.GroupVersionKind)
			_, err = kube.EachItem(ctx, cluster, list, 500, func(route *unstructured.Unstructured) error {
				for _, host := range pods.Hosts(route) {
					if route.GetNamespace() == namespace {
						ours[strings.ToLower(host)] = true
					} else {
						theirs[strings.ToLower(host)] = true
					}
				}
				return nil
			})
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing the routes on the workload cluster: %w", err)
		}
	}
	for _, v := range wanted {
		if host := strings.ToLower(v.Text); theirs[host] && !ours[host] {
			taken = append(taken, pods.Violation{ID: v.ID, Text: "has the host name " + v.Text + ", which is in use on the workload cluster"})
		}
	}
	return taken, nil
}
