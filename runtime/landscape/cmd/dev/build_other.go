//go:build !unix

package main

import "os/exec"

// cancelWithChildren has nothing to do where Ctrl-C reaches all processes of a console.
func cancelWithChildren(*exec.Cmd) {}
