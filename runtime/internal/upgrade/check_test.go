package upgrade

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

func TestTheVerdictOfACheck(t *testing.T) {
	down, conflict := errors.New("no route to host"), apierrors.NewConflict(schema.GroupResource{}, "notes", errors.New("changed"))
	foreign := impact.Findings{Foreign: []objects.Outcome{{ID: objects.CRD("notes"), Phase: api.ResourceConflict}}}
	inUse := impact.Findings{Losses: []impact.Loss{{Harm: impact.Unattended, Kind: schema.GroupKind{Kind: "Note"}, Count: 1}}}
	for _, c := range []struct {
		why   string
		state objects.InventoryState
		found impact.Findings
		err   error

		verdict Verdict
		cause   status.Cause
		message string
	}{
		{why: "no findings", state: objects.Installed},
		{"the tenant can accept the loss of user resources", objects.Installed, inUse, nil, Blocked, status.UserResourcesPresent, "set the version back to 1. To accept the loss, set the annotation example.com/allow-upgrade=loss-[0-9a-f]{10}$"},
		{"the tenant cannot waive a conflict with someone else's object", objects.Installed, foreign, nil, Blocked, status.ChangeRefused, "set the version back to 1$"},
		{"nothing is installed beside someone else's CRD", objects.NotInstalled, foreign, nil, Stopped, status.ResourceConflict, "^In the way"},
		{why: "a lost record does not make objects foreign", state: objects.Lost, found: foreign},
		{"a check that fails blocks a running service", objects.Installed, impact.Findings{}, down, Blocked, status.CheckFailed, "^Version 2 cannot be checked: no route"},
		{"a check that fails is an ordinary error for an install", objects.NotInstalled, impact.Findings{}, down, Stopped, status.ReconcileError, "^no route"},
		{"a write conflict is only retried", objects.Installed, impact.Findings{}, conflict, Stopped, status.ReconcileError, "changed"},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, rec := NewWithT(t), &record.Record{Inventory: objects.Inventory{State: c.state}}
			outcome := check{impact: impact.Check{Record: rec, Owner: objects.Owner{Group: "example.com"}}, from: "1", to: "2", notes: &status.Notes{}}.judge(c.found, c.err)
			g.Expect(outcome.Verdict).To(Equal(c.verdict))
			if c.verdict != Proceed {
				g.Expect(status.Explain(outcome.Err, status.ReconcileError)).To(And(HaveField("Cause", c.cause), HaveField("Message", MatchRegexp(c.message))))
			}
		})
	}
}

func TestTheHookEventsOfARelease(t *testing.T) {
	applied := func(inputs string) record.Upgrade {
		return record.Upgrade{Applied: record.Applied{Releases: []record.Release{{Name: "shop", Revision: 4, Inputs: inputs}}}}
	}
	for _, c := range []struct {
		why      string
		state    record.Upgrade
		pending  []string
		events   hookEvents
		revision int
	}{
		{"a new release is installed", record.Upgrade{}, nil, installEvents, 1},
		{"the same inputs run no hook", applied("new"), nil, hookEvents{}, 4},
		{"other inputs are an upgrade", applied("old"), nil, upgradeEvents, 5},
		{"any inputs are an upgrade after a partial upgrade", applied(""), nil, upgradeEvents, 5},
		{"an adopted service runs no hook", record.Upgrade{Preexisting: true}, nil, hookEvents{}, 1},
		{"an adopted service is upgraded if its stored render has other inputs", record.Upgrade{Preexisting: true}, []string{plan.OnceName("shop")}, upgradeEvents, 2},
	} {
		events, revision := nextRevision(c.state, plan.Plan{Pending: c.pending}, record.Release{Name: "shop", Inputs: "new"})
		if events != c.events || revision != c.revision {
			t.Errorf("%s: got %v and revision %d, want %v and %d", c.why, events, revision, c.events, c.revision)
		}
	}
}
