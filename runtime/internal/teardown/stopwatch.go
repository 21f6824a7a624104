package teardown

import (
	"time"

	"k8s.io/utils/clock"
)

// stopwatch times a wait that spans passes. It starts when it is first read.
type stopwatch struct{ start time.Time }

// Elapsed is the time since the first call after a Reset.
func (s *stopwatch) Elapsed(c clock.PassiveClock) time.Duration {
	if s.start.IsZero() {
		s.start = c.Now()
	}
	return c.Since(s.start)
}

// Reset stops it.
func (s *stopwatch) Reset() { *s = stopwatch{} }
