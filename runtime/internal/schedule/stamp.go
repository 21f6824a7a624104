package schedule

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

// Stamps asks the caches behind the watches whether what a pass has read may have changed.
// An answer spares reads to a pass that deletes no service, and is empty if there is none.
type Stamps struct{ Cache client.Reader }

// Requests changes with any of those in a tenant's namespace.
func (s Stamps) Requests(ctx context.Context, namespace string) string {
	var versions []string
	for _, kind := range []schema.GroupVersionKind{platform.ClustersVersion.WithKind("ClusterRequest"), platform.ClustersVersion.WithKind("AccessRequest")} {
		list := kube.MetadataList(kind)
		if s.Cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) != nil || len(list.Items) == 0 {
			return ""
		}
		for i := range list.Items {
			versions = append(versions, list.Items[i].ResourceVersion)
		}
	}
	slices.Sort(versions)
	return strings.Join(versions, " ")
}

// Record is the resourceVersion of one.
func (s Stamps) Record(ctx context.Context, key client.ObjectKey) string {
	record := kube.Metadata(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	_ = s.Cache.Get(ctx, key, record)
	return record.ResourceVersion
}
