package helmhooks

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	// firstRetry doubles with each failure of a hook, up to lastRetry.
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
	maxFailure = 240
)

// Runner runs hooks that the inventory already lists.
type Runner struct {
	Applier apply.Applier
	// Progress points into the record, and Save writes the record.
	Progress *objects.HookProgress
	Save     func(context.Context) error
	// Failed is called with the hook event after each failed attempt has been recorded.
	Failed func(event string)
	// Gate, if set, is called before each Job or Pod starts. Run returns its error.
	Gate objects.Gate
}

// Wait describes the hook that a hook event is waiting for.
type Wait struct {
	objects.Outcome
	// Retry is when a hook that has failed is tried again, or zero.
	Retry time.Time
}

// Begin records that hooks may have started.
func (r Runner) Begin() {
	if r.Progress.Run == "" {
		r.Progress.Run = string(uuid.NewUUID())
	}
}

// Over reports whether Run has nothing left to do for steps.
func (r Runner) Over(steps []Step) bool {
	return len(steps) == 0 || slices.Contains(r.Progress.Done, keyOf(steps...)+"*")
}

// Run runs the steps of one hook event as far as it can without waiting. It returns nil once all of them have
// succeeded, and the objects with the hook-succeeded delete policy are gone.
func (r Runner) Run(ctx context.Context, steps []Step) (*Wait, error) {
	if r.Over(steps) {
		return nil, nil
	}
	var toDelete []objects.Entry
	done := func(step Step) bool { return slices.Contains(r.Progress.Done, keyOf(step)) }
	unfinished := slices.ContainsFunc(steps, func(step Step) bool { return !done(step) })
	for _, step := range steps {
		// A volume may hold data, whatever its policy says.
		if step.Schedule.DeleteOnSuccess && !step.IsVolume() {
			toDelete = append(toDelete, step.Entry)
		}
		// A hook such as a ServiceAccount or a Role is applied again for as long as a later Job may need it.
		if done(step) && (step.RunsToCompletion() || !unfinished) {
			continue
		}
		wait, err := r.runStep(ctx, step)
		if err != nil || wait.Phase != api.ResourceReady {
			wait.Message = string(step.Event) + " hook: " + wait.Message
			return &wait, err
		}
		if !done(step) {
			r.Progress.Done = append(r.Progress.Done, keyOf(step))
		}
		if step.RunsToCompletion() {
			r.Progress.Attempt = objects.HookAttempt{}
		}
	}
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	terminating, err := r.Applier.Clusters.Remove(ctx, r.Applier.Permit, toDelete, nil)
	if err != nil {
		return nil, err
	}
	if len(terminating) > 0 {
		return &Wait{Outcome: objects.Outcome{ID: terminating[0].ID, Phase: api.ResourceProgressing, Message: "is a hook that has run, and " + terminating[0].Message}}, nil
	}
	r.Progress.Done = append(r.Progress.Done, keyOf(steps...)+"*")
	return nil, r.Save(ctx)
}

// Forget drops the progress of all steps except the given ones, so that a dropped step runs again if a later plan has
// it. It deletes the unfinished Job or Pod of a dropped step, which could otherwise act on the wrong version of the
// service.
func (r Runner) Forget(ctx context.Context, except ...[]Step) error {
	keep := map[string]bool{}
	for _, steps := range except {
		keep[keyOf(steps...)+"*"] = true
		for _, step := range steps {
			keep[keyOf(step)] = true
		}
	}
	r.Progress.Done = slices.DeleteFunc(r.Progress.Done, func(key string) bool { return !keep[key] })
	if attempt := r.Progress.Attempt; attempt.Step != "" && !keep[attempt.Step] {
		if err := r.delete(ctx, objects.Entry{ID: attempt.Of, Version: "v1"}); err != nil {
			return err
		}
		r.Progress.Attempt = objects.HookAttempt{}
	}
	return nil
}

// runStep runs one hook. Unlike Helm, it updates every kind but a Job or a Pod in place, because recreating a
// ServiceAccount would invalidate the tokens of running pods.
func (r Runner) runStep(ctx context.Context, step Step) (Wait, error) {
	if step.RunsToCompletion() {
		return r.runAttempt(ctx, step)
	}
	outcome, err := r.apply(ctx, step.Object)
	if !outcome.Unapplied {
		outcome.Phase = api.ResourceReady
	}
	return Wait{Outcome: outcome}, err
}

func (r Runner) apply(ctx context.Context, obj objects.Object) (objects.Outcome, error) {
	outcomes, err := r.Applier.Apply(ctx, []objects.Object{obj})
	if err != nil {
		return objects.Outcome{}, err
	}
	return outcomes[0], nil
}

// runAttempt runs a Job or a Pod. Each attempt is recorded before it starts, and an annotation ties the object to its attempt.
func (r Runner) runAttempt(ctx context.Context, step Step) (Wait, error) {
	attempt, key := &r.Progress.Attempt, digest(keyOf(step), objects.Digest(step.Object))
	if attempt.Key == key && time.Now().Before(attempt.NotBefore.Time) {
		return r.backOff(ctx, step)
	}
	if attempt.Key != key || !attempt.NotBefore.IsZero() {
		if err := r.beginAttempt(ctx, step, key); err != nil {
			return Wait{}, err
		}
	}
	annotation, token := string(r.Applier.Clusters.Owner.Group)+"/hook-run", digest(r.Progress.Run, key, fmt.Sprint(attempt.Failures))
	live, err := r.Applier.Clusters.Metadata(ctx, step.Entry)
	if err != nil {
		return Wait{}, err
	}
	if live != nil && r.Applier.Clusters.Owner.Owns(live) && live.Annotations[annotation] != token {
		if err := r.delete(ctx, step.Entry); err != nil {
			return Wait{}, err
		}
		live = nil
	}
	if live == nil && r.Gate != nil {
		if err := r.Gate(ctx, step.Entry); err != nil {
			return Wait{}, err
		}
	}
	content := step.Content.DeepCopy()
	annotate(content, annotation, token)
	outcome, err := r.apply(ctx, step.With(content))
	if err != nil {
		return Wait{}, err
	}
	if outcome.Phase == api.ResourceFailed && !outcome.Unapplied {
		delay := min(firstRetry<<min(attempt.Failures, 10), lastRetry)
		attempt.Failures++
		attempt.Failure, attempt.NotBefore = text.Abridge(outcome.Message, maxFailure), metav1.NewTime(time.Now().Add(delay)).Rfc3339Copy()
		if err := r.Save(ctx); err != nil {
			return Wait{}, err
		}
		r.Failed(string(step.Event))
		return r.backOff(ctx, step)
	}
	if attempt.Failures > 0 && !outcome.Stuck {
		outcome.Message = "runs again; the last time it " + strings.TrimPrefix(attempt.Failure, "has ")
	}
	return Wait{Outcome: outcome}, nil
}

func (r Runner) beginAttempt(ctx context.Context, step Step, key string) error {
	r.Begin()
	if r.Progress.Attempt.Key != key {
		r.Progress.Attempt = objects.HookAttempt{Step: keyOf(step), Key: key, Of: step.ID}
	}
	r.Progress.Attempt.NotBefore = metav1.Time{}
	r.Applier.Inventory.Index()[step.ID].Ran = ""
	return r.Save(ctx)
}

// backOff returns the Wait between a failure and the next attempt.
func (r Runner) backOff(ctx context.Context, step Step) (wait Wait, err error) {
	if step.Schedule.DeleteOnFailure {
		err = r.delete(ctx, step.Entry)
	}
	attempt := r.Progress.Attempt
	return Wait{objects.Outcome{ID: step.ID, Phase: api.ResourceFailed, Message: attempt.Failure + "; it is tried again"}, attempt.NotBefore.Time}, err
}

// delete deletes the Job or Pod of an earlier attempt, even if it is annotated to be kept. Its pods must not overlap
// with the next attempt.
func (r Runner) delete(ctx context.Context, e objects.Entry) error {
	live, err := r.Applier.Clusters.Metadata(ctx, e)
	if err != nil || live == nil || live.DeletionTimestamp != nil || !r.Applier.Clusters.Owner.Owns(live) {
		return err
	}
	err = r.Applier.Permit.Delete(ctx, e, live, client.PropagationPolicy(metav1.DeletePropagationForeground), client.Preconditions{UID: &live.UID})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the last run of the hook %s: %w", e.ID, err)
	}
	return nil
}

func keyOf(steps ...Step) string {
	var parts []string
	for _, s := range steps {
		parts = append(parts, string(s.Event), s.Occasion, string(s.Location), s.Group, s.String(), fmt.Sprint(s.Schedule.Weight))
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// RunAfter applies the objects that the hooks need, and calls Run once they are there.
func (r Runner) RunAfter(ctx context.Context, needed []objects.Object, steps []Step) (*Wait, error) {
	outcomes, err := r.Applier.Apply(ctx, needed)
	if err != nil {
		return nil, err
	}
	for _, o := range outcomes {
		if o.Unapplied || o.Phase != api.ResourceReady && o.IsCRD() {
			return &Wait{Outcome: o}, r.Save(ctx)
		}
	}
	wait, err := r.Run(ctx, steps)
	if err != nil || wait == nil {
		return nil, err
	}
	return wait, r.Save(ctx)
}

// RetryIn returns when to reconcile again for a failed hook's next attempt. It is zero if w is nil or the hook has not failed.
func (w *Wait) RetryIn() time.Duration {
	if w == nil || w.Retry.IsZero() {
		return 0
	}
	return min(max(time.Until(w.Retry), time.Second), time.Minute)
}
