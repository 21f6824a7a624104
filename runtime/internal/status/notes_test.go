package status

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatATenantHearsOfARepair(t *testing.T) {
	blocked, down := Waiting(UserResourcesPresent, "1 Note").UntilChange(), errors.New("no route to host")
	for _, c := range []struct {
		why     string
		stop    *Stop
		result  error
		held    bool
		warning string
		retry   Retry
	}{
		{"a repair that works changes nothing", blocked, nil, false, "", RetryOnChange},
		{"a wait for pods is retried quietly", blocked, Waiting(WaitingForResources, "pods"), false, "", RetryWithBackoff},
		{"a failure is a warning", blocked, down, false, "NotRepaired", RetryWithBackoff},
		{"a missing config is one too, and a watch reports its end", blocked, Waiting(WaitingForConfig, "none").UntilChange(), false, "NotRepaired", RetryOnChange},
		{"a held upgrade is no failed repair", blocked, Failing(PlanFailed, "typo"), true, "NotChanged", RetryWithBackoff},
		{"a failed check has already named the fault", Failing(CheckFailed, "down"), down, false, "", RetryWithBackoff},
		{"a write conflict is only retried", blocked, &Stop{Cause: ReconcileError, Severity: Conflict}, false, "", RetryWithBackoff},
		{"a deletion does not ask for a missing Secret", blocked, Failing(ReferenceMissing, "gone").UntilChange(), true, "", RetryOnChange},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, notes := NewWithT(t), &Notes{}
			stop := notes.Repaired(c.stop, c.result, c.held)
			var warning string
			for _, w := range notes.warnings {
				warning += w.reason
			}
			g.Expect(warning).To(Equal(c.warning))
			g.Expect(stop).To(And(HaveField("Cause", c.stop.Cause), HaveField("Retry", c.retry)))
		})
	}
}
