package api

// Phase sums up the state of a service object or a ProviderConfig.
type Phase string

// The values of status.phase.
const (
	PhaseProgressing Phase = "Progressing"
	PhaseReady       Phase = "Ready"
	PhaseUnmanaged   Phase = "Unmanaged"
	PhaseTerminating Phase = "Terminating"
)

// ResourcePhase is the state of one object of a service.
type ResourcePhase string

// The values of status.resources[].phase.
const (
	ResourceReady       ResourcePhase = "Ready"
	ResourceProgressing ResourcePhase = "Progressing"
	ResourceFailed      ResourcePhase = "Failed"
	// ResourceConflict means that the object belongs to someone else.
	ResourceConflict ResourcePhase = "Conflict"
	// ResourceRetained means that the object stays although the plan no longer has it.
	ResourceRetained    ResourcePhase = "Retained"
	ResourceTerminating ResourcePhase = "Terminating"
	// ResourceUnknown means that the latest reconcile did not read the object.
	ResourceUnknown ResourcePhase = "Unknown"
)

// Location names a cluster by its role.
type Location string

// The values of status.resources[].location.
const (
	// LocationControlPlane is the tenant's own cluster.
	LocationControlPlane Location = "ControlPlane"
	// LocationWorkload is the cluster, shared by tenants, that runs the service's pods.
	LocationWorkload Location = "Workload"
)

// Condition types.
const (
	ConditionReady           = "Ready"
	ConditionDeletionBlocked = "DeletionBlocked"
	ConditionUpgradeBlocked  = "UpgradeBlocked"
	ConditionUpgradePending  = "UpgradePending"
	ConditionUpgradePreview  = "UpgradePreview"
	ConditionInUse           = "InUse"
)

// Reasons of the DeletionBlocked condition of a service object.
const (
	ReasonUserResourcesPresent  = "UserResourcesPresent"
	ReasonCheckFailed           = "CheckFailed"
	ReasonInvalidDeletionPolicy = "InvalidDeletionPolicy"
	ReasonHookPending           = "HookPending"
	ReasonFenceUnavailable      = "FenceUnavailable"
	ReasonNothingBlocks         = "NothingBlocks"
)

// Reasons of the UpgradeBlocked condition, in addition to UserResourcesPresent and CheckFailed.
const (
	ReasonFieldsWouldBeLost = "FieldsWouldBeLost"
	ReasonChangeRefused     = "ChangeRefused"
)

// Reasons of the UpgradePending condition.
const (
	ReasonWaitingForTurn   = "WaitingForTurn"
	ReasonWaitingForWindow = "WaitingForWindow"
	ReasonRolloutPaused    = "RolloutPaused"
	ReasonRolloutHalted    = "RolloutHalted"
)

// ReasonPreviewPassed is the reason of a true UpgradePreview condition. A false one has the reason that Ready would have.
const ReasonPreviewPassed = "PreviewPassed"

// Reasons of the Ready condition. While a deletion or an upgrade is blocked, Ready repeats the reason of DeletionBlocked or
// UpgradeBlocked.
const (
	ReasonReconcileSuccess       = "ReconcileSuccess"
	ReasonReconcileError         = "ReconcileError"
	ReasonUnmanaged              = "Unmanaged"
	ReasonWaitingForConfig       = "WaitingForConfig"
	ReasonWaitingForControlPlane = "WaitingForControlPlane"
	ReasonWaitingForAccess       = "WaitingForAccess"
	ReasonWaitingForResources    = "WaitingForResources"
	ReasonUnknownVersion         = "UnknownVersion"
	ReasonWaitingForService      = "WaitingForService"
	ReasonInvalidSpec            = "InvalidSpec"
	ReasonReferenceMissing       = "ReferenceMissing"
	ReasonPlanPending            = "PlanPending"
	ReasonPlanFailed             = "PlanFailed"
	ReasonStatusFailed           = "StatusFailed"
	ReasonResourcesFailed        = "ResourcesFailed"
	ReasonResourceConflict       = "ResourceConflict"
	ReasonNamespaceTerminating   = "NamespaceTerminating"
	ReasonMigratingResources     = "MigratingResources"
	ReasonTakingOver             = "TakingOver"
	ReasonRaisingFence           = "RaisingFence"
	ReasonRemovingResources      = "RemovingResources"
	ReasonReleasingAccess        = "ReleasingAccess"
)

// ReasonNotObserved is the reason of an author's condition that the latest reconcile could not determine.
const ReasonNotObserved = "NotObserved"

// Reasons that only a ProviderConfig has.
const (
	ReasonDependentsPresent = "DependentsPresent"
	ReasonNoDependents      = "NoDependents"
	ReasonNameMismatch      = "NameMismatch"
	ReasonInvalidVersion    = "InvalidVersion"
)

// ConditionVersionWithdrawn is true on a ProviderConfig while services run a version that is not on offer.
const ConditionVersionWithdrawn = "VersionWithdrawn"

// Reasons of the VersionWithdrawn condition.
const (
	ReasonVersionInUse    = "VersionInUse"
	ReasonVersionsOffered = "VersionsOffered"
)

// ConditionIsolationViolated is on a ProviderConfig while services on a workload cluster break a rule of isolation that is
// newer than they are.
const ConditionIsolationViolated = "IsolationViolated"

// ReasonViolationsTolerated is the reason of that condition.
const ReasonViolationsTolerated = "ViolationsTolerated"

// TenantLabel is on every tenant's namespace on a workload cluster, whichever provider has made it.
const TenantLabel = "spr-tenant"

// The platform's annotation for steering a controller, and its values.
const (
	OperationAnnotation = "openmcp.cloud/operation"
	OperationIgnore     = "ignore"
	OperationReconcile  = "reconcile"
)

// The values of the deletion policy annotation.
const (
	PolicyDelete = "delete"
	PolicyOrphan = "orphan"
	PolicyForce  = "force"
)

// Group is a provider's API group, which prefixes its finalizers and annotations.
type Group string

// Finalizer is the finalizer on service objects.
func (g Group) Finalizer() string { return string(g) + "/finalizer" }

// DeletionPolicy is the annotation that says what deleting a service object does.
func (g Group) DeletionPolicy() string { return string(g) + "/deletion-policy" }

// PreviewDeletion is the annotation that, set to "true", fills status.blockers
// of a service object that is not deleted.
func (g Group) PreviewDeletion() string { return string(g) + "/preview-deletion" }

// PreviewVersion is the annotation that names a version or a channel to check an upgrade to. The result is in the
// condition UpgradePreview, and nothing is changed.
func (g Group) PreviewVersion() string { return string(g) + "/preview-version" }

// AllowUpgrade is the annotation that lets an upgrade go ahead at a loss. Its value is the token that the blocking message
// prints, which allows that loss and no other. The provider removes it afterwards.
func (g Group) AllowUpgrade() string { return string(g) + "/allow-upgrade" }

// TakeOver is the annotation that, set to "true", makes the provider take over an installation by Helm, a Flux HelmRelease
// or kubectl. Any other value except [TakeOverForce] forbids a take-over.
func (g Group) TakeOver() string { return string(g) + "/take-over" }

// TakeOverForce also takes over objects that still have the labels of a tool, such as Argo CD, that no longer manages them.
const TakeOverForce = "force"

// AllowUnfenced is the annotation that, set to "true", lets a migrated provider
// remove its service from a ControlPlane in which no fence can be raised, and any provider narrow a CRD there.
func (g Group) AllowUnfenced() string { return string(g) + "/allow-unfenced" }

// Retained is the label on a namespace of the workload cluster that stays for its
// volume claims, and on the ClusterRequest that keeps that cluster.
func (g Group) Retained() string { return string(g) + "/retained" }

// ControlPlane is the annotation on a tenant's namespace on the workload cluster. It identifies the ControlPlane to which
// the volume claims there belong, by the UID of its namespace kube-system.
func (g Group) ControlPlane() string { return string(g) + "/control-plane" }

// InUse is the finalizer and the label on a held object.
func (g Group) InUse() string { return string(g) + "/in-use" }

// ReleaseHold is the annotation that, set to "true", lets a held object be
// deleted in spite of its dependents.
func (g Group) ReleaseHold() string { return string(g) + "/release-hold" }
