package queue

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestPollsThatBeginTogetherAreSpreadOut(t *testing.T) {
	g, restart, perSecond := NewWithT(t), time.Unix(1_800_000_000, 0), make([]int, 67)
	for i := range 6000 {
		name := fmt.Sprintf("team-%d/dev", i)
		first := untilSlot(name, time.Minute, restart)
		perSecond[first/time.Second]++
		g.Expect(untilSlot(name, time.Minute, restart.Add(first+time.Second))).To(Equal(59 * time.Second))
	}
	g.Expect(slices.Max(perSecond)).To(BeNumerically("<", 150))
}
