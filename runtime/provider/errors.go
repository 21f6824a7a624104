package provider

import "github.com/spr/spr/runtime/internal/plan"

// Wait returns the error with which a hook, Plan or Status says "not yet". It is no
// failure, and the function is called again soon, and then less often. The tenant reads
// the reason, so it should say what is awaited. Nothing of a Plan that waits is applied.
func Wait(reason string) error { return plan.Wait(reason) }

// InvalidSpec returns the error with which Plan refuses a tenant's spec. The tenant reads
// the message, so it should name the field and what to put there. A running service stays
// as it is, and in repair. There is no retry: Plan is next called for a change, or at the poll.
func InvalidSpec(message string) error { return plan.InvalidSpec(message) }
