package objects

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// This file finds our objects by their owner annotation, for when the record may not list them all.

const (
	searchPage = 500
	// customKindTimeout keeps a conversion webhook or an aggregated API that hangs from holding up a search.
	customKindTimeout = 5 * time.Second
)

// Search lists the metadata of every kind in the ControlPlane, and in the service's namespace on the workload cluster. It
// returns an entry for each object that we have applied, in the order of the waves. The entries are Dropped until a plan
// names them. A cluster that is nil is left out.
func (o Owner) Search(ctx context.Context, on platform.Clusters) ([]Entry, error) {
	var found []Entry
	if on.ControlPlane != nil {
		var err error
		found, err = o.In(on).searchCluster(ctx, on.ControlPlane, ID{Location: api.LocationControlPlane})
		if err != nil {
			return nil, err
		}
	}
	if on.Workload != nil {
		inside, err := o.In(on).searchCluster(ctx, on.Workload, ID{Location: api.LocationWorkload, Namespace: on.Workload.Namespace})
		if err != nil {
			return nil, err
		}
		namespace := NewNamespace(api.LocationWorkload, on.Workload.Namespace).Entry
		namespace.Keep = slices.ContainsFunc(inside, func(e Entry) bool { return e.Keep && !e.IsClaim() })
		found = append(append(found, namespace), inside...)
	}
	// A dropped CRD puts its resources at risk only together with the workloads that serve them.
	running := slices.ContainsFunc(found, func(e Entry) bool { return e.Wave == WaveWorkload })
	for i := range found {
		found[i].Leaving = found[i].Leaving || found[i].IsCRD() && running
	}
	slices.SortStableFunc(found, func(a, b Entry) int { return slices.Index(ApplyOrder, a.Wave) - slices.Index(ApplyOrder, b.Wave) })
	return found, nil
}

// SearchCRDs is Search for CRDs alone, which takes one request.
func (c Clusters) SearchCRDs(ctx context.Context) ([]Entry, error) {
	return c.searchKind(ctx, ID{Location: api.LocationControlPlane}, crdKind.WithVersion("v1"))
}

// searchCluster searches one namespace, or the whole cluster if where has none.
func (c Clusters) searchCluster(ctx context.Context, cluster *platform.Cluster, where ID) ([]Entry, error) {
	server, err := discovery.NewDiscoveryClientForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	groups, err := server.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("listing the kinds of the cluster: %w", err)
	}
	var kinds []schema.GroupVersionKind
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			if resource.Name != "events" && (resource.Namespaced || where.Namespace == "") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind))
			}
		}
	}
	found, err := InParallel(kinds, func(kind schema.GroupVersionKind) ([]Entry, error) {
		if waveOf(kind.GroupKind()) != WaveCustom {
			return c.searchKind(ctx, where, kind)
		}
		// Another service's kind may be broken. If one of ours is, the check for user resources fails on it.
		limited, cancel := context.WithTimeout(ctx, customKindTimeout)
		defer cancel()
		found, _ := c.searchKind(limited, where, kind)
		return found, nil
	})
	return slices.Concat(found...), err
}

func (c Clusters) searchKind(ctx context.Context, where ID, kind schema.GroupVersionKind) (found []Entry, _ error) {
	_, err := kube.EachItem(ctx, c.At(where), kube.MetadataList(kind), searchPage, func(live *metav1.PartialObjectMetadata) error {
		// Controllers and people copy annotations to other objects, which we have then not applied.
		if c.Owner.Owns(live) && (kind.GroupKind() == crdKind || fields.Applied(live, c.Owner.Manager())) {
			if e, ok := c.Owner.entryFor(where.Location, kind, live); ok {
				found = append(found, e)
			}
		}
		return nil
	}, client.InNamespace(where.Namespace))
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing %s: %w", kind.GroupKind(), err)
	}
	return found, nil
}

// entryFor errs on the side of keeping an object, because the plan that applied it is not known. ok is false for an object that
// must be left out, and so stays.
func (o Owner) entryFor(location api.Location, kind schema.GroupVersionKind, live metav1.Object) (e Entry, ok bool) {
	e = Entry{
		ID:      ID{Location: location, Group: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: live.GetName()},
		Version: kind.Version, Dropped: true, Fingerprint: unknownFingerprint,
	}
	e.Wave = WaveOf(e.ID)
	e.Hook = live.GetAnnotations()[HookAnnotation] != "" && !e.IsCRD() && !e.IsNamespace()
	// A Secret that is not Leaving is retained. It may have a generated password.
	e.Leaving = !e.IsCRD() && e.GroupKind().String() != "Secret"
	e.Keep = o.markedAsKept(live) || e.IsNamespace()
	// With no stamp, nothing says whether a plan has kept the object. A StatefulSet on a workload cluster must stop all the same.
	mayHoldData := e.IsVolume() || e.HoldsKeys() || e.Wave == WaveCustom || e.IsStatefulSet() && location == api.LocationControlPlane
	return e, e.Keep || o.StampOn(live) != "" || !mayHoldData
}
