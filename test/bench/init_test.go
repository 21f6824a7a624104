package bench

import (
	"os/exec"
	"testing"
	"time"
)

// BenchmarkInit reports medians, each run in a new folder.
func BenchmarkInit(b *testing.B) {
	measure := func(b *testing.B, rounds int, commands ...[]string) {
		samples := make([]time.Duration, rounds)
		for i := range samples {
			dir, start := b.TempDir(), time.Now()
			for _, command := range commands {
				run(b, dir, command[0], command[1:]...)
			}
			samples[i] = time.Since(start)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(milliseconds(percentile(samples, 50)), "median-ms")
	}
	b.Run("spr", func(b *testing.B) { measure(b, 31, []string{buildSpr(b), "init", "notes"}) })
	b.Run("kubebuilder", func(b *testing.B) {
		if _, err := exec.LookPath("kubebuilder"); err != nil {
			b.Skip("kubebuilder is not on the PATH")
		}
		// The first round fills the caches, and is not the median.
		measure(b, 5, []string{"kubebuilder", "init", "--domain=example.com", "--repo=example.com/notes", "--project-name=notes"},
			[]string{"kubebuilder", "create", "api", "--group=notes", "--version=v1", "--kind=Note", "--resource", "--controller"})
	})
}
