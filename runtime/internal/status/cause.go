package status

import "github.com/spr/spr/runtime/api"

// Cause is why a reconcile stops early. Code branches on a Cause or on its traits. Reason is only shown to users.
type Cause struct {
	Reason string
	traits Trait
}

// Trait is a property that several causes share.
type Trait uint

const (
	// BlocksDeletion sets the condition DeletionBlocked on a deleted service object.
	BlocksDeletion Trait = 1 << iota
	// BlocksUpgrade counts a service that is not deleted in the metric spr_changes_blocked.
	BlocksUpgrade
	// Waivable means that the tenant can accept the loss with the annotation allow-upgrade.
	Waivable
	// NoPlan means that the author's Plan gave no usable objects.
	NoPlan
	// NamesOnly means that the message has names but quotes no values, so nothing in it needs hiding.
	NamesOnly
	// OftenBrief means that the wait may end within milliseconds, so the first retry comes very soon.
	OftenBrief
	// PartOfEveryOrder means that a new service object gets no status for the first second of this wait.
	PartOfEveryOrder
)

// The causes. docs/deletion.md explains each reason.
var (
	UserResourcesPresent   = newCause(api.ReasonUserResourcesPresent, BlocksDeletion|BlocksUpgrade|Waivable|NamesOnly)
	CheckFailed            = newCause(api.ReasonCheckFailed, BlocksDeletion|BlocksUpgrade)
	InvalidDeletionPolicy  = newCause(api.ReasonInvalidDeletionPolicy, BlocksDeletion)
	HookPending            = newCause(api.ReasonHookPending, BlocksDeletion)
	FenceUnavailable       = newCause(api.ReasonFenceUnavailable, BlocksDeletion)
	FieldsWouldBeLost      = newCause(api.ReasonFieldsWouldBeLost, BlocksUpgrade|Waivable|NamesOnly)
	ChangeRefused          = newCause(api.ReasonChangeRefused, BlocksUpgrade)
	PlanFailed             = newCause(api.ReasonPlanFailed, NoPlan)
	PlanPending            = newCause(api.ReasonPlanPending, NoPlan)
	InvalidSpec            = newCause(api.ReasonInvalidSpec, NoPlan)
	UnknownVersion         = newCause(api.ReasonUnknownVersion, NoPlan)
	ReferenceMissing       = newCause(api.ReasonReferenceMissing, NoPlan|NamesOnly)
	WaitingForAccess       = newCause(api.ReasonWaitingForAccess, PartOfEveryOrder)
	WaitingForResources    = newCause(api.ReasonWaitingForResources, PartOfEveryOrder|OftenBrief)
	RemovingResources      = newCause(api.ReasonRemovingResources, OftenBrief)
	WaitingForConfig       = newCause(api.ReasonWaitingForConfig, 0)
	WaitingForControlPlane = newCause(api.ReasonWaitingForControlPlane, 0)
	WaitingForService      = newCause(api.ReasonWaitingForService, 0)
	ResourcesFailed        = newCause(api.ReasonResourcesFailed, 0)
	ResourceConflict       = newCause(api.ReasonResourceConflict, 0)
	NamespaceTerminating   = newCause(api.ReasonNamespaceTerminating, 0)
	MigratingResources     = newCause(api.ReasonMigratingResources, 0)
	TakingOver             = newCause(api.ReasonTakingOver, 0)
	RaisingFence           = newCause(api.ReasonRaisingFence, 0)
	ReleasingAccess        = newCause(api.ReasonReleasingAccess, 0)
	StatusFailed           = newCause(api.ReasonStatusFailed, 0)
	ReconcileError         = newCause(api.ReasonReconcileError, 0)

	// Retrying is for a write conflict that is retried without a status update.
	Retrying = Cause{}
)

var causes []Cause

func newCause(reason string, traits Trait) Cause {
	causes = append(causes, Cause{reason, traits})
	return Cause{reason, traits}
}

// Has reports whether the cause has all of the traits.
func (c Cause) Has(traits Trait) bool { return c.traits&traits == traits }

// Reasons returns the reasons of the causes that have the traits. With 0 it returns all.
func Reasons(traits Trait) (reasons []string) {
	for _, c := range causes {
		if c.Has(traits) {
			reasons = append(reasons, c.Reason)
		}
	}
	return reasons
}
