package schedule

import "time"

// Stopwatch times a wait that spans passes. It starts when it is first read.
type Stopwatch struct{ start time.Time }

// Elapsed is the time since the first call after a Reset.
func (s *Stopwatch) Elapsed() time.Duration {
	if s.start.IsZero() {
		s.start = time.Now()
	}
	return time.Since(s.start)
}

// Reset stops it.
func (s *Stopwatch) Reset() { *s = Stopwatch{} }
