package provider

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
)

func (d *definition) recordLabels() labels.Set {
	return labels.Set{string(d.group) + "/record": "true", platform.ManagedByLabel: platform.ManagedBy(d.tenantController)}
}

// ownerAnnotation names a record's service object, which its namespace hides in a hash.
func (d *definition) ownerAnnotation() string { return string(d.group) + "/service" }

func (p *process) recordStore(key types.NamespacedName) *inventory.Store {
	return inventory.NewStore(p.platform.Client, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace:   platform.TenantNamespace(key),
		Name:        platform.RequestName(p.tenantController, key.Name, "record"),
		Labels:      p.recordLabels(),
		Annotations: map[string]string{p.ownerAnnotation(): key.String()},
	}})
}

// recordOwner returns the service object of a ConfigMap that is one of our records.
func (d *definition) recordOwner(configMap metav1.Object) (types.NamespacedName, bool) {
	namespace, name, ok := strings.Cut(configMap.GetAnnotations()[d.ownerAnnotation()], "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, ok && d.recordLabels().AsSelector().Matches(labels.Set(configMap.GetLabels()))
}

// readRecord leaves the record nil only if nothing can have been installed. The
// record is written before access is requested and removed after it is released,
// so a request with no record means that the record was lost.
func (p *pass) readRecord(ctx context.Context) error {
	record, err := p.store.Load(ctx)
	if err == nil && p.adapter != nil {
		err = p.tenant.FindRenamed(ctx)
	}
	if err != nil {
		return err
	}
	if record == nil {
		// Before a migration there were no records, and the finalizer may be all that is left.
		predates := p.adapter != nil && p.deleted() && p.config != nil
		if requested, err := p.tenant.HasRequest(ctx); err != nil || !requested && !predates {
			return err
		}
		record = inventory.LostRecord()
	}
	p.record = record
	// What was installed passes to a new object of that name; a deletion does not.
	if uid := p.obj.GetUID(); record.UID != uid {
		record.UID = uid
		p.restart()
	}
	return nil
}

// restart takes the deletion back to its beginning.
func (p *pass) restart() {
	p.record.Stage, p.record.Forced, p.record.Unfenced = inventory.StageServing, false, false
	p.memory.fenceTried.reset()
	p.memory.fenceProved.reset()
}

func (p *pass) saveRecord(ctx context.Context) error { return p.store.Save(ctx, p.record) }

// survey adds the CRDs that carry our mark to a record that knows of no install:
// one that replaces a lost record, or one that adopts an orphaned service.
func (p *pass) survey(ctx context.Context) error {
	if p.record.Started && !p.record.Lost {
		return nil
	}
	marked, err := p.clusters.MarkedCRDs(ctx)
	for _, crd := range marked {
		if !slices.ContainsFunc(p.record.Entries, func(e inventory.Entry) bool { return e.ID == crd.ID }) {
			p.record.Entries = append(p.record.Entries, crd)
		}
	}
	return err
}

// rebuild fills in a lost record from the marks and the plan.
func (p *pass) rebuild(ctx context.Context) error {
	if !p.record.Lost {
		return nil
	}
	if p.adapter != nil {
		return p.claimInstallation(ctx)
	}
	objs, err := p.desired(ctx)
	if err == nil {
		err = p.announce(ctx, objs)
	}
	if h := asHalt(err, ""); h != nil && !lostRace(err) {
		return failing(api.ReasonCheckFailed, "The record of what is installed was lost, and cannot be rebuilt yet: %s", h.message)
	}
	return err
}

// announce records objs before any of them is applied.
func (p *pass) announce(ctx context.Context, objs []inventory.Object) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	p.record.Announce(objs)
	p.record.Started, p.record.Lost = true, false
	return p.saveRecord(ctx)
}
