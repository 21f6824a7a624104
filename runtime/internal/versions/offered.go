package versions

import (
	"errors"

	"github.com/spr/spr/runtime/manifest"
)

// Offered returns the versions on offer, which a plan names when it is asked for another.
// It returns false for a plan that takes any version, or fails for some other cause.
func Offered(plan func(version string) error) ([]string, bool) {
	var unknown *manifest.UnknownVersionError
	if !errors.As(plan("not-on-offer"), &unknown) {
		return nil, false
	}
	return unknown.Offered, true
}
