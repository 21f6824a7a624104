package record

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/objects"
)

// Upgrade is the applied plan, and the progress towards the next one. A first install is an upgrade from nothing.
type Upgrade struct {
	// Applied is the last plan that was fully applied.
	Applied Applied      `json:"applied,omitzero"`
	State   UpgradeState `json:"state,omitempty"`
	// Target is the digest of the plan that has passed the check. It is empty while State is UpgradeIdle, or the check must be repeated.
	Target string `json:"target,omitempty"`
	// AppliedSource and TargetSource say what the two plans were made from. TargetSource is empty while State is UpgradeIdle.
	AppliedSource Source `json:"appliedSource,omitzero"`
	TargetSource  Source `json:"targetSource,omitzero"`
	// Compared is the digest of a plan whose generated values are known to be the live ones. It saves a held upgrade a render in each poll.
	Compared string               `json:"compared,omitempty"`
	Hooks    objects.HookProgress `json:"hooks,omitzero"`
	// HoldID is set while an upgrade is held, to a new value each time. It identifies the copy
	// of the live objects from which the service may be repaired meanwhile.
	HoldID string `json:"holdID,omitempty"`
	// Preexisting is set during the first upgrade of a service that ran before any plan was recorded.
	Preexisting bool `json:"preexisting,omitempty"`
}

// UpgradeState says what an upgrade has done to the service so far.
type UpgradeState string

const (
	// UpgradeIdle means that no upgrade has started.
	UpgradeIdle UpgradeState = ""
	// UpgradePreparing means that migrations and pre-hooks may have run. Apart from CRDs, the applied plan's objects are unchanged.
	UpgradePreparing UpgradeState = "Preparing"
	// UpgradeApplying means that the service may be a mix of plans.
	UpgradeApplying UpgradeState = "Applying"
)

// Needed reports whether it takes an upgrade to reach the plan with that digest.
func (u Upgrade) Needed(digest string) bool {
	return u.State != UpgradeIdle || u.Applied.Digest != digest
}

// Source returns the source of the plan that the service runs, or is being upgraded to.
func (u Upgrade) Source() Source {
	if u.State == UpgradeIdle {
		return u.AppliedSource
	}
	return u.TargetSource
}

// Source is what a plan was made from. It tells the operator's changes from the tenant's. v0.2.0 recorded none.
type Source struct {
	// Revision is the operator's part.
	Revision
	// Ordered is spec.version. Version is what the plan got, which differs for a channel and after a retirement.
	Ordered string `json:"ordered,omitempty"`
	Version string `json:"version,omitempty"`
	// Generation is the generation of the service object, and Spec a digest of its spec.
	Generation int64  `json:"generation,omitempty"`
	Spec       string `json:"spec,omitempty"`
	// References has a short, salted digest of each Secret and ConfigMap of the tenant's that the plan read.
	References map[string]string `json:"references,omitempty"`
	// InsteadOf is set if the plan was made from the applied spec. It is the generation of the spec that was refused or blocked.
	InsteadOf int64 `json:"insteadOf,omitempty"`
}

// Revision identifies a build of the provider and a spec of its ProviderConfig, each by a digest.
type Revision struct {
	Build  string `json:"build,omitempty"`
	Config string `json:"config,omitempty"`
}

// Applied identifies a plan, and has what is needed to make it again.
type Applied struct {
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// Spec is the spec of the service object, if the record has room for it.
	Spec     json.RawMessage `json:"spec,omitempty"`
	Releases []Release       `json:"releases,omitempty"`
	// DeleteHooks is set if the stored objects include delete hooks.
	DeleteHooks bool `json:"deleteHooks,omitempty"`
}

// Release is a group of objects that share hooks: one chart, or the rest of the plan if Name is empty.
type Release struct {
	Name     string `json:"name,omitempty"`
	Revision int    `json:"revision"`
	// Inputs is a digest of what the release was rendered from. It is empty while other inputs are partly applied.
	Inputs string `json:"inputs,omitempty"`
}

func (a Applied) Release(name string) *Release {
	if i := slices.IndexFunc(a.Releases, func(r Release) bool { return r.Name == name }); i >= 0 {
		return &a.Releases[i]
	}
	return nil
}

// UpgradeFence is an admission policy that refuses the resources which an upgrade or a repair is about to harm.
type UpgradeFence struct {
	// Name is the name of the policy and of its binding.
	Name string `json:"name"`
	// Rules is a digest of what it refuses.
	Rules string `json:"rules,omitempty"`
	// Canary names the ConfigMap whose refusal proves that the policy is enforced.
	Canary string            `json:"canary,omitempty"`
	State  UpgradeFenceState `json:"state"`
	// Since is when the fence entered its state.
	Since metav1.MicroTime `json:"since,omitzero"`
}

type UpgradeFenceState string

const (
	// UpgradeFenceRaising means that the policy may exist.
	UpgradeFenceRaising UpgradeFenceState = "Raising"
	// UpgradeFenceProved means that one API server enforces it.
	UpgradeFenceProved UpgradeFenceState = "Proved"
	// UpgradeFenceLifting means that no write needs it any more.
	UpgradeFenceLifting UpgradeFenceState = "Lifting"
)
