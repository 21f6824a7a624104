package lifecycle

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/schedule"
)

// Machine runs a pass for one service object. No step changes its fields.
//
// A neighbour that "halts" returns a *report.Halt, which ends the pass and says what
// status shows. Any other error ends it too.
type Machine struct {
	Finalizer Finalizer
	Records   Records
	Access    Access
	Tokens    Tokens
	Config    Config
	Installer Installer
	Observer  Observer
	Check     Check
	Fence     Fence
	Hooks     Hooks
	Notes     Notes

	Traits Traits
	// AccessTimeout is how long orphan and force wait for the platform to grant access.
	AccessTimeout time.Duration
	Memory        *Memory
	Clock         clock.PassiveClock
}

// Memory is what the process keeps about the object between passes. Losing it costs
// time and nothing else. The zero value is ready to use.
type Memory struct {
	unreachable, ungranted schedule.Stopwatch
	block                  inventory.Block
}

// Traits are the ways in which installers differ.
type Traits struct {
	// Workload is set if the service needs a workload cluster.
	Workload bool
	// LastReversible is the last stage from which the service can be put back in order.
	LastReversible inventory.Stage
	// NeedsFence is set if the installer cannot spare CRDs, so that with no fence it
	// may destroy a new user resource.
	NeedsFence bool
	// MayPredateRecord is set if a service may be running with no record and no request.
	MayPredateRecord bool
}

// of returns the traits for one service. Once its objects are on record, any service can be put
// back in order and have its CRDs spared.
func (t Traits) of(record *inventory.Record) Traits {
	if record != nil && len(record.Entries) > 0 {
		t.LastReversible, t.NeedsFence = inventory.StageWorkloads, false
	}
	return t
}

// Finalizer is ours on the service object. Both methods are safe to repeat.
type Finalizer interface {
	Add(context.Context) error
	Remove(context.Context) error
}

// Records keeps the object's record.
type Records interface {
	// Load returns nil if there is none.
	Load(context.Context) (*inventory.Record, error)
	// Save writes only a record that has changed.
	Save(context.Context, *inventory.Record) error
	// Delete does nothing if there is none.
	Delete(context.Context) error
}

// Access is the tenant's requests on the platform. An error that wraps
// platform.ErrPending means that the platform has yet to act.
type Access interface {
	HasCluster(context.Context) (bool, error)
	HasRequest(context.Context) (bool, error)
	ControlPlane(context.Context) (*access.Cluster, error)
	// Workload wraps access.ErrClosed if access can never be had again.
	Workload(context.Context) (*access.Cluster, error)
	// Reach returns nil if the ControlPlane answers.
	Reach(context.Context) error
	// Release halts for the bounded time that the platform gets to revoke access.
	Release(context.Context) error
}

// Tokens renews those of the pods on a workload cluster.
type Tokens interface {
	Renew(context.Context, *inventory.Record) error
}

// Config is the ProviderConfig.
type Config interface {
	// Require halts if there is none.
	Require() error
	// Admit halts if it takes no new services.
	Admit(context.Context) error
	// AwaitHold halts until it cannot be deleted.
	AwaitHold() error
}

// Installer puts the service into clusters, and takes it out.
type Installer interface {
	// Apply installs or repairs all but the given waves, and halts unless that is ready.
	Apply(ctx context.Context, record *inventory.Record, on access.Clusters, except ...inventory.Wave) error
	// Rebuild fills in a lost record, as far as the given clusters allow, or finishes the take-over on record.
	Rebuild(context.Context, *inventory.Record, access.Clusters) error
	// Remove halts until a stage's part of the service is gone from the given clusters.
	// It asks the gate before it destroys anything, and returns the gate's error.
	Remove(context.Context, *inventory.Record, access.Clusters, inventory.Removal) error
	// RunHooks halts until the service's own hooks for a moment of deletion are through. It asks
	// the gate, if there is one, before each starts. Under force it runs none.
	RunHooks(context.Context, *inventory.Record, access.Clusters, inventory.Moment, inventory.Gate) error
	// UsesWorkload reports whether Remove may have work on the workload cluster.
	UsesWorkload(*inventory.Record) bool
	// Conclude names what stays on the given clusters, and reports whether any of it
	// may need the stored objects.
	Conclude(context.Context, *inventory.Record, access.Clusters) (needed bool, err error)
	// Forget deletes the stored objects.
	Forget(context.Context) error
}

// Observer works out the author's part of status.
type Observer interface {
	// Observe halts if that holds back Ready.
	Observe(context.Context, *inventory.Record, access.Clusters) error
}

// Check looks for user resources.
type Check interface {
	// Clear halts unless a live read finds none.
	Clear(context.Context, *inventory.Record, access.Clusters) error
	// LastLook returns inventory.ErrSpare for a CRD that has any.
	LastLook(ctx context.Context, record *inventory.Record, on access.Clusters, crd inventory.Entry) error
	Preview(context.Context, *inventory.Record, access.Clusters)
	WarnOfUnknownKinds(context.Context, access.Clusters) error
}

// Fence refuses new user resources. It keeps on record whether it may be up.
type Fence interface {
	// Hold halts until the fence is known to hold, or returns why it never will.
	Hold(context.Context, *inventory.Record, access.Clusters) (impossible string, err error)
	Lift(context.Context, *inventory.Record, access.Clusters) error
	// Find puts on record a fence that an earlier service object left.
	Find(context.Context, *inventory.Record, access.Clusters) error
	Name() string
}

// Hook names one of the author's hooks.
type Hook string

// The hooks, in order.
const (
	Blockers       Hook = "Blockers"
	BeforeTeardown Hook = "BeforeTeardown"
	Teardown       Hook = "Teardown"
	AfterTeardown  Hook = "AfterTeardown"
)

// Hooks are the author's part in deletion.
type Hooks interface {
	Has(Hook) bool
	// Run halts unless a hook that the author has succeeds. The record may be nil.
	Run(context.Context, Hook, *inventory.Record, access.Clusters) error
}

// Notes take what the tenant should hear of, beside the halt.
type Notes interface {
	Warn(reason, message string)
	Event(reason, message string)
	WarningEvent(reason, message string)
}
