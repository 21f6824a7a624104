package rollout

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/spr/spr/runtime/manifest"
)

// CompareVersions goes by their numbers, or by their text if one has none.
func CompareVersions(a, b string) int {
	// "v2" is a version too, and comes before "v10".
	parse := func(s string) (*version.Version, error) {
		if !strings.Contains(s, ".") {
			s += ".0"
		}
		return version.Parse(s)
	}
	first, errA := parse(a)
	second, errB := parse(b)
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

// OfferedVersions returns the versions on offer, which a plan names when it is asked for another.
// It returns false for a plan that takes any version, or fails for some other cause.
func OfferedVersions(plan func(version string) error) ([]string, bool) {
	var unknown *manifest.UnknownVersionError
	if !errors.As(plan("not-on-offer"), &unknown) {
		return nil, false
	}
	return unknown.Offered, true
}
