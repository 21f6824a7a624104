package upgrade

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// nextPage is the pause between two pages of a migration. It lets other tenants be reconciled.
const nextPage = 200 * time.Millisecond

// migration rewrites the tenant's resources that are stored in an API version which the upgrade removes, or that get a
// value from a default which it changes.
type migration struct {
	migrator  crds.Migrator
	inventory *objects.Inventory
	save      func(context.Context) error
	check     check
	postpone  func(crd, why string)
}

// run migrates at most one full page, and proceeds once the CRDs can be applied. A CRD that needs
// the service's own webhook is postponed instead, because the rest of the upgrade may fix that webhook.
func (m migration) run(ctx context.Context, changes []crds.Change) Outcome {
	var busy []string
	for _, crd := range changes {
		if !crd.NeedsMigration() {
			continue
		}
		progress := m.inventory.Migration(crd.Live.Name)
		wasDone := progress.Done
		if err := m.migrator.Step(ctx, crd, progress); err != nil {
			if outcome := m.failed(ctx, err); outcome.Verdict != Proceed {
				return Outcome{outcome.Verdict, errors.Join(outcome.Err, m.save(ctx))}
			}
			m.postpone(crd.Live.Name, " lets its resources be migrated: "+m.explain(err))
			continue
		}
		if !wasDone || !progress.Done {
			busy = append(busy, crd.Kind().Kind)
		}
		if progress.Continue != "" {
			break
		}
	}
	if len(busy) == 0 {
		return Outcome{}
	}
	if err := m.save(ctx); err != nil {
		return outcomeOf(err)
	}
	m.check.notes.UpgradeNotBlocked()
	return Outcome{Stopped, status.Waiting(status.MigratingResources, "Migrating the resources of these kinds, because an API version is being removed or a default changes: %s", text.List(busy, 5)).RetryAfter(nextPage)}
}

// failed returns the outcome for an error of the migrator. It proceeds if the service's own webhook is down.
func (m migration) failed(ctx context.Context, cause error) Outcome {
	if errors.Is(cause, objects.ErrWouldLose) || errors.Is(cause, objects.ErrFencePending) {
		return outcomeOf(cause)
	}
	ours, err := apply.OwnAdmission(ctx, m.migrator.Client, m.inventory, cause)
	webhook, down := apierror.Webhook(cause)
	stop := status.Explain(cause, status.CheckFailed)
	switch {
	case err != nil:
		return outcomeOf(err)
	case ours && down || apierror.Conversion(cause):
		return Outcome{}
	case stop.IsConflict():
		stop.Message = m.explain(cause)
		return Outcome{Stopped, stop}
	case apierror.IsRejection(cause) || webhook != "":
		stop.Cause = status.ChangeRefused
	}
	return m.check.block(status.Failing(stop.Cause, "%s needs resources migrated, and %s", m.check.subject(), m.explain(cause)))
}

func (m migration) explain(cause error) string {
	var rewrite *crds.RewriteError
	switch {
	case !errors.As(cause, &rewrite):
		return text.Abridge(text.Cause(cause), 200)
	case m.check.hideNames:
		return "one " + rewrite.Kind.Kind + " cannot be written: " + apierror.Redacted(rewrite.Err)
	default:
		return rewrite.Kind.Kind + " " + rewrite.Name + " cannot be written: " + apierror.Text(rewrite.Kind, rewrite.Err)
	}
}

// finish ends the migrations of the CRDs that an earlier reconcile applied. before has the entries
// from before this reconcile applied anything. A CRD that has only just changed is returned as
// unfinished, which delays pruning: the API server and our discovery may still have its old versions.
func (m migration) finish(ctx context.Context, before []objects.Entry, postponed []objects.Outcome) (unfinished []objects.Outcome) {
	prunesResources := slices.ContainsFunc(before, func(e objects.Entry) bool { return e.Dropped && e.Wave == objects.WaveCustom })
	entries := m.inventory.Index()
	for _, was := range before {
		entry, why := entries[was.ID], ""
		switch {
		case was.Wave != objects.WaveCRD || was.Dropped || slices.ContainsFunc(postponed, func(o objects.Outcome) bool { return o.ID == was.ID }):
		case entry.Fingerprint != was.Fingerprint && (was.Migration != nil || prunesResources):
			why = "has just been changed"
		case was.Migration != nil && entry.Established:
			if err := m.migrator.Finish(ctx, was.Name); err != nil {
				why = "waits for the end of its migration: " + m.explain(err)
			} else {
				m.inventory.EndMigration(was.Name)
			}
		}
		if why != "" {
			unfinished = append(unfinished, objects.Outcome{ID: was.ID, Phase: api.ResourceProgressing, Message: why, Unapplied: true})
		}
	}
	return unfinished
}
