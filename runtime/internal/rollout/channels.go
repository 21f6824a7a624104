package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

// Resolve returns the version that an order stands for. ordered is spec.version, and state says what the service runs.
//
// Only the tenant or a retirement may move a service to an older version. A channel does not, and nor does the removal of a
// channel or a retirement from the config.
func Resolve(spec api.ConfigSpec, ordered string, state record.Upgrade, now time.Time) string {
	running := state.Applied.Version
	if state.State == record.UpgradeApplying {
		running = cmp.Or(state.TargetSource.Version, running)
	}
	wanted, isChannel := ordered, false
	if i := slices.IndexFunc(spec.Channels, func(c api.Channel) bool { return c.Name == ordered }); i >= 0 {
		wanted, isChannel = spec.Channels[i].Version, true
	}
	wanted = afterRetirements(spec, wanted, now)

	wasMoved := state.Source().Ordered == ordered && state.Source().Version != ordered
	_, err := parseVersion(wanted)
	lostChannel := wasMoved && !isChannel && wanted == ordered && err != nil
	if running != "" && (lostChannel || (isChannel || wasMoved) && CompareVersions(wanted, running) < 0) {
		return afterRetirements(spec, running, now)
	}
	return wanted
}

// afterRetirements follows the retirements that are due. If they form a circle, the version stays.
func afterRetirements(spec api.ConfigSpec, version string, now time.Time) string {
	moved := version
	for range len(spec.Retirements) + 1 {
		r := RetirementOf(spec, moved)
		if r == nil || r.After.After(now) {
			return moved
		}
		moved = r.MoveTo
	}
	return version
}

// RetirementOf returns nil unless the version is deprecated or retired.
func RetirementOf(spec api.ConfigSpec, version string) *api.Retirement {
	if i := slices.IndexFunc(spec.Retirements, func(r api.Retirement) bool { return r.Version == version }); i >= 0 {
		return &spec.Retirements[i]
	}
	return nil
}

// Allows reports whether spec.offeredVersions lets tenants order a version.
func Allows(spec api.ConfigSpec, version string) bool {
	return len(spec.OfferedVersions) == 0 || slices.Contains(spec.OfferedVersions, version)
}

// Available returns what tenants can order: the channels, and those of the plan's versions that the config allows.
func Available(spec api.ConfigSpec, versions []string) (all []api.AvailableVersion) {
	for _, c := range spec.Channels {
		all = append(all, api.AvailableVersion{Name: c.Name, Version: c.Version})
	}
	for _, version := range versions {
		if !Allows(spec, version) {
			continue
		}
		all = append(all, api.AvailableVersion{Name: version})
		if r := RetirementOf(spec, version); r != nil {
			all[len(all)-1].RetiredAfter, all[len(all)-1].MoveTo = &r.After, r.MoveTo
		}
	}
	return all
}
