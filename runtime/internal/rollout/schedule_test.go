package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

func TestAServiceThatCannotBeSeenKeepsItsSlotInTheNextRollout(t *testing.T) {
	recently, longAgo := metav1.NowMicro(), metav1.NewMicroTime(time.Now().Add(-time.Hour))
	for _, c := range []struct {
		why        string
		turn       record.Turn
		unreadable bool
		want       standing
	}{
		{"a failed one", record.Turn{State: record.TurnFailed, Started: recently}, false, failed},
		{"an unfinished one", record.Turn{State: record.TurnUpgrading, Started: recently}, false, upgrading},
		{"but only until its deadline", record.Turn{State: record.TurnUpgrading, Started: longAgo}, false, failed},
		{"one whose record cannot be read", record.Turn{State: record.TurnFailed}, true, failed},
		{"not one that has passed", record.Turn{State: record.TurnPassed}, false, skipped},
	} {
		g, census := NewWithT(t), NewCensus()
		r := Rollout{ID: "new", Revision: record.Revision{Config: "new"}, Policy: policyOf(nil)}
		p := reconciled(0, "v1", status.Failing(status.ReconcileError, "no answer"))
		key := client.ObjectKeyFromObject(p.Service)
		c.turn.Rollout = "old"
		p.Outcome.Record.Rollout = c.turn
		census.Begin([]client.ObjectKey{key})
		census.fillPlace(key, p.Outcome.Record)
		if c.unreadable {
			p.Outcome.Record = nil
		}
		p.Ticket = census.Ticket(r, p.Service, &Memory{}, time.Now)
		g.Expect(p.Ticket.Close(t.Context(), p.Outcome, nil, &status.Notes{})).To(Succeed())
		census.Count(p, &Clock{})
		g.Expect(census.entries[key].in(r).standing).To(Equal(c.want), c.why)
	}
}

func TestANewOrderGetsNoConfigThatOnlyStragglersHave(t *testing.T) {
	g, census, r := NewWithT(t), NewCensus(), Rollout{ID: "r", Revision: record.Revision{Config: "latest"}}
	add := func(n int, s standing, config string) {
		key := client.ObjectKeyFromObject(reconciled(n, "v1", nil).Service)
		census.enter(key, unobserved, nil)
		census.setPlace(key, func(p *place) { p.rollout, p.standing, p.source.Config = r.ID, s, config })
	}
	add(0, blocked, "ancient")
	add(1, skipped, "ancient")
	g.Expect(census.mostUsedConfig(r)).To(BeEmpty())
	add(2, waiting, "previous")
	g.Expect(census.mostUsedConfig(r)).To(Equal("previous"))
}
