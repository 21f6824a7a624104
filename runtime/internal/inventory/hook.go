package inventory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Moment is when a hook runs, in Helm's words. It is stored.
type Moment string

// The moments.
const (
	PreInstall  Moment = "pre-install"
	PostInstall Moment = "post-install"
	PreUpgrade  Moment = "pre-upgrade"
	PostUpgrade Moment = "post-upgrade"
	PreDelete   Moment = "pre-delete"
	PostDelete  Moment = "post-delete"
)

// Moments are all at which a hook runs.
var Moments = []Moment{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreDelete, PostDelete}

// Schedule says when a hook is applied, and whether it stays afterwards. It is stored.
type Schedule struct {
	Moments []Moment `json:"moments,omitempty"`
	Weight  int      `json:"weight,omitempty"`
	// Release names the chart's release that has the hook, or is empty for one of the plan itself.
	Release         string `json:"release,omitempty"`
	DeleteOnSuccess bool   `json:"deleteOnSuccess,omitempty"`
	DeleteOnFailure bool   `json:"deleteOnFailure,omitempty"`
}

// At reports whether the schedule has any of the moments.
func (s Schedule) At(moments ...Moment) bool {
	return slices.ContainsFunc(s.Moments, func(m Moment) bool { return slices.Contains(moments, m) })
}

// RunsToEnd reports whether a hook of this kind is waited for, and made anew for each run.
func (id ID) RunsToEnd() bool { return id.IsJob() || id.Group == "" && id.Kind == "Pod" }

// Release is the part of a plan that has its hooks in common: one chart, or with no name the plan itself.
type Release struct {
	Name     string `json:"name,omitempty"`
	Revision int    `json:"revision"`
	// Inputs is a digest of what it was made from. It is empty while others are applied in part.
	Inputs string `json:"inputs,omitempty"`
}

// Release returns the one of that name, or nil.
func (a Applied) Release(name string) *Release {
	if i := slices.IndexFunc(a.Releases, func(r Release) bool { return r.Name == name }); i >= 0 {
		return &a.Releases[i]
	}
	return nil
}

// Progress is how far the hooks of one change, or of one attempt at deletion, have come.
type Progress struct {
	// Run tells its Jobs and Pods from those of any other.
	Run string `json:"run,omitempty"`
	// Done has a key for each hook that has succeeded, and for each moment that is over.
	Done []string `json:"done,omitempty"`
	// Attempt is that of the hook whose turn it is.
	Attempt Attempt `json:"attempt,omitzero"`
}

// Attempt is one try of a Job or a Pod.
type Attempt struct {
	// Step is the key that it will have among those that are done. Key also covers its content.
	Step string `json:"step"`
	Key  string `json:"key"`
	Of   ID     `json:"of"`
	// Failures counts the earlier ones, and Failure says how the last ended.
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`
	// NotBefore is set from a failure until the next try begins.
	NotBefore metav1.Time `json:"notBefore,omitzero"`
}
