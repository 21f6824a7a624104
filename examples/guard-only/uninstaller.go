package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/guard"
)

const (
	// groupAnnotation makes a ConfigMap stand for the operator that serves this API group.
	groupAnnotation   = "example.com/serves-group"
	blockedAnnotation = "example.com/deletion-blocked"
	finalizer         = "example.com/uninstall"
)

// uninstaller deletes an operator's Deployment when the ConfigMap of the same name is
// deleted, but not while resources of the operator's API group exist.
type uninstaller struct {
	client client.Client
	guard  *guard.Guard
}

func (u *uninstaller) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj := &corev1.ConfigMap{}
	if err := u.client.Get(ctx, req.NamespacedName, obj); err != nil || obj.Annotations[groupAnnotation] == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if obj.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(obj, finalizer)
		return ctrl.Result{}, u.client.Update(ctx, obj)
	}
	if !controllerutil.ContainsFinalizer(obj, finalizer) {
		return ctrl.Result{}, nil
	}
	blocked, err := u.uninstall(ctx, obj)
	if err != nil {
		return ctrl.Result{}, err
	}
	obj.Annotations[blockedAnnotation] = blocked
	if blocked == "" {
		controllerutil.RemoveFinalizer(obj, finalizer)
	}
	return ctrl.Result{RequeueAfter: time.Second}, u.client.Update(ctx, obj)
}

// uninstall returns what it waits for, if anything.
func (u *uninstaller) uninstall(ctx context.Context, obj *corev1.ConfigMap) (string, error) {
	owner := client.ObjectKeyFromObject(obj).String()
	scope := guard.Scope{Kinds: []guard.Match{{Group: obj.Annotations[groupAnnotation]}}}
	// An unknown answer holds the deletion just as a blocked one does.
	if result := u.guard.Check(ctx, scope); result.Verdict() != guard.Clear {
		return result.Message(), u.guard.LiftFence(ctx, owner)
	}
	if proved, err := u.guard.RaiseFence(ctx, owner, scope); !proved {
		return "Raising the fence", err
	}
	// Only this second answer stays true: behind the fence, no resource can be created.
	if result := u.guard.Check(ctx, scope); result.Verdict() != guard.Clear {
		return result.Message(), u.guard.LiftFence(ctx, owner)
	}
	err := u.client.Delete(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name}})
	return "", errors.Join(client.IgnoreNotFound(err), u.guard.LiftFence(ctx, owner))
}
