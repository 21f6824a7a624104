package provider

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
)

// reconciler serves the service objects of one provider.
type reconciler struct {
	*process
	onboarding client.Client
	configs    client.Reader
	events     events.EventRecorder
	tenants    *tenants
}

func (p *process) newReconciler(ctx context.Context, onboarding cluster.Cluster, configs client.Reader) (*reconciler, error) {
	live, err := p.liveClient(onboarding.GetConfig())
	if err != nil {
		return nil, fmt.Errorf("connecting to the onboarding cluster: %w", err)
	}
	return &reconciler{
		process:    p,
		onboarding: live,
		configs:    configs,
		events:     onboarding.GetEventRecorder(p.identity()),
		tenants:    newTenants(ctx, p.name, p.workers),
	}, nil
}

// pass is one reconciliation. Steps fill it in for those that follow.
type pass struct {
	*reconciler
	key    types.NamespacedName
	obj    api.Service
	memory *memory
	tenant platform.Tenant
	store  *inventory.Store

	// config, record and the clients are nil if there is none, or until a step has looked.
	config   api.Config
	record   *inventory.Record
	clusters inventory.Clusters
	policy   string

	// What status will show.
	outcomes []inventory.Outcome
	found    guard.Result
	warnings []warning
	// authored is the object with the status that a migrated provider's code set.
	authored api.Service
	// renewal is when a pass is due whatever the poll: for a token, or because that code asked.
	renewal time.Time
}

type step func(context.Context) error

func runSteps(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Reconcile runs one pass, and reports its outcome in one status write.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	obj := r.newService()
	err := r.onboarding.Get(ctx, req.NamespacedName, obj)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	p := &pass{
		reconciler: r,
		key:        req.NamespacedName,
		obj:        obj,
		memory:     r.tenants.resume(req.NamespacedName, obj.GetUID()),
		tenant:     platform.Tenant{Platform: r.platform, Controller: r.tenantController, Key: req.NamespacedName, Roles: r.roles},
		store:      r.recordStore(req.NamespacedName),
		clusters:   inventory.Clusters{Owner: inventory.Owner{Group: r.group, Key: req.NamespacedName}},
	}

	switch {
	case apierrors.IsNotFound(err), p.deleted() && !slices.Contains(obj.GetFinalizers(), r.finalizer):
		return p.tidyUp(ctx)
	case operation(obj) == api.OperationIgnore:
		return reconcile.Result{}, nil
	case !p.deleted():
		return p.report(ctx, runSteps(ctx, p.claim, p.readConfig, p.readRecord, p.serve))
	}
	if err := runSteps(ctx, p.claim, p.readConfig, p.readRecord, p.uninstall, p.release, p.dropFinalizer); err != nil {
		return p.report(ctx, err)
	}
	r.tenants.forget(p.key)
	return reconcile.Result{}, nil
}

func (p *pass) deleted() bool { return p.obj.GetDeletionTimestamp() != nil }

// claim adds the finalizer, and takes the request for a full pass, which every pass is.
func (p *pass) claim(ctx context.Context) error {
	return patchMetadata(ctx, p.onboarding, p.obj, func() {
		controllerutil.AddFinalizer(p.obj, p.finalizer)
		takeOperation(p.obj)
	})
}

func (p *pass) dropFinalizer(ctx context.Context) error {
	return client.IgnoreNotFound(patchMetadata(ctx, p.onboarding, p.obj, func() {
		controllerutil.RemoveFinalizer(p.obj, p.finalizer)
	}))
}

func (p *pass) readConfig(ctx context.Context) error {
	config := p.newConfig()
	if err := p.configs.Get(ctx, client.ObjectKey{Name: p.configName}, config); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.config = config
	return nil
}

func takeOperation(obj client.Object) {
	if annotations := obj.GetAnnotations(); operation(obj) == api.OperationReconcile {
		delete(annotations, api.OperationAnnotation)
		obj.SetAnnotations(annotations)
	}
}

// patchMetadata writes what change does to obj, if anything. It locks, because a
// merge patch replaces the whole list of finalizers.
func patchMetadata(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
