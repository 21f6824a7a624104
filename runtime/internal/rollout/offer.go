package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/manifest"
)

// Try runs the plan with no cluster, for a spec at another version. A nil spec is an empty one.
type Try func(ctx context.Context, cfg api.Config, spec json.RawMessage, version string) error

const maxSamples = 3

// samples are specs that have been applied, for a plan that refuses an empty one before
// it looks at the version. They are only ever appended to.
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

// offer is what the plan has said under one generation of the config.
type offer struct {
	config     types.UID
	generation int64
	// tried counts the specs that it was asked with, and spec is the one for which it named a list.
	tried  int
	spec   json.RawMessage
	known  bool
	listed []string
	// unlisted has its answers for versions that services run.
	unlisted map[string]*bool
}

// refresh asks what has not been asked yet. cfg is nil if there is none.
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
	}
}

// judge says of each entry whether it is on offer, where the plan tells. A version that is not
// in its list is asked for by name, since a plan may take one such as "latest" as well. planned
// reports whether any service depends on the plan for a version: another may be a tenant's typo.
func (o *offer) judge(ctx context.Context, try Try, cfg api.Config, entries []api.VersionStatus, planned func(version string) bool) {
	answers := map[string]*bool{}
	for i, e := range entries {
		answer, asked := o.unlisted[e.Version]
		switch {
		case !o.known || e.Version == otherVersions:
		case slices.Contains(o.listed, e.Version):
			answer = new(true)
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
