package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
	"github.com/spr/spr/runtime/manifest"
)

// This file finds the operator's mistakes in the versions that a config offers, before a tenant meets them.

// A version with a problem is inspected again after inspectAgain, because its registry may only have been down.
const inspectAgain = 30 * time.Second

// inspection is a request to pull and render the versions of one generation of the config, and then its result.
type inspection struct {
	config     types.UID
	generation int64
	versions   []string
	specs      samples
	// problems has the versions that fail.
	problems map[string]string
}

func (i *inspection) isOf(config types.UID, generation int64) bool {
	return i != nil && i.config == config && i.generation == generation
}

// inspectVersions answers the survey's requests until ctx ends. A pull can be slow, so the survey does not wait for it.
func (s *Survey) inspectVersions(ctx context.Context) {
	var again <-chan time.Time
	for {
		select {
		case <-s.inspect:
		case <-again:
		case <-ctx.Done():
			return
		}
		result := *s.requested.Load()
		cfg, _ := s.Config(ctx)
		if again = nil; cfg == nil || !result.isOf(cfg.GetUID(), cfg.GetGeneration()) {
			continue // The next request follows.
		}
		result.problems = map[string]string{}
		for _, version := range result.versions {
			switch err := s.renderAny(ctx, cfg, result.specs, version); {
			case err == nil:
			case status.Explain(err, status.PlanFailed).Cause == status.PlanPending:
				again = time.After(interval)
			default:
				result.problems[version] = text.Abridge(text.Cause(err), 300)
			}
		}
		if again == nil && len(result.problems) > 0 {
			again = time.After(inspectAgain)
		}
		s.inspected.Store(&result)
		s.Wake()
	}
}

// renderAny returns an error only if the version fails with every sample spec, and never for a reason that is the spec's.
func (s *Survey) renderAny(ctx context.Context, cfg api.Config, specs samples, version string) (first error) {
	for _, spec := range specs {
		err := s.Render(ctx, cfg, spec, version)
		stop := status.Explain(err, status.PlanFailed)
		if err == nil {
			return nil
		} else if first == nil && slices.Contains([]status.Cause{status.PlanFailed, status.ResourcesFailed, status.PlanPending}, stop.Cause) {
			first = err
		}
	}
	return first
}

// problems asks for an inspection if the last one is out of date, and returns what is known so far. proven has the
// versions that a service runs with this config: those fail at most for want of a cluster.
func (s *Survey) problems(cfg api.Config, o *offer, proven map[string]bool) map[string]string {
	if s.Render == nil || !o.known {
		return nil
	}
	specs, last, result := s.Census.specs(), s.requested.Load(), s.inspected.Load()
	current := result.isOf(o.config, o.generation)
	if !last.isOf(o.config, o.generation) || current && len(result.problems) > 0 && len(specs) > len(last.specs) {
		allowed := slices.DeleteFunc(slices.Clone(o.listed), func(v string) bool { return !Allows(cfg.GetConfigSpec(), v) })
		s.requested.Store(&inspection{config: o.config, generation: o.generation, versions: allowed, specs: specs})
		signal(s.inspect)
	}
	found := map[string]string{}
	if current {
		for version, problem := range result.problems {
			if !proven[version] {
				found[version] = problem
			}
		}
	}
	return found
}

// provenVersions returns the versions that a Ready service has been planned with in this revision.
func (c *Census) provenVersions(r Rollout) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	proven := map[string]bool{}
	for _, e := range c.entries {
		if class := e.class.Value(); class.phase == api.PhaseReady && e.where().source == r.Revision {
			proven[class.version] = true
		}
	}
	return proven
}

// mistakes returns the names in a config that lead to no version.
func (o *offer) mistakes(ctx context.Context, try Try, cfg api.Config) (found []string) {
	spec := cfg.GetConfigSpec()
	lacks := func(version string) bool {
		return o.known && !slices.Contains(o.listed, version) && errors.As(try(ctx, cfg, o.spec, version), new(*manifest.UnknownVersionError))
	}
	requireOffered := func(who, version string) {
		if RetirementOf(spec, version) == nil && (lacks(version) || !Allows(spec, version)) {
			found = append(found, fmt.Sprintf("%s names version %s, which is not on offer", who, version))
		}
	}
	for _, version := range spec.OfferedVersions {
		if lacks(version) {
			found = append(found, fmt.Sprintf("spec.offeredVersions names version %s, which the provider does not have", version))
		}
	}
	for _, c := range spec.Channels {
		requireOffered("The channel "+c.Name, c.Version)
	}
	endOfTime := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	for _, r := range spec.Retirements {
		requireOffered("The retirement of "+r.Version, r.MoveTo)
		if afterRetirements(spec, r.Version, endOfTime) == r.Version {
			found = append(found, "The retirement of "+r.Version+" leads into a circle of retirements")
		}
	}
	return found
}

// noteProblems takes the versions that fail off the offer, and sums up all that is wrong.
func (s *Summary) noteProblems(problems map[string]string, mistakes []string) {
	var all []string
	for i, v := range s.Versions {
		if problem := problems[v.Version]; problem != "" {
			s.Versions[i].Offered, s.Versions[i].Problem = new(false), problem
			all = append(all, "Version "+v.Version+" cannot be installed: "+problem)
		}
	}
	s.Problem = strings.Join(append(all, mistakes...), ". ")
}
