package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/text"
)

// unreachableGrace is how long orphan and force try a ControlPlane, so that one
// dropped request does not decide what stays there.
const unreachableGrace = 10 * time.Second

// uninstall does what the deletion policy says. It returns nil only when the
// record says that we are done with the ControlPlane, or there is no record.
func (p *pass) uninstall(ctx context.Context) error {
	var err error
	p.policy, err = p.readPolicy()
	if p.record != nil && (p.record.Stage == inventory.StageDone || p.record.Stage == inventory.StageLeft) {
		return nil
	}
	if p.policy != api.PolicyOrphan && p.policy != api.PolicyForce {
		p.memory.unreachable.reset()
	}
	if err != nil {
		return p.holdForPolicy(ctx, err)
	}
	hasCluster, err := p.tenant.HasCluster(ctx)
	switch {
	case err != nil:
		return err
	case !hasCluster && p.policy != api.PolicyOrphan:
		// Even with no record, which goes with the cluster's tenant namespace.
		return p.leaveCluster(ctx, "ControlPlaneGone", "The ControlPlane has no cluster, so there is nothing to remove from it")
	case p.record == nil || !p.record.Started && !p.record.Lost && !p.record.Fence:
		return p.finish(ctx, hasCluster && p.policy != api.PolicyOrphan)
	case p.policy == api.PolicyOrphan:
		return p.orphan(ctx, hasCluster)
	case p.policy == api.PolicyForce:
		return p.force(ctx)
	}
	if err := p.connect(ctx); errors.Is(err, platform.ErrPending) {
		return waiting(api.ReasonCheckFailed, "Cannot check for user resources without access: %s", err)
	} else if err != nil {
		return err
	}
	return runSteps(ctx, p.rebuild, p.tearDown)
}

// holdForPolicy keeps the service in order while nobody knows what the tenant wants.
func (p *pass) holdForPolicy(ctx context.Context, invalid error) error {
	if p.record == nil || !p.record.Started || !p.canRetreat() {
		return invalid
	}
	if hasCluster, _ := p.tenant.HasCluster(ctx); !hasCluster || p.connect(ctx) != nil {
		return asHalt(invalid, "").retrySoon()
	}
	return p.retreat(ctx, invalid)
}

// orphan leaves the ControlPlane as it is, but for a fence.
func (p *pass) orphan(ctx context.Context, hasCluster bool) error {
	if hasCluster && p.record.Fence {
		if err := runSteps(ctx, p.connectControlPlane, p.liftFence); err != nil {
			if p.memory.unreachable.elapsed() < unreachableGrace {
				return p.keepTrying(err)
			}
			p.reportFenceLeft()
		}
	}
	p.notify(normalEvent, "Orphaned", "The service is left in the ControlPlane as it is. A new service object of this name will adopt it")
	return p.finish(ctx, false)
}

// force removes the service whatever blocks, and keeps what holds the tenant's data.
func (p *pass) force(ctx context.Context) error {
	err := p.connectControlPlane(ctx)
	if err == nil {
		probe := metadataOf(corev1.SchemeGroupVersion.WithKind("Namespace"))
		err = p.clusters.ControlPlane.Get(ctx, client.ObjectKey{Name: metav1.NamespaceDefault}, probe)
	}
	if err == nil {
		p.memory.unreachable.reset()
		return runSteps(ctx, p.connectWorkload, p.rebuild, p.tearDown)
	}
	if p.memory.unreachable.elapsed() < unreachableGrace {
		return p.keepTrying(err)
	}
	if p.record.Fence {
		p.reportFenceLeft()
	}
	return p.leaveCluster(ctx, "ControlPlaneUnreachable", "The service stays in the ControlPlane, which could not be reached: "+text.Cause(err))
}

func (p *pass) keepTrying(cause error) error {
	return waiting(api.ReasonWaitingForAccess, "Trying the ControlPlane for %s before going on without it: %s", unreachableGrace, text.Cause(cause)).retryAfter(time.Second)
}

func (p *pass) reportFenceLeft() {
	p.notify(warningEvent, "FenceLeft", fmt.Sprintf("A fence may still refuse new resources in the ControlPlane. Remove it there with: "+
		"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy %s", guard.FenceName(p.fenceOwner())))
}

// leaveCluster cleans up what lies outside a ControlPlane that we cannot enter.
func (p *pass) leaveCluster(ctx context.Context, reason, message string) error {
	p.clusters.ControlPlane = nil
	err := runSteps(ctx, p.connectToLeftWorkload, p.hookStep(p.teardown), p.clearWorkload, p.hookStep(p.afterTeardown))
	if err != nil {
		return err
	}
	if p.adapter != nil {
		message += ". The provider's Delete needs that cluster, so what it made on other clusters stays"
	}
	p.notify(warningEvent, reason, message)
	return p.finish(ctx, false)
}

// finish records that access is never to be requested again. If patient, the
// platform is then awaited while it revokes that access.
func (p *pass) finish(ctx context.Context, patient bool) error {
	if p.record == nil {
		return nil
	}
	if p.record.Stage = inventory.StageLeft; patient {
		p.record.Stage = inventory.StageDone
	}
	if !p.store.Exists() {
		return nil // The record is lost, and its namespace may be terminating.
	}
	return p.saveRecord(ctx)
}

// release gives up all that we have on the platform cluster. The record goes
// last: it is what holds the config, and what says that the release has begun.
func (p *pass) release(ctx context.Context) error {
	if p.record == nil {
		return nil
	}
	patient := p.record.Stage == inventory.StageDone
	if patient {
		// The cluster may go, or the tenant lose patience, while we wait.
		hasCluster, err := p.tenant.HasCluster(ctx)
		if err != nil {
			return err
		}
		patient = hasCluster && p.policy != api.PolicyOrphan
	}
	if err := p.tenant.Release(ctx, patient); errors.Is(err, platform.ErrPending) {
		return waiting(api.ReasonReleasingAccess, "Done with the ControlPlane, and %s", err).untilWoken()
	} else if err != nil {
		return err
	}
	// An orphaned service keeps its stored objects, so that adoption changes nothing.
	if p.policy != api.PolicyOrphan {
		if err := p.forgetStored(ctx); err != nil {
			return err
		}
	}
	return p.store.Delete(ctx)
}

// tidyUp is the pass for a service object that is gone. If it left a record,
// someone removed the finalizer by hand. Nobody asked us to remove the service,
// so it is orphaned.
func (p *pass) tidyUp(ctx context.Context) (reconcile.Result, error) {
	p.policy = api.PolicyOrphan
	err := p.readRecord(ctx)
	if err == nil && p.record != nil {
		var hasCluster bool
		if hasCluster, err = p.tenant.HasCluster(ctx); err == nil {
			err = runSteps(ctx, func(ctx context.Context) error { return p.orphan(ctx, hasCluster) }, p.release)
		}
	}
	if err != nil {
		return p.requeue(ctx, asHalt(err, api.ReasonReconcileError).retrySoon()) // No watch wakes an object that is gone.
	}
	p.tenants.forget(p.key)
	return reconcile.Result{}, nil
}
