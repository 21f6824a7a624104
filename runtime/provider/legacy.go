package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/legacy"
	"github.com/spr/spr/runtime/internal/text"
)

// legacyTimeout is generous, because this code was written with no deadline in mind.
const legacyTimeout = 5 * time.Minute

// legacyReport is what a call of a migrated provider's code came to.
type legacyReport struct {
	// obj has the status that the code set.
	obj    api.Service
	result reconcile.Result
	err    error
	// ready is the zero value if the code did not set the condition.
	ready metav1.Condition
}

type legacyMethod func(context.Context, api.Service, api.Config, legacy.Clusters) (reconcile.Result, error)

// callLegacy gives the code a status without the runtime's own conditions, so that
// whatever it says afterwards is news.
func (p *pass) callLegacy(ctx context.Context, method legacyMethod) legacyReport {
	var r legacyReport
	clusters := legacy.Clusters{ControlPlane: p.memory.controlPlane.granted()}
	if p.workload {
		clusters.Workload = p.memory.workload.granted()
	}
	r.err = p.callAuthor(ctx, legacyTimeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		status := obj.GetServiceStatus()
		status.Phase, status.Conditions = "", authorsConditions(status)
		obj.SetServiceStatus(status)
		r.obj = obj
		r.result, err = method(ctx, obj, cfg, clusters)
		return err
	})
	if ready := meta.FindStatusCondition(r.obj.GetServiceStatus().Conditions, api.ConditionReady); ready != nil {
		r.ready = *ready
	}
	if r.err != nil {
		log.FromContext(ctx).Error(r.err, "The provider's own code failed")
	}
	p.authored = r.obj
	return r
}

func (c connection) granted() legacy.Cluster {
	return legacy.Cluster{Config: rest.CopyConfig(c.config), Secret: c.credentials.Secret}
}

func authorsConditions(status api.ServiceStatus) []metav1.Condition {
	return slices.DeleteFunc(slices.Clone(status.Conditions), func(c metav1.Condition) bool {
		return c.Type == api.ConditionReady || c.Type == api.ConditionDeletionBlocked
	})
}

// message prefers what the code told the tenant, which may hide details on purpose,
// unless that is only what it says at the start of every call.
func (r legacyReport) message() string {
	routine := slices.Contains([]string{"", "Reconciling", "Terminating", api.ReasonReconcileSuccess}, r.ready.Reason)
	if r.err != nil && (routine || r.ready.Message == "") {
		return text.Cause(r.err)
	}
	if blocked := meta.FindStatusCondition(r.obj.GetServiceStatus().Conditions, api.ConditionDeletionBlocked); blocked != nil && blocked.Status == metav1.ConditionTrue {
		return blocked.Message
	}
	return cmp.Or(r.ready.Message, "it has not finished")
}

// createOrUpdate stands in for install.
func (p *pass) createOrUpdate(ctx context.Context) error {
	if p.config == nil {
		return p.noConfig()
	}
	if err := p.claimInstallation(ctx); err != nil {
		return err
	}
	r := p.callLegacy(ctx, p.service.CreateOrUpdate)
	if r.result.RequeueAfter > 0 {
		p.renewal = time.Now().Add(r.result.RequeueAfter)
	}
	switch {
	case r.err != nil:
		return failing(api.ReasonReconcileError, "%s", r.message())
	case r.ready.Status == metav1.ConditionFalse || r.ready.Status == metav1.ConditionUnknown:
		return waiting(cmp.Or(r.ready.Reason, api.ReasonWaitingForResources), "%s", r.message()).retryAfter(r.result.RequeueAfter)
	}
	p.record.Served = true
	return p.saveRecord(ctx)
}

// claimInstallation stands in for announce. There is nothing to list, and a service
// that was found with no record is one that ran before the migration.
func (p *pass) claimInstallation(ctx context.Context) error {
	p.record.Served = p.record.Served || p.record.Lost
	p.record.Started, p.record.Lost = true, false
	return p.saveRecord(ctx)
}

// deleteLegacy stands in for the Teardown hook.
func (p *pass) deleteLegacy(ctx context.Context) error {
	if p.config == nil {
		return waiting(api.ReasonHookPending, "The provider needs the ProviderConfig %s to remove the service; the platform operator has to create it", p.configName)
	}
	r := p.callLegacy(ctx, p.service.Delete)
	phase := r.obj.GetServiceStatus().Phase
	switch complained := r.ready.Status == metav1.ConditionFalse && phase != "" && phase != api.PhaseTerminating; {
	case r.err != nil:
		return failing(api.ReasonHookPending, "Removing the service failed: %s", r.message())
	case !r.result.IsZero():
		return waiting(api.ReasonHookPending, "Removing the service: %s", r.message()).retryAfter(r.result.RequeueAfter)
	case complained && p.record.Served:
		// Providers swallow errors that they blame on the tenant, such as a version that is no longer offered.
		return failing(api.ReasonHookPending, "The service was not removed: %s", r.message())
	case complained:
		p.notify(warningEvent, "DeleteUnconfirmed", fmt.Sprintf("The service never became ready, and parts of it may stay: %s", r.message()))
	}
	return nil
}

// withAuthored lays the runtime's status over the one that a migrated provider keeps.
func (p *pass) withAuthored(status api.ServiceStatus) api.Service {
	obj := cmp.Or(p.authored, p.obj).DeepCopyObject().(api.Service)
	if p.adapter != nil {
		own := obj.GetServiceStatus()
		status.Conditions = append(status.Conditions, authorsConditions(own)...)
		if p.authored != nil && status.Phase == api.PhaseProgressing && own.Phase != "" && own.Phase != api.PhaseReady {
			status.Phase = own.Phase
		}
		obj.SetResourceVersion(p.obj.GetResourceVersion()) // The code may have written the object.
	}
	obj.SetServiceStatus(status)
	return obj
}
