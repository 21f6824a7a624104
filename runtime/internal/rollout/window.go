package rollout

import (
	"time"

	"github.com/spr/spr/runtime/api"
)

const day = 24 * time.Hour

// untilWindow returns how long it is until a maintenance window opens. It is 0 while the window is open, and if there is none.
func untilWindow(window *api.MaintenanceWindow, now time.Time) time.Duration {
	if window == nil {
		return 0
	}
	begin, errBegin := time.Parse("15:04", window.Begin)
	end, errEnd := time.Parse("15:04", window.End)
	if errBegin != nil || errEnd != nil {
		return 0 // The CRD refuses such a window.
	}
	sinceMidnight := func(t time.Time) time.Duration { return t.Sub(t.Truncate(day)) }
	sinceBegin := (sinceMidnight(now) - sinceMidnight(begin) + day) % day
	if sinceBegin < (end.Sub(begin)+day)%day {
		return 0
	}
	return day - sinceBegin
}
