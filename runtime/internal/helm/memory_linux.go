//go:build !race

package helm

import (
	"fmt"
	"os"
	"syscall"
)

// headroom allows for unused address space: Go reserves its heap 64 MiB at a time, and each thread has a stack.
const headroom = 96 << 20

// capMemory makes the kernel limit this process to its current size plus limit. It limits the address space, because
// RLIMIT_DATA does not cover the way in which Go maps its heap.
func capMemory(limit int64) error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var addresses syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &addresses); err != nil {
		return err
	}
	addresses.Cur = min(addresses.Cur, pages*uint64(os.Getpagesize())+uint64(limit)+headroom)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &addresses)
}
