package rollout

import (
	"cmp"
	"maps"
	"slices"
	"unique"
)

const (
	// maxUnlisted is how many versions are named beside those that the plan lists.
	maxUnlisted = 20
	// otherVersions stands for the rest.
	otherVersions = "(other)"
	// maxExamples is how many services are named for a version.
	maxExamples = 5
)

// tally is a census at one moment.
type tally struct {
	services map[class]int64
	// since is the earliest time of each state.
	since map[state]int64
	// applied has the versions that are on some service's record.
	applied map[string]bool
}

// tally names the listed versions, and the most used of the others. So what tenants type
// is bounded, and the same fleet gives the same names in any process.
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
		if !k.typed {
			t.applied[k.version] = true
		}
		k.typed = false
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
			name := key.String()
			if i, _ := slices.BinarySearch(names, name); i < maxExamples {
				names = slices.Insert(names[:min(len(names), maxExamples-1)], i, name)
			}
		}
	}
	return names
}
