package guarding

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/access"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/kube"
	"github.com/spr/spr/runtime/internal/refusal"
	"github.com/spr/spr/runtime/internal/report"
	"github.com/spr/spr/runtime/internal/schedule"
	"github.com/spr/spr/runtime/internal/selfmade"
	"github.com/spr/spr/runtime/internal/text"
)

const (
	fencePoll = 50 * time.Millisecond
	// fencePatience is ten times what an API server needs to enforce a policy.
	fencePatience = 10 * time.Second
)

// Memory times the raising of a fence. The zero value is ready to use.
type Memory struct{ tried, proved schedule.Stopwatch }

// Fence is the fence of one service. It is on record for as long as it may be up.
type Fence struct {
	// Owner tells this service's fence from any other in the cluster.
	Owner string
	// Mark is that of the service's objects.
	Mark inventory.Owner
	// Scope is what the author added to the CRDs on record.
	Scope guard.Scope
	// Settle is the time for a proved fence to reach all API servers.
	Settle  time.Duration
	Records *inventory.Store
	Memory  *Memory
	Clock   clock.PassiveClock
}

// Name is that of the admission policy and its binding.
func (f Fence) Name() string { return guard.FenceName(f.Owner) }

// Hold halts until the fence is up, is proved and has settled. Past the stage that
// first raises it, one that nobody has touched needs no new proof, which the stopping
// service's own webhooks could fail. If the cluster cannot be fenced, it returns why.
func (f Fence) Hold(ctx context.Context, record *inventory.Record, on access.Clusters) (impossible string, err error) {
	g, scope := on.ControlPlane.Guard, withCRDs(f.Scope, record)
	scope.Owners = record.Lineage.Owners
	raisedBefore := record.Stage.After(inventory.StageFence)
	if !record.Fence || raisedBefore && !record.Unproved {
		// The look comes first: a cluster that refuses it would refuse the lifting too.
		intact, err := g.FenceIntact(ctx, f.Owner, scope)
		if err != nil {
			return f.keepTrying(err)
		}
		f.Memory.tried.Reset()
		if intact && record.Fence {
			return "", nil
		}
		record.Fence, record.Unproved = true, raisedBefore
		f.Memory.proved.Reset()
		if err := f.Records.Save(ctx, record); err != nil {
			return "", err
		}
	}

	proved, err := g.RaiseFence(ctx, f.Owner, scope)
	if err != nil && record.Stage.After(inventory.StageTeardown) && webhookDown(err) {
		// A webhook that the stopping service has registered again would fail the proof for ever.
		_, _ = selfmade.Unregister(ctx, on.For(f.Mark), record)
	}
	if !proved {
		return f.keepTrying(err)
	}
	f.Memory.tried.Reset()
	if left := f.Settle - f.Memory.proved.Elapsed(f.Clock); left > 0 {
		return "", raising(left)
	}
	record.Unproved = false
	return "", f.Records.Save(ctx, record)
}

func webhookDown(err error) bool {
	_, down := refusal.Webhook(err)
	return down
}

// keepTrying is for a fence that does not hold, because of err if that is not nil.
func (f Fence) keepTrying(err error) (impossible string, _ error) {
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
	return report.Waiting(api.ReasonRaisingFence, "Making sure that no new user resources can be created").RetryAfter(retry)
}

// Lift removes a fence that may be up.
func (f Fence) Lift(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	*f.Memory = Memory{}
	if !record.Fence {
		return nil
	}
	err := on.ControlPlane.Guard.LiftFence(ctx, f.Owner)
	if apierrors.IsForbidden(err) {
		// A cluster that let no fence be raised may refuse to delete one, too.
		if up, readErr := f.exists(ctx, on); readErr == nil && !up || apierrors.IsForbidden(readErr) && record.Unfenced {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	record.Fence = false
	return f.Records.Save(ctx, record)
}

// Find puts on record, before the first install, a fence that an earlier service
// object of this name could not lift.
func (f Fence) Find(ctx context.Context, record *inventory.Record, on access.Clusters) error {
	if record.Started || record.Fence {
		return nil
	}
	up, err := f.exists(ctx, on)
	if apierrors.IsForbidden(err) {
		return nil
	}
	record.Fence = up
	return err
}

func (f Fence) exists(ctx context.Context, on access.Clusters) (bool, error) {
	policy := kube.Metadata(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"))
	err := on.ControlPlane.Client.Get(ctx, client.ObjectKey{Name: f.Name()}, policy)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, client.IgnoreNotFound(err)
}
