package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

func TestAdvance(t *testing.T) {
	type turn = record.Turn
	const upgrading, failed = record.TurnUpgrading, record.TurnFailed
	now := time.Unix(1_800_000_000, 0)
	ago := func(d time.Duration) metav1.MicroTime { return metav1.NewMicroTime(now.Add(-d)) }
	recently, longAgo := ago(time.Second), ago(time.Hour)
	ready, notReady := observation{change: Taken, ready: true}, observation{change: Taken}
	passed := turn{Rollout: "r", State: record.TurnPassed}
	for _, c := range []struct {
		why           string
		before, after turn
		seen          observation
	}{
		{"the soak begins when the service is Ready", turn{Rollout: "r", State: upgrading, Started: longAgo}, turn{Rollout: "r", State: upgrading, Started: longAgo, ReadySince: ago(0)}, ready},
		{"it passes after the soak", turn{Rollout: "r", State: upgrading, ReadySince: ago(time.Minute)}, passed, ready},
		{"a service that stops being Ready starts its soak again", turn{Rollout: "r", State: upgrading, Started: recently, ReadySince: longAgo}, turn{Rollout: "r", State: upgrading, Started: recently}, notReady},
		{"an outage during a long soak gives it a new deadline", turn{Rollout: "r", State: upgrading, Started: longAgo, ReadySince: longAgo}, turn{Rollout: "r", State: upgrading, Started: ago(0)}, observation{}},
		{"it fails at the deadline", turn{Rollout: "r", State: upgrading, Started: ago(10 * time.Minute)}, turn{Rollout: "r", State: failed, Started: ago(10 * time.Minute)}, notReady},
		{"Ready on the old plan does not count", turn{Rollout: "r", State: upgrading, Started: recently}, turn{Rollout: "r", State: upgrading, Started: recently}, observation{change: Waiting, ready: true}},
		{"a refusal fails at once", turn{Rollout: "r", State: upgrading, Started: recently}, turn{Rollout: "r", State: failed, Started: recently}, observation{change: Refused}},
		{"a block gives the slot back", turn{Rollout: "r", State: upgrading, Started: longAgo}, turn{Rollout: "r", State: record.TurnBlocked}, observation{change: Blocked}},
		{"a failed service may still pass", turn{Rollout: "r", State: failed, ReadySince: longAgo}, passed, ready},
		{"what happens after the soak does not count", passed, passed, notReady},

		{"a tenant who breaks a service that was soaking fails nothing", turn{Rollout: "r", State: upgrading, Started: longAgo, ReadySince: recently}, turn{}, observation{change: Taken, generation: 2}},
		{"a tenant's edit does not undo a failure", turn{Rollout: "r", State: failed}, turn{Rollout: "r", State: failed, Counts: record.CountsIfFailed, Generation: 2}, observation{change: Taken, generation: 2}},
		{"and the success after it adds no slot", turn{Rollout: "r", State: failed, Counts: record.CountsIfFailed, ReadySince: longAgo}, turn{}, ready},

		{"a failure outlasts a second change that does nothing for it", turn{Rollout: "old", State: failed}, turn{Rollout: "r", State: failed, Counts: record.CountsIfFailed}, notReady},
		{"so does an unfinished turn", turn{Rollout: "old", State: upgrading, Started: recently}, turn{Rollout: "r", State: upgrading, Started: recently, Counts: record.CountsIfFailed}, notReady},
		{"a refusal ends with the revert", turn{Rollout: "old", State: failed}, turn{}, ready},
		{"an earlier success proves nothing about a new change", turn{Rollout: "old", State: record.TurnPassed}, turn{Rollout: "old", State: record.TurnPassed}, ready},
		{"a failure among many successes is isolated", turn{Rollout: "r", State: failed}, turn{Rollout: "r", State: failed, Isolated: true}, observation{change: Taken, mostlyWorks: true}},
		{"and does not count against the next rollout", turn{Rollout: "old", State: failed, Isolated: true}, turn{Rollout: "old", State: failed, Isolated: true}, notReady},
	} {
		NewWithT(t).Expect(advance(c.before, Rollout{ID: "r", Policy: policyOf(nil)}, c.seen, now)).To(Equal(c.after), c.why)
	}
}

func TestMaintenanceWindows(t *testing.T) {
	for _, c := range []struct {
		begin, end, now string
		wait            time.Duration
	}{
		{"09:00", "10:00", "09:00:00Z", 0},
		{"09:00", "10:00", "08:59:30Z", 30 * time.Second},
		{"09:00", "10:00", "10:00:00Z", 23 * time.Hour},
		{"22:00", "02:00", "01:59:59Z", 0},
		{"22:00", "02:00", "23:00:00Z", 0},
		{"22:00", "02:00", "12:00:00Z", 10 * time.Hour},
		{"22:00", "02:00", "23:00:00+05:30", 4*time.Hour + 30*time.Minute},
	} {
		g := NewWithT(t)
		now, err := time.Parse(time.RFC3339, "2027-03-28T"+c.now)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(untilWindow(&api.MaintenanceWindow{Begin: c.begin, End: c.end}, now)).To(Equal(c.wait), "%+v", c)
	}
}
