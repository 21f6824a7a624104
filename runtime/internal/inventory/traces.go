package inventory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Lineage is the proof that objects are the service's, for when their owners are gone
// and the garbage collector has yet to act.
type Lineage struct {
	// Owners were seen to be ours, or to lead up to ours alone. The key is their namespace.
	Owners map[string][]types.UID `json:"owners,omitempty"`
	// Kinds are those of the objects that they own.
	Kinds []metav1.GroupKind `json:"kinds,omitempty"`
}

// Aggregated are the aggregated ClusterRoles that a teardown removes, and when it last removed any.
type Aggregated struct {
	Roles []string         `json:"roles,omitempty"`
	Since metav1.MicroTime `json:"since,omitzero"`
}

// Add notes roles that are about to be removed.
func (a *Aggregated) Add(roles []Entry) {
	a.Since = metav1.NowMicro()
	for _, role := range roles {
		if !slices.Contains(a.Roles, role.Name) {
			a.Roles = append(a.Roles, role.Name)
		}
	}
}

// Removes reports whether a teardown deletes the live object of an entry. That of a
// namespace or a CRD is never certain.
func (o Owner) Removes(e Entry, live metav1.Object) bool {
	return e.Wave != WaveNamespace && e.Wave != WaveCRD && !e.Keep && o.Marked(live) && !o.Shared(live) && !AskedToKeep(live)
}
