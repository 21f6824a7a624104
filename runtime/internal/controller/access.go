package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// access is a Session that also finds the tenant's namespace on the workload cluster. The name of that namespace comes
// from the ControlPlane's, which another team can reuse. A namespace that stays for its volume claims must not go to that team.
type access struct {
	*platform.Session
	group   api.Group
	records *record.Store
	notes   *status.Notes
	// ownCode is set for a migrated provider with no plan, which chooses its namespaces itself.
	ownCode bool
}

func (a access) Workload(ctx context.Context) (*platform.Cluster, error) {
	var recorded string
	if rec := a.records.Last(); rec != nil {
		recorded = rec.Inventory.WorkloadNamespace()
		a.Tenant.OnWorkload = recorded != "" && rec.Teardown.Stage == record.StageServing
	}
	cluster, err := a.Session.Workload(ctx)
	switch {
	case err != nil || cluster.Namespace != "":
	case a.ownCode:
		cluster.Namespace = a.Tenant.WorkloadNamespace()
	case recorded != "":
		cluster.Namespace = recorded
	default:
		if cluster.Namespace, err = a.findNamespace(ctx, cluster.Client); err != nil {
			return nil, fmt.Errorf("finding the tenant's namespace on the workload cluster: %w", err)
		}
	}
	return cluster, err
}

// findNamespace returns this ControlPlane's namespace, or else a name that is free.
func (a access) findNamespace(ctx context.Context, workload client.Reader) (string, error) {
	var identity string // It stays empty if the ControlPlane is gone.
	if controlPlane := a.Connected(); controlPlane != nil {
		var err error
		if identity, err = controlPlane.Identity(ctx); err != nil {
			return "", err
		}
	}
	usual, list := kube.Metadata(namespaceKind), kube.MetadataList(namespaceKind)
	name := a.Tenant.WorkloadNamespace()
	if err := workload.List(ctx, list, client.MatchingLabels{api.TenantLabel: name}); err != nil {
		return "", err
	}
	if err := workload.Get(ctx, client.ObjectKey{Name: name}, usual); client.IgnoreNotFound(err) != nil {
		return "", err
	} else if err == nil {
		list.Items = append(list.Items, *usual) // An earlier release has not labelled it.
	}
	for _, namespace := range list.Items {
		if ours, err := a.belongsTo(ctx, identity, namespace.ObjectMeta); ours || err != nil {
			return namespace.Name, err
		}
	}
	if usual.Name == "" {
		return name, nil
	}
	if identity != "" {
		a.notes.WarningEvent("VolumeClaimsNotReused", "An earlier ControlPlane of this name has left data on the workload cluster. This service starts without it")
	}
	return name + "-" + platform.Hash(identity), nil
}

func (a access) belongsTo(ctx context.Context, identity string, namespace metav1.ObjectMeta) (bool, error) {
	owner, retained := namespace.Annotations[a.group.ControlPlane()], metav1.HasLabel(namespace, a.group.Retained())
	switch {
	case owner != "" && identity != "":
		return owner == identity, nil
	case !retained || identity == "":
		return !retained, nil
	}
	// v0.2.0 did not name the ControlPlane. A later one has a later namespace on the platform cluster.
	tenant := kube.Metadata(namespaceKind)
	err := a.Tenant.Client.Get(ctx, client.ObjectKey{Name: a.Tenant.Namespace()}, tenant)
	return err == nil && !namespace.CreationTimestamp.Before(&tenant.CreationTimestamp), err
}
