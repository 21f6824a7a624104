// Package report turns the outcome of a pass into status, Events and metrics.
//
// A step ends a pass by returning a [Halt], and writes what it sees on the way into
// [Notes]. A [Reporter] reads both once the pass is over.
package report

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/text"
)

// blockingReasons are those that set DeletionBlocked to true.
var blockingReasons = []string{
	api.ReasonUserResourcesPresent, api.ReasonCheckFailed, api.ReasonInvalidDeletionPolicy, api.ReasonHookPending, api.ReasonFenceUnavailable,
}

// Halt is the error with which a step ends a pass, and says what status shows.
type Halt struct {
	Reason, Message string
	// Failure is set if something is wrong, rather than under way.
	Failure bool
	// Idle is set if a watch will announce the end of the wait, so that the
	// ordinary poll is all the retry it needs.
	Idle bool
	// After is the delay before the next pass, where the step knows it.
	After time.Duration
	// Unhurried is set if the pass after that delay is only to tell of the wait.
	Unhurried bool
	// Raced is set if a write of the runtime met a newer object.
	Raced bool
	// Repaired is set if the halt is that of a change, and the service is seen to meanwhile.
	Repaired bool
}

func (h *Halt) Error() string { return h.Message }

// Blocks reports whether h, which may be nil, sets DeletionBlocked to true.
func (h *Halt) Blocks() bool { return h != nil && slices.Contains(blockingReasons, h.Reason) }

// Waiting is a Halt for something that is under way.
func Waiting(reason, format string, args ...any) *Halt {
	return &Halt{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Failing is a Halt for something that is wrong.
func Failing(reason, format string, args ...any) *Halt {
	return &Halt{Reason: reason, Message: fmt.Sprintf(format, args...), Failure: true}
}

// StatusFailed is the Halt for an author's part of status that cannot be had.
func StatusFailed(cause string) *Halt {
	return Failing(api.ReasonStatusFailed, "The state of the service cannot be told: %s", cause)
}

// UntilWoken returns h for a wait whose end a watch announces.
func (h Halt) UntilWoken() *Halt {
	h.Idle = true
	return &h
}

// RetrySoon undoes UntilWoken.
func (h Halt) RetrySoon() *Halt {
	h.Idle = false
	return &h
}

// RetryAfter returns h with a delay of its own.
func (h Halt) RetryAfter(d time.Duration) *Halt {
	h.After = d
	return &h
}

// Explain returns the Halt for any error, or nil for none. One that no step explained
// is put down to reason.
func Explain(err error, reason string) *Halt {
	var h *Halt
	switch {
	case err == nil:
		return nil
	case errors.As(err, &h):
		return h
	case errors.Is(err, platform.ErrPending):
		return Waiting(api.ReasonWaitingForAccess, "No access yet: %s", err).UntilWoken()
	default:
		return &Halt{Reason: reason, Message: text.Cause(err), Failure: true, Raced: kube.LostRace(err)}
	}
}
