package objects

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Argo CD may track its objects by a label that charts set too, so only its field manager identifies it.
func TestActiveReconcilerByFieldManager(t *testing.T) {
	for manager, want := range map[string]string{"argocd-controller": "Argo CD", "argocd-application-controller": "Argo CD", "helm": ""} {
		if got := OriginOf(&metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{Manager: manager}}}).ActiveReconciler(); got != want {
			t.Errorf("%s: got %q, want %q", manager, got, want)
		}
	}
}
