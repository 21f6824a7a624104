package schedule

import (
	"time"

	"k8s.io/utils/clock"
)

// Stopwatch times a wait that spans passes. It starts when it is first read.
type Stopwatch struct{ start time.Time }

// Elapsed is the time since the first call after a Reset.
func (s *Stopwatch) Elapsed(c clock.PassiveClock) time.Duration {
	if s.start.IsZero() {
		s.start = c.Now()
	}
	return c.Since(s.start)
}

// Reset stops it.
func (s *Stopwatch) Reset() { *s = Stopwatch{} }
