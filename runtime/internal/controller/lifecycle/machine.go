package lifecycle

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// Machine reconciles one service object. Any of its dependencies may return a *status.Stop, which ends the reconcile.
type Machine struct {
	Tokens    Tokens
	Config    Config
	Installer Installer
	Observer  Observer
	// Workload is set if the provider uses a workload cluster.
	Workload bool

	// teardown.Machine documents the rest.
	Finalizer     teardown.Finalizer
	Records       teardown.Records
	Access        teardown.Access
	Remover       teardown.Remover
	Check         teardown.Check
	Fence         teardown.Fence
	Hooks         teardown.Hooks
	Notes         teardown.Notes
	Traits        teardown.Traits
	AccessTimeout time.Duration
	Memory        *teardown.Memory
	Clock         clock.PassiveClock
}

func (m Machine) teardown(rec *record.Record) teardown.Machine {
	return teardown.Machine{
		Finalizer: m.Finalizer, Records: m.Records, Access: m.Access, Remover: m.Remover, Check: m.Check, Fence: m.Fence, Hooks: m.Hooks, Notes: m.Notes,
		Traits: m.Traits.For(rec), AccessTimeout: m.AccessTimeout, Memory: m.Memory, Clock: m.Clock,
		Connect: m.connect, Rebuild: m.Installer.Rebuild, FindUnrecorded: m.Installer.FindUnrecorded,
		Repair: func(ctx context.Context, rec *record.Record, on platform.Clusters, except ...objects.Wave) upgrade.Outcome {
			outcome := m.Installer.Apply(ctx, rec, on, except...)
			_ = m.Observer.Observe(ctx, rec, on) // Its error only decides Ready, which a deleted object never is.
			return outcome
		},
	}
}

type Tokens interface {
	Renew(context.Context, *record.Record) error
}

// Config is the ProviderConfig. providerconfig.Current implements it.
type Config interface {
	Require() error
	Admit(context.Context) error
	AwaitHold() error
}

// Installer installs, upgrades and repairs the service. upgrade.Upgrader implements it.
type Installer interface {
	Apply(ctx context.Context, rec *record.Record, on platform.Clusters, except ...objects.Wave) upgrade.Outcome
	Rebuild(context.Context, *record.Record, platform.Clusters) error
	FindUnrecorded(context.Context, *record.Record, platform.Clusters) error
}

// Observer runs the author's Status, and returns a Stop if that keeps the service from being Ready.
type Observer interface {
	Observe(context.Context, *record.Record, platform.Clusters) error
}
