package impact

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/objects/apply"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/status"
)

// Permit implements objects.Permit for one reconcile. It has the only clients that can delete or change a CRD, and it
// checks each such write that has not just been checked. It is safe for concurrent use.
type Permit struct {
	check Check
	PermitOptions

	mu sync.Mutex
	// graph is read once, after began.
	graph ownerGraph
	began time.Time
	// cleared has the objects that may be deleted. They are judged together, because an object can have several owners.
	cleared []objects.Entry
	// clearedCRDs has the generation at which the change of a CRD to the plan's was checked behind its fence.
	clearedCRDs map[string]int64
}

type PermitOptions struct {
	// Fences is nil if the caller cannot raise any. A change that needs one is then checked just before the write.
	Fences *Fences
	// Platform is needed only to delete a HelmRelease there.
	Platform  client.Client
	HideNames bool
	// Uninstall is set if the tenant has deleted the service, or its cluster is gone. The teardown has then
	// checked for user resources, and the service's own objects are deleted with all their data.
	Uninstall bool
	// Counted, if set, gets the verdict of the last check of each CRD in an uninstall.
	Counted func(guard.Verdict)
}

// LocationPlatform is the location of an object on the platform cluster. It is never stored.
const LocationPlatform api.Location = "Platform"

func (c Check) Permit(options PermitOptions) *Permit {
	return &Permit{check: c, PermitOptions: options, graph: ownerGraph{}, began: time.Now(), clearedCRDs: map[string]int64{}}
}

func (p *Permit) deny(found Findings) error {
	if found = found.strict(); found.Blocks() {
		return &Denial{found, p.HideNames}
	}
	return nil
}

// Delete implements objects.Permit.
func (p *Permit) Delete(ctx context.Context, e objects.Entry, live client.Object, opts ...client.DeleteOption) error {
	cluster := p.Platform
	if on := p.check.On; e.Location == api.LocationWorkload {
		cluster = on.Workload.Client
	} else if e.Location == api.LocationControlPlane {
		cluster = on.ControlPlane.Client
	}
	var err error
	switch {
	case e.Location == LocationPlatform: // The platform cluster has no tenant's data.
	case e.IsNamespace():
		err = p.checkNamespace(ctx, e)
	case p.Uninstall && e.IsCRD():
		err = p.checkUnusedCRD(ctx, e)
	case !p.Uninstall:
		err = p.checkDelete(ctx, e)
	}
	if err != nil {
		return err
	}
	if policy := new(client.DeleteOptions).ApplyOptions(opts).PropagationPolicy; e.IsStatefulSet() && !p.Uninstall && ptr.Deref(policy, "") != metav1.DeletePropagationOrphan {
		if err := p.check.Owner.In(p.check.On).DisownClaims(ctx, e); err != nil {
			return err
		}
		opts = append(opts, client.Preconditions{UID: new(live.GetUID())}) // The resourceVersion has just changed.
	}
	return cluster.Delete(ctx, live, opts...)
}

// checkNamespace spares the tenant's namespaces, and a namespace on the workload cluster while it has a claim.
func (p *Permit) checkNamespace(ctx context.Context, e objects.Entry) error {
	claims, err := p.check.Owner.In(p.check.On).Claims(ctx, e.ID)
	if err == nil && (len(claims) > 0 || e.Location == api.LocationControlPlane) {
		return objects.ErrSkipObject
	}
	return err
}

// checkUnusedCRD spares a CRD that has resources. Our own resources count too: any that remain were meant to stay.
func (p *Permit) checkUnusedCRD(ctx context.Context, crd objects.Entry) error {
	clusters := p.check.Owner.In(p.check.On)
	tracer := NewTracer(clusters, p.check.Record)
	result := p.check.On.ControlPlane.Guard.Check(ctx, guard.Scope{CRDs: []string{crd.Name}, Exempt: p.check.Scope.Exempt, Dependent: tracer.Dependent})
	if p.Counted != nil {
		p.Counted(result.Verdict())
	}
	switch result.Verdict() {
	case guard.Clear:
		return nil
	case guard.Blocked:
		return objects.ErrSkipObject
	}
	if converts, _ := clusters.UsesConversionWebhook(ctx, crd); converts || apierror.Conversion(tracer.Err()) {
		return objects.ErrSkipObject // The webhook was deleted with the service, so the list may never work again.
	}
	return status.Failing(status.CheckFailed, "%s", result.Message())
}

func (p *Permit) checkDelete(ctx context.Context, e objects.Entry) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.cleared, func(other objects.Entry) bool { return other.ID == e.ID }) {
		return nil
	}
	all := append(slices.Clip(p.cleared), e)
	found, err := p.check.judge(ctx, Writes{Deleted: all}, p.graph)
	if err != nil {
		return err
	}
	// A hook or a dead admission webhook may have to be deleted before the conversion webhook can work again.
	if e.IsAdmission() || e.RunsToCompletion() || e.Hook && !e.IsCRD() {
		found.Unread = nil
	}
	if err := p.deny(found); err != nil {
		return err
	}
	if err := p.Fences.RefuseCreates(ctx, found.deletedCRDs, p.began); err != nil {
		return err
	}
	p.cleared = all
	return nil
}

// ClearPruning checks again what deleting the dropped objects would destroy, because applying the plan took time. It
// returns the objects that must be retained, and lets Delete delete the others.
func (p *Permit) ClearPruning(ctx context.Context, dropped []objects.Entry) (retain []objects.ID, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	found, err := p.check.Judge(ctx, Writes{Dropped: dropped})
	if err != nil || !found.deletes {
		if found.terminating {
			p.Fences.keep(forDeletes) // The garbage collector has yet to reach what those objects own.
		}
		return found.Retain, err
	}
	if err := p.deny(found); err != nil {
		return nil, err
	}
	if err := p.Fences.RefuseCreates(ctx, found.deletedCRDs, began); err != nil {
		return nil, err
	}
	p.cleared = append(p.cleared, slices.DeleteFunc(slices.Clone(dropped), func(e objects.Entry) bool { return apply.Retained(e) || slices.Contains(found.Retain, e.ID) })...)
	return found.Retain, nil
}

// ClearCRD lets ChangeCRD make a change that the upgrade's check has passed. If a new resource could be harmed, it first
// raises a fence and checks again.
func (p *Permit) ClearCRD(ctx context.Context, change crds.Change) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if risk := change.Risk(); risk.Expression != "" {
		if err := p.Fences.refuseAtRisk(ctx, change.Live.Name, risk, time.Now()); err != nil || p.check.migrating(change) {
			return err // A migration is checked again at its end.
		}
		if err := p.checkCRD(ctx, change); err != nil {
			return err
		}
	}
	p.clearedCRDs[change.Live.Name] = change.Live.Generation
	return nil
}

// ChangeCRD implements objects.Permit.
func (p *Permit) ChangeCRD(ctx context.Context, live, wanted *apiextensionsv1.CustomResourceDefinition, write func(client.Client) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change, cluster := crds.Change{Live: live, Wanted: wanted}, p.check.On.ControlPlane.Client
	if p.clearedCRDs[live.Name] != live.Generation {
		if err := p.checkBehindFence(ctx, change); err != nil {
			return err
		}
	}
	// Storing the old default avoids the loss. An upgrade has done that page by page, as a migration.
	if migration := p.check.migration(change); (!migration.Done || migration.Generation != live.Generation) && change.ChangesDefaults() {
		if err := (crds.Migrator{Client: cluster}).StoreDefaults(ctx, live); err != nil {
			return err
		}
	}
	err := write(cluster)
	if err != nil && !apierrors.IsConflict(err) {
		p.Fences.giveUp(live.Name) // The write may keep failing, and the tenant must be able to write meanwhile.
	}
	return err
}

// errNeedsMigration is for a repair, or for `init`. Only an upgrade migrates resources.
var errNeedsMigration = fmt.Errorf("%w: resources may be stored in an API version that it removes", objects.ErrWouldLose)

// checkBehindFence raises no fence for a change that is blocked anyway.
func (p *Permit) checkBehindFence(ctx context.Context, change crds.Change) error {
	began := time.Now()
	if err := p.checkCRD(ctx, change); err != nil {
		return err
	}
	if _, moves := change.Destination(); moves {
		return errNeedsMigration
	}
	if risk := change.Risk(); risk.Expression != "" {
		return p.Fences.refuseAtRisk(ctx, change.Live.Name, risk, began)
	}
	return nil
}

func (p *Permit) checkCRD(ctx context.Context, change crds.Change) error {
	found, err := p.check.Judge(ctx, Writes{CRDs: []crds.Change{change}})
	if err != nil {
		return err
	}
	denial := p.deny(found)
	if denial != nil {
		p.Fences.giveUp(change.Live.Name)
	}
	return denial
}
