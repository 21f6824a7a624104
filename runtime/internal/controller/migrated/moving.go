package migrated

import (
	"context"
	"errors"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// Moving serves a migrated provider that also has a Plan. The old code serves a tenant until a
// take-over has filled the inventory, and never after that.
type Moving struct {
	Old      *Installer
	Upgrader upgrade.Upgrader
	Remover  teardown.ObjectRemover
}

func hasMoved(rec *record.Record) bool { return len(rec.Inventory.Entries) > 0 }

// Apply lets the old code repair the service while a take-over is refused.
func (m Moving) Apply(ctx context.Context, rec *record.Record, on platform.Clusters, except ...objects.Wave) upgrade.Outcome {
	if hasMoved(rec) {
		return m.Upgrader.Apply(ctx, rec, on, except...)
	}
	if !m.Upgrader.TakesOver() || m.Old.Service.GetDeletionTimestamp() != nil {
		return m.Old.Apply(ctx, rec, on, except...)
	}
	outcome := m.Upgrader.Apply(ctx, rec, on)
	// After any other error, a failed write of the record may have been stored after all.
	if stop := (*status.Stop)(nil); errors.As(outcome.Err, &stop) && !stop.IsConflict() && !hasMoved(rec) {
		outcome.Err = m.Old.Notes.Repaired(stop, m.Old.Apply(ctx, rec, on).Err, false)
	}
	return outcome
}

// Rebuild looks at the owner annotations in the cluster to find out whether a tenant with a lost record has moved.
func (m Moving) Rebuild(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	moved := hasMoved(rec)
	if !moved && rec.Inventory.State == objects.Lost && m.Upgrader.TakesOver() && on.ControlPlane != nil {
		var err error
		if moved, err = m.Upgrader.Installed(ctx, rec, on); err != nil {
			return err
		}
	}
	if moved {
		return m.Upgrader.Rebuild(ctx, rec, on)
	}
	return m.Old.Rebuild(ctx, rec, on)
}

func (m Moving) FindUnrecorded(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if !hasMoved(rec) {
		return nil
	}
	return m.Upgrader.FindUnrecorded(ctx, rec, on)
}

func (m Moving) remover(rec *record.Record) teardown.Remover {
	if hasMoved(rec) {
		return m.Remover
	}
	return m.Old
}

func (m Moving) Remove(ctx context.Context, rec *record.Record, on platform.Clusters, part teardown.Part) error {
	return m.remover(rec).Remove(ctx, rec, on, part)
}

func (m Moving) RunHooks(ctx context.Context, rec *record.Record, on platform.Clusters, event objects.HookEvent, gate objects.Gate) error {
	return m.remover(rec).RunHooks(ctx, rec, on, event, gate)
}

func (m Moving) UsesWorkload(rec *record.Record) bool { return m.remover(rec).UsesWorkload(rec) }

func (m Moving) ReportLeftovers(ctx context.Context, rec *record.Record, on platform.Clusters) (bool, error) {
	return m.remover(rec).ReportLeftovers(ctx, rec, on)
}

// DeleteStored runs for every tenant, because a refused take-over may have stored objects too.
func (m Moving) DeleteStored(ctx context.Context) error { return m.Remover.DeleteStored(ctx) }
