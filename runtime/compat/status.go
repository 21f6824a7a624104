package compat

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/compat/openmcp"
)

// API is a service object as the upstream template declares it.
type API interface {
	client.Object
	Finalizer() string
	GetStatus() any
	GetConditions() *[]metav1.Condition
	SetPhase(string)
	SetObservedGeneration(int64)
}

// StatusReady reports that the service is ready.
func StatusReady(obj API) {
	report(obj, openmcp.StatusPhaseReady, metav1.ConditionTrue, api.ReasonReconcileSuccess, "The service is ready")
}

// StatusProgressing reports why the service is not ready.
func StatusProgressing(obj API, reason, message string) {
	report(obj, openmcp.StatusPhaseProgressing, metav1.ConditionFalse, reason, message)
}

// StatusTerminating reports that the service is being removed.
func StatusTerminating(obj API) {
	StatusTerminatingWithReason(obj, "Terminating", "it has not finished")
}

// StatusTerminatingWithReason reports what the removal of the service waits for.
func StatusTerminatingWithReason(obj API, reason, message string) {
	report(obj, openmcp.StatusPhaseTerminating, metav1.ConditionFalse, reason, message)
}

func report(obj API, phase string, status metav1.ConditionStatus, reason, message string) {
	obj.SetPhase(phase)
	obj.SetObservedGeneration(obj.GetGeneration())
	meta.SetStatusCondition(obj.GetConditions(), metav1.Condition{
		Type: api.ConditionReady, Status: status, Reason: reason, Message: message, ObservedGeneration: obj.GetGeneration(),
	})
}
