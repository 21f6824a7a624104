package landscape

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/spr/spr/runtime/internal/platform"
)

// errLater asks for another try shortly. The stand-ins poll, as the platform does.
var errLater = errors.New("not yet")

const poll = 250 * time.Millisecond

// standIn reconciles the objects of one kind, given one that exists.
type standIn struct {
	name   string
	object client.Object
	act    func(context.Context, client.Object) error
}

func errorsTo(log io.Writer) logr.Logger {
	return logr.FromSlogHandler(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))
}

func (l *Landscape) startStandIns(ctx context.Context, log io.Writer) error {
	logger := errorsTo(log)
	if l.Workload.Client != nil && !l.Workload.Given {
		standIns := append(kubelet(l.Workload), acceptRoutes(l.Workload.Client))
		if !l.CollectsGarbage {
			standIns = append(standIns, standIn{"namespace", &corev1.Namespace{}, l.finalizeWorkloadNamespace})
		}
		if err := l.run(ctx, logger, l.Workload, standIns...); err != nil {
			return err
		}
	}
	if !l.ControlPlane.Given {
		if err := l.run(ctx, logger, l.ControlPlane, kubelet(l.ControlPlane)...); err != nil {
			return err
		}
	}
	return errors.Join(
		l.run(ctx, logger, l.Platform,
			standIn{"clusterrequest", &platform.ClusterRequest{}, l.assignCluster},
			standIn{"accessrequest", &platform.AccessRequest{}, l.answerAccessRequest}),
		l.run(ctx, logger, l.Onboarding,
			standIn{"controlplane", object(platform.ControlPlaneKind, types.NamespacedName{}), l.manageControlPlane}),
	)
}

func (l *Landscape) run(ctx context.Context, logger logr.Logger, cluster Cluster, standIns ...standIn) error {
	mgr, err := manager.New(cluster.Config, manager.Options{
		Scheme:     cluster.Client.Scheme(),
		Logger:     logger,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	for _, s := range standIns {
		err := builder.ControllerManagedBy(mgr).Named("landscape-" + s.name).For(s.object).
			WithOptions(controller.Options{
				MaxConcurrentReconciles: 8,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](poll, 5*time.Second),
			}).
			Complete(s.reconciler(cluster.Client))
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	l.onStop(func() error {
		cancel()
		return <-stopped
	})
	return nil
}

func (s standIn) reconciler(c client.Client) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		obj := s.object.DeepCopyObject().(client.Object)
		if err := c.Get(ctx, req.NamespacedName, obj); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		switch err := s.act(ctx, obj); {
		case ctx.Err() != nil:
			return reconcile.Result{}, nil //nolint:nilerr // The landscape is stopping.
		case errors.Is(err, errLater), apierrors.IsConflict(err), apierrors.IsNotFound(err):
			return reconcile.Result{RequeueAfter: poll}, nil
		default:
			return reconcile.Result{}, err
		}
	}
}

// finalizeWorkloadNamespace lets a service be installed again where no controller manager runs.
func (l *Landscape) finalizeWorkloadNamespace(ctx context.Context, obj client.Object) error {
	namespace := obj.(*corev1.Namespace)
	if namespace.DeletionTimestamp == nil {
		return nil
	}
	namespace.Spec.Finalizers = nil
	return l.Workload.Client.SubResource("finalize").Update(ctx, namespace)
}

// setFinalizers adds finalizers to an object, or removes them if it is deleted.
func setFinalizers(ctx context.Context, c client.Client, obj client.Object, finalizers ...string) error {
	patch := client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	change, changed := controllerutil.AddFinalizer, false
	if obj.GetDeletionTimestamp() != nil {
		change = controllerutil.RemoveFinalizer
	}
	for _, finalizer := range finalizers {
		changed = change(obj, finalizer) || changed
	}
	if !changed {
		return nil
	}
	return c.Patch(ctx, obj, patch)
}

// awaitGone deletes obj, and returns errLater for as long as it exists.
func awaitGone(ctx context.Context, c client.Client, obj client.Object) error {
	err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	if err == nil && obj.GetDeletionTimestamp() == nil {
		err = c.Delete(ctx, obj)
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return errLater
}
