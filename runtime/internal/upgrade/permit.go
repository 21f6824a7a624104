package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/impact"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/plan/pods"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// This file has what the phases share to make their writes through an impact.Permit.

func (u Upgrader) permit(rec *record.Record, on platform.Clusters, target plan.Plan, fences *impact.Fences) *impact.Permit {
	return u.checkOf(rec, on, target).impact.Permit(impact.PermitOptions{Fences: fences, Platform: u.Planner.Tenant.Client, HideNames: u.HideNames})
}

// repairPermit has no consent, because a token is for one upgrade, and never for a repair.
func (u Upgrader) repairPermit(rec *record.Record, on platform.Clusters, fences *impact.Fences) *impact.Permit {
	return impact.Check{On: on, Owner: u.Owner, Record: rec, Scope: u.Scope}.Permit(impact.PermitOptions{Fences: fences, HideNames: u.HideNames})
}

// explainPermit turns the error of a permit, from any phase, into what the tenant sees.
func (r *run) explainPermit(outcome Outcome) Outcome {
	var denial *impact.Denial
	switch {
	case outcome.Verdict != Stopped:
	case errors.As(outcome.Err, &denial):
		return r.u.checkOf(r.rec, r.on, r.target).blockOn(denial.Findings)
	case errors.Is(outcome.Err, objects.ErrFencePending):
		r.u.Notes.UpgradeNotBlocked()
		return Outcome{Stopped, status.Waiting(status.RaisingFence, "Making sure that no resource appears which the change would harm").RetryAfter(impact.FencePoll)}
	}
	return outcome
}

// cannotCheck is outcomeOf for a phase whose failure means that a check has no result.
func (r *run) cannotCheck(err error) Outcome {
	if err == nil || errors.Is(err, objects.ErrWouldLose) || errors.Is(err, objects.ErrFencePending) {
		return outcomeOf(err)
	}
	return r.u.checkOf(r.rec, r.on, r.target).judge(impact.Findings{}, err)
}

// liftFences ends every reconcile. The service is not ready while a fence may refuse the tenant's writes.
func (r *run) liftFences(ctx context.Context, outcome Outcome) Outcome {
	if len(r.rec.Fences) == 0 || status.Explain(outcome.Err, status.ReconcileError).IsConflict() {
		return outcome
	}
	err := r.fences.Lift(ctx)
	switch {
	case len(r.rec.Fences) == 0 && err == nil:
	case outcome.Verdict != Proceed:
		if err != nil || r.fences.Lifting() {
			r.u.Notes.DueAt(time.Now().Add(5 * impact.FencePoll))
		}
	case err != nil:
		return outcomeOf(err)
	default:
		return Outcome{Stopped, status.Waiting(status.RaisingFence, "Lifting the fence that was raised for a change").RetryAfter(impact.FencePoll)}
	}
	return outcome
}

// postpone leaves a CRD as it is for this reconcile, because the rest of the upgrade may fix the webhook that it needs.
func (r *run) postpone(crd, why string) {
	r.postponed = append(r.postponed, objects.Outcome{ID: objects.CRD(crd), Phase: api.ResourceProgressing, Unapplied: true, Message: crds.AwaitsWebhook + why})
}

// pruneCompetitors deletes the dropped objects that are in the way of the workloads that are rolling out: a quota, a network policy, or a
// workload that has one of their claims or host ports.
func (r *run) pruneCompetitors(ctx context.Context, dropped []objects.Entry, rolling []objects.Object) error {
	clusters := r.u.Owner.In(r.on)
	var competitors []objects.Entry
	for _, e := range dropped {
		if !apply.Retained(e) && !e.Keep {
			r.u.Notes.Saw(objects.Outcome{ID: e.ID, Phase: api.ResourceProgressing, Message: "is not part of this version, and is deleted once the workloads are ready"})
		}
		if slices.Contains([]string{"ResourceQuota", "LimitRange", "NetworkPolicy.networking.k8s.io"}, e.GroupKind().String()) {
			competitors = append(competitors, e)
		}
		if !pods.KeepsRunning(e) {
			continue
		}
		live := kube.Untyped(e.GroupKind().WithVersion(e.Version))
		if err := clusters.At(e.ID).Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Name}, live); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading %s: %w", e, err)
		}
		if slices.ContainsFunc(rolling, func(obj objects.Object) bool { return pods.Compete(objects.Object{Entry: e, Content: live}, obj) }) {
			competitors = append(competitors, e)
		}
	}
	if len(competitors) == 0 || len(rolling) == 0 {
		return nil
	}
	if _, err := r.permit.ClearPruning(ctx, competitors); err != nil {
		return err
	}
	_, err := clusters.Remove(ctx, r.permit, competitors, nil)
	return err
}
