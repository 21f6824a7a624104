package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unique"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Summary has the counts of services that the ProviderConfig shows.
type Summary struct {
	// Unobserved services may or may not be Ready.
	Services, Ready, Unobserved int64
	Versions                    []api.VersionStatus
	// Generation is the generation of the config that Versions is based on, or 0 if the plan lists no versions.
	Generation int64
	// Stranded names some of the services that run a withdrawn version.
	Stranded []string
	// Problem says what is wrong with the versions that the config names. Inspected is the config's generation, once they
	// have all been looked at.
	Problem   string
	Inspected int64
	Rollout   Progress
}

func summarize(t tally, listed []string) Summary {
	var s Summary
	byVersion := map[string]int64{}
	for _, version := range listed {
		byVersion[version] = 0
	}
	for k, n := range t.services {
		s.Services += n
		byVersion[k.version] += n
		switch k.phase {
		case api.PhaseReady:
			s.Ready += n
		case phaseUnknown:
			s.Unobserved += n
		}
	}
	delete(byVersion, "")
	for _, version := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(byVersion))), CompareVersions) {
		s.Versions = append(s.Versions, api.VersionStatus{Version: version, Services: byVersion[version]})
	}
	return s
}

// ReadyServices returns the count to show in place of previous. While some services are unobserved, as after a restart, the
// count changes only as far as is certain, and stays nil if previous is nil.
func (s Summary) ReadyServices(previous *int64) *int64 {
	switch {
	case s.Unobserved == 0:
		return new(s.Ready)
	case previous == nil:
		return nil
	default:
		return new(min(max(*previous, s.Ready), s.Ready+s.Unobserved))
	}
}

// Withdrawn returns the versions that services run and that are not on offer.
func (s Summary) Withdrawn() (names []string, services int64) {
	for _, v := range s.Versions {
		if v.Offered != nil && !*v.Offered && v.Problem == "" && v.Services > 0 {
			names, services = append(names, v.Version), services+v.Services
		}
	}
	return names, services
}

// Withdrawal returns the reason and message of the condition VersionWithdrawn.
func (s Summary) Withdrawal() (reason, message string) {
	names, services := s.Withdrawn()
	if services == 0 {
		return api.ReasonVersionsOffered, "No service runs a version that was withdrawn"
	}
	who := fmt.Sprintf("%d services still run", services)
	if services == 1 {
		who = "1 service still runs"
	}
	// The lists are cut, because five long names would leave no room for the advice.
	return api.ReasonVersionInUse, fmt.Sprintf("%s what is no longer on offer (%s): %s. Retire the version to move them, offer it again, or have the tenants set spec.version to another",
		who, text.Truncate(text.List(names, 5), 200), text.Abridge(text.Sample(s.Stranded, services), 600))
}

const (
	// maxUnlisted is how many versions are named in addition to the versions that the plan lists.
	maxUnlisted = 20
	// otherVersions stands for the rest.
	otherVersions = "(other)"
	// maxExamples is how many services are named for a version.
	maxExamples = 5
)

// tally is a snapshot of a census.
type tally struct {
	services map[class]int64
	// since is the earliest time of each state.
	since map[state]int64
	// applied has the versions that are on some service's record.
	applied map[string]bool
}

// tally names the listed versions and the most used other versions. This bounds the label values that tenants can create,
// and gives the same names in every process.
func (c *Census) tally(listed []string) tally {
	type group struct{ services, since int64 }
	groups := map[unique.Handle[class]]group{}
	c.mu.Lock()
	for _, e := range c.entries {
		g := groups[e.class]
		groups[e.class] = group{g.services + 1, min(cmp.Or(g.since, e.since), e.since)}
	}
	c.mu.Unlock()

	unlisted := map[string]int64{}
	for handle, g := range groups {
		if version := handle.Value().version; version != "" && !slices.Contains(listed, version) {
			unlisted[version] += g.services
		}
	}
	named := slices.SortedFunc(maps.Keys(unlisted), func(a, b string) int { return cmp.Or(cmp.Compare(unlisted[b], unlisted[a]), cmp.Compare(a, b)) })
	named = named[:min(len(named), maxUnlisted)]

	t := tally{map[class]int64{}, map[state]int64{}, map[string]bool{}}
	for handle, g := range groups {
		k := handle.Value()
		if unlisted[k.version] > 0 && !slices.Contains(named, k.version) {
			k.version = otherVersions
		}
		if !k.fromSpec {
			t.applied[k.version] = true
		}
		k.fromSpec = false
		t.services[k] += g.services
		t.since[k.state] = min(cmp.Or(t.since[k.state], g.since), g.since)
	}
	return t
}

// examples returns the first names of the services that run any of those versions.
func (c *Census) examples(versions []string) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if slices.Contains(versions, e.class.Value().version) {
			names = withExample(names, key.String())
		}
	}
	return names
}

// withExample keeps the first maxExamples names, sorted.
func withExample(names []string, name string) []string {
	if i, _ := slices.BinarySearch(names, name); i < maxExamples {
		return slices.Insert(names[:min(len(names), maxExamples-1)], i, name)
	}
	return names
}
