package objects

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/status/text"
)

// ID identifies an object, regardless of its API version.
type ID struct {
	Location  api.Location `json:"location"`
	Group     string       `json:"group,omitempty"`
	Kind      string       `json:"kind"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name"`
}

// CRD returns the ID of the named CRD in the ControlPlane.
func CRD(name string) ID {
	return ID{Location: api.LocationControlPlane, Group: crdKind.Group, Kind: crdKind.Kind, Name: name}
}

func (id ID) String() string { return id.Kind + " " + text.Name(id.Namespace, id.Name) }

// IsNamespace reports whether the object is a namespace.
func (id ID) IsNamespace() bool { return id.GroupKind() == namespaceKind }

// IsJob reports whether the object is a Job.
func (id ID) IsJob() bool { return id.Group == "batch" && id.Kind == "Job" }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool { return id.GroupKind() == crdKind }

// HoldsKeys reports whether the object is a Secret or a ConfigMap.
func (id ID) HoldsKeys() bool {
	return id.Group == "" && (id.Kind == "Secret" || id.Kind == "ConfigMap")
}

// IsAdmission reports whether the object is an admission webhook configuration, policy or policy binding.
func (id ID) IsAdmission() bool { return id.Group == admissionGroup }

// GatewayGroup is the API group of Gateway API.
const GatewayGroup = "gateway.networking.k8s.io"

// IsRoute reports whether the object is an Ingress, or a route of Gateway API.
func (id ID) IsRoute() bool {
	return id.Group == GatewayGroup && strings.HasSuffix(id.Kind, "Route") || id.GroupKind().String() == "Ingress.networking.k8s.io"
}

// NamespaceID returns the ID of the object's namespace.
func (id ID) NamespaceID() ID {
	return ID{Location: id.Location, Kind: namespaceKind.Kind, Name: id.Namespace}
}

func (id ID) withoutNamespace() ID {
	id.Namespace = ""
	return id
}

// GroupKind returns the object's API group and kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// Entry is one object in the inventory.
type Entry struct {
	ID
	Version string `json:"version"`
	Wave    Wave   `json:"wave"`
	// Keep is set for an object that is never removed.
	Keep bool `json:"keep,omitempty"`
	// Hook is set for a Helm hook. It is applied only at its hook events, and its drift is not repaired.
	Hook bool `json:"hook,omitempty"`
	// Dropped is set for an object that the plan no longer has.
	Dropped bool `json:"dropped,omitempty"`
	// Leaving is set from when an upgrade drops the object until that upgrade has finished, or has decided to retain it.
	Leaving bool `json:"leaving,omitempty"`
	// Foreign is set for an object to which a take-over has not yet added our owner annotation.
	Foreign bool `json:"foreign,omitempty"`
	// Ceded are the fields that the author lets other controllers or users set.
	Ceded []string `json:"ceded,omitempty"`
	// TokenFor is set for a Secret that holds the token of a ServiceAccount in the
	// ControlPlane, as "namespace/name".
	TokenFor string `json:"tokenFor,omitempty"`
	// Fingerprint is the result of [Object.FingerprintOn] after the last apply.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Established is set for a CRD that was ready with this fingerprint.
	Established bool `json:"established,omitempty"`
	// Copied is the fingerprint of the stored copy from which the object is repaired while an upgrade waits.
	Copied string `json:"copied,omitempty"`
	// Ran is the digest of the spec with which a Job has completed.
	Ran string `json:"ran,omitempty"`
	// CABundle is the caBundle that a hook, or the service, wrote into a webhook configuration or APIService.
	CABundle string `json:"authority,omitempty"`
	// Replicas saves the replica count that an autoscaler had set, while the object is being replaced.
	Replicas *int64 `json:"replicas,omitempty"`
	// Migration is set for a CRD whose resources are being migrated to another API version.
	Migration *Migration `json:"migration,omitempty"`
}

// Migration is the progress of rewriting the resources of one CRD.
type Migration struct {
	// Generation is the CRD's generation. If it changes, the migration starts again.
	Generation int64 `json:"generation,omitempty"`
	// Since is when discovery first showed the new storage version.
	Since metav1.MicroTime `json:"since,omitzero"`
	// Continue is the token for the next page.
	Continue string `json:"continue,omitempty"`
	Done     bool   `json:"done,omitempty"`
}

// Wave is a group of kinds that are applied together and deleted together. Its values are stored in the record.
type Wave string

// The waves.
const (
	WaveNamespace Wave = "Namespace"
	WaveCRD       Wave = "CRD"
	WaveBase      Wave = "Base"
	WaveWorkload  Wave = "Workload"
	// WaveRegistration has the APIServices, admission webhooks and admission policies.
	WaveRegistration Wave = "Registration"
	// WaveCustom is every kind that is not built into Kubernetes.
	WaveCustom Wave = "Custom"
)

const admissionGroup = "admissionregistration.k8s.io"

// ApplyOrder is the order in which the waves are applied.
var ApplyOrder = []Wave{WaveNamespace, WaveCRD, WaveBase, WaveWorkload, WaveRegistration, WaveCustom}

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// workloadKinds are the kinds that run pods.
var workloadKinds = []schema.GroupKind{
	{Kind: "Pod"}, {Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

// WaveOf returns an object's wave. A route on the workload cluster is no resource of the service's, and must outlast the
// webhooks that use it.
func WaveOf(id ID) Wave {
	if id.Location == api.LocationWorkload && id.IsRoute() {
		return WaveBase
	}
	return waveOf(id.GroupKind())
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
	case kube.BuiltIn().IsGroupRegistered(kind.Group):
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
	// Unapplied is set if the desired object could not be written.
	Unapplied bool
	// WebhookDown is set if the write failed because an admission webhook did not answer.
	WebhookDown bool
	// Awaiting is set if the write was not tried, because an object that this one awaits is not ready.
	Awaiting bool
	// Hook is set for a retained object that a hook has made.
	Hook bool
	// Stuck is set for a workload whose pods are known to be failing.
	Stuck bool
	// Repaired says what drift was undone, and Unrepaired why drift was not. Replaced says why the object is being recreated.
	Repaired, Unrepaired, Replaced string
}

// InPhase returns the outcomes that are in one of the phases.
func InPhase(outcomes []Outcome, phases ...api.ResourcePhase) []Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return !slices.Contains(phases, o.Phase) })
}

// InControlPlane returns the ID of an object in the ControlPlane.
func InControlPlane(kind schema.GroupKind, namespace, name string) ID {
	return ID{Location: api.LocationControlPlane, Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}
