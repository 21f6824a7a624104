package teardown

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// shown is how many objects an Event names.
const shown = 10

// dataKinds are the built-in kinds, other than workloads, that may hold or need a generated password.
var dataKinds = []string{"PersistentVolumeClaim", "PersistentVolume", "Secret"}

func (o ObjectRemover) ReportLeftovers(ctx context.Context, rec *record.Record, on platform.Clusters) (needed bool, err error) {
	anyStored, creator, err := o.Stored.Creator(ctx)
	if err != nil {
		return false, err
	}
	if rec.Inventory.State == objects.NotInstalled {
		return anyStored && creator != rec.UID, nil // An earlier service object left something that needs them.
	}
	l := leftovers{rec: rec, clusters: o.Owner.In(on), notes: o.Notes}
	staying, err := l.objects(ctx)
	if err != nil {
		return false, err
	}
	if err := l.registrations(ctx); err != nil {
		return false, err
	}
	crdsStay, err := l.crds(ctx, staying)
	if err != nil {
		return false, err
	}
	retained, err := l.retainsNamespace(ctx)
	if err == nil && on.Workload != nil && rec.Inventory.OnWorkload() {
		err = o.Tenant.RetainCluster(ctx, retained)
	}
	if err != nil || !anyStored {
		return false, err
	}
	if retained || crdsStay || slices.ContainsFunc(staying, mayHoldData) {
		return true, nil
	}
	return l.claims(ctx, api.LocationControlPlane)
}

func (o ObjectRemover) DeleteStored(ctx context.Context) error { return o.Stored.Forget(ctx) }

func mayHoldData(e objects.Entry) bool {
	return e.Wave == objects.WaveCustom || e.Wave == objects.WaveWorkload || slices.Contains(dataKinds, e.GroupKind().String())
}

// leftovers finds the objects that stay after a removal, and names them in Events.
type leftovers struct {
	rec      *record.Record
	clusters objects.Clusters
	notes    *status.Notes
}

func (l leftovers) entries(waves ...objects.Wave) []objects.Entry {
	return slices.DeleteFunc(l.rec.Inventory.Select(waves...), func(e objects.Entry) bool {
		return !l.clusters.Reach(e.ID) || e.Location == api.LocationWorkload && !e.Keep && !e.IsNamespace()
	})
}

func (l leftovers) objects(ctx context.Context) ([]objects.Entry, error) {
	// Custom resources are not read: their conversion webhook may be gone.
	staying, err := l.clusters.Existing(ctx, l.entries(objects.WaveNamespace, objects.WaveCRD, objects.WaveBase, objects.WaveWorkload, objects.WaveRegistration))
	if err != nil {
		return nil, err
	}
	for _, custom := range l.entries(objects.WaveCustom) {
		if custom.Keep || l.rec.Teardown.Forced {
			staying = append(staying, custom)
		}
	}
	var names []string
	for _, e := range staying {
		if e.Location == api.LocationControlPlane {
			names = append(names, e.String())
		} else if e.Keep {
			names = append(names, e.String()+" (on the workload cluster)")
		}
	}
	if len(names) > 0 {
		l.notes.Event("ResourcesKept", "These stay: "+text.List(names, shown))
	}
	return staying, nil
}

// registrations names the webhook configurations and APIServices that stay although they call a deleted Service.
func (l leftovers) registrations(ctx context.Context) error {
	found, err := registrations(ctx, l.clusters, l.rec)
	var names []string
	for _, r := range found {
		names = append(names, r.id.String())
	}
	if len(names) > 0 {
		l.notes.WarningEvent("RegistrationsLeft", "These call a Service that was removed, so the requests that they match may fail. "+
			"They stay because they also call others, or are kept or shared. Edit or delete them in the ControlPlane: "+text.Truncate(text.List(names, shown), 700))
	}
	return err
}

// crds reports whether a CRD stays that may have resources.
func (l leftovers) crds(ctx context.Context, staying []objects.Entry) (bool, error) {
	ours, err := l.clusters.Owned(ctx, slices.DeleteFunc(slices.Clone(staying), func(e objects.Entry) bool { return e.Wave != objects.WaveCRD }))
	if err != nil {
		return false, err
	}
	var inUse, unreadable []string
	for _, crd := range ours {
		if !crd.Keep {
			inUse = append(inUse, crd.Name)
		}
		if converts, err := l.clusters.UsesConversionWebhook(ctx, crd.Entry); err != nil {
			return false, err
		} else if converts {
			unreadable = append(unreadable, crd.Name)
		}
	}
	unchecked := l.rec.Teardown.Forced || l.rec.Teardown.Fence.Unavailable()
	if len(inUse) > 0 && !unchecked {
		l.notes.WarningEvent("CRDsKept", "These CRDs stay, because resources of theirs still exist or cannot be listed: "+text.List(inUse, shown))
	}
	if len(unreadable) > 0 {
		l.notes.WarningEvent("ConversionWebhookGone", "These CRDs stay without their conversion webhook, so reading their resources may fail: "+text.List(unreadable, shown))
	}
	return len(inUse) > 0 || len(ours) > 0 && unchecked, nil
}

// retainsNamespace reports whether the namespace on the workload cluster stays, for a volume claim or a kept object.
func (l leftovers) retainsNamespace(ctx context.Context) (bool, error) {
	if claims, err := l.claims(ctx, api.LocationWorkload); claims || err != nil {
		return claims, err
	}
	for _, namespace := range l.entries(objects.WaveNamespace) {
		if namespace.Location == api.LocationWorkload {
			live, err := l.clusters.Metadata(ctx, namespace)
			return live != nil && live.DeletionTimestamp == nil && metav1.HasLabel(live.ObjectMeta, l.clusters.Owner.Group.Retained()), err
		}
	}
	return false, nil
}

// claims reports whether the service's namespaces on one cluster contain volume claims. It names the claims on the workload
// cluster in an Event, because the tenant cannot see them.
func (l leftovers) claims(ctx context.Context, location api.Location) (bool, error) {
	for _, namespace := range l.entries(objects.WaveNamespace) {
		if namespace.Location != location {
			continue
		}
		claims, err := l.clusters.Claims(ctx, namespace.ID)
		if err != nil {
			return false, err
		}
		if len(claims) > 0 && location == api.LocationWorkload {
			l.notes.WarningEvent("VolumeClaimsKept", "The namespace "+namespace.Name+" stays on the workload cluster, because it holds the volume claims "+
				text.List(claims, shown)+". A new service object of this ControlPlane gets them back; otherwise the platform operator has to delete it")
		}
		if len(claims) > 0 {
			return true, nil
		}
	}
	return false, nil
}
