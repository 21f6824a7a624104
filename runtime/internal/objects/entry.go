package objects

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// ID identifies an object whatever its API version.
type ID struct {
	Location  api.Location `json:"location"`
	Group     string       `json:"group,omitempty"`
	Kind      string       `json:"kind"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name"`
}

// CRD identifies the CRD of that name.
func CRD(name string) ID {
	return ID{Location: api.LocationControlPlane, Group: crdKind.Group, Kind: crdKind.Kind, Name: name}
}

func (id ID) String() string { return id.Kind + " " + text.Name(id.Namespace, id.Name) }

// IsNamespace reports whether the object is a namespace.
func (id ID) IsNamespace() bool { return id.GroupKind() == namespaceKind }

// IsJob reports whether the object is a Job.
func (id ID) IsJob() bool { return id.Group == "batch" && id.Kind == "Job" }

// IsAdmission reports whether the object registers a webhook or a policy that judges requests.
func (id ID) IsAdmission() bool { return id.Group == admissionGroup }

// Home is the object's namespace.
func (id ID) Home() ID {
	return ID{Location: id.Location, Kind: namespaceKind.Kind, Name: id.Namespace}
}

func (id ID) withoutNamespace() ID {
	id.Namespace = ""
	return id
}

// GroupKind is the kind of the object.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// Entry is what the record knows about one object.
type Entry struct {
	ID
	Version string `json:"version"`
	Wave    Wave   `json:"wave"`
	// Keep is set for an object that is never removed.
	Keep bool `json:"keep,omitempty"`
	// Hook is set for an object that is applied at certain moments alone, and is not repaired.
	Hook bool `json:"hook,omitempty"`
	// Dropped is set for an object that the plan no longer has.
	Dropped bool `json:"dropped,omitempty"`
	// Leaving is set from when a change drops the object until that change is applied in full.
	Leaving bool `json:"leaving,omitempty"`
	// Foreign is set for an object that a take-over has yet to mark.
	Foreign bool `json:"foreign,omitempty"`
	// Ceded are the fields that the author leaves to others.
	Ceded []string `json:"ceded,omitempty"`
	// TokenFor is set for a Secret that holds the token of a ServiceAccount in the
	// ControlPlane, as "namespace/name".
	TokenFor string `json:"tokenFor,omitempty"`
	// Fingerprint is that of the last apply.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Established is set for a CRD that was ready with this fingerprint.
	Established bool `json:"established,omitempty"`
	// Copied is the fingerprint of the copy from which the object is repaired while a change waits.
	Copied string `json:"copied,omitempty"`
	// Ran is the digest of the spec with which a Job has completed.
	Ran string `json:"ran,omitempty"`
	// CABundle is the caBundle that a hook, or the service, has given a registration.
	CABundle string `json:"authority,omitempty"`
	// Replicas is the number that an autoscaler had set, while the object is being replaced.
	Replicas *int64 `json:"replicas,omitempty"`
	// Migration is set for a CRD whose resources a change moves off a version.
	Migration *Migration `json:"migration,omitempty"`
}

// Migration is how far the resources of a CRD have been rewritten.
type Migration struct {
	// Generation is that of the CRD. With any other, the migration starts anew.
	Generation int64 `json:"generation,omitempty"`
	// Since is when the CRD was first seen to store the right version.
	Since metav1.MicroTime `json:"since,omitzero"`
	// Continue is the token for the next page.
	Continue string `json:"continue,omitempty"`
	Done     bool   `json:"done,omitempty"`
}

// Wave groups the objects that are applied, and removed, together. It is stored.
type Wave string

// The waves.
const (
	WaveNamespace Wave = "Namespace"
	WaveCRD       Wave = "CRD"
	WaveBase      Wave = "Base"
	WaveWorkload  Wave = "Workload"
	// WaveRegistration sends the API server's requests to the service, or checks them.
	WaveRegistration Wave = "Registration"
	// WaveCustom is every kind that is not built into Kubernetes.
	WaveCustom Wave = "Custom"
)

const admissionGroup = "admissionregistration.k8s.io"

// ApplyOrder is that of the waves.
var ApplyOrder = []Wave{WaveNamespace, WaveCRD, WaveBase, WaveWorkload, WaveRegistration, WaveCustom}

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// workloadKinds are those that run pods.
var workloadKinds = []schema.GroupKind{
	{Kind: "Pod"}, {Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

func waveOf(kind schema.GroupKind) Wave {
	switch {
	case kind == namespaceKind:
		return WaveNamespace
	case kind == crdKind:
		return WaveCRD
	case slices.Contains(workloadKinds, kind):
		return WaveWorkload
	case kind.Group == admissionGroup, kind.String() == "APIService.apiregistration.k8s.io":
		return WaveRegistration
	case clientgoscheme.Scheme.IsGroupRegistered(kind.Group):
		return WaveBase
	default:
		return WaveCustom
	}
}

// Outcome is the state in which an operation found or left one object.
type Outcome struct {
	ID
	Phase   api.ResourcePhase
	Message string
	// Unapplied is set if the object could not be brought to its wanted state.
	Unapplied bool
	// WebhookDown is set if that is because a webhook did not answer.
	WebhookDown bool
	// Stuck is set for a workload whose pods are known to be in trouble.
	Stuck bool
	// Repaired says what drift was undone, and Replaced why the object is made anew.
	Repaired, Replaced string
}

// InPhase returns the outcomes that are in one of the phases.
func InPhase(outcomes []Outcome, phases ...api.ResourcePhase) []Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return !slices.Contains(phases, o.Phase) })
}

// InControlPlane returns the ID of an object in the ControlPlane.
func InControlPlane(kind schema.GroupKind, namespace, name string) ID {
	return ID{Location: api.LocationControlPlane, Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}
