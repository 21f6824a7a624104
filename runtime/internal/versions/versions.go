// Package versions orders the versions of a service, and asks a plan for them.
package versions

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Compare goes by their numbers, or by their text if one has none.
func Compare(a, b string) int {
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
