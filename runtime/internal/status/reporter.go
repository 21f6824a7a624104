package status

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	maxBlockerKinds = 64
	// quietConflicts is how many reconciles in a row may end in a write conflict before status shows it.
	quietConflicts = 5
	briefWait      = time.Second
)

// Outcome is how a reconcile ended.
type Outcome struct {
	// Stop is nil if the reconcile ran to its end.
	Stop *Stop
	// Record is nil if there is none, or it could not be read.
	Record *record.Record
	// Block is the zero value unless Stop blocks a deletion.
	Block record.Block
	// Unmanaged is set for a service that is left as it is.
	Unmanaged bool
	// Over is set if the service object no longer has our finalizer, and so gets no status.
	Over bool
}

// State returns the phase, and the reason and any message of the condition Ready.
func (o Outcome) State(deleted bool) (phase api.Phase, reason, message string) {
	switch stop := o.Stop; {
	case stop != nil && deleted:
		return api.PhaseTerminating, stop.Reason, stop.Message
	case o.Unmanaged:
		return api.PhaseUnmanaged, api.ReasonUnmanaged, "The service is left as it is until spec.managed is true"
	case stop != nil:
		return api.PhaseProgressing, stop.Reason, stop.Message
	default:
		return api.PhaseReady, api.ReasonReconcileSuccess, ""
	}
}

// Memory is what was last reported about one service object. The zero value is ready to use.
type Memory struct {
	// sent has the last message of each reason, so that each message becomes an Event only once.
	sent      map[string]string
	conflicts int
	// firstWait is the reason for which a new object has waited since waitingSince.
	firstWait    string
	waitingSince time.Time
	// own lists the types of the author's conditions, for a reconcile that has no record.
	own   []string
	known known
}

// Reporter reports on one service object.
type Reporter struct {
	Client  client.Client
	Events  events.EventRecorder
	Metrics Metrics
	Memory  *Memory
	// Service is the object as the reconcile read it.
	Service api.Service
	// OwnFields is set if the author has a Status.
	OwnFields bool
	// Available returns what tenants can order, or false if that is not known yet.
	Available func() ([]api.AvailableVersion, bool)
}

// Notes returns empty notes for a new reconcile.
func (r Reporter) Notes(ctx context.Context) *Notes {
	n := &Notes{Metrics: r.Metrics, secrets: text.Concealer{Piece: secretPiece}, settings: text.Concealer{Piece: settingPiece}, known: &r.Memory.known}
	for _, value := range n.known.values {
		n.secrets.Add(value)
	}
	n.send = func(e event) {
		e.message = n.hide(e.message)
		r.send(e)
		if r.Service.GetDeletionTimestamp() != nil || r.Service.GetUID() == "" {
			// The object's namespace may be terminating, and then accepts no Event.
			log.FromContext(ctx).Info(e.message, "reason", e.reason)
		}
	}
	return n
}

// Report sets the metrics, and writes status once if it has changed. withStatus returns a copy of the object with a status.
// Report returns the Stop from which to schedule the next reconcile.
func (r Reporter) Report(ctx context.Context, outcome Outcome, notes *Notes, withStatus func(api.ServiceStatus) api.Service) (*Stop, error) {
	outcome.Stop = notes.conceal(outcome.Stop)
	if r.retriesQuietly(outcome.Stop) {
		return Waiting(Retrying, "%s", outcome.Stop), nil
	}
	if left := r.grace(outcome); left > 0 && outcome.Stop.Retry == RetryOnChange {
		later := outcome.Stop.RetryAfter(left)
		later.Retry = RetryToReport
		return later, nil
	} else if left > 0 {
		return outcome.Stop, nil
	}
	key := client.ObjectKeyFromObject(r.Service)
	if outcome.Over {
		r.Metrics.update(key, record.Block{}, nil)
		r.Metrics.showFailingHook(key, &record.Record{})
		return outcome.Stop, nil
	}
	r.Metrics.update(key, outcome.Block, notes.found.Blockers)
	if outcome.Record != nil {
		r.Memory.own = outcome.Record.Status.Conditions
		r.Metrics.showFailingHook(key, outcome.Record)
	}
	fill := cmp.Or(notes.observed, &Observation{}).Fill
	status, announce := r.status(outcome, notes)
	after := withStatus(status)
	if fill != nil {
		fill(after)
		after.SetServiceStatus(status)
	}
	err := r.patch(ctx, after)
	if fill != nil && apierrors.IsInvalid(err) {
		// Invalid fields of the author's must not keep the rest of the status from being written.
		notes.Observed(Observation{Failure: notes.hide("the provider's own fields were refused: " + apierror.Text(schema.GroupKind{}, err))})
		outcome.Stop = cmp.Or(outcome.Stop, NotObserved(notes.observed.Failure))
		status, announce = r.status(outcome, notes)
		err = r.patch(ctx, withStatus(status))
	}
	announce()
	if err != nil {
		return nil, fmt.Errorf("writing status: %w", err)
	}
	return outcome.Stop, nil
}

// grace returns how much longer a new object's routine wait stays out of status. Most such waits are over by then, which
// saves each install two status writes and two Events.
func (r Reporter) grace(outcome Outcome) time.Duration {
	stop := outcome.Stop
	if stop == nil || stop.IsFailure() || !stop.Has(PartOfEveryInstall) ||
		outcome.Over || outcome.Unmanaged || r.Service.GetDeletionTimestamp() != nil || len(r.Service.GetServiceStatus().Conditions) > 0 {
		return 0
	}
	if r.Memory.firstWait != stop.Reason {
		r.Memory.firstWait, r.Memory.waitingSince = stop.Reason, time.Now()
	}
	return briefWait - time.Since(r.Memory.waitingSince)
}

// retriesQuietly counts write conflicts in a row, and reports whether this one should stay out of status.
func (r Reporter) retriesQuietly(stop *Stop) bool {
	if !stop.IsConflict() {
		r.Memory.conflicts = 0
		return false
	}
	r.Memory.conflicts++
	return r.Memory.conflicts <= quietConflicts
}

// status builds the whole status from this reconcile. announce sends the Events for what is new in it.
func (r Reporter) status(outcome Outcome, notes *Notes) (status api.ServiceStatus, announce func()) {
	all := resources(outcome.Record, notes.outcomes)
	upgrade, blockers := r.upgradeBlock(outcome, notes), notes.found.Blockers
	if notes.finder == nil {
		blockers = upgrade.Blockers
	}
	status = api.ServiceStatus{
		ObservedGeneration: r.Service.GetGeneration(),
		Blockers:           blockers[:min(len(blockers), maxBlockerKinds)],
		Resources:          bounded(all),
	}
	status.AvailableVersions = r.Service.GetServiceStatus().AvailableVersions
	if available, known := r.Available(); known {
		status.AvailableVersions = available
	}
	status.AppliedVersion = r.Service.GetServiceStatus().AppliedVersion
	if outcome.Record != nil {
		status.AppliedVersion = outcome.Record.Upgrade.Applied.Version
	} else if !outcome.Stop.IsFailure() {
		status.AppliedVersion = ""
	}
	warnings := slices.Clone(notes.warnings)
	if len(status.Resources) < len(all) {
		warnings = append(warnings, event{kind: corev1.EventTypeWarning, reason: "ResourcesOmitted", message: fmt.Sprintf("status.resources has no room for all %d objects", len(all))})
	}

	stop, deleted := outcome.Stop, r.Service.GetDeletionTimestamp() != nil
	var reason, message string
	status.Phase, reason, message = outcome.State(deleted)
	if status.Phase == api.PhaseReady {
		message = notes.ready
	}
	ready := status.Phase == api.PhaseReady || status.Phase == api.PhaseUnmanaged

	full := message
	for _, w := range warnings {
		full += ". " + w.message
	}
	c := Conditions{Generation: r.Service.GetGeneration(), Previous: r.Service.GetServiceStatus().Conditions}
	changed := c.Set(api.ConditionReady, ready, reason, full)
	if outcome.Block.Reason != "" {
		c.Set(api.ConditionDeletionBlocked, true, reason, message)
		c.List[len(c.List)-1].LastTransitionTime = outcome.Block.Since
	} else if deleted {
		c.Set(api.ConditionDeletionBlocked, false, api.ReasonNothingBlocks, "Nothing blocks the deletion")
	}
	if upgrade.Reason != "" {
		c.Set(api.ConditionUpgradeBlocked, true, upgrade.Reason, upgrade.Message)
	}
	for _, other := range []*Condition{notes.pending, notes.preview} {
		if other != nil {
			c.Set(other.Type, other.True, other.Reason, other.Message)
		}
	}
	c.setAuthors(notes.observed, r.Memory.own)
	status.Conditions = c.withOthers(r.Memory.own)

	headline := event{kind: corev1.EventTypeNormal, reason: reason, message: message}
	if !ready && (stop.Severity != InProgress || stop.Has(BlocksDeletion)) {
		headline.kind = corev1.EventTypeWarning
		// The count of blockers may change every second, so only a failure gets a new Event for a new message.
		changed = changed || stop.IsFailure() && r.Memory.sent[reason] != message
	}
	return status, func() {
		if changed {
			r.send(headline)
		}
		r.sendWarnings(headline, warnings)
	}
}

// upgradeBlock returns what blocks the upgrade. A reconcile that stopped before its check repeats the previous condition.
func (r Reporter) upgradeBlock(outcome Outcome, notes *Notes) UpgradeBlock {
	previous := meta.FindStatusCondition(r.Service.GetServiceStatus().Conditions, api.ConditionUpgradeBlocked)
	switch rec := outcome.Record; {
	case notes.upgrade != nil:
		return *notes.upgrade
	case previous == nil || previous.ObservedGeneration != r.Service.GetGeneration() || rec == nil || rec.Upgrade.HoldID == "" || rec.Teardown.Stage != record.StageServing:
		return UpgradeBlock{}
	default:
		return UpgradeBlock{Cause: Cause{Reason: previous.Reason}, Message: previous.Message}
	}
}

// sendWarnings sends the warnings that the previous reconcile did not have.
func (r Reporter) sendWarnings(headline event, warnings []event) {
	sent := map[string]string{headline.reason: headline.message}
	for _, w := range warnings {
		sent[w.reason] = w.message
		if r.Memory.sent[w.reason] != w.message {
			r.send(w)
		}
	}
	r.Memory.sent = sent
}

func (r Reporter) send(e event) {
	var related runtime.Object
	if e.about != nil {
		// The recorder merges Events that differ only in their message, so the message's checksum goes into the reference.
		related = &corev1.ObjectReference{Kind: e.about.Kind, Namespace: e.about.Namespace, Name: e.about.Name, FieldPath: fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(e.message)))}
	}
	r.Events.Eventf(r.Service, related, e.kind, e.reason, "Reconcile", "%s", text.Truncate(e.message, text.MaxMessage))
}
