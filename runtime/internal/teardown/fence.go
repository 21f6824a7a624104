package teardown

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

const (
	fencePoll = 50 * time.Millisecond
	// fencePatience is ten times what an API server needs to enforce a policy.
	fencePatience = 10 * time.Second
)

// FenceTimers times the raising of a fence. The zero value is ready to use.
type FenceTimers struct{ tried, proved stopwatch }

// PolicyFence is the fence of one service. It is on record for as long as it may be up.
type PolicyFence struct {
	// ID tells this service's fence from any other in the cluster.
	ID    string
	Owner objects.Owner
	// Scope is what the author added to the CRDs on record.
	Scope guard.Scope
	// Settle is the time for a proved fence to reach all API servers.
	Settle  time.Duration
	Records *record.Store
	Memory  *FenceTimers
	Clock   clock.PassiveClock
}

// Name is that of the admission policy and its binding.
func (f PolicyFence) Name() string { return guard.FenceName(f.ID) }

// Hold halts until the fence is up, is proved and has settled. Past the stage that
// first raises it, one that nobody has touched needs no new proof, which the stopping
// service's own webhooks could fail. If the cluster cannot be fenced, it returns why.
func (f PolicyFence) Hold(ctx context.Context, rec *record.Record, on platform.Clusters) (impossible string, err error) {
	g, scope := on.ControlPlane.Guard, withCRDs(f.Scope, rec)
	scope.Owners = rec.Teardown.Lineage.Owners
	raisedBefore := rec.Teardown.Stage.After(record.StageFence)
	if !rec.Teardown.Fence.MayExist() || raisedBefore && rec.Teardown.Fence != record.FenceUnproved {
		// The look comes first: a cluster that refuses it would refuse the lifting too.
		intact, err := g.FenceIntact(ctx, f.ID, scope)
		if err != nil {
			return f.keepTrying(err)
		}
		f.Memory.tried.Reset()
		if intact && rec.Teardown.Fence.MayExist() {
			return "", nil
		}
		rec.Teardown.Fence = record.FenceUp
		if raisedBefore {
			rec.Teardown.Fence = record.FenceUnproved
		}
		f.Memory.proved.Reset()
		if err := f.Records.Save(ctx, rec); err != nil {
			return "", err
		}
	}

	proved, err := g.RaiseFence(ctx, f.ID, scope)
	if err != nil && rec.Teardown.Stage.After(record.StageTeardown) && webhookDown(err) {
		// A webhook that the stopping service has registered again would fail the proof for ever.
		_, _ = unregister(ctx, f.Owner.In(on), rec)
	}
	if !proved {
		return f.keepTrying(err)
	}
	f.Memory.tried.Reset()
	if left := f.Settle - f.Memory.proved.Elapsed(f.Clock); left > 0 {
		return "", raising(left)
	}
	rec.Teardown.Fence = record.FenceUp
	return "", f.Records.Save(ctx, rec)
}

func webhookDown(err error) bool {
	_, down := apierror.Webhook(err)
	return down
}

// keepTrying is for a fence that does not hold, because of err if that is not nil.
func (f PolicyFence) keepTrying(err error) (impossible string, _ error) {
	f.Memory.proved.Reset()
	refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err != nil && !refused:
		// A cluster that does not answer has not said that it cannot be fenced.
		f.Memory.tried.Reset()
		return "", err
	case f.Memory.tried.Elapsed(f.Clock) < fencePatience:
		return "", raising(max(fencePoll, f.Memory.tried.Elapsed(f.Clock)/20))
	case err != nil:
		return text.Cause(err), nil
	default:
		return "the ControlPlane does not enforce the admission policy", nil
	}
}

func raising(retry time.Duration) error {
	return interruption{leaveAlone, status.Waiting(status.RaisingFence, "Making sure that no new user resources can be created").RetryAfter(retry)}
}

// Lift removes a fence that may be up.
func (f PolicyFence) Lift(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	*f.Memory = FenceTimers{}
	if !rec.Teardown.Fence.MayExist() {
		return nil
	}
	err := on.ControlPlane.Guard.LiftFence(ctx, f.ID)
	if apierrors.IsForbidden(err) {
		// A cluster that let no fence be raised may refuse to delete one, too.
		if up, readErr := f.exists(ctx, on); readErr == nil && !up || apierrors.IsForbidden(readErr) && rec.Teardown.Fence.Unavailable() {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	if rec.Teardown.Fence.Unavailable() {
		rec.Teardown.Fence = record.FenceSkipped
	} else {
		rec.Teardown.Fence = record.FenceDown
	}
	return f.Records.Save(ctx, rec)
}

// Find puts on record, before the first install, a fence that an earlier service
// object of this name could not lift.
func (f PolicyFence) Find(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if rec.Inventory.State == objects.Installed || rec.Teardown.Fence.MayExist() {
		return nil
	}
	up, err := f.exists(ctx, on)
	if apierrors.IsForbidden(err) {
		return nil
	}
	if up {
		rec.Teardown.Fence = record.FenceUp
	}
	return err
}

func (f PolicyFence) exists(ctx context.Context, on platform.Clusters) (bool, error) {
	policy := kube.Metadata(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"))
	err := on.ControlPlane.Client.Get(ctx, client.ObjectKey{Name: f.Name()}, policy)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, client.IgnoreNotFound(err)
}
