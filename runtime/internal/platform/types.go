// Package platform is the client for OpenControlPlane. It derives the names that the platform expects, requests and
// releases access to clusters, and keeps the connections to them.
//
// The API types here have only the fields that a provider uses. Always patch such objects: an update would drop the
// platform's other fields.
package platform

import (
	"cmp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/spr/spr/runtime/internal/status/text"
)

// The platform's APIs.
var (
	ClustersVersion     = schema.GroupVersion{Group: "clusters.openmcp.cloud", Version: "v1alpha1"}
	ServiceProviderKind = schema.GroupVersionKind{Group: "openmcp.cloud", Version: "v1alpha1", Kind: "ServiceProvider"}
	ControlPlaneKind    = schema.GroupVersionKind{Group: "core.open-control-plane.io", Version: "v2alpha1", Kind: "ControlPlane"}
)

// AddToScheme registers the request types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(ClustersVersion, &AccessRequest{}, &AccessRequestList{}, &ClusterRequest{}, &ClusterRequestList{})
	metav1.AddToGroupVersion(s, ClustersVersion)
	return nil
}

// Phase is the state of a request.
type Phase string

// The phases of a request. A new one has none.
const (
	Pending Phase = "Pending"
	Granted Phase = "Granted"
	Denied  Phase = "Denied"
)

// Reference names an object on the platform cluster.
// +kubebuilder:object:generate=true
type Reference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// ClusterRequest asks the platform for a cluster.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
type ClusterRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ClusterRequestSpec `json:"spec"`
	Status            RequestStatus      `json:"status,omitzero"`
}

// ClusterRequestSpec is immutable.
// +kubebuilder:object:generate=true
type ClusterRequestSpec struct {
	Purpose string `json:"purpose"`
}

// ClusterRequestList is a list of ClusterRequests.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
type ClusterRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterRequest `json:"items"`
}

// AccessRequest asks the platform for a kubeconfig.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
type AccessRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AccessRequestSpec `json:"spec"`
	Status            RequestStatus     `json:"status,omitzero"`
}

// AccessRequestSpec says which cluster, and which rights there.
// +kubebuilder:object:generate=true
type AccessRequestSpec struct {
	RequestRef *Reference `json:"requestRef,omitempty"`
	// ClusterRef is added by the platform.
	ClusterRef *Reference `json:"clusterRef,omitempty"`
	Token      *Token     `json:"token,omitempty"`
}

// Token lists the rights of the token in the kubeconfig.
// +kubebuilder:object:generate=true
type Token struct {
	Permissions []Permission `json:"permissions,omitempty"`
	RoleRefs    []RoleRef    `json:"roleRefs,omitempty"`
}

// Permission is a set of rules, cluster-wide unless it has a namespace.
// +kubebuilder:object:generate=true
type Permission struct {
	Name                              string              `json:"name,omitempty"`
	Namespace                         string              `json:"namespace,omitempty"`
	DisableAutomaticNamespaceCreation bool                `json:"disableAutomaticNamespaceCreation,omitempty"`
	Rules                             []rbacv1.PolicyRule `json:"rules"`
}

// RoleRef names an existing role.
// +kubebuilder:object:generate=true
type RoleRef struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// RequestStatus is the platform's answer to either kind of request.
// +kubebuilder:object:generate=true
type RequestStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	Phase              Phase `json:"phase"`
	// SecretRef is set on an AccessRequest only, and has no namespace.
	SecretRef *Reference `json:"secretRef,omitempty"`
	// Conditions is a pointer so that the type, which compat exports, can be compared.
	Conditions *[]Condition `json:"conditions,omitempty"`
}

// Condition is one aspect of a request's state.
// +kubebuilder:object:generate=true
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
	// LastTransitionTime is a string, because an API server accepts timestamps that Go cannot parse.
	LastTransitionTime string `json:"lastTransitionTime"`
}

// cause formats the conditions that are not true, as the end of a sentence.
func (s RequestStatus) cause() string {
	var causes []string
	for _, c := range ptr.Deref(s.Conditions, nil) {
		if c.Status != metav1.ConditionTrue {
			causes = append(causes, text.Truncate(strings.Join(strings.Fields(cmp.Or(c.Message, c.Reason, c.Type)), " "), 300))
		}
	}
	if len(causes) == 0 {
		return ""
	}
	return ", which says: " + text.List(causes, 2)
}

// AccessRequestList is a list of AccessRequests.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
type AccessRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AccessRequest `json:"items"`
}
