package provider

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/text"
)

// blockingReasons are those that set DeletionBlocked to true.
var blockingReasons = []string{
	api.ReasonUserResourcesPresent, api.ReasonCheckFailed, api.ReasonInvalidDeletionPolicy, api.ReasonHookPending,
}

// halt is the error with which a step ends a pass, and says what status shows.
type halt struct {
	reason, message string
	// failure is set if something is wrong, rather than under way.
	failure bool
	// idle is set if a watch will announce the end of the wait, so that the
	// ordinary poll is all the retry it needs.
	idle bool
	// after is the delay before the next pass, where the step knows it.
	after time.Duration
}

func (h *halt) Error() string { return h.message }
func (h *halt) blocks() bool  { return slices.Contains(blockingReasons, h.reason) }

func waiting(reason, format string, args ...any) *halt {
	return &halt{reason: reason, message: fmt.Sprintf(format, args...)}
}

func failing(reason, format string, args ...any) *halt {
	return &halt{reason: reason, message: fmt.Sprintf(format, args...), failure: true}
}

func (h *halt) untilWoken() *halt {
	h.idle = true
	return h
}

func (h *halt) retrySoon() *halt {
	h.idle = false
	return h
}

func (h *halt) retryAfter(d time.Duration) *halt {
	h.after = d
	return h
}

// asHalt explains any error. One that no step explained is put down to fallback.
func asHalt(err error, fallback string) *halt {
	var h *halt
	switch {
	case err == nil:
		return nil
	case errors.As(err, &h):
		return h
	case errors.Is(err, platform.ErrPending):
		return waiting(api.ReasonWaitingForAccess, "No access yet: %s", err).untilWoken()
	default:
		return failing(fallback, "%s", text.Cause(err))
	}
}

// lostRace reports a write that met a newer object. The next pass settles it, and
// the tenant need not hear of it.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
