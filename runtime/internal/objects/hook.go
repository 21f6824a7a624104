package objects

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HookAnnotation makes an object a Helm hook.
const HookAnnotation = "helm.sh/hook"

// HookEvent is a value of HookAnnotation, which says when a hook runs. It is stored.
type HookEvent string

// The hook events.
const (
	PreInstall  HookEvent = "pre-install"
	PostInstall HookEvent = "post-install"
	PreUpgrade  HookEvent = "pre-upgrade"
	PostUpgrade HookEvent = "post-upgrade"
	PreDelete   HookEvent = "pre-delete"
	PostDelete  HookEvent = "post-delete"
)

// HookEvents are the events that the runtime supports.
var HookEvents = []HookEvent{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreDelete, PostDelete}

// Schedule says when a hook is applied, and whether it stays afterwards. It is stored.
type Schedule struct {
	Events []HookEvent `json:"moments,omitempty"`
	Weight int         `json:"weight,omitempty"`
	// Release is the Helm release that the hook belongs to. It is empty for a hook that the author added to the plan.
	Release         string `json:"release,omitempty"`
	DeleteOnSuccess bool   `json:"deleteOnSuccess,omitempty"`
	DeleteOnFailure bool   `json:"deleteOnFailure,omitempty"`
}

// At reports whether the hook runs at any of the events.
func (s Schedule) At(events ...HookEvent) bool {
	return slices.ContainsFunc(s.Events, func(m HookEvent) bool { return slices.Contains(events, m) })
}

// RunsToCompletion reports whether the object is a Job or a Pod. Such a hook is recreated for each run, and is waited for.
func (id ID) RunsToCompletion() bool { return id.IsJob() || id.Group == "" && id.Kind == "Pod" }

// HookProgress is the progress of the hooks of one upgrade, or of one attempt at deletion.
type HookProgress struct {
	// Run is a random ID that tells the Jobs and Pods of this run from those of earlier runs.
	Run string `json:"run,omitempty"`
	// Done has a key for each hook that has succeeded, and for each hook event that has finished.
	Done []string `json:"done,omitempty"`
	// Attempt describes the Job or Pod that is running, or waiting to be retried.
	Attempt HookAttempt `json:"attempt,omitzero"`
}

// HookAttempt is one attempt to run a Job or a Pod.
type HookAttempt struct {
	// Step is the key that is added to Done on success. Key is a digest of Step and the hook's content.
	Step string `json:"step"`
	Key  string `json:"key"`
	Of   ID     `json:"of"`
	// Failures counts the failed attempts, and Failure describes the last one.
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`
	// NotBefore is the earliest time for the next attempt. It is zero while an attempt runs.
	NotBefore metav1.Time `json:"notBefore,omitzero"`
}
