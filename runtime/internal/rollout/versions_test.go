package rollout

import (
	"slices"
	"testing"
)

func TestVersionsAreOrderedByTheirNumbers(t *testing.T) {
	for _, want := range [][]string{{"v1", "v2", "v10"}, {"1.9.0", "1.10.0-rc.1", "1.10.0"}, {"alpha", "beta"}} {
		got := slices.Clone(want)
		slices.Reverse(got)
		slices.SortFunc(got, CompareVersions)
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
