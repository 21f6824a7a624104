package rollout

import (
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status"
)

// Clock times how long one service takes to become Ready. The zero value is ready to use.
type Clock struct {
	// cause is empty unless the clock is running. since is its start, in Unix milliseconds.
	cause status.WaitCause
	since int64
	// ready is set if the last reconcile found the service Ready, at that version.
	ready   bool
	version string
}

type Wait struct {
	Cause status.WaitCause
	Took  time.Duration
}

// tick does not time a wait that began before this process. The exception is a pending install, which is timed from start.
func (c *Clock) tick(p Reconciled, phase api.Phase, version string, start time.Time) (Wait, bool) {
	rec := p.Outcome.Record
	switch {
	case phase != api.PhaseProgressing && phase != api.PhaseReady:
		*c = Clock{}
	case c.ready && (phase != api.PhaseReady || version != c.version):
		c.cause, c.since = status.Recovery, p.Began.UnixMilli()
	case c.cause == "" && (rec == nil || rec.Inventory.State == objects.NotInstalled):
		c.cause, c.since = status.Install, max(p.Service.GetCreationTimestamp().UnixMilli(), start.UnixMilli())
	}
	if phase != api.PhaseReady {
		c.ready = false
		return Wait{}, false
	}
	wait := Wait{c.cause, max(time.Since(time.UnixMilli(c.since)), 0)}
	if wait.Cause == status.Recovery && version != c.version {
		wait.Cause = status.Upgrade
	}
	*c = Clock{ready: true, version: version}
	return wait, wait.Cause != ""
}
