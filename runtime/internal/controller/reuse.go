package controller

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller/lifecycle"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// An idle service is polled far more often than it changes. Reading its record, its ClusterRequest, its
// AccessRequest and its kubeconfig would add four requests to every poll. A reconcile therefore reuses
// what the previous one read, as long as the informer caches show the same resourceVersions.
//
// With a stale cache, a reconcile can at worst repair drift from the applied plan. An upgrade first
// writes the record with its resourceVersion, and a deletion reuses nothing.

// lastRead is what the previous reconcile read. The zero value has nothing to reuse.
type lastRead struct {
	// service and requests are the resourceVersions of the service object, and of the tenant's requests.
	service, requests string
	record            record.Snapshot
}

// reusable is the part of a lastRead that is still current.
type reusable struct {
	requests string
	access   bool
	record   record.Snapshot
}

// findReusable returns nothing for a deletion, or for a migrated provider, whose code may hide a failure.
func (r *Reconciler) findReusable(ctx context.Context, obj lifecycle.Object, service api.Service, last lastRead) reusable {
	if obj.State != lifecycle.Living || r.code != nil {
		return reusable{}
	}
	current := reusable{requests: r.cachedRequestVersions(ctx, platform.TenantNamespace(obj.Key))}
	if last.service != service.GetResourceVersion() {
		return current
	}
	// Pods on a workload cluster need the kubeconfig's current address and CA, and no cache has those.
	current.access = current.requests != "" && current.requests == last.requests && !r.Workload
	cached := kube.Metadata(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	if r.cache.Get(ctx, r.Records().Key(obj.Key), cached) == nil && cached.ResourceVersion == last.record.ResourceVersion {
		current.record = last.record
	}
	return current
}

// cachedRequestVersions joins the resourceVersions of the requests in a tenant's namespace. It is empty if any kind is missing.
func (r *Reconciler) cachedRequestVersions(ctx context.Context, namespace string) string {
	var versions []string
	for _, kind := range []string{"ClusterRequest", "AccessRequest"} {
		list := kube.MetadataList(platform.ClustersVersion.WithKind(kind))
		if r.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) != nil || len(list.Items) == 0 {
			return ""
		}
		for i := range list.Items {
			versions = append(versions, list.Items[i].ResourceVersion)
		}
	}
	slices.Sort(versions)
	return strings.Join(versions, " ")
}

// mayExplain reports whether reused data may have caused the failure, for example because the platform has replaced a token.
func (c reusable) mayExplain(stop *status.Stop) bool {
	return stop.IsFailure() && (c.access || c.record.ResourceVersion != "")
}

// next returns what the next reconcile may reuse. That is nothing unless the service is ready, or only waits for its pods.
func (c reusable) next(service api.Service, stop *status.Stop, records *record.Store) lastRead {
	if stop != nil && (stop.IsFailure() || stop.Cause != status.WaitingForResources) {
		return lastRead{}
	}
	return lastRead{service: service.GetResourceVersion(), requests: c.requests, record: records.Snapshot()}
}
