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
	"github.com/spr/spr/runtime/internal/impact"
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
	// fencePatience is ten times as long as an API server needs to start enforcing a policy.
	fencePatience = 10 * time.Second
)

// FenceTimers times the raising of a fence. The zero value is ready to use.
type FenceTimers struct{ tried, proved stopwatch }

// PolicyFence is the fence of one service. The record notes the fence for as long as it may exist.
type PolicyFence struct {
	// ID distinguishes this service's fence from any other in the cluster.
	ID    string
	Owner objects.Owner
	// Scope is what the author guards in addition to the CRDs in the inventory.
	Scope guard.Scope
	// Settle is how long a proved fence takes to reach all API servers.
	Settle  time.Duration
	Records *record.Store
	Memory  *FenceTimers
	Clock   clock.PassiveClock
}

// Name returns the name of the admission policy and of its binding.
func (f PolicyFence) Name() string { return guard.FenceName(f.ID) }

// Hold returns a Stop until the fence exists, is proved to be enforced, and has settled. If the cluster cannot be fenced,
// Hold returns why. After StageFence, an unchanged fence is not proved again, because the stopping service's own webhooks
// could make the proof fail.
func (f PolicyFence) Hold(ctx context.Context, rec *record.Record, on platform.Clusters) (impossible string, err error) {
	g, scope := on.ControlPlane.Guard, impact.WithCRDs(f.Scope, rec)
	scope.Owners = rec.Teardown.Lineage.Owners
	raisedBefore := rec.Teardown.Stage.After(record.StageFence)
	if !rec.Teardown.Fence.MayExist() || raisedBefore && rec.Teardown.Fence != record.FenceUnproved {
		// Read before recording the fence: a cluster that refuses the read would also refuse to lift the fence.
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
	if _, webhookDown := apierror.Webhook(err); webhookDown && rec.Teardown.Stage.After(record.StageTeardown) {
		// A webhook that the stopping service has registered again would fail the proof for ever.
		_, _ = unregister(ctx, f.Owner.In(on), impact.Check{On: on, Owner: f.Owner, Record: rec}.Permit(impact.PermitOptions{Uninstall: true}), rec)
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

// keepTrying decides whether to retry a fence that is not enforced yet. err is the cause, if there is one.
func (f PolicyFence) keepTrying(err error) (impossible string, _ error) {
	f.Memory.proved.Reset()
	refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err != nil && !refused:
		// A cluster that does not answer may still support a fence.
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

func (f PolicyFence) Lift(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	*f.Memory = FenceTimers{}
	if !rec.Teardown.Fence.MayExist() {
		return nil
	}
	err := on.ControlPlane.Guard.LiftFence(ctx, f.ID)
	if apierrors.IsForbidden(err) {
		// A cluster that refused to create the fence may also refuse to delete it.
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

// LiftUpgradeFences removes the fences that an unfinished upgrade has left.
func (f PolicyFence) LiftUpgradeFences(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	return (&impact.Fences{Cluster: on.ControlPlane, Record: rec, Save: func(ctx context.Context) error { return f.Records.Save(ctx, rec) }}).LiftAll(ctx)
}

// Find runs before the first install. It records a fence that an earlier service object of this name could not lift.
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
