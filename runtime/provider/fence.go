package provider

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/text"
)

const (
	fencePoll = 150 * time.Millisecond
	// fencePatience is ten times what an API server needs to enforce a policy.
	fencePatience = 10 * time.Second
)

// fenceOwner tells this service's fence from any other in the cluster.
func (p *pass) fenceOwner() string { return p.serviceKind.GroupKind().String() + " " + p.key.String() }

// raiseFence halts until the fence is proved and has settled, or has turned out
// to be impossible in this cluster.
func (p *pass) raiseFence(ctx context.Context) error {
	if p.record.Unfenced {
		return nil
	}
	p.record.Fence = true
	if err := p.saveRecord(ctx); err != nil {
		return err
	}
	raising := waiting(api.ReasonRaisingFence, "Making sure that no new user resources can be created")
	proved, err := p.guard().RaiseFence(ctx, p.fenceOwner(), p.guardedScope())
	if proved {
		if left := p.fenceSettle - p.memory.fenceProved.elapsed(); left > 0 {
			return raising.retryAfter(left)
		}
		return nil
	}

	p.memory.fenceProved.reset()
	if refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err); err != nil && !refused {
		// A cluster that does not answer has not said that it cannot be fenced.
		p.memory.fenceTried.reset()
		return err
	}
	if p.memory.fenceTried.elapsed() < fencePatience {
		return raising.retryAfter(fencePoll)
	}
	cause := "the ControlPlane does not enforce the admission policy"
	if err != nil {
		cause = text.Cause(err)
	}
	consequence := "the service is removed and its CRDs are kept"
	if p.adapter != nil {
		consequence = "one that is created from now on may be lost"
	}
	p.notify(warningEvent, "FenceUnavailable", "New user resources cannot be refused, so "+consequence+": "+cause)
	p.record.Unfenced = true
	return p.saveRecord(ctx)
}

// liftFence removes a fence that may be up.
func (p *pass) liftFence(ctx context.Context) error {
	if !p.record.Fence {
		return nil
	}
	err := p.guard().LiftFence(ctx, p.fenceOwner())
	if apierrors.IsForbidden(err) {
		// A cluster that let no fence be raised may refuse to delete one, too.
		if up, readErr := p.fenceExists(ctx); readErr == nil && !up || apierrors.IsForbidden(readErr) && p.record.Unfenced {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	p.record.Fence = false
	return p.saveRecord(ctx)
}

// findFence looks, before the first install, for a fence that an earlier service
// object of this name could not lift.
func (p *pass) findFence(ctx context.Context) error {
	if p.record.Started || p.record.Fence {
		return nil
	}
	up, err := p.fenceExists(ctx)
	if p.record.Fence = up; apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (p *pass) fenceExists(ctx context.Context) (bool, error) {
	policy := metadataOf(admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"))
	err := p.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: guard.FenceName(p.fenceOwner())}, policy)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, client.IgnoreNotFound(err)
}
