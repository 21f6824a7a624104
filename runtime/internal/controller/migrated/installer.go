package migrated

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/plan"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/providerconfig"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/internal/teardown"
	"github.com/spr/spr/runtime/internal/upgrade"
)

// timeout is generous, because this code was written with no deadline in mind.
const timeout = 5 * time.Minute

type Installer struct {
	Code    *Code
	Service api.Service
	// Undecodable is set if the spec of Service is incomplete. See plan.AuthorInput.
	Undecodable error
	Config      providerconfig.Current
	Records     *record.Store
	Notes       *status.Notes

	// authored is the object with the status that the code last set.
	authored api.Service
}

// Apply calls CreateOrUpdate, which cannot skip waves.
func (i *Installer) Apply(ctx context.Context, rec *record.Record, on platform.Clusters, _ ...objects.Wave) upgrade.Outcome {
	if err := i.createOrUpdate(ctx, rec, on); err != nil {
		return upgrade.Outcome{Verdict: upgrade.Stopped, Err: err}
	}
	return upgrade.Outcome{}
}

func (i *Installer) createOrUpdate(ctx context.Context, rec *record.Record, on platform.Clusters) error {
	if err := i.Config.Require(); err != nil {
		return err
	}
	if i.Undecodable != nil {
		return plan.RefuseSpec(i.Undecodable)
	}
	if err := i.Rebuild(ctx, rec, on); err != nil {
		return err
	}
	release, err := i.Code.takeTurn(ctx)
	if err != nil {
		return err
	}
	r := i.call(ctx, on, i.Code.CreateOrUpdate)
	release()
	if r.result.RequeueAfter > 0 {
		i.Notes.DueAt(time.Now().Add(r.result.RequeueAfter))
	}
	switch {
	case r.err != nil:
		return status.Failing(status.ReconcileError, "%s", r.message())
	case r.ready.Status == metav1.ConditionFalse || r.ready.Status == metav1.ConditionUnknown:
		cause := status.WaitingForResources
		if r.ready.Reason != "" {
			cause = status.Cause{Reason: r.ready.Reason}
		}
		return status.Waiting(cause, "%s", r.message()).RetryAfter(r.result.RequeueAfter)
	}
	i.Notes.Ready("The service is ready")
	rec.Migrated.WasReady = true
	return i.Records.Save(ctx, rec)
}

// Rebuild only records the service as installed. A service with no record ran before the migration, so it counts as having
// been ready.
func (i *Installer) Rebuild(ctx context.Context, rec *record.Record, _ platform.Clusters) error {
	rec.Migrated.WasReady = rec.Migrated.WasReady || rec.Inventory.State == objects.Lost
	rec.Inventory.MarkInstalled()
	return i.Records.Save(ctx, rec)
}

// FindUnrecorded does nothing, because the code's objects have no owner annotation.
func (*Installer) FindUnrecorded(context.Context, *record.Record, platform.Clusters) error {
	return nil
}

// Remove calls Delete, which removes the whole service in one stage.
func (i *Installer) Remove(ctx context.Context, rec *record.Record, on platform.Clusters, part teardown.Part) error {
	if part.Stage != record.StageTeardown {
		return nil
	}
	// Waiting for other tenants may take long, so the gate is asked afterwards.
	release, err := i.Code.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := part.Gate(ctx, objects.Entry{}); err != nil {
		return err
	}
	if i.Config.Object == nil {
		return status.Waiting(status.HookPending, "The provider needs the ProviderConfig %s to remove the service; the platform operator has to create it", i.Config.Name())
	}
	if i.Undecodable != nil {
		// No applied spec is recorded, and the spec may say what the code must not delete.
		return status.Failing(status.HookPending, "The provider needs the spec to remove the service, and %s", text.Cause(i.Undecodable))
	}
	r := i.call(ctx, on, i.Code.Delete)
	phase := r.obj.GetServiceStatus().Phase
	switch complained := r.ready.Status == metav1.ConditionFalse && phase != "" && phase != api.PhaseTerminating; {
	case r.err != nil:
		i.Notes.Metrics.CountHookFailure("Delete")
		return status.Failing(status.HookPending, "Removing the service failed: %s", r.message())
	case !r.result.IsZero():
		return status.Waiting(status.HookPending, "Removing the service: %s", r.message()).RetryAfter(r.result.RequeueAfter)
	case complained && rec.Migrated.WasReady:
		// Providers swallow errors that they blame on the tenant, such as a version that is no longer offered.
		return status.Failing(status.HookPending, "The service was not removed: %s", r.message())
	case complained:
		i.Notes.WarningEvent("DeleteUnconfirmed", "The service never became ready, and parts of it may stay: "+r.message())
	}
	return nil
}

// UsesWorkload returns false, because only Delete knows what is on the workload cluster.
func (*Installer) UsesWorkload(*record.Record) bool { return false }

// ReportLeftovers sends an Event if Delete could not run.
func (i *Installer) ReportLeftovers(_ context.Context, rec *record.Record, on platform.Clusters) (bool, error) {
	if on.ControlPlane == nil && rec.Inventory.State != objects.NotInstalled {
		i.Notes.WarningEvent("DeleteSkipped", "The provider's Delete cannot run, so what it made on other clusters stays")
	}
	return false, nil
}

// DeleteStored does nothing, because a migrated provider stores no objects.
func (*Installer) DeleteStored(context.Context) error { return nil }

// WithStatus merges the runtime's status into the status that the provider's code has set.
func (i *Installer) WithStatus(next api.ServiceStatus) api.Service {
	obj := cmp.Or(i.authored, i.Service).DeepCopyObject().(api.Service)
	own := obj.GetServiceStatus()
	// The code was also given the conditions of other controllers, so its version of all but the runtime's conditions wins.
	next.Conditions = slices.DeleteFunc(slices.Clone(next.Conditions), func(c metav1.Condition) bool { return !status.IsRuntimeCondition(c.Type) })
	next.Conditions = append(next.Conditions, authorsConditions(own)...)
	if i.authored != nil && next.Phase == api.PhaseProgressing && own.Phase != "" && own.Phase != api.PhaseReady {
		next.Phase = own.Phase
	}
	obj.SetResourceVersion(i.Service.GetResourceVersion()) // The code may have written the object.
	obj.SetServiceStatus(next)
	return obj
}

type method func(context.Context, api.Service, api.Config, Clusters) (reconcile.Result, error)

// call removes the runtime's conditions from the status that the code sees, so any of them that exist afterwards come from
// the code.
func (i *Installer) call(ctx context.Context, on platform.Clusters, m method) answer {
	var r answer
	clusters := Clusters{ControlPlane: granted(on.ControlPlane), Workload: granted(on.Workload)}
	r.err = plan.AuthorInput{Service: i.Service, Config: i.Config.Object}.Call(ctx, timeout, func(ctx context.Context, obj api.Service, cfg api.Config) (err error) {
		next := obj.GetServiceStatus()
		next.Phase, next.Conditions = "", authorsConditions(next)
		obj.SetServiceStatus(next)
		r.obj = obj
		r.result, err = m(ctx, obj, cfg, clusters)
		return err
	})
	if ready := meta.FindStatusCondition(r.obj.GetServiceStatus().Conditions, api.ConditionReady); ready != nil {
		r.ready = *ready
	}
	if r.err != nil {
		log.FromContext(ctx).Error(r.err, "The provider's own code failed")
	}
	i.authored = r.obj
	return r
}

func granted(c *platform.Cluster) Cluster {
	if c == nil {
		return Cluster{}
	}
	return Cluster{Config: rest.CopyConfig(c.Config), Secret: c.Credentials.Secret}
}

func authorsConditions(next api.ServiceStatus) []metav1.Condition {
	return slices.DeleteFunc(slices.Clone(next.Conditions), func(c metav1.Condition) bool { return status.IsRuntimeCondition(c.Type) })
}

// answer is the result of one call of a migrated provider's code.
type answer struct {
	obj    api.Service
	result reconcile.Result
	err    error
	// ready is the zero value if the code did not set the condition.
	ready metav1.Condition
}

// message prefers the code's own condition to its error, because the code may hide details on purpose. It ignores the
// placeholder conditions that such code sets at the start of every call.
func (r answer) message() string {
	routine := slices.Contains([]string{"", "Reconciling", "Terminating", api.ReasonReconcileSuccess}, r.ready.Reason)
	if r.err != nil && (routine || r.ready.Message == "") {
		return text.Cause(r.err)
	}
	if blocked := meta.FindStatusCondition(r.obj.GetServiceStatus().Conditions, api.ConditionDeletionBlocked); blocked != nil && blocked.Status == metav1.ConditionTrue {
		return blocked.Message
	}
	return cmp.Or(r.ready.Message, "it has not finished")
}

// RunHooks does nothing, because a migrated provider has no Helm hooks.
func (*Installer) RunHooks(context.Context, *record.Record, platform.Clusters, objects.HookEvent, objects.Gate) error {
	return nil
}
