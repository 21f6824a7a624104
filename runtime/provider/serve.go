package provider

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/text"
)

// serve is the pass for an object that is not deleted.
func (p *pass) serve(ctx context.Context) error {
	if _, err := p.readPolicy(); err != nil && p.hasPolicy() {
		p.warn(api.ReasonInvalidDeletionPolicy, err.Error())
	}
	if p.unmanaged() {
		return p.standBy(ctx)
	}
	if err := runSteps(ctx, p.requireControlPlane, p.admit, p.connect, p.findFence, p.liftFence); err != nil {
		return err
	}
	err := p.install(ctx, everything)
	if err == nil {
		err = p.warnOfUnmatchedKinds(ctx)
	}
	p.preview(ctx)
	return err
}

func (p *pass) unmanaged() bool {
	managed := p.obj.GetServiceSpec().Managed
	return managed != nil && !*managed
}

// standBy is the pass for an unmanaged service. It changes nothing of the service,
// and only lets go of a cluster that is gone, or looks if asked to.
func (p *pass) standBy(ctx context.Context) error {
	if p.record == nil {
		return nil
	}
	if err := runSteps(ctx, p.requireControlPlane, p.connect, p.liftFence); err != nil {
		return err
	}
	p.preview(ctx)
	return nil
}

// requireControlPlane also lets go of a cluster that has gone from under a living
// service object, whose request would otherwise hold the tenant's namespace for ever.
func (p *pass) requireControlPlane(ctx context.Context) error {
	if exists, err := p.tenant.HasCluster(ctx); exists || err != nil {
		return err
	}
	if p.record != nil {
		p.record.Stage = inventory.StageLeft
		if err := runSteps(ctx, p.connectToLeftWorkload, p.clearWorkload, p.release); err != nil {
			return err
		}
		p.record = nil
	}
	return waiting(api.ReasonWaitingForControlPlane,
		"The ControlPlane %s does not exist, or has no cluster. A service object needs a ControlPlane of the same namespace and name", p.key).untilWoken()
}

// admit makes the service a dependent of the config, which its record does, and
// waits for the hold that follows. What is being deleted takes no new dependents.
func (p *pass) admit(ctx context.Context) error {
	if p.config == nil {
		return p.noConfig()
	}
	if p.record == nil {
		if err := p.refuseTerminating(ctx); err != nil {
			return err
		}
		p.record = &inventory.Record{UID: p.obj.GetUID()}
		if err := p.saveRecord(ctx); err != nil {
			return err
		}
	}
	holds := p.holder()
	if p.record.Started || p.record.Lost || holds.Held(p.config) || holds.Waived(p.config) || operation(p.config) == api.OperationIgnore {
		return nil
	}
	return waiting(api.ReasonWaitingForConfig, "Waiting for the ProviderConfig %s to be held for this service", p.configName)
}

func (p *pass) noConfig() error {
	return waiting(api.ReasonWaitingForConfig, "The platform operator has to create the ProviderConfig %s", p.configName).untilWoken()
}

func (p *pass) refuseTerminating(ctx context.Context) error {
	if p.config.GetDeletionTimestamp() != nil {
		return waiting(api.ReasonWaitingForConfig, "The ProviderConfig %s is being deleted, and takes no new services", p.configName)
	}
	for _, ref := range p.references(p.config) {
		obj := metadataOf(ref.kind)
		if err := p.platform.Client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: ref.name}, obj); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the %s: %w", ref, err)
		}
		if obj.DeletionTimestamp != nil {
			return waiting(api.ReasonWaitingForConfig, "The %s, which the ProviderConfig names, is being deleted, and takes no new services", ref)
		}
	}
	return nil
}

// preview fills in the blockers of an object that is not deleted, if asked to.
func (p *pass) preview(ctx context.Context) {
	if p.obj.GetAnnotations()[p.group.PreviewDeletion()] != "true" {
		return
	}
	if h := asHalt(p.check(ctx), api.ReasonCheckFailed); h != nil && (h.failure || len(p.found.Failures) > 0) {
		p.warn("PreviewIncomplete", "The preview of the deletion is incomplete: "+h.message)
	}
}

// warnOfUnmatchedKinds waits for a ready service, which has had time to install
// the CRDs that it brings by itself.
func (p *pass) warnOfUnmatchedKinds(ctx context.Context) error {
	unmatched, err := p.guard().Unmatched(ctx, p.scope)
	if len(unmatched) > 0 {
		names := make([]string, len(unmatched))
		for i, m := range unmatched {
			names[i] = m.String()
		}
		p.warn("GuardedKindUnknown", "The provider guards kinds that the ControlPlane does not have, so they block nothing: "+text.List(slices.Compact(names), 5))
	}
	return err
}
