//go:build !race

package helm

import (
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAHugeAllocationNeverBecomesResident(t *testing.T) {
	g := NewWithT(t)
	for range 5 { // The watch alone catches some.
		g.Expect(failureOf(t.Context(), newScheduler(time.Minute, time.Minute), chartWith(`{{ repeat 2000000000 "x" | len }}`), nil)).
			To(MatchError(ContainSubstring("memory limit")))
	}
	var children syscall.Rusage
	g.Expect(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children)).To(Succeed())
	g.Expect(children.Maxrss).To(BeNumerically("<", 700<<10), "the largest child, in KiB")
}
