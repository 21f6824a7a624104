// Package rollout decides which services may take the operator's latest change, and which version an order stands for. It
// also counts the services by version and state, for the ProviderConfig's status and for metrics.
//
// Read decide.go and turn.go first. They have the rules as pure functions: which services start next, and how one service's
// turn ends. Each reconcile takes a [Ticket] from the [Census], and reports its outcome back. A [Survey] reads the
// records at start-up, hands out the turns, and writes a [Summary].
//
// Nothing is taken from the status of a service object, because tenants can write it.
package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

// Rollout is the operator's latest change. A new build, a new spec of the config and a retirement that falls due each start one.
type Rollout struct {
	// ID is empty if there is no config.
	ID string
	record.Revision
	Policy Policy
	// NextRetirement is when the next retirement falls due. It is zero if none will.
	NextRetirement time.Time
}

// Of returns the rollout of a build and a config, which may be nil.
func Of(build string, cfg api.Config, now time.Time) Rollout {
	if cfg == nil {
		return Rollout{Policy: policyOf(nil)}
	}
	_, digest := PlannedSpec(cfg)
	r := Rollout{Revision: record.Revision{Build: build, Config: digest}, Policy: policyOf(cfg.GetConfigSpec().Rollout)}
	var retired []string
	for _, retirement := range cfg.GetConfigSpec().Retirements {
		if at := retirement.After.Time; !at.After(now) {
			retired = append(retired, retirement.Version)
		} else if r.NextRetirement.IsZero() || at.Before(r.NextRetirement) {
			r.NextRetirement = at
		}
	}
	r.ID = Digest(fmt.Appendf(nil, "%s %s %q", build, digest, retired))
	return r
}

// PlannedSpec returns the part of a config's spec that can change a plan, which is all but spec.rollout, and its digest.
func PlannedSpec(cfg api.Config) (spec json.RawMessage, digest string) {
	var doc struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	doc.Spec = map[string]json.RawMessage{}
	data, _ := json.Marshal(cfg) // It was decoded from JSON.
	_ = json.Unmarshal(data, &doc)
	if cfg.GetConfigSpec().Rollout != nil { // Otherwise a field of that name is the author's own.
		delete(doc.Spec, "rollout")
	}
	spec, _ = json.Marshal(doc.Spec)
	return spec, Digest(spec)
}

// Digest returns a short hash, for a record or a name.
func Digest(data []byte) string { return fmt.Sprintf("%.6x", sha256.Sum256(data)) }

// Policy is spec.rollout with its defaults.
type Policy struct {
	Paused                     bool
	First, Tolerate            []api.ServicePattern
	MaxConcurrent, MaxFailures intstr.IntOrString
	Soak, Deadline             time.Duration
}

func policyOf(spec *api.RolloutSpec) Policy {
	spec = cmp.Or(spec, &api.RolloutSpec{})
	p := Policy{
		Paused: spec.Paused, First: spec.First, Tolerate: spec.Tolerate, Soak: time.Minute, Deadline: 10 * time.Minute,
		MaxConcurrent: *intstr.ValueOrDefault(spec.MaxConcurrent, intstr.FromInt32(100)),
		MaxFailures:   *intstr.ValueOrDefault(spec.MaxFailures, intstr.FromString("5%")),
	}
	if spec.Soak != nil {
		p.Soak = spec.Soak.Duration
	}
	if spec.Deadline != nil {
		p.Deadline = spec.Deadline.Duration
	}
	return p
}

// limit returns a number as it is. A percentage of the services is rounded up, and is at least 2, so that no single
// service can halt a rollout.
func limit(value intstr.IntOrString, services int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&value, services, true) // The CRD allows only valid values.
	if value.Type == intstr.String {
		return max(n, firstSlots)
	}
	return max(n, 1)
}

func matches(patterns []api.ServicePattern, key types.NamespacedName) bool {
	return slices.ContainsFunc(patterns, func(pattern api.ServicePattern) bool {
		matched, _ := path.Match(string(pattern), key.String())
		return matched
	})
}
