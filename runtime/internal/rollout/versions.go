package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/manifest"
)

// CompareVersions compares two versions by their numbers, or as text if either has none.
func CompareVersions(a, b string) int {
	first, errA := parseVersion(a)
	second, errB := parseVersion(b)
	switch {
	case errA != nil || errB != nil:
		return strings.Compare(a, b)
	case first.LessThan(second):
		return -1
	case second.LessThan(first):
		return 1
	default:
		return 0
	}
}

func parseVersion(s string) (*version.Version, error) {
	if !strings.Contains(s, ".") {
		s += ".0" // "v2" is a version too, and comes before "v10".
	}
	return version.Parse(s)
}

// OfferedVersions asks the plan for an unknown version, and returns the versions that its error lists. It returns false if
// the plan accepts any version, or fails for another reason.
func OfferedVersions(plan func(version string) error) ([]string, bool) {
	var unknown *manifest.UnknownVersionError
	if !errors.As(plan("not-on-offer"), &unknown) {
		return nil, false
	}
	return unknown.Offered, true
}

// Try runs the plan with no cluster, for a spec at another version. A nil spec is an empty spec.
type Try func(ctx context.Context, cfg api.Config, spec json.RawMessage, version string) error

const maxSamples = 3

// samples are applied specs, for a plan that refuses an empty spec before it looks at the version. The list only grows.
type samples []json.RawMessage

func (c *Census) keepSample(rec *record.Record) {
	if rec == nil || rec.Upgrade.Applied.Spec == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if spec := rec.Upgrade.Applied.Spec; len(c.samples) < maxSamples && !slices.ContainsFunc(c.samples, func(s json.RawMessage) bool { return bytes.Equal(s, spec) }) {
		c.samples = append(c.samples, spec)
	}
}

func (c *Census) specs() samples {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(samples{nil}, c.samples)
}

// offer caches which versions the plan offers under one generation of the config.
type offer struct {
	config     types.UID
	generation int64
	// tried counts the specs that were tried. spec is the one for which the plan listed its versions.
	tried  int
	spec   json.RawMessage
	known  bool
	listed []string
	// wrong has the mistakes in the config's channels, retirements and offered versions.
	wrong []string
	// unlisted caches the plan's answers for versions that services run and that it does not list.
	unlisted map[string]*bool
}

// refresh asks the plan for its versions, unless they are cached. cfg is nil if there is no config.
func (o *offer) refresh(ctx context.Context, try Try, cfg api.Config, specs samples) {
	if cfg == nil || try == nil {
		*o = offer{}
		return
	}
	if o.config != cfg.GetUID() || o.generation != cfg.GetGeneration() {
		*o = offer{config: cfg.GetUID(), generation: cfg.GetGeneration()}
	}
	for ; !o.known && o.tried < len(specs); o.tried++ {
		o.spec = specs[o.tried]
		o.listed, o.known = OfferedVersions(func(version string) error { return try(ctx, cfg, o.spec, version) })
		o.wrong = o.mistakes(ctx, try, cfg)
	}
}

// judge sets Offered in each entry, if the plan gives an answer. An unlisted version is tried by name, because a plan may
// also accept a version such as "latest". planned reports whether the plan serves any service at a version. If it does not,
// the version may be a tenant's typo.
func (o *offer) judge(ctx context.Context, try Try, cfg api.Config, entries []api.VersionStatus, planned func(version string) bool) {
	answers := map[string]*bool{}
	for i, e := range entries {
		answer, asked := o.unlisted[e.Version]
		switch {
		case !o.known || e.Version == otherVersions:
		case slices.Contains(o.listed, e.Version):
			answer = new(Allows(cfg.GetConfigSpec(), e.Version))
		case !planned(e.Version):
			answer = nil
		case !asked:
			if err := try(ctx, cfg, o.spec, e.Version); err == nil || errors.As(err, new(*manifest.UnknownVersionError)) {
				answer = new(err == nil)
			}
			fallthrough
		default:
			answers[e.Version] = answer
		}
		entries[i].Offered = answer
	}
	o.unlisted = answers
}
