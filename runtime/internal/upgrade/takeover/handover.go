package takeover

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/fields"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// Enter records the installation for a Handover. It keeps the Helm histories that an earlier survey found, because the
// HelmRelease that led to them may have been deleted since.
func (i Installation) Enter(rec *record.Record) {
	if rec.TakeOver.EverFinished() {
		rec.TakeOver.State = record.TakeOverRestarted
	} else {
		rec.TakeOver.State = record.TakeOverStarted
	}
	rec.TakeOver.HelmReleases = i.HelmReleases
	rec.Inventory.Add(i.Foreign...)
	for _, e := range i.Foreign {
		rec.Inventory.SetForeign(e.ID, true)
	}
	for _, release := range i.Releases {
		if !slices.Contains(rec.TakeOver.Histories, release.history) {
			rec.TakeOver.Histories = append(slices.Clip(rec.TakeOver.Histories), release.history)
		}
	}
	for _, id := range i.Values() {
		// Like an object that a hook created, the Secret stays until the tenant deletes it or the service.
		rec.Inventory.Add(objects.Entry{ID: id, Version: "v1", Wave: objects.WaveBase, Hook: true, Dropped: true})
	}
}

// Values returns the Secrets that will keep the releases' values, which would otherwise be lost with the Helm histories.
func (i Installation) Values() []objects.ID {
	var ids []objects.ID
	for _, release := range i.Releases {
		if release.Values != nil {
			ids = append(ids, valuesOf(release.history))
		}
	}
	return ids
}

func valuesOf(h record.History) objects.ID {
	return objects.ID{Location: api.LocationControlPlane, Kind: "Secret", Namespace: h.Namespace, Name: "spr.helm-values." + h.Release}
}

// Handover carries out the recorded take-over. Each step is safe to repeat.
type Handover struct {
	Clusters objects.Clusters
	Permit   objects.Permit
	Platform Platform
}

// Run returns the HelmReleases that still exist. If there are none, it has finished, and the caller must save the record.
func (h Handover) Run(ctx context.Context, rec *record.Record) (remaining []record.HelmRelease, err error) {
	for _, ref := range rec.TakeOver.HelmReleases {
		found, err := flux{h.Clusters.ControlPlane, h.Platform}.retire(ctx, h.Permit, ref)
		if err != nil {
			return nil, err
		} else if found {
			remaining = append(remaining, ref)
		}
	}
	if len(remaining) > 0 {
		return remaining, nil
	}
	if err := h.attribute(ctx, rec); err != nil {
		return nil, err
	}
	for _, history := range rec.TakeOver.Histories {
		if err := h.retire(ctx, history); err != nil {
			return nil, fmt.Errorf("retiring the Helm release %s: %w", history.Release, err)
		}
	}
	for _, e := range rec.Inventory.Entries {
		if !e.Foreign {
			continue
		}
		if err := h.take(ctx, e); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("taking over %s: %w", e, err)
		}
		rec.Inventory.SetForeign(e.ID, false)
	}
	Finish(rec)
	return nil, nil
}

// attribute gives objects with no managed fields those of their Helm release, while the release can still be read.
func (h Handover) attribute(ctx context.Context, rec *record.Record) error {
	for _, of := range rec.TakeOver.Histories {
		releases, err := findReleases(ctx, h.Clusters.ControlPlane, types.NamespacedName{Name: of.Release}, func(r Release) bool { return r.history == of })
		if err != nil {
			return err
		}
		foreign := slices.DeleteFunc(slices.Clone(rec.Inventory.Entries), func(e objects.Entry) bool { return !e.Foreign })
		_, err = objects.InParallel(foreign, func(e objects.Entry) (done struct{}, _ error) {
			live, err := h.Clusters.Metadata(ctx, e)
			if live == nil {
				return done, err
			}
			return done, kube.PatchMetadata(ctx, h.Clusters.ControlPlane, live, func() { attribute(live, e.ID, releases) })
		})
		if err != nil {
			return fmt.Errorf("setting the managed fields of the Helm release %s: %w", of.Release, err)
		}
	}
	return nil
}

// attribute makes Helm the manager of the fields that a release has rendered for an object, if its writers are not known.
func attribute(live metav1.Object, id objects.ID, releases []Release) {
	for _, release := range releases {
		for _, rendered := range release.normalized {
			if rendered.ID == id && fields.Untracked(live) && !slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == helmManager }) {
				_ = fields.Attribute(live, rendered.Content, helmManager) // If it does not fit its schema, all fields stay.
			}
		}
	}
}

const helmManager = "helm"

// retire deletes a Helm history. The newest revision is deleted last, so that Helm never treats an older one as current.
func (h Handover) retire(ctx context.Context, of record.History) error {
	cluster := h.Clusters.ControlPlane
	all, err := histories(ctx, cluster, of.Release)
	i := slices.IndexFunc(all, func(found history) bool { return found.History == of })
	if i < 0 {
		return err
	}
	if err := h.saveValues(ctx, all[i]); err != nil {
		return err
	}
	for _, stored := range all[i].revisions {
		if err := h.Permit.Delete(ctx, objects.Entry{ID: objects.InControlPlane(schema.GroupKind{Kind: of.Kind}, stored.Namespace, stored.Name), Version: "v1"}, &stored); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (h Handover) saveValues(ctx context.Context, of history) error {
	newest, err := read(ctx, h.Clusters.ControlPlane, of.current()[0])
	if err != nil || !newest.hasValues() {
		return err
	}
	values, err := yaml.JSONToYAML(newest.Values)
	if err != nil {
		return err
	}
	id := valuesOf(of.History)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}, Data: map[string][]byte{"values.yaml": values}}
	h.Clusters.Owner.Claim(secret)
	return client.IgnoreAlreadyExists(h.Clusters.ControlPlane.Create(ctx, secret))
}

func (h Handover) take(ctx context.Context, e objects.Entry) error {
	live, err := h.Clusters.Metadata(ctx, e)
	if live == nil || !h.Clusters.Owner.Unowned(live) && !h.Clusters.Owner.Owns(live) {
		return err
	}
	taken := live.DeepCopy()
	if err := claim(taken, e.ID, h.Clusters.Owner); err != nil {
		return err
	}
	return kube.PatchMetadata(ctx, client.WithFieldOwner(h.Clusters.ControlPlane, fields.Transition), live, func() { taken.DeepCopyInto(live) })
}

// preserved matches the fields that stay even if the plan omits them: Helm's keep annotation and injected CA bundles.
const preserved = `^\.metadata\.annotations\.helm\.sh/resource-policy$|\.caBundle$`

var (
	preservedInAny    = regexp.MustCompile(preserved)
	preservedInSecret = regexp.MustCompile(preserved + `|^\.(data|stringData)($|\.)`)
)

// claim makes live look as if we had applied it. It changes only the object's own metadata, so no pod restarts.
func claim(live metav1.Object, id objects.ID, owner objects.Owner) error {
	keep := preservedInAny
	if id.GroupKind().String() == "Secret" {
		keep = preservedInSecret
	}
	last := &unstructured.Unstructured{}
	if fields.Untracked(live) && last.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) == nil {
		_ = fields.Attribute(live, last, "kubectl-last-applied") // If it does not fit its schema, all fields stay.
	}
	err := fields.Fold(live, objects.Installers(live), owner.Manager(), keep)
	objects.EraseOrigin(live)
	owner.Claim(live)
	return err
}

// Finish records that nothing is left to take over.
func Finish(rec *record.Record) { rec.TakeOver = record.TakeOver{State: record.TakeOverFinished} }
