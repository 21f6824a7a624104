// Package status turns the outcome of a reconcile into status, Events and metrics.
//
// A step ends a reconcile early by returning a [Stop], and writes what it observes into
// [Notes]. A [Reporter] reads both when the reconcile is over.
package status

import (
	"errors"
	"fmt"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Stop is the error with which a step ends a reconcile early. It says what status shows, and when to try again.
type Stop struct {
	Cause
	Message  string
	Severity Severity
	Retry    Retry
	// After is the delay before the next reconcile. Zero leaves it to the backoff.
	After time.Duration
}

// Severity says who has to act.
type Severity int

const (
	// InProgress is a wait that ends by itself.
	InProgress Severity = iota
	// NeedsAction is a wait that a person has to end. It is reported as a warning.
	NeedsAction
	// Failed is an error. It is reported as a warning, logged and counted.
	Failed
	// Conflict is a write that met a newer object. It is reported as Failed only if it keeps happening.
	Conflict
)

// Retry says what triggers the next reconcile.
type Retry int

const (
	// RetryWithBackoff requeues the service object.
	RetryWithBackoff Retry = iota
	// RetryOnChange relies on a watch, and on the ordinary poll.
	RetryOnChange
	// RetryToReport requeues at low priority, only to write a status that was postponed.
	RetryToReport
)

// Waiting returns a Stop for something that is in progress.
func Waiting(cause Cause, format string, args ...any) *Stop {
	return &Stop{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// Failing returns a Stop for an error.
func Failing(cause Cause, format string, args ...any) *Stop {
	return &Stop{Cause: cause, Message: fmt.Sprintf(format, args...), Severity: Failed}
}

// Explain returns the Stop in err, or nil if err is nil. An error with no Stop in it gets the fallback cause.
func Explain(err error, fallback Cause) *Stop {
	var stop *Stop
	switch {
	case err == nil:
		return nil
	case errors.As(err, &stop):
		return stop
	case errors.Is(err, platform.ErrPending):
		return Waiting(WaitingForAccess, "No access yet: %s", err).UntilChange()
	case kube.IsWriteConflict(err):
		return &Stop{Cause: fallback, Message: text.Cause(err), Severity: Conflict}
	default:
		return Failing(fallback, "%s", text.Cause(err))
	}
}

// NotObserved returns the Stop for a failure of the author's Status.
func NotObserved(cause string) *Stop {
	return Failing(StatusFailed, "The state of the service cannot be determined: %s", cause)
}

func (s *Stop) Error() string { return s.Message }

// IsFailure reports whether s, which may be nil, is an error rather than a wait.
func (s *Stop) IsFailure() bool { return s != nil && (s.Severity == Failed || s.Severity == Conflict) }

// IsConflict reports whether s, which may be nil, is a write conflict.
func (s *Stop) IsConflict() bool { return s != nil && s.Severity == Conflict }

// UntilChange returns a copy of s for a wait whose end a watch will report.
func (s Stop) UntilChange() *Stop {
	s.Retry = RetryOnChange
	return &s
}

// WithBackoff undoes UntilChange.
func (s Stop) WithBackoff() *Stop {
	s.Retry = RetryWithBackoff
	return &s
}

// RetryAfter returns a copy of s with a fixed delay.
func (s Stop) RetryAfter(d time.Duration) *Stop {
	s.After = d
	return &s
}

// Cause is why a reconcile stops early. Code branches on a Cause or on its traits. Reason is only shown to users.
type Cause struct {
	Reason string
	traits Trait
}

// Trait is a property that several causes share.
type Trait uint

const (
	// BlocksDeletion sets the condition DeletionBlocked on a deleted service object.
	BlocksDeletion Trait = 1 << iota
	// BlocksUpgrade counts a service that is not deleted in the metric spr_changes_blocked.
	BlocksUpgrade
	// NoPlan means that the author's Plan gave no usable objects.
	NoPlan
	// NamesOnly means that the message has names but quotes no values, so nothing in it needs hiding.
	NamesOnly
	// OftenBrief means that the wait may end within milliseconds, so the first retry comes very soon.
	OftenBrief
	// PartOfEveryInstall means that every install has this wait, so a new service object gets no status for its first second.
	PartOfEveryInstall
)

// The causes. docs/deletion.md explains each reason.
var (
	UserResourcesPresent   = newCause(api.ReasonUserResourcesPresent, BlocksDeletion|BlocksUpgrade|NamesOnly)
	CheckFailed            = newCause(api.ReasonCheckFailed, BlocksDeletion|BlocksUpgrade)
	InvalidDeletionPolicy  = newCause(api.ReasonInvalidDeletionPolicy, BlocksDeletion)
	HookPending            = newCause(api.ReasonHookPending, BlocksDeletion)
	FenceUnavailable       = newCause(api.ReasonFenceUnavailable, BlocksDeletion)
	FieldsWouldBeLost      = newCause(api.ReasonFieldsWouldBeLost, BlocksUpgrade|NamesOnly)
	ChangeRefused          = newCause(api.ReasonChangeRefused, BlocksUpgrade)
	PlanFailed             = newCause(api.ReasonPlanFailed, NoPlan)
	PlanPending            = newCause(api.ReasonPlanPending, NoPlan)
	InvalidSpec            = newCause(api.ReasonInvalidSpec, NoPlan)
	UnknownVersion         = newCause(api.ReasonUnknownVersion, NoPlan)
	ReferenceMissing       = newCause(api.ReasonReferenceMissing, NoPlan|NamesOnly)
	WaitingForAccess       = newCause(api.ReasonWaitingForAccess, PartOfEveryInstall)
	WaitingForResources    = newCause(api.ReasonWaitingForResources, PartOfEveryInstall|OftenBrief)
	RemovingResources      = newCause(api.ReasonRemovingResources, OftenBrief)
	WaitingForConfig       = newCause(api.ReasonWaitingForConfig, 0)
	WaitingForControlPlane = newCause(api.ReasonWaitingForControlPlane, 0)
	WaitingForService      = newCause(api.ReasonWaitingForService, 0)
	ResourcesFailed        = newCause(api.ReasonResourcesFailed, 0)
	ResourceConflict       = newCause(api.ReasonResourceConflict, 0)
	NamespaceTerminating   = newCause(api.ReasonNamespaceTerminating, 0)
	MigratingResources     = newCause(api.ReasonMigratingResources, 0)
	TakingOver             = newCause(api.ReasonTakingOver, 0)
	RaisingFence           = newCause(api.ReasonRaisingFence, 0)
	ReleasingAccess        = newCause(api.ReasonReleasingAccess, 0)
	StatusFailed           = newCause(api.ReasonStatusFailed, 0)
	ReconcileError         = newCause(api.ReasonReconcileError, 0)

	// Retrying is for a write conflict that is retried without a status update.
	Retrying = Cause{}
)

var causes []Cause

func newCause(reason string, traits Trait) Cause {
	causes = append(causes, Cause{reason, traits})
	return Cause{reason, traits}
}

// Has reports whether the cause has all of the traits.
func (c Cause) Has(traits Trait) bool { return c.traits&traits == traits }

// Reasons returns the reasons of the causes that have the traits. With 0 it returns all.
func Reasons(traits Trait) (reasons []string) {
	for _, c := range causes {
		if c.Has(traits) {
			reasons = append(reasons, c.Reason)
		}
	}
	return reasons
}
