package install

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/apply"
	"github.com/spr/spr/runtime/internal/change"
	"github.com/spr/spr/runtime/internal/crds"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/refusal"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/text"
)

// nextPage is the pause between the passes of a migration, which gives other tenants their turn.
const nextPage = 200 * time.Millisecond

// migration is the part of a rollout that concerns the resources of its CRDs.
type migration struct{ rollout }

func (m migration) migrator() crds.Migrator {
	return crds.Migrator{Client: m.on.ControlPlane.Client, Config: m.on.ControlPlane.Config, Settle: m.Settle}
}

// run halts until the CRDs can be applied. It returns those that have to wait for the
// service's own webhook, which the rest of the change may mend.
func (m migration) run(ctx context.Context, found change.Findings) (postponed []inventory.Outcome, err error) {
	postpone := func(name, why string) {
		postponed = append(postponed, inventory.Outcome{ID: inventory.CRD(name), Phase: api.ResourceProgressing, Unapplied: true, Message: why})
	}
	for _, crd := range found.Unjudged {
		postpone(crd.Name, crds.AwaitsWebhook+" lets its resources be checked, or "+m.Owner.Group.AllowUpgrade()+" is true: "+m.explain(crd.Cause))
	}
	var busy []string
	for _, crd := range found.CRDs {
		entry := m.record.Index()[inventory.CRD(crd.Live.Name)]
		if !crd.NeedsMigration() {
			continue
		}
		if entry.Migration == nil {
			entry.Migration = &inventory.Migration{}
		}
		done := entry.Migration.Done
		cause := m.migrator().Step(ctx, crd, entry.Migration)
		if cause != nil {
			why, err := m.failed(ctx, cause)
			if err != nil {
				return nil, errors.Join(err, m.Records.Save(ctx, m.record))
			}
			postpone(crd.Live.Name, why)
		} else if !done || !entry.Migration.Done {
			busy = append(busy, crd.Kind().Kind)
		}
		if cause == nil && entry.Migration.Continue != "" {
			break // One full page is enough for a pass.
		}
	}
	if len(busy) == 0 {
		return postponed, nil
	}
	if err := m.Records.Save(ctx, m.record); err != nil {
		return nil, err
	}
	m.Notes.ChangeWaits(report.Change{})
	return nil, report.Waiting(api.ReasonMigratingResources, "Moving the resources of these kinds off an API version that goes: %s", text.List(busy, 5)).RetryAfter(nextPage)
}

// failed says why a CRD is postponed, or halts the change.
func (m migration) failed(ctx context.Context, cause error) (string, error) {
	ours, err := apply.OwnAdmission(ctx, m.on.ControlPlane.Client, m.record, cause)
	webhook, down := refusal.Webhook(cause)
	switch h := report.Explain(cause, api.ReasonCheckFailed); {
	case err != nil:
		return "", err
	case ours && down || refusal.Conversion(cause):
		return crds.AwaitsWebhook + " lets its resources be migrated: " + m.explain(cause), nil
	case h.Raced:
		h.Message = m.explain(cause)
		return "", h
	case refusal.Is(cause) || webhook != "":
		return "", m.block(report.Failing(api.ReasonChangeRefused, "%s needs resources migrated, and %s", m.subject(), m.explain(cause)), nil, nil)
	default:
		return "", m.block(report.Failing(api.ReasonCheckFailed, "%s needs resources migrated, and %s", m.subject(), m.explain(cause)), nil, nil)
	}
}

func (m migration) explain(cause error) string {
	var one *crds.RewriteError
	switch {
	case !errors.As(cause, &one):
		return text.Abridge(text.Cause(cause), 200)
	case m.HideNames:
		return "one " + one.Kind.Kind + " cannot be written: " + refusal.Discreet(one.Err)
	default:
		return one.Kind.Kind + " " + one.Name + " cannot be written: " + refusal.Text(one.Kind, one.Err)
	}
}

// finish ends the migrations of the CRDs that an earlier pass has applied, given the entries
// as this one found them. A CRD that this pass has changed holds back pruning, for which
// neither the server nor our view of its versions can be trusted yet.
func (m migration) finish(ctx context.Context, before []inventory.Entry, postponed []inventory.Outcome) (unfinished []inventory.Outcome) {
	prunesResources := slices.ContainsFunc(before, func(e inventory.Entry) bool { return e.Dropped && e.Wave == inventory.WaveCustom })
	entries := m.record.Index()
	for _, was := range before {
		entry, why := entries[was.ID], ""
		switch {
		case was.Wave != inventory.WaveCRD || was.Dropped || slices.ContainsFunc(postponed, func(o inventory.Outcome) bool { return o.ID == was.ID }):
		case entry.Fingerprint != was.Fingerprint && (was.Migration != nil || prunesResources):
			why = "has just been changed"
		case was.Migration != nil && entry.Established:
			if err := m.migrator().Finish(ctx, was.Name); err != nil {
				why = "waits for the end of its migration: " + m.explain(err)
			} else {
				entry.Migration = nil
			}
		}
		if why != "" {
			unfinished = append(unfinished, inventory.Outcome{ID: was.ID, Phase: api.ResourceProgressing, Message: why, Unapplied: true})
		}
	}
	return unfinished
}
