package upgrade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/helmhooks"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/upgrade/takeover"
)

// script replaces the work of some phases. The others proceed.
type script map[Phase]func(*run) Outcome

func ends(verdict Verdict) func(*run) Outcome {
	return func(*run) Outcome { return Outcome{verdict, errors.New("scripted")} }
}

func does(change func(*run)) func(*run) Outcome {
	return func(r *run) Outcome { change(r); return Outcome{} }
}

func results(all ...objects.Outcome) func(*run) Outcome {
	return does(func(r *run) { r.results = append(r.results, all...) })
}

// running returns the record of a service that has the plan "old" applied.
func running(state record.UpgradeState, takeOver record.TakeOver) *record.Record {
	rec := &record.Record{
		Inventory: objects.Inventory{State: objects.Installed, Entries: []objects.Entry{{ID: objects.CRD("notes")}}},
		Upgrade:   record.Upgrade{Applied: record.Applied{Digest: "old"}, State: state},
		TakeOver:  takeOver,
	}
	if state != record.UpgradeIdle {
		rec.Upgrade.Target = "new"
	}
	return rec
}

// walk runs the real table with scripted phases. It returns the phases that ran, and in brackets each new state that was saved.
func walk(ctx context.Context, r *run, digest string, scripted script) (string, Outcome) {
	var story []string
	saved := r.rec.Upgrade.State
	r.save = func(context.Context) error {
		if state := r.rec.Upgrade.State; state != saved {
			story, saved = append(story, "["+cmp.Or(string(state), "Idle")+"]"), state
		}
		return nil
	}
	defaults := script{
		Planning:    does(func(r *run) { r.target.Digest = digest }),
		HandingOver: does(func(r *run) { takeover.Finish(r.rec) }),
		Committing:  does(func(r *run) { r.applied = r.target.Applied }),
	}
	table := slices.Clone(phases)
	for i, p := range table {
		table[i].run = func(r *run, _ context.Context) Outcome {
			story = append(story, string(p.name))
			for _, s := range []script{scripted, defaults} {
				if work := s[p.name]; work != nil {
					return work(r)
				}
			}
			return Outcome{}
		}
	}
	outcome := r.advance(ctx, table)
	return strings.Join(story, " "), outcome
}

func TestPhases(t *testing.T) {
	const (
		start  = "Planning Checking Listing [Preparing] Starting "
		noHook = start + "RemovingWebhooks Fencing Migrating [Applying] Applying "
		finish = "Pruning PostHooks Committing [Idle] Saving Verifying"
		repair = "Listing Applying Pruning Committing Saving Verifying"
	)
	var (
		idle      = func() *record.Record { return running(record.UpgradeIdle, record.TakeOver{}) }
		takenOver = func() *record.Record {
			return running(record.UpgradeIdle, record.TakeOver{State: record.TakeOverFinished})
		}
		hasPreHooks = does(func(r *run) { r.preHooksDue = true })
		foundOther  = does(func(r *run) { takeover.Installation{}.Enter(r.rec) })
		conflict    = results(objects.Outcome{Phase: api.ResourceConflict, Unapplied: true})
	)
	for _, c := range []struct {
		why    string
		run    run
		digest string
		script script

		story   string
		verdict Verdict
		applied string
	}{
		{why: "an idle service is repaired with no check and no hook", run: run{rec: idle()}, digest: "old", story: "Planning " + repair, applied: "old"},
		{why: "a first install saves its state once before it applies", run: run{rec: &record.Record{}},
			story: "Planning Probing Checking Listing [Applying] Starting RemovingWebhooks Fencing Migrating Applying " + finish, applied: "new"},
		{why: "an upgrade is saved before each kind of write", run: run{rec: idle()}, story: noHook + finish, applied: "new"},
		{why: "nothing is taken away until the pre-hooks have succeeded", run: run{rec: idle()}, script: script{Starting: hasPreHooks},
			story: start + "Widening PreHooks RemovingWebhooks Fencing Migrating [Applying] Applying " + finish, applied: "new"},
		{why: "going back to the applied plan in the middle of an upgrade is an upgrade", run: run{rec: running(record.UpgradeApplying, record.TakeOver{})}, digest: "old",
			story: "Planning Checking Listing Starting RemovingWebhooks Fencing Migrating Applying " + finish, applied: "old"},

		{why: "a failed plan holds the upgrade", run: run{rec: idle()}, script: script{Planning: ends(NoPlan)}, story: "Planning", verdict: NoPlan, applied: "old"},
		{why: "a blocked upgrade does not start", run: run{rec: idle()}, script: script{Checking: ends(Blocked)}, story: "Planning Checking", verdict: Blocked, applied: "old"},
		{why: "a service that is not installed has nothing to repair", run: run{rec: &record.Record{}}, script: script{Checking: ends(Blocked)}, story: "Planning Probing Checking", verdict: Stopped},
		{why: "a lost record is refilled before the plan is made", run: run{rec: record.Lost()}, script: script{Checking: ends(Blocked)}, story: "Searching Planning Checking", verdict: Stopped},
		{why: "a migration keeps the objects waiting", run: run{rec: idle()}, script: script{Migrating: ends(Stopped)}, story: start + "RemovingWebhooks Fencing Migrating", verdict: Stopped, applied: "old"},
		{why: "a failing pre-hook leaves the old objects alone", run: run{rec: idle()}, script: script{Starting: hasPreHooks, PreHooks: ends(Stalled)},
			story: start + "Widening PreHooks", verdict: Stalled, applied: "old"},
		{why: "a fence is raised before any resource is migrated", run: run{rec: idle()}, script: script{Fencing: ends(Stopped)}, story: start + "RemovingWebhooks Fencing", verdict: Stopped, applied: "old"},
		{why: "post-hooks run while pruning waits for a rollout, but the upgrade lasts", run: run{rec: idle()}, script: script{Pruning: does(func(r *run) { r.unpruned = true })},
			story: noHook + "Pruning PostHooks Saving Verifying", applied: "old"},
		{why: "a resource that appears late holds the pruning", run: run{rec: idle()}, script: script{Pruning: ends(Blocked)}, story: noHook + "Pruning", verdict: Blocked, applied: "old"},

		{why: "nothing is pruned until every object is applied", run: run{rec: idle()}, script: script{Applying: results(objects.Outcome{Unapplied: true})},
			story: noHook + "Saving Verifying", applied: "old"},
		{why: "post-hooks do not wait for a webhook that is down", run: run{rec: idle()}, script: script{Applying: results(objects.Outcome{Unapplied: true, WebhookDown: true})},
			story: noHook + "PostHooks Saving Verifying", applied: "old"},
		{why: "an upgrade lasts until the pruned objects are gone", run: run{rec: idle()}, script: script{Pruning: results(objects.Outcome{Phase: api.ResourceTerminating})},
			story: noHook + "Pruning PostHooks Saving Verifying", applied: "old"},
		{why: "an upgrade lasts until its post-hooks have finished", run: run{rec: idle()}, script: script{PostHooks: does(func(r *run) { r.postHook = &helmhooks.Wait{} })},
			story: noHook + "Pruning PostHooks Saving Verifying", applied: "old"},
		{why: "an upgrade does not wait for pods", run: run{rec: idle()}, script: script{Applying: results(objects.Outcome{Phase: api.ResourceProgressing})}, story: noHook + finish, applied: "new"},
		{why: "an upgrade cannot finish while a teardown leaves waves out", run: run{rec: idle(), except: []objects.Wave{objects.WaveCustom}}, story: noHook + "Pruning Saving Verifying", applied: "old"},
		{why: "a failure to store the results leaves the old plan applied", run: run{rec: idle()}, script: script{Committing: ends(Stopped)},
			story: noHook + "Pruning PostHooks Committing", verdict: Stopped, applied: "old"},

		{why: "a take-over comes before the upgrade", run: run{rec: idle(), wantsTakeOver: true}, script: script{CheckingTakeOver: foundOther, Checking: ends(Blocked)},
			story: "Planning CheckingTakeOver HandingOver Checking", verdict: Blocked, applied: "old"},
		{why: "a started take-over finishes although it is no longer wanted", run: run{rec: running(record.UpgradeIdle, record.TakeOver{State: record.TakeOverStarted})}, digest: "old",
			story: "Planning HandingOver " + repair, applied: "old"},
		{why: "a take-over is checked again while a HelmRelease exists, and repairs nothing", script: script{CheckingTakeOver: ends(Blocked)},
			run:   run{rec: running(record.UpgradeIdle, record.TakeOver{State: record.TakeOverStarted, HelmReleases: []record.HelmRelease{{}}})},
			story: "Planning CheckingTakeOver", verdict: Stopped, applied: "old"},
		{why: "an idle service is not searched for other tools again", run: run{rec: takenOver(), wantsTakeOver: true}, digest: "old", story: "Planning " + repair, applied: "old"},
		{why: "an idle service is searched again if another tool has replaced an object", run: run{rec: takenOver(), wantsTakeOver: true}, digest: "old", script: script{Applying: conflict, CheckingTakeOver: foundOther},
			story: "Planning Listing Applying Saving CheckingTakeOver HandingOver Verifying", applied: "old"},
		{why: "nothing is taken over without a request", run: run{rec: takenOver()}, digest: "old", script: script{Applying: conflict}, story: "Planning Listing Applying Saving Verifying", applied: "old"},
	} {
		t.Run(c.why, func(t *testing.T) {
			g := NewWithT(t)
			story, outcome := walk(t.Context(), &c.run, cmp.Or(c.digest, "new"), c.script)
			g.Expect(story).To(Equal(c.story))
			g.Expect(outcome.Verdict).To(Equal(c.verdict))
			g.Expect(c.run.rec.Upgrade.Applied.Digest).To(Equal(c.applied))
		})
	}
}

func TestNoPhaseRunsIfItsTransitionCannotBeSaved(t *testing.T) {
	failure := errors.New("the record has changed")
	r := &run{rec: running(record.UpgradeIdle, record.TakeOver{}), save: func(context.Context) error { return failure }}
	// This run has no clusters, so the phase would panic.
	outcome := r.advance(t.Context(), phases[slices.IndexFunc(phases, func(p phase) bool { return p.name == Starting }):])
	NewWithT(t).Expect(outcome).To(Equal(Outcome{Stopped, failure}))
}
