package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Verdict is the answer of a check.
type Verdict int

const (
	// Unknown means that nothing was found, but not everything could be read.
	// Treat it as Blocked, and try again.
	Unknown Verdict = iota
	// Blocked means that user resources exist.
	Blocked
	// Clear means that every guarded kind was read, and no user resource exists.
	Clear
)

func (v Verdict) String() string {
	switch v {
	case Blocked:
		return "blocked"
	case Clear:
		return "clear"
	default:
		return "unknown"
	}
}

// Result is the outcome of a check. The zero Result is Unknown.
type Result struct {
	// Blockers has an entry for each kind with user resources, the most numerous first.
	Blockers []api.Blocker
	// Failures has an entry for each kind or group that could not be read.
	Failures []Failure

	at      time.Time
	tallies []tally
}

// Failure is something that a check could not read.
type Failure struct {
	// What names the kind, CRD or API group.
	What string
	Err  error
}

func (f Failure) Error() string { return f.What + ": " + text.Cause(f.Err) }
func (f Failure) Unwrap() error { return f.Err }

// Verdict says whether the service may be removed.
func (r Result) Verdict() Verdict {
	switch {
	case len(r.Blockers) > 0:
		return Blocked
	case len(r.Failures) > 0 || r.at.IsZero():
		return Unknown
	default:
		return Clear
	}
}

// WithoutNames returns the result with kinds and counts only.
func (r Result) WithoutNames() Result {
	r.Blockers = slices.Clone(r.Blockers)
	for i := range r.Blockers {
		r.Blockers[i].Examples = nil
	}
	return r
}

// Message tells the owner of the cluster what to do. It fits an Event, and does not change while the facts stay the same.
func (r Result) Message() string {
	const maxFailure, maxBlockers = 400, 600
	var parts []string
	if len(r.Blockers) > 0 {
		parts = append(parts, "Delete these from the ControlPlane first: "+text.Blockers(r.Blockers, maxBlockers-50))
	}
	if len(r.Failures) > 0 {
		failed := "Cannot check " + text.Truncate(r.Failures[0].Error(), maxFailure-50)
		if more := len(r.Failures) - 1; more > 0 {
			failed += fmt.Sprintf(" (and %d more failed)", more)
		}
		parts = append(parts, failed)
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, ". ")
	case r.at.IsZero():
		return "No check has run"
	default:
		return "No user resources exist"
	}
}
