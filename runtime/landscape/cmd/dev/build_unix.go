//go:build unix

package main

import (
	"os/exec"
	"syscall"
)

// cancelWithChildren has the end of cmd's context interrupt the compilers too, which Make would not.
func cancelWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
}
