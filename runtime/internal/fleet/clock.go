package fleet

import (
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/report"
)

// Clock times one service object's way to Ready. The zero value is ready to use.
type Clock struct {
	// cause is empty unless the clock runs, which it has done since that many Unix milliseconds.
	cause report.WaitCause
	since int64
	// ready is set if the last pass found the service Ready, at that version.
	ready   bool
	version string
}

// Wait is a way to Ready that has ended.
type Wait struct {
	Cause report.WaitCause
	Took  time.Duration
}

// tick times no wait whose beginning this process has missed, but for an install that had yet
// to begin. That is timed from start at the earliest.
func (c *Clock) tick(p Pass, phase api.Phase, version string, start time.Time) (Wait, bool) {
	record := p.Outcome.Record
	switch {
	case phase != api.PhaseProgressing && phase != api.PhaseReady:
		*c = Clock{}
	case c.ready && (phase != api.PhaseReady || version != c.version):
		c.cause, c.since = report.Recovery, p.Began.UnixMilli()
	case c.cause == "" && (record == nil || !record.Started && !record.Lost):
		c.cause, c.since = report.Install, max(p.Service.GetCreationTimestamp().UnixMilli(), start.UnixMilli())
	}
	if phase != api.PhaseReady {
		c.ready = false
		return Wait{}, false
	}
	wait := Wait{c.cause, max(time.Since(time.UnixMilli(c.since)), 0)}
	if wait.Cause == report.Recovery && version != c.version {
		wait.Cause = report.Upgrade
	}
	*c = Clock{ready: true, version: version}
	return wait, wait.Cause != ""
}
