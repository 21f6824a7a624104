package objects

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HookEvent is when a hook runs, in Helm's words. It is stored.
type HookEvent string

// The moments.
const (
	PreInstall  HookEvent = "pre-install"
	PostInstall HookEvent = "post-install"
	PreUpgrade  HookEvent = "pre-upgrade"
	PostUpgrade HookEvent = "post-upgrade"
	PreDelete   HookEvent = "pre-delete"
	PostDelete  HookEvent = "post-delete"
)

// HookEvents are all at which a hook runs.
var HookEvents = []HookEvent{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreDelete, PostDelete}

// Schedule says when a hook is applied, and whether it stays afterwards. It is stored.
type Schedule struct {
	Events []HookEvent `json:"moments,omitempty"`
	Weight int         `json:"weight,omitempty"`
	// Release names the chart's release that has the hook, or is empty for one of the plan itself.
	Release         string `json:"release,omitempty"`
	DeleteOnSuccess bool   `json:"deleteOnSuccess,omitempty"`
	DeleteOnFailure bool   `json:"deleteOnFailure,omitempty"`
}

// At reports whether the schedule has any of the moments.
func (s Schedule) At(moments ...HookEvent) bool {
	return slices.ContainsFunc(s.Events, func(m HookEvent) bool { return slices.Contains(moments, m) })
}

// RunsToEnd reports whether a hook of this kind is waited for, and made anew for each run.
func (id ID) RunsToEnd() bool { return id.IsJob() || id.Group == "" && id.Kind == "Pod" }

// HookProgress is how far the hooks of one change, or of one attempt at deletion, have come.
type HookProgress struct {
	// Run tells its Jobs and Pods from those of any other.
	Run string `json:"run,omitempty"`
	// Done has a key for each hook that has succeeded, and for each moment that is over.
	Done []string `json:"done,omitempty"`
	// HookAttempt is that of the hook whose turn it is.
	Attempt HookAttempt `json:"attempt,omitzero"`
}

// HookAttempt is one try of a Job or a Pod.
type HookAttempt struct {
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
