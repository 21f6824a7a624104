package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Summary is the fleet as the ProviderConfig shows it.
type Summary struct {
	// Unobserved services may be Ready or not.
	Services, Ready, Unobserved int64
	Versions                    []api.VersionStatus
	// Generation is that of the config whose offer is shown, or 0 if the plan names none.
	Generation int64
	// Stranded names some of the services that run a withdrawn version.
	Stranded []string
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

// ReadyServices returns the count to show in place of previous. While services are unobserved, as
// after a restart, it moves only as far as is certain, and is nil if there was none before.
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
		if v.Offered != nil && !*v.Offered {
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
	// Five names of the greatest length would leave no room for the advice.
	return api.ReasonVersionInUse, fmt.Sprintf("%s what is no longer on offer (%s): %s. Such a service takes no change, and is repaired only in part. Offer the version again, or have the tenants set spec.version to another",
		who, text.Truncate(text.List(names, 5), 200), text.Abridge(text.Sample(s.Stranded, services), 600))
}
