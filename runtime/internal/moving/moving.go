// Package moving is the installer for a migrated provider that also has a Plan.
package moving

import (
	"context"
	"errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/install"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/legacy"
	"github.com/spr/spr/runtime/internal/lifecycle"
	"github.com/spr/spr/runtime/internal/report"
)

// Installer has the old code serve a tenant until a take-over has put its objects on record, and never after.
type Installer struct {
	From *legacy.Installer
	To   install.Installer
}

func (m Installer) of(record *inventory.Record) lifecycle.Installer {
	if len(record.Entries) > 0 {
		return m.To
	}
	return m.From
}

// Apply has the old code keep the service in repair while a take-over is refused.
func (m Installer) Apply(ctx context.Context, record *inventory.Record, on access.Clusters, except ...inventory.Wave) error {
	if len(record.Entries) > 0 || !m.To.TakesOver() || m.From.Service.GetDeletionTimestamp() != nil {
		return m.of(record).Apply(ctx, record, on, except...)
	}
	err := m.To.Apply(ctx, record, on)
	// A write to the record that failed may have been made all the same.
	if h := report.Explain(err, api.ReasonReconcileError); h == nil || len(record.Entries) > 0 || !errors.As(err, new(*report.Halt)) || h.Raced {
		return err
	}
	if trouble := report.Explain(m.From.Apply(ctx, record, on), api.ReasonReconcileError); trouble != nil && trouble.Failure {
		m.From.Notes.Warn("NotRepaired", "The service cannot be kept in repair: "+trouble.Message)
	}
	return err
}

// Rebuild goes by the marks in the cluster where the tenant may have moved.
func (m Installer) Rebuild(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	if record.Lost && m.To.TakesOver() && on.ControlPlane != nil {
		if moved, err := m.To.Installed(ctx, record, on); err != nil {
			return err
		} else if moved {
			return m.To.Rebuild(ctx, record, on)
		}
	}
	return m.of(record).Rebuild(ctx, record, on)
}

// Remove implements lifecycle.Installer.
func (m Installer) Remove(ctx context.Context, record *inventory.Record, on access.Clusters, what inventory.Removal) error {
	return m.of(record).Remove(ctx, record, on, what)
}

// RunHooks implements lifecycle.Installer.
func (m Installer) RunHooks(ctx context.Context, record *inventory.Record, on access.Clusters, at inventory.Moment, gate inventory.Gate) error {
	return m.of(record).RunHooks(ctx, record, on, at, gate)
}

// UsesWorkload implements lifecycle.Installer.
func (m Installer) UsesWorkload(record *inventory.Record) bool {
	return m.of(record).UsesWorkload(record)
}

// Conclude implements lifecycle.Installer.
func (m Installer) Conclude(ctx context.Context, record *inventory.Record, on access.Clusters) (bool, error) {
	return m.of(record).Conclude(ctx, record, on)
}

// Forget is the plan's: a take-over that was refused has stored objects too.
func (m Installer) Forget(ctx context.Context) error { return m.To.Forget(ctx) }
