package record

import "github.com/spr/spr/runtime/internal/status/text"

// TakeOver is the progress of a take-over. Together with the inventory's Foreign entries, it is all that is needed to finish one.
type TakeOver struct {
	State TakeOverState `json:"state,omitempty"`
	// HelmReleases are removed first. While any exists, Flux may still change the installation.
	HelmReleases []HelmRelease `json:"helmReleases,omitempty"`
	Histories    []History     `json:"histories,omitempty"`
}

type TakeOverState string

const (
	// TakeOverNone means that no take-over has passed its check.
	TakeOverNone TakeOverState = ""
	// TakeOverStarted means that the first take-over has passed its check.
	TakeOverStarted TakeOverState = "Started"
	// TakeOverFinished means that a take-over has finished, or has found nothing to take.
	TakeOverFinished TakeOverState = "Finished"
	// TakeOverRestarted is TakeOverStarted for a later take-over.
	TakeOverRestarted TakeOverState = "Restarted"
)

func (t TakeOver) InProgress() bool {
	return t.State == TakeOverStarted || t.State == TakeOverRestarted
}

func (t TakeOver) EverFinished() bool {
	return t.State == TakeOverFinished || t.State == TakeOverRestarted
}

type HelmRelease struct {
	// OnPlatform is set if it is on the platform cluster rather than in the ControlPlane.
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
