//go:build !linux || race

package helm

// capMemory leaves the limit to watchMemory. The race detector needs several addresses for each one used.
func capMemory(int64) error { return nil }
