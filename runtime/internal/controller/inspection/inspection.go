// Package inspection explains one service to the engineer on call. It turns what the command inspect has read into a report.
package inspection

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/rollout"
	"github.com/spr/spr/runtime/internal/status/text"
)

// The clusters, as the files for their kubeconfigs are named.
const (
	Onboarding   = "onboarding"
	ControlPlane = "controlplane"
	Workload     = "workload"
)

// Sources are what was read. Service and Record are nil if they do not exist, or could not be read.
type Sources struct {
	// Provider and Namespace are the provider's name, and its namespace on the platform cluster.
	Provider, Namespace string
	Kind                schema.GroupKind
	Key, RecordKey      types.NamespacedName

	Service     api.Service
	Config      api.Config
	Record      *record.Record
	Kubeconfigs map[string]platform.Credentials
	Unread      []string
}

// Report is the output of inspect. It has no spec and no content of any object, because those may be secret.
type Report struct {
	Service    string             `json:"service"`
	Phase      api.Phase          `json:"phase,omitempty"`
	Reason     string             `json:"reason,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// OrderedVersion may be a channel. WantedVersion is what it stands for.
	OrderedVersion string `json:"orderedVersion,omitempty"`
	WantedVersion  string `json:"wantedVersion,omitempty"`
	AppliedVersion string `json:"appliedVersion,omitempty"`
	// Upgrade and Deletion are set while one is under way.
	Upgrade  record.UpgradeState `json:"upgrade,omitempty"`
	Deletion record.Stage        `json:"deletionStage,omitempty"`
	Rollout  *Rollout            `json:"rollout,omitempty"`
	Blockers []api.Blocker       `json:"blockers,omitempty"`
	NotReady []api.Resource      `json:"notReady,omitempty"`
	LastHook *Hook               `json:"lastHook,omitempty"`
	// Unread says what is missing from the report, and why.
	Unread   []string  `json:"unread,omitempty"`
	Commands []Command `json:"commands"`
}

// Rollout is the fleet's latest rollout, and the service's position in it.
type Rollout struct {
	Phase    api.RolloutPhase `json:"phase"`
	Progress string           `json:"progress"`
	Position string           `json:"position"`
}

// Hook is a Helm hook that is running or has failed, or else the last that has succeeded in an unfinished upgrade or deletion.
type Hook struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`
}

// Command is a shell command, to run with the platform cluster's kubeconfig.
type Command struct {
	Purpose string `json:"purpose"`
	Run     string `json:"run"`
}

// Report takes versions and progress from the record, because a tenant can write status.
func (s Sources) Report() Report {
	r, rec := Report{Service: s.Key.String(), Unread: slices.Sorted(slices.Values(s.Unread))}, s.Record
	if rec == nil {
		rec = &record.Record{}
	}
	r.AppliedVersion, r.Upgrade, r.Deletion = rec.Upgrade.Applied.Version, rec.Upgrade.State, rec.Teardown.Stage
	if s.Service != nil {
		status := s.Service.GetServiceStatus()
		r.Phase, r.Conditions, r.Blockers, r.OrderedVersion = status.Phase, status.Conditions, status.Blockers, s.Service.GetServiceSpec().Version
		r.WantedVersion = rollout.Resolve(s.Config.GetConfigSpec(), r.OrderedVersion, rec.Upgrade, time.Now())
		r.NotReady = slices.DeleteFunc(status.Resources, func(r api.Resource) bool { return r.Phase == api.ResourceReady })
		if ready := meta.FindStatusCondition(status.Conditions, api.ConditionReady); ready != nil {
			r.Reason = ready.Reason
		}
	}
	if fleet := s.Config.GetConfigStatus().Rollout; fleet != nil {
		r.Rollout = &Rollout{fleet.Phase, fleet.Progress, position(fleet.Revision, rec.Rollout, r.Conditions)}
	}
	if r.LastHook = lastHook(rec.Teardown.DeleteHooks); r.LastHook == nil {
		r.LastHook = lastHook(rec.Upgrade.Hooks)
	}
	r.Commands = s.commands(rec.Inventory.WorkloadNamespace())
	return r
}

func position(revision string, turn record.Turn, conditions []metav1.Condition) string {
	if pending := meta.FindStatusCondition(conditions, api.ConditionUpgradePending); pending != nil {
		return pending.Reason
	} else if turn.Rollout == revision {
		return string(turn.State)
	}
	return "NoTurn"
}

func lastHook(progress objects.HookProgress) *Hook {
	switch attempt := progress.Attempt; {
	case attempt.Step != "" && attempt.NotBefore.IsZero():
		return &Hook{attempt.Of.String(), "Running", attempt.Failures, attempt.Failure}
	case attempt.Step != "":
		return &Hook{attempt.Of.String(), "Failed", attempt.Failures, attempt.Failure}
	case len(progress.Done) > 0:
		return &Hook{Name: progress.Done[len(progress.Done)-1], State: "Succeeded"}
	default:
		return nil
	}
}

// commands need no quoting, because every name in them is a DNS name.
func (s Sources) commands(workloadNamespace string) []Command {
	all := []Command{
		{"The record", fmt.Sprintf(`kubectl get configmap -n %s %s -o jsonpath='{.data.record\.json}'`, s.RecordKey.Namespace, s.RecordKey.Name)},
		{"The log", fmt.Sprintf(`kubectl logs -n %s deployment/sp-%s --all-pods | grep -F '"namespace":"%s","name":"%s"'`, s.Namespace, s.Provider, s.Key.Namespace, s.Key.Name)},
	}
	for _, c := range []struct{ cluster, purpose, then string }{
		{Onboarding, "The service object", fmt.Sprintf("get %s -n %s %s -o yaml", strings.ToLower(s.Kind.String()), s.Key.Namespace, s.Key.Name)},
		{ControlPlane, "The ControlPlane", "get namespaces"},
		{Workload, "The pods", "get pods -n " + workloadNamespace},
	} {
		if credentials, found := s.Kubeconfigs[c.cluster]; found && (c.cluster != Workload || workloadNamespace != "") {
			all = append(all, Command{c.purpose, fmt.Sprintf("(umask 077; kubectl get secret -n %s %s -o jsonpath='{.data.kubeconfig}' | base64 -d >%s.kubeconfig)\nkubectl --kubeconfig %[3]s.kubeconfig %s",
				credentials.Secret.Namespace, credentials.Secret.Name, c.cluster, c.then)})
		}
	}
	return all
}

// Print writes the report for a person.
func (r Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, value string) {
		// A tenant can write status, and must not write to the terminal.
		value = strings.Join(strings.FieldsFunc(value, func(c rune) bool { return !unicode.IsPrint(c) }), " ")
		if value = strings.TrimSpace(value); value != "" {
			fmt.Fprintf(table, "%s:\t%s\n", name, value)
		}
	}
	row("Service", r.Service)
	row("Phase", string(r.Phase))
	for _, c := range r.Conditions {
		row("Condition", fmt.Sprintf("%s=%s since %s, %s: %s", c.Type, c.Status, c.LastTransitionTime.UTC().Format(time.RFC3339), c.Reason, c.Message))
	}
	row("Applied version", r.AppliedVersion)
	if r.WantedVersion != r.OrderedVersion {
		r.WantedVersion += ", for " + r.OrderedVersion
	}
	row("Wanted version", r.WantedVersion)
	row("Upgrade", string(r.Upgrade))
	row("Deletion stage", string(r.Deletion))
	if r.Rollout != nil {
		row("Rollout", fmt.Sprintf("%s, %s. This service: %s", r.Rollout.Phase, r.Rollout.Progress, r.Rollout.Position))
	}
	for _, blocker := range r.Blockers {
		row("Blocked by", text.Blockers([]api.Blocker{blocker}, text.MaxMessage))
	}
	for _, o := range r.NotReady {
		row("Not ready", fmt.Sprintf("%s %s (%s, %s) %s", o.Kind, text.Name(o.Namespace, o.Name), o.Location, o.Phase, o.Message))
	}
	if h := r.LastHook; h != nil {
		row("Last hook", fmt.Sprintf("%s, %s, with %d failed attempts. %s", h.Name, h.State, h.Failures, h.Failure))
	}
	for _, unread := range r.Unread {
		row("Cannot read", unread)
	}
	for _, c := range r.Commands {
		fmt.Fprintf(table, "\n# %s\n%s\n", c.Purpose, c.Run)
	}
	return table.Flush()
}
