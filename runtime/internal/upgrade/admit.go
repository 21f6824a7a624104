package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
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
	if err == nil {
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
	ruleIsNew := !remote.InForce(namespace) && r.rec.Upgrade.Applied.Digest != ""
	all := r.target.All()
	for _, v := range r.target.Violations {
		obj := all[slices.IndexFunc(all, func(obj objects.Object) bool { return obj.ID == v.ID })]
		if remote.Tolerates(namespace, v) || ruleIsNew && (obj.Hook || obj.IsJob()) && r.rec.Inventory.Index()[v.ID] != nil && !r.tenantMayHaveChanged(obj) {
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

// tenantMayHaveChanged reports whether the spec, or a Secret or ConfigMap of the tenant's, differs from the applied one.
func (r *run) tenantMayHaveChanged(obj objects.Object) bool {
	state, read := r.rec.Upgrade, r.target.Source.References
	switch {
	case r.latest.SpecChanged(r.rec):
		return true
	case state.AppliedSource.Build != "" || len(read) == 0:
		return !maps.Equal(state.AppliedSource.References, read)
	}
	// A record of format 1 does not say what the plan read, but it has a digest of each release's inputs.
	before, after := state.Applied.Release(obj.Schedule.Release), r.target.Release(obj.Schedule.Release)
	return before == nil || after == nil || before.Inputs != after.Inputs
}

var routeKinds = []schema.GroupKind{
	{Group: "networking.k8s.io", Kind: "Ingress"},
	{Group: objects.GatewayGroup, Kind: "HTTPRoute"}, {Group: objects.GatewayGroup, Kind: "GRPCRoute"}, {Group: objects.GatewayGroup, Kind: "TLSRoute"},
}

// takenHosts finds the host names that the target adds, and that a route in another namespace has already. It looks again
// until the routes exist, because another tenant may take a name while the hooks run.
func (r *run) takenHosts(ctx context.Context) (taken []pods.Violation, _ error) {
	namespace, cluster := r.target.Remote.Namespace, r.on.Workload.Client
	var wanted []pods.Violation // Text is the host name.
	for _, obj := range r.target.All() {
		if obj.Location != api.LocationWorkload || !obj.IsRoute() {
			continue
		}
		for _, host := range pods.Hosts(obj.Content) {
			if host != "" && !pods.IsHostOf(namespace, host) {
				wanted = append(wanted, pods.Violation{ID: obj.ID, Text: strings.ToLower(host)})
			}
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	ours, err := hostsIn(ctx, cluster, namespace)
	if wanted = slices.DeleteFunc(wanted, func(v pods.Violation) bool { return ours.Has(v.Text) }); err != nil || len(wanted) == 0 {
		return nil, err
	}
	all, err := hostsIn(ctx, cluster, metav1.NamespaceAll)
	for _, v := range wanted {
		if all.Has(v.Text) {
			taken = append(taken, pods.Violation{ID: v.ID, Text: "has the host name " + v.Text + ", which is in use on the workload cluster"})
		}
	}
	return taken, err
}

func hostsIn(ctx context.Context, cluster client.Client, namespace string) (sets.Set[string], error) {
	hosts := sets.New[string]()
	for _, kind := range routeKinds {
		mapping, err := cluster.RESTMapper().RESTMapping(kind)
		if err == nil {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(mapping.GroupVersionKind)
			_, err = kube.EachItem(ctx, cluster, list, 500, func(route *unstructured.Unstructured) error {
				for _, host := range pods.Hosts(route) {
					hosts.Insert(strings.ToLower(host))
				}
				return nil
			}, client.InNamespace(namespace))
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("listing the routes on the workload cluster: %w", err)
		}
	}
	return hosts, nil
}
