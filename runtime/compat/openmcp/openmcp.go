// Package openmcp has the few types and names of the platform that a migrated
// provider's own code uses, under the names that they have in openmcp-operator.
package openmcp

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/internal/platform"
)

// The values of Status.Phase.
const (
	StatusPhaseReady       = "Ready"
	StatusPhaseProgressing = "Progressing"
	StatusPhaseTerminating = "Terminating"
)

// Status is what the status of every object on the platform has.
// +kubebuilder:object:generate=true
type Status struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration"`

	// Phase sums up the conditions.
	Phase string `json:"phase"`

	// Conditions say what state the object is in, and why.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The rights that a request asks for.
type (
	TokenConfig        = platform.Token
	PermissionsRequest = platform.Permission
	RoleRef            = platform.RoleRef
)

// AccessRequest lacks fields of the platform's type. Read it, and never update it.
type AccessRequest = platform.AccessRequest

// AddToScheme registers AccessRequest.
func AddToScheme(s *runtime.Scheme) error { return platform.AddToScheme(s) }

// StableMCPNamespace is the namespace of a ControlPlane on the platform cluster.
func StableMCPNamespace(name, namespace string) (string, error) {
	if name == "" && namespace == "" {
		return "", errors.New("a ControlPlane needs a name or a namespace")
	}
	return platform.TenantNamespace(types.NamespacedName{Namespace: namespace, Name: name}), nil
}

// StableRequestNameFromLocalName is the name of a request, before any suffix.
func StableRequestNameFromLocalName(controller, local string) string {
	return platform.RequestName(controller, local, "")
}
