package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/landscape"
)

const (
	pollInterval = 150 * time.Millisecond
	// retryTime is how long the provider may report a failure at a step at which Helm succeeded.
	retryTime = 15 * time.Second
)

var (
	// lossReasons say that the provider waits because something would be lost.
	lossReasons = []string{api.ReasonUserResourcesPresent, api.ReasonFieldsWouldBeLost}
	// failureReasons say that the provider cannot go on, although a retry may still succeed.
	failureReasons = slices.Concat(lossReasons, []string{
		api.ReasonPlanFailed, api.ReasonInvalidSpec, api.ReasonResourcesFailed, api.ReasonResourceConflict, api.ReasonChangeRefused,
	})
)

// notReadyError is the Ready condition of a service object that did not finish a step.
type notReadyError struct{ reason, message string }

func (e notReadyError) Error() string { return e.reason + ": " + e.message }

// sprTool acts as a tenant of the provider.
type sprTool struct {
	landscape  *landscape.Landscape
	onboarding client.Client
	timeout    time.Duration
	// underHelm is the same chart's outcome under Helm.
	underHelm outcome
}

// retryTimeAfter takes Helm's result for a step. Where Helm failed, the provider's first failure ends the step.
func retryTimeAfter(helmErr error) time.Duration {
	if helmErr != nil {
		return 0
	}
	return retryTime
}

func serviceObject(r release) *installation {
	return &installation{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: r.release}}
}

func (s sprTool) install(ctx context.Context, r release) error {
	obj := serviceObject(r)
	obj.Spec.Version, obj.Spec.TargetNamespace = r.name, r.namespace
	if err := s.landscape.AddControlPlane(ctx, client.ObjectKeyFromObject(obj)); err != nil {
		return err
	}
	if err := s.onboarding.Create(ctx, obj); err != nil {
		return err
	}
	return s.await(ctx, r, retryTimeAfter(s.underHelm.install))
}

func (s sprTool) upgrade(ctx context.Context, r release) error {
	obj := serviceObject(r)
	obj.Spec.Values = r.changedValues
	if err := s.onboarding.Patch(ctx, obj, client.MergeFrom(serviceObject(r))); err != nil {
		return err
	}
	return s.await(ctx, r, retryTimeAfter(s.underHelm.upgrade))
}

func (s sprTool) remove(ctx context.Context, r release) error {
	if err := s.onboarding.Delete(ctx, serviceObject(r)); err != nil {
		return err
	}
	return s.await(ctx, r, retryTimeAfter(s.underHelm.remove))
}

// abandon deletes the service object by force if it still exists, so that the provider stops repairing the service.
func (s sprTool) abandon(ctx context.Context, r release) error {
	force := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, group.DeletionPolicy(), api.PolicyForce)
	if err := s.onboarding.Patch(ctx, serviceObject(r), client.RawPatch(types.MergePatchType, force)); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := s.onboarding.Delete(ctx, serviceObject(r)); err != nil {
		return client.IgnoreNotFound(err)
	}
	// Status may still have the failure of the last step, so only the timeout ends this wait.
	if s.await(ctx, r, s.timeout) == nil {
		return nil
	}
	return client.IgnoreNotFound(s.onboarding.Patch(ctx, serviceObject(r), client.RawPatch(types.MergePatchType, []byte(noFinalizers))))
}

// await returns nil once the service object is ready at its current generation, or is gone. It gives up early if
// status shows a failure for as long as retryFor.
func (s sprTool) await(ctx context.Context, r release, retryFor time.Duration) error {
	last, healthyAt := notReadyError{"NoStatus", "the provider has not reported on this generation"}, time.Now()
	err := wait.PollUntilContextTimeout(ctx, pollInterval, s.timeout, false, func(ctx context.Context) (bool, error) {
		obj := serviceObject(r)
		if err := s.onboarding.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		}
		ready := meta.FindStatusCondition(obj.Status.Conditions, api.ConditionReady)
		if ready != nil && ready.ObservedGeneration == obj.Generation {
			if ready.Status == metav1.ConditionTrue && obj.DeletionTimestamp == nil {
				return true, nil
			}
			last = notReadyError{ready.Reason, ready.Message}
		}
		if !slices.Contains(failureReasons, last.reason) {
			healthyAt = time.Now()
		} else if time.Since(healthyAt) >= retryFor {
			return false, last
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("not finished after %s: %w", s.timeout, last)
	}
	return err
}
