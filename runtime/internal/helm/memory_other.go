//go:build !linux || race

package helm

// capMemory does nothing here, so only watchMemory applies. The race detector needs far more address space than memory.
func capMemory(int64) error { return nil }
