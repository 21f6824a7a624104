package inventory

import "github.com/spr/spr/runtime/internal/text"

// Handover is a take-over that has passed its check. With the entries that are Foreign, it is
// all that is needed to finish it. It is stored.
type Handover struct {
	// HelmReleases are Flux's, and go first. While there are any, the rest may be out of date.
	HelmReleases []HelmRelease `json:"helmReleases,omitempty"`
	Histories    []History     `json:"histories,omitempty"`
}

// HelmRelease is one of Flux's.
type HelmRelease struct {
	// OnPlatform is set for one that is not in the ControlPlane.
	OnPlatform bool   `json:"onPlatform,omitempty"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

func (r HelmRelease) String() string {
	name := "the Flux HelmRelease " + text.Name(r.Namespace, r.Name)
	if r.OnPlatform {
		return name + " on the platform cluster"
	}
	return name
}

// History is where in the ControlPlane Helm keeps the revisions of a release.
type History struct {
	// Kind is Secret or ConfigMap.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Release   string `json:"release"`
}
