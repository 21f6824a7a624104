package rollout

import (
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status"
)

// Clock times one service object's way to Ready. The zero value is ready to use.
type Clock struct {
	// cause is empty unless the clock runs, which it has done since that many Unix milliseconds.
	cause status.WaitCause
	since int64
	// ready is set if the last pass found the service Ready, at that version.
	ready   bool
	version string
}

// Wait is a way to Ready that has ended.
type Wait struct {
	Cause status.WaitCause
	Took  time.Duration
}

// tick times no wait whose beginning this process has missed, but for an install that had yet
// to begin. That is timed from start at the earliest.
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
