package teardown

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// Machine deletes one service. Any of its dependencies may return a *status.Stop, which ends the reconcile.
type Machine struct {
	Finalizer Finalizer
	Records   Records
	Access    Access
	Remover   Remover
	Check     Check
	Fence     Fence
	Hooks     Hooks
	Notes     Notes

	// Connect gets access to the clusters that the service is on.
	Connect func(context.Context, *record.Record) (platform.Clusters, error)
	// Repair brings the service to its plan, except for the given waves.
	Repair func(context.Context, *record.Record, platform.Clusters, ...objects.Wave) upgrade.Outcome
	// Rebuild refills a lost record, or finishes a take-over that has started.
	Rebuild func(context.Context, *record.Record, platform.Clusters) error
	// FindUnrecorded adds the objects that have our owner annotation and are not in the record.
	FindUnrecorded func(context.Context, *record.Record, platform.Clusters) error

	Traits Traits
	// AccessTimeout is how long the policies orphan and force wait for the platform to grant access.
	AccessTimeout time.Duration
	Memory        *Memory
	Clock         clock.PassiveClock
}

// Request is what the tenant asks of a deletion.
type Request struct {
	Group api.Group
	// Abandoned is set if the service object is gone, because someone removed our finalizer.
	Abandoned bool
	// Policy is the deletion policy. It is empty if InvalidPolicy is set.
	Policy                   string
	InvalidPolicy            *status.Stop
	Unmanaged, AllowUnfenced bool
}

// Memory is kept between reconciles. Losing it only costs time. The zero value is ready to use.
type Memory struct {
	unreachable, ungranted stopwatch
	block                  record.Block
	// searched identifies the objects that the inventory listed after the clusters were last searched for more.
	searched uint32
}

// Traits say how a migrated provider's own code differs from a plan.
type Traits struct {
	// LastReversible is the last stage from which the service can be restored.
	LastReversible record.Stage
	// NeedsFence is set if CRDs cannot be spared, so that without a fence a new user resource may be destroyed.
	NeedsFence bool
	// MayPredateRecord is set if a service may be running with no record and no AccessRequest.
	MayPredateRecord bool
}

// For returns the traits of one service. Any service with an inventory can be restored, and can have its CRDs spared.
func (t Traits) For(rec *record.Record) Traits {
	if rec != nil && len(rec.Inventory.Entries) > 0 {
		t.LastReversible, t.NeedsFence = record.StageWorkloads, false
	}
	return t
}

// Finalizer is our finalizer on the service object. Both methods are safe to repeat.
type Finalizer interface {
	Add(context.Context) error
	Remove(context.Context) error
}

// Records keeps the service's record. *record.Store implements it.
type Records interface {
	Load(context.Context) (*record.Record, error)
	Save(context.Context, *record.Record) error
	Delete(context.Context) error
}

// Access is the tenant's requests on the platform. *platform.Session implements it.
type Access interface {
	HasCluster(context.Context) (bool, error)
	Deleting(context.Context) (bool, error)
	HasRequest(context.Context) (bool, error)
	HasWorkloadRequest(context.Context) (bool, error)
	ControlPlane(context.Context) (*platform.Cluster, error)
	Workload(context.Context) (*platform.Cluster, error)
	Reach(context.Context) error
	Release(context.Context) (unrevoked []string, err error)
}

// Remover deletes a service's objects.
type Remover interface {
	// Remove returns a Stop until one part of the service is gone from the given clusters.
	Remove(context.Context, *record.Record, platform.Clusters, Part) error
	// RunHooks returns a Stop until the Helm hooks of one event have finished. It asks the gate, if any, before each starts.
	RunHooks(context.Context, *record.Record, platform.Clusters, objects.HookEvent, objects.Gate) error
	// UsesWorkload reports whether Remove may have work to do on the workload cluster.
	UsesWorkload(*record.Record) bool
	// ReportLeftovers names what stays on the given clusters, and reports whether any of it may need the stored objects.
	ReportLeftovers(context.Context, *record.Record, platform.Clusters) (needsStored bool, err error)
	DeleteStored(context.Context) error
}

// Part is the part of a service that one stage removes.
type Part struct {
	Stage record.Stage
	// Gate, if set, is asked before anything is deleted. Remove returns its error.
	Gate objects.Gate
	// SpareClaims leaves every volume claim in place.
	SpareClaims bool
	// Unregister makes StageTeardown also delete the webhooks that the service has registered itself.
	Unregister bool
}

// Check looks for user resources. [UserResources] implements it.
type Check interface {
	Clear(context.Context, *record.Record, platform.Clusters) error
	Preview(context.Context, *record.Record, platform.Clusters)
	WarnOfUnknownKinds(context.Context, platform.Clusters) error
}

// Fence refuses new user resources. [PolicyFence] implements it.
type Fence interface {
	Hold(context.Context, *record.Record, platform.Clusters) (impossible string, err error)
	Lift(context.Context, *record.Record, platform.Clusters) error
	LiftUpgradeFences(context.Context, *record.Record, platform.Clusters) error
	Find(context.Context, *record.Record, platform.Clusters) error
	Name() string
}

// Notes collect what the tenant should be told. *status.Notes implements it.
type Notes interface {
	Warn(reason, message string)
	Event(reason, message string)
	WarningEvent(reason, message string)
	Repaired(stop *status.Stop, result error, held bool) *status.Stop
}

// Hook names one of the author's deletion hooks.
type Hook string

// The hooks, in the order in which they run.
const (
	Blockers       Hook = "Blockers"
	BeforeTeardown Hook = "BeforeTeardown"
	Teardown       Hook = "Teardown"
	AfterTeardown  Hook = "AfterTeardown"
)

type Hooks interface {
	Has(Hook) bool
	// Run returns a Stop unless the hook succeeds. The record may be nil.
	Run(context.Context, Hook, *record.Record, platform.Clusters) error
}

func (m Machine) hasHook(row exitRow, hook Hook) bool {
	return slices.Contains(row.hooks, hook) && m.Hooks.Has(hook)
}

func (m Machine) runHook(ctx context.Context, row exitRow, hook Hook, rec *record.Record, on platform.Clusters) error {
	if !m.hasHook(row, hook) {
		return nil
	}
	return m.Hooks.Run(ctx, hook, rec, on)
}

// stopwatch times a wait that spans several reconciles. It starts when it is first read.
type stopwatch struct{ start time.Time }

func (s *stopwatch) Elapsed(c clock.PassiveClock) time.Duration {
	if s.start.IsZero() {
		s.start = c.Now()
	}
	return c.Since(s.start)
}

func (s *stopwatch) Reset() { *s = stopwatch{} }
